//! Points and edges from ids, distances and coordinates.

use super::super::evaluate::positions;
use super::super::value::Edges;
use super::{Call, Value};
use crate::base::text::{counted, digits};
use crate::base::{Result, fault};
use crate::graph::ids::Wanted;
use crate::graph::locate::Locator;
use crate::graph::sensors::{self, Converted};
use crate::graph::{Frame, Graph, Place, Position, System};
use crate::io::networks::Coordinates;
use crate::io::table::Column;
use crate::lower::{Domain, Points, Quantity, Shape};
use std::sync::Arc;

/// From here on, a double skips whole numbers.
const EXACT_WHOLE_NUMBERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

pub(super) fn by_id(call: &Call, find: fn(&Graph, Wanted) -> Result<u32>) -> Result<(Arc<Graph>, Vec<u32>, bool)> {
    let (graph, value, ids): (Arc<Graph>, Value, Column) = (call.get("graph")?, call.get("id")?, call.get("id")?);
    let single = matches!(value.kind(), crate::check::Kind::Number | crate::check::Kind::Text);
    let place = |row: usize| {
        value.to::<Quantity>().map_or_else(
            |_| if single { String::new() } else { format!(" at entry {}", row + 1) },
            |ids| ids.locate_entry(row),
        )
    };
    let is_number = matches!(value, Value::Quantity(_));
    let find_row = |row: usize| {
        let number = ids.numbers.as_ref().ok().filter(|_| is_number).map(|numbers| numbers[row]);
        let is_rounded = number.is_some_and(|number| number.abs() >= EXACT_WHOLE_NUMBERS);
        if is_rounded && ids.texts.is_none() {
            return fault!("the id {} has too many digits for a number", ids.label(row))
                .hint("give it as text: in quotes, or with `texts(T, \"column\")`")
                .into();
        }
        let as_written = find(&graph, Wanted { label: &ids.label(row), is_number, is_spelled: ids.texts.is_some() });
        match number {
            // A spreadsheet may have written 7 as 7,0 or 007.
            Some(number) if as_written.is_err() && !is_rounded => {
                find(&graph, Wanted { label: &number.to_string(), is_number, is_spelled: false }).or(as_written)
            }
            _ => as_written,
        }
    };
    let one = |row: usize| {
        find_row(row).map_err(|fault| crate::base::Fault { message: fault.message + &place(row), ..fault })
    };
    let found = (0..ids.count()).map(one).collect::<Result<_>>()?;
    Ok((graph, found, single))
}

pub(super) fn point(call: &mut Call) -> Result<Value> {
    let (Edges { graph, edges, single }, t, distances) =
        (call.get("edge")?, call.get::<Quantity>("t")?, call.get::<Vec<f64>>("t")?);
    let single =
        matches!(t.shape.join(&if single { Shape::Number } else { Shape::Vector(edges.len()) })?, Shape::Number);
    let place = |at: usize| {
        graph
            .place(edges[at % edges.len()], distances[at % distances.len()])
            .map_err(|fault| fault!("{fault}{}", t.locate_entry(at % distances.len())))
    };
    let places = (0..edges.len().max(distances.len())).map(place).collect::<Result<Vec<_>>>()?;
    Ok(Points { single, ..Points::list(Domain::Graph(graph), places) }.into())
}

pub(super) fn coordinates(call: &Call) -> Result<Option<Coordinates>> {
    call.with("coordinates", |text| Coordinates::parse(&text.to::<Arc<str>>()?))
}

pub(super) fn tell(call: &Call, subject: &str, remarks: &[String], warnings: &[String]) {
    for remark in remarks {
        call.env.console.note(&format!("{subject}: {remark}"));
    }
    for warning in warnings {
        call.env.console.warn(&format!("{subject}: {warning}"));
    }
}

/// The points in the graph's own coordinates.
fn on_map(
    call: &Call,
    system: Option<&Coordinates>,
    graph: &Graph,
    locator: &Locator,
    targets: &[Position],
) -> Result<Vec<Position>> {
    let Converted { positions, remarks, warnings } = match system {
        None => sensors::guess(graph, locator, targets),
        Some(Coordinates::Flat) if graph.frame == Frame::Geographic => {
            return fault!("the graph is in longitude and latitude, so flat points have no place on it")
                .hint("give the code of the points' system as `coordinates`")
                .into();
        }
        Some(Coordinates::Flat) => return Ok(targets.to_vec()),
        Some(Coordinates::Degrees) => sensors::convert(graph, targets, &System::wgs84())?,
        Some(Coordinates::System(text)) => sensors::convert(graph, targets, &System::parse(text)?)?,
    };
    tell(call, "locate", &remarks, &warnings);
    Ok(positions)
}

pub(super) fn locate(call: &mut Call) -> Result<Value> {
    let system = coordinates(call)?;
    let is_in_other_system = !matches!(system, None | Some(Coordinates::Flat));
    let coordinates: Vec<Quantity> = [call.get("x")?, call.get("y")?].into_iter().chain(call.optional("z")?).collect();
    let (targets, single) =
        (positions(&coordinates)?, coordinates.iter().all(|coordinate| matches!(coordinate.shape, Shape::Number)));
    let domain = match call.get("on")? {
        Value::Mesh(space) => Domain::of(&space),
        graph => Domain::Graph(graph.to()?),
    };
    let name = |at: usize| match coordinates[0].origin.as_ref().filter(|origin| origin.lines.len() == targets.len()) {
        Some(origin) => format!("the point in {}, row {}", origin.file, origin.lines[at]),
        None => format!("point {}", at + 1),
    };
    let unplaced = |at: usize, fault: crate::base::Fault| {
        fault.within(format_args!(
            "{} at ({}, {}) cannot be placed",
            name(at),
            digits(targets[at][0], 9),
            digits(targets[at][1], 9)
        ))
    };
    let places: Vec<Place> = match &domain {
        Domain::Plane(_) if is_in_other_system => return Err(fault!("a plane mesh has no coordinate system")),
        Domain::Plane(space) => {
            let inside = |(at, &[x, y, _]): (usize, &[f64; 3])| {
                space
                    .mesh
                    .interpolate(Place::Plane([x, y]), false, &mut Vec::new())
                    .map(|()| Place::Plane([x, y]))
                    .map_err(|fault| unplaced(at, fault))
            };
            targets.iter().enumerate().map(inside).collect::<Result<_>>()?
        }
        Domain::Graph(graph) => {
            let locator = Locator::new(graph, coordinates.len() == 3)?;
            let tolerance = call.positive_if("tolerance")?.unwrap_or(locator.default_tolerance());
            let placed = on_map(call, system.as_ref(), graph, &locator, &targets)?
                .iter()
                .enumerate()
                .map(|(at, &target)| locator.place(target, tolerance).map_err(|fault| unplaced(at, fault)))
                .collect::<Result<Vec<_>>>()?;
            if let Some((at, (_, moved))) = placed
                .iter()
                .enumerate()
                .max_by(|a, b| a.1.1.total_cmp(&b.1.1))
                .filter(|(_, (_, moved))| *moved > 1e-9 * locator.default_tolerance())
            {
                call.env.console.note(&format!(
                    "locate: {} placed; the largest move is {}{}, for {}",
                    counted(placed.len(), "point"),
                    digits(*moved, 2),
                    graph.frame.unit(),
                    name(at)
                ));
            }
            placed.into_iter().map(|(place, _)| place).collect()
        }
    };
    Ok(Points { single, ..Points::list(domain, places) }.into())
}
