//! Summaries of draws, entry by entry. What is linear in a Gaussian posterior is summarised exactly.

use super::model::{Compiled, Linearised, values_of};
use super::sample::{Drawn, Rows};
use crate::base::{Result, interrupt};
use crate::infer::{Gaussian, Linear, Purpose};
use crate::ir::linearity::{Degree, degree};
use crate::ir::{Func, Op, Term, walk};
use crate::lower::{Points, Quantity};
use crate::simd::dot;
use crate::sparse::{Accuracy, Precision};
use crate::stats::convergence::Convergence;
use crate::stats::special::normal_quantile;
use crate::stats::{Draws, RowSource, summary};
use rayon::prelude::*;
use std::sync::Arc;

/// Up to this many entries, a solve for each is cheaper than a selected inverse.
const FEW: usize = 16;
/// Each adds a whole mesh to the sparse system, and a fractional power has about ten.
const MOST_PLANE_SOLVES: usize = 4;

/// A slope's rounding errors have the prior's variance. Where the data leave less than this share of that, the
/// variance is taken from the posterior's own factor.
const LEAST_SHARE: f64 = 1e-8;
/// The same where that factor is dear. It leaves room for the slope's rounding only, not for a long range.
const LEAST_SHARE_IF_DEAR: f64 = 1e-18;

struct Variance {
    prior: f64,
    posterior: f64,
}

struct Exact<'a> {
    gaussian: &'a Gaussian,
    model: &'a Compiled,
    /// In latents again.
    term: Term,
}

impl<'a> Exact<'a> {
    fn of(drawn: &'a Drawn) -> Option<Self> {
        let Rows::Gaussian(gaussian, model) = &drawn.sample().rows else { return None };
        let term = drawn
            .quantity
            .term
            .substituted(&drawn.leaves.iter().map(|(leaf, latent, _)| (leaf.key, latent.clone())).collect());
        let is_one_source = drawn.leaves.iter().all(|(.., sample)| Arc::ptr_eq(sample, drawn.sample()));
        (is_one_source && degree(&term, &walk::latents(std::slice::from_ref(&term))) != Degree::Nonlinear)
            .then_some(Self { gaussian, model, term })
    }

    fn mean(&self) -> Result<Term> {
        let values = values_of(&self.model.latents, &self.gaussian.centre);
        let centre =
            |latent: &Term| values.get(&latent.key).cloned().unwrap_or_else(|| Term::constant(&vec![0.0; latent.len]));
        self.term.rewritten(|part| matches!(part.op, Op::Input(_)).then(|| centre(part))).settled()
    }

    /// `None` where it would take more solves than the draws do.
    fn variance(&self, draws: usize) -> Result<Option<Vec<f64>>> {
        let linear = self.model.linearised(&self.gaussian.centre, Purpose::Exact, Some(&self.term))?;
        let is_sparse_cheap = linear.plane_solves() <= MOST_PLANE_SOLVES;
        if self.term.len <= FEW || !is_sparse_cheap {
            if self.term.len > draws.max(FEW) {
                return Ok(None);
            }
            let variances = self.variances_by_slopes(&linear)?;
            let least_share = if is_sparse_cheap { LEAST_SHARE } else { LEAST_SHARE_IF_DEAR };
            if variances.iter().all(|variance| variance.posterior >= least_share * variance.prior) {
                return Ok(Some(variances.iter().map(|variance| variance.posterior).collect()));
            }
        }
        Precision::new(linear.system()?, None, Accuracy::SIX_DIGITS, None)?.variances().map(Some)
    }

