//! Collects an equation and its conditions into the parts of a weak form.

use super::bind::{breaking, map_on};
use super::diffusion::Profile;
use super::operator::Bound;
use super::products::{Product, is_formula, unbound};
use super::recipe::{Condition, Recipe, Source};
use super::weights::Weights;
use super::{Operator, Points, Quantity, Shape};
use crate::base::{Result, fault};
use crate::fem::Space;
use crate::ir::derive::slope;
use crate::ir::linearity::{Degree, degree};
use crate::ir::ops::{Elliptic, LinearMap};
use crate::ir::{Func, Op, Term};
use crate::sparse::Csr;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Stands for the field being solved for.
pub fn unknown() -> Term {
    Term::local("unknown", 0, 1)
}

/// Stands for `flux(p)` in a condition.
pub fn outflow() -> Term {
    Term::local("flux", 0, 1)
}

/// One side of an equation: an operator on the unknown, plus a pointwise formula, plus point sources.
#[derive(Clone)]
pub struct Side {
    pub principal: Option<Operator>,
    pub pointwise: Quantity,
    pub sources: Vec<(Points, Quantity)>,
}

impl From<Quantity> for Side {
    fn from(pointwise: Quantity) -> Self {
        Self { principal: None, pointwise, sources: Vec::new() }
    }
}

impl Side {
    pub fn applied(operator: &Operator) -> Result<Self> {
        if !operator.is_plain() {
            return Ok(Self { principal: Some(operator.clone()), ..Quantity::from(0.0).into() });
        }
        let pointwise = Quantity::map(Func::Mul, &[&operator.reaction, &Quantity::new(unknown(), Shape::Number)])?;
        Ok(Self { principal: Some(Operator::new(operator.diffusion.clone(), 0.0.into())), ..pointwise.into() })
    }

    pub fn plus(&self, other: &Self) -> Result<Self> {
        let principal = match (&self.principal, &other.principal) {
            (Some(a), Some(b)) => Some(a.plus(b)?),
            (a, b) => a.clone().or(b.clone()),
        };
        let pointwise = Quantity::map(Func::Add, &[&self.pointwise, &other.pointwise])?;
        Ok(Self { principal, pointwise, sources: [&self.sources[..], &other.sources].concat() })
    }

    pub fn times(&self, factor: &Quantity) -> Result<Self> {
        let source = |(points, strength): &(Points, Quantity)| {
            Ok((points.clone(), Quantity::map(Func::Mul, &[&factor.at(points)?, strength])?))
        };
        let sources = self.sources.iter().map(source).collect::<Result<_>>()?;
        if self.principal.is_none() && self.pointwise.term.is_zero() {
            return Ok(Self { sources, ..self.clone() });
        }
        let principal = self.principal.as_ref().map(|operator| operator.times(factor)).transpose()?;
        Ok(Self { principal, pointwise: Quantity::map(Func::Mul, &[factor, &self.pointwise])?, sources })
    }
}

/// The conditions of one `solve`, as they are added.
pub struct Conditions {
    space: Arc<Space>,
    /// For each fixed node, which of `values` sets it, and its entry there.
    fixed: BTreeMap<u32, (usize, u32)>,
    values: Vec<(Term, usize)>,
    /// Nodes, the weight of each, and the flux there as a formula in the unknown.
    fluxes: Vec<(Vec<u32>, Term, Term)>,
    stated: Vec<Condition>,
}

impl Conditions {
    pub fn new(space: &Arc<Space>) -> Self {
        Self {
            space: space.clone(),
            fixed: BTreeMap::new(),
            values: Vec::new(),
            fluxes: Vec::new(),
            stated: Vec::new(),
        }
    }

