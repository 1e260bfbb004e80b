//! Linear-Gaussian models in closed form. Where a few parameters enter otherwise, the rest is integrated out and
//! only they are sampled.

use super::chain::Walker;
use super::converge::{Run, worst};
use super::curvature::{Curvature, Work};
use super::optimise::{Minimum, minima};
use super::proposal::Proposal;
use super::{Context, Figures, Fit, Function, Gaussian, Goal, Model, Output, Purpose, feasible, potential};
use crate::base::hash::substream;
use crate::base::{Result, fault, interrupt};
use crate::simd::{Random, blend, dot, fill_normal, seeded};
use crate::stats::convergence::Convergence;

use crate::stats::special::{normal_cdf, normal_density};
use faer::Col;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The posterior of the linear unknowns, given the parameters.
struct Conditional {
    mean: Vec<f64>,
    curvature: Curvature,
    log_likelihood: f64,
}

struct Conditioner<'a> {
    model: &'a dyn Model,
    /// The entries of `z` that are parameters.
    parameters: &'a [usize],
    potential: Box<dyn Function>,
    residual: Box<dyn Function>,
    /// Lends its ordering to the next.
    last: Option<Arc<Conditional>>,
}

impl<'a> Conditioner<'a> {
    fn new(model: &'a dyn Model, parameters: &'a [usize]) -> Result<Self> {
        Ok(Self {
            model,
            parameters,
            potential: model.function(Output::Potential)?,
            residual: model.function(Output::Residual)?,
            last: None,
        })
    }

    fn given(&mut self, values: &[f64]) -> Result<Arc<Conditional>> {
        let mut mean = vec![0.0; self.model.dimension()];
        self.parameters.iter().zip(values).for_each(|(&at, &value)| mean[at] = value);
        if !potential(&mut *self.potential, &mean).is_finite() {
            return Err(self.model.diagnose(&mean));
        }
        let like = self.last.as_ref().map(|last| &last.curvature);
        let curvature = Curvature::at(self.model, &mean, Purpose::Conditional, like)?;
        // The second pass mends the rounding of the first.
        for _ in 0..2 {
            let mut step: Vec<f64> = mean.iter().map(|value| -value).collect();
            self.parameters.iter().for_each(|&at| step[at] = 0.0);
            self.residual.call(&mean);
            curvature.solve_with(&mut step, self.residual.output(0), &mut Work::default());
            blend(&mut mean, 1.0, &step, 1.0);
        }
        let penalty = dot(&mean, &mean) - dot(values, values);
        let log_likelihood = -potential(&mut *self.potential, &mean) - (penalty + curvature.log_determinant()) / 2.0;
        Ok(self.last.insert(Arc::new(Conditional { mean, curvature, log_likelihood })).clone())
    }

    /// Minus the log-likelihood, plus `weight` times the prior's penalty.
    fn objective(&mut self, values: &[f64], weight: f64) -> f64 {
        self.given(values).map_or(f64::INFINITY, |given| weight * dot(values, values) / 2.0 - given.log_likelihood)
    }

    fn optima(&mut self, weight: f64) -> Result<Vec<Minimum>> {
        let mut random = seeded(0);
        let start =
            feasible(self.model, |attempt, z| fill_normal(&mut random, if attempt == 0 { &mut [] } else { z }))?;
        let start: Vec<f64> = self.parameters.iter().map(|&at| start[at]).collect();
        self.given(&start)?;
        minima(|values| self.objective(values, weight), &start)
    }
}

/// The unknowns at the parameters of greatest likelihood, and that log-likelihood.
pub fn maximum_likelihood(model: &dyn Model, parameters: &[usize]) -> Result<(Vec<f64>, f64)> {
    let mut conditioner = Conditioner::new(model, parameters)?;
    let values = if parameters.is_empty() { Vec::new() } else { conditioner.optima(0.0)?.swap_remove(0).at };
    let given = conditioner.given(&values)?;
    Ok((given.mean.clone(), given.log_likelihood))
}

pub fn closed_form(model: &dyn Model) -> Result<Fit> {
    let given = Conditioner::new(model, &[])?.given(&[])?;
    let Conditional { mean, curvature, log_likelihood } = Arc::into_inner(given).expect("the conditioner is gone");

    let figures = Figures { centre: Some(mean.clone()), log_evidence: Some(log_likelihood), ..Figures::default() };
    Ok(Fit { gaussian: Some(Gaussian { centre: mean, curvature }), figures, ..Fit::default() })
}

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

/// One reading predicted from all the others, in the data's units.
#[derive(Clone, Copy)]
pub struct LeftOut {
    /// Reading minus prediction.
    pub error: f64,
    pub sd: f64,
    pub log_density: f64,
}

impl LeftOut {
    pub fn crps(&self) -> f64 {
        let score = self.error / self.sd;
        self.sd
            * (score * (2.0 * normal_cdf(score) - 1.0) + 2.0 * normal_density(score)
                - 1.0 / std::f64::consts::PI.sqrt())
    }
}

/// Leave-one-out predictions, mixed over the parameter values in `points` with the weights that remove each
/// reading's own influence on them. `noise` gives the readings' sd.
pub fn leave_one_out(
    model: &dyn Model,
    parameters: &[usize],
    points: &[Vec<f64>],
    noise: &mut dyn Function,
) -> Result<Vec<LeftOut>> {
    let (mut conditioner, mut each) = (Conditioner::new(model, parameters)?, Vec::<Vec<LeftOut>>::new());
    for values in points {
        interrupt::check()?;
        let given = conditioner.given(values)?;
        let leverages = given.curvature.leverages()?;
        conditioner.residual.call(&given.mean);
        noise.call(&given.mean);
        let one = |((residual, leverage), noise): ((&f64, f64), &f64)| {
            let (error, sd) = (noise * residual / (1.0 - leverage), noise / (1.0 - leverage).sqrt());
            LeftOut { error, sd, log_density: -0.5 * (error / sd).powi(2) - (sd * std::f64::consts::TAU.sqrt()).ln() }
        };
        each.push(conditioner.residual.output(0).iter().zip(leverages).zip(noise.output(0)).map(one).collect());
    }
    let mixed = |reading: usize| {
        let least = each.iter().map(|all| all[reading].log_density).fold(f64::INFINITY, f64::min);
        let weighted = |figure: &dyn Fn(LeftOut) -> f64| {
            each.iter().map(|all| (least - all[reading].log_density).exp() * figure(all[reading])).sum::<f64>()
        };
        let total = weighted(&|_| 1.0);
        let error = weighted(&|one| one.error) / total;
        let sd = (weighted(&|one| one.sd * one.sd + (one.error - error).powi(2)) / total).sqrt();
        LeftOut { error, sd, log_density: least - (total / each.len() as f64).ln() }
    };
    let all: Vec<_> = (0..each[0].len()).map(mixed).collect();
    match all.iter().position(|one| !one.sd.is_finite()) {
        Some(at) => Err(fault!(
            "reading {} is too sharp to leave out: its noise is below rounding against its prediction",
            at + 1
        )),
        None => Ok(all),
    }
}
