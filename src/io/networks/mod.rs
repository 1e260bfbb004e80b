//! Readers of network files.

mod edge_list;
mod geojson;
mod graphml;
mod junctions;
mod named;
mod swc;
mod wkt;

use crate::base::{Result, fault};
use crate::graph::{Frame, Graph, Parts};
use std::path::Path;

/// What a script says about a file, which overrides what the file says or suggests.
pub struct Choices {
    pub frame: Option<Frame>,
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
        "shp" | "gpkg" | "kml" | "kmz" | "gdb" | "fgb" | "gpx" | "zip" => {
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
        _ => "convert it to GeoJSON (.geojson), GraphML (.graphml), SWC (.swc) or an edge list (.csv)",
    };
    fault!("Kirch does not read networks from \".{extension}\" files").hint(advice).into()
}

pub fn read(reader: Reader, text: &str, file: &str, choices: &Choices) -> Result<Graph> {
    let mut parts = reader(text.trim_start_matches('\u{feff}'), file, choices)?;
    if let Some(name) =
        choices.length.as_ref().filter(|&name| name != DRAWN && parts.edge_attributes.get(name).is_none())
    {
        return fault!("{file} has no edge attribute `{name}`")
            .suggest(name, parts.edge_attributes.names().chain([DRAWN]))
            .into();
    }
    parts.edge_attributes = parts.edge_attributes.select(&(0..parts.edges.len()).collect::<Vec<_>>());
    parts.vertex_attributes = parts.vertex_attributes.select(&(0..parts.vertices.len()).collect::<Vec<_>>());
    let mut positions = parts.edges.iter().flat_map(|edge| &edge.path);
    if let Some([x, y, _]) =
        positions.find(|&&position| parts.frame == Frame::Geographic && !Frame::could_be_degrees(position))
    {
        let hint = "if longitude and latitude are swapped, mend the file; for projected coordinates, use `coordinates = \"flat\"`";
        return fault!("{file}: ({x}, {y}) is no longitude and latitude").hint(hint).into();
    }
    named::apply(&mut parts, choices).map_err(|fault| fault.within(file))?;
    Graph::new(parts).map_err(|fault| fault.within(file))
}

/// Whether a coordinate system's name or PROJ string is one in degrees.
fn frame_of(crs: &str) -> Frame {
    let crs = crs.to_lowercase();
    let code = crs
        .rsplit(|character: char| !character.is_ascii_digit())
        .find(|digits| !digits.is_empty())
        .and_then(|digits| digits.parse::<u32>().ok());
    // EPSG keeps 4000 to 4999 for geographic systems, with few exceptions; the others are recent datums.
    let by_code = crs.contains("epsg")
        && !crs.contains("proj")
        && code.is_some_and(|code| matches!(code, 4000..=4999 | 6318 | 6668 | 7844));
    if by_code || ["crs84", "longlat", "latlong"].iter().any(|word| crs.contains(word)) || crs.starts_with("geog") {
        Frame::Geographic
    } else {
        Frame::Flat
    }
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

/// An attribute as an id; empty if it is missing.
fn label(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text.trim().into(),
        other => other.to_string(),
    }
}
