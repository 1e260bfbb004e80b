//! The solution of an equation, and what flows in it.

use super::bind::breaking;
use super::equation::{Equation, Lumped, unknown};
use super::operator::check_solvable;
use super::{Points, Quantity, Shape};
use crate::base::{Result, fault};
use crate::graph::Place;
use crate::ir::derive::slope;
use crate::ir::ops::{Elliptic, Iteration, LinearMap, newton};
use crate::ir::{Func, Op, Term};
use crate::sparse::Csr;
use std::collections::{HashMap, HashSet};

impl Equation {
    pub fn solve(&self, name: &str) -> Result<Quantity> {
        let ([reaction, source, nonlinear], space) = (Self::split(&self.terms)?, &self.space);
        for (name, term) in [("the reaction coefficient", &reaction), ("the source", &source)] {
            Quantity::new(term.clone(), Shape::Field(space.clone())).require_finite(name)?;
        }
        let (operator, interior) =
            (self.elliptic(&reaction), (!nonlinear.is_zero()).then(|| self.lumped(nonlinear.clone())));
        let (full_load, boundary_load) =
            (source.load(space) + &self.point_load, || -(&self.demand + operator.times(&self.lift)));
        let mut load = Some(full_load.clone());
        let solution = if interior.is_some() || !self.boundary_terms.is_empty() {
            self.iterate(
                &operator,
                &(full_load - &self.demand),
                &interior.iter().chain(&self.boundary_terms).collect::<Vec<_>>(),
            )?
        } else {
            check_solvable(&operator)?;
            if self.operator.power == 1.0 {
                &self.lift + operator.solve(&(full_load + boundary_load()))
            } else {
                // Boundary data enter through the solution of the operator itself with no source.
                let (inner, lifted) = (self.operator.invert(&operator, &full_load), boundary_load());
                load = inner.1;
                inner.0 + if lifted.is_zero() { lifted } else { &self.lift + operator.solve(&lifted) }
            }
        };
        let leak = interior.map_or(Term::number(0.0), |interior| interior.tested(&interior.formula, &solution));
        let supply = (self.operator.power == 1.0).then(|| Term::total(self.terms.iter().map(|term| -term)));
        Ok(self.named(name, solution, load.map(|load| (load - leak, operator)), supply))
    }

    /// The solution with what `flux` and `flow` need riding along: the residual of the weak form without its
    /// conditions, the diffusion, and the net source as a formula in the unknown.
    pub(super) fn named(
        &self,
        name: &str,
        solution: Term,
        balance: Option<(Term, Elliptic)>,
        supply: Option<Term>,
    ) -> Quantity {
        let (mut args, nodes) = (vec![solution.clone()], self.space.mesh.nodes);
        if let Some((load, mut operator)) = balance {
            operator.coefficients[2] = Term::number(0.0);
            args.push((load - operator.times(&solution)).spread(nodes));
        }
        if let Some(supply) = supply {
            let alike = if supply.len > nodes { breaking(&self.space).times(&solution) } else { solution.clone() };
            args.extend([self.operator.diffusion.clone(), supply.with(&unknown(), &alike)]);
        }
        Quantity::new(Term::named(name, args), Shape::Field(self.space.clone()))
    }

    fn iterate(&self, operator: &Elliptic, load: &Term, terms: &[&Lumped]) -> Result<Term> {
        let nodes = self.space.mesh.nodes;
        let (state, damping, mut free) =
            (Term::local("state", 0, nodes), Term::local("damping", 0, 1), vec![1.0; nodes]);
        self.fixed.iter().for_each(|&node| free[node as usize] = 0.0);
        let (free, mut residual) = (Term::constant(&free), operator.times(&state) - load);
        let mut diagonal = &operator.coefficients[2] + &damping * Term::constant(self.space.lumped());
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

fn riders<'a>(solution: &'a Quantity, needed: usize, what: &str) -> Result<&'a [Term]> {
    match (&solution.term.op, &solution.term.args) {
        (Op::Named(_), args) if args.len() > needed => Ok(&args[1..]),
        _ if needed > 1 => Err(fault!("`{what}` needs the solution of a `solve` whose operator has no power")),
        _ => Err(fault!("`{what}` needs the solution of a `solve` whose operator has a power of at least 1")),
    }
}

pub fn total_flux(solution: &Quantity, points: &Points) -> Result<Quantity> {
    let nodes = points.vertex_nodes(solution.space()?, "`total_flux`")?;
    Ok(Quantity::new(riders(solution, 1, "total_flux")?[0].pick(nodes).sum(), Shape::Number))
}

/// What leaves the network at vertices, or the plane across each unit of its boundary.
pub fn flux(solution: &Quantity, points: &Points) -> Result<Quantity> {
    let (space, residual) = (solution.space()?, &riders(solution, 1, "flux")?[0]);
    let nodes = points
        .vertex_nodes(space, "`flux`")
        .map_err(|fault| fault.hint("inside an edge, `flow(p, points)` is what passes along it"))?;
    let Some(plane) = space.mesh.plane() else { return Ok(Quantity::new(residual.pick(nodes), points.shape())) };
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
    Ok(Quantity::new(residual.pick(nodes) / Term::constant(&lengths), points.shape()))
}

/// `-a dp/dt` along an edge. The element's own balance corrects the difference quotient to second order.
pub fn flow(solution: &Quantity, points: &Points) -> Result<Quantity> {
    let (space, riders) = (solution.space()?, riders(solution, 3, "flow")?);
    let network =
        space.mesh.network().ok_or_else(|| fault!("`flow` works on graphs only, and this is a plane mesh"))?;
    let element = |&place: &Place| match place {
        Place::Edge(edge, along) => Ok(network.element_at(edge, along)),
        _ => Err(fault!("`flow` needs points inside edges, but one is {}", space.mesh.describe(place))
            .hint("at a vertex, use `flux(p, points)`")),
    };
    let elements = points.on(space)?.iter().map(element).collect::<Result<Vec<_>>>()?;
    let combine = |field: &Term, weights: &dyn Fn(f64, f64) -> [f64; 2]| {
        let mut matrix = Csr::new(field.len.max(space.mesh.nodes));
        for (element, share) in &elements {
            matrix.push(
                if field.len > space.mesh.nodes { element.slots } else { element.nodes }
                    .into_iter()
                    .zip(weights(element.length, *share)),
            );
        }
        LinearMap::sparse(matrix).times(field)
    };
    let conducted = combine(&riders[1], &|_, _| [0.5, 0.5]) * combine(&solution.term, &|h, _| [1.0 / h, -1.0 / h]);
    let supplied = combine(&riders[2], &|h, share| {
        [h * (share - share * share / 2.0 - 1.0 / 3.0), h * (share * share / 2.0 - 1.0 / 6.0)]
    });
    Ok(Quantity::new(conducted + supplied, points.shape()))
}
