//! The solution of an equation, and what leaves through its vertices and boundaries.

use super::diffusion::Profile;
use super::equation::{Equation, Lumped, unknown};
use super::inside::{PointSources, point_load};
use super::notes::Note;
use super::operator::check_solvable;
use super::recipe::Recipe;
use super::{Points, Quantity, Shape};
use crate::base::hash::{Key, key};
use crate::base::{Result, fault};
use crate::fem::Space;
use crate::graph::Place;
use crate::ir::derive::slope;
use crate::ir::ops::{Elliptic, Iteration, Remainder, newton};
use crate::ir::walk::sorted;
use crate::ir::{Func, Op, Term};
use crate::simd::extent;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// The note on a solution. Its riders are those that `Solution` names, and then what `inputs` have become.
pub struct Solved {
    pub key: Key,
    recipe: Recipe,
    /// The largest parts of the recipe that depend on unknowns.
    inputs: Vec<Key>,
    is_tapered: bool,
    has_source_between_nodes: bool,
}

impl Solved {
    pub fn space(&self) -> &Arc<Space> {
        &self.recipe.space
    }
}

/// A field that solves an equation, with what rides along.
pub struct Solution<'a> {
    solved: &'a Solved,
    pub field: &'a Term,
    /// The residual of the weak form without its conditions, which is what leaves at each node.
    residual: &'a Term,
    /// As the solver reads it.
    pub diffusion: &'a Term,
    /// The digits that rounding took from the field, and from the residual.
    pub remainder: Remainder<'a>,
    inputs: &'a [Term],
}

impl<'a> Solution<'a> {
    pub fn of(field: &'a Term) -> Option<Self> {
        let noted = if matches!(field.op, Op::Named(_)) { &field.args[0] } else { field };
        let (Some(Note::Solved(solved)), [_, residual, diffusion, remainder, inputs @ ..]) =
            (Note::of(noted), &noted.args[..])
        else {
            return None;
        };
        Some(Self { solved, field, residual, diffusion, remainder: Remainder(remainder), inputs })
    }

    /// With the values or draws that have been put in for its unknowns since.
    pub fn recipe(&self) -> Recipe {
        let inputs: HashMap<Key, Term> = self.solved.inputs.iter().copied().zip(self.inputs.iter().cloned()).collect();
        let mut recipe = self.solved.recipe.clone();
        recipe.for_each_term(|term| *term = term.substituted(&inputs));
        recipe
    }

    /// An unknown that was given a formula as its value does not taper elements that were solved without.
    pub fn profile(&self, recipe: &Recipe) -> Result<Profile> {
        if self.solved.is_tapered { Profile::of(&recipe.operator.diffusion, &recipe.space) } else { Ok(Profile::Even) }
    }
    /// Whether it may be other than linear inside an element of a network.
    pub fn source_places(&self) -> impl Iterator<Item = Place> {
        self.solved.recipe.sources.iter().flat_map(|source| source.places.iter().copied())
    }

    /// Whether it may be other than linear inside an element of a network.
    pub fn is_bent(&self) -> bool {
        self.solved.is_tapered || self.solved.has_source_between_nodes
    }
}

/// What a solution satisfies: `interior(p) + lumped(p) = load`, but for its conditions.
struct Balance<'a> {
    interior: &'a Elliptic,
    lumped: &'a [Lumped],
    load: Term,
}

