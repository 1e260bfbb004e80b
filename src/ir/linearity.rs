//! Whether a term is affine in some of its parts.

use super::walk::sorted;
use super::{Func, Op, Term};
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Degree {
    Constant,
    Affine,
    Nonlinear,
}

impl Degree {
    pub fn of_sum(args: &[Self]) -> Self {
        args.iter().copied().max().unwrap_or(Self::Constant)
    }

    pub fn of_product(args: &[Self]) -> Self {
        if args.iter().filter(|&&arg| arg != Self::Constant).count() > 1 { Self::Nonlinear } else { Self::of_sum(args) }
    }

    /// Linear in `linear` as long as `others` are constant.
    pub fn given(linear: &[Self], others: &[Self]) -> Self {
        if Self::of_sum(others) == Self::Constant { Self::of_sum(linear) } else { Self::Nonlinear }
    }
}

pub fn degree(root: &Term, parts: &[Term]) -> Degree {
    let mut degrees: HashMap<_, _> = parts.iter().map(|part| (part.key, Degree::Affine)).collect();
    for term in sorted(std::slice::from_ref(root), |term| !term.is_known() && !degrees.contains_key(&term.key)) {
        let args: Vec<Degree> =
            term.operands().iter().map(|arg| degrees.get(&arg.key).copied().unwrap_or(Degree::Constant)).collect();
        let degree = match &term.op {
            Op::Named(_) | Op::Noted(..) | Op::Sum | Op::Map(Func::Add | Func::Sub | Func::Neg) => {
                Degree::of_sum(&args)
            }
            Op::Map(Func::Mul | Func::Chain) => Degree::of_product(&args),
            Op::Map(Func::Div) => Degree::given(&args[..1], &args[1..]),
            Op::Map(Func::Select) => Degree::given(&args[1..], &args[..1]),
            Op::Other(operation) => operation.degree(&args),
            _ => Degree::given(&[], &args),
        };
        degrees.entry(term.key).or_insert(degree);
    }
    degrees[&root.key]
}
