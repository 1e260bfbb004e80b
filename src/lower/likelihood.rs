//! Minus the log density of data under a law, and the law's Fisher information.

use super::law::cholesky;
use super::{Law, LawKind, Quantity, Shape};
use crate::base::text::counted;
use crate::base::{Result, fault};
use crate::ir::ops::LinearMap;
use crate::ir::{Func, Op, Term};
use faer::Mat;
use std::f64::consts::{PI, SQRT_2, TAU};

#[derive(Clone)]
pub struct Likelihood {
    pub potential: Term,
    /// Parameters, each times the frozen root of its information.
    pub information: Vec<Term>,
    /// For normal noise: data minus mean in units of the noise, the mean, and the sd if readings are independent.
    pub normal: Option<(Term, Term, Option<Term>)>,
    pub noise_is_unknown: bool,
    /// The readings that are not missing, and their positions among all.
    pub data: Vec<f64>,
    pub kept: Vec<u32>,
    pub missing: usize,
}

impl Likelihood {
    pub fn new(law: &Law, data: &Quantity) -> Result<Self> {
        let all = data.listed()?;
        // A law of one number may be read several times.
        if let Shape::Vector(expected) = law.shape
            && expected != all.len()
        {
            return Err(fault!("the data have {}, but the observation has {expected}", counted(all.len(), "value")));
        }
        match law.kind {
            LawKind::Poisson => {
                data.require("a count", "a whole number, zero or more", |y| y >= 0.0 && y.fract() == 0.0)?
            }
            LawKind::Bernoulli => data.require("an outcome", "0 or 1", |y| y == 0.0 || y == 1.0)?,
            LawKind::Lognormal | LawKind::Gamma => {
                data.require("a reading of this distribution", "positive", |y| y > 0.0)?
            }
            _ => data.require("a reading", "finite", f64::is_finite)?,
        }
        let kept: Vec<u32> = (0..all.len() as u32).filter(|&at| !all[at as usize].is_nan()).collect();
        if kept.is_empty() {
            return Err(fault!("every reading is missing"));
        }
        let present = |term: &Term| {
            if term.len > 1 && kept.len() < all.len() { term.pick(kept.iter().copied()) } else { term.clone() }
        };
        let p: Vec<Term> = law.parameters.iter().map(|parameter| present(&parameter.term)).collect();
        for (parameter, _) in law
            .parameters
            .iter()
            .zip(&p)
            .filter(|(_, term)| term.values().is_ok_and(|values| values.iter().any(|value| value.is_nan())))
        {
            parameter.require_present()?;
        }
        let readings: Vec<f64> = kept.iter().map(|&at| all[at as usize]).collect();
        let (potential, information, normal) = terms(&law.kind, &p, Term::constant(&readings), &kept)?;
        let information = information.into_iter().filter(|term| !term.is_known()).collect();
        let noise_is_unknown = p[1..].iter().any(|parameter| !parameter.is_known());
        Ok(Self {
            potential,
            information,
            normal,
            noise_is_unknown,
            data: readings,
            missing: all.len() - kept.len(),
            kept,
        })
    }

    pub fn rewritten(&self, change: impl Fn(&Term) -> Result<Term>) -> Result<Self> {
        let mut new = self.clone();
        let normal = new.normal.iter_mut().flat_map(|(residual, mean, sd)| [residual, mean].into_iter().chain(sd));
        for term in [&mut new.potential].into_iter().chain(&mut new.information).chain(normal) {
            *term = change(term)?;
        }
        Ok(new)
    }
}

type Terms = (Term, Vec<Term>, Option<(Term, Term, Option<Term>)>);

