//! One chain. A proposal contracts towards the centre of a Gaussian and adds a draw of it. That Gaussian is the prior,
//! or with a navigator the one that fits the chain's mode.

use super::settings::Settings;
use crate::base::Result;
use crate::infer::chain::Walker;
use crate::infer::modes::{Atlas, Navigator};
use crate::infer::verdict::{Cause, Stops, cuts_off_mass};
use crate::infer::{Function, Model, Output, evaluate, feasible, potential};
use crate::simd::{Buffer, Random, blend, dot, fill_normal, seeded};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Of the steps of a chain that varies them, this share is longer, up to a fresh draw.
const LONG_SHARE: f64 = 0.2;

/// Steps between leaps, where there are several modes.
const LEAP_EVERY: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct State {
    z: Buffer,
    potential: f64,
    step: f64,
    temperature: f64,
    /// Since the last adaptation, or since burn-in ended. Its moves are the accepted proposals.
    stops: Stops,
    pub steps: usize,
    random: Random,
}

pub struct Chain<'a> {
    settings: &'a Settings,
    function: Box<dyn Function>,
    navigator: Option<Navigator>,
    /// Long steps find the modes that no search by gradients can.
    pub varies_its_step: bool,
    proposal: Buffer,
    pub state: State,
}

impl<'a> Chain<'a> {
    /// Starts from a draw of the prior, or else in one of an atlas's regions.
    pub fn new(
        model: &dyn Model,
        settings: &'a Settings,
        guide: Option<(&Arc<Atlas>, usize)>,
        seed: u64,
    ) -> Result<Self> {
        let mut random = seeded(seed);
        let mut function = model.function(Output::Potential)?;
        let (z, navigator) = match guide {
            Some((atlas, region)) => {
                let mut navigator = Navigator::new(atlas);
                let z = navigator.start(region, &mut random, |z| potential(&mut *function, z) + dot(z, z) / 2.0);
                (z, Some(navigator))
            }
            None => (feasible(model, |_, z| fill_normal(&mut random, z))?, None),
        };
        let state = State {
            z: Buffer::from(&z[..]),
            potential: potential(&mut *function, &z),
            step: settings.step,
            temperature: settings.schedule.temperature,
            stops: Stops::default(),
            steps: 0,
            random,
        };
        Ok(Self { settings, function, navigator, varies_its_step: false, proposal: state.z.clone(), state })
    }

    /// Goes on where a chain that has been burnt in would.
    pub fn imitate(&mut self, other: &Self) {
        self.state.step = other.state.step;
        self.state.steps = other.state.steps;
        self.state.temperature = 1.0;
    }

    /// Fills `proposal`. Gives what is added to the fall in the potential to accept it, or `None` to reject it.
    fn propose(&mut self) -> Result<Option<f64>> {
        let State { z, random, step, .. } = &mut self.state;
        let is_long = self.varies_its_step && random.random::<f64>() < LONG_SHARE;
        let step = if is_long { step.powf(random.random()) } else { *step };
        let kept = (1.0 - step * step).sqrt();
        let Some(navigator) = &mut self.navigator else {
            fill_normal(random, &mut self.proposal);
            blend(&mut self.proposal, step, z, kept);
            return Ok(Some(0.0));
        };
        let from = navigator.locate(z)?;
        navigator.scatter(from.region, random, &mut self.proposal);
        let centre = &navigator.atlas.regions[from.region].gaussian.centre;
        for ((proposed, z), centre) in self.proposal.iter_mut().zip(z.iter()).zip(centre) {
            *proposed = centre + kept * (z - centre) + step * *proposed;
        }
        let to = navigator.locate(&self.proposal)?;
        let correction = from.log_density - to.log_density + self.prior_log_ratio();
        Ok(if to.region == from.region { Some(correction) } else { None })
    }

    fn prior_log_ratio(&self) -> f64 {
        (dot(&self.state.z, &self.state.z) - dot(&self.proposal, &self.proposal)) / 2.0
    }

    /// Tells whether the proposal was accepted, or why it could not be judged.
    fn decide(&mut self, correction: f64) -> std::result::Result<bool, Cause> {
        let state = &mut self.state;
        let outcome = evaluate(&mut *self.function, &self.proposal);
        let threshold = state.random.random::<f64>().ln() * state.temperature;
        let proposed = outcome?;
        let is_accepted = threshold < state.potential - proposed + correction;
        if is_accepted {
            std::mem::swap(&mut state.z, &mut self.proposal);
            state.potential = proposed;
        }
        Ok(is_accepted)
    }

    fn record_failure(&mut self, cause: Cause) {
        let height = |z: &[f64]| potential(&mut *self.function, z);
        let is_counted = self.state.steps > self.settings.burn
            && (cause == Cause::Impossible || cuts_off_mass(height, &self.state.z, &self.proposal));
        if is_counted {
            self.state.stops.record(cause);
        }
    }

    fn leap(&mut self) -> Result<()> {
        if let Some(navigator) = &mut self.navigator
            && navigator.atlas.has_several_modes()
            && self.state.steps.is_multiple_of(LEAP_EVERY)
            && let Some(correction) = navigator.leap(&self.state.z, &mut self.state.random, &mut self.proposal)?
        {
            self.decide(correction + self.prior_log_ratio()).ok();
        }
        Ok(())
    }

    fn adapt(&mut self) {
        let Settings { burn, target, min_step, schedule, .. } = *self.settings;
        let state = &mut self.state;
        if state.steps <= burn && state.steps.is_multiple_of(schedule.every) {
            let rate = std::mem::take(&mut state.stops).moves as f64 / schedule.every as f64;
            if rate < 0.9 * target {
                state.step = (0.9 * state.step).max(min_step);
            } else if rate > 1.1 * target {
                state.step = (1.2 * state.step).min(1.0);
            }
            state.temperature = (state.temperature * schedule.cooling).max(1.0);
        }
        if state.steps == burn {
            state.stops = Stops::default();
            state.temperature = 1.0;
        }
    }
}

impl Walker for Chain<'_> {
    type State = State;

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn step(&mut self) -> Result<()> {
        self.state.steps += 1;
        self.leap()?;
        if let Some(correction) = self.propose()? {
            match self.decide(correction) {
                Ok(is_accepted) => self.state.stops.moves += usize::from(is_accepted),
                Err(cause) => self.record_failure(cause),
            }
        }
        self.adapt();
        Ok(())
    }

    fn position(&mut self) -> Result<&[f64]> {
        Ok(&self.state.z)
    }

    fn evaluations(&self) -> usize {
        self.state.steps
    }

    fn stops(&self) -> Stops {
        self.state.stops
    }
}
