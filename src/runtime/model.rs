//! A conditioned model's terms, as the `Model` that the methods see.

use crate::base::hash::Key;
use crate::base::{Fault, Result, fault};
use crate::fem::Breakdown;
use crate::infer::{Cause, Function, Linear, Model, Output, Purpose};
use crate::ir::ops::{Factorise, LinearMap, expand_fractions};
use crate::ir::walk::{self, sorted};
use crate::ir::{Failure, Func, Op, Plan, Term, derive, jacobian};
use crate::lower::Likelihood;
use crate::sparse::System;
use std::collections::HashMap;
use std::sync::OnceLock;

/// Of a longer vector of predictions, this many are judged, evenly spaced.
const MOST_PREDICTIONS: usize = 192;

#[derive(Clone)]
pub struct Compiled {
    pub likelihoods: Vec<(String, Likelihood)>,
    /// The white noise behind the unknowns, in the order of `z`.
    pub latents: Vec<Term>,
    pub potential: Term,
    /// The unknowns and solutions whose convergence is judged, beside the predictions and the potential.
    pub watched: Vec<Term>,
    /// The latents that `exact` holds fixed while it integrates out the others.
    pub parameters: Vec<Key>,
    gradient: OnceLock<Term>,
}

impl Function for Plan {
    fn call(&mut self, input: &[f64]) -> bool {
        self.run(input).is_ok()
    }

    fn output(&self, index: usize) -> &[f64] {
        Plan::output(self, index)
    }

    fn cause(&self) -> Cause {
        match self.failure {
            Some(Failure { is_inherited: true, .. }) | None => Cause::Impossible,
            Some(Failure { breakdown: Breakdown::NotPositiveDefinite, .. }) => Cause::Indefinite,
            Some(Failure { breakdown: Breakdown::NewtonStalled, .. }) => Cause::Stalled,
            Some(_) => Cause::Imprecise,
        }
    }
}

/// Each latent with where it starts in `z`.
pub fn offsets(latents: &[Term]) -> impl Iterator<Item = (&Term, usize)> {
    latents.iter().scan(0, |start, latent| Some((latent, std::mem::replace(start, *start + latent.len))))
}

pub fn values_of(latents: &[Term], z: &[f64]) -> HashMap<Key, Term> {
    offsets(latents).map(|(latent, start)| (latent.key, Term::constant(&z[start..start + latent.len]))).collect()
}

impl Compiled {
    pub fn new(likelihoods: Vec<(String, Likelihood)>) -> Self {
        let potential = Term::total(likelihoods.iter().map(|(_, likelihood)| likelihood.potential.clone()));
        let latents = walk::latents(std::slice::from_ref(&potential));
        Self { likelihoods, latents, potential, watched: Vec::new(), parameters: Vec::new(), gradient: OnceLock::new() }
    }

    /// `None` unless every observation is normal.
    pub fn residual(&self) -> Option<Term> {
        self.likelihoods
            .iter()
            .map(|(_, likelihood)| likelihood.normal.as_ref().map(|normal| normal.0.clone()))
            .collect::<Option<_>>()
            .map(Term::concat)
    }

    /// The parameters of the readings' laws. A ridge in the unknowns can hide a direction in which chains are stuck,
    /// but these show it.
    fn predictions(&self) -> Vec<Term> {
        let thinned = |term: &Term| match term.len {
            ..=MOST_PREDICTIONS => term.clone(),
            len => term.pick((0..MOST_PREDICTIONS).map(|at| (at * (len - 1) / (MOST_PREDICTIONS - 1)) as u32)),
        };
        self.likelihoods.iter().flat_map(|(_, likelihood)| &likelihood.predictions).map(thinned).collect()
    }

    /// The latents that reach the data only through jumps, so that no gradient tells of them.
    pub fn behind_jumps(&self) -> Vec<Term> {
        use Func::*;
        let is_smooth = |term: &Term| {
            term.needs.latent && !matches!(term.op, Op::Map(Less | LessOrEqual | Equal | Sign | Floor | Ceil | Round))
        };
        let seen = sorted(std::slice::from_ref(&self.potential), is_smooth);
        self.latents.iter().filter(|latent| seen.iter().all(|term| term.key != latent.key)).cloned().collect()
    }

    pub fn parameter_entries(&self) -> Vec<usize> {
        offsets(&self.latents)
            .filter(|(latent, _)| self.parameters.contains(&latent.key))
            .flat_map(|(latent, start)| start..start + latent.len)
            .collect()
    }

    /// The predictions' Jacobian at `z`, and that of `wanted`. Latents that only `wanted` has are at zero.
    pub fn linearised(&self, z: &[f64], purpose: Purpose, wanted: Option<&Term>) -> Result<Linearised> {
        let further = walk::latents(wanted.cloned().as_slice())
            .into_iter()
            .filter(|latent| self.latents.iter().all(|own| own.key != latent.key));
        let latents: Vec<Term> = self.latents.iter().cloned().chain(further).collect();
        let dimension = latents.iter().map(|latent| latent.len).sum();
        let mut pins = values_of(&latents, &[z, &vec![0.0; dimension - z.len()]].concat());
        let is_conditional = matches!(purpose, Purpose::Conditional(_));
        let (mut seeds, mut moves) = (Vec::new(), Vec::new());
        for (at, (latent, start)) in offsets(&latents).enumerate() {
            let (seed, pin) = (
                Term::local("seed", latent.key, latent.len),
                Term::named(&format!("latent {at}"), vec![pins[&latent.key].clone()]),
            );
            if !is_conditional || !self.parameters.contains(&latent.key) {
                pins.insert(latent.key, pin.clone());
                moves.push((pin, seed.clone()));
            }
            seeds.push((seed, start));
        }
        // With the parameters fixed, only the means move, and the rows are the residuals'.
        let rows = match self.residual().filter(|_| is_conditional) {
            Some(residual) => -residual,
            None => Term::concat(
                self.likelihoods
                    .iter()
                    .flat_map(|(_, likelihood)| likelihood.information.clone())
                    .chain([Term::number(0.0)].into_iter().filter(|_| self.latents.is_empty()))
                    .collect(),
            ),
        };
        let rows = if let Purpose::Preconditioner(weight) = purpose { weight.sqrt() * rows } else { rows };
        let tangent = |term: &Term| {
            Ok::<_, Fault>(
                derive::tangent(
                    &expand_fractions(&term.substituted(&pins), matches!(purpose, Purpose::Preconditioner(_)))?,
                    &moves,
                )?
                .spread(term.len),
            )
        };
        Ok(Linearised { observed: tangent(&rows)?, wanted: wanted.map(tangent).transpose()?, seeds, dimension })
    }
}

