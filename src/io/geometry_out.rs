//! Graphs, points and fields as GeoJSON and as legacy VTK.

use super::table::{Table, identifier};
use super::table_out::{exact, json_cells, json_number};
use crate::graph::{Frame, Graph, Position};
use crate::mesh::{Cells, Mesh};
use serde_json::{Map, Value, json};
use std::io::{Error, Result, Write};

/// Named fields, each nodal or broken.
pub type Fields<'a> = [(&'a str, &'a [f64])];

fn unplaced() -> Error {
    Error::other("the graph has no coordinates")
}

fn coordinates(path: &[Position]) -> Vec<&[f64]> {
    let axes = if path.iter().all(|position| position[2] == 0.0) { 2 } else { 3 };
    path.iter().map(|position| &position[..axes]).collect()
}

fn feature(kind: &str, coordinates: Value, properties: Map<String, Value>) -> Value {
    json!({ "type": "Feature", "properties": properties, "geometry": { "type": kind, "coordinates": coordinates } })
}

/// Without a named system, readers take coordinates for degrees; so flat ones always name one.
fn collection(graph: Option<&Graph>, features: impl Iterator<Item = Value>, out: &mut dyn Write) -> Result<()> {
    write!(out, "{{\"type\":\"FeatureCollection\",")?;
    if graph.is_none_or(|graph| graph.frame == Frame::Flat) {
        let name = graph.and_then(|graph| graph.crs.as_deref()).unwrap_or("LOCAL_CS[\"flat\"]");
        write!(out, "\"crs\":{},", json!({ "type": "name", "properties": { "name": name } }))?;
    }
    write!(out, "\"features\":[")?;
    features.enumerate().try_for_each(|(at, feature)| write!(out, "{}\n{feature}", if at == 0 { "" } else { "," }))?;
    writeln!(out, "\n]}}")
}

/// A feature for each edge, with its id, its attributes and `more`.
fn edges(graph: &Graph, more: impl Fn(usize, &mut Map<String, Value>), out: &mut dyn Write) -> Result<()> {
    let one = |(at, edge): (usize, &crate::graph::Edge)| {
        let mut properties: Map<_, _> = graph
            .edge_attributes
            .0
            .iter()
            .map(|(name, cells)| (name.clone(), cells.get(at).cloned().unwrap_or_default()))
            .collect();
        properties.insert("length".into(), edge.length.into());
        more(at, &mut properties);
        let mut feature = feature("LineString", json!(coordinates(&edge.path)), properties);
        feature["id"] = graph
            .edge_label(at)
            .parse::<i64>()
            .ok()
            .filter(|id| id.to_string() == graph.edge_label(at))
            .map_or(graph.edge_label(at).into(), Value::from);
        feature
    };
    if graph.is_drawn() {
        collection(Some(graph), graph.edges.iter().enumerate().map(one), out)
    } else {
        Err(unplaced())
    }
}

pub fn graph_geojson(graph: &Graph, out: &mut dyn Write) -> Result<()> {
    edges(graph, |_, _| {}, out)
}

pub fn points_geojson(graph: Option<&Graph>, positions: &[Position], table: &Table, out: &mut dyn Write) -> Result<()> {
    let cells: Vec<_> = table.columns.iter().map(json_cells).collect();
    let one = |(row, position): (usize, &Position)| {
        let properties =
            table.columns.iter().zip(&cells).map(|(column, cells)| (column.name.clone(), cells[row].clone())).collect();
        feature("Point", json!(coordinates(std::slice::from_ref(position))[0]), properties)
    };
    collection(graph, positions.iter().enumerate().map(one), out)
}

/// Each edge or triangle has a field's mean over it. An edge also lists the values at its evenly spaced nodes.
pub fn fields_geojson(mesh: &Mesh, fields: &Fields, out: &mut dyn Write) -> Result<()> {
    match &mesh.cells {
        Cells::Network(network) => {
            let more = |edge: usize, properties: &mut Map<String, Value>| {
                for &(name, values) in fields {
                    let along = network.values_along(edge, values);
                    let mean =
                        along.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0).sum::<f64>() / (along.len() - 1) as f64;
                    let name = if properties.contains_key(name) { format!("{name}_field") } else { name.into() };
                    properties.insert(name.clone(), json_number(mean));
                    properties.insert(format!("{name}_along"), along.into());
                }
            };
            edges(&network.graph, more, out)
        }
        Cells::Plane(plane) => {
            let one = |nodes: &[u32; 3]| {
                let mean = |&(name, values): &(&str, &[f64])| {
                    (name.into(), json_number(nodes.iter().map(|&node| values[node as usize]).sum::<f64>() / 3.0))
                };
                let ring = [0, 1, 2, 0].map(|corner| plane.positions[nodes[corner] as usize]);
                feature("Polygon", json!([ring]), fields.iter().map(mean).collect())
            };
            collection(None, plane.triangles.iter().map(one), out)
        }
    }
}

pub fn vtk(mesh: &Mesh, fields: &Fields, out: &mut dyn Write) -> Result<()> {
    let (listing, mut index, mut cells) = (mesh.listing(), vec![0; mesh.nodes], Vec::new());
    writeln!(out, "# vtk DataFile Version 3.0\nKirch\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS {} double", mesh.nodes)?;
    for (at, &(node, place)) in listing.iter().enumerate() {
        index[node as usize] = at;
        writeln!(out, "{}", mesh.position(place).ok_or_else(unplaced)?.map(exact).join(" "))?;
    }
    mesh.for_each_cell(|cell| cells.extend(cell.nodes.iter().map(|&node| index[node as usize])));
    let (corners, cell_type) = if mesh.dimension() == 1 { (2, 3) } else { (3, 5) };
    let count = cells.len() / corners;
    writeln!(out, "CELLS {count} {}", cells.len() + count)?;
    cells.chunks(corners).try_for_each(|cell| {
        writeln!(out, "{corners} {}", cell.iter().map(usize::to_string).collect::<Vec<_>>().join(" "))
    })?;
    writeln!(out, "CELL_TYPES {count}\n{}POINT_DATA {}", format!("{cell_type}\n").repeat(count), mesh.nodes)?;
    for (at, &(name, values)) in fields.iter().enumerate() {
        let name =
            Some(identifier(name)).filter(|name| !name.is_empty()).unwrap_or_else(|| format!("field_{}", at + 1));
        writeln!(out, "SCALARS {name} double 1\nLOOKUP_TABLE default")?;
        listing.iter().try_for_each(|&(node, _)| writeln!(out, "{}", exact(values[node as usize])))?;
    }
    Ok(())
}
