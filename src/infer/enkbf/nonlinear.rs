//! Ensemble Kalman inversion: square-root steps, with the model linearised across the members at each.

use super::rounding::require_representable;
use super::stopping::{Spectrum, never_met, no_signal};
use super::{MOST_MEMBERS, Outcome, Settings, Stop, centre, decomposition_failed, too_small, white_members};
use crate::base::hash::substream;
use crate::base::{Fault, Result, fault, interrupt};
use crate::infer::columns::map_columns;
use crate::infer::{Model, Output};
use crate::simd::{fill_normal, seeded};
use faer::{Col, Mat, Side};
use std::cell::Cell;

const MOST_STEPS: usize = 1000;
/// Directions for what is not linear in the members' residuals, beside one for each unknown.
const CURVED_DIRECTIONS: usize = 64;

/// A point whose log density is higher by this much for each unknown outweighs any likely difference in width.
const DECISIVE_LOG_DENSITY: f64 = 25.0;

/// The least of minus the log posterior density among the members, when the data count with weight `time`.
fn least_energy(mean: &Col<f64>, offsets: &Mat<f64>, residuals: &Mat<f64>, time: f64) -> f64 {
    let mut least = f64::INFINITY;
    for (offset, residual) in offsets.col_iter().zip(residuals.col_iter()) {
        least = least.min(0.5 * ((mean + offset).squared_norm_l2() + time * residual.squared_norm_l2()));
    }
    least
}

fn stranded() -> Fault {
    fault!("the ensemble has missed the posterior: it passed points that are far more probable than where it ended")
        .hint("the model is far from linear across the prior: narrow the prior, or use `hmc()`")
}

/// Orthonormal mixtures of the members that hold all that an update can use, where they are far fewer than the members.
/// Few data have no more. With few unknowns they are the members' own offsets, and the leading part of the rest.
fn useful_mixes(residuals: &Mat<f64>, offsets: &Mat<f64>) -> Option<Mat<f64>> {
    let (data, count) = residuals.shape();
    let dimension = offsets.nrows();
    let sketched = dimension + CURVED_DIRECTIONS;
    if 2 * data.min(sketched) > count {
        return None;
    }
    if data <= sketched {
        return Some(residuals.transpose().qr().compute_thin_Q());
    }
    let mut weights = Mat::zeros(data, CURVED_DIRECTIONS);
    let mut random = seeded(0);
    for column in 0..CURVED_DIRECTIONS {
        fill_normal(&mut random, weights.col_as_slice_mut(column));
    }
    let mut spanning = Mat::zeros(count, sketched);
    spanning.subcols_mut(0, dimension).copy_from(offsets.transpose());
    spanning.subcols_mut(dimension, CURVED_DIRECTIONS).copy_from(residuals.transpose() * weights);
    Some(spanning.qr().compute_thin_Q())
}

/// The members' residuals, linearised about their mean.
pub struct Update {
    spectrum: Spectrum,
    /// Right singular vectors, in the space of members.
    mixes: Mat<f64>,
}

impl Update {
    pub fn new(mut residuals: Mat<f64>, offsets: &Mat<f64>) -> Result<Self> {
        let count = residuals.ncols();
        let mean = centre(&mut residuals);
        let basis = useful_mixes(&residuals, offsets);
        if let Some(basis) = &basis {
            residuals = &residuals * basis;
        }
        interrupt::check()?;
        let mut gram = Mat::zeros(residuals.ncols(), residuals.ncols());
        use faer::linalg::matmul::triangular::{BlockStructure::*, matmul};
        matmul(
            &mut gram,
            TriangularLower,
            faer::Accum::Replace,
            residuals.transpose(),
            Rectangular,
            &residuals,
            Rectangular,
            1.0,
            faer::Par::Seq,
        );
        let eigen = gram.self_adjoint_eigen(Side::Lower).map_err(decomposition_failed)?;
        let squares = eigen.S().column_vector().reverse_rows();
        let sizes: Vec<f64> =
            squares.iter().take_while(|&&square| square > 1e-13 * squares[0]).map(|square| square.sqrt()).collect();
        let mut mixes = eigen.U().reverse_cols().subcols(0, sizes.len()).to_owned();
        // Residuals fall as predictions rise, hence the sign.
        let overlaps = mixes.transpose() * (residuals.transpose() * &mean);
        let signals: Vec<f64> = sizes.iter().zip(overlaps.iter()).map(|(size, overlap)| -overlap / size).collect();
        let floor = (mean.squared_norm_l2() - crate::simd::dot(&signals, &signals)).max(0.0);
        let gains = sizes.iter().map(|size| size / (count as f64 - 1.0).sqrt()).collect();
        if let Some(basis) = basis {
            mixes = basis * mixes;
        }
        Ok(Self { spectrum: Spectrum { gains, signals, floor }, mixes })
    }

