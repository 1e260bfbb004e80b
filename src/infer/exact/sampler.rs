//! Samples the parameters by independent proposals, with the linear unknowns integrated out.

use super::proposal::Proposal;
use super::{Conditional, Conditioner};
use crate::base::hash::substream;
use crate::base::{Result, fault, interrupt};
use crate::infer::chain::Walker;
use crate::infer::converge::{Run, worst};
use crate::infer::curvature::Work;
use crate::infer::{Context, Figures, Fit, Goal, Model};
use crate::simd::{Random, blend, dot, seeded};
use crate::stats::convergence::Convergence;
use faer::Col;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Serialize, Deserialize)]
struct State {
    values: Vec<f64>,
    evaluations: usize,
    /// Independent proposals of this leg, with their log importance weights.
    tried: Vec<(Vec<f64>, Option<f64>)>,
    accepted: usize,
    random: Random,
}

struct Chain<'a> {
    conditioner: Conditioner<'a>,
    proposal: Arc<Proposal>,
    /// How often a random-walk step replaces an independent one.
    walk_share: f64,
    current: Option<(Vec<f64>, Arc<Conditional>)>,
    z: Vec<f64>,
    state: State,
}

impl Chain<'_> {
    fn current(&mut self) -> Result<Arc<Conditional>> {
        match &self.current {
            Some((values, given)) if *values == self.state.values => Ok(given.clone()),
            _ => Ok(self
                .current
                .insert((self.state.values.clone(), self.conditioner.given(&self.state.values)?))
                .1
                .clone()),
        }
    }
}

impl Walker for Chain<'_> {
    type State = State;

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn step(&mut self) -> Result<()> {
        let now = self.current()?.log_likelihood;
        let (state, proposal) = (&mut self.state, &self.proposal);
        let unused = state.random.clone();
        let walks = state.random.random::<f64>() < self.walk_share;
        let values = proposal.draw(&mut state.random, walks.then_some(&state.values));
        let weight = |values: &[f64], log_likelihood: f64| {
            log_likelihood - dot(values, values) / 2.0 - if walks { 0.0 } else { proposal.log_density(values) }
        };
        let given = self.conditioner.given(&values).ok();
        interrupt::check().inspect_err(|_| state.random = unused)?;
        let proposed =
            given.as_ref().map(|given| weight(&values, given.log_likelihood)).filter(|weight| weight.is_finite());
        state.evaluations += 1;
        state.tried.extend((!walks).then(|| (values.clone(), proposed)));
        let threshold = weight(&state.values, now) + state.random.random::<f64>().ln();
        if let Some(given) = given.filter(|_| proposed.is_some_and(|proposed| proposed > threshold)) {
            (state.values, state.accepted) = (values.clone(), state.accepted + 1);
            self.current = Some((values, given));
        }
        Ok(())
    }

    fn position(&mut self) -> Result<&[f64]> {
        let given = self.current()?;
        given.curvature.draw(&mut self.state.random, &mut self.z, &mut Work::default());
        self.conditioner.parameters.iter().for_each(|&at| self.z[at] = 0.0);
        blend(&mut self.z, 1.0, &given.mean, 1.0);
        Ok(&self.z)
    }
}

/// The log of the mean weight, and each proposal with its share of the weight.
fn importance(run: &Run<Chain>) -> (f64, Vec<(Col<f64>, f64)>) {
    let tried = || {
        run.walkers
            .iter()
            .flat_map(|chain| &chain.state.tried)
            .map(|(values, weight)| (values, weight.unwrap_or(f64::NEG_INFINITY)))
    };
    let top = tried().map(|(_, weight)| weight).fold(f64::NEG_INFINITY, f64::max);
    let total: f64 = tried().map(|(_, weight)| (weight - top).exp()).sum();
    let shares =
        tried().map(|(values, weight)| (faer::ColRef::from_slice(values).to_owned(), (weight - top).exp() / total));
    (top + (total / tried().count() as f64).ln(), shares.collect())
}

pub fn sample(model: &dyn Model, parameters: &[usize], goal: &Goal, context: Context) -> Result<Fit> {
    let modes = Conditioner::new(model, parameters)?.optima(1.0)?;
    let flat = || fault!("the parameters' posterior has no usable curvature at its mode").hint("use `hmc()`");
    let mut proposal = Arc::new(Proposal::around(&modes).ok_or_else(flat)?);
    let chain = |number: usize| {
        let random = seeded(substream(context.seed, ("exact", number)));
        let state = State {
            values: modes[number % modes.len()].at.clone(),
            evaluations: 0,
            tried: Vec::new(),
            accepted: 0,
            random,
        };
        let (conditioner, z) = (Conditioner::new(model, parameters)?, vec![0.0; model.dimension()]);
        Ok(Chain { conditioner, proposal: proposal.clone(), walk_share: 0.05, current: None, z, state })
    };
    let mut run = Run::new(model, context, (0..goal.chains).map(chain).collect::<Result<_>>()?);

    let total = |run: &Run<Chain>, count: fn(&State) -> usize| {
        run.walkers.iter().map(|chain| count(&chain.state)).sum::<usize>()
    };
    let mut refit = |run: &mut Run<Chain>| {
        let (_, shares) = importance(run);
        let efficiency = 1.0 / shares.iter().map(|(_, share)| share * share).sum::<f64>() / shares.len() as f64;
        proposal = Arc::new(proposal.refitted(&shares));
        for chain in &mut run.walkers {
            (chain.proposal, chain.walk_share) = (proposal.clone(), if efficiency > 0.3 { 0.1 } else { 0.5 });
            chain.state.tried.clear();
        }
        efficiency
    };
    for round in 0..5 {
        run.advance((160usize << round).div_ceil(goal.chains), 0)?;
        if refit(&mut run) > 0.6 - 0.08 * round as f64 {
            break;
        }
    }
    run.walkers.iter_mut().for_each(|chain| chain.state.accepted = 0);
    let (warm_up, mut convergence, mut refits) = (total(&run, |state| state.evaluations), Vec::new(), 0);
    while !run.extend(goal, |chain| chain.state.evaluations, &mut convergence)? {
        // A long run shows the tails that warm-up missed. Where they held a chain up, its draws start again.
        let Convergence { bulk, tail, .. } = worst(&convergence);
        if refits < 3 && bulk.min(tail) < (0.25 * run.draws.count() as f64).min(0.5 * goal.ess) {
            refit(&mut run);
            run.discard();
            (convergence, refits) = (Vec::new(), refits + 1);
        }
    }
    let evaluations = total(&run, |state| state.evaluations);
    let acceptance = Some(total(&run, |state| state.accepted) as f64 / (evaluations - warm_up) as f64);
    let log_evidence = Some(importance(&run).0).filter(|value| value.is_finite());
    let figures = Figures { acceptance, evaluations: Some(evaluations), log_evidence, ..Figures::default() };
    Ok(Fit { draws: Some(run.draws), gaussian: None, convergence, figures })
}
