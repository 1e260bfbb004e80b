//! The twin of a term: the same numbers, from finer meshes.
//!
//! Equations are solved again, formulas take their values at the new nodes, and values, fluxes and integrals are read
//! from the results. Any other field, such as a prior's, stays the piecewise linear function that it is, so the twin
//! has the same unknowns. What is frozen, such as a weight in units of the noise, stays as it is too.

use super::bind::{broken, map_on, moved, pointwise_parts, to_mesh, unbroken};
use super::equation::Equation;
use super::measure::Measure;
use super::notes::Note;
use super::recipe::{Condition, Recipe};
use super::solution::Solution;
use super::transfer::{Target, Transfer};
use super::{Quantity, Shape};
use crate::base::hash::Key;
use crate::base::{Result, interrupt};
use crate::fem::Space;
use crate::ir::{Formula, Func, Op, Term};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

pub struct Twin {
    target: Target,
    /// By the key of the mesh that they start from.
    transfers: HashMap<Key, Rc<Transfer>>,
    values: HashMap<Key, Term>,
    /// By the keys of the field and of its mesh.
    fields: HashMap<(Key, Key), Term>,
}

impl Twin {
    pub fn new(target: Target) -> Self {
        Self { target, transfers: HashMap::new(), values: HashMap::new(), fields: HashMap::new() }
    }

    /// The meshes that the twins so far have left for finer ones.
    pub fn spaces(&self) -> Vec<Arc<Space>> {
        self.transfers.values().map(|transfer| transfer.coarse.clone()).collect()
    }

    fn transfer(&mut self, space: &Arc<Space>) -> Result<Rc<Transfer>> {
        if let Some(known) = self.transfers.get(&space.mesh.key) {
            return Ok(known.clone());
        }
        let transfer = Rc::new(Transfer::new(space, self.target)?);
        self.transfers.insert(space.mesh.key, transfer.clone());
        Ok(transfer)
    }

    /// A term of the same length. For a field, that is its twin at the old nodes.
    pub fn value(&mut self, term: &Term) -> Result<Term> {
        if let Some(known) = self.values.get(&term.key) {
            return Ok(known.clone());
        }
        let twin = match (Note::of(term), &term.op) {
            (Some(Note::Origin { term: origin, .. }), _) => self.value(origin)?,
            (Some(Note::Measured(measure, space)), _) => self.measured(term, measure, space)?,
            (Some(Note::Solved(solved)), _) => {
                let space = solved.space();
                let fine = self.field(term, space)?;
                self.transfer(space)?.restrict(&fine)?
            }
            (Some(Note::Prior { .. } | Note::Formula(_)), _) | (_, Op::Frozen) => term.clone(),
            (_, Op::Named(_) | Op::Noted(..)) => self.value(&term.args[0])?,
            _ => term.with_args(term.args.iter().map(|arg| self.value(arg)).collect::<Result<_>>()?),
        };
        let twin = twin.spread(term.len.max(1));
        self.values.insert(term.key, twin.clone());
        Ok(twin)
    }

    fn measured(&mut self, term: &Term, measure: &Measure, space: &Arc<Space>) -> Result<Term> {
        let field = &term.args[1];
        if is_piecewise_linear(field, space) {
            return self.value(&term.args[0]);
        }
        let transfer = self.transfer(space)?;
        let fine = Quantity::new(self.field(field, space)?, Shape::Field(transfer.fine.clone()));
        let measure = match measure {
            Measure::Values(places) => Measure::Values(transfer.places(places)?),
            Measure::Flux(points) => Measure::Flux(transfer.nodes(points)?.points),
            Measure::TotalFlux(points) => Measure::TotalFlux(transfer.nodes(points)?.points),
            Measure::Flow(_) | Measure::Integral | Measure::SquaredNorm => measure.clone(),
        };
        // A boundary gains nodes, which come after the old ones.
        let values = measure.of(&fine)?;
        Ok(values.slice(0, term.len.min(values.len)))
    }

