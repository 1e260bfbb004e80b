//! Whether a known formula's nodal values tell all, so that quadrature would change nothing that matters.
//!
//! A formula that changes by the share `s` across an element is off by about `s^2 / 12` if it is taken as linear
//! there. Nodal values could hide a change, so its coordinates, its divisors and the arguments of its jumps, peaks and
//! waves must change slowly too.

use super::bind::parts_on_mesh;
use super::products::varies;
use super::sampler::Feature;
use crate::base::Result;
use crate::base::hash::key;
use crate::fem::Space;
use crate::ir::walk::sorted;
use crate::ir::{Func, Op, Term};
use crate::mesh::Mesh;
use crate::simd::extent;
use std::sync::Arc;

/// On a network, quadrature makes the nodal values exact, and this loses 2e-5 of that.
const SLIGHT_ON_A_NETWORK: f64 = 0.015;
/// In the plane they have an error of the same order anyway.
const SLIGHT_IN_THE_PLANE: f64 = 0.05;

/// Fewer nodes are too few to show a formula's shape.
const FEWEST_NODES: usize = 64;

/// What a change across an element is measured against.
#[derive(Clone, Copy, Hash)]
pub enum Scale {
    /// The value there.
    Local,
    /// The largest value anywhere.
    Largest,
    /// The range of the values.
    Range,
}

/// Whether `holds` for the values at the corners of each element. A segment's second is repeated.
fn holds_in_each_cell(mesh: &Mesh, values: &[f64], holds: impl Fn([f64; 3]) -> bool) -> bool {
    let mut all = true;
    if values.len() > 1 {
        mesh.for_each_cell(|cell| {
            let entries = cell.entries(values.len() > mesh.nodes);
            all &= holds([entries[0], entries[1], entries[entries.len() - 1]].map(|entry| values[entry as usize]));
        });
    }
    all
}

fn changes_slightly(mesh: &Mesh, values: &[f64], scale: Scale) -> bool {
    let slight = if mesh.network().is_some() { SLIGHT_ON_A_NETWORK } else { SLIGHT_IN_THE_PLANE };
    let (least, most) = extent(values);
    holds_in_each_cell(mesh, values, |[a, b, c]| {
        let size = match scale {
            Scale::Local => a.abs(),
            Scale::Largest => most.max(-least),
            Scale::Range => most - least,
        };
        size.is_finite() && (a - b).abs() <= slight * size && (a - c).abs() <= slight * size
    })
}

fn is_resolved(formula: &Term, space: &Arc<Space>, scale: Scale) -> Result<bool> {
    let mesh = &space.mesh;
    let mut roots = vec![formula.clone()];
    let mut features = Vec::new();
    let mut slow = Vec::new();
    for part in sorted(std::slice::from_ref(formula), |part| part.needs.domain) {
        match part.op {
            _ if !part.needs.domain => continue,
            Op::Formula(_) => slow.push((part.clone(), Scale::Range)),
            Op::Map(Func::Div) => slow.push((part.args[1].clone(), Scale::Local)),
            Op::Map(Func::Pow | Func::Sqrt | Func::Log) => slow.push((part.args[0].clone(), Scale::Local)),
            _ => {}
        }
        if let Some((feature, argument)) = Feature::of(&part) {
            roots.push(argument.clone());
            features.push((feature, argument));
        }
    }
    slow.push((formula.clone(), scale));

    let bound = parts_on_mesh(&roots, space)?;
    for (part, scale) in slow {
        if !changes_slightly(mesh, bound.get(&part.key).unwrap_or(&part).values()?, scale) {
            return Ok(false);
        }
    }
    for (feature, argument) in features {
        let values = bound.get(&argument.key).unwrap_or(&argument).values()?;
        if !holds_in_each_cell(mesh, values, |corners| !feature.may_hide(corners)) {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn needs_quadrature(formula: &Term, space: &Arc<Space>, scale: Scale) -> Result<bool> {
    if !varies(formula) || space.mesh.nodes < FEWEST_NODES {
        return Ok(varies(formula));
    }
    let is_resolved = space.remember(key(("resolved", formula.key, scale)), || is_resolved(formula, space, scale))?;
    Ok(!*is_resolved)
}
