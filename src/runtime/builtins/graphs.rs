//! Making, reading and changing graphs.

use super::super::evaluate::{chosen, positions};
use super::super::value::Edges;
use super::placing::{by_id, coordinates, locate, point, tell};
use super::{Builtin, Call, Value, builtin};
use crate::base::text::{counted, digits, number};
use crate::base::{Result, fault, limits};
use crate::graph::{Attributes, Frame, Graph, Parts, Place, Vertex, tidy};
use crate::io::networks;
use crate::io::table::Column;
use crate::ir::{Formula, Term};
use crate::lower::{Domain, Points, Quantity, Shape};
use std::sync::Arc;

pub const BUILTINS: &[Builtin] = &[
    builtin(
        "read_graph(path: text, coordinates: text = auto, length: text = auto, layer: text = auto, id: text = auto, from: text = auto, to: text = auto, encoding: text = auto) -> graph",
        "Reads lines from GeoJSON, a shapefile or a GeoPackage's `layer`, or GraphML, SWC or a CSV edge list. Longitude and latitude give lengths in metres. `coordinates` overrides what the file says they are: \"degrees\", \"flat\", or a system such as \"EPSG:25832\". `length` names the attribute that holds the lengths, or is \"drawn\". `id` names the one with the edges' ids, and `from` and `to` those with the ids of their ends.",
        read_graph,
    ),
    builtin(
        "network(from: vector, to: vector, length: number|vector = auto, x: number|vector = auto, y: number|vector = auto, names: texts = auto) -> graph",
        "A graph from its edges' ends, which number the vertices from 1. `x` and `y` place the vertices, and `names` names the first of them.",
        network,
    ),
    builtin("length(of: graph|edge|edges) -> number", "The total length.", |call| match call.get("of")? {
        Value::Edges(Edges { graph, edges, .. }) => {
            Ok(edges.iter().map(|&edge| graph.edges[edge as usize].length).sum::<f64>().into())
        }
        graph => Ok(graph.to::<Arc<Graph>>()?.length().into()),
    }),
    builtin("lengths(edges: edges) -> vector", "The length of each edge.", |call| {
        let Edges { graph, edges, .. } = call.get("edges")?;
        Ok(Quantity::vector(&edges.iter().map(|&edge| graph.edges[edge as usize].length).collect::<Vec<_>>()).into())
    }),
    builtin(
        "vertices(graph: graph, attribute: text = auto, value: number|text = auto) -> points",
        "All vertices, or those whose attribute has this value.",
        |call| {
            let graph: Arc<Graph> = call.get("graph")?;
            let picked = having(call, &graph.vertex_attributes, graph.vertices.len())?;
            Ok(Points::list(Domain::Graph(graph), picked.into_iter().map(Place::Vertex)).into())
        },
    ),
    builtin(
        "edges(graph: graph, attribute: text = auto, value: number|text = auto) -> edges",
        "All edges, or those whose attribute has this value.",
        |call| {
            let graph: Arc<Graph> = call.get("graph")?;
            Ok(Edges { edges: having(call, &graph.edge_attributes, graph.edges.len())?.into(), graph, single: false }
                .into())
        },
    ),
    builtin("leaves(graph: graph) -> points", "The vertices with one edge.", |call| {
        Ok(Points::leaves(&call.get("graph")?).into())
    }),
    builtin("components(graph: graph) -> vector", "The length of each connected component, longest first.", |call| {
        let graph: Arc<Graph> = call.get("graph")?;
        let mut lengths = vec![0.0; graph.component_count];
        graph.edges.iter().for_each(|edge| lengths[graph.component[edge.ends[0] as usize] as usize] += edge.length);
        Ok(Quantity::vector(&lengths).into())
    }),
    builtin(
        "vertex(graph: graph, id: number|text|vector|texts) -> placed",
        "Vertices by id. Those without one are numbered from 1, and only a number finds them.",
        |call| {
            let (graph, vertices, single) = by_id(call, Graph::vertex_named)?;
            Ok(Points { single, ..Points::list(Domain::Graph(graph), vertices.into_iter().map(Place::Vertex)) }.into())
        },
    ),
    builtin(
        "edge(graph: graph, id: number|text|vector|texts) -> picked",
        "Edges by id. Those without one are numbered from 1, and only a number finds them.",
        |call| {
            by_id(call, Graph::edge_named)
                .map(|(graph, edges, single)| Edges { graph, edges: edges.into(), single }.into())
        },
    ),
    builtin(
        "point(edge: edge|edges, t: number|vector) -> placed",
        "The points at distance `t` from the start of the edges.",
        point,
    ),
    builtin(
        "locate(on: graph|mesh, x: number|vector, y: number|vector = 0, z: number|vector = auto, tolerance: number = auto, coordinates: text = auto) -> placed",
        "The nearest points of a graph, or the points inside a plane mesh. A point may move by `tolerance`: by default a hundredth of the graph's diameter, and at most half its mean edge. `coordinates` is the points' system, if it is not the graph's: \"degrees\", or a code such as \"EPSG:25832\".",
        locate,
    ),
    builtin(
        "attribute(graph: graph, name: text, equals: number|text = auto, missing: number = auto) -> field",
        "An edge attribute, constant on each edge, or else a vertex attribute, linear in between. With `equals`, 1 where it has that value and 0 elsewhere. `missing` fills its gaps.",
        attribute,
    ),
    builtin(
        "distance(graph: graph, from: point|points) -> field",
        "The distance along the edges to the nearest of the points; infinite on other components.",
        |call| {
            let (graph, from): (Arc<Graph>, Points) = (call.get("graph")?, call.get("from")?);
            if from.domain.is(&Domain::Graph(graph.clone())) {
                Ok(formula(Formula::Distance(graph, from.places)))
            } else {
                Err(fault!("the points are on another graph"))
            }
        },
    ),
    builtin(
        "distances(points: points) -> matrix",
        "The distances between points: along the edges of a graph, or straight in the plane.",
        |call| {
            let Points { domain, places, .. } = call.get("points")?;
            let straight = |a: Place, b: Place| {
                domain.position(a).zip(domain.position(b)).map_or(f64::NAN, |(a, b)| Frame::Flat.distance(a, b))
            };
            super::numbers::matrix([places.len(); 2], |row| {
                crate::base::interrupt::check()?;
                let along = domain.graph("").ok().map(|graph| graph.distances_from(&places[row..=row]));
                Ok(places
                    .iter()
                    .map(|&place| along.as_ref().map_or_else(|| straight(places[row], place), |along| along.to(place)))
                    .collect())
            })
        },
    ),
    builtin(
        "merge_ends(graph: graph, tolerance: number) -> graph",
        "Merges vertices that are this close, and joins dead ends to the edges that they stop short of. It says what it merged.",
        merge_ends,
    ),
    builtin(
        "join_crossings(graph: graph) -> graph",
        "Makes a vertex wherever edges cross at the same height.",
        |call| Ok(Arc::new(tidy::join_crossings(&*call.get::<Arc<Graph>>("graph")?)?).into()),
    ),
    builtin(
        "keep_components(graph: graph, which: number|vector = 1) -> graph",
        "Keeps the components with these numbers, or for which this comparison holds. The longest is 1.",
        |call| {
            let graph: Arc<Graph> = call.get("graph")?;
            let wanted =
                call.required("which", call.with("which", |which| chosen(&which.to()?, graph.component_count)))?;
            Ok(Arc::new(tidy::keep_components(&graph, &wanted)?).into())
        },
    ),
];

