//! What a graph's topology is, and where its drawing suggests that it was meant otherwise.

use super::locate::{Locator, Piece};
use super::{Graph, Parts, Position};
use crate::base::text::{counted, digits, number};
use std::collections::HashSet;

pub struct UnionFind(Vec<u32>);

impl UnionFind {
    pub fn new(count: usize) -> Self {
        Self((0..count as u32).collect())
    }

    /// The lowest member of the set.
    pub fn root(&mut self, mut member: u32) -> u32 {
        while self.0[member as usize] != member {
            self.0[member as usize] = self.0[self.0[member as usize] as usize];
            member = self.0[member as usize];
        }
        member
    }

    pub fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b) as usize] = a.min(b);
    }
}

pub(super) fn components(parts: &Parts) -> (Vec<u32>, usize) {
    let count = parts.vertices.len() as u32;
    let mut sets = UnionFind::new(count as usize);
    parts.edges.iter().for_each(|edge| sets.join(edge.ends[0], edge.ends[1]));
    let mut length = vec![0.0; count as usize];
    parts.edges.iter().for_each(|edge| length[sets.root(edge.ends[0]) as usize] += edge.length);
    let mut roots: Vec<u32> = (0..count).filter(|&vertex| sets.root(vertex) == vertex).collect();
    roots.sort_by(|&a, &b| length[b as usize].total_cmp(&length[a as usize]));
    let mut rank = vec![0; count as usize];
    roots.iter().enumerate().for_each(|(at, &root)| rank[root as usize] = at as u32);
    ((0..count).map(|vertex| rank[sets.root(vertex) as usize]).collect(), roots.len())
}

/// Two edges that meet away from a shared vertex, each with the distance along it.
pub type Crossing = [(u32, f64); 2];

/// A dead end, the nearest other edge, the distance along that edge, and the gap.
pub struct NearMiss {
    pub end: u32,
    pub edge: u32,
    pub along: f64,
    pub gap: f64,
}

/// The nearest gap between a dead end and an edge that its own does not meet, or between two components.
fn nearest_gap(graph: &Graph, locator: &Locator) -> Option<NearMiss> {
    /// A vertex that has this many nearer pieces in its own neighbourhood has missed nothing.
    const PIECES_TRIED: usize = 64;
    let mut nearest: Option<NearMiss> = None;
    for end in 0..graph.vertices.len() as u32 {
        let own = graph.incident(end);
        let Some(position) = graph.vertices[end as usize].position else { continue };
        if own.len() != 1 && graph.component_count == 1 {
            continue;
        }
        let is_apart = |edge: &super::Edge| match own {
            &[own] => !edge.ends.iter().any(|end| graph.edges[own as usize].ends.contains(end)),
            _ => graph.component[edge.ends[0] as usize] != graph.component[end as usize],
        };
        let target = locator.project(position);
        for (piece, square) in locator.pieces.nearest_neighbor_iter_with_distance_2(target).take(PIECES_TRIED) {
            let gap = square.sqrt();
            if nearest.as_ref().is_some_and(|nearest| nearest.gap <= gap) {
                break;
            }
            if graph.edges.get(piece.data.0 as usize).is_some_and(is_apart) {
                nearest =
                    Some(NearMiss { end, edge: piece.data.0, along: locator.distance_along(piece, target)?, gap });
            }
        }
    }
    nearest
}

pub fn near_misses(graph: &Graph, locator: &Locator, tolerance: f64) -> Vec<NearMiss> {
    let miss = |end: u32| {
        let &[own] = graph.incident(end) else { return None };
        let target = locator.project(graph.vertices[end as usize].position?);
        // A short edge's own neighbours are near its end without having missed it.
        let short = graph.edges[own as usize].length <= 2.0 * tolerance;
        let touches =
            |edge: u32| graph.edges[edge as usize].ends.iter().any(|end| graph.edges[own as usize].ends.contains(end));
        let near = locator.pieces.nearest_neighbor_iter_with_distance_2(target);
        let (piece, square) = near.take_while(|(_, square)| square.sqrt() <= tolerance).find(|(piece, _)| {
            let edge = piece.data.0;
            edge != own && (edge as usize) < graph.edges.len() && !(short && touches(edge))
        })?;
        Some(NearMiss { end, edge: piece.data.0, along: locator.distance_along(piece, target)?, gap: square.sqrt() })
    };
    (0..graph.vertices.len() as u32).filter_map(miss).collect()
}

