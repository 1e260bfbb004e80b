//! A network from the features of a GIS file. Each line is an edge, and lines join where their ends are the same point.

use super::{Choices, DRAWN, label, property, stated_length};
use crate::base::{Result, fault, interrupt};
use crate::graph::{Edge, Frame, Parts, StatedLength, Vertex};
use crate::io::gis::Feature;
use std::collections::HashMap;

pub(super) struct Lines<'a> {
    choices: &'a Choices,
    parts: Parts,
    features: u32,
    /// Whether some feature's own id is other than a whole number, and so no row number.
    has_named_features: bool,
    /// The edges whose `id` property differs from their feature's own id, with that property.
    other_ids: Vec<(u32, Box<str>)>,
}

impl<'a> Lines<'a> {
    pub fn new(choices: &'a Choices) -> Self {
        Self { choices, parts: Parts::default(), features: 0, has_named_features: false, other_ids: Vec::new() }
    }

    pub fn add(&mut self, feature: Feature) -> Result<()> {
        interrupt::check()?;
        self.features += 1;
        let Feature { id, geometry, properties } = feature;
        if let Some(kind) = geometry.other {
            return fault!("a {kind} is not part of a network")
                .hint("keep the lines only, or turn outlines into lines")
                .into();
        }
        let own_id = id.as_ref().and_then(label);
        let property_id = property(&properties, "id").and_then(label);
        self.has_named_features |= own_id.as_ref().is_some_and(|id| id.parse::<u64>().is_err());
        let id = own_id.or(property_id.clone());

        let first = self.parts.edges.len();
        for mut path in geometry.lines.into_iter().filter(|path| !path.is_empty()) {
            if path.len() == 1 || path.iter().any(|[x, y, z]| !x.is_finite() || !y.is_finite() || z.is_infinite()) {
                return Err(fault!("a line needs two points of two coordinates each"));
            }
            // Adding zero turns -0 into 0, so that equal points have equal bits.
            for coordinate in path.as_flattened_mut() {
                *coordinate += 0.0;
            }
            path.shrink_to_fit();
            if let Some(other) = property_id.as_deref().filter(|&other| Some(other) != id.as_deref()) {
                self.other_ids.push((self.parts.edges.len() as u32, other.into()));
            }
            self.parts.edge_numbers.push(self.features);
            self.parts.edges.push(Edge { id: id.clone(), ..Edge::new(Frame::Flat, [0, 0], path, None) });
        }
        let edges = first..self.parts.edges.len();
        if edges.is_empty() {
            self.parts.without_lines += 1;
            return Ok(());
        }
        for (name, value) in &properties {
            self.parts.edge_attributes.fill(edges.clone(), name, value);
        }
        if self.choices.length() != DRAWN
            && let Some(length) = stated_length(property(&properties, self.choices.length()))?
        {
            let is_meant = self.choices.length.is_some() || properties.contains_key("length");
            if is_meant && length < 0.0 {
                return Err(fault!("its length {length} is negative"));
            }
            self.parts.stated_lengths.push(StatedLength { edges, length, is_meant });
        }
        Ok(())
    }

    pub fn finish(mut self, crs: Option<String>) -> Parts {
        self.choose_ids();
        self.flatten_unless_all_have_heights();
        self.join_ends();
        Parts { crs, ..self.parts }
    }

    /// geopandas and GDAL give each feature its row number as an id, beside the user's own `id` column.
    fn choose_ids(&mut self) {
        let other_ids = std::mem::take(&mut self.other_ids);
        if other_ids.is_empty() {
            return;
        }
        if self.has_named_features {
            let note = "edges have their features' ids, not the `id` property; for that, give `id = \"id\"`";
            self.parts.remarks.push(note.into());
            return;
        }
        for (edge, id) in other_ids {
            self.parts.edges[edge as usize].id = Some(id.into());
        }
        let note = "edges have the `id` property as their id; the features' row numbers are passed over";
        self.parts.remarks.push(note.into());
    }

    /// A missing height is not zero: lines with and without heights meet on the map.
    fn flatten_unless_all_have_heights(&mut self) {
        let edges = &mut self.parts.edges;
        let with_heights = edges.iter().filter(|edge| edge.path.iter().all(|position| !position[2].is_nan())).count();
        if with_heights == edges.len() {
            return;
        }
        self.parts.flattened = with_heights;
        for position in edges.iter_mut().flat_map(|edge| &mut edge.path) {
            position[2] = 0.0;
        }
    }

    fn join_ends(&mut self) {
        let Parts { vertices, edges, .. } = &mut self.parts;
        let mut vertex_at = HashMap::new();
        for edge in edges.iter_mut() {
            edge.ends = [edge.path[0], edge.path[edge.path.len() - 1]].map(|position| {
                let next = vertex_at.len() as u32;
                *vertex_at.entry(position.map(f64::to_bits)).or_insert(next)
            });
        }
        // The index goes before the vertices come, which lowers the peak of memory.
        let count = vertex_at.len();
        drop(vertex_at);
        *vertices = vec![Vertex::default(); count];
        for edge in edges {
            vertices[edge.ends[0] as usize].position = edge.path.first().copied();
            vertices[edge.ends[1] as usize].position = edge.path.last().copied();
        }
    }
}
