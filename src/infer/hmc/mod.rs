//! Hamiltonian Monte Carlo with the Gauss-Newton Hessian as mass matrix. The Gaussian part of the dynamics is a
//! rotation, taken exactly; only the departure from it is integrated, so the step size does not shrink with the mesh.
//! This file tunes the chains.

mod chain;
mod trajectory;

use crate::base::Result;
use crate::base::hash::substream;
use crate::infer::converge::{LEAST_ESS, Run, worst};
use crate::infer::curvature::{Curvature, Gaussian};
use crate::infer::modes::{Atlas, Descent};
use crate::infer::verdict::{Cause, Stops, unweighed};
use crate::infer::{Context, Figures, Fit, Goal, Model, Purpose};
use crate::simd::blend;
use chain::{Chain, Geometry, Motion, Tally};
use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

const LEAST_WEIGHT: f64 = 1e-5;

/// Iterations of each chain that tune the step: at first, and after each change of geometry.
const FIRST_TUNING: usize = 20;
const TUNING: usize = 33;

/// Iterations of each chain that show how well they mix.
const PILOT: usize = 100;

/// Effective draws for each iteration, below which another motion is tried.
const POOR_MIXING: f64 = 0.09;
const MOST_CHANGES: usize = 4;

struct Tuner<'a> {
    run: Run<'a, Chain>,
    motion: Motion,
    step: f64,
    /// The step that a Gaussian posterior would allow if the mass matrix gave the data a tiny weight, over its root.
    gaussian_step: f64,
    changes: usize,
}

