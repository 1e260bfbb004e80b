//! The largest entry.

use super::{Kernel, Operation, kernel};
use crate::base::Result;
use crate::base::hash::{Key, key};
use crate::ir::{Func, Term};

struct Greatest;

impl Term {
    pub fn greatest(&self) -> Term {
        if self.len == 1 { self.clone() } else { Term::apply(Greatest, vec![self.clone()], 1) }
    }
}

/// Equal shares for the entries that reach the maximum.
fn shares(term: &Term) -> Term {
    let reaches = Term::map(Func::Equal, &[&term.args[0], term]);
    &reaches / reaches.sum()
}

impl Operation for Greatest {
    fn label(&self) -> String {
        "greatest".into()
    }

    fn key(&self) -> Key {
        key("greatest")
    }

    fn kernel(&self, _: &Term) -> Result<Box<dyn Kernel>> {
        kernel(|args, out| {
            let values = args.values(0);
            out.values[0] =
                if values.iter().any(|value| value.is_nan()) { f64::NAN } else { crate::simd::extent(values).1 };
            Ok(())
        })
    }

    fn tangent(&self, term: &Term, changes: &[Term]) -> Result<Term> {
        Ok((shares(term) * &changes[0]).sum())
    }

    fn adjoint(&self, term: &Term, seed: &Term, _: usize, _: &[bool]) -> Term {
        shares(term) * seed
    }
}
