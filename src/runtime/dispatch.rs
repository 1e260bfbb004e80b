//! The methods, and which of them a model's structure allows.

use super::model::Compiled;
use crate::base::text::counted;
use crate::base::{Result, fault};
use crate::infer::{Goal, enkbf, pcn};
use crate::ir::linearity::{Degree, degree};
use crate::ir::{Input, Op, Term};

#[derive(Clone, Debug)]
pub enum Algorithm {
    Auto(Goal),
    Exact(Goal),
    Hmc(Goal),
    Pcn(pcn::Settings),
    /// pCN until it has converged.
    PatientPcn(Goal),
    Laplace,
    Enkbf(enkbf::Settings),
}

#[derive(Clone, Debug)]
pub struct Method {
    pub algorithm: Algorithm,
    pub seed: Option<u64>,
    /// For a Gaussian posterior.
    pub draws: usize,
}

pub const GAUSSIAN_DRAWS: usize = 4000;
pub const GOAL: Goal =
    Goal { chains: 4, draws: None, ess: 1000.0, rhat: 1.01, budget: 4_000_000, keep_unconverged: false };
/// More parameters than this are better sampled with gradients.
pub const MOST_PARAMETERS: usize = 12;

impl Default for Method {
    fn default() -> Self {
        Self { algorithm: Algorithm::Auto(GOAL), seed: None, draws: GAUSSIAN_DRAWS }
    }
}

impl Algorithm {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Auto(_) => "auto",
            Self::Exact(_) => "exact",
            Self::Hmc(_) => "hmc",
            Self::Pcn(_) | Self::PatientPcn(_) => "pcn",
            Self::Laplace => "laplace",
            Self::Enkbf(_) => "enkbf",
        }
    }
}

pub fn names<'a>(latents: impl IntoIterator<Item = &'a Term>) -> String {
    let name =
        |latent: &Term| if let Op::Input(Input::Latent(name)) = &latent.op { Some(format!("`{name}`")) } else { None };
    latents.into_iter().filter_map(name).collect::<Vec<_>>().join(", ")
}

/// The latents in which the model is linear-Gaussian when the others are fixed, and those others; or why it is not.
fn split(model: &Compiled) -> Result<(Vec<Term>, Vec<Term>), String> {
    if let Some((name, _)) = model.likelihoods.iter().find(|(_, likelihood)| likelihood.normal.is_none()) {
        return Err(format!("the noise of `{name}` is not normal"));
    }
    let (residual, mut latents) = (model.residual().unwrap_or(Term::number(0.0)), model.latents.clone());
    latents.sort_by_key(|latent| std::cmp::Reverse(latent.len));
    let noise: Vec<&Term> = model.likelihoods.iter().flat_map(|(_, likelihood)| &likelihood.noise).collect();
    let (mut linear, mut others) = (Vec::new(), Vec::new());
    for latent in latents {
        linear.push(latent);
        // A residual of zero hides its noise, whose logarithm is still in the potential.
        let is_in_noise = noise.iter().any(|parameter| degree(parameter, &linear) != Degree::Constant);
        if is_in_noise || degree(&residual, &linear) == Degree::Nonlinear {
            others.extend(linear.pop());
        }
    }
    if linear.is_empty() || others.iter().map(|latent| latent.len).sum::<usize>() > MOST_PARAMETERS {
        return Err(format!("the observations are not linear in {}", names(&others)));
    }
    Ok((linear, others))
}

/// Settles the algorithm, marks the model's parameters, and gives the reason.
pub fn choose(model: &mut Compiled, asked: &Algorithm) -> Result<(Algorithm, String)> {
    let structure = split(model);
    let description = match &structure {
        Ok((linear, others)) if others.is_empty() => {
            format!("the observations are normal, and linear in {}", names(linear))
        }
        Ok((linear, others)) => {
            let count = counted(others.iter().map(|latent| latent.len).sum(), "parameter");
            format!("given {} ({count}), the observations are normal and linear in {}", names(others), names(linear))
        }
        Err(reason) => reason.clone(),
    };
    model.parameters =
        structure.as_ref().map_or(&model.latents, |(_, others)| others).iter().map(|latent| latent.key).collect();
    let hidden = model.behind_jumps();
    let jumps = format!("the data depend on {} only through jumps, which gradients do not see", names(&hidden));
    match (asked, structure) {
        (Algorithm::Auto(goal) | Algorithm::Exact(goal), Ok(_)) => Ok((Algorithm::Exact(goal.clone()), description)),
        (Algorithm::Auto(goal), _) if !hidden.is_empty() => Ok((Algorithm::PatientPcn(goal.clone()), jumps)),
        (Algorithm::Hmc(_) | Algorithm::Laplace, _) if !hidden.is_empty() => {
            fault!("`{}` needs gradients, but {jumps}", asked.name())
                .hint("leave `using` out, or smooth the jump with `logistic`")
                .into()
        }
        (Algorithm::Auto(goal), Err(_)) => Ok((Algorithm::Hmc(goal.clone()), description)),
        (Algorithm::Exact(_), Err(_)) => fault!("`exact` needs a linear-Gaussian model, but {description}")
            .hint("leave `using` out, or use `hmc()`")
            .into(),
        (Algorithm::Enkbf(_), _)
            if model
                .likelihoods
                .iter()
                .any(|(_, likelihood)| likelihood.normal.is_none() || !likelihood.noise.iter().all(Term::is_known)) =>
        {
            fault!("`enkbf` needs normal observations whose noise is known")
                .hint("use `hmc()`, or state the noise sd")
                .into()
        }
        _ => Ok((asked.clone(), format!("the script asks for it; {description}"))),
    }
}
