//! The rewrite behind `induced` priors. In `L u + c(u, f) = h`, the Gaussian prior goes on `v = L u`, which makes
//! `u` affine in it; `f` is pulled back from `v + c(u, f) = h` at each node.

use super::bind::{breaking, map_on};
use super::equation::{Equation, unknown};
use super::operator::loose_node;
use super::recipe::Recipe;
use super::{FieldLaw, Quantity};
use crate::base::hash::Key;
use crate::base::{Result, fault};
use crate::ir::derive::slope;
use crate::ir::linearity::{Degree, degree};
use crate::ir::ops::{Iteration, newton};
use crate::ir::walk::contains;
use crate::ir::{Func, Term};

/// What replaces an induced unknown and its equation's solution, unless the unknown is given a value.
#[derive(Clone)]
pub struct Rewrite {
    pub name: String,
    pub unknown: Term,
    pub pulled_back: Term,
    /// How much `c` changes with `f`. The pull-back divides by it.
    pub divisor: Quantity,
    pub solution: Term,
    pub linear_solution: Term,
    pub source: Term,
}

impl Equation {
    pub fn mentions(&self, part: &Term) -> bool {
        self.recipe.terms.iter().chain(self.outer_parts()).any(|term| contains(term, part))
    }

    fn outer_parts(&self) -> impl Iterator<Item = &Term> {
        let Recipe { operator, sources, .. } = &self.recipe;
        let parts = [&operator.diffusion, &operator.reaction, &self.lift, &self.robin, &self.demand];
        let strengths = sources.iter().map(|source| &source.strength);
        parts.into_iter().chain(strengths).chain(self.boundary_terms.iter().map(|term| &term.formula))
    }

    pub fn induce(
        &self,
        solution: &Quantity,
        (name, f): (&str, &Term),
        law: &FieldLaw,
        identity: Key,
    ) -> Result<Rewrite> {
        let (space, nodes) = (&self.recipe.space, self.recipe.space.mesh.nodes);
        if self.outer_parts().any(|term| contains(term, f))
            || !self.boundary_terms.is_empty()
            || self.recipe.operator.power != 1.0
        {
            return Err(does_not_split(name));
        }
        let is_known_linear = |term: &Term| !term.needs.latent && degree(term, &[unknown()]) == Degree::Affine;
        let (linear, rest): (Vec<_>, Vec<_>) = self.recipe.terms.iter().cloned().partition(is_known_linear);
        let [mut reaction, source, _] = Self::split(&linear)?;
        let mut rest = Term::total(rest) - source;
        // Without a condition or a reaction L has no inverse, so both sides gain a multiple of u.
        if loose_node(&self.with_robin(&self.interior(&reaction)?))?.is_some() {
            let size = space.lumped().iter().sum::<f64>();
            let diffusion = Quantity::new(self.recipe.operator.diffusion.clone(), solution.shape.clone()).integral()?;
            let shift =
                std::f64::consts::PI.powi(2) / size / size.powf(2.0 / space.mesh.dimension() as f64) * diffusion;
            (reaction, rest) = (reaction + &shift, rest - shift * unknown());
        }
        let operator = self.with_robin(&self.interior(&reaction)?);
        let v = Term::named(&format!("L({name})"), vec![law.realise(name, identity, space, Some(&operator))?]);
        let terms = vec![map_on(space, Func::Sub, vec![reaction * unknown(), v.clone()])];
        let u = Self::of_recipe(Recipe { terms, ..self.recipe.clone() })?.solve("linearised")?.term;

        // The pull-back is nodal, so an attribute that jumps counts with its mean at the vertex.
        let broken_f = breaking(space).times(f);
        let (hole, at_nodes) = (Term::local("induced", 0, nodes), |field: &Term| field.slice(0, nodes.min(field.len)));
        let balance = &v
            + rest.rewritten(|part| match part.op {
                _ if part.key == f.key || part.key == broken_f.key => Some(hole.clone()),
                _ if part.key == unknown().key => Some(u.clone()),
                crate::ir::Op::Map(_) if part.needs.local || contains(part, f) => None,
                _ if part.operands().len() == 1 && part.key == breaking(space).times(&part.args[0]).key => {
                    Some(part.args[0].with(f, &hole))
                }
                _ => Some(at_nodes(part)),
            });
        let is_local = crate::ir::walk::sorted(std::slice::from_ref(&balance), |part| part.needs.local)
            .iter()
            .all(|part| !part.needs.local || part.key == hole.key || matches!(part.op, crate::ir::Op::Map(_)));
        if contains(&balance, f) || !is_local || !balance.needs.local {
            return Err(does_not_split(name));
        }
        let divisor = slope(&balance, &hole)?;
        let pulled_back = if degree(&balance, std::slice::from_ref(&hole)) == Degree::Affine {
            -balance.with(&hole, &Term::number(0.0)) / &divisor
        } else {
            let (step, starts) = (&balance / divisor.frozen(), [1.0, -1.0].map(Term::number));
            newton(Iteration {
                state: hole.clone(),
                damping: Term::local("damping", 0, 1),
                residual: balance,
                step,
                starts,
                pointwise: true,
            })
        };
        let (divisor, pulled_back) =
            (solution.with(divisor.with(&hole, &pulled_back)), Term::named(name, vec![pulled_back]));
        Ok(Rewrite {
            name: name.into(),
            unknown: f.clone(),
            pulled_back,
            divisor,
            solution: solution.term.clone(),
            linear_solution: u,
            source: v,
        })
    }
}

fn does_not_split(name: &str) -> crate::base::Fault {
    fault!("an `induced` prior needs an equation of the form `L(u) + c(u, {name}) = h`, with no power and with `{name}` only pointwise")
        .hint(format!("put a prior such as `matern` on `{name}` directly"))
}
