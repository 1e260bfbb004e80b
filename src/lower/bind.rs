//! Gives formulas their values on a mesh or at points, and evaluates fields at points.

use super::notes::Note;
use super::sampler::Leaf;
use super::{Domain, Measure, Points, Quantity, Shape};
use crate::base::hash::{Key, key};
use crate::base::{Result, fault};
use crate::fem::Space;
use crate::graph::Place;
use crate::ir::ops::{LinearMap, Operation};
use crate::ir::walk::{Rewriter, sorted};
use crate::ir::{Formula, Func, Op, Term};
use crate::sparse::Csr;
use std::collections::HashMap;
use std::sync::Arc;

pub fn values_at(formula: &Formula, domain: &Domain, places: &[Place]) -> Result<Vec<f64>> {
    let leaf = Leaf::new(formula, domain)?;
    let mut values = Vec::with_capacity(places.len());
    for &place in places {
        let position = match leaf {
            Leaf::Number(value) => return Ok(vec![value]),
            Leaf::Coordinate(axis) => domain.position(place).ok_or_else(|| {
                fault!("`{}` has no value: the graph has no coordinates", ["x", "y", "z"][axis])
                    .hint("give its vertices positions, or use `distance(G, point)`")
            })?,
            _ => [f64::NAN; 3],
        };
        values.push(leaf.at(place, &position));
    }
    Ok(values)
}

/// Applies `change` to the fields in a formula, going around the unknown of an equation.
pub fn change_fields(term: &Term, mut change: impl FnMut(&Term) -> Result<Term>) -> Result<Term> {
    Rewriter::new(|part: &Term| match part.op {
        _ if part.len == 1 => Ok(Some(part.clone())),
        Op::Map(_) if part.needs.local => Ok(None),
        _ => change(part).map(Some),
    })
    .run(term)
}

/// Spreads a nodal field to the broken layout.
pub fn breaking(space: &Space) -> LinearMap {
    let map = space.remember(key("breaking"), || {
        let ends = space.mesh.network().into_iter().flat_map(|network| &network.graph.edges).flat_map(|edge| edge.ends);
        let picks = (0..space.mesh.nodes as u32).chain(ends.map(|end| space.mesh.vertex_node(end)));
        Ok(LinearMap::sparse(Csr::picking(space.mesh.nodes, picks)))
    });
    (*map.expect("it cannot fail")).clone()
}

/// A number, or a formula of nodal fields and the unknown, in the broken layout.
pub fn broken(field: &Term, space: &Space) -> Term {
    change_fields(field, |nodal| Ok(breaking(space).times(nodal))).unwrap_or_else(|_| field.clone())
}

/// The nodal field that this one was spread from, if it was.
pub fn unbroken<'a>(field: &'a Term, space: &Space) -> Option<&'a Term> {
    let map = field.operation::<LinearMap>()?;
    let nodal = &field.args[0];
    let fits = field.len == space.mesh.broken_len() && nodal.len == space.mesh.nodes && field.len > nodal.len;
    (fits && map.key() == breaking(space).key()).then_some(nodal)
}

/// The fields that a field is a pointwise function of, and each step from them to it.
pub fn pointwise_parts(field: &Term, space: &Space) -> Vec<Term> {
    let is_pointwise =
        |part: &Term| part.len > 1 && (matches!(part.op, Op::Map(_) | Op::Named(_)) || unbroken(part, space).is_some());
    let mut parts = sorted(std::slice::from_ref(field), is_pointwise);
    parts.retain(|part| part.len > 1);
    parts
}

/// A field from a value for each of `nodes(M)`.
pub fn by_nodes(values: &Quantity, space: &Space) -> Result<Term> {
    Shape::Vector(space.mesh.nodes).join(&values.shape).and_then(|_| values.require_present())?;
    let mut entry_of = vec![0; space.mesh.nodes];
    for (entry, (node, _)) in space.mesh.listing().into_iter().enumerate() {
        entry_of[node as usize] = entry as u32;
    }
    Ok(values.entries()?.pick(entry_of))
}

/// A field of another mesh on this one.
pub fn moved(field: &Quantity, space: &Arc<Space>) -> Result<Term> {
    let values = by_nodes(&field.at(&Points::nodes(space))?, space)?;
    Ok(Note::Moved(field.space()?.clone()).on(values, vec![field.term.clone()]))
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
            *arg = broken(arg, space);
        }
    }
    Term::map(func, &args.iter().collect::<Vec<_>>())
}

fn leaf_on_mesh(formula: &Formula, space: &Arc<Space>) -> Result<Term> {
    let leaf = space.remember(formula.key(), || {
        let mut values = values_at(formula, &Domain::of(space), &space.mesh.places())?;
        if let Formula::OnEdges(_, on_edges) = formula {
            values.extend(on_edges.iter().flat_map(|&value| [value; 2]));
        }
        Ok(Note::Formula(formula.clone()).on(Term::constant(&values), Vec::new()))
    });
    Ok((*leaf?).clone())
}

pub fn to_mesh(term: &Term, space: &Arc<Space>) -> Result<Term> {
    let mut bound: HashMap<Key, Term> = HashMap::new();
    for part in
        sorted(std::slice::from_ref(term), |part| part.needs.domain).into_iter().filter(|part| part.needs.domain)
    {
        let args = part.args.iter().map(|arg| bound.get(&arg.key).unwrap_or(arg).clone()).collect();
        let new = match &part.op {
            Op::Formula(Formula::Dimension) => Term::number(space.mesh.dimension() as f64),
            Op::Formula(formula) => leaf_on_mesh(formula, space)?,
            Op::Map(func) => map_on(space, *func, args),
            _ => part.with_args(args),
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
                change_fields(&self.term, |field| Measure::Values(places.clone()).of(&self.with(field.clone())))?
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
