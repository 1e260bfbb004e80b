//! Lengths that a file states, set against the drawn ones once those are known.

use super::DRAWN;
use super::coordinates::TOLERATED_ERROR;
use crate::base::text::number;
use crate::base::{Result, fault};
use crate::graph::{Frame, Parts};

/// The parts of a multi-line share its stated length as they share the drawn one.
pub(super) fn share_out(parts: &mut Parts) -> Result<()> {
    let mut doubtful_stated = 0.0;
    let mut doubtful_drawn = 0.0;
    for stated in std::mem::take(&mut parts.stated_lengths) {
        let edges = &mut parts.edges[stated.edges];
        let drawn: f64 = edges.iter().map(|edge| edge.length).sum();
        if !stated.is_meant {
            doubtful_stated += stated.length;
            doubtful_drawn += drawn;
            continue;
        }
        let equal_share = 1.0 / edges.len() as f64;
        for edge in edges {
            edge.length = stated.length * if drawn > 0.0 { edge.length / drawn } else { equal_share };
            edge.is_length_stated = true;
        }
    }
    // GIS programs fill a `Length` or `LENGTH` from the drawing, in a projection and a unit of their own.
    if differ(doubtful_stated, doubtful_drawn) {
        let name = parts.edge_attributes.names().find(|name| name.eq_ignore_ascii_case("length")).unwrap_or_default();
        let (stated, drawn) = (number(doubtful_stated), number(doubtful_drawn));
        return fault!("`{name}` adds up to {stated}, but the lines are {drawn} long")
            .hint(format!("say which is meant: `length = \"{name}\"` or `length = \"{DRAWN}\"`"))
            .into();
    }
    Ok(())
}

/// A column that was filled from a distorted map, or from degrees, holds no lengths on the ground.
pub(super) fn warn_of_map_lengths(parts: &mut Parts) {
    const ROUNDING: f64 = 1e-3;
    if !parts.is_measured_on_ground && parts.frame != Frame::Geographic {
        return;
    }
    let mut stated = 0.0;
    let mut on_map = 0.0;
    for edge in parts.edges.iter().filter(|edge| edge.is_length_stated) {
        stated += edge.length;
        on_map += edge.path.windows(2).map(|pair| Frame::Flat.distance(pair[0], pair[1])).sum::<f64>();
    }
    if (stated - on_map).abs() < ROUNDING * on_map {
        parts.warnings.push(format!(
            "its stated lengths are those on the map; for those on the ground, give `length = \"{DRAWN}\"`"
        ));
    }
}

fn differ(stated: f64, drawn: f64) -> bool {
    (stated - drawn).abs() > TOLERATED_ERROR * drawn
}
