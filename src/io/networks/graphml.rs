//! GraphML, as NetworkX and OSMnx write it.

use super::{Choices, label, number, property, stated_length, wkt};
use crate::base::text::counted;
use crate::base::{Result, fault};
use crate::graph::{Edge, Frame, Parts, Position, Vertex};
use roxmltree::{Document, Node, ParsingOptions};
use serde_json::{Map, Value};
use std::collections::{BTreeSet, HashMap};

struct Key<'a> {
    name: &'a str,
    is_text: bool,
}

struct Keys<'a> {
    by_id: HashMap<&'a str, Key<'a>>,
    /// The key, what it is for, and its default.
    defaults: Vec<(&'a str, &'a str, &'a str)>,
}

/// A directed edge whose opposite may still come.
struct Unpaired {
    edge: usize,
    data: Map<String, Value>,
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
            let value = match text.as_str().and_then(|digits| digits.parse::<i64>().ok()) {
                _ if key.is_text => text,
                // A `long` may have more digits than a double.
                Some(whole) => whole.into(),
                None => number(&text).map_or(text, super::super::table_out::json_number),
            };
            Some((key.name.to_string(), value))
        };
        defaults
            .chain(children(node, "data").filter_map(|data| Some((data.attribute("key")?, data.text()?))))
            .filter_map(entry)
            .collect()
    }
}

const FLAT: [&[&str]; 2] = [&["x", "easting"], &["y", "northing"]];
const DEGREES: [&[&str]; 2] = [&["lon", "longitude", "lng", "long"], &["lat", "latitude"]];
/// What OSMnx stores differently for the two directions of one street.
const OF_DIRECTION: [&str; 5] = ["reversed", "bearing", "grade", "key", "length"];

fn position(data: &Map<String, Value>, axes: [&[&str]; 2]) -> Option<Position> {
    let coordinate = |names: &[&str]| names.iter().find_map(|name| property(data, name).and_then(number));
    Some([coordinate(axes[0])?, coordinate(axes[1])?, coordinate(&["z"]).unwrap_or(0.0)])
}

/// OSMnx writes the ways that it merged into one street as a list, in any order.
fn is_same(a: &Value, b: &Value) -> bool {
    let items = |value: &Value| {
        let list = value.as_str()?.strip_prefix('[')?.strip_suffix(']')?;
        Some(list.split(',').map(|item| item.trim().to_string()).collect::<BTreeSet<_>>())
    };
    a == b || items(a).is_some_and(|list| Some(list) == items(b))
}

fn are_alike(a: &Map<String, Value>, b: &Map<String, Value>) -> bool {
    let agree = |name: &String| a.get(name).zip(b.get(name)).is_some_and(|(a, b)| is_same(a, b));
    a.keys().chain(b.keys()).all(|name| OF_DIRECTION.contains(&name.as_str()) || agree(name))
}

pub fn read(text: &str, file: &str, choices: &Choices) -> Result<Parts> {
    let document = Document::parse_with_options(text, ParsingOptions { allow_dtd: true, ..Default::default() })
        .map_err(|error| fault!("{file} is not XML: {error}"))?;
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
        let flat = position(&data, FLAT);
        let in_degrees = position(&data, DEGREES).filter(|_| flat.is_none());
        parts.frame = if in_degrees.is_some() { Frame::Geographic } else { parts.frame };
        parts.vertices.push(Vertex { id: Some(id.into()), position: flat.or(in_degrees) });
        data.into_iter().for_each(|(name, value)| parts.vertex_attributes.set(parts.vertices.len() - 1, &name, value));
    }

    // In a directed graph, a two-way street is stored once for each direction.
    let mut unpaired: HashMap<[u32; 2], Vec<Unpaired>> = HashMap::new();
    let mut merged = 0;
    for node in children(graph, "edge") {
        let mut data = keys.data(node);
        let edge =
            read_edge(&mut parts, node, &mut data, &vertex_of, choices).map_err(|fault| fault.within(place(node)))?;
        let is_directed = node
            .attribute("directed")
            .map_or(graph.attribute("edgedefault") == Some("directed"), |directed| directed == "true");
        if is_directed && data.get("oneway").and_then(number) != Some(1.0) {
            let waiting = unpaired.entry([edge.ends[1], edge.ends[0]]).or_default();
            let is_twin =
                |other: &Unpaired| is_reverse(&parts.edges[other.edge], &edge) && are_alike(&other.data, &data);
            if let Some(twin) = waiting.iter().position(is_twin) {
                waiting.swap_remove(twin);
                merged += 1;
                continue;
            }
            unpaired.entry(edge.ends).or_default().push(Unpaired { edge: parts.edges.len(), data: data.clone() });
        }
        data.into_iter().for_each(|(name, value)| parts.edge_attributes.set(parts.edges.len(), &name, value));
        parts.edges.push(edge);
    }
    if merged > 0 {
        parts.remarks.push(format!("{} stored once for each direction, and taken as one", counted(merged, "edge")));
    }
    // OSMnx's edge ids only number the parallel edges of a pair.
    let ids: Vec<&String> = parts.edges.iter().flat_map(|edge| &edge.id).collect();
    if ids.iter().collect::<BTreeSet<_>>().len() < ids.len() && parts.edge_attributes.get("id").is_none() {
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
    let geometry = data.shift_remove("geometry");
    let drawing = geometry.as_ref().and_then(Value::as_str).map(wkt::parse).transpose()?.unwrap_or_default();
    let mut path = drawing.lines.concat();
    for position in path.iter_mut().filter(|position| position[2].is_nan()) {
        position[2] = 0.0;
    }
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
    // NetworkX writes an `id` as data, and fills the XML's own with the edge's place among parallel ones.
    let id = property(data, "id").and_then(label).or(node.attribute("id").map(String::from));
    Ok(Edge { id, ..edge })
}

fn is_reverse(a: &Edge, b: &Edge) -> bool {
    let near = |p: &Position, q: &Position| (0..3).all(|axis| (p[axis] - q[axis]).abs() <= 1e-9 * p[axis].abs());
    (a.length - b.length).abs() <= 1e-4 * a.length
        && a.path.len() == b.path.len()
        && a.path.iter().zip(b.path.iter().rev()).all(|(p, q)| near(p, q))
}
