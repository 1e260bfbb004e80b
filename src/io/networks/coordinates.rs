//! What a network's coordinates mean, and the lengths that follow. Every reader's result passes through `settle`.

use crate::base::text::digits;
use crate::base::{Fault, Result, fault, interrupt};
use crate::graph::system::FLAT;
use crate::graph::{Frame, Parts, Position, Ruler, Seam, System, between};

/// The share by which a map's lengths may differ from those on the ground.
pub(super) const TOLERATED_ERROR: f64 = 0.01;
/// In metres. Few networks on Earth have a longer mean edge.
const LONG_EDGE: f64 = 50_000.0;
/// In metres. The rounding in a projection is no guide to the scale of anything shorter.
const SHORTEST_TELLING_EDGE: f64 = 1.0;
const CHOICES: &str = "`coordinates = \"degrees\"`, `\"flat\"`, or a code such as `\"EPSG:25832\"`";

/// What a script says that coordinates are.
#[derive(Clone)]
pub enum Coordinates {
    Degrees,
    Flat,
    /// The text of a known system.
    System(String),
}

impl Coordinates {
    pub fn parse(text: &str) -> Result<Self> {
        match text {
            "degrees" => Ok(Self::Degrees),
            "flat" => Ok(Self::Flat),
            _ => {
                let system = System::parse(text).map_err(|fault| fault.hint(format!("give {CHOICES}")))?;
                Ok(Self::System(system.code.map_or_else(|| text.into(), |code| format!("EPSG:{code}"))))
            }
        }
    }
}

/// A reader leaves `crs` as the file states it. With none, `frame` is geographic if the columns' names say so.
pub(super) fn settle(parts: &mut Parts, chosen: Option<&Coordinates>) -> Result<()> {
    if let Some(Coordinates::System(text)) = chosen {
        parts.crs = Some(text.clone());
    }
    let system = parts.crs.as_deref().map(System::parse);
    parts.frame = match (chosen, system) {
        (Some(Coordinates::Degrees), system) => overridden(parts, system, Frame::Geographic),
        (Some(Coordinates::Flat), system) => overridden(parts, system, Frame::Flat),
        (_, Some(Ok(system))) => named(parts, system, chosen.is_some())?,
        (_, Some(Err(unknown))) => unknown_system(parts, unknown)?,
        (_, None) => unnamed(parts)?,
    };
    if parts.frame == Frame::Flat && parts.crs.is_none() && positions(parts).next().is_some() {
        parts.crs = Some(FLAT.into());
    }
    if parts.frame == Frame::Geographic
        && let Some([x, y, _]) = positions(parts).find(|&position| !Frame::could_be_degrees(position))
    {
        let hint = "if longitude and latitude are swapped, mend the file; for projected coordinates, give their system's code or \"flat\" as `coordinates`";
        return fault!("({x}, {y}) is no longitude and latitude").hint(hint).into();
    }
    if !matches!(chosen, Some(Coordinates::Flat))
        && let Some(seam) = Seam::of(parts)
    {
        seam.mend(parts);
    }
    let ruler = Ruler::of(parts);
    for edge in &mut parts.edges {
        interrupt::check()?;
        let drawn = ruler.measure(edge);
        if !edge.is_length_stated {
            edge.length = drawn;
        }
    }
    Ok(())
}

fn positions(parts: &Parts) -> impl Iterator<Item = Position> {
    parts.edges.iter().flat_map(|edge| &edge.path).copied()
}

fn could_be_degrees(parts: &Parts) -> bool {
    positions(parts).next().is_some() && positions(parts).all(Frame::could_be_degrees)
}

/// The file's system is kept for saving, unless the script contradicts it.
fn overridden(parts: &mut Parts, system: Option<Result<System>>, frame: Frame) -> Frame {
    let Some(Ok(system)) = system else { return frame };
    if (system.frame == Frame::Geographic) == (frame == Frame::Geographic) {
        return system.frame;
    }
    parts.crs = None;
    frame
}

fn named(parts: &mut Parts, system: System, is_chosen: bool) -> Result<Frame> {
    let frame = system.frame;
    if frame == Frame::Geographic || !system.is_on_earth() {
        return Ok(frame);
    }
    let name = system.name.clone();
    if !is_chosen && could_be_degrees(parts) {
        parts.warnings.push(format!(
            "it names {name}, but its coordinates could be degrees; if they are, give `coordinates = \"degrees\"`"
        ));
    }
    let error = largest_error(parts, system)?;
    if error > TOLERATED_ERROR {
        parts.is_measured_on_ground = true;
        parts.remarks.push(format!(
            "lengths on the map of {name} are up to {}% off, so lines are measured on the ground",
            digits(100.0 * error, 2)
        ));
    }
    Ok(frame)
}

