//! Minus the log density of readings under each law, and the law's Fisher information.

use super::LawKind;
use super::law::cholesky;
use super::link::{Chance, log, log_of_positive};
use crate::base::{Result, fault};
use crate::ir::ops::LinearMap;
use crate::ir::{Func, Term};
use faer::Mat;
use std::f64::consts::{PI, SQRT_2, TAU};

/// A parameter, and the root of the information that one reading has in it.
pub struct Informed {
    pub value: Term,
    pub root: Term,
}

pub struct Density {
    pub potential: Term,
    pub parameters: Vec<Informed>,
    /// For normal noise: data minus mean in units of the noise, the mean, and the sd if readings are independent.
    pub normal: Option<(Term, Term, Option<Term>)>,
}

fn informed(value: &Term, root: Term) -> Informed {
    Informed { value: value.clone(), root }
}

/// The sum over the readings `y`.
fn total(term: Term, y: &Term) -> Term {
    if term.len == y.len { term.sum() } else { y.len as f64 * term }
}

/// Zero, or NaN where `term` is negative.
fn forbid_negative(term: &Term) -> Term {
    Term::map(Func::Min, &[term, &Term::number(0.0)]).then(Func::Sqrt).frozen()
}

/// `1 / sqrt(chance)`, for the chance or the rate of an event that a reading did not show. Such readings can put the mode
/// where that is zero, and the Fisher information has no bound. So this tapers off, below a tenth of how often the
/// readings show such `events`.
fn tapered_root(chance: &Term, events: &Term) -> Term {
    let frequency = (1.0 / events.len as f64) * (1.0 + events.sum());
    let floor = 0.1 * Term::map(Func::Min, &[&frequency, &Term::number(1.0)]);
    let floor = floor * Term::map(Func::Equal, &[events, &Term::number(0.0)]);
    Term::map(Func::Max, &[chance, &Term::number(0.0)]).then(Func::Sqrt) / Term::map(Func::Max, &[chance, &floor])
}

impl Density {
    /// `kept` are the places of the readings `y` among all that the law has.
    pub fn new(kind: &LawKind, p: &[Term], y: Term, kept: &[u32]) -> Result<Self> {
        Ok(match kind {
            LawKind::Normal => Self::normal(&y, &p[0], &p[1]),
            LawKind::Lognormal => {
                let normal = Self::normal(&log(&y), &p[0], &p[1]);
                Self { potential: normal.potential + log(&y).sum(), ..normal }
            }
            LawKind::Correlated(covariance) => {
                let of_kept = |row: usize, column: usize| covariance[(kept[row] as usize, kept[column] as usize)];
                Self::correlated(&y, &p[0], &p[1], &Mat::from_fn(y.len, y.len, of_kept))?
            }
            LawKind::Student => Self::student(&y, &p[0], &p[1], &p[2]),
            LawKind::Gamma => Self::gamma(&y, &p[0], &p[1]),
            LawKind::Poisson => Self::poisson(&y, &p[0]),
            LawKind::Bernoulli => Self::bernoulli(&y, &p[0]),
            LawKind::Uniform => {
                return fault!("a uniform observation has hard edges, which no method here can follow")
                    .hint("use `normal` or `student` noise")
                    .into();
            }
        })
    }

    fn gaussian(y: &Term, residual: &Term, sd: &Term) -> Term {
        0.5 * residual.then(Func::Square).sum() + total(log(sd), y) + Term::number(0.5 * TAU.ln() * y.len as f64)
    }

    fn normal(y: &Term, mean: &Term, sd: &Term) -> Self {
        let residual = (y - mean) / sd;
        Self {
            potential: Self::gaussian(y, &residual, sd),
            parameters: vec![informed(mean, 1.0 / sd), informed(sd, SQRT_2 / sd)],
            normal: Some((residual, mean.spread(y.len), Some(sd.spread(y.len)))),
        }
    }

