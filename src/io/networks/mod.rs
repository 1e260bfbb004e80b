//! Readers of network files.

mod coordinates;
mod edge_list;
mod geojson;
mod graphml;
mod junctions;
mod lengths;
mod lines;
mod named;
mod swc;
mod wkt;

pub use coordinates::Coordinates;

use super::gis;
use crate::base::{Result, fault};
use crate::graph::{Graph, Parts};
use std::path::Path;

/// What a script says about a file, which overrides what the file says or suggests.
pub struct Choices {
    pub coordinates: Option<Coordinates>,
    /// The attribute that holds the lengths.
    pub length: Option<String>,
    /// The attribute that holds the edges' ids.
    pub id: Option<String>,
    /// The attributes that hold the ids of each edge's two ends.
    pub ends: Option<[String; 2]>,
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
        "swc" => return Ok(swc::read),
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
    named::apply(&mut parts, choices).map_err(|fault| fault.within(file))?;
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

/// An attribute as an id.
fn label(id: &serde_json::Value) -> Option<String> {
    match id {
        serde_json::Value::Null => None,
        serde_json::Value::String(text) => Some(text.trim().into()).filter(|text: &String| !text.is_empty()),
        // A column of whole numbers with a gap in it is written as 1.0, 2.0.
        serde_json::Value::Number(number) if number.is_f64() => number.as_f64().map(|number| number.to_string()),
        other => Some(other.to_string()),
    }
}
