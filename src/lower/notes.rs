//! What a term stands for, kept beside its numbers.
//!
//! Lowering leaves only values at nodes. Integrating a coefficient inside an element, reading a solution between nodes
//! and building a model again on a finer mesh all need the formula or the equation behind those values.

use super::measure::Measure;
use super::solution::Solved;
use crate::base::Result;
use crate::base::hash::{Key, key};
use crate::fem::Space;
use crate::ir::walk::sorted;
use crate::ir::{Formula, Op, Term};
use std::sync::Arc;

/// A longer history of a known value is let go, since following or freeing it recurses.
const DEEPEST_ORIGIN: usize = 1_000;

pub enum Note {
    /// The values of this formula on a mesh.
    Formula(Formula),
    /// A constant that was computed from `term`, whose depth with the origins inside it is `depth`.
    Origin { term: Term, depth: usize },
    /// The solution of an equation.
    Solved(Solved),
    /// Numbers taken from the rider, which is a field on this mesh.
    Measured(Measure, Arc<Space>),
    /// The rider, which is a field on this other mesh.
    Moved(Arc<Space>),
    /// The field with `scale * (reaction - div(diffusion grad))^power u = white noise`. The riders are the scale, the
    /// diffusion and the reaction.
    Prior { space: Arc<Space>, power: f64 },
}

impl Note {
    pub fn of(term: &Term) -> Option<&Self> {
        let Op::Noted(note, _) = &term.op else { return None };
        note.downcast_ref()
    }

    /// `value` with this note. Riders are not computed, but whatever is substituted in `value` is in them too.
    pub fn on(self, value: Term, riders: Vec<Term>) -> Term {
        let identity = self.key();
        let mut args = vec![value];
        args.extend(riders);
        Term::noted(Arc::new(self), identity, args)
    }

    fn key(&self) -> Key {
        match self {
            Self::Formula(formula) => formula.key(),
            Self::Origin { term, .. } => key(("origin", term.key)),
            Self::Solved(solved) => key(("solved", solved.key)),
            Self::Measured(measure, _) => key(("measured", std::mem::discriminant(measure))),
            Self::Moved(_) => key("moved"),
            Self::Prior { .. } => key("prior"),
        }
    }
}

/// A known term as a constant. One that comes from a formula on a mesh or from a solve keeps that as its origin.
pub fn settled(term: &Term) -> Result<Term> {
    if matches!(Note::of(term), Some(Note::Formula(_) | Note::Origin { .. })) {
        return Ok(term.clone());
    }
    let mut inner_depth = None;
    for part in sorted(std::slice::from_ref(term), |_| true) {
        match Note::of(&part) {
            Some(Note::Origin { depth, .. }) => inner_depth = inner_depth.max(Some(*depth)),
            // A flux is read from beside its solution, so the walk does not pass that.
            Some(Note::Formula(_) | Note::Solved(_) | Note::Measured(Measure::Flux(_) | Measure::TotalFlux(_), _)) => {
                inner_depth = inner_depth.max(Some(0))
            }
            _ => {}
        }
    }
    let constant = term.settled()?;
    match inner_depth.map(|inner| inner + term.depth) {
        Some(depth) if depth <= DEEPEST_ORIGIN => Ok(Note::Origin { term: term.clone(), depth }.on(constant, vec![])),
        _ => Ok(constant),
    }
}
