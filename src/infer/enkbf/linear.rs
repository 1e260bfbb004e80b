//! On a linear model the filter decouples along singular directions, so one decomposition serves every step.

use super::rounding::require_representable;
use super::stopping::{Spectrum, never_met, no_signal};
use super::{MOST_MEMBERS, Outcome, Settings, Stop, can_match, match_moments, too_sharp, too_small, white_members};
use crate::base::hash::substream;
use crate::base::{Result, fault, limits};
use crate::infer::columns::{dense_transposed, map_columns};
use crate::infer::singular::{Singular, orthonormal};
use crate::infer::{Function, Linear, Model, Output, Purpose};
use crate::simd::{fill_normal, seeded};
use faer::{Col, ColRef, Mat, MatRef};

const MOST_FIXED_STEPS: usize = 1_000_000;
/// Where the data narrow the prior by more than this, rounding needs care.
const SHARP: f64 = 1e8;
/// In units of the noise, how far rounding may move a member's predictions.
const MOST_ROUNDING: f64 = 0.02;
const MEMBERS_CHECKED: usize = 4;

struct Decomposition {
    /// The right singular vectors.
    directions: Mat<f64>,
    /// The left ones.
    images: Mat<f64>,
    spectrum: Spectrum,
}

/// The leading `rank` right singular vectors with their spectrum; exact when `rank` is full.
fn decompose(linear: &dyn Linear, dimension: usize, rank: usize, residual: ColRef<f64>) -> Result<Decomposition> {
    let observations = linear.observations();
    limits::within(
        dimension.max(observations) as f64 * rank as f64,
        4 * limits::VECTOR_LENGTH,
        "numbers in the ensemble",
    )?;
    let (svd, basis) = if rank == dimension.min(observations) {
        (Singular::of(dense_transposed(linear, dimension)?.transpose())?, None)
    } else {
        let noise = |column: usize, values: &mut [f64]| fill_normal(&mut seeded(column as u64), values);
        let basis = orthonormal(map_columns(|| linear.adjoint(), (observations, dimension, rank), noise)?)?;
        let image_of = |basis: &Mat<f64>| {
            map_columns(
                || linear.tangent(),
                (dimension, observations, rank),
                |k, values| values.copy_from_slice(basis.col_as_slice(k)),
            )
        };
        let images = orthonormal(image_of(&basis)?)?;
        let sharper = map_columns(
            || linear.adjoint(),
            (observations, dimension, rank),
            |k, values| values.copy_from_slice(images.col_as_slice(k)),
        )?;
        drop((images, basis));
        let basis = orthonormal(sharper)?;
        (Singular::of(image_of(&basis)?.as_ref())?, Some(basis))
    };
    let Singular { left: images, values: gains, right } = svd;
    let signals = images.transpose() * residual;
    let floor = (residual - &images * &signals).squared_norm_l2();
    let directions = match basis {
        Some(basis) => basis * right,
        None => right,
    };
    let spectrum = Spectrum { gains, signals: signals.iter().copied().collect(), floor };
    Ok(Decomposition { directions, images, spectrum })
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
    let (Decomposition { directions, images, spectrum }, time, threshold) = loop {
        let Decomposition { directions, images, mut spectrum } = decompose(&*linear, dimension, rank, residual)?;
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
                break (Decomposition { directions, images, spectrum }, time, threshold);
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
    let matched = if can_match(dimension, count) { along.clone() } else { match_moments(along.as_ref()) };
    let mut change = Mat::from_fn(means.len(), count, |mode, member| spreads[mode] * matched[(mode, member)]);
    let narrowing = spectrum.gains.first().map_or(0.0, |gain| gain * time.sqrt());
    // A truncated model has no spread outside its modes.
    if settings.truncate.is_some() || means.len() == dimension {
        offsets.fill(0.0);
    } else if narrowing > SHARP {
        // What rounding leaves of the prior along the directions would outweigh the posterior, so it is taken off too.
        add_product(&mut offsets, -1.0, directions, &along);
        change -= directions.transpose() * &offsets;
    } else {
        change -= &along;
    }
    add_product(&mut offsets, 1.0, directions, &change);
    let mean = directions * Col::from_fn(means.len(), |mode| means[mode]);

    let outcome = Outcome { mean, offsets, time, residual_path: path };
    if narrowing > SHARP {
        require_representable(&mut *function, &outcome.mean, &outcome.offsets, time.sqrt())?;
        for member in 0..count.min(MEMBERS_CHECKED) {
            let position = |mode: usize| means[mode] + time.sqrt() * spreads[mode] * matched[(mode, member)];
            let error = rounding_error(&mut *function, &outcome, member, position, &images, &spectrum);
            if error.is_nan() || error > MOST_ROUNDING {
                return Err(too_sharp(narrowing));
            }
        }
    }
    Ok(outcome)
}

/// How far the model's own residual at a member is, along the sharp directions, from where `position` should put it.
fn rounding_error(
    residual: &mut dyn Function,
    outcome: &Outcome,
    member: usize,
    position: impl Fn(usize) -> f64,
    images: &Mat<f64>,
    spectrum: &Spectrum,
) -> f64 {
    let scale = outcome.time.sqrt();
    let z = &outcome.mean + faer::Scale(scale) * outcome.offsets.col(member);
    if !residual.call(&z.iter().copied().collect::<Vec<_>>()) {
        return f64::INFINITY;
    }
    let seen = images.transpose() * ColRef::from_slice(residual.output(0));
    let mut square = 0.0;
    for (mode, gain) in spectrum.gains.iter().enumerate() {
        if gain * scale > SHARP {
            square += (spectrum.signals[mode] - gain * position(mode) - seen[mode]).powi(2);
        }
    }
    square.sqrt()
}

fn add_product(sum: &mut Mat<f64>, weight: f64, left: MatRef<f64>, right: &Mat<f64>) {
    faer::linalg::matmul::matmul(sum, faer::Accum::Add, left, right, weight, faer::Par::Seq);
}
