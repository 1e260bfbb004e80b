//! The deterministic ensemble Kalman-Bucy filter. Its time `tau` is also the scale of the prior covariance, so
//! stopping early tunes the prior. The members returned are those of the posterior under the tuned prior.

mod linear;
mod nonlinear;
mod rounding;
mod stopping;

pub use nonlinear::Update;

use super::{Figures, Fit, Model};
use crate::base::{Fault, Result, fault};
use crate::simd::{fill_normal, seeded};
use crate::stats::{Draws, Store};
use faer::{Col, Mat, MatRef};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Likelihood,
    /// When the squared residual falls to this constant times the number of data.
    Discrepancy(f64),
    Time(f64),
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// Chosen to fit the data when not given.
    pub members: Option<usize>,
    pub stop: Option<Stop>,
    /// Cuts the model to its leading modes.
    pub truncate: Option<usize>,
    /// The paper's fixed time step, in place of the exact square-root step.
    pub time_step: Option<f64>,
}

pub const MOST_MEMBERS: usize = 5000;
/// Matching the members' covariance costs the square of the unknowns for each member.
const MOST_MATCHED_UNKNOWNS: usize = 1000;

struct Outcome {
    mean: Col<f64>,
    /// A column for each member.
    offsets: Mat<f64>,
    time: f64,
    residual_path: Vec<[f64; 2]>,
}

pub fn run(model: &dyn Model, is_linear: bool, settings: &Settings, seed: u64) -> Result<Fit> {
    let Outcome { mean, offsets, time, residual_path } =
        if is_linear { linear::run(model, settings, seed) } else { nonlinear::run(model, settings, seed) }?;
    let (mean, mut store): (Vec<f64>, _) = (mean.iter().copied().collect(), Store::new(model.dimension(), 1));
    store.reserve(offsets.ncols())?;
    let mut row = mean.clone();
    for member in 0..offsets.ncols() {
        row.copy_from_slice(offsets.col_as_slice(member));
        crate::simd::blend(&mut row, time.sqrt(), &mean, 1.0);
        store.push(&row)?;
    }
    let figures = Figures { centre: Some(mean), prior_scale: Some(time), residual_path, ..Figures::default() };
    Ok(Fit { draws: Some(Draws { parts: vec![store], chains: 1 }), figures, ..Fit::default() })
}

fn centre(members: &mut Mat<f64>) -> Col<f64> {
    let mean = &*members * Col::full(members.ncols(), 1.0 / members.ncols() as f64);
    members.col_iter_mut().for_each(|mut member| member -= &mean);
    mean
}

fn can_match(dimension: usize, count: usize) -> bool {
    dimension < count && dimension <= MOST_MATCHED_UNKNOWNS
}

/// Standard normal members with mean zero and, where `can_match`, exactly the identity as covariance.
fn white_members(dimension: usize, count: usize, seed: u64) -> Mat<f64> {
    let (mut members, mut random) = (Mat::zeros(dimension, count), seeded(seed));
    (0..count).for_each(|member| fill_normal(&mut random, members.col_as_slice_mut(member)));
    centre(&mut members);
    if can_match(dimension, count) { match_moments(members.as_ref()) } else { members }
}

fn match_moments(centred: MatRef<f64>) -> Mat<f64> {
    let scale = faer::Scale((centred.ncols() as f64 - 1.0).sqrt());
    // Far from square, a Gaussian matrix is well conditioned, and Cholesky is quicker than QR.
    let gram = (2 * centred.ncols() > 3 * centred.nrows())
        .then(|| (centred * centred.transpose()).llt(faer::Side::Lower).ok())
        .flatten();
    let Some(gram) = gram else { return scale * centred.transpose().qr().compute_thin_Q().transpose() };
    let mut matched = scale * centred;
    gram.L().solve_lower_triangular_in_place(matched.as_mut());
    matched
}

fn too_small(members: usize) -> Fault {
    let hint = if 2 * members > MOST_MEMBERS { "use `exact()` or `hmc()`" } else { "raise `members`, or leave it out" };
    fault!("an ensemble of {members} members is too small: the data inform more directions than it spans").hint(hint)
}

fn too_sharp(ratio: f64) -> Fault {
    let ratio = crate::base::text::digits(ratio, 2);
    fault!("double precision cannot follow the data, which narrow the prior by a factor of {ratio}")
        .hint("centre the covariates, drop one that repeats others, or narrow the priors")
}

fn decomposition_failed<E>(_: E) -> Fault {
    fault!("the ensemble's covariance could not be decomposed")
}
