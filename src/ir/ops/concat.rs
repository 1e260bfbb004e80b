//! Terms laid end to end.

use super::{Kernel, Operation, kernel};
use crate::base::Result;
use crate::base::hash::{Key, key};
use crate::ir::Term;
use crate::ir::linearity::Degree;
use crate::sparse::Csr;

struct Concat;

impl Term {
    pub fn concat(mut parts: Vec<Term>) -> Term {
        let len = parts.iter().map(|part| part.len).sum();
        if parts.len() == 1 { parts.remove(0) } else { Term::apply(Concat, parts, len) }
    }

    pub(in crate::ir) fn copied(&self) -> Term {
        Term::apply(Concat, vec![self.clone()], self.len)
    }

    pub fn slice(&self, start: usize, len: usize) -> Term {
        if len == self.len { self.clone() } else { self.pick(start as u32..(start + len) as u32) }
    }
}

fn start_of(term: &Term, index: usize) -> usize {
    term.args[..index].iter().map(|arg| arg.len).sum()
}

impl Operation for Concat {
    fn label(&self) -> String {
        "concat".into()
    }

    fn key(&self) -> Key {
        key("concat")
    }

    fn kernel(&self, _: &Term) -> Result<Box<dyn Kernel>> {
        kernel(|args, out| {
            args.concatenate(&mut out.values);
            Ok(())
        })
    }

    fn only_moves_entries(&self) -> bool {
        true
    }

    fn degree(&self, args: &[Degree]) -> Degree {
        Degree::of_sum(args)
    }

    fn tangent(&self, term: &Term, changes: &[Term]) -> Result<Term> {
        Ok(term.with_args(changes.to_vec()))
    }

    fn adjoint(&self, term: &Term, seed: &Term, index: usize, _: &[bool]) -> Term {
        seed.slice(start_of(term, index), term.args[index].len)
    }

    fn matrix(&self, term: &Term, index: usize) -> Result<Csr> {
        let start = start_of(term, index) as u32;
        Ok(Csr::picking(term.len, start..start + term.args[index].len as u32).transposed())
    }
}
