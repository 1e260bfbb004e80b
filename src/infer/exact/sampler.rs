//! Samples the parameters by independent proposals, with the linear unknowns integrated out. The proposals' importance
//! weights give the evidence.

use super::conditional::Conditional;
use super::marginal::Marginal;
use super::proposal::Proposal;
use crate::base::hash::substream;
use crate::base::{Result, interrupt};
use crate::infer::chain::Walker;
use crate::infer::converge::Run;
use crate::infer::curvature::{Curvature, Work};
use crate::infer::modes::Terrain;
use crate::infer::verdict::{Cause, Stops, cuts_off_mass};
use crate::infer::{Context, Figures, Fit, Goal, Model, Purpose};
use crate::simd::{Random, blend, dot, seeded};
use faer::{Col, ColRef};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Proposals over all chains in the first round of warm-up. Each round doubles them.
const FIRST_ROUND: usize = 160;
const MOST_ROUNDS: usize = 5;

/// After warm-up.
const MOST_REFITS: usize = 4;

/// Of the effective draws that are wanted, as many are made before the first refit.
const EARLY_SHARE: f64 = 0.5;

#[derive(Serialize, Deserialize)]
struct State {
    values: Vec<f64>,
    evaluations: usize,
    /// Independent proposals of this round of warm-up, or else since warm-up, with their log importance weights.
    tried: Vec<(Vec<f64>, Option<f64>)>,
    /// Its moves are the accepted proposals.
    stops: Stops,
    random: Random,
}

struct Chain<'a> {
    marginal: Marginal<'a>,
    proposal: Arc<Proposal>,
    /// How often a random-walk step replaces an independent one.
    walk_share: f64,
    current: Option<(Vec<f64>, Arc<Conditional>)>,
    z: Vec<f64>,
    state: State,
}

impl Chain<'_> {
    fn current(&mut self) -> Result<Arc<Conditional>> {
        if let Some((values, given)) = &self.current
            && *values == self.state.values
        {
            return Ok(given.clone());
        }
        let given = self.marginal.conditioner.given(&self.state.values)?;
        self.current = Some((self.state.values.clone(), given.clone()));
        Ok(given)
    }

    /// The cause to count for a proposal that failed, unless it would have been rejected anyway.
    fn failure(&mut self, values: &[f64]) -> Option<Cause> {
        let cause = self.marginal.conditioner.cause(values);
        let height = |at: &[f64]| self.marginal.height(at);
        (cause == Cause::Impossible || cuts_off_mass(height, &self.state.values, values)).then_some(cause)
    }
}

impl Walker for Chain<'_> {
    type State = State;

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn step(&mut self) -> Result<()> {
        let now = self.current()?.log_likelihood;
        let mut random = self.state.random.clone();
        let walks = random.random::<f64>() < self.walk_share;
        let values = self.proposal.draw(&mut random, walks.then_some(&self.state.values));
        let given = self.marginal.conditioner.given(&values).ok();
        let failure = if given.is_none() { self.failure(&values) } else { None };
        interrupt::check()?;

        let weight = |values: &[f64], log_likelihood: f64| {
            let offered = if walks { 0.0 } else { self.proposal.log_density(values) };
            log_likelihood - dot(values, values) / 2.0 - offered
        };
        let proposed = given.as_ref().map(|given| weight(&values, given.log_likelihood));
        let proposed = proposed.filter(|weight| weight.is_finite());
        let state = &mut self.state;
        let threshold = weight(&state.values, now) + random.random::<f64>().ln();
        state.random = random;
        state.evaluations += 1;
        if let Some(cause) = failure {
            state.stops.record(cause);
        }
        if !walks {
            state.tried.push((values.clone(), proposed));
        }
        if let Some(given) = given
            && proposed.is_some_and(|proposed| proposed > threshold)
        {
            state.values.clone_from(&values);
            state.stops.moves += 1;
            self.current = Some((values, given));
        }
        Ok(())
    }

    fn position(&mut self) -> Result<&[f64]> {
        let given = self.current()?;
        given.curvature.draw(&mut self.state.random, &mut self.z, &mut Work::default());
        for &at in self.marginal.conditioner.parameters {
            self.z[at] = 0.0;
        }
        blend(&mut self.z, 1.0, &given.mean, 1.0);
        Ok(&self.z)
    }

    fn evaluations(&self) -> usize {
        self.state.evaluations
    }

    fn stops(&self) -> Stops {
        self.state.stops
    }
}

/// The independent proposals as an importance sample. Each has the weight of the proposal that it came from.
struct Importance {
    /// Each with its share of the weight.
    points: Vec<(Col<f64>, f64)>,
    log_mean_weight: f64,
}

