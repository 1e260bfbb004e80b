//! Places on a graph or in a plane mesh.

use crate::base::{Result, fault};
use crate::fem::Space;
use crate::graph::{Graph, Place, Position};
use crate::mesh::Cells;
use std::sync::Arc;

#[derive(Clone)]
pub enum Domain {
    Graph(Arc<Graph>),
    Plane(Arc<Space>),
}

impl Domain {
    pub fn of(space: &Arc<Space>) -> Self {
        match &space.mesh.cells {
            Cells::Network(network) => Self::Graph(network.graph.clone()),
            Cells::Plane(_) => Self::Plane(space.clone()),
        }
    }

    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Graph(a), Self::Graph(b)) => a.key == b.key,
            (Self::Plane(a), Self::Plane(b)) => a.mesh.key == b.mesh.key,
            _ => false,
        }
    }

    pub fn position(&self, place: Place) -> Option<Position> {
        match self {
            Self::Graph(graph) => graph.position(place),
            Self::Plane(space) => space.mesh.position(place),
        }
    }

    pub fn graph(&self, what: &str) -> Result<&Arc<Graph>> {
        if let Self::Graph(graph) = self {
            Ok(graph)
        } else {
            Err(fault!("{what} works on graphs only, and this is a plane mesh"))
        }
    }
}

#[derive(Clone)]
pub struct Points {
    pub domain: Domain,
    pub places: Arc<[Place]>,
    /// One point, as against a list of one.
    pub single: bool,
    /// For part of a plane's boundary, the length that each node stands for.
    pub lengths: Option<Arc<[f64]>>,
}

impl Points {
    pub fn list(domain: Domain, places: impl IntoIterator<Item = Place>) -> Self {
        Self { domain, places: places.into_iter().collect(), single: false, lengths: None }
    }

    pub fn one(domain: Domain, place: Place) -> Self {
        Self { single: true, ..Self::list(domain, [place]) }
    }

    pub fn nodes(space: &Arc<Space>) -> Self {
        Self::list(Domain::of(space), space.mesh.listing().into_iter().map(|(_, place)| place))
    }

    pub fn leaves(graph: &Arc<Graph>) -> Self {
        let leaves = (0..graph.vertices.len() as u32).filter(|&vertex| graph.incident(vertex).len() == 1);
        Self::list(Domain::Graph(graph.clone()), leaves.map(Place::Vertex))
    }

    pub fn boundary(space: &Arc<Space>, name: Option<&str>) -> Result<Self> {
        let plane = match (&space.mesh.cells, name) {
            (Cells::Plane(plane), _) => plane,
            (Cells::Network(network), None) => return Ok(Self::leaves(&network.graph)),
            _ => {
                return fault!("only a plane mesh has named boundaries")
                    .hint("on a graph, pick vertices with `vertices(G, attribute, value)`")
                    .into();
            }
        };
        let mut lengths = std::collections::BTreeMap::new();
        for side in plane.boundary(name)? {
            side.iter().for_each(|&node| *lengths.entry(node).or_insert(0.0) += plane.side_length(side) / 2.0);
        }
        let points = Self::list(Domain::of(space), lengths.keys().map(|&node| Place::Vertex(node)));
        Ok(Self { lengths: Some(lengths.into_values().collect()), ..points })
    }

    /// The places as a mesh knows them. Points carry over between plane meshes by their coordinates.
    pub fn on(&self, space: &Arc<Space>) -> Result<Arc<[Place]>> {
        match (&self.domain, Domain::of(space)) {
            (own, other) if own.is(&other) => Ok(self.places.clone()),
            (Domain::Plane(_), Domain::Plane(_)) => Ok(self
                .places
                .iter()
                .filter_map(|&place| self.domain.position(place))
                .map(|[x, y, _]| Place::Plane([x, y]))
                .collect()),
            _ => fault!("the points are on another graph than the field")
                .hint("place them on the graph that the mesh was made from")
                .into(),
        }
    }

    /// The mesh node of each point, all of which must be vertices.
    pub fn vertex_nodes(&self, space: &Arc<Space>, what: &str) -> Result<Vec<u32>> {
        let node = |&place: &Place| match place {
            Place::Vertex(vertex) => Ok(space.mesh.vertex_node(vertex)),
            _ if space.mesh.plane().is_some() => Err(fault!("{what} needs nodes of this mesh, such as `boundary(M)`")),
            _ => Err(fault!("{what} needs vertices, but one point is {}", space.mesh.describe(place))),
        };
        self.on(space)?.iter().map(node).collect()
    }
}
