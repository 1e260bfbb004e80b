//! A graph cut into equal segments on each edge.
//!
//! Nodes are numbered for the solver. First come *panels*: sixteen equally long runs of edge interior, stored
//! row by row, so that one vector instruction works on sixteen runs. Then come the *joints*: the graph's
//! vertices, and the nodes between runs.

use super::Cell;
use super::layout::{Run, cut_into_panels};
use crate::base::{Result, fault, limits, text};
use crate::graph::{Graph, Place};
use crate::simd::LANES;
use std::sync::Arc;

pub struct Network {
    pub graph: Arc<Graph>,
    pub h: f64,
    /// How often the elements that `h` gives have been split in two.
    pub splits: u32,
    pub nodes: usize,
    pub first_joint: usize,
    pub panels: Vec<Panel>,
    /// The elements between two joints.
    pub links: Vec<Link>,
    /// Where each edge starts in `edge_nodes`, which lists its nodes from end to end.
    pub(super) first_node: Vec<usize>,
    edge_nodes: Vec<u32>,
}

pub struct Panel {
    pub start: usize,
    pub rows: usize,
    /// The element length of each run, and its inverse.
    pub h: [f64; LANES],
    pub inverse_h: [f64; LANES],
    /// The joints before and after each run, and their slots in a broken field.
    pub nodes: [[u32; LANES]; 2],
    pub slots: [[u32; LANES]; 2],
}

#[derive(Clone, Copy)]
pub struct Link {
    pub nodes: [u32; 2],
    pub slots: [u32; 2],
    pub length: f64,
}

impl Link {
    #[inline(always)]
    pub fn cell(&self) -> Cell<'_> {
        let g = 1.0 / self.length;
        Cell {
            nodes: &self.nodes,
            slots: &self.slots,
            entry: self.slots[0],
            measure: self.length,
            stiffness: [[g, -g, 0.0], [-g, g, 0.0], [0.0; 3]],
        }
    }
}

const UNNUMBERED: u32 = u32::MAX;

impl Network {
    pub(super) fn new(graph: Arc<Graph>, h: f64, splits: u32) -> Result<Self> {
        if let Some(lone) = (0..graph.vertices.len()).find(|&vertex| graph.incident(vertex as u32).is_empty()) {
            let hint = "join it to the rest, or leave it out with `keep_components(G, 1)`";
            return fault!("vertex `{}` has no edge, so no field can have a value there", graph.vertex_label(lone))
                .hint(hint)
                .into();
        }
        // The slack keeps a length that is a whole multiple of h, but for rounding, from gaining an element.
        let elements = |edge: &crate::graph::Edge| {
            let fewest = if edge.ends[0] == edge.ends[1] { 3.0 } else { 1.0 };
            (edge.length / h * (1.0 - 1e-10)).ceil().max(fewest) * f64::from(splits).exp2()
        };
        let total = graph.edges.iter().map(|edge| elements(edge) - 1.0).sum::<f64>() + graph.vertices.len() as f64;
        let hint = || {
            format!("the graph's length is {}{}: choose a larger `h`", text::number(graph.length()), graph.frame.unit())
        };
        let nodes = limits::within(total, limits::MESH_NODES, "mesh nodes").map_err(|fault| fault.hint(hint()))?;

        let interiors: Vec<usize> = graph.edges.iter().map(|edge| elements(edge) as usize - 1).collect();
        let mut first_node = vec![0];
        interiors.iter().for_each(|interior| first_node.push(first_node[first_node.len() - 1] + interior + 2));
        let edge_nodes = vec![UNNUMBERED; first_node[interiors.len()]];
        let mut network = Self {
            graph,
            h,
            splits,
            nodes,
            first_joint: 0,
            panels: Vec::new(),
            links: Vec::new(),
            first_node,
            edge_nodes,
        };
        network.number_nodes(&cut_into_panels(&interiors));
        Ok(network)
    }