pub fn crossings(graph: &Graph, locator: &Locator) -> Vec<Crossing> {
    let mut found: Vec<Crossing> = (locator.pieces.intersection_candidates_with_other_tree(&locator.pieces))
        .filter(|(a, b)| a.data < b.data && (b.data.0 as usize) < graph.edges.len())
        .filter_map(|(a, b)| crossing(graph, a, b))
        .collect();
    found.sort_by(|a, b| (a[0].0, a[1].0).cmp(&(b[0].0, b[1].0)).then(a[0].1.total_cmp(&b[0].1)));
    // A crossing at a bend is found from the pieces on both sides of it.
    found.dedup_by(|a, b| (0..2).all(|k| a[k].0 == b[k].0 && (a[k].1 - b[k].1).abs() <= 1e-9 * a[k].1));
    found
}

fn crossing(graph: &Graph, a: &Piece, b: &Piece) -> Option<Crossing> {
    let [(a, a_at), (b, b_at)] = [a, b].map(|piece| (piece.data.0, piece.data.1 as usize));
    let (first, second) = (&graph.edges[a as usize], &graph.edges[b as usize]);
    let (p, q, r, s) = (first.path[a_at], first.path[a_at + 1], second.path[b_at], second.path[b_at + 1]);
    let area = |o: Position, u: Position, v: Position| (u[0] - o[0]) * (v[1] - o[1]) - (u[1] - o[1]) * (v[0] - o[0]);
    let share = |from: f64, to: f64| Some(from / (from - to)).filter(|share| (0.0..=1.0).contains(share));
    let (a_share, b_share) = (share(area(r, s, p), area(r, s, q))?, share(area(p, q, r), area(p, q, s))?);
    let gap = (p[2] + a_share * (q[2] - p[2])) - (r[2] + b_share * (s[2] - r[2]));
    let along = |edge: &super::Edge, at: usize, share: f64| {
        edge.length * (edge.marks[at] + share * (edge.marks[at + 1] - edge.marks[at]))
    };
    let places = [(a, along(first, a_at, a_share)), (b, along(second, b_at, b_share))];
    let [here, there] = places.map(|(edge, along)| graph.place(edge, along).ok());
    let same_spot = here == there || (a == b && (places[0].1 - places[1].1).abs() <= 1e-9 * first.length);
    (!same_spot && gap.abs() <= 1e-6 * first.length).then_some(places)
}

pub fn report(graph: &Graph) -> String {
    let (unit, edges) = (graph.frame.unit(), &graph.edges);
    let distinct: HashSet<_> =
        edges.iter().map(|edge| (edge.ends[0].min(edge.ends[1]), edge.ends[0].max(edge.ends[1]))).collect();
    let shortest = edges.iter().map(|edge| edge.length).fold(f64::INFINITY, f64::min);
    let (vertices, length) = (counted(graph.vertices.len(), "vertex"), number(graph.length()));
    let mut lines = vec![
        format!("graph: {vertices}, {}, length {length}{unit}", counted(edges.len(), "edge")),
        format!(
            "  {}, {}, {}, shortest edge {}{unit}",
            counted(graph.component_count, "component"),
            counted(edges.iter().filter(|edge| edge.ends[0] == edge.ends[1]).count(), "loop"),
            counted(edges.len() - distinct.len(), "parallel edge"),
            digits(shortest, 3)
        ),
    ];
    lines.extend(graph.describe_system().map(|system| format!("  {system}")));
    if let Ok(locator) = Locator::new(graph, true) {
        let reach = locator.default_tolerance() / 10.0;
        let misses = counted(near_misses(graph, &locator, reach).len(), "near-miss end");
        let crossings = counted(crossings(graph, &locator).len(), "crossing");
        lines.push(format!("  {misses} (within {}{unit}), {crossings} without a junction", digits(reach, 2)));
        if let Some(NearMiss { end, edge, gap, .. }) = nearest_gap(graph, &locator) {
            let vertex = graph.vertex_label(end as usize);
            let edge = graph.edge_label(edge as usize);
            lines.push(format!("  nearest gap {}{unit}, from vertex `{vertex}` to edge `{edge}`", digits(gap, 3)));
        }
    }
    if graph.zero_length_pieces > 0 {
        lines.push(format!("  {} of zero length left out", counted(graph.zero_length_pieces, "piece")));
    }
    if graph.without_lines > 0 {
        lines.push(format!("  {} of the file had no line", counted(graph.without_lines, "feature")));
    }
    for (kind, attributes) in [("edge", &graph.edge_attributes), ("vertex", &graph.vertex_attributes)] {
        if !attributes.is_empty() {
            lines.push(format!("  {kind} attributes: {}", attributes.names().take(30).collect::<Vec<_>>().join(", ")));
        }
    }
    lines.join("\n")
}
