//! On a linear model the filter decouples along singular directions, so one decomposition serves every step.

use super::stopping::{Spectrum, never_met, no_signal};
use super::{MOST_MEMBERS, Outcome, Settings, Stop, decomposition_failed, match_moments, too_small, white_members};
use crate::base::hash::substream;
use crate::base::{Result, fault, limits};
use crate::infer::columns::{dense_transposed, map_columns};
use crate::infer::{Linear, Model, Output, Purpose};
use crate::simd::{fill_normal, seeded};
use faer::{Col, ColRef, Mat};

const MOST_FIXED_STEPS: usize = 1_000_000;

/// The leading `rank` right singular vectors with their spectrum; exact when `rank` is full.
fn decompose(
    linear: &dyn Linear,
    dimension: usize,
    rank: usize,
    residual: ColRef<f64>,
) -> Result<(Mat<f64>, Spectrum)> {
    let observations = linear.observations();
    limits::within(
        dimension.max(observations) as f64 * rank as f64,
        4 * limits::VECTOR_LENGTH,
        "numbers in the ensemble",
    )?;
    let (svd, basis) = if rank == dimension.min(observations) {
        (dense_transposed(linear, dimension)?.transpose().thin_svd(), None)
    } else {
        let noise = |column: usize, values: &mut [f64]| fill_normal(&mut seeded(column as u64), values);
        let basis = map_columns(|| linear.adjoint(), (observations, dimension, rank), noise)?.qr().compute_thin_Q();
        let image_of = |basis: &Mat<f64>| {
            map_columns(
                || linear.tangent(),
                (dimension, observations, rank),
                |k, values| values.copy_from_slice(basis.col_as_slice(k)),
            )
        };
        let images = image_of(&basis)?.qr().compute_thin_Q();
        let sharper = map_columns(
            || linear.adjoint(),
            (observations, dimension, rank),
            |k, values| values.copy_from_slice(images.col_as_slice(k)),
        )?;
        drop((images, basis));
        let basis = sharper.qr().compute_thin_Q();
        drop(sharper);
        (image_of(&basis)?.thin_svd(), Some(basis))
    };
    let svd = svd.map_err(decomposition_failed)?;
    let gains: Vec<f64> =
        svd.S().column_vector().iter().copied().take_while(|&gain| gain > 1e-14 * svd.S()[0]).collect();
    let (left, right) = (svd.U().subcols(0, gains.len()), svd.V().subcols(0, gains.len()));
    let signals = left.transpose() * residual;
    let floor = (residual - left * &signals).squared_norm_l2();
    Ok((
        basis.map_or_else(|| right.to_owned(), |basis| basis * right),
        Spectrum { gains, signals: signals.iter().copied().collect(), floor },
    ))
}

/// The mean and the ensemble's sd along each direction.
struct Moments {
    time: f64,
    means: Vec<f64>,
    spreads: Vec<f64>,
    path: Vec<[f64; 2]>,
}

fn square_root_step(spectrum: &Spectrum, time: f64) -> Moments {
    let means = spectrum
        .gains
        .iter()
        .zip(&spectrum.signals)
        .map(|(gain, signal)| time * gain * signal / (1.0 + time * gain * gain))
        .collect();
    let spreads = spectrum.gains.iter().map(|gain| (1.0 + time * gain * gain).sqrt().recip()).collect();
    let first = (1e6 * spectrum.span().0).min(time / 100.0);
    let path = (0..=60)
        .map(|k| time * (first / time).powf(1.0 - f64::from(k) / 60.0))
        .map(|time| [time, spectrum.residual(time)]);
    Moments { time, means, spreads, path: path.collect() }
}

/// The paper's scheme. Its mean is exact for one step, but its spread shrinks too slowly where steps are long.
fn fixed_steps(spectrum: &Spectrum, step: f64, done: impl Fn(f64, f64) -> bool) -> Result<Moments> {
    let count = spectrum.gains.len();
    let mut moments = Moments { time: 0.0, means: vec![0.0; count], spreads: vec![1.0; count], path: Vec::new() };
    for taken in 1..=MOST_FIXED_STEPS {
        let mut residual = spectrum.floor;
        for ((mean, spread), (gain, signal)) in
            moments.means.iter_mut().zip(&mut moments.spreads).zip(spectrum.gains.iter().zip(&spectrum.signals))
        {
            let strength = step * (gain * *spread).powi(2);
            *mean += strength / (1.0 + strength) * (signal / gain - *mean);
            *spread *= 1.0 - strength / (2.0 * (1.0 + strength));
            residual += (signal - gain * *mean).powi(2);
        }
        moments.time = step * taken as f64;
        moments.path.push([moments.time, residual]);
        if done(moments.time, residual) {
            return Ok(moments);
        }
        crate::base::interrupt::check()?;
    }
    Err(fault!("the filter has not stopped after a million fixed steps")
        .hint("raise `dt`, or leave it out for the exact step"))
}

