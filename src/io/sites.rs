//! The places at which an export gives fields' values: each node once, but a vertex at which a field jumps once for
//! each edge that ends there. So no value is a mean over edges.

use super::layer::Fields;
use crate::graph::Place;
use crate::mesh::{Mesh, Network};

pub struct Site {
    /// The node's position in the mesh's listing.
    pub listed: usize,
    pub place: Place,
    /// The edge and the distance along it, for one of the sites of a vertex.
    pub end: Option<(usize, f64)>,
    node: usize,
    /// Where a broken field keeps its value.
    slot: usize,
}

impl Site {
    pub fn value(&self, field: &[f64]) -> f64 {
        *field.get(self.slot).unwrap_or(&field[self.node])
    }
}

pub struct Sites {
    pub all: Vec<Site>,
    /// The site of each entry of a broken field.
    pub of_slot: Vec<usize>,
}

impl Sites {
    pub fn new(mesh: &Mesh, fields: &Fields) -> Self {
        let mut sites = Self { all: Vec::new(), of_slot: vec![0; mesh.broken_len()] };
        for (listed, (node, place)) in mesh.listing().into_iter().enumerate() {
            let node = node as usize;
            let site = Site { listed, place, end: None, node, slot: node };
            sites.of_slot[node] = sites.all.len();
            match (mesh.network(), place) {
                (Some(network), Place::Vertex(vertex)) => sites.add_vertex(network, vertex, site, fields),
                _ => sites.all.push(site),
            }
        }
        sites
    }

    fn add_vertex(&mut self, network: &Network, vertex: u32, whole: Site, fields: &Fields) {
        let mut edges = network.graph.incident(vertex).to_vec();
        edges.dedup();
        let mut ends = Vec::new();
        for at in edges.into_iter().map(|edge| edge as usize) {
            let edge = &network.graph.edges[at];
            for side in (0..2).filter(|&side| edge.ends[side] == vertex) {
                let end = Some((at, side as f64 * edge.length));
                ends.push(Site { end, slot: network.nodes + 2 * at + side, ..whole });
            }
        }
        let jumps = fields.iter().any(|(_, field)| ends.iter().any(|end| end.value(field) != ends[0].value(field)));
        if jumps {
            for end in ends {
                self.of_slot[end.slot] = self.all.len();
                self.all.push(end);
            }
        } else {
            for end in &ends {
                self.of_slot[end.slot] = self.all.len();
            }
            self.all.push(Site { slot: ends[0].slot, ..whole });
        }
    }
}
