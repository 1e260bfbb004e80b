//! Operators in one normal form: `scale * (reaction - div(diffusion grad))^power`.

use super::diffusion::Profile;
use super::weights::{Weighted, Weights};
use super::{Quantity, Shape};
use crate::base::text::number;
use crate::base::{Result, fault, limits};
use crate::fem::Space;
use crate::ir::ops::{Elliptic, Factorise};
use crate::ir::{Func, Term};
use crate::rational::DEFAULT_TOLERANCE;
use crate::simd::extent;
use std::sync::Arc;

#[derive(Clone)]
pub struct Operator {
    pub scale: Quantity,
    pub diffusion: Quantity,
    pub reaction: Quantity,
    pub power: Quantity,
    pub tolerance: f64,
}

/// An operator on a mesh, with its sign turned so that the diffusion is positive.
#[derive(Clone)]
pub struct Bound {
    pub scale: Term,
    pub diffusion: Term,
    pub reaction: Term,
    pub power: f64,
    pub tolerance: f64,
}

impl Operator {
    pub fn new(diffusion: Quantity, reaction: Quantity) -> Self {
        Self { scale: 1.0.into(), diffusion, reaction, power: 1.0.into(), tolerance: DEFAULT_TOLERANCE }
    }

    /// Without a power or an outer factor, so that it can be added to.
    pub fn is_plain(&self) -> bool {
        [&self.scale, &self.power].iter().all(|part| part.term.literal() == Some(1.0))
    }

    pub fn plus(&self, other: &Self) -> Result<Self> {
        if !self.is_plain() || !other.is_plain() {
            let hint =
                "a power, or a field in front of `div`, must enclose the whole operator, as in `(k^2 - laplace)^beta`";
            return fault!("these operators cannot be added").hint(hint).into();
        }
        Ok(Self::new(
            Quantity::map(Func::Add, &[&self.diffusion, &other.diffusion])?,
            Quantity::map(Func::Add, &[&self.reaction, &other.reaction])?,
        ))
    }

    pub fn times(&self, factor: &Quantity) -> Result<Self> {
        let scaled = |part: &Quantity| Quantity::map(Func::Mul, &[factor, part]);
        if self.is_plain() && (matches!(factor.shape, Shape::Number) || self.diffusion.term.is_zero()) {
            return Ok(Self::new(scaled(&self.diffusion)?, scaled(&self.reaction)?));
        }
        Ok(Self { scale: scaled(&self.scale)?, ..self.clone() })
    }

    pub fn raised(&self, power: &Quantity) -> Result<Self> {
        if power.term.literal() == Some(1.0) {
            return Ok(self.clone());
        }
        if !matches!(self.scale.shape, Shape::Number) {
            return fault!("an operator with a field in front of `div` has no real power")
                .hint("move the field inside: `div(a grad)`")
                .into();
        }
        power.require("an operator's power", "positive", |power| power > 0.0)?;
        let scale = Quantity::map(Func::Pow, &[&self.scale, power])?;
        Ok(Self { scale, power: Quantity::map(Func::Mul, &[&self.power, power])?, ..self.clone() })
    }

    pub fn on(&self, space: &Arc<Space>) -> Result<Bound> {
        let power = self.power.on(space)?;
        if !power.is_known() || power.len > 1 {
            return Err(
                fault!("an operator's power must be one known number").hint("compare several values in a `study`")
            );
        }
        let power = power.values()?[0];
        if !(power > 0.0 && power <= limits::OPERATOR_POWER) {
            return Err(fault!(
                "an operator's power must be above 0 and at most {}, but it is {}",
                limits::OPERATOR_POWER,
                number(power)
            ));
        }
        let (scale, diffusion, reaction) = (self.scale.on(space)?, self.diffusion.on(space)?, self.reaction.on(space)?);
        let bound = match is_negative(&diffusion) || (diffusion.is_zero() && is_negative(&reaction)) {
            false => Bound { scale, diffusion, reaction, power, tolerance: self.tolerance },
            true if power.fract() != 0.0 => {
                return fault!("the operator is negative, so it has no power {}", number(power))
                    .hint("write `-laplace` or `-div(a grad)`")
                    .into();
            }
            true => Bound {
                scale: (-1f64).powf(power) * scale,
                diffusion: -diffusion,
                reaction: -reaction,
                power,
                tolerance: self.tolerance,
            },
        };
        let field = |term: &Term| Quantity::new(term.clone(), Shape::Field(space.clone()));
        field(&bound.diffusion).require_finite("the diffusion coefficient")?;
        field(&bound.diffusion).require("the diffusion coefficient", "positive", |a| a >= 0.0)?;
        field(&bound.scale)
            .require("the factor in front of the operator", "finite and not zero", |scale| scale.is_normal())?;
        Ok(bound)
    }
}