    /// A field, or a formula in the unknown of an equation, on the finer mesh.
    fn field(&mut self, term: &Term, space: &Arc<Space>) -> Result<Term> {
        if term.len == 1 {
            return self.value(term);
        }
        if let Some(known) = self.fields.get(&(term.key, space.mesh.key)) {
            return Ok(known.clone());
        }
        let transfer = self.transfer(space)?;
        let fine = &transfer.fine;
        let twin = if let Some(solution) = Solution::of(term) {
            interrupt::check()?;
            let recipe = self.recipe(solution.recipe(), &transfer)?;
            Equation::of_recipe(recipe)?.solve("refined")?.term
        } else if let Some(nodal) = unbroken(term, space) {
            broken(&self.field(nodal, space)?, fine)
        } else {
            match (Note::of(term), &term.op) {
                (Some(Note::Formula(formula)), _) => to_mesh(&Term::formula(formula.clone()), fine)?,
                (Some(Note::Origin { term: origin, .. }), _) => self.field(origin, space)?,
                (Some(Note::Moved(source)), _) => {
                    let shape = Shape::Field(self.transfer(source)?.fine.clone());
                    moved(&Quantity::new(self.field(&term.args[1], source)?, shape), fine)?
                }
                (_, Op::Named(_)) => self.field(&term.args[0], space)?,
                (_, Op::Map(func)) => {
                    let args = term.args.iter().map(|arg| self.field(arg, space)).collect::<Result<_>>()?;
                    map_on(fine, *func, args)
                }
                _ => transfer.prolong(&self.value(term)?)?,
            }
        };
        self.fields.insert((term.key, space.mesh.key), twin.clone());
        Ok(twin)
    }

    fn recipe(&mut self, mut recipe: Recipe, transfer: &Transfer) -> Result<Recipe> {
        for field in recipe.fields_mut() {
            *field = self.field(field, &transfer.coarse)?;
        }
        for source in &mut recipe.sources {
            source.places = transfer.places(&source.places)?;
            source.strength = self.value(&source.strength)?;
        }
        for condition in &mut recipe.conditions {
            *condition = self.condition(condition, transfer)?;
        }
        recipe.space = transfer.fine.clone();
        Ok(recipe)
    }

    fn condition(&mut self, Condition { difference, points }: &Condition, transfer: &Transfer) -> Result<Condition> {
        let nodes = transfer.nodes(points)?;
        let difference = match &difference.shape {
            Shape::Field(space) => {
                let shape = Shape::Field(self.transfer(space)?.fine.clone());
                Quantity::new(self.field(&difference.term, space)?, shape)
            }
            Shape::Vector(_) => Quantity::new(nodes.extend(&self.value(&difference.term)?)?, nodes.points.shape()),
            _ => difference.with(self.value(&difference.term)?),
        };
        Ok(Condition { difference, points: nodes.points })
    }
}

/// Whether a finer mesh would hold the very same function.
fn is_piecewise_linear(field: &Term, space: &Space) -> bool {
    for part in &pointwise_parts(field, space) {
        let is_linear = match (Note::of(part), &part.op) {
            (Some(Note::Formula(formula)), _) => matches!(formula, Formula::OnEdges(..) | Formula::OnVertices(..)),
            (Some(Note::Origin { term, .. }), _) => is_piecewise_linear(term, space),
            (Some(Note::Solved(_) | Note::Moved(_)), _) => false,
            (_, Op::Map(Func::Add | Func::Sub | Func::Neg)) => true,
            (_, Op::Map(Func::Mul)) => part.args.iter().any(|arg| arg.len == 1),
            (_, Op::Map(Func::Div)) => part.args[1].len == 1,
            (_, op) => !matches!(op, Op::Map(_)),
        };
        if !is_linear {
            return false;
        }
    }
    true
}
