//! Trajectories, whose step is refined where the posterior is stiffer than it was tuned for.
//!
//! A trajectory whose energy error is large is taken again with a third of the step, and so on. The result is a valid
//! proposal if the same rule, run backwards from its end, stops at the same step. So chains enter the necks of funnels
//! and the bends of ridges, where one step for all would be rejected every time and leave their mass out.

use crate::base::Result;
use crate::infer::curvature::{Gaussian, Work};
use crate::infer::verdict::Cause;
use crate::infer::{Function, evaluate};
use crate::simd::{Buffer, blend, dot};
use serde::{Deserialize, Serialize};

/// An energy error beyond this ends a trajectory.
const BLOWN_UP: f64 = 1000.0;

/// An energy error up to this needs no finer step. A tuned chain's have an sd of about a third.
const ACCURATE: f64 = 2.0;

const REFINEMENT: usize = 3;
const FINEST_LEVEL: u32 = 6;
const MOST_STEPS: usize = 16_384;

/// An instability grows over several steps. A failure that follows an energy error below this came at once.
const CALM: f64 = 0.3;

#[derive(Clone, Serialize, Deserialize)]
pub struct Position {
    pub z: Buffer,
    /// Minus the log posterior.
    pub height: f64,
    /// `H^-1` times the gradient of that.
    pub pull: Buffer,
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub steps: usize,
    pub step: f64,
}

impl Pace {
    fn at_level(self, level: u32) -> Self {
        let factor = REFINEMENT.pow(level);
        Self { steps: self.steps * factor, step: self.step / factor as f64 }
    }

    fn is_finest(self, level: u32) -> bool {
        level == FINEST_LEVEL || self.at_level(level + 1).steps > MOST_STEPS
    }
}

/// The step, counted from 1, that a trajectory could not take.
#[derive(Clone, Copy)]
struct Failure {
    step: usize,
    cause: Cause,
}

/// An energy error, or a failure.
type Outcome = std::result::Result<f64, Failure>;

pub struct Proposal {
    /// The energy error to accept by; infinite for a rejection.
    pub error: f64,
    /// The energy error at the tuned step. `None` at an edge of the posterior, which says nothing of the step.
    pub first_error: Option<f64>,
    pub stop: Option<Cause>,
}

enum Choice {
    Level { level: u32, error: f64 },
    Edge(Cause),
    Failed(Cause),
}

/// The Gaussian whose motion is exact, with this thread's buffers for it.
pub struct Frame<'a> {
    pub gaussian: &'a Gaussian,
    pub work: &'a mut Work,
}

pub struct Integrator {
    function: Box<dyn Function>,
    pub there: Position,
    velocity: Buffer,
    /// Since they were last collected.
    pub gradients: usize,
}

/// Whether a level's energy error is as good as it will be. An error that a finer step did not change comes from a
/// jump in the density.
fn is_final(error: f64, coarser: Outcome, is_finest: bool) -> bool {
    let is_unchanged = coarser.is_ok_and(|coarser| (coarser - error).abs() < 0.1 * error.abs());
    error.abs() <= ACCURATE || is_finest || is_unchanged
}

const UNTRIED: Outcome = Err(Failure { step: 0, cause: Cause::Divergent });

impl Integrator {
    pub fn new(function: Box<dyn Function>, dimension: usize) -> Self {
        let zeros = Buffer::zeros(dimension);
        let there = Position { z: zeros.clone(), height: 0.0, pull: zeros.clone() };
        Self { function, there, velocity: zeros, gradients: 0 }
    }

    /// Completes `there` from its `z`.
    pub fn evaluate(&mut self, frame: &mut Frame) -> std::result::Result<(), Cause> {
        let Position { z, height, pull } = &mut self.there;
        self.gradients += 1;
        *height = evaluate(&mut *self.function, z)? + dot(z, z) / 2.0;
        pull.copy_from_slice(self.function.output(1));
        blend(pull, 1.0, z, 1.0);
        frame.gaussian.curvature.solve(pull, frame.work);
        if (*height + dot(pull, pull)).is_finite() { Ok(()) } else { Err(Cause::Divergent) }
    }

    fn kick_and_turn(&mut self, centre: &[f64], kick: f64, angle: f64) {
        let (sin, cos) = angle.sin_cos();
        let forces = self.there.pull.iter().zip(centre);
        for ((z, velocity), (pull, centre)) in self.there.z.iter_mut().zip(&mut *self.velocity).zip(forces) {
            let offset = *z - centre;
            let kicked = *velocity - kick * (pull - offset);
            *z += (cos - 1.0) * offset + sin * kicked;
            *velocity = cos * kicked - sin * offset;
        }
    }