impl Model for Compiled {
    fn dimension(&self) -> usize {
        self.latents.iter().map(|latent| latent.len).sum()
    }

    fn has_jumps(&self) -> bool {
        !self.behind_jumps().is_empty()
    }

    fn has_heavy_tails(&self) -> bool {
        self.likelihoods.iter().any(|(_, likelihood)| likelihood.has_heavy_tails)
    }

    fn function(&self, output: Output) -> Result<Box<dyn Function>> {
        let gradient = || Term::concat(derive::adjoint(&self.potential, &Term::number(1.0), &self.latents));
        let outputs = match output {
            Output::Potential => vec![self.potential.clone()],
            Output::Gradient => vec![self.potential.clone(), self.gradient.get_or_init(gradient).clone()],
            Output::Watched => {
                vec![Term::concat([self.watched.clone(), self.predictions(), vec![self.potential.clone()]].concat())]
            }
            Output::Residual => vec![self.residual().ok_or_else(|| fault!("this method needs normal observations"))?],
        };
        Ok(Box::new(Plan::new(&outputs, &self.latents)?))
    }

    fn linearise(&self, z: &[f64], purpose: Purpose) -> Result<Box<dyn Linear>> {
        Ok(Box::new(self.linearised(z, purpose, None)?))
    }

    fn diagnose(&self, z: &[f64]) -> Fault {
        let (pinned, mut failure) = (self.potential.substituted(&values_of(&self.latents, z)), None);
        for term in sorted(&[pinned], |_| true) {
            failure =
                failure.or_else(|| match term.values() {
                    Err(fault) => Some(fault),
                    Ok(values) if values.iter().all(|value| value.is_finite()) => None,
                    Ok(_) if matches!(term.op, Op::Map(Func::Positive)) => Some(
                        fault!("a parameter that must be positive, such as an sd, is not")
                            .hint("give it a positive prior, such as `lognormal`"),
                    ),
                    Ok(_) => Some(fault!("the model's value is NaN or overflows").hint(
                        "look for a logarithm, root or rate of something negative, or a prior that is far too wide",
                    )),
                });
            if let (Op::Named(name), Some(fault)) = (&term.op, &failure) {
                return fault.clone().within(format_args!("in `{name}`"));
            }
        }
        failure.unwrap_or_else(|| fault!("the likelihood is zero there"))
    }
}

/// Terms that are linear in the seeds.
pub struct Linearised {
    observed: Term,
    wanted: Option<Term>,
    seeds: Vec<(Term, usize)>,
    dimension: usize,
}

impl Linearised {
    fn inputs(&self) -> Vec<Term> {
        self.seeds.iter().map(|(seed, _)| seed.clone()).collect()
    }

    fn transposed(&self, term: &Term) -> Result<Plan> {
        let weights = Term::local("weights", 0, term.len);
        Plan::new(&[Term::concat(derive::adjoint(term, &weights, &self.inputs()))], &[weights])
    }

    /// How many solves are on plane meshes; a fractional power has one for each pole.
    pub fn plane_solves(&self) -> usize {
        let roots: Vec<Term> = self.wanted.iter().chain([&self.observed]).cloned().collect();
        let is_plane =
            |factor: &Term| factor.bare().operation().is_some_and(|on: &Factorise| on.space.mesh.plane().is_some());
        let terms = sorted(&roots, |term| !term.is_known());
        terms.iter().filter(|term| !term.is_known() && term.args.first().is_some_and(is_plane)).count()
    }

    /// The adjoint of the wanted term.
    pub fn wanted_adjoint(&self) -> Result<Plan> {
        self.transposed(self.wanted.as_ref().unwrap_or(&self.observed))
    }
}

impl Linear for Linearised {
    fn observations(&self) -> usize {
        self.observed.len
    }

    fn tangent(&self) -> Result<Box<dyn Function>> {
        Ok(Box::new(Plan::new(std::slice::from_ref(&self.observed), &self.inputs())?))
    }

    fn adjoint(&self) -> Result<Box<dyn Function>> {
        Ok(Box::new(self.transposed(&self.observed)?))
    }

    fn system(&self) -> Result<System> {
        jacobian::system(&self.observed, self.wanted.as_ref(), &self.seeds, self.dimension)
    }

    fn affordable_rank(&self, purpose: Purpose) -> usize {
        let terms = sorted(std::slice::from_ref(&self.observed), |term| !term.is_known());
        let least = match purpose {
            _ if terms.iter().any(|term| term.operation().is_some_and(LinearMap::is_dense)) => 600,
            Purpose::Conditional(_) => 0,
            _ if self.dimension <= 20_000 => 64,
            _ => 16,
        };
        // In the plane, each solve adds a mesh's worth of states to every separator of the factor.
        least.max((150.0 * (self.plane_solves() as f64).powf(1.5)) as usize)
    }
}
