//! The operations besides pointwise formulas and sums. Each file holds one operation's value, tangent and adjoint.

mod concat;
mod form;
mod fraction;
mod greatest;
mod linear;
mod newton;
mod remainder;
mod solve;

pub use fraction::{FractionalSolve, expand_fractions};
pub use linear::LinearMap;
pub use newton::{Iteration, newton};
pub use remainder::Remainder;
pub use solve::{Elliptic, Factorise};

use super::Term;
use super::linearity::Degree;
use crate::base::hash::Key;
use crate::base::{Fault, Result, fault};
use crate::fem::{Breakdown, Factor};
use crate::simd::Buffer;
use crate::sparse::Csr;
use std::sync::Arc;

/// The left side of an equation as (row, column, value), and its log determinant.
pub type Inverted = (Vec<(u32, u32, f64)>, f64);

/// In the derivative rules, the number zero marks an argument that does not change.
pub trait Operation: std::any::Any + Send + Sync {
    fn label(&self) -> String;
    fn key(&self) -> Key;
    fn kernel(&self, term: &Term) -> Result<Box<dyn Kernel>>;

    fn degree(&self, args: &[Degree]) -> Degree {
        Degree::given(&[], args)
    }

    fn tangent(&self, _term: &Term, _changes: &[Term]) -> Result<Term> {
        Ok(Term::number(0.0))
    }

    /// What `seed` passes on to argument `index`, one of those that are `wanted`.
    fn adjoint(&self, _term: &Term, _seed: &Term, _index: usize, _wanted: &[bool]) -> Term {
        Term::number(0.0)
    }

    /// For an operation that is linear in argument `index`, the others being known.
    fn matrix(&self, _term: &Term, _index: usize) -> Result<Csr> {
        Err(fault!("{} has no sparse form", self.label()))
    }

    /// Whether each entry of its value is an entry of an argument, so that it commutes with any pointwise function.
    fn only_moves_entries(&self) -> bool {
        false
    }

    /// For a solve: what it inverts after applying `matrix`.
    fn inverted(&self, _term: &Term) -> Result<Option<Inverted>> {
        Ok(None)
    }
}

pub trait Kernel: Send {
    fn run(&mut self, args: &Args, out: &mut Slot) -> Result<(), Breakdown>;
}

impl<F: FnMut(&Args, &mut Slot) -> Result<(), Breakdown> + Send> Kernel for F {
    fn run(&mut self, args: &Args, out: &mut Slot) -> Result<(), Breakdown> {
        self(args, out)
    }
}

fn kernel(run: impl FnMut(&Args, &mut Slot) -> Result<(), Breakdown> + Send + 'static) -> Result<Box<dyn Kernel>> {
    Ok(Box::new(run))
}

/// The value of a term.
pub struct Slot {
    pub values: Buffer,
    pub factor: Option<Box<Factor>>,
}

impl Slot {
    pub(super) fn zeros(len: usize) -> Self {
        Self { values: Buffer::zeros(len), factor: None }
    }
}

pub(super) enum Source {
    Input(std::ops::Range<usize>),
    Shared(Arc<Slot>),
    Own(Slot),
}

pub struct Args<'a> {
    pub(super) sources: &'a [Source],
    pub(super) picks: &'a [usize],
    pub(super) input: &'a [f64],
}

impl<'a> Args<'a> {
    #[inline]
    pub fn values(&self, index: usize) -> &'a [f64] {
        match &self.sources[self.picks[index]] {
            Source::Input(span) => &self.input[span.clone()],
            Source::Shared(slot) => &slot.values,
            Source::Own(slot) => &slot.values,
        }
    }

    fn factor(&self, index: usize) -> &'a Factor {
        let factor = match &self.sources[self.picks[index]] {
            Source::Input(_) => None,
            Source::Shared(slot) => slot.factor.as_deref(),
            Source::Own(slot) => slot.factor.as_deref(),
        };
        factor.expect("a solve's first argument is a factorisation")
    }

    fn concatenate(&self, mut out: &mut [f64]) {
        for values in (0..self.picks.len()).map(|index| self.values(index)) {
            let part;
            (part, out) = out.split_at_mut(values.len());
            part.copy_from_slice(values);
        }
    }
}

impl From<Breakdown> for Fault {
    fn from(breakdown: Breakdown) -> Self {
        match breakdown {
            Breakdown::NotPositiveDefinite => fault!("the operator is singular or indefinite").hint(
                "it needs a positive diffusion coefficient, such as `exp(u)`, and reaction and Robin terms that are not too negative",
            ),
            Breakdown::SpectrumTooWide => {
                fault!("the operator's condition number is too large for a fractional power of this accuracy")
                    .hint("use a coarser mesh, or raise `tolerance` in `power(L, beta, tolerance = )`")
            }
            Breakdown::NewtonStalled => fault!("Newton's method did not converge")
                .hint("look at the sign and size of the nonlinear term: the equation needs a stable solution, where the term has a finite slope"),
        }
    }
}
