//! One chain: its trajectories, and its leaps between modes.

use super::stretch::stretch;
use super::trajectory::{Frame, Integrator, Pace, Position, Proposal, Start};
use crate::base::{Result, fault};
use crate::infer::chain::Walker;
use crate::infer::curvature::{Axis, Gaussian, Work};
use crate::infer::modes::{Atlas, Navigator};
use crate::infer::verdict::Stops;
use crate::infer::{Model, Output};
use crate::simd::{Buffer, Random, blend, seeded};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

const MOST_STEPS: f64 = 512.0;
const ACCEPTANCE: f64 = 0.86;
/// The share of trajectories that may end at an edge.
const BLOCKED: f64 = 0.35;
const LEAPS: usize = 2;
const MOST_STRETCHES: usize = 4;

/// Long trajectories follow a narrow ridge, and only halve the memory of the energy across it. Hops of a step or two
/// renew that at little cost.
const STEPS_FOR_A_HOP: usize = 24;
const MOST_HOPS: usize = 4;

/// A trajectory in its own region's frame must end in that region. This share of them take any frame and may end
/// anywhere, since a border can cut through a mode's tail.
const ROAMING_SHARE: f64 = 0.15;

/// What the chains share. It changes only between legs.
pub struct Geometry {
    /// One for each region of the atlas, or one for all.
    pub gaussians: Vec<Arc<Gaussian>>,
    pub motion: Motion,
    /// Of the heaviest mode, for stretches.
    pub axes: Vec<Axis>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Motion {
    /// Of the data in the mass matrix. Along a curved ridge the informed directions range far more widely than the
    /// Hessian says, and its full mass would hold them back. The curve limits the step already, so less mass is cheap.
    pub weight: f64,
    pub duration: f64,
}

impl Motion {
    /// A quarter turn decorrelates a Gaussian. A little more makes up for the proposals that are rejected.
    pub const GAUSSIAN: Self = Self { weight: 1.0, duration: 1.25 * FRAC_PI_2 };
}

/// Since the chains were last tuned.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub iterations: usize,
    pub acceptance: f64,
    /// Trajectories that blew up at the tuned step.
    pub unstable: usize,
    pub log_steps: f64,
    pub log_reaches: f64,
}

#[derive(Serialize, Deserialize)]
pub struct State {
    pub here: Position,
    pub step: f64,
    /// The share of the duration that trajectories take. It is below 1 where they would often run into an edge.
    pub reach: f64,
    pub tally: Tally,
    pub stops: Stops,
    pub gradients: usize,
    /// Sums since the chains were last tuned.
    pub positions: Buffer,
    pub pulls: Buffer,
    random: Random,
}

pub struct Chain {
    pub geometry: Arc<Geometry>,
    /// The step adapts during warm-up.
    pub steering: bool,
    /// The gradients that it may spend. A leg's length is set beforehand, and its cost can be a surprise.
    pub allowance: usize,
    pub state: State,
    integrator: Integrator,
    /// For a posterior with several modes.
    navigator: Option<Navigator>,
    works: Vec<Work>,
    velocity: Buffer,
}

impl Chain {
    /// Leaps between the modes of `atlas`, from a region of `starts`.
    pub fn new(
        model: &dyn Model,
        atlas: &Arc<Atlas>,
        geometry: &Arc<Geometry>,
        (starts, region): (&Arc<Atlas>, usize),
        seed: u64,
    ) -> Result<Self> {
        let mut random = seeded(seed);
        let mut integrator = Integrator::new(model.function(Output::Gradient)?, model.dimension());
        let mut frame = Frame { gaussian: &geometry.gaussians[0], work: &mut Work::default() };
        let z = Navigator::new(starts).start(region, &mut random, |z| {
            integrator.there.z.copy_from_slice(z);
            integrator.evaluate(&mut frame).map_or(f64::INFINITY, |()| integrator.there.height)
        });
        let zeros = Buffer::zeros(model.dimension());
        let state = State {
            here: Position { z: Buffer::from(&z[..]), height: f64::MAX, pull: zeros.clone() },
            step: 0.5,
            reach: 1.0,
            tally: Tally::default(),
            stops: Stops::default(),
            gradients: 0,
            positions: zeros.clone(),
            pulls: zeros.clone(),
            random,
        };
        let mut chain = Self {
            geometry: geometry.clone(),
            steering: false,
            allowance: usize::MAX,
            state,
            integrator,
            navigator: atlas.has_several_modes().then(|| Navigator::new(atlas)),
            works: Vec::new(),
            velocity: zeros,
        };
        chain.adopt(geometry);
        Ok(chain)
    }

