//! Forward and reverse differentiation, from terms to terms.

use super::walk::sorted;
use super::{Func, Op, Term};
use crate::base::Result;
use crate::base::hash::Key;
use std::collections::{HashMap, HashSet};

fn chain(seed: &Term, partial: &Term) -> Term {
    Term::map(Func::Chain, &[seed, partial])
}

/// The change in `output` when each term of `seeds` changes by its partner.
pub fn tangent(output: &Term, seeds: &[(Term, Term)]) -> Result<Term> {
    let mut changes: HashMap<Key, Term> = seeds.iter().map(|(term, seed)| (term.key, seed.clone())).collect();
    for term in sorted(std::slice::from_ref(output), |term| !changes.contains_key(&term.key)) {
        let of_args: Vec<Term> = term
            .operands()
            .iter()
            .map(|arg| changes.get(&arg.key).cloned().unwrap_or_else(|| Term::number(0.0)))
            .collect();
        if changes.contains_key(&term.key) || of_args.iter().all(Term::is_zero) {
            continue;
        }
        let change = match &term.op {
            Op::Named(_) | Op::Noted(..) => of_args[0].clone(),
            Op::Map(Func::Select) => Term::map(Func::Select, &[&term.args[0], &of_args[1], &of_args[2]]),
            Op::Map(func) => Term::total(
                of_args
                    .iter()
                    .enumerate()
                    .filter(|(_, change)| !change.is_zero())
                    .map(|(at, change)| chain(change, &func.partial(&term, at))),
            ),
            Op::Sum => of_args[0].spread(term.args[0].len).sum(),
            Op::Other(operation) => operation.tangent(&term, &of_args)?,
            Op::Constant | Op::Input(_) | Op::Formula(_) | Op::Frozen => continue,
        };
        changes.insert(term.key, change);
    }
    Ok(changes.remove(&output.key).unwrap_or_else(|| Term::number(0.0)))
}

/// The derivative of a pointwise formula in one of its leaves.
pub fn slope(formula: &Term, leaf: &Term) -> Result<Term> {
    tangent(formula, &[(leaf.clone(), Term::number(1.0))])
}

/// The gradient of `seed . output` in each of `inputs`.
pub fn adjoint(output: &Term, seed: &Term, inputs: &[Term]) -> Vec<Term> {
    let sources: HashSet<Key> = inputs.iter().map(|input| input.key).collect();
    let (order, mut active) =
        (sorted(std::slice::from_ref(output), |term| !sources.contains(&term.key)), sources.clone());
    for term in &order {
        if !matches!(term.op, Op::Frozen) && term.operands().iter().any(|arg| active.contains(&arg.key)) {
            active.insert(term.key);
        }
    }
    // An adjoint of length one stands for that number in every entry.
    let mut adjoints = HashMap::from([(output.key, seed.clone())]);
    for term in order.iter().rev().filter(|term| active.contains(&term.key) && !sources.contains(&term.key)) {
        let Some(seed) = adjoints.remove(&term.key).filter(|seed| !seed.is_zero()) else { continue };
        let wanted: Vec<bool> = term.operands().iter().map(|arg| active.contains(&arg.key)).collect();
        for (at, arg) in term.operands().iter().enumerate().filter(|(at, _)| wanted[*at]) {
            let share = match &term.op {
                Op::Map(func) if arg.len == 1 => chain(&seed, &func.partial(term, at)).spread(term.len).sum(),
                Op::Map(func) => chain(&seed, &func.partial(term, at)),
                Op::Other(operation) => operation.adjoint(term, &seed.spread(term.len), at, &wanted),
                _ => seed.clone(),
            };
            let total = adjoints.remove(&arg.key).map_or(share.clone(), |so_far| so_far + &share);
            adjoints.insert(arg.key, total);
        }
    }
    inputs
        .iter()
        .map(|input| adjoints.get(&input.key).cloned().unwrap_or_else(|| Term::number(0.0)).spread(input.len))
        .collect()
}
