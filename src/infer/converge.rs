//! Goes on sampling until the chains have converged, or the budget is spent. No draw is thrown away for how it looks:
//! that would keep the runs that missed the hard part of a posterior.

use super::chain::{Leg, Walker};
use super::curvature::Curvature;
use super::verdict::{Stops, imbalance};
use super::{Context, Figures, Fit, Model, Output};
use crate::base::text::{digits, grouped};
use crate::base::{Fault, Result, fault, interrupt};
use crate::stats::convergence::Convergence;
use crate::stats::{Draws, Store};
use rayon::prelude::*;

/// What a run of a stated length must reach to count as converged.
pub const LEAST_ESS: f64 = 400.0;

/// Beyond this many draws in all, chains are thinned instead, unless the goal needs more.
const MOST_DRAWS: f64 = 8000.0;

#[derive(Clone, Debug)]
pub struct Goal {
    pub chains: usize,
    /// A fixed number of draws from each chain, in place of running to convergence.
    pub draws: Option<usize>,
    pub ess: f64,
    pub rhat: f64,
    /// Evaluations over all chains.
    pub budget: usize,
    pub keep_unconverged: bool,
}

impl Goal {
    pub fn is_met_by(&self, all: &[Convergence]) -> bool {
        let ess = if self.draws.is_some() { self.ess.min(LEAST_ESS) } else { self.ess };
        let worst = worst(all);
        worst.rhat < self.rhat && worst.bulk.min(worst.tail) > ess
    }

    /// A doubt is an error, unless the draws were asked for as they come.
    pub(super) fn tolerate(&self, doubt: Option<Fault>) -> Result<Option<Fault>> {
        match doubt {
            Some(fault) if self.draws.is_none() && !self.keep_unconverged => {
                let advice = fault.hint.clone().unwrap_or_default();
                Err(fault.hint(format!("{advice}. To look at the draws anyway, give the method `keep = true`")))
            }
            doubt => Ok(doubt),
        }
    }
}

/// The worst of each figure. Chains that moved nowhere have the effective size of one draw.
pub fn worst(all: &[Convergence]) -> Convergence {
    let mut varying = all.iter().copied().filter(|one| !one.constant);
    let first = varying.next().unwrap_or(Convergence { rhat: f64::MAX, bulk: 1.0, tail: 1.0, constant: true });
    varying.fold(first, |a, b| Convergence {
        rhat: a.rhat.max(b.rhat),
        bulk: a.bulk.min(b.bulk),
        tail: a.tail.min(b.tail),
        constant: false,
    })
}

/// Chains, their draws, and the count of legs, which names checkpoints.
pub struct Run<'a, W> {
    pub model: &'a dyn Model,
    pub context: Context<'a>,
    pub walkers: Vec<W>,
    pub draws: Draws,
    /// Of each watched quantity; empty until there are enough draws.
    pub convergence: Vec<Convergence>,
    /// Steps for each draw.
    pub thinning: usize,
    watched: Option<Draws>,
    legs: usize,
    cost_of_step: f64,
}

fn empty_draws(width: usize, chains: usize) -> Draws {
    Draws { parts: (0..chains).map(|_| Store::new(width, chains)).collect(), chains }
}

impl<'a, W: Walker> Run<'a, W> {
    pub fn new(model: &'a dyn Model, context: Context<'a>, walkers: Vec<W>) -> Self {
        let draws = empty_draws(model.dimension(), walkers.len());
        Self {
            model,
            context,
            walkers,
            draws,
            convergence: Vec::new(),
            thinning: 1,
            watched: None,
            legs: 0,
            cost_of_step: 1.0,
        }
    }

    /// For the draws of warm-up.
    pub fn discard(&mut self) {
        self.draws = empty_draws(self.model.dimension(), self.walkers.len());
        self.convergence.clear();
        self.watched = None;
    }

    /// Takes `steps` steps in each chain, and keeps `kept` of them.
    pub fn advance(&mut self, steps: usize, kept: usize) -> Result<()> {
        self.legs += 1;
        let leg = Leg { number: self.legs, steps, first_kept: 0, kept };
        leg.run_all(self.context, &mut self.walkers, &mut self.draws.parts)
    }

    pub fn evaluations(&self) -> usize {
        self.walkers.iter().map(Walker::evaluations).sum()
    }

    pub fn stops(&self) -> Stops {
        Stops::total(self.walkers.iter().map(Walker::stops))
    }