pub(super) fn formula(formula: Formula) -> Value {
    Quantity::new(Term::formula(formula), Shape::Formula).into()
}

fn read_graph(call: &mut Call) -> Result<Value> {
    let path = call.path()?;
    let coordinates = coordinates(call)?;
    let name = |argument: &str| -> Result<_> { Ok(call.text(argument)?.map(|name| name.to_string())) };
    let ends = match (name("from")?, name("to")?) {
        (Some(from), Some(to)) => Some([from, to]),
        (None, None) => None,
        _ => return Err(fault!("`from` and `to` go together: give both")),
    };
    let choices = networks::Choices { coordinates, length: name("length")?, id: name("id")?, ends };
    let layer = call.text("layer")?;
    let graph = match call.env.find_layer(&path, layer.as_deref())? {
        Some(source) => networks::read_layer(&source, &choices)?,
        None => {
            networks::read(networks::reader(&path)?, &call.read_text(&path)?, &path.display().to_string(), &choices)?
        }
    };
    for (count, noun, fate) in [
        (graph.zero_length_pieces, "piece", "of zero length left out"),
        (graph.without_lines, "feature", "without a line passed over"),
        (graph.flattened, "line", "with heights made flat, since other lines have none"),
    ] {
        if count > 0 {
            call.env.console.note(&format!("{}: {} {fate}", path.display(), counted(count, noun)));
        }
    }
    tell(call, &path.display().to_string(), &graph.remarks, &graph.warnings);
    Ok(Arc::new(graph).into())
}

fn merge_ends(call: &mut Call) -> Result<Value> {
    let merged = tidy::merge_ends(&*call.get::<Arc<Graph>>("graph")?, call.positive("tolerance")?)?;
    let note = match &merged.widest {
        None => "merge_ends: nothing is that close".into(),
        Some((gap, vertex)) => format!(
            "merge_ends: {} merged into others, {} joined to an edge; the widest gap was {}{}, at vertex `{vertex}`",
            counted(merged.vertices, "vertex"),
            counted(merged.dead_ends, "dead end"),
            digits(*gap, 3),
            merged.graph.frame.unit()
        ),
    };
    call.env.console.note(&note);
    Ok(Arc::new(merged.graph).into())
}

