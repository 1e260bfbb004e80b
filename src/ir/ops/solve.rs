//! The linear solve. Its factorisation is a term of its own, which the tangent and the adjoint share.

use super::{Args, Inverted, Kernel, Operation, kernel};
use crate::base::Result;
use crate::base::hash::{Key, key};
use crate::fem::{Coefficients, Factor, Form, Scratch, Space};
use crate::ir::Term;
use crate::ir::linearity::Degree;
use crate::sparse::Csr;
use std::sync::Arc;

/// A mesh, and the nodes at which solutions are zero.
#[derive(Clone)]
pub struct Factorise {
    pub space: Arc<Space>,
    pub fixed: Arc<[u32]>,
}

impl Factorise {
    /// Reads the diffusion, the reaction and the diagonal from argument `first` on.
    pub(super) fn coefficients<'a>(&'a self, args: &Args<'a>, first: usize) -> Coefficients<'a> {
        Coefficients {
            diffusion: args.values(first),
            reaction: args.values(first + 1),
            diagonal: args.values(first + 2),
            fixed: &self.fixed,
        }
    }
}

/// `-div(diffusion grad) + reaction`, and a diagonal for Robin conditions and lumped terms.
#[derive(Clone)]
pub struct Elliptic {
    pub on: Factorise,
    pub coefficients: [Term; 3],
}

impl Elliptic {
    pub fn known(&self) -> Result<Coefficients<'_>> {
        let [diffusion, reaction, diagonal] = &self.coefficients;
        Ok(Coefficients {
            diffusion: diffusion.values()?,
            reaction: reaction.values()?,
            diagonal: diagonal.values()?,
            fixed: &self.on.fixed,
        })
    }

    pub fn plus_diagonal(&self, diagonal: &Term) -> Self {
        let [diffusion, reaction, own] = self.coefficients.clone();
        Self { on: self.on.clone(), coefficients: [diffusion, reaction, own + diagonal] }
    }

    pub fn factor(&self) -> Term {
        Term::apply(self.on.clone(), self.coefficients.to_vec(), 0)
    }

    pub fn solve(&self, load: &Term) -> Term {
        solve_with(&self.on, &self.factor(), load)
    }

    /// The matrix times a field.
    pub fn times(&self, field: &Term) -> Term {
        let ([diffusion, reaction, diagonal], space) = (&self.coefficients, &self.on.space);
        let form = |form, coefficient| Term::form(space, form, [coefficient, field], space.mesh.nodes);
        form(Form::Stiffness, diffusion) + form(Form::Mass, reaction) + diagonal * field
    }
}

fn solve_with(on: &Factorise, factor: &Term, load: &Term) -> Term {
    let nodes = on.space.mesh.nodes;
    // The coefficients are arguments for the derivative rules; the kernel reads only their factor.
    Term::apply(Solve(on.clone()), [&[factor.clone(), load.spread(nodes)], &factor.args[..]].concat(), nodes)
}

impl Operation for Factorise {
    fn label(&self) -> String {
        "factorise".into()
    }

    fn key(&self) -> Key {
        key(("factorise", self.space.mesh.key, &self.fixed))
    }

    fn kernel(&self, _: &Term) -> Result<Box<dyn Kernel>> {
        let (on, mut scratch) = (self.clone(), Scratch::new(&self.space));
        kernel(move |args, out| {
            let factor = out.factor.get_or_insert_with(|| Box::new(Factor::new(&on.space)));
            factor.factorise(&on.space, on.coefficients(args, 0), (1.0, 0.0), &mut scratch)
        })
    }
}

/// Arguments: the factor, the load, and the three coefficients.
struct Solve(Factorise);

impl Operation for Solve {
    fn label(&self) -> String {
        "solve".into()
    }

    fn key(&self) -> Key {
        key("solve")
    }

    fn kernel(&self, _: &Term) -> Result<Box<dyn Kernel>> {
        let (space, mut scratch) = (self.0.space.clone(), Scratch::new(&self.0.space));
        kernel(move |args, out| {
            args.factor(0).solve(&space, args.values(1), &mut out.values, &mut scratch);
            Ok(())
        })
    }

    fn degree(&self, args: &[Degree]) -> Degree {
        Degree::given(&args[1..2], &args[2..])
    }

    fn tangent(&self, term: &Term, changes: &[Term]) -> Result<Term> {
        let change = Elliptic { on: self.0.clone(), coefficients: std::array::from_fn(|at| changes[2 + at].clone()) };
        Ok(solve_with(&self.0, &term.args[0], &(&changes[1] - change.times(term))))
    }

    fn adjoint(&self, term: &Term, seed: &Term, index: usize, _: &[bool]) -> Term {
        let adjoint = solve_with(&self.0, &term.args[0], seed);
        let against = |form| -Term::form(&self.0.space, form, [&adjoint, term], term.args[index].len);
        match index {
            0 => Term::number(0.0),
            1 => adjoint,
            2 => against(Form::Pairing),
            3 => against(Form::Mass),
            _ => -(&adjoint * term),
        }
    }

    fn matrix(&self, term: &Term, _: usize) -> Result<Csr> {
        let (free, mut rows) = (self.free(), Csr::new(term.len));
        (0..term.len).for_each(|node| rows.push(free[node].then_some((node as u32, 1.0))));
        Ok(rows)
    }

    fn inverted(&self, term: &Term) -> Result<Option<Inverted>> {
        let space = &self.0.space;
        let free = self.free();
        let diagonal = term.args[4].values()?;
        let mut entries = Vec::with_capacity(9 * term.len);
        for node in 0..term.len {
            if !free[node] {
                entries.push((node as u32, node as u32, 1.0));
            } else if !term.args[4].is_zero() {
                entries.push((node as u32, node as u32, diagonal[node.min(diagonal.len() - 1)]));
            }
        }
        // Each conductance has an entry of its own on the diagonal, so that rows add up to zero without rounding.
        space.entries(Form::Stiffness, (1, term.len), term.args[2].values()?, term.len, |row, column, value| {
            if free[row as usize] && row != column {
                entries.push((row, row, -value));
                if free[column as usize] {
                    entries.push((row, column, value));
                }
            }
        });
        space.entries(Form::Mass, (1, term.len), term.args[3].values()?, term.len, |row, column, value| {
            if free[row as usize] && free[column as usize] {
                entries.push((row, column, value));
            }
        });
        Ok(term.args[0].known()?.factor.as_ref().map(|factor| (entries, factor.log_determinant(space))))
    }
}

impl Solve {
    fn free(&self) -> Vec<bool> {
        let mut free = vec![true; self.0.space.mesh.nodes];
        self.0.fixed.iter().for_each(|&node| free[node as usize] = false);
        free
    }
}