    /// Adds `difference = 0` at `points`.
    pub fn add(&mut self, difference: &Quantity, points: &Points) -> Result<()> {
        difference.require_present()?;
        let (nodes, balance) = (points.vertex_nodes(&self.space, "a condition")?, difference.at(points)?.term);
        // In the plane, sides share their corners; there a later value wins, and any value wins over a flux.
        if self.space.mesh.network().is_some() {
            let mut taken: std::collections::HashSet<u32> =
                self.fixed.keys().chain(self.fluxes.iter().flat_map(|flux| &flux.0)).copied().collect();
            if let Some(&twice) = nodes.iter().find(|&&node| !taken.insert(node)) {
                return Err(fault!("{} has two conditions", self.space.mesh.describe_entry(twice as usize)));
            }
        }
        let solved_for = |part: Term| {
            let slope = slope(&balance, &part)?;
            Quantity::new(slope.clone(), points.shape()).require(
                "the factor of the condition's subject",
                "other than zero",
                |value| value != 0.0,
            )?;
            Ok::<_, crate::base::Fault>(-balance.with(&part, &Term::number(0.0)) / slope)
        };
        match (degree(&balance, &[outflow()]), degree(&balance, &[unknown()])) {
            (Degree::Affine, _) => {
                let weights = match (&points.lengths, self.space.mesh.plane()) {
                    (Some(lengths), _) => Term::constant(lengths),
                    (None, None) => Term::number(1.0),
                    (None, Some(_)) => {
                        return Err(fault!(
                            "in the plane, a flux condition holds on `boundary(M)` or a named part of it"
                        ));
                    }
                };
                self.fluxes.push((nodes, weights, solved_for(outflow())?));
            }
            (Degree::Constant, Degree::Affine) => {
                self.fixed.extend(nodes.iter().zip(0..).map(|(&node, entry)| (node, (self.values.len(), entry))));
                self.values.push((solved_for(unknown())?, nodes.len()));
            }
            _ => {
                return fault!("a condition must set the unknown or its flux")
                    .hint("write `p = value at points` or `flux(p) = formula at points`")
                    .into();
            }
        }
        self.stated.push(Condition { difference: difference.clone(), points: points.clone() });
        Ok(())
    }

    /// The field that has the fixed values, and is zero elsewhere.
    fn lift(&self) -> Term {
        Term::total(self.values.iter().enumerate().map(|(index, (values, count))| {
            let own: Vec<_> = self
                .fixed
                .iter()
                .filter(|(_, source)| source.0 == index)
                .map(|(&node, &(_, entry))| (entry, node, 1.0))
                .collect();
            LinearMap::sparse(Csr::from_entries(*count, self.space.mesh.nodes, &own)).transposed().times(values)
        }))
    }
}

/// A nonlinear formula in the unknown, summed with `weights` into the equations of the nodes that `gather` reads.
pub struct Lumped {
    pub gather: Option<LinearMap>,
    pub weights: Term,
    pub formula: Term,
}

impl Lumped {
    /// What `formula`, a formula in the unknown, adds to each node's equation when the unknown is `state`.
    pub fn tested(&self, formula: &Term, state: &Term) -> Term {
        let here = self.gather.as_ref().map_or_else(|| state.clone(), |gather| gather.times(state));
        let weighted = &self.weights * formula.with(&unknown(), &here);
        self.gather.as_ref().map_or_else(|| weighted.clone(), |gather| gather.transposed().times(&weighted))
    }
}

/// A recipe with its conditions worked out.
pub struct Equation {
    pub(super) recipe: Recipe,
    pub(super) profile: Profile,
    pub(super) fixed: Arc<[u32]>,
    pub(super) lift: Term,
    pub(super) robin: Term,
    pub(super) demand: Term,
    pub(super) boundary_terms: Vec<Lumped>,
}

/// Splits a formula at its sums, also under a common factor.
fn summands(term: &Term, factor: Term, found: &mut Vec<Term>) {
    let args = &term.args;
    match term.op {
        _ if found.len() > 256 || (!term.needs.local && term.is_known()) => found.push(factor * term),
        Op::Map(Func::Add) => args.iter().for_each(|arg| summands(arg, factor.clone(), found)),
        Op::Map(Func::Sub) => [(&args[0], factor.clone()), (&args[1], -factor)]
            .into_iter()
            .for_each(|(arg, factor)| summands(arg, factor, found)),
        Op::Map(Func::Neg) => summands(&args[0], -factor, found),
        Op::Map(Func::Mul) if !args[0].needs.local && args[1].needs.local => {
            summands(&args[1], factor * &args[0], found)
        }
        Op::Map(Func::Mul) if !args[1].needs.local && args[0].needs.local => {
            summands(&args[0], factor * &args[1], found)
        }
        Op::Map(Func::Div) if !args[1].needs.local && args[0].needs.local => {
            summands(&args[0], factor / &args[1], found)
        }
        _ => found.push(factor * term),
    }
}

