//! Fields that jump at vertices, as edge attributes do, in tables.

use super::sheet::Sheet;
use crate::base::text::number;
use crate::base::{Result, fault};
use crate::graph::Place;
use crate::io::layer::Fields;
use crate::io::sites::Sites;
use crate::io::table::{Column, Table};
use crate::lower::{Domain, Points, Quantity};

/// The table to save: where a field jumps, the vertex has a row for each edge, with that edge's value.
pub fn table_by_edge_ends(sheet: &Sheet, fields: &Fields) -> Result<Table> {
    let Some((_, first)) = sheet.fields.first() else { return Ok(sheet.table.clone()) };
    let mesh = &first.space()?.mesh;
    let is_broken = fields.iter().any(|(_, values)| values.len() > mesh.nodes);
    let Some(network) = mesh.network().filter(|_| is_broken) else { return Ok(sheet.table.clone()) };
    let sites = Sites::new(mesh, fields).all;
    let rows: Vec<usize> = sites.iter().map(|site| site.listed).collect();
    let mut table = sheet.table.select(&rows);

    let mut edges = Vec::new();
    let mut distances = Vec::new();
    for site in &sites {
        let on_edge = if let Place::Edge(edge, along) = site.place { Some((edge as usize, along)) } else { site.end };
        edges.push(on_edge.map_or_else(String::new, |(edge, _)| network.graph.edge_label(edge)));
        distances.push(on_edge.map_or(f64::NAN, |(_, along)| along));
    }
    let mut replacements = Vec::new();
    for &(name, values) in fields {
        replacements.push(Column::of_numbers(name, sites.iter().map(|site| site.value(values)).collect::<Vec<_>>()));
    }
    replacements.push(Column::of_texts("edge", edges));
    replacements.push(Column::of_numbers("along", distances));
    for column in &mut table.columns {
        if let Some(replacement) = replacements.iter().find(|replacement| replacement.name == column.name) {
            *column = replacement.clone();
        }
    }
    Ok(table)
}

/// A table of given points has one row for a vertex, and so no room for a value from each edge.
pub fn require_one_value(name: &str, field: &Quantity, points: &Points) -> Result<()> {
    const ROUNDING: f64 = 1e-9;
    let Domain::Graph(graph) = &points.domain else { return Ok(()) };
    let mut ends = Vec::new();
    let mut vertices = Vec::new();
    for &place in points.places.iter() {
        let Place::Vertex(vertex) = place else { continue };
        for &at in graph.incident(vertex) {
            let edge = &graph.edges[at as usize];
            ends.push(Place::Edge(at, if edge.ends[0] == vertex { 0.0 } else { edge.length }));
            vertices.push(vertex);
        }
    }
    if ends.is_empty() {
        return Ok(());
    }
    let values = field.at(&Points::list(points.domain.clone(), ends))?.listed()?;
    let largest = values.iter().filter(|value| value.is_finite()).fold(0.0, |largest, value| value.abs().max(largest));
    for at in 1..values.len() {
        let (a, b) = (values[at - 1], values[at]);
        if vertices[at - 1] == vertices[at] && (a - b).abs() > ROUNDING * largest {
            let vertex = graph.vertex_label(vertices[at] as usize);
            return fault!("`{name}` jumps at vertex `{vertex}`, from {} to {}", number(a), number(b))
                .hint("without the points, a saved table has a row for each edge there; for the mean over the edges, write `f(points)`")
                .into();
        }
    }
    Ok(())
}
