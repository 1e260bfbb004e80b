//! Graphs, fields and points as a layer of features, whichever format they are then written in.

use super::table::Table;
use super::table_out::{json_cells, json_number};
use crate::base::{Result, fault};
use crate::graph::system::FLAT;
use crate::graph::{Frame, Graph, Position};
use crate::mesh::{Cells, Mesh, Network, Plane};
use serde_json::{Map, Value};

/// Named fields, each nodal or broken.
pub type Fields<'a> = [(&'a str, &'a [f64])];

#[derive(Clone, Copy)]
pub enum Kind {
    Point,
    Line,
    Polygon,
}

pub struct Row {
    pub id: Option<Value>,
    pub path: Vec<Position>,
    pub properties: Map<String, Value>,
}

pub struct Layer<'a> {
    pub kind: Kind,
    /// `None` for longitude and latitude on WGS 84.
    pub crs: Option<String>,
    /// 2, or 3 with heights.
    pub axes: usize,
    pub rows: usize,
    pub row: Box<dyn Fn(usize) -> Row + 'a>,
}

/// Without a named system, readers take coordinates for degrees; so flat ones always name one.
fn system_of(graph: Option<&Graph>) -> Option<String> {
    match graph {
        Some(graph) if graph.system().is_some_and(|system| system.is_wgs84()) => None,
        Some(graph) if graph.crs.is_some() || graph.frame == Frame::Geographic => graph.crs.clone(),
        _ => Some(FLAT.into()),
    }
}

fn axes_of<'a>(mut positions: impl Iterator<Item = &'a Position>) -> usize {
    if positions.all(|position| position[2] == 0.0) { 2 } else { 3 }
}

impl<'a> Layer<'a> {
    /// A feature for each edge, with its id, its ends' ids, its attributes and its length.
    pub fn of_graph(graph: &'a Graph) -> Result<Self> {
        if !graph.is_drawn() {
            return Err(fault!("the graph has no coordinates"));
        }
        // Vertices that Kirch made on an edge have an @ in their ids.
        let has_ids = graph.vertices.iter().any(|vertex| vertex.id.as_ref().is_some_and(|id| !id.contains('@')));
        let adds_ends = has_ids && ["from", "to"].iter().all(|name| graph.edge_attributes.get(name).is_none());
        let row = move |at: usize| {
            let mut properties = Map::new();
            // Empty cells are left out, but for the first row's, which keep all the columns and their order.
            if at == 0 {
                properties.extend(graph.edge_attributes.names().map(|name| (name.into(), Value::Null)));
            }
            properties.extend(graph.edge_attributes.row(at).map(|(name, value)| (name.into(), value)));
            properties.insert("length".into(), graph.edges[at].length.into());
            for (name, end) in ["from", "to"].into_iter().zip(graph.edges[at].ends).filter(|_| adds_ends) {
                properties.insert(name.into(), graph.vertex_label(end as usize).into());
            }
            let label = graph.edge_label(at);
            let id = match label.parse::<i64>() {
                Ok(whole) if whole.to_string() == label => whole.into(),
                _ => label.into(),
            };
            Row { id: Some(id), path: graph.edges[at].path.clone(), properties }
        };
        Ok(Self {
            kind: Kind::Line,
            crs: system_of(Some(graph)),
            axes: axes_of(graph.edges.iter().flat_map(|edge| &edge.path)),
            rows: graph.edges.len(),
            row: Box::new(row),
        })
    }

    pub fn of_points(graph: Option<&Graph>, positions: Vec<Position>, table: &'a Table) -> Self {
        let axes = axes_of(positions.iter());
        let rows = positions.len();
        let cells: Vec<Vec<Value>> = table.columns.iter().map(json_cells).collect();
        let row = move |at: usize| {
            let mut properties = Map::new();
            for (column, cells) in table.columns.iter().zip(&cells) {
                properties.insert(column.name.clone(), cells[at].clone());
            }
            Row { id: None, path: vec![positions[at]], properties }
        };
        Self { kind: Kind::Point, crs: system_of(graph), axes, rows, row: Box::new(row) }
    }

    /// Each edge or triangle has a field's mean over it.
    pub fn of_fields(mesh: &'a Mesh, fields: &'a Fields) -> Result<Self> {
        match &mesh.cells {
            Cells::Network(network) => Self::of_network(network, fields),
            Cells::Plane(plane) => Ok(Self::of_plane(plane, fields)),
        }
    }

    /// An edge also lists the values at its evenly spaced nodes. Those at its ends are its own, where a field jumps.
    fn of_network(network: &'a Network, fields: &'a Fields) -> Result<Self> {
        let edges = Self::of_graph(&network.graph)?;
        let mut names = Vec::new();
        for &(name, _) in fields {
            let is_taken = name == "length" || network.graph.edge_attributes.names().any(|taken| taken == name);
            names.push(if is_taken { format!("{name}_field") } else { name.into() });
        }
        let edge_row = edges.row;
        let row = move |edge: usize| {
            let mut row = edge_row(edge);
            for (name, &(_, values)) in names.iter().zip(fields) {
                let along = network.values_along(edge, values);
                row.properties.insert(name.clone(), json_number(mean_along(&along)));
                row.properties.insert(format!("{name}_along"), along.into());
            }
            row
        };
        Ok(Self { row: Box::new(row), ..edges })
    }

    fn of_plane(plane: &'a Plane, fields: &'a Fields) -> Self {
        let row = move |at: usize| {
            let nodes = plane.triangles[at].map(|node| node as usize);
            let mut properties = Map::new();
            for &(name, values) in fields {
                properties.insert(name.into(), json_number(nodes.iter().map(|&node| values[node]).sum::<f64>() / 3.0));
            }
            let ring = [0, 1, 2, 0].map(|corner| plane.positions[nodes[corner]]);
            Row { id: None, path: ring.map(|[x, y]| [x, y, 0.0]).to_vec(), properties }
        };
        Self { kind: Kind::Polygon, crs: system_of(None), axes: 2, rows: plane.triangles.len(), row: Box::new(row) }
    }
}

/// Summed as departures from the first value, so that a constant comes back to the last digit.
fn mean_along(values: &[f64]) -> f64 {
    let first = values[0];
    let departures: f64 = values.windows(2).map(|pair| (pair[0] - first + (pair[1] - first)) / 2.0).sum();
    first + departures / (values.len() - 1) as f64
}
