//! Which system the coordinates of sensors are in, and those coordinates in a graph's own.

use super::locate::Locator;
use super::{Frame, Graph, Position, System};
use crate::base::{Result, fault};

#[derive(Default)]
pub struct Converted {
    pub positions: Vec<Position>,
    pub remarks: Vec<String>,
    pub warnings: Vec<String>,
}

/// Points that a script says are in `given`.
pub fn convert(graph: &Graph, positions: &[Position], given: &System) -> Result<Converted> {
    let own = match graph.system().filter(System::is_on_earth) {
        Some(own) => own,
        None if graph.frame == Frame::Geographic => System::wgs84(),
        None => {
            return fault!("the graph has no coordinate system, so points in {} cannot be placed on it", given.name)
                .hint("give `read_graph` the code of the graph's system as `coordinates`")
                .into();
        }
    };
    let mut converted = Converted::default();
    if own.name == given.name && own.wkt == given.wkt {
        converted.positions = positions.to_vec();
        return Ok(converted);
    }
    for (at, &position) in positions.iter().enumerate() {
        let is_possible = given.frame != Frame::Geographic || Frame::could_be_degrees(position);
        if !is_possible {
            return Err(fault!("point {} at ({}, {}) is no longitude and latitude", at + 1, position[0], position[1]));
        }
        // What the graph's map cannot show is out of any reach.
        converted.positions.push(given.convert(position, &own).unwrap_or([f64::INFINITY; 3]));
    }
    for system in [given, &own].into_iter().filter(|system| !system.has_shift()) {
        converted.warnings.push(format!(
            "the offset of {} from WGS 84 is not known, so the points may be hundreds of metres off",
            system.name
        ));
    }
    Ok(converted)
}

/// Points of no stated system are in the graph's, unless they are nearer to it as longitude and latitude.
pub fn guess(graph: &Graph, locator: &Locator, positions: &[Position]) -> Converted {
    let as_given = Converted { positions: positions.to_vec(), ..Converted::default() };
    let is_projected = matches!(graph.frame, Frame::Projected(_));
    if !is_projected || !positions.iter().copied().all(Frame::could_be_degrees) {
        return as_given;
    }
    let Ok(mut as_degrees) = convert(graph, positions, &System::wgs84()) else { return as_given };
    // The least move decides, so that one stray row is reported as such.
    let least_move = |positions: &[Position]| {
        positions.iter().map(|&position| locator.nearest(position).moved).fold(f64::INFINITY, f64::min)
    };
    if least_move(&as_degrees.positions) >= least_move(positions) {
        return as_given;
    }
    let note = "the points are taken as longitude and latitude on WGS 84; otherwise give `coordinates = \"flat\"`";
    as_degrees.remarks.push(note.into());
    as_degrees
}
