//! Shortest paths along the edges.

use super::{Graph, Place};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

/// Distances from the nearest of some places.
pub struct Distances<'a> {
    graph: &'a Graph,
    to_vertex: Vec<f64>,
    sources_on_edge: HashMap<u32, Vec<f64>>,
}

impl Graph {
    pub fn distances_from(&self, sources: &[Place]) -> Distances<'_> {
        let mut to_vertex = vec![f64::INFINITY; self.vertices.len()];
        let mut sources_on_edge: HashMap<_, Vec<_>> = HashMap::new();
        // The bits of non-negative floats sort as the floats do.
        let mut queue = BinaryHeap::new();
        for &source in sources {
            queue.extend(self.exits(source).map(|(vertex, distance)| Reverse((distance.to_bits(), vertex))));
            if let Place::Edge(edge, along) = source {
                sources_on_edge.entry(edge).or_default().push(along);
            }
        }
        while let Some(Reverse((bits, vertex))) = queue.pop() {
            if to_vertex[vertex as usize].is_finite() {
                continue;
            }
            to_vertex[vertex as usize] = f64::from_bits(bits);
            for &edge in self.incident(vertex) {
                let edge = &self.edges[edge as usize];
                let other = edge.ends[usize::from(edge.ends[0] == vertex)];
                queue.push(Reverse(((f64::from_bits(bits) + edge.length).to_bits(), other)));
            }
        }
        Distances { graph: self, to_vertex, sources_on_edge }
    }

    /// The vertices next to a place, with their distances.
    fn exits(&self, place: Place) -> impl Iterator<Item = (u32, f64)> {
        let exits = match place {
            Place::Vertex(vertex) => [Some((vertex, 0.0)), None],
            Place::Edge(edge, along) => {
                let edge = &self.edges[edge as usize];
                [Some((edge.ends[0], along)), Some((edge.ends[1], edge.length - along))]
            }
            Place::Plane(_) => [None, None],
        };
        exits.into_iter().flatten()
    }

    /// The edges of a shortest path, each with whether it is walked from its start.
    pub fn route(&self, from: u32, to: u32) -> Option<Vec<(u32, bool)>> {
        let remaining = self.distances_from(&[Place::Vertex(to)]).to_vertex;
        let (mut route, mut at) = (Vec::new(), from);
        while at != to && remaining[at as usize].is_finite() && route.len() < self.edges.len() {
            let step = |&edge: &u32| {
                let super::Edge { ends, length, .. } = self.edges[edge as usize];
                let next = ends[usize::from(ends[0] == at)];
                (length + remaining[next as usize], edge, ends[0] == at, next)
            };
            let (_, edge, forwards, next) = self.incident(at).iter().map(step).min_by(|a, b| a.0.total_cmp(&b.0))?;
            route.push((edge, forwards));
            at = next;
        }
        (at == to).then_some(route)
    }
}

impl Distances<'_> {
    /// Infinite on another component.
    pub fn to(&self, place: Place) -> f64 {
        let around = self.graph.exits(place).map(|(vertex, distance)| self.to_vertex[vertex as usize] + distance);
        let mut nearest = around.fold(f64::INFINITY, f64::min);
        if let Place::Edge(edge, along) = place {
            for source in self.sources_on_edge.get(&edge).into_iter().flatten() {
                nearest = nearest.min((source - along).abs());
            }
        }
        nearest
    }
}