fn network(call: &mut Call) -> Result<Value> {
    let (from, to, length) =
        (call.get::<Quantity>("from")?, call.get::<Quantity>("to")?, call.optional::<Quantity>("length")?);
    length.iter().try_for_each(|length| length.positive("a length").map(drop))?;
    let rows = positions(&[from, to, length.clone().unwrap_or(0.0.into())])?;
    let placed = call.optional("x")?.map(|x| positions(&[x, call.optional("y")?.unwrap_or(0.0.into())])).transpose()?;
    let count = placed.as_ref().map_or_else(
        || {
            limits::within(
                rows.iter().map(|row| row[0].max(row[1])).fold(0.0, f64::max),
                limits::MESH_NODES,
                "vertices",
            )
        },
        |placed| Ok(placed.len()),
    )?;
    let names: Option<Column> = call.optional("names")?;
    let vertex = |at: usize| Vertex {
        id: names.as_ref().filter(|names| at < names.count()).map(|names| names.label(at)),
        position: placed.as_ref().map(|placed| placed[at]),
    };
    let mut parts = Parts { vertices: (0..count).map(vertex).collect(), ..Parts::default() };
    for (at, [from, to, stated]) in rows.into_iter().enumerate() {
        let end = |end: f64| {
            (end.fract() == 0.0 && (1.0..=count as f64).contains(&end))
                .then(|| end as u32 - 1)
                .ok_or_else(|| fault!("there is no vertex {}", number(end)))
        };
        end(from)
            .and_then(|from| parts.connect([from, end(to)?], &[], length.as_ref().map(|_| stated)).map(drop))
            .map_err(|fault| fault.within(format_args!("edge {}", at + 1)))?;
    }
    Ok(Arc::new(Graph::new(parts)?).into())
}

fn cells<'a>(all: &[&'a Attributes], name: &str) -> Result<(usize, &'a [serde_json::Value])> {
    let found = all.iter().enumerate().find_map(|(at, attributes)| Some((at, attributes.get(name)?)));
    found.ok_or_else(|| {
        fault!("there is no attribute `{name}`").suggest(name, all.iter().flat_map(|attributes| attributes.names()))
    })
}

fn matches(cell: &serde_json::Value, value: &Value) -> bool {
    match value {
        Value::Text(text) => cell.as_str().map_or_else(|| cell.to_string().as_str() == &**text, |cell| cell == &**text),
        _ => value.to::<f64>().is_ok_and(|value| networks::number(cell) == Some(value)),
    }
}

fn having(call: &Call, attributes: &Attributes, count: usize) -> Result<Vec<u32>> {
    let Some(name) = call.text("attribute")? else { return Ok((0..count as u32).collect()) };
    matching(cells(&[attributes], &name)?.1, &name, &call.get("value")?)
}

fn matching(cells: &[serde_json::Value], name: &str, value: &Value) -> Result<Vec<u32>> {
    let picked: Vec<u32> = (0..).zip(cells).filter(|(_, cell)| matches(cell, value)).map(|(at, _)| at).collect();
    let (wanted, known) = (
        value.to::<Column>()?.label(0),
        cells.iter().take(10_000).map(|cell| cell.as_str().map_or_else(|| cell.to_string(), String::from)),
    );
    if picked.is_empty() { Err(fault!("`{name}` is nowhere `{wanted}`").suggest(&wanted, known)) } else { Ok(picked) }
}

fn attribute(call: &mut Call) -> Result<Value> {
    let (graph, name, equals, missing) = (
        call.get::<Arc<Graph>>("graph")?,
        call.get::<Arc<str>>("name")?,
        call.optional::<Value>("equals")?,
        call.optional::<f64>("missing")?,
    );
    let (kind, cells) = call
        .required("name", call.with("name", |_| cells(&[&graph.edge_attributes, &graph.vertex_attributes], &name)))?;
    call.with("equals", |value| matching(cells, &name, value))?;
    let owner = |at: usize| {
        if kind == 0 {
            format!("edge `{}`", graph.edge_label(at))
        } else {
            format!("vertex `{}`", graph.vertex_label(at))
        }
    };
    let value = |(at, cell): (usize, &serde_json::Value)| match &equals {
        Some(value) => Ok(f64::from(matches(cell, value))),
        None if cell.is_null() || cell == "" => {
            missing.ok_or_else(|| fault!("{} has no `{name}`", owner(at)).hint("fill the gaps with `missing = value`"))
        }
        None => networks::number(cell).ok_or_else(|| {
            fault!("`{name}` of {} is {cell}, not a number", owner(at)).hint("for a category, use `equals =`")
        }),
    };
    let values = cells.iter().enumerate().map(value).collect::<Result<_>>()?;
    Ok(formula(if kind == 0 { Formula::OnEdges(graph, values) } else { Formula::OnVertices(graph, values) }))
}