    /// From `start` to `there`.
    fn travel(&mut self, frame: &mut Frame, start: &Start, pace: Pace) -> Result<Outcome> {
        let centre = &frame.gaussian.centre;
        self.there.z.copy_from_slice(&start.position.z);
        self.there.pull.copy_from_slice(&start.position.pull);
        self.velocity.copy_from_slice(start.velocity);
        for step in 1..=pace.steps {
            self.kick_and_turn(centre, if step == 1 { pace.step / 2.0 } else { pace.step }, pace.step);
            if let Err(cause) = self.evaluate(frame) {
                return Ok(Err(Failure { step, cause }));
            }
            if self.there.height > start.energy + BLOWN_UP {
                return Ok(Err(Failure { step, cause: Cause::Divergent }));
            }
        }
        self.kick_and_turn(centre, pace.step / 2.0, 0.0);
        let kinetic = frame.gaussian.curvature.energy(&self.velocity, frame.work)? / 2.0;
        let error = self.there.height + kinetic - start.energy;
        Ok(if error < BLOWN_UP { Ok(error) } else { Err(Failure { step: pace.steps, cause: Cause::Divergent }) })
    }

    /// Whether a trajectory was accurate until just before it failed, as when it meets an edge of the posterior or a
    /// wall too steep to be worth resolving. The finer the steps, the more of them an instability would take to grow.
    fn met_edge(&mut self, frame: &mut Frame, start: &Start, pace: Pace, level: u32, failure: Failure) -> Result<bool> {
        if level == 0 || failure.step < REFINEMENT {
            return Ok(false);
        }
        let steps = failure.step - if level == 1 { 1 } else { 2 };
        let before = self.travel(frame, start, Pace { steps, ..pace.at_level(level) })?;
        Ok(before.is_ok_and(|error| error.abs() < CALM))
    }

    /// Refines the step until the outcome is final. `known` is an outcome that need not be computed, and its level,
    /// past which nothing is tried. Also gives the outcome at the tuned step.
    fn choose(
        &mut self,
        frame: &mut Frame,
        start: &Start,
        pace: Pace,
        known: Option<(u32, f64)>,
    ) -> Result<(Choice, Outcome)> {
        let mut first = UNTRIED;
        let mut coarser = UNTRIED;
        for level in 0..=known.map_or(FINEST_LEVEL, |(level, _)| level) {
            let outcome = match known {
                Some((own, error)) if own == level => Ok(error),
                _ => self.travel(frame, start, pace.at_level(level))?,
            };
            if level == 0 {
                first = outcome;
            }
            match outcome {
                Ok(error) if is_final(error, coarser, pace.is_finest(level)) => {
                    return Ok((Choice::Level { level, error }, first));
                }
                Err(failure) if self.met_edge(frame, start, pace, level, failure)? => {
                    // A cliff in the density, which no finer step would climb.
                    let cause = if failure.cause == Cause::Divergent { Cause::Impossible } else { failure.cause };
                    return Ok((Choice::Edge(cause), first));
                }
                Err(failure) if pace.is_finest(level) => return Ok((Choice::Failed(failure.cause), first)),
                _ => coarser = outcome,
            }
        }
        Ok((Choice::Failed(Cause::Divergent), first))
    }

    /// One trajectory at the tuned step, to `there`. Gives its energy error.
    pub fn propose_plainly(&mut self, frame: &mut Frame, start: &Start, pace: Pace) -> Result<f64> {
        Ok(self.travel(frame, start, pace)?.unwrap_or(f64::INFINITY))
    }

    /// A trajectory at the step that it needs, to `there`.
    pub fn propose(&mut self, frame: &mut Frame, start: &Start, pace: Pace) -> Result<Proposal> {
        let (choice, first) = self.choose(frame, start, pace, None)?;
        let first_error = Some(first.unwrap_or(f64::INFINITY));
        let (level, error) = match choice {
            Choice::Level { level: 0, error } => return Ok(Proposal { error, first_error, stop: None }),
            Choice::Level { level, error } => (level, error),
            Choice::Edge(cause) | Choice::Failed(cause @ Cause::Impossible) => {
                return Ok(Proposal { error: f64::INFINITY, first_error: None, stop: Some(cause) });
            }
            Choice::Failed(cause) => return Ok(Proposal { error: f64::INFINITY, first_error, stop: Some(cause) }),
        };
        let end = self.there.clone();
        let reversed: Vec<f64> = self.velocity.iter().map(|velocity| -velocity).collect();
        let back = Start { position: &end, velocity: &reversed, energy: start.energy + error };
        let (returned, _) = self.choose(frame, &back, pace, Some((level, -error)))?;
        self.there = end;
        let is_reversible = matches!(returned, Choice::Level { level: own, .. } if own == level);
        Ok(Proposal { error: if is_reversible { error } else { f64::INFINITY }, first_error, stop: None })
    }
}

pub struct Start<'a> {
    pub position: &'a Position,
    pub velocity: &'a [f64],
    /// The height plus the kinetic energy.
    pub energy: f64,
}
