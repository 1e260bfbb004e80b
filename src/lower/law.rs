//! Distributions. Each is a formula in standard normal numbers, so every method sees one kind of prior.

use super::{Operator, Quantity, Shape};
use crate::base::hash::{Key, key};
use crate::base::{Result, fault};
use crate::ir::ops::LinearMap;
use crate::ir::{Func, Input, Op, Term};
use faer::{Mat, Side};
use std::sync::Arc;

#[derive(Clone)]
pub enum LawKind {
    /// Mean and sd.
    Normal,
    /// Mean, and a number that scales the sd of this covariance.
    Correlated(Arc<Mat<f64>>),
    Lognormal,
    Uniform,
    /// Shape and rate.
    Gamma,
    /// Location, scale and degrees of freedom.
    Student,
    Poisson,
    Bernoulli,
}

impl LawKind {
    pub fn is_discrete(&self) -> bool {
        matches!(self, Self::Poisson | Self::Bernoulli)
    }
}

/// The law of a number or a vector.
#[derive(Clone)]
pub struct Law {
    pub kind: LawKind,
    pub parameters: Vec<Quantity>,
    pub shape: Shape,
}

#[derive(Clone)]
pub enum FieldLaw {
    Spde { operator: Operator, mean: Quantity },
    Spectral { alpha: Quantity, modes: usize, mean: Quantity },
    Induced(Arc<FieldLaw>),
}

pub(super) fn white(name: &str, identity: Key, len: usize) -> Term {
    Term::input(Input::Latent(name.into()), identity, len)
}

pub(super) fn cholesky(covariance: &Mat<f64>) -> Result<Mat<f64>> {
    let hint = "add a little to its diagonal: `cov + 1e-8 * identity(n)`";
    covariance
        .llt(Side::Lower)
        .map(|factor| factor.L().to_owned())
        .map_err(|_| fault!("the covariance is not positive definite").hint(hint))
}

impl Law {
    pub fn new(kind: LawKind, parameters: Vec<Quantity>, size: Option<usize>) -> Result<Self> {
        let shape = parameters
            .iter()
            .try_fold(size.map_or(Shape::Number, Shape::Vector), |shape, parameter| shape.join(&parameter.shape))?;
        parameters
            .iter()
            .try_for_each(|parameter| parameter.require("a distribution's parameter", "finite", f64::is_finite))?;
        Ok(Self { kind, parameters, shape })
    }

    /// The covariance is known, or an unknown number times a known matrix.
    pub fn correlated(mean: Quantity, covariance: &Quantity) -> Result<Self> {
        let (scale, matrix) = split_scale(&covariance.term);
        let &Shape::Matrix(size, columns) = &covariance.shape else { return Err(fault!("`cov` must be a matrix")) };
        if size != columns || !matrix.is_known() {
            return fault!("`cov` must be a square matrix that is known but for one factor")
                .hint("model unknown correlations as a field with a `matern` prior")
                .into();
        }
        let matrix = covariance.with(matrix.spread(size * size));
        matrix.require_finite("the covariance")?;
        let values = matrix.term.values()?;
        let matrix = Mat::from_fn(size, size, |row, column| values[row * size + column]);
        let tolerance = 1e-9 * matrix.norm_max();
        let is_symmetric =
            |row: usize| (0..row).all(|column| (matrix[(row, column)] - matrix[(column, row)]).abs() <= tolerance);
        if !(0..size).all(is_symmetric) {
            return Err(fault!("the covariance is not symmetric"));
        }
        cholesky(&matrix)?;
        Self::new(
            LawKind::Correlated(Arc::new(matrix)),
            vec![mean, Quantity::new(scale.then(Func::Sqrt), Shape::Number)],
            Some(size),
        )
    }

    pub fn is_discrete(&self) -> bool {
        self.kind.is_discrete()
    }

    pub fn realise(&self, name: &str, identity: Key) -> Result<Quantity> {
        let len = if let Shape::Vector(len) = self.shape { len } else { 1 };
        let (z, p) = (white(name, identity, len), |at: usize| &self.parameters[at].term);
        let term = match &self.kind {
            LawKind::Normal => p(0) + p(1) * z,
            LawKind::Correlated(covariance) => p(0) + p(1) * LinearMap::dense(cholesky(covariance)?).times(&z),
            LawKind::Lognormal => (p(0) + p(1) * z).then(Func::Exp),
            LawKind::Uniform => p(0) + (p(1) - p(0)).then(Func::Positive) * z.then(Func::NormalCdf),
            LawKind::Gamma => Term::map(Func::GammaOfNormal, &[&z, p(0)]) / p(1),
            LawKind::Student => {
                let (mixing, half) = (white(&format!("{name} (scale)"), key(identity), len), 0.5 * p(2));
                p(0) + p(1) * z * (&half / Term::map(Func::GammaOfNormal, &[&mixing, &half])).then(Func::Sqrt)
            }
            LawKind::Poisson => Term::map(Func::PoissonOfNormal, &[&z, p(0)]),
            LawKind::Bernoulli => Term::map(Func::Less, &[&z.then(Func::NormalCdf), p(0)]),
        };
        Ok(Quantity::new(Term::named(name, vec![term]), self.shape.clone()))
    }
}

/// A product as its unknown numbers and the rest.
fn split_scale(term: &Term) -> (Term, Term) {
    match (&term.op, &term.args[..]) {
        _ if term.is_known() => (Term::number(1.0), term.clone()),
        _ if term.len == 1 => (term.clone(), Term::number(1.0)),
        (Op::Map(Func::Mul), [a, b]) => {
            let (a, b) = (split_scale(a), split_scale(b));
            (a.0 * b.0, a.1 * b.1)
        }
        (Op::Map(Func::Div), [a, b]) if b.len == 1 && !b.is_known() => (split_scale(a).0 / b, split_scale(a).1),
        _ => (Term::number(1.0), term.clone()),
    }
}
