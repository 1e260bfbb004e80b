//! One chain: its trajectories, and its leaps between modes.

use crate::base::Result;
use crate::base::hash::substream;
use crate::infer::chain::Walker;
use crate::infer::curvature::{Curvature, Work};
use crate::infer::modes::{self, Modes};
use crate::infer::{Context, Function, Model, Output, potential};
use crate::simd::{Buffer, Random, blend, dot, seeded};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

const MOST_STEPS: f64 = 512.0;
/// An energy error beyond this is a divergence.
const DIVERGENT: f64 = 1000.0;
const ACCEPTANCE: f64 = 0.86;

/// What the chains share. It changes only between legs of warm-up.
pub struct Geometry {
    pub centre: Buffer,
    pub curvature: Curvature,
    pub motion: Motion,
    /// Empty unless there are several.
    pub modes: Vec<Vec<f64>>,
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

#[derive(Clone, Serialize, Deserialize)]
struct Position {
    z: Buffer,
    value: f64,
    /// `H^-1` times the gradient of the negative log posterior.
    pull: Buffer,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub iterations: usize,
    pub acceptance: f64,
    pub divergences: usize,
    pub log_steps: f64,
}

#[derive(Serialize, Deserialize)]
pub struct State {
    here: Position,
    pub step: f64,
    pub tally: Tally,
    pub gradients: usize,
    /// Sums of `z - pull`, whose mean is the posterior mean with far less noise than the mean of `z` has.
    pub centres: Buffer,
    random: Random,
}

pub struct Chain {
    pub geometry: Arc<Geometry>,
    /// The step adapts during warm-up.
    pub steering: bool,
    function: Box<dyn Function>,
    work: Work,
    there: Position,
    velocity: Buffer,
    pub state: State,
}

impl Chain {
    /// Tells whether the model could be evaluated `there`.
    fn evaluate(&mut self) -> bool {
        let Position { z, value, pull } = &mut self.there;
        self.state.gradients += 1;
        *value = potential(&mut *self.function, z) + dot(z, z) / 2.0;
        pull.copy_from_slice(self.function.output(1));
        blend(pull, 1.0, z, 1.0);
        self.geometry.curvature.solve(pull, &mut self.work);
        (*value + dot(pull, pull)).is_finite()
    }

    /// Moves the chain to `z`, if the model can be evaluated there.
    fn settle_at(&mut self, z: &[f64]) -> bool {
        self.there.z.copy_from_slice(z);
        let finite = self.evaluate();
        if finite {
            self.state.here.clone_from(&self.there);
        }
        finite
    }

    pub fn adopt(&mut self, geometry: &Arc<Geometry>) {
        (self.geometry, self.work) = (geometry.clone(), Work::default());
        self.settle_at(&self.state.here.z.clone());
    }

    /// The energy error of a trajectory from `here`, which ends in `there`.
    fn travel(&mut self, steps: usize, step: f64) -> Result<f64> {
        let geometry = self.geometry.clone();
        geometry.curvature.draw(&mut self.state.random, &mut self.velocity, &mut self.work);
        let start = self.state.here.value + geometry.curvature.energy(&self.velocity, &mut self.work)? / 2.0;
        self.there.z.copy_from_slice(&self.state.here.z);
        self.there.pull.copy_from_slice(&self.state.here.pull);
        for index in 0..steps {
            self.kick_and_turn(if index == 0 { step / 2.0 } else { step }, step);
            if !self.evaluate() || self.there.value > start + DIVERGENT {
                return Ok(f64::INFINITY);
            }
        }
        self.kick_and_turn(step / 2.0, 0.0);
        let error = self.there.value + geometry.curvature.energy(&self.velocity, &mut self.work)? / 2.0 - start;
        Ok(if error.is_nan() { f64::INFINITY } else { error })
    }

    /// Proposes to move by the difference of two modes, which no trajectory would.
    fn leap(&mut self) {
        let (modes, random) = (&self.geometry.modes, &mut self.state.random);
        let from = random.random_range(0..modes.len());
        let to = (from + random.random_range(1..modes.len())) % modes.len();
        self.there.z.copy_from_slice(&self.state.here.z);
        blend(&mut self.there.z, 1.0, &modes[to], 1.0);
        blend(&mut self.there.z, 1.0, &modes[from], -1.0);
        if self.evaluate() && self.state.random.random::<f64>().ln() < self.state.here.value - self.there.value {
            std::mem::swap(&mut self.state.here, &mut self.there);
        }
    }

