//! Fields that are defined everywhere, and take their mesh from where they are used.

use crate::base::hash::{Key, key, key_of_numbers};
use crate::graph::{Graph, Place};
use std::sync::Arc;

#[derive(Clone)]
pub enum Formula {
    Coordinate(usize),
    /// 1 on a graph and 2 in the plane.
    Dimension,
    /// Constant on each edge.
    OnEdges(Arc<Graph>, Arc<[f64]>),
    /// Linear between vertices.
    OnVertices(Arc<Graph>, Arc<[f64]>),
    Distance(Arc<Graph>, Arc<[Place]>),
}

impl Formula {
    pub fn key(&self) -> Key {
        match self {
            Self::Coordinate(axis) => key(("coordinate", axis)),
            Self::Dimension => key("dimension"),
            Self::OnEdges(graph, values) => key(("edges", graph.key, key_of_numbers(values))),
            Self::OnVertices(graph, values) => key(("vertices", graph.key, key_of_numbers(values))),
            Self::Distance(graph, places) => key(("distance", graph.key, format!("{places:?}"))),
        }
    }
}
