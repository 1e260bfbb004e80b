//! Hamiltonian Monte Carlo with the Gauss-Newton Hessian as mass matrix. The Gaussian part of the dynamics is a
//! rotation, taken exactly; only the departure from it is integrated, so the step size does not shrink with the mesh.
//! This file tunes the chains.

mod dynamics;

use crate::base::Result;
use crate::infer::converge::{Run, worst};
use crate::infer::curvature::Curvature;
use crate::infer::{Context, Figures, Fit, Goal, Model, Purpose};
use crate::simd::{Buffer, blend};
use crate::stats::convergence::Convergence;
use dynamics::{Chain, Geometry, Motion, Tally, start_chains};
use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

const LEAST_WEIGHT: f64 = 1e-5;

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