    /// From each entry's slope in the white noise.
    fn variances_by_slopes(&self, linear: &Linearised) -> Result<Vec<Variance>> {
        let entries: Vec<usize> = (0..self.term.len).collect();
        let chunks = entries.par_chunks(entries.len().div_ceil(8).max(FEW)).map(|entries| {
            let mut adjoint = linear.wanted_adjoint()?;
            let mut unit = vec![0.0; self.term.len];
            let mut variances = Vec::new();
            for &entry in entries {
                interrupt::check()?;
                unit[entry] = 1.0;
                adjoint.run(&unit)?;
                unit[entry] = 0.0;
                let slope = adjoint.output(0);
                let (sampled, further) = slope.split_at(self.gaussian.centre.len());
                let posterior = self.gaussian.variance_along(sampled) + dot(further, further);
                variances.push(Variance { prior: dot(slope, slope), posterior });
            }
            Ok(variances)
        });
        Ok(chunks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

type Summariser = Box<dyn Fn(&Quantity) -> Result<Quantity> + Send + Sync>;

/// What a field was summarised from, and how. An sd or a quantile is not linear between nodes, so at a point there it is
/// taken from the draws at that point.
struct OfField {
    draws: Quantity,
    summarise: Summariser,
}

/// A summary that remembers its draws, if they are those of a field.
pub fn remembering(
    draws: &Quantity,
    summarise: impl Fn(&Quantity) -> Result<Quantity> + Send + Sync + 'static,
) -> Result<Quantity> {
    let summary = summarise(draws)?;
    if summary.term.len == 1 || summary.space().is_err() {
        return Ok(summary);
    }
    let origin = OfField { draws: draws.clone(), summarise: Box::new(summarise) };
    Ok(summary.with(Term::noted(Arc::new(origin), draws.term.key, vec![summary.term.clone()])))
}

/// Any field's values at points.
pub fn field_at(field: &Quantity, points: &Points) -> Result<Quantity> {
    if let (Op::Noted(note, _), Ok(space)) = (&field.term.op, field.space())
        && let Some(OfField { draws, summarise }) = note.downcast_ref()
        && !points.on(space)?.iter().all(|&place| space.mesh.has_node_at(place))
    {
        return summarise(&draws.at(points)?);
    }
    field.at(points)
}

/// Applies `summarise`, unless every draw is the same, when `constant` gives the answer.
fn summarised(draws: &Quantity, constant: Term, summarise: impl FnOnce(&Drawn) -> Result<Term>) -> Result<Quantity> {
    let term = Drawn::of(draws)?.map_or(Ok(constant), |drawn| summarise(&drawn))?;
    Ok(Quantity::new(term, draws.shape.clone()))
}

fn moments(drawn: &Drawn) -> Result<Arc<[Vec<f64>; 2]>> {
    drawn
        .sample()
        .cached(drawn.quantity.term.key, || Draws::moments(drawn.count, drawn.quantity.term.len, || drawn.rows()))
}

pub fn mean(draws: &Quantity) -> Result<Quantity> {
    summarised(draws, draws.term.clone(), |drawn| {
        Exact::of(drawn).map_or_else(|| Ok(Term::constant(&moments(drawn)?[0])), |exact| exact.mean())
    })
}

pub fn sd(draws: &Quantity) -> Result<Quantity> {
    summarised(draws, Term::number(0.0), |drawn| {
        let exact = Exact::of(drawn).map(|exact| drawn.sample().cached(draws.term.key, || exact.variance(drawn.count)));
        let variance = match exact.transpose()?.as_deref() {
            Some(Some(variance)) => Term::constant(variance),
            _ => Term::constant(&moments(drawn)?[1]),
        };
        variance.then(Func::Sqrt).settled()
    })
}

pub fn quantile(draws: &Quantity, level: f64) -> Result<Quantity> {
    summarised(draws, draws.term.clone(), |drawn| match Exact::of(drawn).filter(|_| 0.0 < level && level < 1.0) {
        Some(exact) => (exact.mean()? + normal_quantile(level) * sd(draws)?.term).settled(),
        None => Ok(Term::constant(&drawn.stored()?.by_column((), |_, column| summary::quantile(column, level))?)),
    })
}

pub fn mode(draws: &Quantity) -> Result<Quantity> {
    summarised(draws, draws.term.clone(), |drawn| match Exact::of(drawn) {
        Some(exact) => exact.mean(),
        None => Ok(Term::constant(&drawn.stored()?.by_column((), |_, column| summary::mode(column))?)),
    })
}

pub fn convergence(draws: &Quantity, figure: fn(&Convergence) -> f64) -> Result<Quantity> {
    let independent =
        |count: f64| Term::number(figure(&Convergence { rhat: 1.0, bulk: count, tail: count, constant: false }));
    summarised(draws, independent(f64::MAX), |drawn| {
        if drawn.leaves.iter().all(|(.., sample)| !sample.is_chain) {
            return Ok(independent(drawn.count as f64));
        }
        let all = drawn.sample().cached(draws.term.key, || drawn.stored()?.convergence())?;
        // Where nothing varies, the chains are stuck, which is not a Dirichlet vertex's innocent constancy.
        let is_stuck = all.iter().all(|one| one.constant) && drawn.leaves.iter().all(|(leaf, ..)| is_constant(leaf));
        Ok(if is_stuck {
            Term::number(figure(&crate::infer::worst(&all)))
        } else {
            Term::constant(&all.iter().map(figure).collect::<Vec<_>>())
        })
    })
}

fn is_constant(leaf: &Term) -> bool {
    let whole = Quantity::new(leaf.clone(), crate::lower::Shape::Vector(leaf.len));
    sd(&whole).is_ok_and(|sd| sd.term.values().is_ok_and(|values| values.iter().all(|&value| value == 0.0)))
}

pub fn error_of_mean(draws: &Quantity) -> Result<Quantity> {
    summarised(draws, Term::number(0.0), |drawn| match Exact::of(drawn) {
        Some(_) => Ok(Term::number(0.0)),
        None => drawn.stored().and_then(|stored| {
            Ok(Term::constant(&stored.by_column(stored.judge()?, |judge, column| judge.error_of_mean(column))?))
        }),
    })
}

/// The draws with the given indices.
pub fn picked(draws: &Quantity, indices: impl Fn(usize) -> Result<Vec<usize>>) -> Result<Vec<Quantity>> {
    let Some(drawn) = Drawn::of(draws)? else { return Ok(vec![draws.clone()]) };
    let mut rows = drawn.rows()?;
    indices(drawn.count)?.into_iter().map(|index| Ok(draws.with(Term::constant(rows.row(index)?)))).collect()
}

/// All draws of a number, and how many chains they make.
pub fn series(draws: &Quantity) -> Result<(Vec<f64>, usize)> {
    let Some(drawn) = Drawn::of(draws)? else { return Ok((draws.listed()?, 1)) };
    Ok((drawn.stored()?.by_column((), |_, column| column.to_vec())?.concat(), drawn.chains))
}
