//! An equation as it was stated, which a solution keeps so that it can be read between nodes and solved on another mesh.

use super::operator::Bound;
use super::{Points, Quantity};
use crate::fem::Space;
use crate::graph::Place;
use crate::ir::Term;
use std::sync::Arc;

/// `operator^power (p) + sum(terms) = sources`, with conditions.
#[derive(Clone)]
pub struct Recipe {
    pub space: Arc<Space>,
    pub operator: Bound,
    /// Formulas in the unknown, all in one layout.
    pub terms: Vec<Term>,
    pub sources: Vec<Source>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone)]
pub struct Source {
    pub places: Arc<[Place]>,
    /// One for all places, or one for each.
    pub strength: Term,
}

/// `difference = 0` at `points`.
#[derive(Clone)]
pub struct Condition {
    pub difference: Quantity,
    pub points: Points,
}

impl Recipe {
    pub fn fields_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        let Bound { scale, diffusion, reaction, .. } = &mut self.operator;
        [scale, diffusion, reaction].into_iter().chain(&mut self.terms)
    }

    pub fn for_each_term(&mut self, mut visit: impl FnMut(&mut Term)) {
        self.fields_mut().for_each(&mut visit);
        for source in &mut self.sources {
            visit(&mut source.strength);
        }
        for condition in &mut self.conditions {
            visit(&mut condition.difference.term);
        }
    }
}
