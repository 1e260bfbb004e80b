//! The error of the predictions, in units of the noise.
//!
//! Splitting every element takes three quarters off an error of second order, so the error is 4/3 of the change. It is
//! judged reading by reading, and also along the directions in which the draws' predictions differ: there, many small
//! errors add up to a shift of the posterior, in units of its sd.

use super::{Finding, MARGIN, Points, Values, rounded_down};
use crate::base::Result;
use crate::base::text::digits;
use crate::fem::Space;
use crate::ir::Term;
use crate::lower::transfer::Target;
use crate::lower::twin::Twin;
use crate::runtime::model::Compiled;
use crate::simd::dot;
use std::sync::Arc;

/// In sds of the noise, or of the posterior.
const TOLERATED: f64 = 0.5;
const FIRST_ORDER_GOAL: f64 = 0.8 * TOLERATED;
/// Four draws of a prediction that the data fix are seldom closer together than this sum of squares.
const LEAST_SPREAD: f64 = 0.1;
const ERROR_PER_CHANGE: f64 = 4.0 / 3.0;
/// An `h` is tried before it is recommended, on meshes of up to this many nodes. In the plane a node costs more.
const MOST_TRIED_NODES: f64 = 100_000.0;
const COST_OF_A_PLANE_NODE: f64 = 15.0;
/// Nor is a plane mesh tried if an error of first order would need no smaller share of its `h` than this.
const SHORT_STEP: f64 = 0.2;
const MOST_CAUTION: f64 = 4.0;
const MOST_TRIALS: usize = 8;
/// An error that falls more slowly than this power of `h` belongs to a singularity.
const LEAST_ORDER: f64 = 0.25;

pub struct Predictions<'a> {
    model: &'a Compiled,
    /// Those of all likelihoods, end to end.
    pub coarse: Term,
    /// With every element split.
    pub split: Term,
    /// The meshes that they depend on.
    spaces: Vec<Arc<Space>>,
}

struct Error {
    /// Of the worst reading, and its entry.
    worst: f64,
    entry: usize,
    shift: f64,
}

impl Error {
    fn between(coarse: &Values, fine: &Values) -> Self {
        let count = coarse.len() as f64;
        let mut error = Self { worst: 0.0, entry: 0, shift: 0.0 };
        let mut changes = Vec::new();
        let mut centre = Vec::new();
        for entry in 0..coarse[0].len() {
            let of_draws = || coarse.iter().zip(fine).map(|(coarse, fine)| fine[entry] - coarse[entry]);
            let size = ERROR_PER_CHANGE * (of_draws().map(|change| change * change).sum::<f64>() / count).sqrt();
            if size > error.worst {
                error = Self { worst: size, entry, shift: 0.0 };
            }
            changes.push(of_draws().sum::<f64>() / count);
            centre.push(coarse.iter().map(|draw| draw[entry]).sum::<f64>() / count);
        }
        let mut along = 0.0;
        let mut spread = 0.0;
        for draw in coarse {
            let deviation: Vec<f64> = draw.iter().zip(&centre).map(|(value, centre)| value - centre).collect();
            along += dot(&deviation, &changes).powi(2);
            spread += dot(&deviation, &deviation);
        }
        // Predictions that vary by far less than the noise are held by the prior, and move that much less.
        error.shift = ERROR_PER_CHANGE * (along / spread.max(LEAST_SPREAD)).sqrt();
        error
    }

    fn size(&self) -> f64 {
        self.worst.max(self.shift)
    }
}

/// An `h`, and the error with it.
#[derive(Clone, Copy)]
struct Trial {
    h: f64,
    error: f64,
}

impl<'a> Predictions<'a> {
    /// `None` if splitting the elements leaves them as they are.
    pub fn new(model: &'a Compiled) -> Result<Option<Self>> {
        let parts = model.likelihoods.iter().flat_map(|(_, likelihood)| likelihood.information.clone());
        let coarse = Term::concat(parts.collect());
        let mut twin = Twin::new(Target::Split);
        let split = twin.value(&coarse)?;
        let spaces = twin.spaces();
        Ok((!spaces.is_empty()).then_some(Self { model, coarse, split, spaces }))
    }

