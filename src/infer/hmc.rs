//! Hamiltonian Monte Carlo with the Gauss-Newton Hessian as mass matrix. The Gaussian part of the dynamics is a
//! rotation, taken exactly; only the departure from it is integrated, so the step size does not shrink with the mesh.

use super::chain::Walker;
use super::converge::{Run, worst};
use super::curvature::{Curvature, Work};
use super::modes::{self, Modes};
use super::{Context, Figures, Fit, Function, Goal, Model, Output, Purpose, potential};
use crate::base::Result;
use crate::base::hash::substream;
use crate::simd::{Buffer, Random, blend, dot, seeded};
use crate::stats::convergence::Convergence;
use rand::RngExt;

use serde::{Deserialize, Serialize};
use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

const MOST_STEPS: f64 = 512.0;
/// An energy error beyond this is a divergence.
const DIVERGENT: f64 = 1000.0;
const ACCEPTANCE: f64 = 0.86;
const LEAST_WEIGHT: f64 = 1e-5;

/// What the chains share. It changes only between legs of warm-up.
struct Geometry {
    centre: Buffer,
    curvature: Curvature,
    motion: Motion,
    /// Empty unless there are several.
    modes: Vec<Vec<f64>>,
}

#[derive(Clone, Copy, PartialEq)]
struct Motion {
    /// Of the data in the mass matrix. Along a curved ridge the informed directions range far more widely than the
    /// Hessian says, and its full mass would hold them back. The curve limits the step already, so less mass is cheap.
    weight: f64,

    duration: f64,
}

impl Motion {
    /// A quarter turn decorrelates a Gaussian. A little more makes up for the proposals that are rejected.
    const GAUSSIAN: Self = Self { weight: 1.0, duration: 1.25 * FRAC_PI_2 };
}

#[derive(Clone, Serialize, Deserialize)]
struct Position {
    z: Buffer,
    value: f64,
    /// `H^-1` times the gradient of the negative log posterior.
    pull: Buffer,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Tally {
    iterations: usize,
    acceptance: f64,
    divergences: usize,
    log_steps: f64,
}

#[derive(Serialize, Deserialize)]
struct State {
    here: Position,
    step: f64,
    tally: Tally,
    gradients: usize,
    /// Sums of `z - pull`, whose mean is the posterior mean with far less noise than the mean of `z` has.
    centres: Buffer,
    random: Random,
}

struct Chain {
    geometry: Arc<Geometry>,
    /// The step adapts during warm-up.
    steering: bool,
    function: Box<dyn Function>,
    work: Work,
    there: Position,
    velocity: Buffer,
    state: State,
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

