//! A test of the draws against the density itself, which chains cannot pass by agreeing.
//!
//! Take a direction `v` and a coordinate `t` along it. For true draws of `exp(-U)`, the slope `U' = v . grad U` has
//! mean 0, and `(t - mean) U'` has mean 1. One gradient gives these for many directions, which are picked among those
//! that the data inform. The identities fail where the density has an edge, so a direction that they accuse is tried
//! again: a Metropolis step along it leaves the mean and the variance of true draws as they are, whatever the density.

use crate::base::hash::substream;
use crate::base::{Fault, Result, fault, interrupt};
use crate::infer::curvature::{Axis, Curvature};
use crate::infer::{Model, Output, potential};
use crate::simd::{blend, dot, fill_normal, seeded};
use crate::stats::Draws;
use crate::stats::summary::{mean, variance};

const DIRECTIONS: usize = 12;

/// The most suspect directions are tried again.
const RETRIED: usize = 3;

/// Up to this many unknowns, the directions are any, and more draws are tested.
const FEW_UNKNOWNS: usize = 100;

/// In standard errors. True draws fail both stages about once in a million runs.
const SUSPECT: f64 = 4.0;
const GUILTY: f64 = 4.5;

/// A change by one Metropolis step, in sds or variances, that is too small to matter.
const SLIGHT: f64 = 0.03;

/// The Metropolis step, in sds.
const STEP: f64 = 0.75;

struct Direction {
    axis: Axis,
    positions: Vec<f64>,
    slopes: Vec<f64>,
}

impl Direction {
    fn new(curvature: &Curvature, dimension: usize, seed: u64) -> Result<Option<Self>> {
        let mut random = seeded(seed);
        let mut prior_noise = vec![0.0; dimension];
        if dimension <= FEW_UNKNOWNS {
            fill_normal(&mut random, &mut prior_noise);
        }
        let mut data_noise = vec![0.0; curvature.observations()];
        fill_normal(&mut random, &mut data_noise);
        let axis = curvature.axis(prior_noise, &data_noise)?;
        Ok(axis.map(|axis| Self { axis, positions: Vec::new(), slopes: Vec::new() }))
    }

    fn suspicion(&self) -> f64 {
        let centre = mean(&self.positions);
        let virials: Vec<f64> =
            self.positions.iter().zip(&self.slopes).map(|(t, slope)| (t - centre) * slope - 1.0).collect();
        score(&self.slopes).max(score(&virials))
    }
}

/// How many standard errors the mean of independent values is from zero.
fn score(values: &[f64]) -> f64 {
    mean(values).abs() / (variance(values) / values.len() as f64).sqrt().max(f64::MIN_POSITIVE)
}

/// Whether Metropolis steps along a direction would move or widen or narrow the draws in `rows`.
fn drifts(model: &dyn Model, draws: &Draws, rows: &[usize], direction: &Direction) -> Result<bool> {
    let mut function = model.function(Output::Potential)?;
    let mut height = |z: &[f64]| potential(&mut *function, z) + dot(z, z) / 2.0;
    let centre = mean(&direction.positions);
    let spread = variance(&direction.positions).sqrt().max(f64::EPSILON);
    let mut shifts = Vec::new();
    let mut widenings = Vec::new();
    let mut z = vec![0.0; draws.width()];
    for (&row, position) in rows.iter().zip(&direction.positions) {
        interrupt::check()?;
        draws.read(row, 0, &mut z)?;
        let here = height(&z);
        let t = (position - centre) / spread;
        let mut shift = 0.0;
        let mut widening = 0.0;
        for step in [STEP, -STEP] {
            let mut there = z.clone();
            blend(&mut there, 1.0, &direction.axis.along, step * spread);
            let chance = (here - height(&there)).exp().min(1.0) / 2.0;
            shift += chance * step;
            widening += chance * ((t + step).powi(2) - t * t);
        }
        shifts.push(shift);
        widenings.push(widening);
    }
    Ok([shifts, widenings].iter().any(|changes| mean(changes).abs() > SLIGHT && score(changes) > GUILTY))
}

/// `independent` is how many of the draws, evenly spaced, are about independent.
pub fn imbalance(
    model: &dyn Model,
    draws: &Draws,
    independent: usize,
    curvature: &Curvature,
    seed: u64,
) -> Result<Option<Fault>> {
    const FEWEST_DRAWS: usize = 50;
    let most = if model.dimension() <= FEW_UNKNOWNS { 1000 } else { 160 };
    let count = independent.min(most).min(draws.count());
    if count < FEWEST_DRAWS {
        return Ok(None);
    }
    let mut directions = Vec::new();
    for number in 0..DIRECTIONS.min(2 * model.dimension()) {
        directions.extend(Direction::new(curvature, model.dimension(), substream(seed, ("balance", number)))?);
    }
    let mut function = model.function(Output::Gradient)?;
    let mut z = vec![0.0; model.dimension()];
    let mut rows = Vec::new();
    for row in (0..count).map(|at| at * draws.count() / count) {
        interrupt::check()?;
        draws.read(row, 0, &mut z)?;
        if !function.call(&z) || !dot(function.output(1), function.output(1)).is_finite() {
            continue;
        }
        rows.push(row);
        for Direction { axis: Axis { along, coordinate, .. }, positions, slopes } in &mut directions {
            positions.push(dot(coordinate, &z));
            slopes.push(dot(along, &z) + dot(along, function.output(1)));
        }
    }
    directions.retain(|direction| rows.len() >= FEWEST_DRAWS && direction.suspicion() > SUSPECT);
    directions.sort_by(|a, b| b.suspicion().total_cmp(&a.suspicion()));
    for direction in directions.iter().take(RETRIED) {
        if drifts(model, draws, &rows, direction)? {
            let fault = fault!("the chains agree, but their draws do not follow the posterior's density");
            return Ok(Some(fault.hint("they are held in a narrow part of it: tighten the vaguest priors")));
        }
    }
    Ok(None)
}
