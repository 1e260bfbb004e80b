//! The error of the prior fields, whose range may be near `h`.

use super::{Finding, MARGIN, Values, rounded_down};
use crate::base::text::digits;
use crate::fem::Space;
use crate::ir::Term;
use crate::ir::walk::latents;
use crate::lower::notes::Note;
use crate::lower::resolution::{Coefficients, Resolution};
use crate::lower::{Measure, pointwise_parts};
use crate::runtime::dispatch::names;
use crate::runtime::model::Compiled;
use std::collections::HashSet;
use std::sync::Arc;

/// The relative error of a prior's sd.
const TOLERATED_IN_SD: f64 = 0.05;
/// What a field does between nodes, beside its posterior sd.
const TOLERATED_BETWEEN_NODES: f64 = 0.5;
/// No mesh is finer than the present one by more than 2 to this power.
const MOST_HALVINGS: usize = 30;
/// The field, and its operator's scale, diffusion and reaction.
const TERMS_OF_A_PRIOR: usize = 4;

pub struct Prior {
    term: Term,
    space: Arc<Space>,
    power: f64,
    /// The data read the field itself between nodes, and not just a solution that smooths it.
    is_read_between_nodes: bool,
}

/// The priors among the parts of a model.
pub fn of(parts: &[Term]) -> Vec<Prior> {
    let mut read_between_nodes = HashSet::new();
    for part in parts {
        if let Some(Note::Measured(Measure::Values(places), space)) = Note::of(part)
            && !places.iter().all(|&place| space.mesh.has_node_at(place))
        {
            read_between_nodes.extend(pointwise_parts(&part.args[1], space).iter().map(|field| field.key));
        }
    }
    let mut priors = Vec::new();
    for part in parts.iter().filter(|part| part.needs.latent) {
        if let Some(Note::Prior { space, power }) = Note::of(part) {
            let is_read_between_nodes = read_between_nodes.contains(&part.key);
            priors.push(Prior { term: part.clone(), space: space.clone(), power: *power, is_read_between_nodes });
        }
    }
    priors
}

/// What `judge` needs the values of.
pub fn terms(priors: &[Prior]) -> Vec<Term> {
    let mut terms = Vec::new();
    for prior in priors {
        terms.push(if prior.is_read_between_nodes { prior.term.clone() } else { Term::number(0.0) });
        terms.extend_from_slice(&prior.term.args[1..]);
    }
    terms
}

pub fn judge(priors: &[Prior], values: &[Values], model: &Compiled) -> Vec<Finding> {
    let readings = model.likelihoods.iter().map(|(_, likelihood)| likelihood.data.len()).sum();
    let mut findings = Vec::new();
    for (prior, values) in priors.iter().zip(values.as_chunks::<TERMS_OF_A_PRIOR>().0) {
        findings.extend(prior.judge(values, readings));
    }
    findings
}

impl Prior {
    fn judge(
        &self,
        [field, scale, diffusion, reaction]: &[Values; TERMS_OF_A_PRIOR],
        readings: usize,
    ) -> Option<Finding> {
        let varies = self.term.args[1..].iter().any(|coefficient| !coefficient.is_known());
        let mut draws = Vec::new();
        for at in 0..if varies { scale.len() } else { 1 } {
            let coefficients = Coefficients { scale: &scale[at], diffusion: &diffusion[at], reaction: &reaction[at] };
            draws.push(Resolution::new(&self.space, self.power, &coefficients)?);
        }
        let mean = |of: &dyn Fn(&Resolution) -> f64| draws.iter().map(of).sum::<f64>() / draws.len() as f64;
        let error_of_sd = mean(&|draw| draw.error_of_sd(draw.spacing));
        let between_nodes = mean(&|draw| draw.sd_between_nodes(draw.spacing));
        let posterior_sd = (self.is_read_between_nodes && field.len() > 1).then(|| spread(field));

        let what = if error_of_sd.abs() > TOLERATED_IN_SD {
            let direction = if error_of_sd > 0.0 { "large" } else { "small" };
            format!("it makes the prior sd of {} about {:.0}% too {direction}", self.name(), 100.0 * error_of_sd.abs())
        } else if posterior_sd.is_some_and(|sd| between_nodes > TOLERATED_BETWEEN_NODES * sd) {
            let sd = digits(between_nodes, 2);
            format!("between nodes {} varies with sd {sd}, which is not small beside its posterior sd", self.name())
        } else {
            return None;
        };
        // On a finer mesh, the posterior keeps at least what varies between evenly spread readings.
        let mesh = &self.space.mesh;
        let gap = (self.space.lumped().iter().sum::<f64>() / readings as f64).powf(1.0 / mesh.dimension() as f64);
        let would_do = |draw: &Resolution, h: f64| {
            let kept = posterior_sd.map_or(f64::INFINITY, |sd| sd.max(MARGIN * draw.sd_between_nodes(gap)));
            draw.error_of_sd(h).abs() <= MARGIN * TOLERATED_IN_SD
                && draw.sd_between_nodes(h) <= MARGIN * TOLERATED_BETWEEN_NODES * kept
        };
        let mut candidates =
            (1..=2 * MOST_HALVINGS).map(|step| rounded_down(draws[0].spacing / (step as f64 / 2.0).exp2()));
        let remedy = candidates.find(|&h| draws.iter().all(|draw| would_do(draw, h)));
        Some(Finding { what, remedy })
    }

    /// That of its own white noise, which is longer than that of its parameters.
    fn name(&self) -> String {
        names(latents(std::slice::from_ref(&self.term)).iter().max_by_key(|latent| latent.len))
    }
}

/// The root mean square, over the nodes, of the sd among the draws.
fn spread(draws: &Values) -> f64 {
    let nodes = draws[0].len();
    let mut of_node = Vec::new();
    let mut total = 0.0;
    for node in 0..nodes {
        of_node.clear();
        of_node.extend(draws.iter().map(|draw| draw[node]));
        total += crate::stats::summary::variance(&of_node);
    }
    (total / nodes as f64).sqrt()
}