impl Equation {
    /// From `side = 0`.
    pub fn new(side: &Side, conditions: &Conditions) -> Result<Self> {
        let space = &conditions.space;
        let plain = Operator::new(0.0.into(), 0.0.into());
        let mut operator = side.principal.as_ref().unwrap_or(&plain).on(space)?;
        let mut pointwise = side.pointwise.on(space)?;
        if operator.diffusion.is_zero() && operator.reaction.is_zero() {
            if degree(&pointwise, &[unknown()]) == Degree::Constant {
                return Err(fault!("the unknown does not appear in its equation"));
            }
            operator.scale =
                Term::number(if super::operator::is_negative(&slope(&pointwise, &unknown())?) { -1.0 } else { 1.0 });
        }
        pointwise = map_on(space, Func::Div, vec![pointwise, operator.scale.clone()]);
        if operator.power == 1.0 {
            let own =
                map_on(space, Func::Mul, vec![std::mem::replace(&mut operator.reaction, Term::number(0.0)), unknown()]);
            pointwise = map_on(space, Func::Add, vec![pointwise, own]);
        } else if pointwise.needs.local {
            let hint = "move the term inside the power, as in `((k^2 - laplace)^beta)(p)`";
            return fault!("with a power of an operator, the unknown may not appear in other terms").hint(hint).into();
        }
        let mut terms = Vec::new();
        summands(&pointwise, Term::number(1.0), &mut terms);

        let scale = match unbound(&operator.scale, space) {
            formula if is_formula(&formula) => Quantity::new(formula, Shape::Formula),
            _ => Quantity::new(operator.scale.clone(), Shape::Field(space.clone())),
        };
        let mut sources = Vec::new();
        for (points, strength) in &side.sources {
            let places = points.on(space)?;
            sources.push(Source { places, strength: -(&strength.term / scale.at(points)?.term) });
        }
        let recipe = Recipe { space: space.clone(), operator, terms, sources, conditions: conditions.stated.clone() };
        Self::with_conditions(recipe, conditions)
    }

    pub(super) fn of_recipe(recipe: Recipe) -> Result<Self> {
        let mut conditions = Conditions::new(&recipe.space);
        for Condition { difference, points } in &recipe.conditions {
            conditions.add(difference, points)?;
        }
        Self::with_conditions(recipe, &conditions)
    }

    fn with_conditions(recipe: Recipe, conditions: &Conditions) -> Result<Self> {
        let Recipe { space, operator, .. } = &recipe;
        let nodes = space.mesh.nodes;
        let (mut robin, mut demand, mut boundary_terms) = (Term::number(0.0), Term::number(0.0), Vec::new());
        for (at, weights, formula) in &conditions.fluxes {
            let gather = LinearMap::sparse(Csr::picking(nodes, at.iter().copied()));
            if degree(formula, &[unknown()]) == Degree::Nonlinear {
                boundary_terms.push(Lumped {
                    gather: Some(gather),
                    weights: weights.clone(),
                    formula: formula.clone(),
                });
                continue;
            }
            robin = robin + gather.transposed().times(&(weights * slope(formula, &unknown())?));
            demand = demand + gather.transposed().times(&(weights * formula.with(&unknown(), &Term::number(0.0))));
        }
        if operator.power != 1.0 && !boundary_terms.is_empty() {
            return Err(fault!("with a power of an operator, a flux condition must be linear in the unknown"));
        }
        let (fixed, lift) = (conditions.fixed.keys().copied().collect(), conditions.lift());
        let profile = Profile::of(&operator.diffusion, space)?;
        Ok(Self { recipe, profile, fixed, lift, robin, demand, boundary_terms })
    }

    pub(super) fn weights(&self) -> Weights<'_> {
        let Recipe { space, operator, .. } = &self.recipe;
        Weights { space, taper: (!operator.diffusion.is_zero()).then(|| self.profile.taper(space)) }
    }

    /// The operator with a further reaction, without its Robin terms.
    pub(super) fn interior(&self, reaction: &Term) -> Result<Elliptic> {
        let Recipe { space, operator, .. } = &self.recipe;
        let reaction = map_on(space, Func::Add, vec![operator.reaction.clone(), reaction.clone()]);
        Bound { reaction, ..operator.clone() }.assembled(self.fixed.clone(), &self.profile, &self.weights())
    }

    pub(super) fn with_robin(&self, interior: &Elliptic) -> Elliptic {
        interior.plus_diagonal(&self.robin)
    }

    /// The reaction coefficient, the source, and the nonlinear rest of some of the terms.
    pub(super) fn split(terms: &[Term]) -> Result<[Term; 3]> {
        let (nonlinear, affine): (Vec<_>, Vec<_>) =
            terms.iter().cloned().partition(|term| degree(term, &[unknown()]) == Degree::Nonlinear);
        let affine = Term::total(affine);
        Ok([slope(&affine, &unknown())?, -affine.with(&unknown(), &Term::number(0.0)), Term::total(nonlinear)])
    }

    /// Lumping keeps the Jacobian symmetric, and is second order like the rest.
    pub(super) fn lumped(&self, formula: &Term) -> Result<Vec<Lumped>> {
        let space = &self.recipe.space;
        let mut lumped = Vec::new();
        if !formula.is_zero() {
            for Product { known, rest } in self.weights().lumped(formula)? {
                let gather = (known.len > space.mesh.nodes).then(|| breaking(space));
                lumped.push(Lumped { gather, weights: known, formula: rest });
            }
        }
        Ok(lumped)
    }
}
