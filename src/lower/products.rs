//! A field as a sum of products, each of a known formula and of the rest, such as `r^2` and `exp(u)`.
//!
//! The formula has a value everywhere, so it can be integrated inside an element once and for all.

use super::bind::{broken, map_on, to_mesh, unbroken};
use super::notes::Note;
use crate::base::Result;
use crate::base::hash::Key;
use crate::fem::Space;
use crate::ir::walk::sorted;
use crate::ir::{Formula, Func, Op, Term};
use std::collections::HashMap;
use std::sync::Arc;

/// Each product costs a pass over the mesh in every evaluation.
const MOST_PRODUCTS: usize = 16;

#[derive(Clone)]
pub struct Product {
    /// A function of `Formula` leaves and known numbers.
    pub known: Term,
    /// A number or a field on the mesh.
    pub rest: Term,
}

#[derive(Clone)]
pub struct Products {
    pub products: Vec<Product>,
    /// No formula that varies inside elements is left in a rest.
    pub is_complete: bool,
}

/// Whether a term has a formula that is not constant in each element.
pub fn varies(term: &Term) -> bool {
    let is_varying = |part: &Term| {
        matches!(part.op, Op::Formula(Formula::Coordinate(_) | Formula::OnVertices(..) | Formula::Distance(..)))
    };
    term.needs.domain && sorted(std::slice::from_ref(term), |part| part.needs.domain).iter().any(is_varying)
}

/// A field with its formulas back in the place of their nodal values.
pub fn unbound(field: &Term, space: &Space) -> Term {
    unbind(field, space, false, &mut HashMap::new())
}

fn unbind(field: &Term, space: &Space, is_broken: bool, done: &mut HashMap<(Key, bool), Term>) -> Term {
    if field.len == 1 {
        return field.clone();
    }
    if let Some(known) = done.get(&(field.key, is_broken)) {
        return known.clone();
    }
    let restored = match (Note::of(field), &field.op) {
        (Some(Note::Formula(formula)), _) => Some(Term::formula(formula.clone())),
        (Some(Note::Origin { term, .. }), _) => Some(unbind(term, space, is_broken, done)),
        (_, Op::Map(_)) => {
            Some(field.with_args(field.args.iter().map(|arg| unbind(arg, space, is_broken, done)).collect()))
        }
        _ => unbroken(field, space).map(|nodal| unbind(nodal, space, true, done)),
    };
    let result = match restored {
        Some(restored) if restored.needs.domain => restored,
        _ if is_broken => broken(field, space),
        _ => field.clone(),
    };
    done.insert((field.key, is_broken), result.clone());
    result
}

/// Whether an unbound field is made of formulas and known numbers alone.
pub fn is_formula(term: &Term) -> bool {
    let is_allowed = |part: &Term| part.needs.domain || (part.is_known() && part.len == 1);
    sorted(std::slice::from_ref(term), |part| part.needs.domain).iter().all(is_allowed)
}

impl Products {
    pub fn of(field: &Term, space: &Arc<Space>) -> Result<Self> {
        let unbound = unbound(field, space);
        if !varies(&unbound) {
            return Ok(Self::single(Term::number(1.0), field.clone()));
        }
        Separation { space, done: HashMap::new() }.of(&unbound)
    }

    fn single(known: Term, rest: Term) -> Self {
        Self { products: vec![Product { known, rest }], is_complete: true }
    }
}

struct Separation<'a> {
    space: &'a Arc<Space>,
    done: HashMap<Key, Products>,
}

impl Separation<'_> {
    fn of(&mut self, term: &Term) -> Result<Products> {
        if let Some(known) = self.done.get(&term.key) {
            return Ok(known.clone());
        }
        let one = Term::number(1.0);
        let products = if is_formula(term) {
            Products::single(term.clone(), one)
        } else if !term.needs.domain {
            Products::single(one, term.clone())
        } else {
            let args = term.args.iter().map(|arg| self.of(arg)).collect::<Result<Vec<_>>>()?;
            match self.combine(term, &args).map(|products| self.merged(products)) {
                Some(products) if products.len() <= MOST_PRODUCTS => {
                    Products { products, is_complete: args.iter().all(|arg| arg.is_complete) }
                }
                _ => Products { is_complete: !varies(term), ..Products::single(one, to_mesh(term, self.space)?) },
            }
        };
        self.done.insert(term.key, products.clone());
        Ok(products)
    }

    /// The products of a function's value from those of its arguments, if it keeps them apart. A product of two sums
    /// is not multiplied out, since its terms may cancel.
    fn combine(&self, term: &Term, args: &[Products]) -> Option<Vec<Product>> {
        let Op::Map(func) = term.op else { return None };
        let first = &args[0].products[..];
        let last = &args[args.len() - 1].products[..];
        let both = |func: Func, a: &Product, b: &Product| Product {
            known: Term::map(func, &[&a.known, &b.known]),
            rest: map_on(self.space, func, vec![a.rest.clone(), b.rest.clone()]),
        };
        let negated = |product: &Product| Product { known: -&product.known, rest: product.rest.clone() };
        match (func, first, last) {
            (Func::Add, ..) => Some([first, last].concat()),
            (Func::Sub, ..) => Some(first.iter().cloned().chain(last.iter().map(negated)).collect()),
            (Func::Neg, ..) => Some(first.iter().map(negated).collect()),
            (Func::Mul | Func::Chain | Func::Div, _, [only]) => {
                Some(first.iter().map(|product| both(func, product, only)).collect())
            }
            (Func::Mul | Func::Chain, [only], _) => {
                Some(last.iter().map(|product| both(func, only, product)).collect())
            }
            (Func::Square, [only], _) => Some(vec![both(Func::Mul, only, only)]),
            (Func::Select, ..) if is_formula(&term.args[0]) => {
                let zero = Term::number(0.0);
                let mut products = Vec::new();
                for (branch, is_taken) in [(&args[1], true), (&args[2], false)] {
                    for Product { known, rest } in &branch.products {
                        let [yes, no] = if is_taken { [known, &zero] } else { [&zero, known] };
                        let known = Term::map(Func::Select, &[&term.args[0], yes, no]);
                        products.push(Product { known, rest: rest.clone() });
                    }
                }
                Some(products)
            }
            _ => None,
        }
    }

    /// Joins the products that share their rest.
    fn merged(&self, products: Vec<Product>) -> Vec<Product> {
        let mut merged: Vec<Product> = Vec::new();
        for product in products {
            match merged.iter_mut().find(|earlier| earlier.rest.key == product.rest.key) {
                Some(earlier) => earlier.known = &earlier.known + product.known,
                None => merged.push(product),
            }
        }
        merged
    }
}