/// A term a little above the prior mean, where a coefficient with a centred prior is not zero.
pub(super) fn typical(coefficient: &Term) -> Term {
    coefficient.rewritten(|part| {
        part.operands().is_empty().then(|| Term::constant(&vec![1e-3; part.len])).filter(|_| !part.is_known())
    })
}

pub(super) fn is_negative(coefficient: &Term) -> bool {
    typical(coefficient).values().map(extent).is_ok_and(|(least, most)| least + most < 0.0)
}

impl Bound {
    /// With its known coefficients integrated against the linear basis.
    pub fn elliptic(&self, space: &Arc<Space>, fixed: Arc<[u32]>) -> Result<Elliptic> {
        let weights = Weights { space, taper: Some(Term::number(1.0)) };
        self.assembled(fixed, &Profile::of(&self.diffusion, space)?, &weights)
    }

    pub(super) fn assembled(&self, fixed: Arc<[u32]>, profile: &Profile, weights: &Weights) -> Result<Elliptic> {
        let space = weights.space;
        let Weighted { nodal, correction } = weights.weighted(&self.reaction, "the reaction coefficient")?;
        Ok(Elliptic {
            on: Factorise { space: space.clone(), fixed },
            coefficients: [profile.assembled(&self.diffusion, space)?, nodal, correction],
        })
    }

    /// The solution for a load, and the load of the last ordinary solve if there is one.
    pub(super) fn invert(&self, operator: &Elliptic, weights: &Weights, load: &Term) -> Result<(Term, Option<Term>)> {
        let mass = weights.tapered_mass()?;
        let whole = (self.power + 1e-12).floor();
        let mut solution = (self.power - whole > 1e-12 || whole == 0.0)
            .then(|| operator.solve_fraction_against(mass, self.power - whole, self.tolerance, load));
        let mut last_load = None;
        for _ in 0..whole as usize {
            let load = solution.map_or_else(|| Ok(load.clone()), |earlier| weights.load(&earlier))?;
            (solution, last_load) = (Some(operator.solve(&load)), Some(load));
        }
        Ok((solution.unwrap_or_else(|| load.clone()), last_load))
    }
}

/// A node of a component that nothing ties down, if there is one.
pub fn loose_node(operator: &Elliptic) -> Result<Option<usize>> {
    let (mesh, [_, reaction, diagonal]) = (&operator.on.space.mesh, &operator.coefficients);
    if !reaction.is_known() || !diagonal.is_known() || reaction.values()?.iter().all(|&value| value != 0.0) {
        return Ok(None);
    }
    let (component, mut tied) = (mesh.components(), vec![false; mesh.nodes]);
    operator.on.fixed.iter().for_each(|&node| tied[component[node as usize] as usize] = true);
    for values in [reaction.values()?, diagonal.values()?] {
        (0..mesh.nodes)
            .filter(|&node| values[node.min(values.len() - 1)] != 0.0)
            .for_each(|node| tied[component[node] as usize] = true);
    }
    let first_joint = mesh.network().map_or(0, |network| network.first_joint);
    Ok((first_joint..mesh.nodes).find(|&node| !tied[component[node] as usize]))
}

/// Refuses an operator that is singular by its structure, or known and not positive definite.
pub fn check_solvable(operator: &Elliptic) -> Result<()> {
    if let Some(node) = loose_node(operator)? {
        let place = operator.on.space.mesh.describe_entry(node);
        return Err(fault!(
            "the operator is singular on the component that holds {place}: any constant could be added to a solution"
        )
        .hint("add a reaction term, or a Dirichlet or Robin condition on that component"));
    }
    if operator.factor().is_known() {
        operator.factor().known()?;
    }
    Ok(())
}
