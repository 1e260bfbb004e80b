//! Logarithms of rates and chances, taken through the formulas that make them.
//!
//! `exp(-800)` is 0 in doubles and `logistic(40)` is 1, so a likelihood that took their logarithms afterwards would be
//! infinite where it is merely small. The usual links are recognised however they are spelt.

use crate::ir::{Func, Op, Term};
use std::f64::consts::SQRT_2;

/// Formulas that are nested deeper are taken as they stand, since a search would visit their shared parts many times.
const DEEPEST: usize = 8;

fn only_moves_entries(term: &Term) -> bool {
    matches!(&term.op, Op::Other(operation) if operation.only_moves_entries())
}

/// The logarithm of a term that is positive by its form.
pub fn log_of_positive(term: &Term) -> Option<Term> {
    log_within(term, DEEPEST)
}

/// The logarithm, through the term's form where that helps.
pub fn log(term: &Term) -> Term {
    log_of_positive(term).unwrap_or_else(|| term.then(Func::Log))
}

fn log_within(term: &Term, depth: usize) -> Option<Term> {
    if term.is_known() {
        return term.values().ok()?.iter().all(|&value| value > 0.0).then(|| term.then(Func::Log));
    }
    let inner = |at: usize| log_within(&term.args[at], depth.checked_sub(1)?);
    match &term.op {
        Op::Map(Func::Exp) => Some(term.args[0].clone()),
        Op::Map(Func::Logistic) => Some(Chance::logit(&term.args[0]).log),
        Op::Map(Func::Positive) => inner(0).or_else(|| Some(term.then(Func::Log))),
        Op::Map(Func::Mul) => Some(inner(0)? + inner(1)?),
        Op::Map(Func::Div) => Some(inner(0)? - inner(1)?),
        Op::Map(Func::Pow) => Some(inner(0)? * &term.args[1]),
        Op::Named(_) if matches!(term.bare().op, Op::Map(Func::Exp)) => Some(term.then(Func::Log)),
        _ if only_moves_entries(term) => Some(term.with_args((0..term.args.len()).map(inner).collect::<Option<_>>()?)),
        _ => None,
    }
}

/// `offset + factor * core`
struct Affine {
    offset: f64,
    factor: f64,
    core: Term,
}

impl Affine {
    fn of(term: &Term) -> Self {
        let literals: Vec<Option<f64>> = term.args.iter().map(Term::literal).collect();
        let (at, offset, factor) = match (&term.op, &literals[..]) {
            (Op::Map(Func::Add), &[Some(number), _]) => (1, number, 1.0),
            (Op::Map(Func::Add), &[_, Some(number)]) => (0, number, 1.0),
            (Op::Map(Func::Sub), &[Some(number), _]) => (1, number, -1.0),
            (Op::Map(Func::Mul), &[Some(number), _]) => (1, 0.0, number),
            (Op::Map(Func::Mul), &[_, Some(number)]) => (0, 0.0, number),
            (Op::Map(Func::Div), &[_, Some(number)]) => (0, 0.0, 1.0 / number),
            (Op::Map(Func::Neg), _) => (0, 0.0, -1.0),
            _ => return Self { offset: 0.0, factor: 1.0, core: term.clone() },
        };
        let inner = Self::of(&term.args[at]);
        Self { offset: offset + factor * inner.offset, factor: factor * inner.factor, core: inner.core }
    }
}

/// The logarithms of a chance and of one minus it.
pub struct Chance {
    pub log: Term,
    pub log_of_complement: Term,
}

impl Chance {
    fn logit(logit: &Term) -> Self {
        Self { log: -(-logit).then(Func::Softplus), log_of_complement: -logit.then(Func::Softplus) }
    }

    fn probit(score: &Term) -> Self {
        Self { log: score.then(Func::LogNormalCdf), log_of_complement: (-score).then(Func::LogNormalCdf) }
    }

    /// `None` unless the term is made by a link function.
    pub fn of(term: &Term) -> Option<Self> {
        Self::within(term, DEEPEST)
    }

    fn within(term: &Term, depth: usize) -> Option<Self> {
        let depth = depth.checked_sub(1)?;
        let Affine { offset, factor, core } = Affine::of(term);
        match (offset, factor, &core.op) {
            (0.5, 0.5 | -0.5, Op::Map(Func::Tanh)) => Some(Self::logit(&(4.0 * factor * &core.args[0]))),
            (0.5, 0.5 | -0.5, Op::Map(Func::Erf)) => Some(Self::probit(&(2.0 * SQRT_2 * factor * &core.args[0]))),
            (1.0, -1.0, _) => {
                let opposite = Self::within(&core, depth)?;
                Some(Self { log: opposite.log_of_complement, log_of_complement: opposite.log })
            }
            (0.0, 1.0, Op::Map(Func::Logistic)) => Some(Self::logit(&core.args[0])),
            (0.0, 1.0, Op::Map(Func::Exp)) => {
                let log = core.args[0].clone();
                Some(Self { log_of_complement: log.then(Func::LogOneMinusExp), log })
            }
            (0.0, 1.0, Op::Map(Func::Div)) => Self::of_odds(&core.args[0], &core.args[1]),
            (0.0, 1.0, _) if only_moves_entries(&core) => {
                let parts = core.args.iter().map(|arg| Self::within(arg, depth)).collect::<Option<Vec<_>>>()?;
                let (logs, complements) = parts.into_iter().map(|part| (part.log, part.log_of_complement)).unzip();
                Some(Self { log: core.with_args(logs), log_of_complement: core.with_args(complements) })
            }
            _ => None,
        }
    }

    /// `a / (a + b)`, for `a` and `b` that are positive.
    fn of_odds(share: &Term, total: &Term) -> Option<Self> {
        if !matches!(total.op, Op::Map(Func::Add)) {
            return None;
        }
        let own = total.args.iter().position(|arg| arg.key == share.key)?;
        Some(Self::logit(&(log_of_positive(share)? - log_of_positive(&total.args[1 - own])?)))
    }
}
