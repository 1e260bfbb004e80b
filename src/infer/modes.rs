//! The search for a posterior's modes. Chains that all start in one would agree, and miss the others.

use super::Model;
use super::curvature::Curvature;
use super::optimise::{Descent, NEGLIGIBLE, Point};
use crate::base::Result;
use crate::base::hash::substream;
use crate::simd::{fill_normal, seeded};
use rayon::prelude::*;

/// Each of these searches renews its curvature, which is dear.
const MOST_SETTLED: usize = 6;

pub struct Modes {
    /// The best comes first.
    pub points: Vec<Point>,
    /// At the best.
    pub curvature: Curvature,
    pub evaluations: usize,
}

/// Descends from the prior's mean and from some of its draws.
pub fn search(model: &dyn Model, seed: u64) -> Result<Modes> {
    let mut descent = Descent::new(model)?;
    let mut first = descent.start(model)?;
    let (mut curvature, _) = descent.settle(model, &mut first, 0.1, 12)?;
    let scout = |number: usize| {
        let (mut descent, mut z) = (Descent::new(model)?, vec![0.0; model.dimension()]);
        // Mirror images make sure that both signs of each unknown are tried.
        fill_normal(&mut seeded(substream(seed, ("scout", number / 2))), &mut z);
        z.iter_mut().for_each(|value| *value *= if number.is_multiple_of(2) { 1.0 } else { -1.0 });
        let mut point = descent.point(z);
        if point.value.is_finite() {
            descent.descend(&mut point, &curvature, 25, 0.1, false)?;
        }
        Ok((point, descent.evaluations))
    };
    let count = if model.dimension() <= 1000 { 24 } else { 6 };
    let (mut scouts, spent): (Vec<Point>, Vec<usize>) = (0..count).into_par_iter().map(scout).collect::<Result<_>>()?;
    scouts.retain(|scout| scout.value.is_finite());
    scouts.sort_by(|a, b| a.value.total_cmp(&b.value));

    let (mut points, mut settled) = (vec![first], 0);
    for mut scout in scouts {
        let is_new = |descent: &mut Descent, scout: &Point| {
            scout.value < points[0].value - 1.0 || points.iter().all(|known| descent.are_apart(known, scout))
        };
        if settled == MOST_SETTLED || !is_new(&mut descent, &scout) {
            continue;
        }
        settled += 1;
        if let Ok((own, _)) = descent.settle(model, &mut scout, 0.1, 12)
            && is_new(&mut descent, &scout)
        {
            if scout.value < points[0].value {
                points.retain(|known| descent.are_apart(known, &scout));
                points.insert(0, scout);
                curvature = own;
            } else {
                points.push(scout);
            }
        }
    }
    let least = points[0].value;
    points.retain(|point| point.value < least + NEGLIGIBLE);
    Ok(Modes { points, curvature, evaluations: descent.evaluations + spent.iter().sum::<usize>() })
}
