//! Preconditioned Crank-Nicolson with annealing and an adaptive step. In white coordinates the proposal
//! contracts towards the prior mean.

use super::chain::{Leg, Walker};
use super::converge::{Run, Watch};
use super::{Context, Figures, Fit, Function, Goal, Model, Output, feasible, potential};
use crate::base::hash::substream;
use crate::base::text::{digits, grouped};
use crate::base::{Result, fault};
use crate::simd::{Buffer, Random, blend, fill_normal, seeded};
use crate::stats::{Draws, Store};
use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Settings {
    pub steps: usize,
    pub burn: usize,
    pub chains: usize,
    pub draws: usize,
    pub step: f64,
    pub min_step: f64,
    pub target: f64,
    pub schedule: Schedule,
}

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    temperature: f64,
    cooling: f64,
    every: usize,
}

impl Schedule {
    /// What is not stated is the paper's 20, 0.95 and 500, hastened as far as a short burn-in needs.
    pub fn fit(burn: usize, temperature: Option<f64>, cooling: Option<f64>, every: Option<usize>) -> Result<Self> {
        let every = every.unwrap_or(if cooling.is_some() { 500 } else { (burn / 60).clamp(25, 500) });
        let stages = (burn / every) as f64;
        let temperature = temperature.unwrap_or(if stages >= 2.0 || cooling.is_some() { 20.0 } else { 1.0 });
        let cooling = cooling.unwrap_or_else(|| temperature.powf(-1.0 / (stages - 1.0).max(1.0)).min(0.95));
        let left = temperature * cooling.powf(stages);
        if left > 1.0 + 1e-12 {
            let needed = grouped(((temperature.ln() / -cooling.ln()).ceil() as usize).saturating_mul(every));
            let fault = fault!(
                "the temperature is still {} when burn-in ends, so the draws would not be the posterior's",
                digits(left, 3)
            );
            return Err(fault.hint(format!(
                "this schedule needs `burn` of at least {needed}; or leave `cooling` out to have it fitted"
            )));
        }
        Ok(Self { temperature, cooling, every })
    }
}

#[derive(Serialize, Deserialize)]
struct State {
    z: Buffer,
    potential: f64,
    step: f64,
    temperature: f64,
    /// Since the last adaptation, or since burn-in ended.
    accepted: usize,
    steps: usize,
    random: Random,
}

struct Chain<'a> {
    settings: &'a Settings,
    function: Box<dyn Function>,
    proposal: Buffer,
    state: State,
}

impl Walker for Chain<'_> {
    type State = State;

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn step(&mut self) -> Result<()> {
        let (state, settings) = (&mut self.state, self.settings);
        state.steps += 1;
        fill_normal(&mut state.random, &mut self.proposal);
        blend(&mut self.proposal, state.step, &state.z, (1.0 - state.step * state.step).sqrt());
        let proposed = potential(&mut *self.function, &self.proposal);
        if state.random.random::<f64>().ln() * state.temperature < state.potential - proposed {
            std::mem::swap(&mut state.z, &mut self.proposal);
            (state.potential, state.accepted) = (proposed, state.accepted + 1);
        }
        if state.steps <= settings.burn && state.steps.is_multiple_of(settings.schedule.every) {
            let rate = std::mem::take(&mut state.accepted) as f64 / settings.schedule.every as f64;
            if rate < 0.9 * settings.target {
                state.step = (0.9 * state.step).max(settings.min_step);
            } else if rate > 1.1 * settings.target {
                state.step = (1.2 * state.step).min(1.0);
            }
            state.temperature = (state.temperature * settings.schedule.cooling).max(1.0);
        }
        if state.steps == settings.burn {
            (state.accepted, state.temperature) = (0, 1.0);
        }
        Ok(())
    }

    fn position(&mut self) -> Result<&[f64]> {
        Ok(&self.state.z)
    }
}

impl<'a> Chain<'a> {
    fn new(model: &dyn Model, settings: &'a Settings, seed: u64, number: usize) -> Result<Self> {
        let (mut random, mut function) = (seeded(substream(seed, ("pcn", number))), model.function(Output::Potential)?);
        let z = Buffer::from(&feasible(model, |_, z| fill_normal(&mut random, z))?[..]);
        let (start, temperature) = (potential(&mut *function, &z), settings.schedule.temperature);
        let state =
            State { z: z.clone(), potential: start, step: settings.step, temperature, accepted: 0, steps: 0, random };
        Ok(Self { settings, function, proposal: z, state })
    }
}

/// Chooses its own settings, and goes on until the goal is met.
pub fn converge(model: &dyn Model, goal: &Goal, context: Context) -> Result<Fit> {
    let burn = (goal.budget / 10 / goal.chains).clamp(1, 20_000);
    let schedule = Schedule::fit(burn / 2, None, None, None)?;
    let settings =
        Settings { steps: burn, burn, chains: goal.chains, draws: 0, step: 0.3, min_step: 1e-6, target: 0.3, schedule };
    let chains = (0..goal.chains).map(|number| Chain::new(model, &settings, context.seed, number));
    let (mut run, mut convergence) = (Run::new(model, context, chains.collect::<Result<_>>()?), Vec::new());
    run.advance(burn, 0)?;
    while !run.extend(goal, |chain| chain.state.steps, &mut convergence)? {}
    let (accepted, steps) = (run.walkers.iter().map(|chain| chain.state.accepted).sum(), run.walkers[0].state.steps);
    Ok(Fit {
        figures: Settings { steps, ..settings }.figures(accepted),
        draws: Some(run.draws),
        gaussian: None,
        convergence,
    })
}

impl Settings {
    fn figures(&self, accepted: usize) -> Figures {
        let acceptance = Some(accepted as f64 / (self.chains * (self.steps - self.burn)) as f64);
        Figures { acceptance, evaluations: Some(self.steps * self.chains), ..Figures::default() }
    }
}

/// One chain's draws and the number of accepted proposals after burn-in.
pub fn run_chain(model: &dyn Model, settings: &Settings, context: Context, number: usize) -> Result<(Store, usize)> {
    let (mut chain, mut store) =
        (Chain::new(model, settings, context.seed, number)?, Store::new(model.dimension(), settings.chains));
    Leg { number: 0, steps: settings.steps, first_kept: settings.burn, kept: settings.draws }
        .run(context, number, &mut chain, &mut store)?;
    Ok((store, chain.state.accepted))
}

pub fn run(model: &dyn Model, settings: &Settings, context: Context) -> Result<Fit> {
    context.progress.expect(settings.steps.saturating_mul(settings.chains));
    let chains: Vec<_> = (0..settings.chains)
        .into_par_iter()
        .with_max_len(1)
        .map(|number| run_chain(model, settings, context, number))
        .collect();
    let (parts, accepted): (_, Vec<usize>) = chains.into_iter().collect::<Result<_>>()?;
    let draws = Draws { parts, chains: settings.chains };
    let convergence = if draws.judge().is_ok() { Watch::default().assess(model, &draws)? } else { Vec::new() };
    Ok(Fit { draws: Some(draws), gaussian: None, convergence, figures: settings.figures(accepted.iter().sum()) })
}
