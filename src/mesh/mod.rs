//! Meshes: a graph cut into segments, or a plane region cut into triangles.
//!
//! A field is stored in one of three layouts, told apart by length: one number for all nodes; a value at each
//! node; or *broken*, the nodal values followed by a value at each end of each edge, for fields that jump at
//! vertices. A diffusion coefficient may also be *cellwise*, with a value for each element, at its `entry`.

mod layout;
mod network;
mod plane;
mod refine;

pub use network::{Link, Network, Panel};
pub use plane::{Plane, Region, Side};
pub use refine::Middles;

use crate::base::hash::{Key, key};
use crate::base::{Result, fault, text};
use crate::graph::{Graph, Place, Position};
use std::sync::Arc;

pub struct Mesh {
    pub key: Key,
    pub nodes: usize,
    pub cells: Cells,
}

pub enum Cells {
    Network(Network),
    Plane(Plane),
}

/// A segment or a triangle.
pub struct Cell<'a> {
    pub nodes: &'a [u32],
    /// Where a broken field keeps the values of these corners.
    pub slots: &'a [u32],
    /// Where a cellwise field keeps its value. On a network that is the first slot, so it lies as the panels do.
    pub entry: u32,
    pub measure: f64,
    /// The integrals of products of the corners' gradients.
    pub stiffness: [[f64; 3]; 3],
}

impl Cell<'_> {
    /// Where a broken field, or else a nodal one, keeps the values of its corners.
    pub fn entries(&self, is_broken: bool) -> &[u32] {
        if is_broken { self.slots } else { self.nodes }
    }

    /// A segment's length, or the side of the square that a triangle is half of.
    pub fn size(&self) -> f64 {
        if self.nodes.len() == 2 { self.measure } else { (2.0 * self.measure).sqrt() }
    }
}

impl Mesh {
    pub fn of_graph(graph: Arc<Graph>, h: f64) -> Result<Self> {
        Self::of_split_graph(graph, h, 0)
    }

    /// The mesh of `of_graph`, refined `splits` times.
    pub fn of_split_graph(graph: Arc<Graph>, h: f64, splits: u32) -> Result<Self> {
        let network = Network::new(graph, h, splits)?;
        Ok(Self {
            key: key((network.graph.key, &network.first_node)),
            nodes: network.nodes,
            cells: Cells::Network(network),
        })
    }

    pub fn of_plane(plane: Plane) -> Self {
        let key = key((bytemuck::cast_slice::<_, u8>(&plane.positions), &plane.triangles));
        Self { key, nodes: plane.positions.len(), cells: Cells::Plane(plane) }
    }

    pub fn network(&self) -> Option<&Network> {
        if let Cells::Network(network) = &self.cells { Some(network) } else { None }
    }

    pub fn plane(&self) -> Option<&Plane> {
        if let Cells::Plane(plane) = &self.cells { Some(plane) } else { None }
    }

    pub fn dimension(&self) -> usize {
        if self.plane().is_some() { 2 } else { 1 }
    }

    pub fn broken_len(&self) -> usize {
        self.nodes + self.network().map_or(0, |network| 2 * network.graph.edges.len())
    }

    /// Longer than every other layout, which tells it from them; some entries belong to no element.
    pub fn cellwise_len(&self) -> usize {
        self.broken_len() + self.plane().map_or(1, |plane| plane.triangles.len())
    }

    pub fn for_each_cell(&self, mut visit: impl FnMut(&Cell)) {
        match &self.cells {
            Cells::Network(network) => network.for_each_element(|_, link| visit(&link.cell())),
            Cells::Plane(plane) => plane.cells().for_each(|cell| visit(&cell)),
        }
    }

    /// The nodes in the order users see, which on a network follows the edges and not the solver's layout.
    pub fn listing(&self) -> Vec<(u32, Place)> {
        match &self.cells {
            Cells::Network(network) => network.listing(),
            Cells::Plane(_) => (0..self.nodes as u32).map(|node| (node, Place::Vertex(node))).collect(),
        }
    }

    /// The place of each node, by node.
    pub fn places(&self) -> Vec<Place> {
        let mut places = vec![Place::Vertex(0); self.nodes];
        self.listing().into_iter().for_each(|(node, place)| places[node as usize] = place);
        places
    }

    pub fn position(&self, place: Place) -> Option<Position> {
        match (&self.cells, place) {
            (Cells::Network(network), _) => network.graph.position(place),
            (Cells::Plane(plane), Place::Vertex(node)) => {
                Some([plane.positions[node as usize][0], plane.positions[node as usize][1], 0.0])
            }
            (Cells::Plane(_), Place::Plane([x, y])) => Some([x, y, 0.0]),
            (Cells::Plane(_), Place::Edge(..)) => None,
        }
    }

    pub fn vertex_node(&self, vertex: u32) -> u32 {
        self.network().map_or(vertex, |network| network.first_joint as u32 + vertex)
    }

    pub fn has_node_at(&self, place: Place) -> bool {
        let mut row = Vec::new();
        self.interpolate(place, false, &mut row).is_ok() && row.iter().any(|&(_, weight)| weight > 1.0 - 1e-6)
    }

    /// Appends the entries and weights that interpolate a field at `place`.
    pub fn interpolate(&self, place: Place, broken: bool, row: &mut Vec<(u32, f64)>) -> Result<()> {
        match (&self.cells, place) {
            (_, Place::Vertex(vertex)) => row.push((self.vertex_node(vertex), 1.0)),
            (Cells::Network(network), Place::Edge(edge, along)) => {
                let (element, share) = network.element_at(edge, along);
                let ends = if broken { element.slots } else { element.nodes };
                row.extend([(ends[0], 1.0 - share), (ends[1], share)].into_iter().filter(|&(_, weight)| weight > 0.0));
            }
            (Cells::Plane(plane), Place::Plane(position)) => row.extend(plane.corners_around(position)?),
            _ => return Err(fault!("the points belong to another domain than the field")),
        }
        Ok(())
    }

    /// The connected component of each node.
    pub fn components(&self) -> Vec<u32> {
        let mut sets = crate::graph::survey::UnionFind::new(self.nodes);
        self.for_each_cell(|cell| cell.nodes.windows(2).for_each(|pair| sets.join(pair[0], pair[1])));
        (0..self.nodes as u32).map(|node| sets.root(node)).collect()
    }

    /// Names a place for a message.
    pub fn describe(&self, place: Place) -> String {
        let at = self.position(place).map(|[x, y, _]| format!("({}, {})", text::number(x), text::number(y)));
        let name = match (self.network(), place) {
            (Some(network), Place::Vertex(vertex)) => {
                format!("vertex `{}`", network.graph.vertex_label(vertex as usize))
            }
            (Some(network), Place::Edge(edge, along)) => {
                format!("{} along edge `{}`", text::number(along), network.graph.edge_label(edge as usize))
            }
            _ => return at.unwrap_or_default(),
        };
        at.map_or_else(|| name.clone(), |at| format!("{name} at {at}"))
    }

    /// Names the place of an entry of a field in any layout.
    pub fn describe_entry(&self, entry: usize) -> String {
        match (self.network(), entry.checked_sub(self.nodes)) {
            (Some(network), Some(end)) => self.describe(Place::Vertex(network.graph.edges[end / 2].ends[end % 2])),
            _ => self.describe(self.places()[entry]),
        }
    }
}