fn terms(kind: &LawKind, p: &[Term], y: Term, kept: &[u32]) -> Result<Terms> {
    let count = y.len;
    let total = |term: Term| if term.len == count { term.sum() } else { count as f64 * term };
    let log =
        |term: &Term| if matches!(term.op, Op::Map(Func::Exp)) { term.args[0].clone() } else { term.then(Func::Log) };
    // A parameter that does not vary adds no information.
    let weighted = |parameter: &Term, root: Term| {
        if parameter.is_known() { parameter.clone() } else { (root.frozen() * parameter).spread(count) }
    };
    let gaussian = |residual: &Term, sd: &Term| {
        0.5 * residual.then(Func::Square).sum() + total(log(sd)) + Term::number(0.5 * TAU.ln() * count as f64)
    };
    Ok(match kind {
        LawKind::Normal | LawKind::Lognormal => {
            let is_normal = matches!(kind, LawKind::Normal);
            let (y, stretch) = if is_normal { (y, Term::number(0.0)) } else { (log(&y), log(&y).sum()) };
            let (residual, information) =
                ((y - &p[0]) / &p[1], vec![weighted(&p[0], 1.0 / &p[1]), weighted(&p[1], SQRT_2 / &p[1])]);
            (
                gaussian(&residual, &p[1]) + stretch,
                information,
                Some((residual, p[0].spread(count), Some(p[1].spread(count)))),
            )
        }
        LawKind::Correlated(covariance) => {
            let root = cholesky(&Mat::from_fn(count, count, |row, column| {
                covariance[(kept[row] as usize, kept[column] as usize)]
            }))?;
            let (mut inverse, volume) =
                (Mat::identity(count, count), (0..count).map(|at| root[(at, at)].ln()).sum::<f64>());
            root.solve_lower_triangular_in_place(inverse.as_mut());
            let whiten = LinearMap::dense(inverse);
            let residual = whiten.times(&(y - &p[0])) / &p[1];
            let information = vec![weighted(&whiten.times(&p[0]), 1.0 / &p[1]), weighted(&p[1], SQRT_2 / &p[1])];
            (volume + gaussian(&residual, &p[1]), information, Some((residual, p[0].spread(count), None)))
        }
        LawKind::Student => {
            let (freedom, score) = (&p[2], (y - &p[0]) / &p[1]);
            let constant = (0.5 * freedom).then(Func::LogGamma) - (0.5 + 0.5 * freedom).then(Func::LogGamma)
                + 0.5 * log(&(PI * freedom));
            let potential = total((0.5 + 0.5 * freedom) * log(&(1.0 + score.then(Func::Square) / freedom)))
                + total(log(&p[1]))
                + total(constant);
            let root = |above: Term| (above / (3.0 + freedom)).then(Func::Sqrt) / &p[1];
            // The last is within a fifth of the information in the degrees of freedom.
            let of_freedom = weighted(freedom, 1.87 / (freedom * (1.5 + freedom)));
            (
                potential,
                vec![weighted(&p[0], root(1.0 + freedom)), weighted(&p[1], root(2.0 * freedom)), of_freedom],
                None,
            )
        }
        LawKind::Gamma => {
            let potential =
                total(&p[1] * &y - (-1.0 + &p[0]) * log(&y)) + total(p[0].then(Func::LogGamma) - &p[0] * log(&p[1]));
            let (log_mean, log_shape) = (log(&p[0]) - log(&p[1]), log(&p[0]));
            (
                potential,
                vec![weighted(&log_mean, p[0].then(Func::Sqrt)), weighted(&log_shape, Term::number(0.75))],
                None,
            )
        }
        LawKind::Poisson => {
            let potential = total(p[0].clone()) - total(Term::map(Func::Chain, &[&y, &log(&p[0])]))
                + (1.0 + y).then(Func::LogGamma).sum();
            let root = Term::map(Func::Max, &[&p[0], &Term::number(1e-8)]).powf(-0.5);
            // With a count of zero, nothing else would object to a negative rate.
            (
                potential + total(Term::map(Func::Min, &[&p[0], &Term::number(0.0)]).then(Func::Sqrt).frozen()),
                vec![weighted(&p[0], root)],
                None,
            )
        }
        LawKind::Bernoulli => {
            let (chance, variance) = (Term::map(Func::Select, &[&y, &p[0], &(1.0 - &p[0])]), &p[0] * (1.0 - &p[0]));
            let outside = Term::map(Func::Min, &[&variance, &Term::number(0.0)]).then(Func::Sqrt).frozen();
            let root = Term::map(Func::Max, &[&variance, &Term::number(1e-8)]).powf(-0.5);
            (total(outside) - total(log(&chance)), vec![weighted(&p[0], root)], None)
        }
        LawKind::Uniform => {
            return fault!("a uniform observation has hard edges, which no method here can follow")
                .hint("use `normal` or `student` noise")
                .into();
        }
    })
}
