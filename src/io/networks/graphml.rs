//! GraphML, as NetworkX and OSMnx write it.

use super::{Choices, number, property, stated_length, well_known_text};
use crate::base::{Result, fault};
use crate::graph::{Edge, Frame, Parts, Position, Vertex};
use roxmltree::{Document, Node};
use serde_json::{Map, Value};
use std::collections::HashMap;

struct Key<'a> {
    name: &'a str,
    is_text: bool,
}

struct Keys<'a> {
    by_id: HashMap<&'a str, Key<'a>>,
    /// The key, what it is for, and its default.
    defaults: Vec<(&'a str, &'a str, &'a str)>,
}

fn children<'a>(node: Node<'a, 'a>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| child.tag_name().name() == tag)
}

impl<'a> Keys<'a> {
    fn new(root: Node<'a, 'a>) -> Self {
        let mut keys = Self { by_id: HashMap::new(), defaults: Vec::new() };
        for key in children(root, "key") {
            let id = key.attribute("id").unwrap_or_default();
            keys.by_id.insert(
                id,
                Key {
                    name: key.attribute("attr.name").unwrap_or(id),
                    is_text: matches!(key.attribute("attr.type"), None | Some("string")),
                },
            );
            keys.defaults.extend(
                children(key, "default")
                    .filter_map(|default| Some((id, key.attribute("for").unwrap_or("all"), default.text()?))),
            );
        }
        keys
    }

    fn data(&self, node: Node<'a, 'a>) -> Map<String, Value> {
        let defaults = self
            .defaults
            .iter()
            .filter(|(_, domain, _)| [node.tag_name().name(), "all"].contains(domain))
            .map(|&(id, _, text)| (id, text));
        let entry = |(id, text): (&str, &str)| {
            let (key, text) = (self.by_id.get(id)?, Value::from(text.trim()));
            Some((
                key.name.to_string(),
                number(&text).filter(|_| !key.is_text).map_or(text, super::super::table_out::json_number),
            ))
        };
        defaults
            .chain(children(node, "data").filter_map(|data| Some((data.attribute("key")?, data.text()?))))
            .filter_map(entry)
            .collect()
    }
}

fn position(data: &Map<String, Value>, names: [&str; 2]) -> Option<Position> {
    let coordinate = |name: &str| property(data, name).and_then(number);
    Some([coordinate(names[0])?, coordinate(names[1])?, coordinate("z").unwrap_or(0.0)])
}

pub fn read(text: &str, file: &str, choices: &Choices) -> Result<Parts> {
    let document = Document::parse(text).map_err(|error| fault!("{file} is not XML: {error}"))?;
    let graphs: Vec<Node> = document.descendants().filter(|node| node.tag_name().name() == "graph").collect();
    let &[graph] = &graphs[..] else {
        return Err(fault!("{file} holds {} graphs; Kirch reads GraphML with one", graphs.len()));
    };
    if children(graph, "hyperedge").next().is_some() {
        return Err(fault!("{file} has hyperedges, which are not part of a network"));
    }
    let keys = Keys::new(document.root_element());
    let place = |node: Node| format!("{file}, line {}", document.text_pos_at(node.range().start).row);
    let crs = keys.data(graph).get("crs").and_then(Value::as_str).map(String::from);
    let mut parts = Parts { crs, ..Parts::default() };
    let mut vertex_of = HashMap::new();
    for node in children(graph, "node") {
        let (id, data) =
            (node.attribute("id").ok_or_else(|| fault!("{}: this node has no id", place(node)))?, keys.data(node));
        if vertex_of.insert(id, parts.vertices.len() as u32).is_some() {
            return Err(fault!("{}: there are two nodes `{id}`", place(node)));
        }
        let in_degrees = position(&data, ["lon", "lat"]).filter(|_| !data.contains_key("x"));
        parts.frame = if in_degrees.is_some() { Frame::Geographic } else { parts.frame };
        parts.vertices.push(Vertex { id: Some(id.into()), position: position(&data, ["x", "y"]).or(in_degrees) });
        data.into_iter().for_each(|(name, value)| parts.vertex_attributes.set(parts.vertices.len() - 1, &name, value));
    }

    // In a directed graph, a two-way street is stored once for each direction.
    let mut unpaired: HashMap<[u32; 2], Vec<usize>> = HashMap::new();
    for node in children(graph, "edge") {
        let mut data = keys.data(node);
        let edge =
            read_edge(&mut parts, node, &mut data, &vertex_of, choices).map_err(|fault| fault.within(place(node)))?;
        let is_directed = node
            .attribute("directed")
            .map_or(graph.attribute("edgedefault") == Some("directed"), |directed| directed == "true");
        if is_directed && data.get("oneway").and_then(number) != Some(1.0) {
            let waiting = unpaired.entry([edge.ends[1], edge.ends[0]]).or_default();
            if let Some(twin) = waiting.iter().position(|&other| is_reverse(&parts.edges[other], &edge)) {
                waiting.swap_remove(twin);
                continue;
            }
            unpaired.entry(edge.ends).or_default().push(parts.edges.len());
        }
        data.into_iter().for_each(|(name, value)| parts.edge_attributes.set(parts.edges.len(), &name, value));
        parts.edges.push(edge);
    }
    // OSMnx's edge ids only number the parallel edges of a pair.
    if parts.edges.iter().map(|edge| &edge.id).collect::<std::collections::HashSet<_>>().len() < parts.edges.len() {
        for edge in &mut parts.edges {
            let [from, to] = edge.ends.map(|end| parts.vertices[end as usize].id.clone().unwrap_or_default());
            edge.id = edge.id.take().map(|id| format!("{from}-{to}-{id}"));
        }
    }
    Ok(parts)
}

fn read_edge(
    parts: &mut Parts,
    node: Node,
    data: &mut Map<String, Value>,
    vertex_of: &HashMap<&str, u32>,
    choices: &Choices,
) -> Result<Edge> {
    let end = |side: &str| {
        let id = node.attribute(side).unwrap_or_default();
        vertex_of.get(id).copied().ok_or_else(|| fault!("this edge's {side} `{id}` is not a node"))
    };
    let ends = [end("source")?, end("target")?];
    let mut path = data
        .shift_remove("geometry")
        .and_then(|geometry| geometry.as_str().map(well_known_text))
        .transpose()?
        .unwrap_or_default();
    // The drawing of an undirected edge may run either way.
    if let (Some(source), [first, .., last]) = (parts.vertices[ends[0] as usize].position, &path[..])
        && parts.frame.distance(source, *last) < parts.frame.distance(source, *first)
    {
        path.reverse();
    }
    for (end, position) in ends.iter().zip([path.first(), path.last()]) {
        let known = &mut parts.vertices[*end as usize].position;
        *known = known.or(position.copied());
    }
    let is_drawn = ends.iter().all(|&end| parts.vertices[end as usize].position.is_some());
    let length = stated_length(property(data, choices.length()).or(property(data, "weight").filter(|_| !is_drawn)))?;
    let edge = parts.edge(ends, path.get(1..path.len().max(2) - 1).unwrap_or_default(), length)?;
    Ok(Edge { id: node.attribute("id").map(String::from), ..edge })
}

fn is_reverse(a: &Edge, b: &Edge) -> bool {
    let near = |p: &Position, q: &Position| (0..3).all(|axis| (p[axis] - q[axis]).abs() <= 1e-9 * p[axis].abs());
    (a.length - b.length).abs() <= 1e-4 * a.length
        && a.path.len() == b.path.len()
        && a.path.iter().zip(b.path.iter().rev()).all(|(p, q)| near(p, q))
}
