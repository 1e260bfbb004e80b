//! Readers of network files.

mod coordinates;
mod edge_list;
mod geojson;
mod graphml;
mod lengths;
mod lines;
mod swc;

pub use coordinates::Coordinates;

use super::gis;
use crate::base::{Result, fault};
use crate::graph::system::FLAT;
use crate::graph::{Graph, Parts, Position};
use std::path::Path;

/// What a script says about a file, which overrides what the file says or suggests.
pub struct Choices {
    pub coordinates: Option<Coordinates>,
    /// The attribute that holds the lengths.
    pub length: Option<String>,
}

/// In place of an attribute's name.
pub const DRAWN: &str = "drawn";

pub type Reader = fn(&str, &str, &Choices) -> Result<Parts>;

/// The reader that a file's extension asks for.
pub fn reader(path: &Path) -> Result<Reader> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let advice = match extension.as_str() {
        "geojson" | "json" => return Ok(geojson::read),
        "graphml" | "xml" => return Ok(graphml::read),
        // A cell is no place on Earth.
        "swc" => {
            return Ok(|text, file, choices| Ok(Parts { crs: Some(FLAT.into()), ..swc::read(text, file, choices)? }));
        }
        "csv" | "tsv" | "txt" => return Ok(edge_list::read),
        "kml" | "kmz" | "gdb" | "fgb" | "gpx" | "zip" => {
            "convert it with GDAL: `ogr2ogr -f GeoJSON network.geojson FILE`"
        }
        "osm" | "pbf" => "build the street graph with OSMnx, and write it with `osmnx.save_graphml`",
        "gml" | "gexf" | "net" | "dot" | "pickle" | "gpickle" => {
            "load it in NetworkX, and write it with `networkx.write_graphml`"
        }
        "asc" | "hoc" | "h5" | "nml" => "convert the morphology to SWC, for example with MorphIO",
        "xlsx" | "xls" | "ods" => "save the sheet as CSV, with the columns `from`, `to` and `length`",
        "inp" => "export the pipes as GeoJSON, for example with WNTR",
        "msh" => "a plane mesh is read by `read_mesh`",
        _ => {
            "convert it to GeoPackage (.gpkg), GeoJSON (.geojson), GraphML (.graphml), SWC (.swc) or an edge list (.csv)"
        }
    };
    fault!("Kirch does not read networks from \".{extension}\" files").hint(advice).into()
}

pub fn read(reader: Reader, text: &str, file: &str, choices: &Choices) -> Result<Graph> {
    finish(reader(text.trim_start_matches('\u{feff}'), file, choices)?, file, choices)
}

/// From a GeoPackage or a shapefile.
pub fn read_layer(source: &gis::Source, choices: &Choices) -> Result<Graph> {
    let mut lines = lines::Lines::new(choices);
    let crs = source.read(gis::Wanted::Lines, &mut |feature| lines.add(feature))?;
    finish(lines.finish(crs), &source.name, choices)
}

fn finish(mut parts: Parts, file: &str, choices: &Choices) -> Result<Graph> {
    if let Some(name) =
        choices.length.as_ref().filter(|&name| name != DRAWN && parts.edge_attributes.get(name).is_none())
    {
        return fault!("{file} has no edge attribute `{name}`")
            .suggest(name, parts.edge_attributes.names().chain([DRAWN]))
            .into();
    }
    parts.edge_attributes.pad(parts.edges.len());
    parts.vertex_attributes.pad(parts.vertices.len());
    coordinates::settle(&mut parts, choices.coordinates.as_ref()).map_err(|fault| fault.within(file))?;
    lengths::share_out(&mut parts).map_err(|fault| fault.within(file))?;
    lengths::warn_of_map_lengths(&mut parts);
    Graph::new(parts).map_err(|fault| fault.within(file))
}

impl Choices {
    fn length(&self) -> &str {
        self.length.as_deref().unwrap_or("length")
    }
}

/// By its name, in any letter case.
fn property<'a>(all: &'a serde_json::Map<String, serde_json::Value>, name: &str) -> Option<&'a serde_json::Value> {
    all.get(name).or_else(|| all.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value))
}

/// The length that an edge's attributes state, if any.
fn stated_length(value: Option<&serde_json::Value>) -> Result<Option<f64>> {
    match value {
        None | Some(serde_json::Value::Null) => Ok(None),
        Some(value) => number(value).map(Some).ok_or_else(|| fault!("its length {value} is not a number")),
    }
}

/// A number, also when it is stored as text or as a truth value.
pub fn number(value: &serde_json::Value) -> Option<f64> {
    let from_text = || {
        super::numerals::parse(value.as_str()?.trim(), super::numerals::Mark::Point)
            .filter(|_| !value.to_string().contains(','))
    };
    value.as_f64().or(value.as_bool().map(f64::from)).or_else(from_text)
}

/// The points of a WKT line string.
fn well_known_text(text: &str) -> Result<Vec<Position>> {
    let position = |point: &str| match point
        .split_whitespace()
        .map(|word| word.parse().ok().filter(|value: &f64| value.is_finite()))
        .collect::<Option<Vec<f64>>>()?[..]
    {
        [x, y] => Some([x, y, 0.0]),
        [x, y, z, ..] => Some([x, y, z]),
        _ => None,
    };
    let points = text.split_once('(').filter(|(kind, _)| kind.trim().to_uppercase().starts_with("LINESTRING"));
    let path = points.and_then(|(_, points)| {
        points.trim_end().strip_suffix(')')?.split(',').map(position).collect::<Option<Vec<_>>>()
    });
    path.filter(|path| path.len() >= 2).ok_or_else(|| fault!("its geometry is not a LINESTRING"))
}
