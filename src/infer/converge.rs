//! Goes on sampling until the chains have converged, or the budget is spent.

use super::chain::{Leg, Walker};
use super::{Context, Model, Output};
use crate::base::text::{digits, grouped};
use crate::base::{Result, fault, interrupt};
use crate::stats::convergence::Convergence;
use crate::stats::{Draws, Store};
use rayon::prelude::*;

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

/// The watched quantities of the draws so far.
#[derive(Default)]
pub struct Watch(Option<Draws>);

impl Watch {
    pub fn assess(&mut self, model: &dyn Model, draws: &Draws) -> Result<Vec<Convergence>> {
        let width = model.function(Output::Watched)?.output(0).len();
        let blank = || Draws {
            parts: (0..draws.chains).map(|_| Store::new(width, draws.chains)).collect(),
            chains: draws.chains,
        };
        let watched = self.0.get_or_insert_with(blank);
        watched.parts.par_iter_mut().zip(&draws.parts).try_for_each(|(watched, drawn)| {
            let (mut function, mut z) = (model.function(Output::Watched)?, vec![0.0; model.dimension()]);
            watched.reserve(drawn.rows() - watched.rows())?;
            (watched.rows()..drawn.rows()).try_for_each(|row| {
                interrupt::check()?;
                drawn.read(row, 0, &mut z)?;
                if function.call(&z) { watched.push(function.output(0)) } else { Err(model.diagnose(&z)) }
            })
        })?;
        watched.convergence()
    }
}

/// Chains, their draws, and the count of legs, which names checkpoints.
pub struct Run<'a, W> {
    pub model: &'a dyn Model,
    pub context: Context<'a>,
    pub walkers: Vec<W>,
    pub draws: Draws,
    legs: usize,
    thinning: usize,
    cost_of_step: f64,
    watch: Watch,
}

/// Beyond this many draws in all, chains are thinned instead, unless the goal needs more.
const MOST_DRAWS: f64 = 8000.0;

impl<'a, W: Walker> Run<'a, W> {
    pub fn new(model: &'a dyn Model, context: Context<'a>, walkers: Vec<W>) -> Self {
        let draws = Draws { parts: Vec::new(), chains: walkers.len() };
        let mut run =
            Self { model, context, walkers, draws, legs: 0, thinning: 1, cost_of_step: 1.0, watch: Watch::default() };
        run.discard();
        run
    }

    pub fn discard(&mut self) {
        self.draws.parts =
            self.walkers.iter().map(|_| Store::new(self.model.dimension(), self.walkers.len())).collect();
        (self.watch, self.thinning) = (Watch::default(), 1);
    }

    /// Takes `steps` steps in each chain, and keeps `kept` of them.
    pub fn advance(&mut self, steps: usize, kept: usize) -> Result<()> {
        self.legs += 1;
        Leg { number: self.legs, steps, first_kept: 0, kept }.run_all(
            self.context,
            &mut self.walkers,
            &mut self.draws.parts,
        )
    }

    pub fn assess(&mut self) -> Result<Vec<Convergence>> {
        self.watch.assess(self.model, &self.draws)
    }

    /// Takes the chains further, and tells whether they are done. `spent` counts a chain's evaluations. `known` is the
    /// assessment of the draws so far, or empty if there are none.
    pub fn extend(&mut self, goal: &Goal, spent: impl Fn(&W) -> usize, known: &mut Vec<Convergence>) -> Result<bool> {
        if let Some(draws) = goal.draws {
            self.discard();
            self.advance(draws, draws)?;
            *known = if self.draws.judge().is_ok() { self.assess()? } else { Vec::new() };
            return Ok(true);
        }
        let spent = |run: &Self| run.walkers.iter().map(&spent).sum::<usize>() as f64;
        let (chains, each) = (goal.chains as f64, self.draws.count() / goal.chains);
        let mut more = 1.5 * goal.ess / chains;
        if !known.is_empty() {
            let Convergence { rhat, bulk, tail, .. } = worst(known);
            if rhat < goal.rhat && bulk.min(tail) > goal.ess {
                return Ok(true);
            }
            // The worst of many noisy estimates is too low while draws are few, so growth is capped.
            let shortfall = goal.ess / bulk.min(tail);
            more = each as f64 * ((1.1 * shortfall).clamp(1.3, if each <= 200 { 7.0 } else { 3.0 }) - 1.0);
            let left = goal.budget as f64 - spent(self);
            let hopeless = left < 0.8 * goal.budget as f64 && spent(self) * shortfall > 20.0 * goal.budget as f64;
            more = more.min(left / (chains * self.cost_of_step * self.thinning as f64));
            if more < 0.05 * each as f64 || hopeless {
                return if goal.keep_unconverged { Ok(true) } else { Err(unconverged(goal, known, spent(self))) };
            }
        }
        let mut more = (more as usize / 2 + 4) * 2;
        while (self.draws.count() + more * goal.chains) as f64 > MOST_DRAWS.max(8.0 * goal.ess)
            && self.draws.count() >= 1000
        {
            self.draws.parts.iter_mut().try_for_each(Store::halve)?;
            (self.watch, self.thinning, more) = (Watch::default(), 2 * self.thinning, more / 2);
        }
        let before = spent(self);
        self.advance(more * self.thinning, more)?;
        self.cost_of_step = (spent(self) - before) / (chains * (more * self.thinning) as f64);
        *known = self.assess()?;
        Ok(false)
    }
}

fn unconverged(goal: &Goal, all: &[Convergence], spent: f64) -> crate::base::Fault {
    let Convergence { rhat, bulk, tail, .. } = worst(all);
    let advice = if rhat > 1.1 {
        "the chains disagree, so the posterior may have several modes or a narrow ridge: tighten the priors, and check that the noise sd is not too small"
    } else {
        "the chains mix slowly: raise `budget`, or lower `ess`"
    };
    let (rhat, ess, spent, budget) =
        (digits(rhat.min(1e6), 4), bulk.min(tail).floor(), grouped(spent as usize), grouped(goal.budget));
    fault!("the posterior will not converge within the budget of {budget} evaluations: after {spent}, R-hat is {rhat} and ESS {ess}")
        .hint(format!("{advice}. To look at the draws anyway, give the method `keep = true`"))
}