    fn kick_and_turn(&mut self, kick: f64, angle: f64) {
        let (sin, cos) = angle.sin_cos();
        let forces = self.there.pull.iter().zip(&*self.geometry.centre);
        for ((z, velocity), (pull, centre)) in self.there.z.iter_mut().zip(&mut *self.velocity).zip(forces) {
            let offset = *z - centre;
            let kicked = *velocity - kick * (pull - offset);
            (*z, *velocity) = (*z + (cos - 1.0) * offset + sin * kicked, cos * kicked - sin * offset);
        }
    }
}

impl Walker for Chain {
    type State = State;

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn step(&mut self) -> Result<()> {
        (1..self.geometry.modes.len()).for_each(|_| self.leap());
        // Random lengths keep any direction from turning full circle every time.
        let spread = if self.geometry.motion == Motion::GAUSSIAN { 0.15 } else { 0.6 };
        let duration = self.geometry.motion.duration * (1.0 + spread * self.state.random.random_range(-1.0..1.0));
        // Now and then a much smaller step lets a chain out of a region that is stiffer than the rest.
        let wanted = self.state.step * if self.state.random.random::<f64>() < 0.05 { 0.4 } else { 1.0 };
        let steps = (duration / wanted + self.state.random.random::<f64>()).floor().clamp(1.0, MOST_STEPS);
        let error = self.travel(steps as usize, if steps == MOST_STEPS { wanted } else { duration / steps })?;

        let (state, acceptance) = (&mut self.state, (-error).exp().min(1.0));
        if state.random.random::<f64>() < acceptance {
            std::mem::swap(&mut state.here, &mut self.there);
        }
        let tally = &mut state.tally;
        (tally.iterations, tally.acceptance) = (tally.iterations + 1, tally.acceptance + acceptance);
        tally.divergences += usize::from(error > DIVERGENT);
        if self.steering {
            state.step = (state.step
                * ((acceptance - ACCEPTANCE) * 2.0 / (tally.iterations as f64 + 2.0).sqrt()).exp())
            .clamp(1e-9, 2.0);
        }
        tally.log_steps += state.step.ln();
        blend(&mut state.centres, 1.0, &state.here.z, 1.0);
        blend(&mut state.centres, 1.0, &state.here.pull, -1.0);
        Ok(())
    }

    fn position(&mut self) -> Result<&[f64]> {
        Ok(&self.state.here.z)
    }
}

pub fn start_chains(model: &dyn Model, context: Context, count: usize) -> Result<Vec<Chain>> {
    let Modes { points: modes, curvature, evaluations } = modes::search(model, context.seed)?;
    let leaps = modes.iter().map(|mode| mode.z.clone()).filter(|_| modes.len() > 1).collect();
    let geometry =
        Arc::new(Geometry { centre: Buffer::from(&modes[0].z[..]), curvature, motion: Motion::GAUSSIAN, modes: leaps });
    let start = |number: usize| {
        let (random, gradients) = (seeded(substream(context.seed, ("hmc", number))), evaluations / count);
        let (zeros, function) = (Buffer::zeros(model.dimension()), model.function(Output::Gradient)?);
        let here = Position { z: zeros.clone(), value: 0.0, pull: zeros.clone() };
        let state =
            State { here: here.clone(), step: 0.5, tally: Tally::default(), gradients, centres: zeros.clone(), random };
        let mut chain = Chain {
            geometry: geometry.clone(),
            steering: false,
            function,
            work: Work::default(),
            there: here,
            velocity: zeros,
            state,
        };
        // The offset from a mode shrinks until the energy is a typical draw's.
        let mode = &modes[number % modes.len()];
        let mut offset = vec![0.0; model.dimension()];
        geometry.curvature.draw(&mut chain.state.random, &mut offset, &mut chain.work);
        let typical = mode.value + 0.5 * offset.len() as f64 + 10.0 * (offset.len() as f64).sqrt();
        for share in [1.0, 0.7, 0.5, 0.25, 0.1, 0.0] {
            let z: Vec<f64> = mode.z.iter().zip(&offset).map(|(mode, offset)| mode + share * offset).collect();
            if chain.settle_at(&z) && chain.state.here.value < typical {
                break;
            }
        }
        Ok(chain)
    };
    (0..count).map(start).collect()
}
