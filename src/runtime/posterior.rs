//! States and posteriors, which give values to random names.

use super::arithmetic::settle;
use super::model::Compiled;
use super::sample::{Sample, prior_draw};
use super::summaries;
use crate::base::hash::Key;
use crate::base::text::digits;
use crate::base::{Result, fault};
use crate::infer::Figures;
use crate::ir::walk::{Rewriter, contains};
use crate::ir::{Input, Op, Term};
use crate::lower::induced::Rewrite;
use crate::lower::{Likelihood, Quantity, Shape};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Prior,
    Solution,
    Observation,
    Derived,
}

#[derive(Clone)]
pub struct ModelName {
    pub name: String,
    pub role: Role,
    pub quantity: Quantity,
}

pub fn named<'a>(names: &'a [ModelName], name: &str) -> Result<&'a Quantity> {
    let found = names.iter().find(|known| known.name == name).map(|known| &known.quantity);
    found.ok_or_else(|| fault!("the model has no `{name}`").suggest(name, names.iter().map(|known| &known.name)))
}

/// Puts fixed values into a term, and linearises the equations whose induced unknown is not among them.
#[derive(Clone)]
pub struct Resolver {
    pub rewrites: Vec<Arc<Rewrite>>,
    pub awaiting: Vec<(String, Key)>,
    pub fixed: HashMap<Key, Term>,
}

impl Resolver {
    /// `latent` may replace the white noise that remains.
    pub fn resolve(&self, term: &Term, latent: &dyn Fn(&Term) -> Option<Term>) -> Result<Term> {
        Rewriter::new(|part: &Term| {
            if let Some(value) = self.fixed.get(&part.key).or(Some(part).filter(|part| !part.needs.latent)) {
                return Ok(Some(value.clone()));
            }
            if let Some((name, _)) = self.awaiting.iter().find(|(_, unknown)| *unknown == part.key) {
                return fault!("`{name}` has an `induced` prior, but stands in no equation yet")
                    .hint("write its `solve` first")
                    .into();
            }
            let active = self.rewrites.iter().filter(|rewrite| !self.fixed.contains_key(&rewrite.unknown.key));
            match active
                .flat_map(|rewrite| {
                    [(&rewrite.unknown, &rewrite.pulled_back), (&rewrite.solution, &rewrite.linear_solution)]
                })
                .find(|(old, _)| old.key == part.key)
            {
                Some((_, new)) => self.resolve(new, latent).map(Some),
                None => Ok(matches!(part.op, Op::Input(Input::Latent(_))).then(|| latent(part)).flatten()),
            }
        })
        .run(term)
    }
}

pub struct State {
    pub names: Vec<ModelName>,
    pub resolver: Resolver,
    /// Where the unknowns that are not fixed come from; `None` puts them at their prior's centre.
    pub seed: Option<u64>,
    pub log_likelihood: Option<f64>,
}

impl State {
    pub fn realise(&self, random: &Quantity) -> Result<Quantity> {
        let draw = |latent: &Term| {
            let mut values = vec![0.0; latent.len];
            self.seed.into_iter().for_each(|seed| prior_draw(latent, seed, 0, &mut values));
            Some(Term::constant(&values))
        };
        settle(random.with(self.resolver.resolve(&random.term, &draw)?), &[], false)
    }
}

#[derive(Clone)]
pub struct Posterior {
    pub names: Vec<ModelName>,
    /// `None` for one that was read from a store, whose names are draws already.
    pub fitted: Option<(Arc<Compiled>, Arc<Sample>, Resolver)>,
    /// The data of each given observation, with NaN where a reading was missing.
    pub observed: Vec<(String, Vec<f64>)>,
    /// What `log_likelihood` gives for one that was read from a store.
    pub stored_log_likelihood: Vec<(String, Quantity)>,
    /// A store of it holds every draw in full, however large that is.
    pub is_stored_whole: bool,
    pub method: String,
    pub verdict: String,
    pub figures: Figures,
    pub script: Arc<str>,
    pub seed: u64,
}

impl Posterior {
    pub fn with_observed(mut self) -> Self {
        for (name, likelihood) in self.fitted.iter().flat_map(|(model, ..)| &model.likelihoods) {
            let mut data = vec![f64::NAN; likelihood.data.len() + likelihood.missing];
            likelihood.kept.iter().zip(&likelihood.data).for_each(|(&at, &value)| data[at as usize] = value);
            self.observed.push((name.clone(), data));
        }
        self
    }