/// The largest share by which an edge's length on the map differs from that on the ground.
fn largest_error(parts: &Parts, system: System) -> Result<f64> {
    let shortest = SHORTEST_TELLING_EDGE / system.frame.metres_per_unit();
    let name = system.name.clone();
    let outside = |[x, y, _]: Position| {
        fault!("({x}, {y}) is no place in {name}").hint(format!("if the file names the wrong system, give {CHOICES}"))
    };
    let ruler = Ruler::Ground(Box::new(system));
    let mut largest: f64 = 0.0;
    for edge in &parts.edges {
        interrupt::check()?;
        let mut on_map = 0.0;
        let mut on_ground = 0.0;
        for pair in edge.path.windows(2) {
            let [from, mut to] = [pair[0], pair[1]].map(|[x, y, _]| [x, y, 0.0]);
            let step = Frame::Flat.distance(from, to);
            if 0.0 < step && step < shortest {
                to = between(from, to, shortest / step);
            }
            on_map += Frame::Flat.distance(from, to);
            on_ground += ruler.distance(from, to);
            if on_ground.is_nan() {
                return Err(outside(if ruler.distance(from, from).is_nan() { pair[0] } else { pair[1] }));
            }
        }
        if on_ground > 0.0 {
            largest = largest.max((on_map / on_ground - 1.0).abs());
        }
    }
    Ok(largest)
}

fn unknown_system(parts: &mut Parts, unknown: Fault) -> Result<Frame> {
    if could_be_degrees(parts) {
        return Err(unknown.hint(format!("say what the coordinates are: {CHOICES}")));
    }
    if positions(parts).next().is_some() {
        parts.warnings.push(format!(
            "{unknown}, so lengths are those on the map; give its PROJ string or \"flat\" as `coordinates`"
        ));
    }
    Ok(Frame::Flat)
}

fn unnamed(parts: &mut Parts) -> Result<Frame> {
    if parts.frame == Frame::Geographic {
        return Ok(Frame::Geographic);
    }
    if parts.presumes_degrees {
        return Ok(presumed_degrees(parts));
    }
    if !could_be_degrees(parts) {
        return Ok(Frame::Flat);
    }
    let doubt = "it names no coordinate system, and its coordinates could be degrees or flat";
    let are_lengths_stated = parts.edges.iter().all(|edge| edge.is_length_stated);
    if !are_lengths_stated && !is_sketch(parts) {
        return fault!("{doubt}").hint(format!("say which: {CHOICES}")).into();
    }
    parts.warnings.push(format!("{doubt}; read as flat, unless you give {CHOICES}"));
    Ok(Frame::Flat)
}

/// GeoJSON's standard says degrees. Projected files often name no system either, but their numbers are too large.
fn presumed_degrees(parts: &mut Parts) -> Frame {
    if positions(parts).any(|[x, y, _]| x.abs().max(y.abs()) > 360.0) {
        return Frame::Flat;
    }
    let mean = mean_edge_in_degrees(parts);
    let way_out = "otherwise give `coordinates = \"flat\"`";
    if mean > LONG_EDGE {
        let mean = digits(mean / 1000.0, 3);
        parts.warnings.push(format!("read as longitude and latitude, so the mean edge is {mean} km long; {way_out}"));
    } else {
        parts.remarks.push(format!("read as longitude and latitude; {way_out}"));
    }
    Frame::Geographic
}

/// In metres.
fn mean_edge_in_degrees(parts: &Parts) -> f64 {
    let steps = parts.edges.iter().flat_map(|edge| edge.path.windows(2));
    steps.map(|pair| Frame::Geographic.distance(pair[0], pair[1])).sum::<f64>() / parts.edges.len() as f64
}

/// A drawing about the origin, whose edges as degrees would be unlikely long.
fn is_sketch(parts: &Parts) -> bool {
    let radii = || positions(parts).map(|[x, y, _]| x.hypot(y));
    let nearest = radii().fold(f64::INFINITY, f64::min);
    let farthest = radii().fold(0.0, f64::max);
    nearest <= farthest / 2.0 && mean_edge_in_degrees(parts) > LONG_EDGE
}
