//! Ids from the attributes that a script names.

use super::junctions::join_by_ids;
use super::{Choices, label};
use crate::base::{Result, fault};
use crate::graph::Parts;
use crate::graph::ids::whole;
use std::collections::HashSet;

fn labels(parts: &Parts, name: &str) -> Result<Vec<String>> {
    match parts.edge_attributes.get(name) {
        Some(cells) => Ok(cells.iter().map(|cell| label(cell).unwrap_or_default()).collect()),
        None => fault!("there is no edge attribute `{name}`").suggest(name, parts.edge_attributes.names()).into(),
    }
}

/// In results, an edge's own number must not pass for another's id.
fn mark_numbers_that_are_ids(parts: &mut Parts) {
    let taken: HashSet<u32> = parts.edges.iter().filter_map(|edge| whole(edge.id.as_deref()?).parse().ok()).collect();
    for at in 0..parts.edges.len() {
        let number = parts.edge_number(at);
        if parts.edges[at].id.is_none() && taken.contains(&number) {
            parts.edges[at].id = Some(format!("#{number}"));
        }
    }
}

pub fn apply(parts: &mut Parts, choices: &Choices) -> Result<()> {
    if let Some(name) = &choices.id {
        let ids = labels(parts, name)?;
        for (edge, id) in parts.edges.iter_mut().zip(ids) {
            edge.id = Some(id).filter(|id| !id.is_empty());
        }
    }
    mark_numbers_that_are_ids(parts);
    // Where the format names the vertices, or an edge list has taken these columns already, nothing is left to do.
    if let Some([from, to]) = &choices.ends
        && parts.vertices.iter().all(|vertex| vertex.id.is_none())
    {
        let from = labels(parts, from)?;
        let to = labels(parts, to)?;
        join_by_ids(parts, |edge| [from[edge].clone(), to[edge].clone()])?;
    }
    Ok(())
}