    /// Brings `convergence` up to date.
    pub fn assess(&mut self) -> Result<()> {
        if self.draws.judge().is_err() {
            return Ok(());
        }
        let model = self.model;
        let width = model.function(Output::Watched)?.output(0).len();
        let watched = self.watched.get_or_insert_with(|| empty_draws(width, self.draws.chains));
        watched.parts.par_iter_mut().zip(&self.draws.parts).try_for_each(|(watched, drawn)| {
            let mut function = model.function(Output::Watched)?;
            let mut z = vec![0.0; model.dimension()];
            watched.reserve(drawn.rows() - watched.rows())?;
            for row in watched.rows()..drawn.rows() {
                interrupt::check()?;
                drawn.read(row, 0, &mut z)?;
                if !function.call(&z) {
                    return Err(model.diagnose(&z));
                }
                watched.push(function.output(0))?;
            }
            Ok(())
        })?;
        self.convergence = watched.convergence()?;
        Ok(())
    }

    /// How many more draws each chain should make, or `None` if the budget will not do.
    fn further_draws(&self, goal: &Goal) -> Option<f64> {
        let each = (self.draws.count() / goal.chains) as f64;
        if self.convergence.is_empty() {
            return Some((1.5 * goal.ess / goal.chains as f64 - each).max(0.0));
        }
        let worst = worst(&self.convergence);
        let shortfall = goal.ess / worst.bulk.min(worst.tail);
        // The worst of many noisy estimates is too low while draws are few, so growth is capped.
        let growth = (1.1 * shortfall).clamp(1.3, if each <= 200.0 { 7.0 } else { 3.0 });
        let spent = self.evaluations() as f64;
        let budget = goal.budget as f64;
        let affordable = (budget - spent) / (self.cost_of_step * (goal.chains * self.thinning) as f64);
        let is_hopeless = spent > 0.2 * budget && spent * shortfall > 20.0 * budget;
        let more = (each * (growth - 1.0)).min(affordable);
        if is_hopeless || more < 0.05 * each { None } else { Some(more) }
    }

    /// Takes the chains further, and tells whether they are done.
    pub fn extend(&mut self, goal: &Goal) -> Result<bool> {
        if let Some(draws) = goal.draws {
            self.advance(draws, draws)?;
            self.assess()?;
            return Ok(true);
        }
        if !self.convergence.is_empty() && goal.is_met_by(&self.convergence) {
            return Ok(true);
        }
        let Some(more) = self.further_draws(goal) else {
            return goal.tolerate(Some(self.out_of_budget(goal))).map(|_| true);
        };
        let mut more = (more as usize / 2 + 4) * 2;
        while (self.draws.count() + more * goal.chains) as f64 > MOST_DRAWS.max(8.0 * goal.ess)
            && self.draws.count() >= 1000
        {
            self.draws.parts.iter_mut().try_for_each(Store::halve)?;
            self.watched = None;
            self.thinning *= 2;
            more /= 2;
        }
        let before = self.evaluations();
        self.advance(more * self.thinning, more)?;
        self.cost_of_step = (self.evaluations() - before) as f64 / (goal.chains * more * self.thinning) as f64;
        self.assess()?;
        Ok(false)
    }

    fn out_of_budget(&self, goal: &Goal) -> Fault {
        let worst = worst(&self.convergence);
        let advice = match self.stops().bias() {
            Some(bias) => format!("{bias}; {}", bias.hint.as_deref().unwrap_or_default()),
            None if worst.rhat > 1.1 => "the chains disagree, so the posterior may have several modes or a narrow ridge: tighten the priors, and check that the noise sd is not too small".into(),
            None => "the chains mix slowly: raise `budget`, or lower `ess`".into(),
        };
        let rhat = digits(worst.rhat.min(1e6), 4);
        let ess = worst.bulk.min(worst.tail).floor();
        let spent = grouped(self.evaluations());
        let budget = grouped(goal.budget);
        fault!("the posterior will not converge within the budget of {budget} evaluations: after {spent}, R-hat is {rhat} and ESS {ess}")
            .hint(advice)
    }

    /// What speaks against the draws, though R-hat and the effective sample sizes may not.
    pub fn doubt(&self, curvature: Option<&Curvature>) -> Result<Option<Fault>> {
        if let Some(bias) = self.stops().bias() {
            return Ok(Some(bias));
        }
        let Some(curvature) = curvature else { return Ok(None) };
        let worst = worst(&self.convergence);
        imbalance(self.model, &self.draws, worst.bulk.min(worst.tail) as usize, curvature, self.context.seed)
    }

    pub fn into_fit(self, figures: Figures, doubt: Option<Fault>) -> Fit {
        let figures = Figures { evaluations: Some(self.evaluations()), stops: self.stops(), ..figures };
        Fit { draws: Some(self.draws), gaussian: None, convergence: self.convergence, doubt, figures }
    }
}
