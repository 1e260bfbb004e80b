//! Metric graphs: vertices joined by edges that have a length and, optionally, a drawing.

mod attributes;
mod distance;
mod frame;
pub mod ids;
pub mod locate;
mod ruler;
mod seam;
pub mod sensors;
pub mod survey;
pub mod system;
pub mod tidy;

pub use attributes::Attributes;
pub use distance::Distances;
pub use frame::{Frame, Position, between};
pub use ruler::Ruler;
pub use seam::Seam;
pub use system::System;

use crate::base::hash::{Key, key};
use crate::base::{Result, fault, text};
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Vertex {
    pub id: Option<String>,
    pub position: Option<Position>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Edge {
    pub id: Option<String>,
    pub ends: [u32; 2],
    pub length: f64,
    /// The drawing from end to end; empty when an end has no position.
    pub path: Vec<Position>,
    /// The share of the drawn length that lies before each point of `path`.
    pub marks: Vec<f64>,
    /// While a file is read: any other length is measured again, once the coordinate system is known.
    #[serde(skip)]
    pub is_length_stated: bool,
}

/// Sets the share of a drawing's length that lies before each of its points, and gives that length.
fn mark(frame: Frame, path: &[Position], marks: &mut Vec<f64>) -> f64 {
    *marks = vec![0.0; path.len()];
    for at in 1..path.len() {
        marks[at] = marks[at - 1] + frame.distance(path[at - 1], path[at]);
    }
    let drawn = marks.last().copied().unwrap_or(0.0);
    let steps = path.len().max(2) - 1;
    for (at, mark) in marks.iter_mut().enumerate() {
        *mark = if drawn > 0.0 { *mark / drawn } else { at as f64 / steps as f64 };
    }
    drawn
}

impl Edge {
    /// `length` defaults to the drawn length.
    pub fn new(frame: Frame, ends: [u32; 2], path: Vec<Position>, length: Option<f64>) -> Self {
        let mut marks = Vec::new();
        let drawn = mark(frame, &path, &mut marks);
        Self { id: None, ends, length: length.unwrap_or(drawn), path, marks, is_length_stated: length.is_some() }
    }

    /// The position at `share` of the way along the edge.
    pub fn position(&self, share: f64) -> Option<Position> {
        let after = self.marks.partition_point(|&mark| mark < share).clamp(1, self.path.len().max(2) - 1);
        let (from, to) = (self.path.get(after - 1)?, self.path.get(after)?);
        let width = self.marks[after] - self.marks[after - 1];
        Some(frame::between(*from, *to, if width > 0.0 { (share - self.marks[after - 1]) / width } else { 0.0 }))
    }

    /// The drawing between two shares of the edge.
    pub fn stretch(&self, from: f64, to: f64) -> Vec<Position> {
        let first = self.marks.partition_point(|&mark| mark <= from);
        let inner = &self.path[first..self.marks.partition_point(|&mark| mark < to).max(first)];
        self.position(from).into_iter().chain(inner.iter().copied()).chain(self.position(to)).collect()
    }
}

/// A length that a file states for consecutive edges together, such as the parts of a multi-line.
#[derive(Clone)]
pub struct StatedLength {
    pub edges: std::ops::Range<usize>,
    pub length: f64,
    /// Otherwise it may be a GIS program's own measurement, and is only compared with the drawing.
    pub is_meant: bool,
}

/// Everything that a reader or a script states about a graph.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Parts {
    pub frame: Frame,
    /// The name of the coordinate system, if the file gave one.
    pub crs: Option<String>,
    /// Whether lines were measured on the ground, since their projection distorts them.
    #[serde(default)]
    pub is_measured_on_ground: bool,
    /// Whether the file's format prescribes degrees where no system is named.
    #[serde(skip)]
    pub presumes_degrees: bool,
    /// Lengths that wait for the coordinate system to be settled.
    #[serde(skip)]
    pub stated_lengths: Vec<StatedLength>,
    /// What the reader decided in doubt, and may have got wrong.
    #[serde(skip)]
    pub warnings: Vec<String>,
    pub vertices: Vec<Vertex>,
    pub edges: Vec<Edge>,
    pub vertex_attributes: Attributes,
    pub edge_attributes: Attributes,
    /// Drawings of the edges that were left out on request; no point may be placed from there.
    pub left_out: Vec<Vec<Position>>,
    pub zero_length_pieces: usize,
    /// Features of the file that were points or had no geometry.
    pub without_lines: usize,
    /// Lines whose heights were ignored, because others have none.
    pub flattened: usize,
    /// Kirch's own numbers, where they are not the places in `vertices` and `edges`, counted from 1.
    #[serde(default)]
    pub vertex_numbers: Vec<u32>,
    #[serde(default)]
    pub edge_numbers: Vec<u32>,
    #[serde(skip)]
    pub aliases: Vec<ids::Alias>,
    /// What the reader merged or passed over, a line for each kind.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

impl Parts {
    /// The named system, if Kirch knows it and the lengths were measured by it.
    pub fn system(&self) -> Option<System> {
        System::parse(self.crs.as_deref()?).ok().filter(|system| system.frame == self.frame)
    }

    /// The coordinate system and the unit of lengths, in words. `None` for a graph that is no place on Earth.
    pub fn describe_system(&self) -> Option<String> {
        let name = match self.system() {
            Some(system) if self.frame != Frame::Flat => system.name,
            _ if self.frame == Frame::Geographic => "longitude and latitude".into(),
            _ if self.crs.is_some() => "flat coordinates".into(),
            _ => return None,
        };
        let manner = match self.frame {
            Frame::Flat => "",
            Frame::Projected(_) if !self.is_measured_on_ground => " on the map",
            _ => " on the ground",
        };
        Some(format!("{name}, lines measured in {}{manner}", self.frame.unit_name()))
    }

    /// An edge drawn from its first end through `via` to its second.
    pub fn edge(&self, ends: [u32; 2], via: &[Position], length: Option<f64>) -> Result<Edge> {
        let path = match ends.map(|end| self.vertices[end as usize].position) {
            [Some(from), Some(to)] => [&[from], via, &[to]].concat(),
            _ if length.is_some() => Vec::new(),
            _ => return fault!("the edge has no length").hint("state a length, or give both ends a position").into(),
        };
        if let Some(length) = length.filter(|length| !(0.0..f64::INFINITY).contains(length)) {
            return Err(fault!("an edge's length must be positive, but it is {}", text::number(length)));
        }
        Ok(Edge::new(self.frame, ends, path, length))
    }

    pub fn connect(&mut self, ends: [u32; 2], via: &[Position], length: Option<f64>) -> Result<&mut Edge> {
        Ok(self.edges.push_mut(self.edge(ends, via, length)?))
    }
}

/// What tells one graph from another, hashed without a copy of it.
struct Outline<'a>(&'a Parts);