    pub fn fitted(&self) -> Result<&(Arc<Compiled>, Arc<Sample>, Resolver)> {
        self.fitted
            .as_ref()
            .ok_or_else(|| fault!("a posterior that was read from a store has its draws, but not its model"))
    }

    pub fn realise(&self, random: &Quantity) -> Result<Quantity> {
        let Some((_, sample, resolver)) = &self.fitted else { return Ok(random.clone()) };
        let draws = |term: &Term| resolver.resolve(term, &|latent| Some(sample.draws_of(latent)));
        for rewrite in resolver
            .rewrites
            .iter()
            .filter(|rewrite| contains(&random.term.with(&rewrite.solution, &Term::number(0.0)), &rewrite.unknown))
        {
            check_divisor(&rewrite.name, &rewrite.divisor.with(draws(&rewrite.divisor.term)?))?;
        }
        // A given observation is predicted anew; it counts as data only inside other names.
        let term = if resolver.fixed.contains_key(&random.term.key) { &random.term.args[0] } else { &random.term };
        Ok(random.with(draws(term)?))
    }

    fn likelihood(&self, name: &str) -> Option<(&Likelihood, &Arc<Sample>)> {
        let (model, sample, _) = self.fitted.as_ref()?;
        model.likelihoods.iter().find(|(known, _)| known == name).map(|(_, likelihood)| (likelihood, sample))
    }

    /// Whether it is a given observation whose readings are whole numbers.
    pub fn is_count(&self, name: &str) -> bool {
        self.likelihood(name).is_some_and(|(likelihood, _)| likelihood.is_discrete())
    }

    /// Draws of the log density of each reading of an observation that is not missing.
    pub fn log_likelihood(&self, name: &str) -> Result<Option<Quantity>> {
        let Some((likelihood, sample)) = self.likelihood(name) else {
            return Ok(self
                .stored_log_likelihood
                .iter()
                .find(|(known, _)| known == name)
                .map(|(_, draws)| draws.clone()));
        };
        let term = sample.draws_of(&likelihood.pointwise()?);
        Ok(Some(Quantity::new(term, Shape::Vector(likelihood.data.len()))))
    }

    /// Further predictions of an observation of one number, independent given the unknowns.
    pub fn replicates(&self, name: &str, count: usize) -> Result<Option<Quantity>> {
        let Some((likelihood, sample)) = self.likelihood(name).filter(|_| count > 0) else { return Ok(None) };
        let random = likelihood.replicates(name, count)?;
        Ok(Some(random.with(sample.draws_of(&random.term))))
    }

    /// The unknowns and the solutions, as draws; without those that have nothing to do with the data.
    pub fn main_names(&self) -> impl Iterator<Item = (&str, Result<Quantity>)> {
        let is_informed = |name: &&ModelName| {
            self.fitted.as_ref().is_none_or(|(model, _, resolver)| {
                model.latents.is_empty()
                    || resolver
                        .resolve(&name.quantity.term, &|_| None)
                        .is_ok_and(|term| model.latents.iter().any(|latent| contains(&term, latent)))
            })
        };
        self.names
            .iter()
            .filter(|name| matches!(name.role, Role::Prior | Role::Solution))
            .filter(is_informed)
            .map(|name| (name.name.as_str(), self.realise(&name.quantity)))
    }
}

fn check_divisor(name: &str, divisor: &Quantity) -> Result<()> {
    let [means, sds] = [summaries::mean(divisor)?, summaries::sd(divisor)?];
    let (mean, sd) = (means.term.values()?, sds.term.values()?);
    let largest = mean.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    match (0..mean.len()).find(|&at| mean[at].abs() <= 2.0 * sd[at.min(sd.len() - 1)] + 1e-10 * largest) {
        None => Ok(()),
        Some(at) => {
            let (value, place) =
                (format!("{} ± {}", digits(mean[at], 2), digits(sd[at.min(sd.len() - 1)], 2)), means.locate_entry(at));
            fault!("`{name}` cannot be recovered{place}: the pull-back divides by {value}, which may be zero")
                .hint(format!("the data say nothing of `{name}` there; choose boundary values or a source that keep the solution away from zero"))
                .into()
        }
    }
}