    fn adopt(&mut self, geometry: &Arc<Geometry>) {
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

fn start_chains(model: &dyn Model, context: Context, count: usize) -> Result<Vec<Chain>> {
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

fn reset(run: &mut Run<Chain>, steering: bool) {
    for chain in &mut run.walkers {
        (chain.steering, chain.state.tally) = (steering, Tally::default());
        chain.state.centres.fill(0.0);
    }
}

fn total(run: &Run<Chain>, figure: impl Fn(&Tally) -> f64) -> f64 {
    run.walkers.iter().map(|chain| figure(&chain.state.tally)).sum()
}

fn average(run: &Run<Chain>, figure: impl Fn(&Tally) -> f64) -> f64 {
    total(run, figure) / total(run, |tally| tally.iterations as f64)
}

fn tune_step(run: &mut Run<Chain>, iterations: usize) -> Result<f64> {
    reset(run, true);
    run.advance(iterations, 0)?;
    let step = average(run, |tally| tally.log_steps).exp();
    run.walkers.iter_mut().for_each(|chain| chain.state.step = step);
    Ok(step)
}

/// Centres the Gaussian on the mean of the last leg, takes its curvature there, and tunes the step to it.
fn retune(run: &mut Run<Chain>, motion: Motion) -> Result<f64> {
    let (mut centre, iterations) = (Buffer::zeros(run.model.dimension()), total(run, |tally| tally.iterations as f64));
    run.walkers.iter().for_each(|chain| blend(&mut centre, 1.0, &chain.state.centres, 1.0 / iterations));
    let old = run.walkers[0].geometry.clone();
    // The mean of several modes lies between them.
    let centre = if old.modes.is_empty() { centre } else { old.centre.clone() };
    // The mean of a curved posterior may lie where the model fails; then the old geometry stays.
    if let Ok(curvature) =
        Curvature::at(run.model, &centre, Purpose::Preconditioner(motion.weight), Some(&old.curvature))
    {
        let geometry = Arc::new(Geometry { centre, curvature, motion, modes: old.modes.clone() });
        run.walkers.iter_mut().for_each(|chain| chain.adopt(&geometry));
    }
    tune_step(run, 33)
}

/// The step that a Gaussian posterior would allow if the mass matrix gave the data a tiny weight, over its root.
fn gaussian_step(run: &Run<Chain>) -> Result<f64> {
    let informed = run.walkers[0].geometry.curvature.informed_directions(run.model.dimension())?;
    Ok(1.35 / informed.max(1.0).powf(0.25))
}

/// Runs to the goal, unless the chains mix so badly that it is better to tune them again.
fn attempt(run: &mut Run<Chain>, goal: &Goal, may_give_up: bool) -> Result<Option<Vec<Convergence>>> {
    const PILOT: usize = 100;
    reset(run, false);
    run.advance(PILOT, PILOT)?;
    let mut known = run.assess()?;
    loop {
        let (Convergence { bulk, tail, .. }, iterations) = (worst(&known), total(run, |tally| tally.iterations as f64));
        // The tails of a pilot run are too short to judge.
        let ess = if run.draws.count() > PILOT * goal.chains { bulk.min(tail) } else { bulk };
        let is_poor = ess < 0.09 * iterations || diverges(run);
        if is_poor && may_give_up && ess < goal.ess.max(400.0) / 2.0 && spent(run) < goal.budget / 4 {
            return Ok(None);
        }
        if run.extend(goal, |chain| chain.state.gradients, &mut known)? {
            return Ok(Some(known));
        }
    }
}

fn spent(run: &Run<Chain>) -> usize {
    run.walkers.iter().map(|chain| chain.state.gradients).sum()
}

fn diverges(run: &Run<Chain>) -> bool {
    average(run, |tally| tally.divergences as f64) > 0.01
}

pub fn run(model: &dyn Model, goal: &Goal, context: Context) -> Result<Fit> {
    let (mut run, mut motion) =
        (Run::new(model, context, start_chains(model, context, goal.chains)?), Motion::GAUSSIAN);
    tune_step(&mut run, 20)?;
    let mut step = retune(&mut run, motion)?;
    // A step far below a Gaussian's shows a curved ridge. The power is fitted to trials on such posteriors.
    let limit = gaussian_step(&run)?;
    if step < 0.75 * limit.min(0.6) {
        motion = Motion { weight: (step / limit).powi(3).max(LEAST_WEIGHT), duration: FRAC_PI_2 };
        step = retune(&mut run, motion)?;
    }
    let mut attempts = 0;
    let convergence = loop {
        attempts += 1;
        if let Some(convergence) = attempt(&mut run, goal, attempts < 5)? {
            break convergence;
        }
        // Once the weight is what limits the step, a lower one buys no more than a longer path does.
        if motion.weight > LEAST_WEIGHT
            && (motion.weight == 1.0 || diverges(&run) || step < 0.8 * limit * motion.weight.sqrt())
        {
            motion.weight /= 4.0;
        } else {
            motion.duration *= 2.0;
        }
        run.discard();
        step = retune(&mut run, motion)?;
    };
    let figures = Figures {
        acceptance: Some(average(&run, |tally| tally.acceptance)),
        divergences: Some(total(&run, |tally| tally.divergences as f64) as usize),
        evaluations: Some(spent(&run)),
        ..Figures::default()
    };
    Ok(Fit { draws: Some(run.draws), gaussian: None, convergence, figures })
}