    pub fn apply(&self, step: f64, mean: &mut Col<f64>, offsets: &mut Mat<f64>) {
        let (Spectrum { gains, signals, .. }, count) = (&self.spectrum, offsets.ncols());
        let shift = Col::from_fn(gains.len(), |k| {
            step * gains[k] * signals[k] / (1.0 + step * gains[k].powi(2)) / (count as f64 - 1.0).sqrt()
        });
        *mean += &*offsets * (&self.mixes * shift);
        let shrink = Col::from_fn(gains.len(), |k| (1.0 + step * gains[k].powi(2)).sqrt().recip() - 1.0);
        let shrunk = &self.mixes * shrink.as_diagonal();
        if 2 * gains.len() < count {
            *offsets += &*offsets * shrunk * self.mixes.transpose();
        } else {
            *offsets = &*offsets * (Mat::<f64>::identity(count, count) + shrunk * self.mixes.transpose());
        }
    }
}

pub fn run(model: &dyn Model, settings: &Settings, seed: u64) -> Result<Outcome> {
    let stop = settings.stop.unwrap_or(Stop::Time(1.0));
    if stop == Stop::Likelihood || settings.truncate.is_some() {
        let hint = "stop at a time or by \"discrepancy\", or make the model linear with an `induced` prior";
        return Err(fault!("the likelihood rule and `truncate` need a linear model").hint(hint));
    }
    let mut residual = model.function(Output::Residual)?;
    let dimension = model.dimension();
    let data = residual.output(0).len();
    // Other rules stop when the data are fitted, which needs no further proof.
    let weight = if let Stop::Time(time) = stop { time } else { 0.0 };
    let latest_energy = Cell::new(f64::INFINITY);
    let mut best_energy = f64::INFINITY;
    if residual.call(&vec![0.0; dimension]) {
        best_energy = 0.5 * weight * crate::simd::dot(residual.output(0), residual.output(0));
    }
    let linearise = |mean: &Col<f64>, offsets: &Mat<f64>, time: f64| {
        let member = |index: usize, z: &mut [f64]| {
            z.iter_mut().enumerate().for_each(|(k, z)| *z = mean[k] + offsets[(k, index)])
        };
        let residuals = map_columns(|| model.function(Output::Residual), (dimension, data, offsets.ncols()), member);
        interrupt::check()?;
        let overflow = || fault!("members of the ensemble overflowed at time {}", crate::base::text::number(time));
        let hint = "the model cannot be computed at some of them: narrow the prior, or use `hmc()`";
        let residuals = residuals.map_err(|_| overflow().hint(hint))?;
        latest_energy.set(least_energy(mean, offsets, &residuals, weight));
        Update::new(residuals, offsets)
    };

    let (mut count, mut mean) = (settings.members.unwrap_or(200), Col::zeros(dimension));
    let (mut offsets, mut update) = loop {
        let offsets = white_members(dimension, count, substream(seed, "members"));
        let update = linearise(&mean, &offsets, 0.0)?;
        if count > dimension.min(data) || update.spectrum.gains.get(count - 2).is_none_or(|&gain| gain < 1.0) {
            break (offsets, update);
        }
        if settings.members.is_some() || 2 * count > MOST_MEMBERS {
            return Err(too_small(count));
        }
        count *= 2;
    };
    let (end, threshold) = match stop {
        Stop::Time(time) => (time, f64::NEG_INFINITY),
        Stop::Discrepancy(constant) if update.spectrum.residual(0.0) > constant * data as f64 => {
            (f64::INFINITY, constant * data as f64)
        }
        _ => return Err(no_signal()),
    };
    let (mut time, mut residual_path) = (0.0, Vec::new());
    for _ in 0..MOST_STEPS {
        // Halving the variance of the stiffest direction keeps each linearisation local.
        let natural = update.spectrum.gains.first().map_or(f64::INFINITY, |gain| gain.powi(-2));
        let to_threshold = update
            .spectrum
            .time_of_residual(threshold)
            .filter(|_| settings.time_step.is_none())
            .unwrap_or(f64::INFINITY);
        let step = settings.time_step.unwrap_or(natural).min(end - time).min(to_threshold);
        if !step.is_finite() || (end.is_infinite() && time > 1e12) {
            break;
        }
        best_energy = best_energy.min(latest_energy.get());
        update.apply(step, &mut mean, &mut offsets);
        time += step;
        update = linearise(&mean, &offsets, time)?;
        residual_path.push([time, update.spectrum.residual(0.0)]);
        if time >= end * (1.0 - 1e-12) || update.spectrum.residual(0.0) <= threshold * 1.001 {
            require_representable(&mut *residual, &mean, &offsets, 1.0)?;
            if end.is_finite() && latest_energy.get() - best_energy > DECISIVE_LOG_DENSITY * dimension as f64 {
                return Err(stranded());
            }
            return Ok(Outcome { mean, offsets, time, residual_path });
        }
    }
    if end.is_finite() {
        require_representable(&mut *residual, &mean, &offsets, 1.0)?;
        return Err(fault!("the ensemble has not reached its stopping time in {MOST_STEPS} steps")
            .hint("raise `dt`, or use `hmc()`"));
    }
    Err(never_met(update.spectrum.residual(0.0), threshold))
}
