//! SWC neuron morphologies: a line for each point, with its id, type, x, y, z, radius and parent.

use super::Choices;
use crate::base::{Result, fault};
use crate::graph::ids::whole;
use crate::graph::survey::UnionFind;
use crate::graph::system::FLAT;
use crate::graph::{Parts, Vertex};
use crate::io::table_out::json_number;
use std::collections::HashMap;

pub fn read(text: &str, file: &str, _: &Choices) -> Result<Parts> {
    let (mut parts, mut vertex_of, mut links) = (Parts::default(), HashMap::new(), Vec::new());
    for (line, content) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        let words: Vec<&str> = content.split('#').next().unwrap_or_default().split_whitespace().collect();
        if words.is_empty() {
            continue;
        }
        let number = |word: &&str| {
            word.parse()
                .ok()
                .filter(|value: &f64| value.is_finite())
                .ok_or_else(|| fault!("{file}, line {line}: \"{word}\" is not a number"))
        };
        let [id, kind, x, y, z, radius, parent] = words.iter().take(7).map(number).collect::<Result<Vec<f64>>>()?[..]
        else {
            return Err(fault!(
                "{file}, line {line}: expected id, type, x, y, z, radius and parent, found {} values",
                words.len()
            ));
        };
        // Connectomes have ids of more digits than a double holds.
        let whole_number = |word: &str, value: f64| {
            let rounded = (value.fract() == 0.0 && value.abs() < 1e15).then_some(value as i128);
            let parsed = whole(word).parse().ok().or(rounded);
            parsed.ok_or_else(|| fault!("{file}, line {line}: id, type and parent must be whole numbers"))
        };
        let id = whole_number(words[0], id)?;
        let parent = whole_number(words[6], parent)?;
        whole_number(words[1], kind)?;
        let at = parts.vertices.len();
        if vertex_of.insert(id, at as u32).is_some() {
            return Err(fault!("{file}, line {line}: there are two points {id}"));
        }
        parts.vertices.push(Vertex { id: Some(id.to_string()), position: Some([x, y, z]) });
        parts.vertex_attributes.set(at, "radius", radius.into());
        parts.vertex_attributes.set(at, "type", json_number(kind));
        links.push((line, parent, kind));
    }
    let mut trees = UnionFind::new(links.len());
    for (child, (line, parent, kind)) in (0..).zip(links) {
        let parent = match vertex_of.get(&parent) {
            Some(&vertex) if parent >= 0 => vertex,
            _ if parent <= 0 => continue,
            _ => return Err(fault!("{file}, line {line}: the parent {parent} is not in the file")),
        };
        if trees.root(parent) == trees.root(child) {
            return Err(fault!("{file}, line {line}: this point is its own ancestor"));
        }
        trees.join(parent, child);
        // A segment has the type and the id of the point that it leads to.
        parts.edge_attributes.set(parts.edges.len(), "type", json_number(kind));
        let id = parts.vertices[child as usize].id.clone();
        parts.connect([parent, child], &[], None)?.id = id;
    }
    // A cell is no place on Earth.
    Ok(Parts { crs: Some(FLAT.into()), ..parts })
}
