//! Preconditioned Crank-Nicolson with annealing and an adaptive step.
//!
//! In its plain form the proposal contracts towards the prior mean. Such chains cannot pass between modes, nor move at
//! all where the data are far sharper than the prior. There the proposal contracts towards a mode instead.

mod chain;
mod settings;

pub use settings::{Schedule, Settings};

use super::chain::Leg;
use super::converge::Run;
use super::modes::{Atlas, Descent};
use super::verdict::unweighed;
use super::{Context, Figures, Fit, Goal, Model};
use crate::base::hash::substream;
use crate::base::{Fault, Result, interrupt};
use crate::stats::Store;
use chain::Chain;
use std::sync::Arc;

/// A shorter run would spend more on the search for modes than on its steps. It can converge only if its steps are
/// nearly fresh draws of the prior, which find the modes by themselves.
const FEWEST_STEPS_FOR_SEARCH: usize = 10_000;

/// A plain chain is stuck if its least step is this many times what the data allow.
const HOPELESS_STEP: f64 = 5.0;

/// A plain chain takes about the square of the stiffness for an effective draw. Past this, one that has to converge
/// is better off around the mode.
const STIFF: f64 = 30.0;

/// What the search for modes found.
#[derive(Default)]
struct Plan {
    atlas: Option<Arc<Atlas>>,
    is_guided: bool,
    modes: Option<usize>,
    gap: Option<Fault>,
}

impl Plan {
    fn new(model: &dyn Model, stiff: f64, seed: u64) -> Result<Self> {
        // These chains need no gradient, so they do without the search where that fails.
        let Ok(mut survey) = Descent::new(model)?.survey(seed) else {
            return interrupt::check().map(|()| Self::default());
        };
        let mut modes = Some(survey.modes.len());
        if model.has_jumps() {
            // A descent stops at any jump, so all that it tells is the shape at the lowest stop.
            survey.modes.sort_by(|a, b| a.spot.height.total_cmp(&b.spot.height));
            survey.modes.truncate(1);
            survey.gap = None;
            modes = None;
        }
        let is_guided = survey.modes.len() > 1 || survey.modes[0].shape.stiffness(model.dimension())? > stiff;
        Ok(Self { gap: survey.gap.take(), atlas: Some(Atlas::new(survey)), is_guided, modes })
    }

    fn for_settings(model: &dyn Model, settings: &Settings, seed: u64) -> Result<Self> {
        if settings.steps.saturating_mul(settings.chains) < FEWEST_STEPS_FOR_SEARCH {
            return Ok(Self::default());
        }
        Self::new(model, HOPELESS_STEP / settings.min_step, seed)
    }

    fn chain<'a>(&self, model: &dyn Model, settings: &'a Settings, seed: u64, number: usize) -> Result<Chain<'a>> {
        let guide = match &self.atlas {
            Some(atlas) if self.is_guided => Some((atlas, number % atlas.regions.len())),
            _ => None,
        };
        Chain::new(model, settings, guide, substream(seed, ("pcn", number)))
    }

    fn conclude(self, run: Run<Chain>, settings: &Settings) -> Result<Fit> {
        let mut doubt = self.gap;
        if doubt.is_none() {
            doubt = run.doubt(self.atlas.as_ref().map(|atlas| &atlas.regions[0].gaussian.curvature))?;
        }
        let steps = run.walkers[0].state.steps - settings.burn;
        if doubt.is_none()
            && let Some(atlas) = &self.atlas
        {
            let chain_in = |region: usize| {
                let seed = substream(run.context.seed, ("visit", region));
                let mut chain = Chain::new(run.model, settings, Some((atlas, region)), seed)?;
                chain.imitate(&run.walkers[0]);
                Ok(chain)
            };
            doubt = unweighed(atlas, &run.draws, steps / run.draws.parts[0].rows(), chain_in)?;
        }
        let figures = Figures {
            acceptance: Some(run.stops().moves as f64 / (settings.chains * steps) as f64),
            modes: self.modes,
            is_guided: self.is_guided,
            ..Figures::default()
        };
        Ok(run.into_fit(figures, doubt))
    }
}

/// Chooses its own settings, and goes on until the goal is met.
pub fn converge(model: &dyn Model, goal: &Goal, context: Context) -> Result<Fit> {
    let burn = (goal.budget / 10 / goal.chains).clamp(1, 20_000);
    let schedule = Schedule::fit(burn / 2, None, None, None)?;
    let settings =
        Settings { steps: burn, burn, chains: goal.chains, draws: 0, step: 0.3, min_step: 1e-6, target: 0.3, schedule };
    let plan = Plan::new(model, STIFF, context.seed)?;
    let mut chains = Vec::new();
    for number in 0..goal.chains {
        let mut chain = plan.chain(model, &settings, context.seed, number)?;
        chain.varies_its_step = true;
        chains.push(chain);
    }
    let mut run = Run::new(model, context, chains);
    run.advance(burn, 0)?;
    while !run.extend(goal)? {}
    let mut fit = plan.conclude(run, &settings)?;
    fit.doubt = goal.tolerate(fit.doubt)?;
    Ok(fit)
}

fn whole_run(settings: &Settings) -> Leg {
    Leg { number: 0, steps: settings.steps, first_kept: settings.burn, kept: settings.draws }
}

/// Runs one of the chains into the checkpoint folder.
pub fn run_chain(model: &dyn Model, settings: &Settings, context: Context, number: usize) -> Result<()> {
    let mut chain = Plan::for_settings(model, settings, context.seed)?.chain(model, settings, context.seed, number)?;
    whole_run(settings).run(context, number, &mut chain, &mut Store::new(model.dimension(), settings.chains))
}

pub fn run(model: &dyn Model, settings: &Settings, context: Context) -> Result<Fit> {
    let plan = Plan::for_settings(model, settings, context.seed)?;
    let chains = (0..settings.chains).map(|number| plan.chain(model, settings, context.seed, number));
    let mut run = Run::new(model, context, chains.collect::<Result<_>>()?);
    whole_run(settings).run_all(context, &mut run.walkers, &mut run.draws.parts)?;
    run.assess()?;
    plan.conclude(run, settings)
}
