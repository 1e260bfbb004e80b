//! Gives formulas their values on a mesh or at points, and evaluates fields at points.

use super::{Domain, Points, Quantity, Shape};
use crate::base::{Result, fault};
use crate::fem::Space;
use crate::graph::Place;
use crate::ir::ops::LinearMap;
use crate::ir::walk::{Rewriter, sorted};
use crate::ir::{Formula, Func, Op, Term};
use crate::sparse::Csr;
use std::collections::HashMap;
use std::sync::Arc;

fn values_at(formula: &Formula, domain: &Domain, places: &[Place]) -> Result<Vec<f64>> {
    if formula.graph().is_some_and(|graph| !domain.is(&Domain::Graph(graph.clone()))) {
        return Err(fault!("this attribute or distance belongs to another graph"));
    }
    let each = |value: &dyn Fn(Place) -> f64| places.iter().map(|&place| value(place)).collect::<Vec<_>>();
    match formula {
        Formula::Dimension => Ok(vec![if matches!(domain, Domain::Graph(_)) { 1.0 } else { 2.0 }]),
        Formula::Coordinate(axis) => {
            let unplaced = || {
                fault!("`{}` has no value: the graph has no coordinates", ["x", "y", "z"][*axis])
                    .hint("give its vertices positions, or use `distance(G, point)`")
            };
            places
                .iter()
                .map(|&place| domain.position(place).map(|position| position[*axis]).ok_or_else(unplaced))
                .collect()
        }
        Formula::OnEdges(graph, values) => Ok(each(&|place| match place {
            Place::Edge(edge, _) => values[edge as usize],
            Place::Vertex(vertex) => {
                graph.incident(vertex).iter().map(|&edge| values[edge as usize]).sum::<f64>()
                    / graph.incident(vertex).len().max(1) as f64
            }
            Place::Plane(_) => f64::NAN,
        })),
        Formula::OnVertices(graph, values) => Ok(each(&|place| match place {
            Place::Vertex(vertex) => values[vertex as usize],
            Place::Edge(edge, along) => {
                let edge = &graph.edges[edge as usize];
                let [first, last] = edge.ends.map(|end| values[end as usize]);
                first + (last - first) * along / edge.length
            }
            Place::Plane(_) => f64::NAN,
        })),
        Formula::Distance(graph, sources) => {
            let distances = graph.distances_from(sources);
            Ok(each(&|place| distances.to(place)))
        }
    }
}

/// Applies `change` to the fields in a formula, going around the unknown of an equation.
fn change_fields(term: &Term, mut change: impl FnMut(&Term) -> Result<Term>) -> Result<Term> {
    Rewriter::new(|part: &Term| match part.op {
        _ if part.len == 1 => Ok(Some(part.clone())),
        Op::Map(_) if part.needs.local => Ok(None),
        _ => change(part).map(Some),
    })
    .run(term)
}

/// Spreads a nodal field to the broken layout.
pub fn breaking(space: &Space) -> LinearMap {
    let ends = space.mesh.network().into_iter().flat_map(|network| &network.graph.edges).flat_map(|edge| edge.ends);
    LinearMap::sparse(Csr::picking(
        space.mesh.nodes,
        (0..space.mesh.nodes as u32).chain(ends.map(|end| space.mesh.vertex_node(end))),
    ))
}

/// A broken field from a value for each edge. A vertex has the mean of its edges.
pub fn per_edge(values: &Quantity, space: &Arc<Space>) -> Result<Quantity> {
    let domain = Domain::of(space);
    let graph = domain.graph("`per_edge`")?;
    Shape::Vector(graph.edges.len()).join(&values.shape).and_then(|_| values.require_present())?;
    let mut spread = Csr::new(graph.edges.len());
    for place in space.mesh.places() {
        let edges = match &place {
            Place::Vertex(vertex) => graph.incident(*vertex),
            Place::Edge(edge, _) => std::slice::from_ref(edge),
            Place::Plane(_) => &[],
        };
        spread.push_merged(&mut edges.iter().map(|&edge| (edge, 1.0 / edges.len() as f64)).collect::<Vec<_>>());
    }
    (0..2 * graph.edges.len() as u32).for_each(|end| spread.push([(end / 2, 1.0)]));
    Ok(Quantity::new(LinearMap::sparse(spread).times(&values.entries()?), Shape::Field(space.clone())))
}

/// A pointwise function of fields, broken if any of them is.
pub fn map_on(space: &Space, func: Func, mut args: Vec<Term>) -> Term {
    let nodes = space.mesh.nodes;
    if args.iter().any(|arg| arg.len > nodes) {
        for arg in args.iter_mut().filter(|arg| arg.len == nodes) {
            *arg = change_fields(arg, |field| Ok(breaking(space).times(field))).unwrap_or_else(|_| arg.clone());
        }
    }
    Term::map(func, &args.iter().collect::<Vec<_>>())
}

pub fn to_mesh(term: &Term, space: &Arc<Space>) -> Result<Term> {
    let (mut bound, mut places) = (HashMap::new(), None);
    for part in
        sorted(std::slice::from_ref(term), |part| part.needs.domain).into_iter().filter(|part| part.needs.domain)
    {
        let new = match &part.op {
            Op::Formula(formula) => {
                let places = if let Formula::Dimension = formula {
                    &[]
                } else {
                    &places.get_or_insert_with(|| space.mesh.places())[..]
                };
                let mut values = values_at(formula, &Domain::of(space), places)?;
                if let Formula::OnEdges(_, on_edges) = formula {
                    values.extend(on_edges.iter().flat_map(|&value| [value; 2]));
                }
                Term::constant(&values)
            }
            Op::Map(func) => {
                map_on(space, *func, part.args.iter().map(|arg| bound.get(&arg.key).unwrap_or(arg).clone()).collect())
            }
            _ => part.with_args(part.args.iter().map(|arg| bound.get(&arg.key).unwrap_or(arg).clone()).collect()),
        };
        bound.insert(part.key, new);
    }
    Ok(bound.remove(&term.key).unwrap_or_else(|| term.clone()))
}

pub fn interpolation(space: &Space, places: &[Place], len: usize) -> Result<LinearMap> {
    let (mut matrix, mut row) = (Csr::new(len), Vec::new());
    for &place in places {
        space.mesh.interpolate(place, len > space.mesh.nodes, &mut row)?;
        matrix.push(row.drain(..));
    }
    Ok(LinearMap::sparse(matrix))
}

impl Points {
    pub fn shape(&self) -> Shape {
        if self.single { Shape::Number } else { Shape::Vector(self.places.len()) }
    }
}

impl Quantity {
    /// A number or a matching vector stands for itself.
    pub fn at(&self, points: &Points) -> Result<Self> {
        if points.places.is_empty() {
            return Err(fault!("there are no points here"));
        }
        let term = match &self.shape {
            Shape::Field(space) => {
                let places = points.on(space)?;
                change_fields(&self.term, |field| Ok(interpolation(space, &places, field.len)?.times(field)))?
            }
            Shape::Formula => Rewriter::new(|part: &Term| match &part.op {
                Op::Formula(formula) => {
                    values_at(formula, &points.domain, &points.places).map(|values| Some(Term::constant(&values)))
                }
                _ => Ok((!part.needs.domain).then(|| part.clone())),
            })
            .run(&self.term)?,
            shape => shape.join(&Shape::Vector(points.places.len())).map(|_| self.term.clone())?,
        };
        Ok(Self { term, shape: points.shape(), ..self.clone() })
    }
}
