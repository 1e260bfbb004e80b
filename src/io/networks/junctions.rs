//! Junctions by the ids that a file gives the ends of its lines.

use crate::base::text::{counted, digits};
use crate::base::{Result, fault};
use crate::graph::ids::whole;
use crate::graph::{Edge, Parts, Position, Vertex};
use std::collections::HashMap;
use std::ops::Range;

/// Ends with one id may be this share of the mean line apart: real drawings do not always snap.
const WIDEST_GAP: f64 = 0.1;

/// Gives each id one vertex, however it is spelled.
#[derive(Default)]
pub struct Ids {
    index_of: HashMap<String, u32>,
    pub vertices: Vec<Vertex>,
    /// Two spellings of one id.
    respelled: HashMap<u32, String>,
}

impl Ids {
    pub fn vertex(&mut self, id: &str) -> Result<u32> {
        if id.is_empty() {
            return Err(fault!("an end of the edge is missing"));
        }
        let vertex = *self.index_of.entry(whole(id).into()).or_insert(self.vertices.len() as u32);
        match self.vertices.get(vertex as usize) {
            None => self.vertices.push(Vertex { id: Some(id.into()), position: None }),
            Some(known) if known.id.as_deref() != Some(id) => drop(self.respelled.insert(vertex, id.into())),
            Some(_) => {}
        }
        Ok(vertex)
    }

    pub fn finish(mut self, parts: &mut Parts) {
        if let Some((&vertex, other)) = self.respelled.iter().min() {
            let first = self.vertices[vertex as usize].id.clone().unwrap_or_default();
            let ids = counted(self.respelled.len(), "id");
            parts.remarks.push(format!("{ids} with two spellings, such as {first} and {other}, each taken as one"));
        }
        for &vertex in self.respelled.keys() {
            let id = &mut self.vertices[vertex as usize].id;
            *id = id.as_deref().map(|id| whole(id).into());
        }
        parts.vertices = self.vertices;
    }
}

/// The edges of one row or feature, and the vertices that its ids name.
struct Line {
    edges: Range<usize>,
    ends: [u32; 2],
    tips: [Position; 2],
}

fn reverse(edges: &mut [Edge]) {
    edges.reverse();
    for edge in edges {
        edge.ends.reverse();
        edge.path.reverse();
        edge.marks = edge.marks.iter().rev().map(|mark| 1.0 - mark).collect();
    }
}

/// A line may be drawn from its `to` to its `from`; the lines that it meets tell.
fn orient(parts: &mut Parts, lines: &mut [Line], vertices: usize) {
    let mut meeting = vec![Vec::new(); vertices];
    for (at, line) in lines.iter().enumerate() {
        for end in line.ends {
            meeting[end as usize].push(at);
        }
    }
    let mut turned = 0;
    for at in 0..lines.len() {
        let gap = |end: u32, tip: Position| {
            let others = meeting[end as usize].iter().filter(|&&other| other != at).take(8);
            let nearest = |&other: &usize| {
                let [first, last] = lines[other].tips.map(|theirs| parts.frame.distance(tip, theirs));
                first.min(last)
            };
            others.map(nearest).sum::<f64>()
        };
        let Line { ends: [from, to], tips: [first, last], .. } = lines[at];
        if gap(from, last) + gap(to, first) < gap(from, first) + gap(to, last) {
            reverse(&mut parts.edges[lines[at].edges.clone()]);
            lines[at].tips.reverse();
            turned += 1;
        }
    }
    if turned > 0 {
        parts.remarks.push(format!("{} turned, to run from `from` to `to`", counted(turned, "line")));
    }
}

/// Joins drawn edges where their ids say, whatever their positions suggest. `ids` gives an edge's `from` and `to`.
pub fn join_by_ids(parts: &mut Parts, ids: impl Fn(usize) -> [String; 2]) -> Result<()> {
    let mut named = Ids::default();
    let mut lines: Vec<Line> = Vec::new();
    for (at, edge) in parts.edges.iter().enumerate() {
        let last = edge.path[edge.path.len() - 1];
        match lines.last_mut() {
            Some(line) if parts.edge_number(line.edges.start) == parts.edge_number(at) => {
                line.edges.end += 1;
                line.tips[1] = last;
            }
            _ => {
                let [from, to] = ids(at).map(|id| named.vertex(&id));
                let place = |fault: crate::base::Fault| fault.within(format_args!("edge `{}`", parts.edge_label(at)));
                let ends = [from.map_err(place)?, to.map_err(place)?];
                lines.push(Line { edges: at..at + 1, ends, tips: [edge.path[0], last] });
            }
        }
    }
    orient(parts, &mut lines, named.vertices.len());
    let span = |line: &Line| parts.frame.distance(line.tips[0], line.tips[1]);
    let widest_gap = WIDEST_GAP * lines.iter().map(span).sum::<f64>() / lines.len() as f64;
    for line in &lines {
        for (end, tip) in line.ends.into_iter().zip(line.tips) {
            let vertex = &mut named.vertices[end as usize];
            let gap = parts.frame.distance(*vertex.position.get_or_insert(tip), tip);
            if gap > widest_gap {
                let id = vertex.id.clone().unwrap_or_default();
                let edge = parts.edge_label(line.edges.start);
                let gap = digits(gap, 3);
                return Err(fault!(
                    "vertex `{id}` is at two positions: edge `{edge}` puts it {gap} from an earlier one"
                ));
            }
        }
        // The parts of a multi-line meet by position between its two ids.
        let label = parts.edge_label(line.edges.start);
        let mut inner_vertices = HashMap::new();
        let first = parts.edges[line.edges.start].ends[0];
        let last = parts.edges[line.edges.end - 1].ends[1];
        for edge in &mut parts.edges[line.edges.clone()] {
            for (side, end) in edge.ends.iter_mut().enumerate() {
                let inner = inner_vertices.len() + 1;
                *end = match (*end == first, *end == last) {
                    (true, true) => line.ends[side],
                    (true, false) => line.ends[0],
                    (false, true) => line.ends[1],
                    (false, false) => *inner_vertices.entry(*end).or_insert_with(|| {
                        let id = Some(format!("{label}@{inner}"));
                        named.vertices.push(Vertex { id, position: parts.vertices[*end as usize].position });
                        named.vertices.len() as u32 - 1
                    }),
                };
            }
        }
    }
    named.finish(parts);
    Ok(())
}
