//! A trial for posteriors whose modes are too many to find. That does no harm if trajectories reach the rest anyway.
//!
//! Half of the modes that were found are kept from the chains, as the unfound ones are, and half of the chains start
//! there. They must come to agree with the others, also in how far they are from the modes that they know.

use super::tuner::{TUNING, Tuner};
use crate::base::hash::key;
use crate::base::{Result, interrupt};
use crate::infer::converge::worst;
use crate::infer::modes::{Atlas, Navigator};
use crate::infer::{Context, Goal, Model};
use crate::stats::Draws;
use std::sync::Arc;

/// So many are unlikely to start on the same side of a deep divide.
const CHAINS: usize = 16;

/// The trial may take this part of the budget.
const PART_OF_BUDGET: usize = 16;

/// Draws of each chain in a leg. Each leg takes twice the steps of the last.
const DRAWS: usize = 100;
const MOST_LEGS: usize = 6;

/// Of R-hat.
const AGREEMENT: f64 = 1.1;
const HOPELESS: f64 = 2.5;

fn rhat_of_remoteness(draws: &Draws, known: &Arc<Atlas>) -> Result<f64> {
    let mut navigator = Navigator::new(known);
    let mut z = vec![0.0; draws.width()];
    let mut log_densities = Vec::new();
    for row in 0..draws.count() {
        draws.read(row, 0, &mut z)?;
        log_densities.push(navigator.locate(&z)?.log_density);
    }
    Ok(draws.judge()?.assess(&log_densities).rhat)
}

fn come_to_agree(tuner: &mut Tuner, known: &Arc<Atlas>) -> Result<bool> {
    tuner.tune_step(TUNING)?;
    for chain in &mut tuner.run.walkers {
        chain.steering = false;
    }
    for leg in 0..MOST_LEGS {
        let run = &mut tuner.run;
        run.discard();
        run.advance(DRAWS << leg, DRAWS)?;
        run.assess()?;
        let rhat = worst(&run.convergence).rhat.max(rhat_of_remoteness(&run.draws, known)?);
        if !(AGREEMENT..HOPELESS).contains(&rhat) {
            return Ok(rhat < AGREEMENT);
        }
    }
    Ok(false)
}

pub fn reaches_unknown_modes(model: &dyn Model, found: &Arc<Atlas>, goal: &Goal, context: Context) -> Result<bool> {
    let known = found.every_other();
    let context = Context { key: key((context.key, "crossing")), ..context };
    let mut tuner = Tuner::new(model, &known, found, &Goal { chains: CHAINS, ..goal.clone() }, context)?;
    tuner.allow(goal.budget / PART_OF_BUDGET / CHAINS);
    // Chains that spend their allowance have not agreed.
    let outcome = come_to_agree(&mut tuner, &known);
    interrupt::check()?;
    Ok(outcome.unwrap_or(false))
}