    pub fn judge(&self, coarse: &Values, split: &Values, points: &Points) -> Option<Finding> {
        let error = Error::between(coarse, split);
        if error.size() <= TOLERATED {
            return None;
        }
        let what = if error.worst > TOLERATED {
            format!("its error in `{}` is about {} times the noise", self.name_of(error.entry), about(error.worst))
        } else {
            format!("its error moves the posterior by about {} times its sd", about(error.shift))
        };
        Some(Finding { what, remedy: self.remedy(error.size(), points) })
    }

    fn has_plane(&self) -> bool {
        self.spaces.iter().any(|space| space.mesh.plane().is_some())
    }

    fn name_of(&self, entry: usize) -> &str {
        let mut end = 0;
        for (name, likelihood) in &self.model.likelihoods {
            end += likelihood.information.iter().map(|term| term.len).sum::<usize>();
            if entry < end {
                return name;
            }
        }
        unreachable!("the entry is one of theirs")
    }

    /// Edges shorter than `h` gain nothing from a smaller one at first, so the rate is not taken on trust.
    fn remedy(&self, error: f64, points: &Points) -> Option<f64> {
        // A large error has moved the posterior, and the error at the right one may be several times as large.
        let goal = MARGIN * TOLERATED / error.clamp(1.0, MOST_CAUTION);
        let first = Trial { h: self.spaces.iter().map(|space| space.mesh.spacing()).fold(0.0, f64::max), error };
        if self.has_plane() && FIRST_ORDER_GOAL / error >= SHORT_STEP {
            return Some(rounded_down(first.h * (FIRST_ORDER_GOAL / error).min((goal / error).sqrt())));
        }
        let mut last = first;
        for _ in 0..MOST_TRIALS {
            let Some(h) = self.affordable(last.h * (goal / last.error).sqrt().min(0.7), first.h, last.h) else { break };
            let Ok(error) = self.error_with(h, first.h, points) else { break };
            last = Trial { h, error };
            if error <= goal {
                return Some(h);
            }
        }
        // Where a trial would cost too much, the rate so far must do.
        let order = if last.h < first.h { (first.error / last.error).ln() / (first.h / last.h).ln() } else { 2.0 };
        (order >= LEAST_ORDER).then(|| rounded_down(last.h * (goal / last.error).powf(1.0 / order.min(2.0))))
    }

    /// The `h` to try next: `wanted` or below if that is cheap enough, or else any that is well below `last`.
    fn affordable(&self, wanted: f64, first: f64, last: f64) -> Option<f64> {
        let has_plane = self.has_plane();
        // A plane mesh can only be split, which halves its `h`.
        let mut h = if has_plane { first / (first / wanted).log2().ceil().exp2() } else { wanted };
        while h <= 0.7 * last {
            let candidate = if has_plane { h } else { rounded_down(h) };
            if self.spaces.iter().map(|space| cost(space, candidate)).sum::<f64>() <= MOST_TRIED_NODES {
                return Some(candidate);
            }
            h *= 2.0;
        }
        None
    }

    fn error_with(&self, h: f64, first: f64, points: &Points) -> Result<f64> {
        let has_plane = self.has_plane();
        let steps = if has_plane { (first / h).log2().round() as usize } else { 1 };
        let mut finer = self.coarse.clone();
        for _ in 0..steps {
            finer = Twin::new(Target::Towards(h)).value(&finer)?;
        }
        let split = Twin::new(Target::Split).value(&finer)?;
        let values = points.evaluate(&[finer, split])?;
        Ok(Error::between(&values[0], &values[1]).size())
    }
}

/// In nodes of a network.
fn cost(space: &Space, h: f64) -> f64 {
    let mesh = &space.mesh;
    match mesh.network() {
        Some(network) => network.graph.length() / h + network.graph.edges.len() as f64,
        None => COST_OF_A_PLANE_NODE * mesh.nodes as f64 * (mesh.spacing() / h).max(1.0).powi(2),
    }
}

fn about(value: f64) -> String {
    digits(if value >= 10.0 { value.round() } else { value }, 2)
}