    fn number_nodes(&mut self, panels: &[(usize, [Run; LANES])]) {
        for (rows, runs) in panels {
            for (lane, run) in runs.iter().enumerate() {
                let nodes = &mut self.edge_nodes[self.first_node[run.edge] + run.first..][..*rows];
                nodes
                    .iter_mut()
                    .enumerate()
                    .for_each(|(row, node)| *node = (self.first_joint + row * LANES + lane) as u32);
            }
            self.first_joint += rows * LANES;
        }
        for (at, edge) in self.graph.edges.iter().enumerate() {
            self.edge_nodes[self.first_node[at]] = self.first_joint as u32 + edge.ends[0];
            self.edge_nodes[self.first_node[at + 1] - 1] = self.first_joint as u32 + edge.ends[1];
        }
        let cuts = self.edge_nodes.iter_mut().filter(|node| **node == UNNUMBERED);
        cuts.zip((self.first_joint + self.graph.vertices.len()) as u32..).for_each(|(node, number)| *node = number);

        let mut start = 0;
        for &(rows, runs) in panels {
            let ends = [
                runs.map(|run| self.element(run.edge, run.first - 1)),
                runs.map(|run| self.element(run.edge, run.first + rows - 1)),
            ];
            let h = ends[0].map(|element| element.length);
            let nodes = [0, 1].map(|side| ends[side].map(|element| element.nodes[side]));
            let slots = [0, 1].map(|side| ends[side].map(|element| element.slots[side]));
            self.panels.push(Panel { start, rows, h, inverse_h: h.map(f64::recip), nodes, slots });
            start += rows * LANES;
        }
        let mut links = Vec::new();
        self.for_each_element(|_, element| {
            links.extend(element.nodes.iter().all(|&node| node as usize >= start).then_some(element))
        });
        self.links = links;
    }

    pub fn nodes_of(&self, edge: usize) -> &[u32] {
        &self.edge_nodes[self.first_node[edge]..self.first_node[edge + 1]]
    }

    /// A nodal or broken field at an edge's nodes, from end to end.
    pub fn values_along(&self, edge: usize, field: &[f64]) -> Vec<f64> {
        let mut values: Vec<f64> = self.nodes_of(edge).iter().map(|&node| field[node as usize]).collect();
        if let Some(&[first, last]) = field.get(self.nodes + 2 * edge..self.nodes + 2 * edge + 2) {
            let end = values.len() - 1;
            (values[0], values[end]) = (first, last);
        }
        values
    }

    pub fn element(&self, edge: usize, index: usize) -> Link {
        let all = self.nodes_of(edge);
        let (nodes, end_slot) = ([all[index], all[index + 1]], (self.nodes + 2 * edge) as u32);
        let slots = [
            if index == 0 { end_slot } else { nodes[0] },
            if index + 2 == all.len() { end_slot + 1 } else { nodes[1] },
        ];
        Link { nodes, slots, length: self.graph.edges[edge].length / (all.len() - 1) as f64 }
    }

    pub fn for_each_element(&self, mut visit: impl FnMut(usize, Link)) {
        for edge in 0..self.graph.edges.len() {
            (0..self.nodes_of(edge).len() - 1).for_each(|index| visit(edge, self.element(edge, index)));
        }
    }

    /// The element around a place, and the share of it that lies before the place.
    pub fn element_at(&self, edge: u32, along: f64) -> (Link, f64) {
        let (index, share) = self.index_at(edge, along);
        (self.element(edge as usize, index), share)
    }

    /// As `element_at`, with the element's position along its edge.
    pub fn index_at(&self, edge: u32, along: f64) -> (usize, f64) {
        let count = self.nodes_of(edge as usize).len() - 1;
        let exact = along / self.graph.edges[edge as usize].length * count as f64;
        let snapped = if (exact - exact.round()).abs() < 1e-9 { exact.round() } else { exact };
        let index = (snapped as usize).min(count - 1);
        (index, snapped - index as f64)
    }

    pub(super) fn listing(&self) -> Vec<(u32, Place)> {
        let mut listed = vec![false; self.graph.vertices.len()];
        let mut listing = Vec::with_capacity(self.nodes);
        for (at, edge) in self.graph.edges.iter().enumerate() {
            let nodes = self.nodes_of(at);
            let last = nodes.len() - 1;
            for (index, &node) in nodes.iter().enumerate() {
                if 0 < index && index < last {
                    listing.push((node, Place::Edge(at as u32, edge.length * index as f64 / last as f64)));
                } else if !std::mem::replace(&mut listed[edge.ends[index / last] as usize], true) {
                    listing.push((node, Place::Vertex(edge.ends[index / last])));
                }
            }
        }
        listing
    }
}