    pub fn adopt(&mut self, geometry: &Arc<Geometry>) {
        self.geometry = geometry.clone();
        self.works = geometry.gaussians.iter().map(|_| Work::default()).collect();
        self.enter_frame(0);
        self.state.gradients += std::mem::take(&mut self.integrator.gradients);
    }

    /// The pull depends on the frame, so it is computed again.
    fn enter_frame(&mut self, region: usize) {
        let mut frame = Frame { gaussian: &self.geometry.gaussians[region], work: &mut self.works[region] };
        self.integrator.there.z.copy_from_slice(&self.state.here.z);
        if self.integrator.evaluate(&mut frame).is_ok() {
            std::mem::swap(&mut self.state.here, &mut self.integrator.there);
        }
    }

    fn accept(&mut self, log_ratio: f64) {
        if self.state.random.random::<f64>().ln() < log_ratio {
            std::mem::swap(&mut self.state.here, &mut self.integrator.there);
        }
    }

    fn leap(&mut self) -> Result<()> {
        let Some(navigator) = &mut self.navigator else { return Ok(()) };
        let target = &mut self.integrator.there.z;
        if let Some(correction) = navigator.leap(&self.state.here.z, &mut self.state.random, target)? {
            self.jump(correction);
        }
        Ok(())
    }

    /// Accepts or rejects the `z` that `there` was given. `correction` adds to the log of the ratio of densities.
    fn jump(&mut self, correction: f64) {
        let mut frame = Frame { gaussian: &self.geometry.gaussians[0], work: &mut self.works[0] };
        if self.integrator.evaluate(&mut frame).is_ok() {
            self.accept(self.state.here.height - self.integrator.there.height + correction);
        }
    }

    fn stretch(&mut self) {
        for _ in 0..(2 * self.geometry.axes.len()).min(MOST_STRETCHES) {
            let Geometry { axes, gaussians, .. } = &*self.geometry;
            let State { here, random, .. } = &mut self.state;
            let log_jacobian = stretch(axes, &gaussians[0].centre, &here.z, random, &mut self.integrator.there.z);
            self.jump(log_jacobian);
        }
    }

    fn pace(&mut self) -> Pace {
        let motion = self.geometry.motion;
        let random = &mut self.state.random;
        // Random lengths keep any direction from turning full circle every time.
        let spread = if motion == Motion::GAUSSIAN && self.state.reach > 0.8 { 0.15 } else { 0.6 };
        let duration = self.state.reach * motion.duration * (1.0 + spread * random.random_range(-1.0..1.0));
        let steps = (duration / self.state.step + random.random::<f64>()).floor().clamp(1.0, MOST_STEPS);
        Pace { steps: steps as usize, step: if steps == MOST_STEPS { self.state.step } else { duration / steps } }
    }

    /// A trajectory in a region's frame, which `here` must be in already.
    fn propose(&mut self, region: usize, pace: Pace, may_refine: bool) -> Result<Proposal> {
        let mut frame = Frame { gaussian: &self.geometry.gaussians[region], work: &mut self.works[region] };
        let curvature = &frame.gaussian.curvature;
        curvature.draw(&mut self.state.random, &mut self.velocity, frame.work);
        let energy = self.state.here.height + curvature.energy(&self.velocity, frame.work)? / 2.0;
        let start = Start { position: &self.state.here, velocity: &self.velocity, energy };
        if may_refine {
            return self.integrator.propose(&mut frame, &start, pace);
        }
        let error = self.integrator.propose_plainly(&mut frame, &start, pace)?;
        Ok(Proposal { error, first_error: None, stop: None })
    }

