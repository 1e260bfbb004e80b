//! The line that ends an `infer`.

use super::dispatch::{Algorithm, GOAL};
use super::model::Compiled;
use crate::base::text::{counted, digits, grouped};
use crate::infer::laplace::Quality;
use crate::infer::{Fit, Goal, Model, worst};

/// How far a posterior can be trusted.
pub struct Verdict {
    pub text: String,
    pub is_trusted: bool,
}

impl Verdict {
    fn trusted(text: String) -> Self {
        Self { text, is_trusted: true }
    }

    pub fn of(algorithm: &Algorithm, model: &Compiled, fit: &Fit) -> Self {
        let name = algorithm.name();
        let unknowns = counted(model.dimension(), "unknown");
        match (algorithm, &fit.figures.quality) {
            (Algorithm::Auto(_), _) => Self::trusted("nothing is given, so these are draws from the prior".into()),
            (_, Some(quality)) => Self::of_approximation(quality, &unknowns),
            (Algorithm::Enkbf(_), _) => Self::of_ensemble(model, fit),
            (Algorithm::Exact(goal) | Algorithm::Hmc(goal) | Algorithm::PatientPcn(goal), _) if fit.draws.is_some() => {
                Self::of_chains(name, goal, fit, "leave `draws` out, or raise `budget`")
            }
            (Algorithm::Pcn(settings), _) => {
                let goal = Goal { draws: Some(settings.draws), ..GOAL };
                Self::of_chains(name, &goal, fit, "take more steps, or leave `using` out")
            }
            _ => Self::trusted(format!("{name}: the posterior of {unknowns} is Gaussian, in closed form")),
        }
    }

    fn of_ensemble(model: &Compiled, fit: &Fit) -> Self {
        let members = counted(fit.draws.as_ref().map_or(0, |draws| draws.count()), "member");
        let scale = digits(fit.figures.prior_scale.unwrap_or(1.0), 4);
        let spread = if model.parameters.is_empty() {
            "the model is linear"
        } else {
            "the model is not linear, so the spread is approximate"
        };
        Self::trusted(format!("enkbf: {members} stopped at prior scale {scale}; {spread}"))
    }

    fn of_approximation(quality: &Quality, unknowns: &str) -> Self {
        let overlap = (100.0 * quality.overlap).floor();
        let mut facts = format!("the Gaussian around the mode of {unknowns} overlaps the posterior by {overlap}%");
        if let Some(errors) = quality.errors {
            let of_sd = (100.0 * errors.of_sd).ceil();
            facts += &format!("; means are within {:.2} sd, and sds within {of_sd}%", errors.of_mean);
        }
        if quality.is_good() {
            return Self::trusted(format!("close (laplace, 1 mode): {facts}"));
        }
        Self { text: format!("NOT CLOSE (laplace, 1 mode): {facts}; leave `using` out"), is_trusted: false }
    }

    /// `remedy` is for chains that are too short.
    fn of_chains(name: &str, goal: &Goal, fit: &Fit, remedy: &str) -> Self {
        let figures = &fit.figures;
        let (chains, count) = fit.draws.as_ref().map_or((1, 0), |draws| (draws.chains, draws.count()));
        let around = if figures.is_guided { " around the modes" } else { "" };
        let run = format!("{name}, {} of {}{around}", counted(chains, "chain"), counted(count / chains, "draw"));
        if fit.convergence.is_empty() {
            return Self {
                text: format!("NOT CHECKED ({run}): too few draws to judge convergence"),
                is_trusted: false,
            };
        }
        let worst = worst(&fit.convergence);
        let mut facts = vec![
            format!("R-hat {:.3}", worst.rhat.min(999.0)),
            format!("ESS {} (tail {})", grouped(worst.bulk as usize), grouped(worst.tail as usize)),
        ];
        if figures.has_shallow_modes {
            facts.push("many shallow modes".into());
        } else if let Some(modes) = figures.modes {
            facts.push(counted(modes, "mode"));
        }
        if let Some(rate) = figures.acceptance {
            facts.push(format!("{:.0}% accepted", 100.0 * rate));
        }
        if figures.divergences == Some(0) {
            facts.push(counted(0, "divergence"));
        }
        facts.extend(figures.stops.describe());
        if let (Some(evidence), Some(error)) = (figures.log_evidence, figures.evidence_error) {
            facts.push(format!("log evidence {evidence:.2} ± {}", digits(error, 1)));
        }
        let facts = facts.join(", ");
        let problem = match &fit.doubt {
            Some(doubt) => &doubt.message,
            None if goal.is_met_by(&fit.convergence) => return Self::trusted(format!("converged ({run}): {facts}")),
            None => remedy,
        };
        Self { text: format!("NOT CONVERGED ({run}): {facts}; {problem}"), is_trusted: false }
    }
}