impl Hash for Outline<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Parts { edges, vertices, .. } = self.0;
        edges.len().hash(state);
        for edge in edges {
            (edge.ends, edge.length.to_bits()).hash(state);
        }
        vertices.len().hash(state);
        for vertex in vertices {
            vertex.position.map(|at| at.map(f64::to_bits)).hash(state);
        }
    }
}

pub struct Graph {
    parts: Parts,
    pub key: Key,
    /// The component of each vertex, numbered from the longest.
    pub component: Vec<u32>,
    pub component_count: usize,
    incident: OnceLock<Vec<Vec<u32>>>,
    vertex_ids: OnceLock<ids::Index>,
    edge_ids: OnceLock<ids::Index>,
}

impl std::ops::Deref for Graph {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.parts
    }
}

/// A place on a graph, or in a plane mesh, whose nodes count as vertices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Vertex(u32),
    /// An edge and the distance from its start.
    Edge(u32, f64),
    Plane([f64; 2]),
}

impl Graph {
    pub fn new(parts: Parts) -> Result<Self> {
        let parts = tidy::contract_zero_lengths(parts);
        if parts.edges.is_empty() {
            return Err(fault!("the graph has no edge of positive length"));
        }
        if let Some(at) = parts.edges.iter().position(|edge| !edge.length.is_finite()) {
            return Err(fault!("edge {} has no finite length", at + 1));
        }
        let (component, component_count) = survey::components(&parts);
        let (incident, vertex_ids, edge_ids) = Default::default();
        Ok(Self { key: key(Outline(&parts)), parts, component, component_count, incident, vertex_ids, edge_ids })
    }

    pub fn length(&self) -> f64 {
        self.edges.iter().map(|edge| edge.length).sum()
    }

    pub fn is_drawn(&self) -> bool {
        self.edges.iter().all(|edge| !edge.path.is_empty())
    }

    /// The edges at a vertex; a loop appears twice.
    pub fn incident(&self, vertex: u32) -> &[u32] {
        &self.incident.get_or_init(|| {
            let mut lists = vec![Vec::new(); self.vertices.len()];
            for (at, edge) in self.edges.iter().enumerate() {
                edge.ends.iter().for_each(|&end| lists[end as usize].push(at as u32));
            }
            lists
        })[vertex as usize]
    }

    /// The place at `distance` along an edge; an end is its vertex.
    pub fn place(&self, edge: u32, distance: f64) -> Result<Place> {
        let Edge { ends, length, .. } = self.edges[edge as usize];
        let slack = 1e-9 * length;
        match distance {
            _ if distance.abs() <= slack => Ok(Place::Vertex(ends[0])),
            _ if (distance - length).abs() <= slack => Ok(Place::Vertex(ends[1])),
            _ if 0.0 < distance && distance < length => Ok(Place::Edge(edge, distance)),
            _ => {
                let (label, distance) = (self.edge_label(edge as usize), text::number(distance));
                Err(fault!("{distance} is not on edge `{label}`, whose length is {}", text::number(length)))
            }
        }
    }

    pub fn position(&self, place: Place) -> Option<Position> {
        match place {
            Place::Vertex(vertex) => self.vertices[vertex as usize].position,
            Place::Edge(edge, distance) => {
                let edge = &self.edges[edge as usize];
                edge.position(distance / edge.length)
            }
            Place::Plane([x, y]) => Some([x, y, 0.0]),
        }
    }
}
