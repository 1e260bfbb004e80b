//! Finding vertices and edges by the user's ids, or by Kirch's own numbers where they have none.

use super::{Graph, Parts};
use crate::base::{Fault, Result, fault};
use std::collections::HashMap;

/// What a script asks for.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub label: &'a str,
    /// Only a number can mean one of Kirch's own.
    pub is_number: bool,
    /// As the user wrote it, and not made from a number.
    pub is_spelled: bool,
}

impl<'a> Wanted<'a> {
    pub fn text(label: &'a str) -> Self {
        Self { label, is_number: false, is_spelled: true }
    }
}

/// Without the ".0" that pandas and spreadsheets put after a whole number.
pub fn whole(id: &str) -> &str {
    let Some((digits, fraction)) = id.split_once('.') else { return id };
    let unsigned = digits.strip_prefix('-').unwrap_or(digits);
    let is_whole = !unsigned.is_empty()
        && unsigned.bytes().all(|byte| byte.is_ascii_digit())
        && fraction.bytes().all(|byte| byte == b'0');
    if is_whole { digits } else { id }
}

#[derive(Default)]
pub(super) struct Index {
    by_id: HashMap<String, Vec<u32>>,
    by_whole_id: HashMap<String, Vec<u32>>,
    by_number: HashMap<u32, Vec<u32>>,
    /// Ids such as `007` and `1.10`, by the usual spelling of their numbers.
    respelled: HashMap<String, String>,
}

impl Index {
    fn add(&mut self, id: Option<&str>, number: u32, at: u32) {
        let Some(id) = id else {
            self.by_number.entry(number).or_default().push(at);
            return;
        };
        self.by_id.entry(id.into()).or_default().push(at);
        if let Some(usual) = id.parse::<f64>().ok().map(|number| number.to_string()).filter(|usual| usual != whole(id))
        {
            self.respelled.insert(usual, id.into());
        }
        if whole(id) != id {
            self.by_whole_id.entry(whole(id).into()).or_default().push(at);
        }
    }

    fn numbered(&self, label: &str) -> Option<&Vec<u32>> {
        self.by_number.get(&whole(label).parse().ok()?)
    }

    fn find(&self, wanted: Wanted) -> Option<&[u32]> {
        let label = wanted.label;
        let by_id = self.by_id.get(label).or_else(|| self.by_id.get(whole(label)));
        let found = by_id.or_else(|| self.by_whole_id.get(whole(label)));
        found.or_else(|| self.numbered(label).filter(|_| wanted.is_number)).map(Vec::as_slice)
    }

    fn require_clear(&self, wanted: Wanted) -> Result<()> {
        match self.respelled.get(wanted.label).filter(|_| !wanted.is_spelled) {
            Some(other) => fault!("the number {} does not say whether the id `{other}` is meant", wanted.label)
                .hint("give ids as text: in quotes, or with `texts(T, \"column\")`")
                .into(),
            None => Ok(()),
        }
    }

    fn missing(&self, noun: &str, label: &str, arguments: &str) -> Fault {
        if self.numbered(label).is_none() && !self.by_id.is_empty() {
            return fault!("the graph has no {noun} `{label}`").suggest(label, self.by_id.keys());
        }
        let count = self.by_number.len();
        fault!("no {noun} has the id `{label}`").hint(format!(
            "the file gave {count} of them no id, so Kirch has numbered those from 1. Ask with a number, not a text, \
             or tell `read_graph` which attributes hold the ids: {arguments}"
        ))
    }
}

/// A vertex that was merged into another, and still finds it.
#[derive(Clone)]
pub struct Alias {
    pub id: Option<String>,
    pub number: u32,
    pub vertex: u32,
}

impl Parts {
    pub fn vertex_number(&self, vertex: usize) -> u32 {
        self.vertex_numbers.get(vertex).copied().unwrap_or(vertex as u32 + 1)
    }

    pub fn edge_number(&self, edge: usize) -> u32 {
        self.edge_numbers.get(edge).copied().unwrap_or(edge as u32 + 1)
    }

    /// A vertex's id, or its number if it has none.
    pub fn vertex_label(&self, vertex: usize) -> String {
        self.vertices[vertex].id.clone().unwrap_or_else(|| self.vertex_number(vertex).to_string())
    }

    pub fn edge_label(&self, edge: usize) -> String {
        self.edges[edge].id.clone().unwrap_or_else(|| self.edge_number(edge).to_string())
    }
}

impl Graph {
    fn vertex_index(&self) -> &Index {
        self.vertex_ids.get_or_init(|| {
            let mut index = Index::default();
            for (at, vertex) in self.vertices.iter().enumerate() {
                index.add(vertex.id.as_deref(), self.vertex_number(at), at as u32);
            }
            for alias in &self.aliases {
                index.add(alias.id.as_deref(), alias.number, alias.vertex);
            }
            index
        })
    }

    fn edge_index(&self) -> &Index {
        self.edge_ids.get_or_init(|| {
            let mut index = Index::default();
            for (at, edge) in self.edges.iter().enumerate() {
                index.add(edge.id.as_deref(), self.edge_number(at), at as u32);
            }
            index
        })
    }

    pub fn vertex_named(&self, wanted: Wanted) -> Result<u32> {
        let index = self.vertex_index();
        index.require_clear(wanted)?;
        match index.find(wanted) {
            Some(vertices) => Ok(vertices[0]),
            None => Err(index.missing("vertex", wanted.label, "`from = \"NAME\", to = \"NAME\"`")),
        }
    }

    pub fn has_edge(&self, wanted: Wanted) -> bool {
        self.edge_index().find(wanted).is_some()
    }

    pub fn edge_named(&self, wanted: Wanted) -> Result<u32> {
        let index = self.edge_index();
        index.require_clear(wanted)?;
        match index.find(wanted) {
            Some(&[edge]) => Ok(edge),
            Some(edges) => fault!("{} edges have the id `{}`", edges.len(), wanted.label)
                .hint("pick one with `edges(G)[i]`. If the edge was split, take `s = point(...)` on the graph as it was read, and then `locate(G, x(s), y(s))`")
                .into(),
            None => Err(index.missing("edge", wanted.label, "`id = \"NAME\"`")),
        }
    }
}
