//! GeoJSON (RFC 7946). Each line is an edge, and lines join where their ends are the same point.

use super::{Choices, DRAWN, frame_of, property, stated_length};
use crate::base::text::number;
use crate::base::{Result, fault};
use crate::graph::{Edge, Frame, Parts, Position, Vertex};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use std::collections::HashMap;

/// Any GeoJSON object. Coordinates wait until the type, which may come after them, is known.
#[derive(Deserialize)]
struct Object<'a> {
    #[serde(rename = "type")]
    kind: String,
    id: Option<Value>,
    crs: Option<Value>,
    properties: Option<Map<String, Value>>,
    #[serde(borrow, alias = "geometries", default)]
    features: Vec<Object<'a>>,
    #[serde(borrow)]
    geometry: Option<Box<Object<'a>>>,
    #[serde(borrow)]
    coordinates: Option<&'a RawValue>,
}

impl Object<'_> {
    fn lines(&self, lines: &mut Vec<Vec<Position>>) -> Result<()> {
        let raw = self.coordinates.map_or("[]", RawValue::get);
        let found: serde_json::Result<Vec<Vec<Vec<f64>>>> = match self.kind.as_str() {
            "LineString" => serde_json::from_str(raw).map(|line| vec![line]),
            "MultiLineString" => serde_json::from_str(raw),
            "Feature" | "GeometryCollection" => {
                return self
                    .geometry
                    .as_deref()
                    .into_iter()
                    .chain(&self.features)
                    .try_for_each(|part| part.lines(lines));
            }
            "Point" | "MultiPoint" => return Ok(()),
            other => {
                return fault!("a {other} is not part of a network")
                    .hint("keep the lines only, or turn outlines into lines")
                    .into();
            }
        };
        for line in found.map_err(|_| fault!("its coordinates are not those of a {}", self.kind))? {
            if line.len() == 1 || line.iter().any(|point| point.len() < 2) {
                return Err(fault!("a line needs two points of two coordinates each"));
            }
            // Adding zero turns -0 into 0, so that equal points have equal bits.
            let path =
                line.iter().map(|point| [point[0] + 0.0, point[1] + 0.0, point.get(2).map_or(f64::NAN, |z| z + 0.0)]);
            lines.extend((!line.is_empty()).then(|| path.collect()));
        }
        Ok(())
    }
}

pub fn read(text: &str, file: &str, choices: &Choices) -> Result<Parts> {
    let top: Object = serde_json::from_str(text).map_err(|error| fault!("{file} is not GeoJSON: {error}"))?;
    let crs = top.crs.as_ref().and_then(|crs| crs.pointer("/properties/name")?.as_str()).map(String::from);
    let features = if top.kind == "FeatureCollection" { top.features } else { vec![top] };
    let mut drawings = vec![Vec::new(); features.len()];
    for (at, (feature, lines)) in features.iter().zip(&mut drawings).enumerate() {
        feature.lines(lines).map_err(|fault| fault.within(format_args!("{file}, feature {}", at + 1)))?;
    }
    // A missing height is not zero: lines with and without heights meet on the map.
    let has_heights = |line: &&Vec<Position>| line.iter().all(|position| !position[2].is_nan());
    let mut flattened = 0;
    if !drawings.iter().flatten().all(|line| has_heights(&line)) {
        flattened = drawings.iter().flatten().filter(has_heights).count();
        drawings.iter_mut().flatten().flatten().for_each(|position| position[2] = 0.0);
    }
    // The standard says degrees. Projected files often name no system, but their numbers are far too large.
    let is_projected = drawings.iter().flatten().flatten().any(|[x, y, _]| x.abs().max(y.abs()) > 360.0);
    let frame = choices.frame.or(crs.as_deref().map(frame_of)).unwrap_or(if is_projected {
        Frame::Flat
    } else {
        Frame::Geographic
    });

    let (mut parts, mut vertex_at) = (Parts { frame, crs, flattened, ..Parts::default() }, HashMap::new());
    let mut totals = [0.0; 2];
    for (at, (feature, lines)) in features.into_iter().zip(drawings).enumerate() {
        let (properties, first) = (feature.properties.unwrap_or_default(), parts.edges.len());
        let id = feature
            .id
            .as_ref()
            .or(property(&properties, "id"))
            .filter(|id| !id.is_null())
            .map(|id| id.as_str().map_or_else(|| id.to_string(), String::from));
        parts.without_lines += usize::from(lines.is_empty());
        for path in lines {
            let ends = [path[0], path[path.len() - 1]].map(|position| {
                *vertex_at.entry(position.map(f64::to_bits)).or_insert_with(|| {
                    parts.vertices.push(Vertex { id: None, position: Some(position) });
                    parts.vertices.len() as u32 - 1
                })
            });
            properties
                .iter()
                .for_each(|(name, value)| parts.edge_attributes.set(parts.edges.len(), name, value.clone()));
            parts.edge_numbers.push(at as u32 + 1);
            parts.edges.push(Edge { id: id.clone(), ..Edge::new(frame, ends, path, None) });
        }
        // The parts of a multi-line share its stated length as they share the drawn one.
        let place = || format!("{file}, feature {}", at + 1);
        let (edges, drawn) =
            (parts.edges.len() - first, parts.edges[first..].iter().map(|edge| edge.length).sum::<f64>());
        let is_meant = choices.length.is_some() || properties.contains_key("length");
        if let Some(stated) =
            stated_length(property(&properties, choices.length())).map_err(|fault| fault.within(place()))?
        {
            if !is_meant {
                totals = [totals[0] + stated, totals[1] + drawn];
                continue;
            }
            if stated < 0.0 {
                return Err(fault!("{}: its length {stated} is negative", place()));
            }
            parts.edges[first..].iter_mut().for_each(|edge| {
                edge.length = stated * if drawn > 0.0 { edge.length / drawn } else { 1.0 / edges as f64 }
            });
        }
    }
    // GIS programs fill a `Length` or `LENGTH` from the drawing, in a projection and a unit of their own.
    if (totals[0] - totals[1]).abs() > 0.01 * totals[1] {
        let name = parts.edge_attributes.names().find(|name| name.eq_ignore_ascii_case("length")).unwrap_or_default();
        return fault!(
            "{file}: `{name}` adds up to {}, but the lines are {} long",
            number(totals[0]),
            number(totals[1])
        )
        .hint(format!("say which is meant: `length = \"{name}\"` or `length = \"{DRAWN}\"`"))
        .into();
    }
    Ok(parts)
}
