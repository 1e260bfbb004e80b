//! The two traversals: listing a graph, and rebuilding it.

use super::{Input, Op, Term};
use crate::base::hash::Key;
use std::collections::{HashMap, HashSet};
use std::convert::Infallible;

/// Every distinct term that the roots are computed from, arguments first. `descend` may stop at a term.
pub fn sorted(roots: &[Term], descend: impl Fn(&Term) -> bool) -> Vec<Term> {
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    let mut stack: Vec<(&Term, bool)> = roots.iter().rev().map(|root| (root, false)).collect();
    while let Some((term, finished)) = stack.pop() {
        if finished {
            order.push(term.clone());
        } else if seen.insert(term.key) {
            stack.push((term, true));
            stack.extend(term.operands().iter().rev().filter(|_| descend(term)).map(|arg| (arg, false)));
        }
    }
    order
}

pub fn latents(roots: &[Term]) -> Vec<Term> {
    sorted(roots, |term| term.needs.latent)
        .into_iter()
        .filter(|term| matches!(term.op, Op::Input(Input::Latent(_))))
        .collect()
}

pub fn contains(root: &Term, part: &Term) -> bool {
    sorted(std::slice::from_ref(root), |term| term.depth > part.depth).iter().any(|term| term.key == part.key)
}

/// Rebuilds a graph from the top. Where `replace` gives a term, that is used as it is.
pub struct Rewriter<F> {
    replace: F,
    done: HashMap<Key, Term>,
}

impl<E, F: FnMut(&Term) -> Result<Option<Term>, E>> Rewriter<F> {
    pub fn new(replace: F) -> Self {
        Self { replace, done: HashMap::new() }
    }

    pub fn run(&mut self, term: &Term) -> Result<Term, E> {
        if let Some(done) = self.done.get(&term.key) {
            return Ok(done.clone());
        }
        let new = match (self.replace)(term)? {
            Some(new) => new,
            None => term.with_args(term.args.iter().map(|arg| self.run(arg)).collect::<Result<_, E>>()?),
        };
        self.done.insert(term.key, new.clone());
        Ok(new)
    }
}

impl Term {
    pub fn rewritten(&self, mut replace: impl FnMut(&Term) -> Option<Term>) -> Term {
        let Ok(term) = Rewriter::new(|term: &Term| {
            Ok::<_, Infallible>(replace(term).or_else(|| term.is_known().then(|| term.clone())))
        })
        .run(self);
        term
    }

    pub fn substituted(&self, values: &HashMap<Key, Term>) -> Term {
        self.rewritten(|term| values.get(&term.key).cloned())
    }

    pub fn with(&self, part: &Term, value: &Term) -> Term {
        self.rewritten(|term| (term.key == part.key).then(|| value.clone()))
    }
}
