//! Ensemble Kalman inversion: square-root steps, with the model linearised across the members at each.

use super::stopping::{Spectrum, never_met, no_signal};
use super::{MOST_MEMBERS, Outcome, Settings, Stop, centre, decomposition_failed, too_small, white_members};
use crate::base::hash::substream;
use crate::base::{Result, fault, interrupt};
use crate::infer::columns::map_columns;
use crate::infer::{Model, Output};
use faer::{Col, Mat, Side};

const MOST_STEPS: usize = 1000;

/// The members' residuals, linearised about their mean.
pub struct Update {
    spectrum: Spectrum,
    /// Right singular vectors, in the space of members.
    mixes: Mat<f64>,
}

impl Update {
    pub fn new(mut residuals: Mat<f64>) -> Result<Self> {
        let (mean, count) = (centre(&mut residuals), residuals.ncols());
        let mut gram = Mat::zeros(count, count);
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
        let mixes = eigen.U().reverse_cols().subcols(0, sizes.len()).to_owned();
        // Residuals fall as predictions rise, hence the sign.
        let overlaps = mixes.transpose() * (residuals.transpose() * &mean);
        let signals: Vec<f64> = sizes.iter().zip(overlaps.iter()).map(|(size, overlap)| -overlap / size).collect();
        let floor = (mean.squared_norm_l2() - crate::simd::dot(&signals, &signals)).max(0.0);
        let gains = sizes.iter().map(|size| size / (count as f64 - 1.0).sqrt()).collect();
        Ok(Self { spectrum: Spectrum { gains, signals, floor }, mixes })
    }

    pub fn apply(&self, step: f64, mean: &mut Col<f64>, offsets: &mut Mat<f64>) {
        let (Spectrum { gains, signals, .. }, count) = (&self.spectrum, offsets.ncols());
        let shift = Col::from_fn(gains.len(), |k| {
            step * gains[k] * signals[k] / (1.0 + step * gains[k].powi(2)) / (count as f64 - 1.0).sqrt()
        });
        *mean += &*offsets * (&self.mixes * shift);
        let shrink = Col::from_fn(gains.len(), |k| (1.0 + step * gains[k].powi(2)).sqrt().recip() - 1.0);
        *offsets = &*offsets
            * (Mat::<f64>::identity(count, count) + &self.mixes * shrink.as_diagonal() * self.mixes.transpose());
    }
}

pub fn run(model: &dyn Model, settings: &Settings, seed: u64) -> Result<Outcome> {
    let stop = settings.stop.unwrap_or(Stop::Time(1.0));
    if stop == Stop::Likelihood || settings.truncate.is_some() {
        let hint = "stop at a time or by \"discrepancy\", or make the model linear with an `induced` prior";
        return Err(fault!("the likelihood rule and `truncate` need a linear model").hint(hint));
    }
    let (dimension, data) = (model.dimension(), model.function(Output::Residual)?.output(0).len());
    let linearise = |mean: &Col<f64>, offsets: &Mat<f64>, time: f64| {
        let member = |index: usize, z: &mut [f64]| {
            z.iter_mut().enumerate().for_each(|(k, z)| *z = mean[k] + offsets[(k, index)])
        };
        let residuals = map_columns(|| model.function(Output::Residual), (dimension, data, offsets.ncols()), member);
        interrupt::check()?;
        let overflow = || fault!("members of the ensemble overflowed at time {}", crate::base::text::number(time));
        Update::new(residuals.map_err(|_| {
            overflow().hint("the model cannot be computed at some of them: narrow the prior, or use `hmc()`")
        })?)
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
        update.apply(step, &mut mean, &mut offsets);
        time += step;
        update = linearise(&mean, &offsets, time)?;
        residual_path.push([time, update.spectrum.residual(0.0)]);
        if time >= end * (1.0 - 1e-12) || update.spectrum.residual(0.0) <= threshold * 1.001 {
            return Ok(Outcome { mean, offsets, time, residual_path });
        }
    }
    if end.is_finite() {
        return Err(fault!("the ensemble has not reached its stopping time in {MOST_STEPS} steps")
            .hint("raise `dt`, or use `hmc()`"));
    }
    Err(never_met(update.spectrum.residual(0.0), threshold))
}
