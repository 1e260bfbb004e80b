//! A layer of points as a table.

use super::{Feature, Source, Wanted};
use crate::base::{Result, fault, interrupt};
use crate::graph::{Attributes, Position, System};
use crate::io::table::{Column, Table};
use serde_json::Value;

/// Whole numbers above this are ids, whose digits a float would lose.
const LARGEST_EXACT: u64 = 1 << f64::MANTISSA_DIGITS;

pub struct PointTable {
    pub table: Table,
    /// The name of the coordinate system, if the file states a known one.
    pub system: Option<String>,
}

/// The columns are `x` and `y`, `z` if there are heights, and then the attributes. Where the system is not WGS 84,
/// `lon` and `lat` follow, in WGS 84. A feature without a point has missing coordinates.
pub fn read(source: &Source) -> Result<PointTable> {
    let mut positions: Vec<Position> = Vec::new();
    let mut attributes = Attributes::default();
    let crs = source.read(Wanted::Points, &mut |feature: Feature| {
        interrupt::check()?;
        for (name, value) in feature.properties {
            attributes.set(positions.len(), &name, value);
        }
        let geometry = feature.geometry;
        if geometry.other.is_some() || !geometry.lines.is_empty() || geometry.points.len() > 1 {
            return fault!("it is not a single point")
                .hint("a table is read from points, and lines by `read_graph`")
                .into();
        }
        positions.push(geometry.points.first().copied().unwrap_or([f64::NAN; 3]));
        Ok(())
    })?;
    attributes.pad(positions.len());

    let has_heights = positions.iter().any(|position| !position[2].is_nan());
    let axes = if has_heights { ["x", "y", "z"].as_slice() } else { ["x", "y"].as_slice() };
    let mut columns = coordinate_columns(axes, &positions);
    for (name, cells) in attributes.columns() {
        match axes.iter().position(|&axis| axis == name) {
            None => columns.push(column(name, &cells)),
            Some(axis) if cells.iter().zip(&positions).all(|(cell, at)| cell.as_f64() == Some(at[axis])) => {}
            Some(_) => columns.push(column(&format!("{name}_attribute"), &cells)),
        }
    }
    let system = crs.and_then(|crs| System::parse(&crs).ok()).filter(System::is_on_earth);
    if let Some(system) = system.as_ref().filter(|system| !system.is_wgs84() && system.has_shift())
        && attributes.get("lon").is_none()
        && attributes.get("lat").is_none()
    {
        let wgs84 = System::wgs84();
        let degrees: Vec<Position> =
            positions.iter().map(|&position| system.convert(position, &wgs84).unwrap_or([f64::NAN; 3])).collect();
        columns.extend(coordinate_columns(&["lon", "lat"], &degrees));
    }
    Ok(PointTable { table: Table::new(columns), system: system.map(|system| system.name) })
}

fn coordinate_columns(names: &[&str], positions: &[Position]) -> Vec<Column> {
    let mut columns = Vec::new();
    for (axis, name) in names.iter().enumerate() {
        columns.push(Column::of_numbers(name, positions.iter().map(|position| position[axis]).collect::<Vec<_>>()));
    }
    columns
}

fn column(name: &str, cells: &[Value]) -> Column {
    let number = |cell: &Value| match cell {
        Value::Null => Some(f64::NAN),
        Value::Bool(truth) => Some(f64::from(*truth)),
        _ if cell.as_i64().is_some_and(|whole| whole.unsigned_abs() > LARGEST_EXACT) => None,
        _ => cell.as_f64(),
    };
    let text = |cell: &Value| match cell {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ => cell.to_string(),
    };
    match cells.iter().map(number).collect::<Option<Vec<f64>>>() {
        Some(numbers) => Column::of_numbers(name, numbers),
        None => Column::of_texts(name, cells.iter().map(text).collect::<Vec<_>>()),
    }
}