impl Tuner<'_> {
    fn total(&self, figure: impl Fn(&Tally) -> f64) -> f64 {
        self.run.walkers.iter().map(|chain| figure(&chain.state.tally)).sum()
    }

    fn iterations(&self) -> f64 {
        self.total(|tally| tally.iterations as f64)
    }

    fn average(&self, figure: impl Fn(&Tally) -> f64) -> f64 {
        self.total(figure) / self.iterations()
    }

    fn reset(&mut self, steering: bool) {
        for chain in &mut self.run.walkers {
            chain.steering = steering;
            chain.state.tally = Tally::default();
            chain.state.centres.fill(0.0);
        }
    }

    fn tune_step(&mut self, iterations: usize) -> Result<()> {
        self.reset(true);
        self.run.advance(iterations, 0)?;
        self.step = self.average(|tally| tally.log_steps).exp();
        let reach = self.average(|tally| tally.log_reaches).exp();
        for chain in &mut self.run.walkers {
            chain.state.step = self.step;
            chain.state.reach = reach;
        }
        Ok(())
    }

    fn mean(&self) -> Vec<f64> {
        let mut mean = vec![0.0; self.run.model.dimension()];
        for chain in &self.run.walkers {
            blend(&mut mean, 1.0, &chain.state.centres, 1.0 / self.iterations());
        }
        mean
    }

    /// Centres the Gaussian on the mean of the last leg, takes its curvature there, and tunes the step to it.
    fn retune(&mut self) -> Result<()> {
        let old = self.run.walkers[0].geometry.clone();
        let purpose = Purpose::Preconditioner(self.motion.weight);
        let mut gaussians = Vec::new();
        for gaussian in &old.gaussians {
            // The mean of several modes lies between them.
            let centre = if old.gaussians.len() == 1 { self.mean() } else { gaussian.centre.clone() };
            // The mean of a curved posterior may lie where the model fails; then the old Gaussian stays.
            gaussians.push(match Curvature::at(self.run.model, &centre, purpose, Some(&gaussian.curvature)) {
                Ok(curvature) => Arc::new(Gaussian { centre, curvature }),
                Err(_) => gaussian.clone(),
            });
        }
        let geometry = Arc::new(Geometry { gaussians, motion: self.motion });
        for chain in &mut self.run.walkers {
            chain.adopt(&geometry);
        }
        self.tune_step(TUNING)
    }

    fn is_unstable(&self) -> bool {
        self.average(|tally| tally.unstable as f64) > 0.01
    }

    /// Whether the draws so far, which took `iterations`, call for another motion.
    fn mixes_poorly(&self, goal: &Goal, iterations: usize) -> bool {
        let worst = worst(&self.run.convergence);
        // The tails of a pilot run are too short to judge.
        let ess = if iterations > PILOT * goal.chains { worst.bulk.min(worst.tail) } else { worst.bulk };
        let has_far_to_go = ess < goal.ess.max(LEAST_ESS) / 2.0 && self.run.evaluations() < goal.budget / 4;
        ess < POOR_MIXING * iterations as f64 && has_far_to_go && self.changes < MOST_CHANGES
    }

    fn change_motion(&mut self) -> Result<()> {
        let weight = self.motion.weight;
        // Once the weight is what limits the step, a lower one buys no more than a longer path does.
        let is_limited_by_curve = self.is_unstable() || self.step < 0.8 * self.gaussian_step * weight.sqrt();
        if weight > LEAST_WEIGHT && (weight == 1.0 || is_limited_by_curve) {
            self.motion.weight /= 4.0;
        } else {
            self.motion.duration *= 2.0;
        }
        self.changes += 1;
        self.retune()?;
        self.reset(false);
        Ok(())
    }

    fn pilot(&mut self) -> Result<()> {
        self.run.advance(PILOT, PILOT)?;
        self.run.assess()
    }

    fn warm_up(&mut self, goal: &Goal) -> Result<()> {
        self.tune_step(FIRST_TUNING)?;
        self.retune()?;
        let curvature = &self.run.walkers[0].geometry.gaussians[0].curvature;
        self.gaussian_step = 1.35 / curvature.informed_directions(self.run.model.dimension())?.max(1.0).powf(0.25);
        // A step far below a Gaussian's shows a curved ridge. The power is fitted to trials on such posteriors.
        if self.step < 0.75 * self.gaussian_step.min(0.6) {
            let weight = (self.step / self.gaussian_step).powi(3).max(LEAST_WEIGHT);
            self.motion = Motion { weight, duration: FRAC_PI_2 };
            self.retune()?;
        }
        // A run of a stated length has no later chance to be tuned.
        let mut needs_pilot = self.motion != Motion::GAUSSIAN || goal.draws.is_some();
        self.reset(false);
        while needs_pilot {
            self.pilot()?;
            needs_pilot = self.mixes_poorly(goal, PILOT * goal.chains);
            self.run.discard();
            if needs_pilot {
                self.change_motion()?;
            }
        }
        self.reset(false);
        for chain in &mut self.run.walkers {
            chain.state.stops = Stops::default();
        }
        Ok(())
    }

    /// From here on every draw is kept, even if the motion has to change.
    fn sample(&mut self, goal: &Goal) -> Result<()> {
        if goal.draws.is_none() {
            self.pilot()?;
        }
        loop {
            let iterations = self.run.stops().moves;
            let is_mostly_this_motion = self.iterations() > 0.7 * iterations as f64;
            if is_mostly_this_motion && self.mixes_poorly(goal, iterations) {
                self.change_motion()?;
            }
            if self.run.extend(goal)? {
                return Ok(());
            }
        }
    }
}

pub fn run(model: &dyn Model, goal: &Goal, context: Context) -> Result<Fit> {
    let mut descent = Descent::new(model)?;
    let mut survey = descent.survey(context.seed)?;
    let mut doubt = goal.tolerate(survey.gap.take())?;
    let atlas = Atlas::new(survey);
    let gaussians = atlas.regions.iter().map(|region| region.gaussian.clone()).collect();
    let geometry = Arc::new(Geometry { gaussians, motion: Motion::GAUSSIAN });
    let mut chains = Vec::new();
    for number in 0..goal.chains {
        let seed = substream(context.seed, ("hmc", number));
        chains.push(Chain::new(model, &atlas, &geometry, number % atlas.regions.len(), seed)?);
    }
    chains[0].state.gradients += descent.evaluations;

    let run = Run::new(model, context, chains);
    let mut tuner = Tuner { run, motion: Motion::GAUSSIAN, step: 0.0, gaussian_step: 0.0, changes: 0 };
    tuner.warm_up(goal)?;
    tuner.sample(goal)?;

    let run = &tuner.run;
    let chain_in = |region: usize| {
        let seed = substream(context.seed, ("visit", region));
        let mut chain = Chain::new(model, &atlas, &run.walkers[0].geometry, region, seed)?;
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
        ..Figures::default()
    };
    Ok(tuner.run.into_fit(figures, goal.tolerate(doubt)?))
}
