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

pub struct Readings {
    values: Term,
    /// The potential is of all together, and not a vector with that of each.
    is_summed: bool,
}

impl Readings {
    pub fn summed(values: &[f64]) -> Self {
        Self { values: Term::constant(values), is_summed: true }
    }

    pub fn apart(values: &[f64]) -> Self {
        Self { values: Term::constant(values), is_summed: false }
    }

    /// What a term that each reading contributes adds to the potential.
    fn total(&self, term: Term) -> Term {
        if !self.is_summed {
            term
        } else if term.len == self.values.len {
            term.sum()
        } else {
            self.values.len as f64 * term
        }
    }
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
    /// `kept` are the places of the readings among all that the law has.
    pub fn new(kind: &LawKind, p: &[Term], readings: &Readings, kept: &[u32]) -> Result<Self> {
        Ok(match kind {
            LawKind::Normal => Self::normal(readings, &p[0], &p[1]),
            LawKind::Lognormal => {
                let logs = Readings { values: log(&readings.values), ..*readings };
                let normal = Self::normal(&logs, &p[0], &p[1]);
                Self { potential: normal.potential + readings.total(logs.values), ..normal }
            }
            LawKind::Correlated(covariance) => {
                let of_kept = |row: usize, column: usize| covariance[(kept[row] as usize, kept[column] as usize)];
                Self::correlated(readings, &p[0], &p[1], &Mat::from_fn(kept.len(), kept.len(), of_kept))?
            }
            LawKind::Student => Self::student(readings, &p[0], &p[1], &p[2]),
            LawKind::Gamma => Self::gamma(readings, &p[0], &p[1]),
            LawKind::Poisson => Self::poisson(readings, &p[0]),
            LawKind::Bernoulli => Self::bernoulli(readings, &p[0]),
            LawKind::Uniform => {
                return fault!("a uniform observation has hard edges, which no method here can follow")
                    .hint("use `normal` or `student` noise")
                    .into();
            }
        })
    }

    fn gaussian(readings: &Readings, residual: &Term, sd: &Term) -> Term {
        0.5 * readings.total(residual.then(Func::Square))
            + readings.total(log(sd))
            + readings.total(Term::number(0.5 * TAU.ln()))
    }

    fn normal(readings: &Readings, mean: &Term, sd: &Term) -> Self {
        let y = &readings.values;
        let residual = (y - mean) / sd;
        Self {
            potential: Self::gaussian(readings, &residual, sd),
            parameters: vec![informed(mean, 1.0 / sd), informed(sd, SQRT_2 / sd)],
            normal: Some((residual, mean.spread(y.len), Some(sd.spread(y.len)))),
        }
    }

    fn correlated(readings: &Readings, mean: &Term, scale: &Term, covariance: &Mat<f64>) -> Result<Self> {
        let y = &readings.values;
        let root = cholesky(covariance)?;
        let log_volume: f64 = (0..y.len).map(|at| root[(at, at)].ln()).sum();
        let mut inverse = Mat::identity(y.len, y.len);
        root.solve_lower_triangular_in_place(inverse.as_mut());
        if !readings.is_summed {
            // Given the others, a reading's variance is the inverse of the precision's diagonal.
            let precision = inverse.transpose() * &inverse;
            let sds: Vec<f64> = (0..y.len).map(|at| precision[(at, at)].sqrt().recip()).collect();
            let sds = Term::constant(&sds);
            let error = &sds * &sds * LinearMap::dense(precision).times(&(y - mean));
            return Ok(Self::normal(readings, &(y - error), &(scale * sds)));
        }
        let whiten = LinearMap::dense(inverse);
        let residual = whiten.times(&(y - mean)) / scale;
        Ok(Self {
            potential: log_volume + Self::gaussian(readings, &residual, scale),
            parameters: vec![informed(&whiten.times(mean), 1.0 / scale), informed(scale, SQRT_2 / scale)],
            normal: Some((residual, mean.spread(y.len), None)),
        })
    }

    fn student(readings: &Readings, centre: &Term, scale: &Term, freedom: &Term) -> Self {
        let y = &readings.values;
        let squared_score = ((y - centre) / scale).then(Func::Square);
        let power = 0.5 + 0.5 * freedom;
        let constant = (0.5 * freedom).then(Func::LogGamma) - power.then(Func::LogGamma) + 0.5 * log(&(PI * freedom));
        let potential = readings.total(&power * log(&(1.0 + &squared_score / freedom)))
            + readings.total(log(scale))
            + readings.total(constant);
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

    fn gamma(readings: &Readings, shape: &Term, rate: &Term) -> Self {
        let y = &readings.values;
        let potential = readings.total(rate * y - (-1.0 + shape) * log(y))
            + readings.total(shape.then(Func::LogGamma) - shape * log(rate));
        let log_mean = log(shape) - log(rate);
        let parameters = vec![informed(&log_mean, shape.then(Func::Sqrt)), informed(&log(shape), Term::number(0.75))];
        Self { potential, parameters, normal: None }
    }

    fn poisson(readings: &Readings, rate: &Term) -> Self {
        let y = &readings.values;
        let mut potential = readings.total(rate.clone()) - readings.total(Term::map(Func::Chain, &[y, &log(rate)]))
            + readings.total((1.0 + y).then(Func::LogGamma));
        let parameter = match log_of_positive(rate) {
            Some(log_rate) => informed(&log_rate, rate.then(Func::Sqrt)),
            None => {
                // With a count of zero, nothing else would object to a negative rate.
                potential = potential + readings.total(forbid_negative(rate));
                informed(rate, tapered_root(rate, y))
            }
        };
        Self { potential, parameters: vec![parameter], normal: None }
    }

    fn bernoulli(readings: &Readings, chance: &Term) -> Self {
        let y = &readings.values;
        let of_outcome = |success: &Term, failure: &Term| {
            Term::map(Func::Chain, &[y, success]) + Term::map(Func::Chain, &[&(1.0 - y), failure])
        };
        let Some(Chance { log, log_of_complement }) = Chance::of(chance) else {
            let complement = 1.0 - chance;
            let log_chance = of_outcome(&log(chance), &log(&complement));
            let potential = readings.total(forbid_negative(&(chance * &complement)) - log_chance);
            let root = tapered_root(chance, y) * tapered_root(&complement, &(1.0 - y));
            return Self { potential, parameters: vec![informed(chance, root)], normal: None };
        };
        // A chance such as `exp(a)` may exceed one.
        let outside = forbid_negative(&-&log) + forbid_negative(&-&log_of_complement);
        let potential = readings.total(outside - of_outcome(&log, &log_of_complement));
        let root = (0.5 * (&log + &log_of_complement)).then(Func::Exp);
        Self { potential, parameters: vec![informed(&(log - log_of_complement), root)], normal: None }
    }
}