impl Equation {
    pub fn solve(&self, name: &str) -> Result<Quantity> {
        let Recipe { space, operator: bound, terms, sources, .. } = &self.recipe;
        let [reaction, source, nonlinear] = Self::split(terms)?;
        for (name, term) in [("the reaction coefficient", &reaction), ("the source", &source)] {
            Quantity::new(term.clone(), Shape::Field(space.clone())).require_finite(name)?;
        }
        let interior = self.interior(&reaction)?;
        let operator = self.with_robin(&interior);
        let lumped = self.lumped(&nonlinear)?;
        let load = self.weights().load(&source)? + point_load(sources, space, &self.profile)?;
        let balance = |load: Term| Balance { interior: &interior, lumped: &lumped, load };

        if !lumped.is_empty() || !self.boundary_terms.is_empty() {
            let terms: Vec<&Lumped> = lumped.iter().chain(&self.boundary_terms).collect();
            let solution = self.iterate(&operator, &(&load - &self.demand), &terms)?;
            return self.named(name, solution, &balance(load));
        }
        check_solvable(&operator)?;
        let boundary_load = -(&self.demand + operator.times(&self.lift));
        let whole_load = &load + &boundary_load;
        check_precision(&operator, &whole_load)?;
        if bound.power == 1.0 {
            return self.named(name, &self.lift + operator.solve(&whole_load), &balance(load));
        }
        // Boundary data enter through the solution of the operator itself with no source.
        let (inner, last_load) = bound.invert(&operator, &self.weights(), &load)?;
        let lifted = if boundary_load.is_zero() { boundary_load } else { &self.lift + operator.solve(&boundary_load) };
        self.named(name, inner + lifted, &balance(last_load.unwrap_or(load)))
    }

    fn named(&self, name: &str, solution: Term, balance: &Balance) -> Result<Quantity> {
        let space = &self.recipe.space;
        let mut residual = &balance.load - balance.interior.times(&solution);
        for term in balance.lumped {
            residual = residual - term.tested(&term.formula, &solution);
        }
        let mut imbalance = &residual - &self.demand - &self.robin * &solution;
        for term in &self.boundary_terms {
            imbalance = imbalance - term.tested(&term.formula, &solution);
        }
        let mut jacobian = self.with_robin(balance.interior);
        for term in balance.lumped.iter().chain(&self.boundary_terms) {
            jacobian = jacobian.plus_diagonal(&term.tested(&slope(&term.formula, &unknown())?, &solution));
        }
        let remainder = jacobian.remainder(&imbalance, &(&balance.load - &self.demand));
        let diffusion = balance.interior.coefficients[0].clone();
        let mut riders = vec![residual.spread(space.mesh.nodes), diffusion, remainder];

        let mut recipe = self.recipe.clone();
        let mut keys = Vec::new();
        let mut inputs = Vec::new();
        recipe.for_each_term(|term| {
            keys.push(term.key);
            for part in sorted(std::slice::from_ref(term), |part| part.needs.local || part.needs.domain) {
                if !part.is_known() && !part.needs.local && !part.needs.domain && !inputs.contains(&part.key) {
                    inputs.push(part.key);
                    riders.push(part);
                }
            }
        });
        let network = space.mesh.network();
        let solved = Solved {
            key: key(keys),
            inputs,
            is_tapered: network.is_some() && !matches!(self.profile, Profile::Even),
            has_source_between_nodes: network
                .is_some_and(|network| PointSources::new(network, &recipe.sources).sites.any_between_nodes()),
            recipe,
        };
        let noted = Note::Solved(solved).on(solution, riders);
        Ok(Quantity::new(Term::named(name, vec![noted]), Shape::Field(space.clone())))
    }

    fn iterate(&self, operator: &Elliptic, load: &Term, terms: &[&Lumped]) -> Result<Term> {
        let nodes = self.recipe.space.mesh.nodes;
        let (state, damping, mut free) =
            (Term::local("state", 0, nodes), Term::local("damping", 0, 1), vec![1.0; nodes]);
        self.fixed.iter().for_each(|&node| free[node as usize] = 0.0);
        let (free, mut residual) = (Term::constant(&free), operator.times(&state) - load);
        let mut diagonal = &operator.coefficients[2] + &damping * Term::constant(self.recipe.space.lumped());
        for term in terms {
            residual = residual + term.tested(&term.formula, &state);
            diagonal = diagonal + term.tested(&slope(&term.formula, &unknown())?, &state);
        }
        let [diffusion, reaction, _] = &operator.coefficients;
        let jacobian =
            Elliptic { on: operator.on.clone(), coefficients: [diffusion, reaction, &diagonal].map(Term::frozen) };
        let (residual, starts) = (Term::map(Func::Chain, &[&free, &residual]), [self.lift.clone(), &self.lift + &free]);
        Ok(newton(Iteration { step: jacobian.solve(&residual), state, damping, residual, starts, pointwise: false }))
    }
}

