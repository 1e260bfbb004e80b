//! Weak forms of two fields. Each is linear in both, and its adjoints are weak forms again.

use super::{Kernel, Operation, kernel};
use crate::base::Result;
use crate::base::hash::{Key, key};
use crate::fem::{Form, Space};
use crate::ir::Term;
use crate::ir::linearity::Degree;
use crate::sparse::Csr;
use std::sync::Arc;

struct WeakForm(Arc<Space>, Form);

impl Term {
    /// `len` is the layout of the test functions; the one function of length one is the constant.
    pub fn form(space: &Arc<Space>, form: Form, [f, g]: [&Term; 2], len: usize) -> Term {
        let constant_gradient = (form != Form::Mass && g.len == 1) || (form == Form::Pairing && f.len == 1);
        match len {
            _ if f.is_zero() || g.is_zero() || constant_gradient => Term::number(0.0),
            1 => Term::form(space, form, [f, g], space.mesh.nodes).sum(),
            _ => Term::apply(WeakForm(space.clone(), form), vec![f.clone(), g.clone()], len),
        }
    }

    /// The load vector of a field.
    pub fn load(&self, space: &Arc<Space>) -> Term {
        Term::form(space, Form::Mass, [&Term::number(1.0), self], space.mesh.nodes)
    }
}

impl Operation for WeakForm {
    fn label(&self) -> String {
        format!("{:?}", self.1).to_lowercase()
    }

    fn key(&self) -> Key {
        key((self.0.mesh.key, self.1))
    }

    fn kernel(&self, _: &Term) -> Result<Box<dyn Kernel>> {
        let (space, form) = (self.0.clone(), self.1);
        kernel(move |args, out| {
            space.apply(form, args.values(0), args.values(1), &mut out.values);
            Ok(())
        })
    }

    fn degree(&self, args: &[Degree]) -> Degree {
        Degree::of_product(args)
    }

    fn tangent(&self, term: &Term, changes: &[Term]) -> Result<Term> {
        let apply = |args| Term::form(&self.0, self.1, args, term.len);
        Ok(apply([&changes[0], &term.args[1]]) + apply([&term.args[0], &changes[1]]))
    }

    fn adjoint(&self, term: &Term, seed: &Term, index: usize, _: &[bool]) -> Term {
        let other = &term.args[1 - index];
        let (form, args) = match (self.1, index) {
            (Form::Stiffness, 0) => (Form::Pairing, [other, seed]),
            (Form::Pairing, _) => (Form::Stiffness, [seed, other]),
            (form, _) => (form, [other, seed]),
        };
        Term::form(&self.0, form, args, term.args[index].len)
    }

    fn matrix(&self, term: &Term, index: usize) -> Result<Csr> {
        let (width, mut entries) = (term.args[index].len, Vec::new());
        self.0.entries(self.1, (index, width), term.args[1 - index].values()?, term.len, |row, column, value| {
            entries.push((row, column, value))
        });
        Ok(Csr::from_entries(term.len, width, &entries))
    }
}