pub fn run(model: &dyn Model, settings: &Settings, seed: u64) -> Result<Outcome> {
    let (dimension, stop) = (model.dimension(), settings.stop.unwrap_or(Stop::Likelihood));
    let (origin, mut function) = (vec![0.0; dimension], model.function(Output::Residual)?);
    if !function.call(&origin) || !function.output(0).iter().all(|value| value.is_finite()) {
        return Err(model.diagnose(&origin));
    }
    let (residual, linear) = (ColRef::from_slice(function.output(0)), model.linearise(&origin, Purpose::Exact)?);
    let full = dimension.min(residual.nrows());
    let mut rank = settings
        .members
        .map_or(if full <= 400 { full } else { settings.truncate.unwrap_or(0).max(100) }, |members| members - 1)
        .min(full);
    let (directions, spectrum, time, threshold) = loop {
        let (directions, mut spectrum) = decompose(&*linear, dimension, rank, residual)?;
        let mut data = residual.nrows();
        let mut complete = rank == full || spectrum.gains.len() < rank;
        if let Some(modes) = settings.truncate {
            complete |= modes <= rank;
            spectrum.gains.truncate(modes);
            spectrum.signals.truncate(modes);
            (data, spectrum.floor) = (spectrum.gains.len(), 0.0);
        }
        let threshold = if let Stop::Discrepancy(constant) = stop { constant * data as f64 } else { 0.0 };
        let time = match stop {
            Stop::Time(time) => Some(time),
            Stop::Likelihood => Some(spectrum.most_likely_time()?),
            Stop::Discrepancy(_) if spectrum.residual(0.0) <= threshold => return Err(no_signal()),
            Stop::Discrepancy(_) => spectrum.time_of_residual(threshold),
        };
        // Outside the ensemble's span the prior stays. That is right only if the data say little there.
        let last = time.zip(spectrum.gains.last()).map_or(f64::INFINITY, |(time, gain)| time * gain * gain);
        let can_grow = settings.members.is_none() && 2 * rank < MOST_MEMBERS;
        match time {
            Some(time) if complete || last < if can_grow { 0.01 } else { 0.1 } => {
                break (directions, spectrum, time, threshold);
            }
            None if complete || (settings.members.is_none() && rank >= 400) => {
                return Err(never_met(spectrum.floor, threshold));
            }
            _ if can_grow => rank = (2 * rank).min(full),
            _ => return Err(too_small(rank + 1)),
        }
    };
    let Moments { time, means, spreads, path } = match (settings.time_step, stop) {
        (None, _) => square_root_step(&spectrum, time),
        (Some(step), Stop::Discrepancy(_)) => fixed_steps(&spectrum, step, |_, residual| residual <= threshold)?,
        (Some(step), _) => fixed_steps(&spectrum, step, |now, _| now >= time * (1.0 - 1e-12))?,
    };

    let directions = directions.subcols(0, means.len());
    let count = settings.members.unwrap_or_else(|| (20_000_000 / dimension).clamp(100, 1000).max(rank + 1));
    let mut offsets = white_members(dimension, count, substream(seed, "members"));
    let along = directions.transpose() * &offsets;
    let matched = if dimension < count { along.clone() } else { match_moments(along.as_ref()) };
    // A truncated model has no spread outside its modes.
    let outside = f64::from(settings.truncate.is_none());
    let change = Mat::from_fn(means.len(), count, |mode, member| {
        spreads[mode] * matched[(mode, member)] - outside * along[(mode, member)]
    });
    let accumulate = if settings.truncate.is_none() { faer::Accum::Add } else { faer::Accum::Replace };
    faer::linalg::matmul::matmul(&mut offsets, accumulate, directions, &change, 1.0, faer::Par::Seq);
    Ok(Outcome { mean: directions * Col::from_fn(means.len(), |mode| means[mode]), offsets, time, residual_path: path })
}