/// Sources that cancel are each known to sixteen digits only, and a weak reaction magnifies what is left of their sum.
fn check_precision(operator: &Elliptic, load: &Term) -> Result<()> {
    const SIX_DIGITS: f64 = 1e-6;
    if !load.is_known() || !operator.factor().is_known() {
        return Ok(());
    }
    let (least, most) = extent(load.values()?);
    if least >= 0.0 || most <= 0.0 {
        return Ok(());
    }
    let largest = |field: &Term| field.values().map(extent).map(|(least, most)| most.max(-least));
    let rounding = f64::EPSILON * largest(&operator.solve(&load.then(Func::Abs)))?;
    let size = largest(&operator.solve(load))?;
    if rounding <= SIX_DIGITS * size {
        return Ok(());
    }
    fault!("the operator is so near to singular that rounding in the sources leaves less than six digits of precision")
        .hint("sources and sinks cancel where next to nothing ties the solution down: add a Dirichlet or Robin condition there, or a stronger reaction")
        .into()
}

/// What leaves at each of some nodes.
fn outflows(field: &Quantity, what: &str, nodes: &[u32]) -> Result<Term> {
    match Solution::of(&field.term) {
        Some(solution) if solution.solved.recipe.operator.power + 1e-12 >= 1.0 => {
            Ok(solution.residual.pick(nodes.iter().copied()) - solution.remainder.carried_from(nodes.iter().copied()))
        }
        _ => Err(fault!("`{what}` needs the solution of a `solve` whose operator has a power of at least 1")),
    }
}

pub fn total_flux(solution: &Quantity, points: &Points) -> Result<Term> {
    let nodes = points.vertex_nodes(solution.space()?, "`total_flux`")?;
    Ok(outflows(solution, "total_flux", &nodes)?.sum())
}

/// What leaves the network at vertices, or the plane across each unit of its boundary.
pub fn flux(solution: &Quantity, points: &Points) -> Result<Term> {
    let space = solution.space()?;
    let nodes = points
        .vertex_nodes(space, "`flux`")
        .map_err(|fault| fault.hint("inside an edge, `flow(p, points)` is what passes along it"))?;
    let Some(plane) = space.mesh.plane() else { return outflows(solution, "flux", &nodes) };
    let lengths = points
        .lengths
        .as_ref()
        .ok_or_else(|| fault!("in the plane, `flux` is taken on `boundary(M)` or a named part of it"))?;
    // At an end of a named part the residual holds the next part's flux too, so the neighbour's value stands in.
    let mut sources: HashMap<u32, (u32, f64)> =
        nodes.iter().zip(lengths.iter()).map(|(&node, &length)| (node, (node, length))).collect();
    let sides: Vec<[u32; 2]> = plane.boundary(None)?.into_iter().flat_map(|[a, b]| [[a, b], [b, a]]).collect();
    let ends: HashSet<u32> =
        sides.iter().filter(|[a, b]| sources.contains_key(a) && !sources.contains_key(b)).map(|side| side[0]).collect();
    for [end, inner] in sides.iter().filter(|[a, b]| ends.contains(a) && !ends.contains(b)) {
        if let Some(&source) = sources.get(inner) {
            sources.insert(*end, source);
        }
    }
    let (nodes, lengths): (Vec<u32>, Vec<f64>) = nodes.iter().map(|node| sources[node]).unzip();
    Ok(outflows(solution, "flux", &nodes)? / Term::constant(&lengths))
}