impl Importance {
    fn of(run: &Run<Chain>) -> Self {
        let mut points = Vec::new();
        for (values, log_weight) in run.walkers.iter().flat_map(|chain| &chain.state.tried) {
            points.push((ColRef::from_slice(values).to_owned(), log_weight.unwrap_or(f64::NEG_INFINITY)));
        }
        let top = points.iter().map(|point| point.1).fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = points.iter().map(|point| (point.1 - top).exp()).sum();
        for point in &mut points {
            point.1 = (point.1 - top).exp() / total;
        }
        Self { log_mean_weight: top + (total / points.len() as f64).ln(), points }
    }

    fn squared_shares(&self) -> f64 {
        self.points.iter().map(|(_, share)| share * share).sum()
    }

    /// Effective draws for each proposal.
    fn efficiency(&self) -> f64 {
        1.0 / self.squared_shares() / self.points.len() as f64
    }

    /// The standard error of `log_mean_weight`.
    fn error(&self) -> f64 {
        (self.squared_shares() - 1.0 / self.points.len() as f64).max(0.0).sqrt()
    }
}

/// Random-walk steps reach what the proposal misses, but they add little where it fits well.
fn walk_share(efficiency: f64) -> f64 {
    match efficiency {
        0.6.. => 0.03,
        0.3.. => 0.1,
        _ => 0.5,
    }
}

/// Fits the proposal to the points tried so far, and gives the efficiency that they had.
fn refit(run: &mut Run<Chain>) -> f64 {
    let importance = Importance::of(run);
    let proposal = Arc::new(run.walkers[0].proposal.refitted(&importance.points));
    for chain in &mut run.walkers {
        chain.proposal = proposal.clone();
        chain.walk_share = walk_share(importance.efficiency());
    }
    importance.efficiency()
}

pub fn sample(model: &dyn Model, parameters: &[usize], goal: &Goal, context: Context) -> Result<Fit> {
    let marginal = || Marginal::new(model, parameters, 1.0);
    let mut survey = marginal()?.survey(context.seed)?;
    let mut doubt = goal.tolerate(survey.gap.take())?;
    let proposal = Arc::new(Proposal::around(&survey));
    let mut chains = Vec::new();
    for number in 0..goal.chains {
        let state = State {
            values: survey.modes[number % survey.modes.len()].spot.at.clone(),
            evaluations: 0,
            tried: Vec::new(),
            stops: Stops::default(),
            random: seeded(substream(context.seed, ("exact", number))),
        };
        let z = vec![0.0; model.dimension()];
        chains.push(Chain {
            marginal: marginal()?,
            proposal: proposal.clone(),
            walk_share: 0.05,
            current: None,
            z,
            state,
        });
    }

    let mut run = Run::new(model, context, chains);
    for round in 0..MOST_ROUNDS {
        run.advance((FIRST_ROUND << round).div_ceil(goal.chains), 0)?;
        let efficiency = refit(&mut run);
        for chain in &mut run.walkers {
            chain.state.tried.clear();
        }
        if efficiency > 0.6 - 0.08 * round as f64 {
            break;
        }
    }
    for chain in &mut run.walkers {
        chain.state.stops = Stops::default();
    }
    let warm_up = run.evaluations();
    // Each leg shows more of the tails, so the proposal goes on improving. The draws so far stay.
    if goal.draws.is_none() {
        let early = (EARLY_SHARE * goal.ess / goal.chains as f64).ceil() as usize;
        run.advance(early, early)?;
        refit(&mut run);
    }
    let mut refits = 0;
    while !run.extend(goal)? {
        if refits < MOST_REFITS && !goal.is_met_by(&run.convergence) {
            refits += 1;
            refit(&mut run);
        }
    }

    if doubt.is_none() {
        let centre = run.walkers[0].marginal.conditioner.given(&survey.modes[0].spot.at)?.mean.clone();
        let curvature = Curvature::at(model, &centre, Purpose::Preconditioner(1.0), None).ok();
        doubt = run.doubt(curvature.as_ref())?;
    }
    let importance = Importance::of(&run);
    let has_evidence = importance.log_mean_weight.is_finite();
    let figures = Figures {
        acceptance: Some(run.stops().moves as f64 / (run.evaluations() - warm_up) as f64),
        log_evidence: has_evidence.then_some(importance.log_mean_weight),
        evidence_error: has_evidence.then(|| importance.error()),
        modes: Some(survey.modes.len()),
        ..Figures::default()
    };
    Ok(run.into_fit(figures, goal.tolerate(doubt)?))
}