    fn correlated(y: &Term, mean: &Term, scale: &Term, covariance: &Mat<f64>) -> Result<Self> {
        let root = cholesky(covariance)?;
        let log_volume: f64 = (0..y.len).map(|at| root[(at, at)].ln()).sum();
        let mut inverse = Mat::identity(y.len, y.len);
        root.solve_lower_triangular_in_place(inverse.as_mut());
        let whiten = LinearMap::dense(inverse);
        let residual = whiten.times(&(y - mean)) / scale;
        Ok(Self {
            potential: log_volume + Self::gaussian(y, &residual, scale),
            parameters: vec![informed(&whiten.times(mean), 1.0 / scale), informed(scale, SQRT_2 / scale)],
            normal: Some((residual, mean.spread(y.len), None)),
        })
    }

    fn student(y: &Term, centre: &Term, scale: &Term, freedom: &Term) -> Self {
        let squared_score = ((y - centre) / scale).then(Func::Square);
        let power = 0.5 + 0.5 * freedom;
        let constant = (0.5 * freedom).then(Func::LogGamma) - power.then(Func::LogGamma) + 0.5 * log(&(PI * freedom));
        let potential =
            total(&power * log(&(1.0 + &squared_score / freedom)), y) + total(log(scale), y) + total(constant, y);
        // The Fisher information where the score is 1. Far away it falls as reweighted least squares has it: with the
        // Fisher information there, a descent would crawl, and a mode that ignores a reading would seem narrow.
        let in_centre = (1.0 + freedom) / (2.0 + freedom + squared_score);
        let in_scale = 2.0 * freedom / (3.0 + freedom);
        let parameters = vec![
            informed(centre, in_centre.then(Func::Sqrt) / scale),
            informed(scale, in_scale.then(Func::Sqrt) / scale),
            // This is within a fifth of the information in the degrees of freedom.
            informed(freedom, 1.87 / (freedom * (1.5 + freedom))),
        ];
        Self { potential, parameters, normal: None }
    }

    fn gamma(y: &Term, shape: &Term, rate: &Term) -> Self {
        let potential =
            total(rate * y - (-1.0 + shape) * log(y), y) + total(shape.then(Func::LogGamma) - shape * log(rate), y);
        let log_mean = log(shape) - log(rate);
        let parameters = vec![informed(&log_mean, shape.then(Func::Sqrt)), informed(&log(shape), Term::number(0.75))];
        Self { potential, parameters, normal: None }
    }

    fn poisson(y: &Term, rate: &Term) -> Self {
        let mut potential = total(rate.clone(), y) - total(Term::map(Func::Chain, &[y, &log(rate)]), y)
            + (1.0 + y).then(Func::LogGamma).sum();
        let parameter = match log_of_positive(rate) {
            Some(log_rate) => informed(&log_rate, rate.then(Func::Sqrt)),
            None => {
                // With a count of zero, nothing else would object to a negative rate.
                potential = potential + total(forbid_negative(rate), y);
                informed(rate, tapered_root(rate, y))
            }
        };
        Self { potential, parameters: vec![parameter], normal: None }
    }

    fn bernoulli(y: &Term, chance: &Term) -> Self {
        let of_outcome = |success: &Term, failure: &Term| {
            Term::map(Func::Chain, &[y, success]) + Term::map(Func::Chain, &[&(1.0 - y), failure])
        };
        let Some(Chance { log, log_of_complement }) = Chance::of(chance) else {
            let complement = 1.0 - chance;
            let log_chance = of_outcome(&log(chance), &log(&complement));
            let potential = total(forbid_negative(&(chance * &complement)) - log_chance, y);
            let root = tapered_root(chance, y) * tapered_root(&complement, &(1.0 - y));
            return Self { potential, parameters: vec![informed(chance, root)], normal: None };
        };
        // A chance such as `exp(a)` may exceed one.
        let outside = forbid_negative(&-&log) + forbid_negative(&-&log_of_complement);
        let potential = total(outside - of_outcome(&log, &log_of_complement), y);
        let root = (0.5 * (&log + &log_of_complement)).then(Func::Exp);
        Self { potential, parameters: vec![informed(&(log - log_of_complement), root)], normal: None }
    }
}