    /// The frame that belongs to a point.
    fn region_of(navigator: &mut Option<Navigator>, geometry: &Geometry, z: &[f64]) -> Result<usize> {
        match navigator {
            Some(navigator) if geometry.gaussians.len() > 1 => Ok(navigator.locate(z)?.region),
            _ => Ok(0),
        }
    }

    fn move_within(&mut self, region: usize, pace: Pace, may_refine: bool) -> Result<Proposal> {
        let proposal = self.propose(region, pace, may_refine)?;
        if proposal.error.is_finite()
            && Self::region_of(&mut self.navigator, &self.geometry, &self.integrator.there.z)? == region
        {
            self.accept(-proposal.error);
        }
        Ok(proposal)
    }

    fn move_between_modes(&mut self) -> Result<()> {
        for _ in 0..LEAPS {
            self.leap()?;
        }
        if let Some(navigator) = &self.navigator
            && self.geometry.gaussians.len() > 1
            && self.state.random.random::<f64>() < ROAMING_SHARE
        {
            let region = navigator.atlas.offered(&mut self.state.random);
            self.enter_frame(region);
            let pace = self.pace();
            let proposal = self.propose(region, pace, false)?;
            self.accept(-proposal.error);
        }
        Ok(())
    }

    fn record(&mut self, proposal: &Proposal) {
        let state = &mut self.state;
        let tally = &mut state.tally;
        tally.iterations += 1;
        tally.acceptance += (-proposal.error).exp().min(1.0);
        tally.unstable += usize::from(proposal.first_error == Some(f64::INFINITY));
        if !self.steering {
            state.stops.moves += 1;
            if let Some(cause) = proposal.stop {
                state.stops.record(cause);
            }
        } else {
            let gain = 2.0 / (tally.iterations as f64 + 2.0).sqrt();
            let is_blocked = proposal.first_error.is_none();
            state.reach = (state.reach * (gain * (BLOCKED - f64::from(is_blocked))).exp()).min(1.0);
            if let Some(error) = proposal.first_error {
                let surplus = (-error).exp().min(1.0) - ACCEPTANCE;
                state.step = (state.step * (gain * surplus).exp()).clamp(1e-9, 2.0);
            }
        }
        tally.log_reaches += state.reach.ln();
        tally.log_steps += state.step.ln();
        blend(&mut state.positions, 1.0, &state.here.z, 1.0);
        blend(&mut state.pulls, 1.0, &state.here.pull, 1.0);
        state.gradients += std::mem::take(&mut self.integrator.gradients);
    }
}

impl Walker for Chain {
    type State = State;

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn step(&mut self) -> Result<()> {
        if self.state.gradients > self.allowance {
            return Err(fault!(
                "the posterior will not converge within the budget: one chain has spent twice its share"
            )
            .hint("its trajectories need very small steps: tighten the priors, or raise `budget`"));
        }
        self.stretch();
        self.move_between_modes()?;
        let region = Self::region_of(&mut self.navigator, &self.geometry, &self.state.here.z)?;
        if self.geometry.gaussians.len() > 1 {
            self.enter_frame(region);
        }
        let pace = self.pace();
        let proposal = self.move_within(region, pace, true)?;
        for _ in 0..(pace.steps / STEPS_FOR_A_HOP).min(MOST_HOPS) {
            let steps = self.state.random.random_range(1..=2);
            self.move_within(region, Pace { steps, ..pace }, false)?;
        }
        self.record(&proposal);
        Ok(())
    }

    fn position(&mut self) -> Result<&[f64]> {
        Ok(&self.state.here.z)
    }

    fn evaluations(&self) -> usize {
        self.state.gradients
    }

    fn stops(&self) -> Stops {
        self.state.stops
    }
}
