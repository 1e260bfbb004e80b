//! What rounding took from a solution.
//!
//! Where the diffusion is 1e12, a solution of size one has only four digits in its differences, and so in its flows.
//! The imbalance `r = load - A p` is computed from those differences and is accurate, so `A d = r` gives the missing
//! digits `d`. They are too small to add to `p`, but their flows can be added to its flows.

use super::{Elliptic, Factorise, Kernel, Operation, kernel};
use crate::base::Result;
use crate::base::hash::{Key, key};
use crate::fem::{Factor, Form, Scratch};
use crate::ir::Term;
use crate::ir::linearity::Degree;
use crate::simd::extent;

/// An imbalance below this share of the largest flow needs no solve.
const TOLERANCE: f64 = 1e-9;

/// The missing digits at each node, followed by what they carry out of each node.
#[derive(Clone, Copy)]
pub struct Remainder<'a>(pub &'a Term);

impl Remainder<'_> {
    pub fn digits_at(self, nodes: impl Iterator<Item = u32>) -> Term {
        self.0.pick(nodes)
    }

    pub fn carried_from(self, nodes: impl Iterator<Item = u32>) -> Term {
        self.0.pick(nodes.map(|node| node + self.0.len as u32 / 2))
    }
}

/// Arguments: the three coefficients, the imbalance, and the load. It has no derivatives, being zero but for rounding.
struct MissingDigits(Factorise);

impl Elliptic {
    /// The term of a `Remainder`. `imbalance` is the residual of the equations, and at a fixed node what leaves there.
    pub fn remainder(&self, imbalance: &Term, load: &Term) -> Term {
        let nodes = self.on.space.mesh.nodes;
        let args = [&self.coefficients[..], &[imbalance.spread(nodes), load.clone()]].concat();
        Term::apply(MissingDigits(self.on.clone()), args, 2 * nodes)
    }
}

fn largest(values: &[f64]) -> f64 {
    let (least, most) = extent(values);
    most.max(-least)
}

impl Operation for MissingDigits {
    fn label(&self) -> String {
        "missing_digits".into()
    }

    fn key(&self) -> Key {
        key(("missing digits", self.0.key()))
    }

    fn degree(&self, _: &[Degree]) -> Degree {
        Degree::Constant
    }

    fn kernel(&self, _: &Term) -> Result<Box<dyn Kernel>> {
        let on = self.0.clone();
        let mut solver = None;
        let mut is_zero = true;
        let mut unbalanced = vec![0.0; on.space.mesh.nodes];
        kernel(move |args, out| {
            let space = &on.space;
            unbalanced.copy_from_slice(args.values(3));
            let mut largest_flow = args.values(4).iter().map(|load| load.abs()).sum::<f64>();
            for &node in on.fixed.iter() {
                largest_flow = largest_flow.max(std::mem::take(&mut unbalanced[node as usize]).abs());
            }
            let was_zero = std::mem::replace(&mut is_zero, largest(&unbalanced) <= TOLERANCE * largest_flow);
            if is_zero {
                if !was_zero {
                    out.values.fill(0.0);
                }
                return Ok(());
            }
            let (factor, scratch) = solver.get_or_insert_with(|| (Factor::new(space), Scratch::new(space)));
            let operator = on.coefficients(args, 0);
            factor.factorise(space, operator, (1.0, 0.0), scratch)?;
            let (field, carried) = out.values.split_at_mut(space.mesh.nodes);
            factor.solve(space, &unbalanced, field, scratch);
            space.apply(Form::Stiffness, operator.diffusion, field, carried);
            Ok(())
        })
    }
}
