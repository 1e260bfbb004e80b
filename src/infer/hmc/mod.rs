//! Hamiltonian Monte Carlo with the Gauss-Newton Hessian as mass matrix. The Gaussian part of the dynamics is a
//! rotation, taken exactly; only the departure from it is integrated, so the step size does not shrink with the mesh.

mod chain;
mod crossing;
mod stretch;
mod trajectory;
mod tuner;

use crate::base::Result;
use crate::base::hash::substream;
use crate::infer::modes::{Atlas, Descent};
use crate::infer::verdict::{Cause, unweighed};
use crate::infer::{Context, Figures, Fit, Goal, Model};
use chain::Chain;
use tuner::Tuner;

/// A small budget runs out between legs, where more can be said about why.
const LEAST_ALLOWANCE: usize = 100_000;

pub fn run(model: &dyn Model, goal: &Goal, context: Context) -> Result<Fit> {
    let mut descent = Descent::new(model)?;
    let mut survey = descent.survey(context.seed)?;
    let gap = survey.gap.take();
    let atlas = Atlas::new(survey);
    let has_shallow_modes = gap.is_some() && crossing::reaches_unknown_modes(model, &atlas, goal, context)?;
    let mut doubt = if has_shallow_modes { None } else { goal.tolerate(gap)? };

    let mut tuner = Tuner::new(model, &atlas, &atlas, goal, context)?;
    tuner.run.walkers[0].state.gradients += descent.evaluations;
    if goal.draws.is_none() && !goal.keep_unconverged {
        tuner.allow((2 * goal.budget / goal.chains).max(LEAST_ALLOWANCE));
    }
    tuner.warm_up(goal)?;
    tuner.sample(goal)?;

    let run = &tuner.run;
    let chain_in = |region: usize| {
        let seed = substream(context.seed, ("visit", region));
        let mut chain = Chain::new(model, &atlas, &run.walkers[0].geometry, (&atlas, region), seed)?;
        chain.state.step = tuner.step;
        chain.state.reach = run.walkers[0].state.reach;
        Ok(chain)
    };
    if doubt.is_none() {
        doubt = run.doubt(Some(&atlas.regions[0].gaussian.curvature))?;
    }
    if doubt.is_none() {
        doubt = unweighed(&atlas, &run.draws, run.thinning, chain_in)?;
    }
    let figures = Figures {
        acceptance: Some(tuner.average(|tally| tally.acceptance)),
        divergences: Some(run.stops().count(Cause::Divergent)),
        modes: Some(atlas.regions.len()),
        has_shallow_modes,
        ..Figures::default()
    };
    Ok(tuner.run.into_fit(figures, goal.tolerate(doubt)?))
}
