//! Known formulas at single places, for quadrature that chooses its places as it goes.

use super::Domain;
use super::bind::values_at;
use crate::base::hash::key;
use crate::base::{Result, fault};
use crate::fem::Space;
use crate::graph::{Distances, Graph, Place, Position};
use crate::ir::walk::{Rewriter, sorted};
use crate::ir::{Formula, Func, Op, Term};
use crate::mesh::Network;
use std::collections::HashMap;
use std::sync::Arc;

/// A formula, ready to be asked at places of one domain.
pub enum Leaf<'a> {
    Number(f64),
    Coordinate(usize),
    OnEdges(&'a Graph, Arc<[f64]>),
    OnVertices(&'a Graph, Arc<[f64]>),
    Distance(Distances<'a>),
}

impl<'a> Leaf<'a> {
    pub fn new(formula: &Formula, domain: &'a Domain) -> Result<Self> {
        let graph = |own: &Graph| match domain {
            Domain::Graph(graph) if graph.key == own.key => Ok(&**graph),
            _ => Err(fault!("this attribute or distance belongs to another graph")),
        };
        Ok(match formula {
            Formula::Dimension => Self::Number(if matches!(domain, Domain::Graph(_)) { 1.0 } else { 2.0 }),
            Formula::Coordinate(axis) => Self::Coordinate(*axis),
            Formula::OnEdges(own, values) => Self::OnEdges(graph(own)?, values.clone()),
            Formula::OnVertices(own, values) => Self::OnVertices(graph(own)?, values.clone()),
            Formula::Distance(own, sources) => Self::Distance(graph(own)?.distances_from(sources)),
        })
    }

    /// Only a coordinate reads `position`.
    #[inline]
    pub fn at(&self, place: Place, position: &Position) -> f64 {
        match (self, place) {
            (Self::Number(value), _) => *value,
            (Self::Coordinate(axis), _) => position[*axis],
            (Self::Distance(distances), _) => distances.to(place),
            (Self::OnEdges(_, values), Place::Edge(edge, _)) => values[edge as usize],
            (Self::OnEdges(graph, values), Place::Vertex(vertex)) => {
                let edges = graph.incident(vertex);
                edges.iter().map(|&edge| values[edge as usize]).sum::<f64>() / edges.len().max(1) as f64
            }
            (Self::OnVertices(_, values), Place::Vertex(vertex)) => values[vertex as usize],
            (Self::OnVertices(graph, values), Place::Edge(edge, along)) => {
                let edge = &graph.edges[edge as usize];
                let [first, last] = edge.ends.map(|end| values[end as usize]);
                first + (last - first) * along / edge.length
            }
            (_, Place::Plane(_)) => f64::NAN,
        }
    }
}

/// How a function may hide a feature, such as a thin layer or a narrow peak, between the places where it is sampled.
#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    /// It jumps where its argument crosses zero.
    Jump,
    /// It bends there.
    Kink,
    /// It rises smoothly there, over a width of one.
    Step,
    /// It is negligible unless its argument is near zero or above.
    Peak,
    /// It repeats.
    Wave,
}

impl Feature {
    /// Whether the argument, with these values at three places, leaves room for the feature between them.
    pub fn may_hide(self, arguments: [f64; 3]) -> bool {
        const NEGLIGIBLE_EXPONENT: f64 = -20.0;
        let [a, b, c] = arguments;
        let highest = a.max(b).max(c);
        let spread = highest - a.min(b).min(c);
        let nears_zero = a.abs().min(b.abs()).min(c.abs()) < spread;
        match self {
            Self::Jump | Self::Kink => nears_zero,
            Self::Step => spread > 1.0 && nears_zero,
            Self::Peak => spread > 1.0 && highest + spread > NEGLIGIBLE_EXPONENT,
            Self::Wave => spread > 0.5,
        }
    }

    /// The feature of a function's application, and the argument that tells where it is.
    fn of(term: &Term) -> Option<(Self, Term)> {
        let Op::Map(func) = term.op else { return None };
        let args = &term.args;
        Some(match func {
            Func::Less | Func::LessOrEqual => (Self::Jump, &args[0] - &args[1]),
            Func::Sign => (Self::Jump, args[0].clone()),
            Func::Min | Func::Max => (Self::Kink, &args[0] - &args[1]),
            Func::Abs => (Self::Kink, args[0].clone()),
            Func::Tanh | Func::Erf => (Self::Step, args[0].clone()),
            Func::Exp => (Self::Peak, args[0].clone()),
            Func::Mod => (Self::Wave, &args[0] / &args[1]),
            Func::Sin | Func::Cos | Func::Floor | Func::Ceil | Func::Round => (Self::Wave, args[0].clone()),
            _ => return None,
        })
    }
}

enum Step<'a> {
    Leaf(Leaf<'a>),
    Apply(Func, [usize; 3]),
}

pub struct Sampler<'a> {
    domain: &'a Domain,
    /// Each with the register that it writes. The other registers hold numbers.
    steps: Vec<(usize, Step<'a>)>,
    registers: Vec<f64>,
    /// The registers of the formulas, and then of the features' arguments.
    outputs: Vec<usize>,
    /// Those formulas and arguments.
    roots: Vec<Term>,
    needs_position: bool,
    pub features: Vec<Feature>,
}

impl<'a> Sampler<'a> {
    /// The formulas are pointwise functions of `Formula` leaves and known numbers.
    pub fn new(formulas: &[Term], domain: &'a Domain) -> Result<Self> {
        let mut roots = formulas.to_vec();
        let mut features = Vec::new();
        for part in sorted(formulas, |part| part.needs.domain) {
            if let Some((feature, argument)) = Feature::of(&part).filter(|_| part.needs.domain) {
                features.push(feature);
                roots.push(argument);
            }
        }
        let mut register_of = HashMap::new();
        let mut registers = Vec::new();
        let mut steps = Vec::new();
        for (register, part) in sorted(&roots, |part| part.needs.domain).iter().enumerate() {
            register_of.insert(part.key, register);
            registers.push(0.0);
            match &part.op {
                Op::Formula(formula) => steps.push((register, Step::Leaf(Leaf::new(formula, domain)?))),
                Op::Map(func) if part.needs.domain => {
                    let args = std::array::from_fn(|at| register_of[&part.args[at.min(part.args.len() - 1)].key]);
                    steps.push((register, Step::Apply(*func, args)));
                }
                _ => registers[register] = part.values()?[0],
            }
        }
        let outputs = roots.iter().map(|root| register_of[&root.key]).collect();
        let needs_position = steps.iter().any(|(_, step)| matches!(step, Step::Leaf(Leaf::Coordinate(_))));
        Ok(Self { domain, steps, registers, outputs, roots, needs_position, features })
    }

    /// What `sample` gives at the ends and the middle of each element, edge by edge: a column for each value. Most
    /// elements need no more, and these are computed in bulk and kept for the next integral.
    pub fn at_halves(&self, space: &Space, network: &Network) -> Result<Vec<Arc<Term>>> {
        let places = || {
            let mut places = Vec::new();
            for (at, edge) in network.graph.edges.iter().enumerate() {
                let halves = 2 * (network.nodes_of(at).len() - 1);
                let along = |half: usize| edge.length * (half as f64 / halves as f64);
                places.extend((0..=halves).map(|half| Place::Edge(at as u32, along(half))));
            }
            places
        };
        let mut bound = Rewriter::new(|part: &Term| match &part.op {
            Op::Formula(leaf) => {
                let values = || Ok(Term::constant(&values_at(leaf, self.domain, &places())?));
                space.remember(key(("at halves", part.key)), values).map(|values| Some((*values).clone()))
            }
            _ => Ok((!part.needs.domain).then(|| part.clone())),
        });
        // The features' arguments come first, since the formulas are computed from them.
        let mut columns = Vec::new();
        for root in self.roots.iter().rev() {
            let term = bound.run(root)?;
            columns.push(space.remember(key(("at halves", root.key)), || term.settled())?);
        }
        columns.reverse();
        Ok(columns)
    }

    /// Appends the value of each formula, and then the argument of each feature.
    pub fn sample(&mut self, place: Place, values: &mut Vec<f64>) {
        let position = if self.needs_position { self.domain.position(place) } else { None };
        let position = position.unwrap_or([f64::NAN; 3]);
        let registers = &mut self.registers;
        for (register, step) in &self.steps {
            registers[*register] = match *step {
                Step::Leaf(ref leaf) => leaf.at(place, &position),
                Step::Apply(func, [a, b, c]) => func.apply::<pulp::Scalar>([registers[a], registers[b], registers[c]]),
            };
        }
        values.extend(self.outputs.iter().map(|&register| registers[register]));
    }
}
