//! Changes of topology. Only the contraction of zero-length pieces happens unasked.

use super::frame::straight;
use super::ids::Alias;
use super::locate::Locator;
use super::survey::{UnionFind, crossings, near_misses};
use super::{Edge, Graph, Parts, Place, Vertex};
use crate::base::{Result, fault};
use rstar::RTree;
use rstar::primitives::GeomWithData;
use std::collections::BTreeMap;

/// Keeps the given edges, and one vertex for each set that `keep_vertex` accepts.
fn rebuild(mut parts: Parts, edges: Vec<usize>, mut sets: UnionFind, keep_vertex: impl Fn(usize) -> bool) -> Parts {
    let count = parts.vertices.len();
    let kept: Vec<usize> = (0..count).filter(|&at| sets.root(at as u32) == at as u32 && keep_vertex(at)).collect();
    let mut number = vec![0; count];
    kept.iter().enumerate().for_each(|(new, &old)| number[old] = new as u32);
    parts.vertex_attributes = parts.vertex_attributes.select(&kept);
    parts.edge_attributes = parts.edge_attributes.select(&edges);
    for at in 0..count {
        if sets.root(at as u32) != at as u32 {
            let id = parts.vertices[at].id.clone();
            parts.aliases.push(Alias { id, number: parts.vertex_number(at), vertex: at as u32 });
        }
    }
    parts.aliases.retain(|alias| keep_vertex(sets.root(alias.vertex) as usize));
    for alias in &mut parts.aliases {
        alias.vertex = number[sets.root(alias.vertex) as usize];
    }
    // Scripts ask by Kirch's numbers, so those must not shift.
    parts.vertex_numbers = kept.iter().map(|&at| parts.vertex_number(at)).collect();
    parts.edge_numbers = edges.iter().map(|&at| parts.edge_number(at)).collect();
    parts.vertices = kept.iter().map(|&at| parts.vertices[at].clone()).collect();
    let renumbered = |at: usize| {
        let edge = &parts.edges[at];
        Edge { ends: edge.ends.map(|end| number[sets.root(end) as usize]), ..edge.clone() }
    };
    parts.edges = edges.into_iter().map(renumbered).collect();
    parts
}

pub(super) fn contract_zero_lengths(mut parts: Parts) -> Parts {
    let (zero, kept): (Vec<usize>, _) = (0..parts.edges.len()).partition(|&at| parts.edges[at].length == 0.0);
    if zero.is_empty() {
        return parts;
    }
    let mut sets = UnionFind::new(parts.vertices.len());
    zero.iter().for_each(|&at| sets.join(parts.edges[at].ends[0], parts.edges[at].ends[1]));
    // A vertex that only zero-length pieces touched goes with them.
    let mut keep = vec![true; parts.vertices.len()];
    for (edges, verdict) in [(&zero, false), (&kept, true)] {
        edges.iter().flat_map(|&at| parts.edges[at].ends).for_each(|end| keep[sets.root(end) as usize] = verdict);
    }
    parts.zero_length_pieces += zero.len();
    rebuild(parts, kept, sets, |vertex| keep[vertex])
}

pub fn keep_components(graph: &Graph, wanted: &[usize]) -> Result<Graph> {
    let mut keep = vec![false; graph.component_count];
    for &component in wanted {
        let count = graph.component_count;
        *keep
            .get_mut(component)
            .ok_or_else(|| fault!("there is no component {}: the graph has {count}", component + 1))? = true;
    }
    let kept_vertex = |vertex: usize| keep[graph.component[vertex] as usize];
    let (kept, dropped): (Vec<usize>, _) =
        (0..graph.edges.len()).partition(|&at| kept_vertex(graph.edges[at].ends[0] as usize));
    let mut parts = graph.parts.clone();
    parts.left_out.extend(dropped.iter().map(|&at| graph.edges[at].path.clone()));
    Graph::new(rebuild(parts, kept, UnionFind::new(graph.vertices.len()), kept_vertex))
}

