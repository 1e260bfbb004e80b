//! Whether doubles can hold an ensemble at all.

use crate::base::text::digits;
use crate::base::{Result, fault};
use crate::infer::Function;
use crate::simd::{fill_normal, seeded};
use faer::{Col, ColRef, Mat};

/// In units of the noise, how far rounding a member may move its predictions.
const MOST_ROUNDING: f64 = 0.03;
const MEMBERS_CHECKED: usize = 8;
/// Members are moved by this many roundings, so that the change is not itself lost to rounding.
const MAGNIFICATION: f64 = 1024.0;

/// Where large terms cancel in the predictions, the last digit of a member can matter more than the noise. The members
/// are `mean + scale * offsets`.
pub fn require_representable(
    residual: &mut dyn Function,
    mean: &Col<f64>,
    offsets: &Mat<f64>,
    scale: f64,
) -> Result<()> {
    let count = offsets.ncols().min(MEMBERS_CHECKED);
    let mut random = seeded(0);
    let mut jitter = vec![0.0; mean.nrows()];
    let mut mean_square = 0.0;
    for member in 0..count {
        let mut z: Vec<f64> = (0..mean.nrows()).map(|k| mean[k] + scale * offsets[(k, member)]).collect();
        if !residual.call(&z) {
            continue;
        }
        let before = ColRef::from_slice(residual.output(0)).to_owned();
        fill_normal(&mut random, &mut jitter);
        for (entry, jitter) in z.iter_mut().zip(&jitter) {
            *entry *= 1.0 + MAGNIFICATION * f64::EPSILON * jitter;
        }
        if residual.call(&z) {
            mean_square += (before - ColRef::from_slice(residual.output(0))).squared_norm_l2() / count as f64;
        }
    }
    let rounding = mean_square.sqrt() / MAGNIFICATION;
    if rounding > MOST_ROUNDING {
        return fault!(
            "double precision cannot hold this ensemble: rounding a member moves its predictions by {} times the noise",
            digits(rounding, 2)
        )
        .hint("centre the covariates, drop one that repeats others, or narrow the priors")
        .into();
    }
    Ok(())
}
