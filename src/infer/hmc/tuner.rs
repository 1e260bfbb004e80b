//! Warm-up, and the later changes of motion for chains that mix poorly.

use super::chain::{Chain, Geometry, Motion, State, Tally};
use super::stretch;
use crate::base::Result;
use crate::base::hash::substream;
use crate::infer::converge::{LEAST_ESS, Run, worst};
use crate::infer::curvature::{Curvature, Gaussian, stiffness};
use crate::infer::modes::Atlas;
use crate::infer::verdict::Stops;
use crate::infer::{Context, Goal, Model, Purpose};
use crate::simd::{blend, dot};
use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

const LEAST_WEIGHT: f64 = 1e-5;

/// Below this weight the modes' own shapes hardly count, so one frame serves all. Trajectories then need not keep to
/// their regions, whose borders mean little on a curved ridge.
const SHAPELESS: f64 = 0.01;

/// Along a ridge, paths a little short of a quarter turn gave the steadiest cost in trials.
const RIDGE_DURATION: f64 = 0.8 * FRAC_PI_2;

/// Iterations of each chain that tune the step: at first, and after each change of geometry.
const FIRST_TUNING: usize = 20;
pub const TUNING: usize = 33;

/// Iterations of each chain that show how well they mix.
const PILOT: usize = 100;

/// Effective draws for each iteration, below which another motion is tried.
const POOR_MIXING: f64 = 0.09;
const MOST_CHANGES: usize = 4;

pub struct Tuner<'a> {
    pub run: Run<'a, Chain>,
    motion: Motion,
    pub step: f64,
    /// The step that a Gaussian posterior would allow if the mass matrix gave the data a tiny weight, over its root.
    gaussian_step: f64,
    changes: usize,
}

fn geometry(model: &dyn Model, gaussians: Vec<Arc<Gaussian>>, motion: Motion) -> Result<Arc<Geometry>> {
    let axes = if model.has_heavy_tails() { stretch::lone_axes(&gaussians[0])? } else { Vec::new() };
    Ok(Arc::new(Geometry { gaussians, motion, axes }))
}

impl<'a> Tuner<'a> {
    /// Chains that start in the modes of `starts`, and leap between those of `atlas`.
    pub fn new(
        model: &'a dyn Model,
        atlas: &Arc<Atlas>,
        starts: &Arc<Atlas>,
        goal: &Goal,
        context: Context<'a>,
    ) -> Result<Self> {
        let gaussians = atlas.regions.iter().map(|region| region.gaussian.clone()).collect();
        let geometry = geometry(model, gaussians, Motion::GAUSSIAN)?;
        let mut chains = Vec::new();
        for number in 0..goal.chains {
            let seed = substream(context.seed, ("hmc", number));
            let chain = Chain::new(model, atlas, &geometry, (starts, number % starts.regions.len()), seed)?;
            chains.push(chain);
        }
        let run = Run::new(model, context, chains);
        Ok(Self { run, motion: Motion::GAUSSIAN, step: 0.0, gaussian_step: 0.0, changes: 0 })
    }

    pub fn allow(&mut self, gradients: usize) {
        for chain in &mut self.run.walkers {
            chain.allowance = gradients;
        }
    }

    fn total(&self, figure: impl Fn(&Tally) -> f64) -> f64 {
        self.run.walkers.iter().map(|chain| figure(&chain.state.tally)).sum()
    }

    fn iterations(&self) -> f64 {
        self.total(|tally| tally.iterations as f64)
    }

    pub fn average(&self, figure: impl Fn(&Tally) -> f64) -> f64 {
        self.total(figure) / self.iterations()
    }

    fn reset(&mut self, steering: bool) {
        for chain in &mut self.run.walkers {
            chain.steering = steering;
            chain.state.tally = Tally::default();
            chain.state.positions.fill(0.0);
            chain.state.pulls.fill(0.0);
        }
    }

    pub fn tune_step(&mut self, iterations: usize) -> Result<()> {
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

    fn mean(&self, sums: impl Fn(&State) -> &[f64]) -> Vec<f64> {
        let mut mean = vec![0.0; self.run.model.dimension()];
        for chain in &self.run.walkers {
            blend(&mut mean, 1.0, sums(&chain.state), 1.0 / self.iterations());
        }
        mean
    }

    /// The posterior mean as the last leg has it, and the chain's position that is nearest to it.
    fn centre_and_nearest(&self) -> [Vec<f64>; 2] {
        let mut mean = self.mean(|state| &state.positions);
        let pull = self.mean(|state| &state.pulls);
        let distance = |z: &[f64]| z.iter().zip(&mean).map(|(z, mean)| (z - mean).powi(2)).sum::<f64>();
        let positions = self.run.walkers.iter().map(|chain| &chain.state.here.z[..]);
        let nearest = positions.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(&mean).to_vec();
        // The pull has mean zero, and near a Gaussian it is the offset from the mean, so it takes out most of the noise.
        // On a curved ridge it is far noisier than that.
        if dot(&pull, &pull) < distance(&nearest).max(1.0) {
            blend(&mut mean, 1.0, &pull, -1.0);
        }
        [mean, nearest]
    }

    /// At the centre, unless that lies so far off a curved ridge that its curvature is unlike a draw's.
    fn curvature(&self, centre: &[f64], draw: &[f64], like: &Curvature) -> Result<Curvature> {
        const UNLIKE: f64 = 4.0;
        let model = self.run.model;
        let purpose = Purpose::Preconditioner(self.motion.weight);
        let stiffness_at = |z: &[f64]| stiffness(&*model.linearise(z, purpose)?, z.len());
        let ratio = stiffness_at(centre).unwrap_or(f64::NAN) / stiffness_at(draw)?;
        let base = if (1.0 / UNLIKE..UNLIKE).contains(&ratio) { centre } else { draw };
        Curvature::at(model, base, purpose, Some(like))
    }

    /// Centres the Gaussian on the mean of the last leg, renews its curvature, and tunes the step to it.
    fn retune(&mut self) -> Result<()> {
        let old = self.run.walkers[0].geometry.clone();
        let mut gaussians = Vec::new();
        let frames = if self.motion.weight < SHAPELESS { &old.gaussians[..1] } else { &old.gaussians };
        for gaussian in frames {
            // The mean of several modes lies between them.
            let at_mode = || [gaussian.centre.clone(), gaussian.centre.clone()];
            let [centre, draw] = if frames.len() == 1 { self.centre_and_nearest() } else { at_mode() };
            gaussians.push(match self.curvature(&centre, &draw, &gaussian.curvature) {
                Ok(curvature) => Arc::new(Gaussian { centre, curvature }),
                Err(_) => gaussian.clone(),
            });
        }
        let geometry = geometry(self.run.model, gaussians, self.motion)?;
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

    pub fn warm_up(&mut self, goal: &Goal) -> Result<()> {
        self.tune_step(FIRST_TUNING)?;
        self.retune()?;
        let curvature = &self.run.walkers[0].geometry.gaussians[0].curvature;
        self.gaussian_step = 1.35 / curvature.informed_directions(self.run.model.dimension())?.max(1.0).powf(0.25);
        // A step far below a Gaussian's shows a curved ridge. The power is fitted to trials on such posteriors.
        if self.step < 0.75 * self.gaussian_step.min(0.6) {
            let weight = (self.step / self.gaussian_step).powi(3).max(LEAST_WEIGHT);
            self.motion = Motion { weight, duration: RIDGE_DURATION };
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
    pub fn sample(&mut self, goal: &Goal) -> Result<()> {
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