/// Makes each pair of places one vertex, splitting edges where needed.
fn weld(graph: &Graph, pairs: &[[Place; 2]]) -> Result<Graph> {
    let mut parts = graph.parts.clone();
    let mut cuts: BTreeMap<u32, Vec<(f64, u32)>> = BTreeMap::new();
    let mut vertex_at = |place: Place| match place {
        Place::Edge(edge, along) => {
            let (known, length) = (cuts.entry(edge).or_default(), graph.edges[edge as usize].length);
            if let Some(&(_, vertex)) = known.iter().find(|(other, _)| (other - along).abs() <= 1e-9 * length) {
                return vertex;
            }
            let id = format!("{}@{}", graph.edge_label(edge as usize), known.len() + 1);
            known.push((along, parts.vertices.len() as u32));
            parts.vertices.push(Vertex { id: Some(id), position: graph.position(place) });
            parts.vertices.len() as u32 - 1
        }
        Place::Vertex(vertex) => vertex,
        Place::Plane(_) => unreachable!("a graph has no plane places"),
    };
    let pairs: Vec<[u32; 2]> = pairs.iter().map(|pair| pair.map(&mut vertex_at)).collect();
    let mut sources: Vec<usize> = (0..graph.edges.len()).collect();
    for (at, mut cuts) in cuts {
        let edge = &graph.edges[at as usize];
        cuts.extend([(0.0, edge.ends[0]), (edge.length, edge.ends[1])]);
        cuts.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (index, pair) in cuts.windows(2).enumerate() {
            let [(from, start), (to, end)] = [pair[0], pair[1]];
            let mut piece = Edge::new(
                graph.frame,
                [start, end],
                edge.stretch(from / edge.length, to / edge.length),
                Some(to - from),
            );
            piece.id = edge.id.clone();
            if index == 0 {
                parts.edges[at as usize] = piece;
            } else {
                parts.edges.push(piece);
                sources.push(at as usize);
            }
        }
        for name in graph.vertex_attributes.names() {
            let cells = graph.vertex_attributes.get(name).unwrap_or_default();
            if let [Some(first), Some(last)] = edge.ends.map(|end| cells.get(end as usize)?.as_f64()) {
                for &(along, vertex) in &cuts[1..cuts.len() - 1] {
                    let value = first + (last - first) * along / edge.length;
                    parts.vertex_attributes.set(vertex as usize, name, value.into());
                }
            }
        }
    }
    parts.edge_attributes = parts.edge_attributes.select(&sources);
    parts.edge_numbers = sources.iter().map(|&at| graph.edge_number(at)).collect();
    let mut sets = UnionFind::new(parts.vertices.len());
    pairs.iter().for_each(|&[a, b]| sets.join(a, b));
    Graph::new(rebuild(parts, (0..sources.len()).collect(), sets, |_| true))
}

pub fn join_crossings(graph: &Graph) -> Result<Graph> {
    let found = crossings(graph, &Locator::new(graph, true)?);
    let pairs = found.iter().map(|&[a, b]| Ok([graph.place(a.0, a.1)?, graph.place(b.0, b.1)?]));
    weld(graph, &pairs.collect::<Result<Vec<_>>>()?)
}

pub struct Merged {
    pub graph: Graph,
    /// Vertices that went into others.
    pub vertices: usize,
    /// Dead ends that were joined to an edge.
    pub dead_ends: usize,
    /// The widest gap that was closed, and the vertex at it.
    pub widest: Option<(f64, String)>,
}

/// Merges vertices that are within `tolerance` and not already that close along an edge, then joins the dead
/// ends that stop just short of an edge. Lengths stay as they are.
pub fn merge_ends(graph: &Graph, tolerance: f64) -> Result<Merged> {
    let locator = Locator::new(graph, true)?;
    let placed = graph
        .vertices
        .iter()
        .enumerate()
        .filter_map(|(at, vertex)| Some((locator.project(vertex.position?), at as u32)));
    let tree = RTree::bulk_load(placed.map(|(position, at)| GeomWithData::new(position, at)).collect());
    let mut linked = UnionFind::new(graph.vertices.len());
    graph
        .edges
        .iter()
        .filter(|edge| edge.length <= 2.0 * tolerance)
        .for_each(|edge| linked.join(edge.ends[0], edge.ends[1]));
    let mut near = Vec::new();
    for a in tree.iter() {
        let others =
            tree.nearest_neighbor_iter(*a.geom()).take(32).map(|b| (straight(*a.geom(), *b.geom()), a.data, b.data));
        near.extend(others.take_while(|&(gap, ..)| gap <= tolerance).filter(|(_, a, b)| a != b));
    }
    near.sort_by(|a, b| a.0.total_cmp(&b.0).then((a.1, a.2).cmp(&(b.1, b.2))));
    let mut pairs = Vec::new();
    let mut widest = None;
    for (gap, a, b) in near {
        if linked.root(a) != linked.root(b) {
            widest = Some((gap, graph.vertex_label(a as usize)));
            linked.join(a, b);
            pairs.push([Place::Vertex(a), Place::Vertex(b)]);
        }
    }
    let merged = weld(graph, &pairs)?;
    let misses = near_misses(&merged, &Locator::new(&merged, true)?, tolerance);
    let mut joins = Vec::new();
    for miss in &misses {
        joins.push([Place::Vertex(miss.end), merged.place(miss.edge, miss.along)?]);
        if widest.as_ref().is_none_or(|(gap, _)| miss.gap > *gap) {
            widest = Some((miss.gap, merged.vertex_label(miss.end as usize)));
        }
    }
    Ok(Merged { graph: weld(&merged, &joins)?, vertices: pairs.len(), dead_ends: joins.len(), widest })
}
