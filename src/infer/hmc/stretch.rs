//! Moves into heavy tails. Where one Student reading is all that holds an unknown, the density falls like a power far
//! out, and a trajectory's energy seldom reaches there. A stretch multiplies the offset along that reading's direction
//! by a random factor, so it gets there in a step or two.

use crate::base::Result;
use crate::infer::curvature::{Axis, Gaussian};
use crate::simd::{Random, blend, dot, fill_normal};
use rand::RngExt;

/// With more readings than this, each direction would be tried too seldom.
const MOST_READINGS: usize = 256;

/// A reading with less leverage shares its direction with others, and together their tails are light.
const LEAST_LEVERAGE: f64 = 0.15;

/// Of the factor's logarithm.
const SPREAD: f64 = 2.0;

/// The directions that single readings hold.
pub fn lone_axes(gaussian: &Gaussian) -> Result<Vec<Axis>> {
    let readings = gaussian.curvature.observations();
    let mut axes = Vec::new();
    if readings > MOST_READINGS {
        return Ok(axes);
    }
    for reading in 0..readings {
        let mut unit = vec![0.0; readings];
        unit[reading] = 1.0;
        let axis = gaussian.curvature.axis(vec![0.0; gaussian.centre.len()], &unit)?;
        axes.extend(axis.filter(|axis| axis.leverage > LEAST_LEVERAGE));
    }
    Ok(axes)
}

/// Proposes to move from `z` to `target`. Gives the log of the Jacobian.
pub fn stretch(axes: &[Axis], centre: &[f64], z: &[f64], random: &mut Random, target: &mut [f64]) -> f64 {
    let Axis { along, coordinate, .. } = &axes[random.random_range(0..axes.len())];
    let mut score = [0.0];
    fill_normal(random, &mut score);
    let log_factor = SPREAD * score[0];
    let factor = if random.random() { log_factor.exp() } else { -log_factor.exp() };
    target.copy_from_slice(z);
    blend(target, 1.0, centre, -1.0);
    let offset = dot(coordinate, target);
    target.copy_from_slice(z);
    blend(target, 1.0, along, (factor - 1.0) * offset);
    log_factor
}
