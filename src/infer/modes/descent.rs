//! The joint posterior as a terrain: L-BFGS, preconditioned by the Gauss-Newton Hessian, which is renewed as it goes.

use super::search::{Effort, Mode, Spot, Survey, Terrain, search};
use crate::base::{Result, fault, interrupt};
use crate::infer::curvature::{Curvature, Work};
use crate::infer::{Function, Model, Output, Purpose, feasible, potential};
use crate::simd::{Random, blend, dot, extent, fill_normal, seeded};

/// The steps that L-BFGS remembers.
const MEMORY: usize = 10;

/// In prior sds, for any one unknown, unless the way goes on falling as steeply.
const LONGEST_STEP: f64 = 4.0;

/// A scout's steps with the curvature of another mode.
const APPROACH_STEPS: usize = 25;

/// Evaluations.
const TIRING: usize = 150_000;

/// A point with minus its log posterior, and the gradient of that.
#[derive(Clone)]
struct Point {
    z: Vec<f64>,
    height: f64,
    gradient: Vec<f64>,
}

/// One step, and the change in the gradient along it.
struct Secant {
    moved: Vec<f64>,
    turned: Vec<f64>,
}

#[derive(Clone, Copy)]
struct Aim<'a> {
    /// The decrease that is not worth another step.
    tolerance: f64,
    /// A height that is low enough.
    enough: f64,
    /// A direction in which not to move.
    across: Option<&'a [f64]>,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    /// Nothing was gained, or could be.
    AtRest,
    Moved,
}

pub struct Descent<'a> {
    model: &'a dyn Model,
    value: Box<dyn Function>,
    gradient: Box<dyn Function>,
    tolerance: f64,
    /// Each renews the curvature.
    rounds: usize,
    pub evaluations: usize,
}

/// `H^-1`, within the plane at right angles to a direction if there is one.
struct Preconditioner<'a> {
    curvature: &'a Curvature,
    work: Work,
    /// The direction, and `H^-1` times it.
    across: Option<(&'a [f64], Vec<f64>)>,
}

impl<'a> Preconditioner<'a> {
    fn new(curvature: &'a Curvature, across: Option<&'a [f64]>) -> Self {
        let mut work = Work::default();
        let across = across.map(|direction| {
            let mut solved = direction.to_vec();
            curvature.solve(&mut solved, &mut work);
            (direction, solved)
        });
        Self { curvature, work, across }
    }

    /// The two loops of L-BFGS. The result points uphill.
    fn direction(&mut self, gradient: &[f64], history: &[Secant]) -> Vec<f64> {
        let mut direction = gradient.to_vec();
        let mut weights = Vec::new();
        for Secant { moved, turned } in history.iter().rev() {
            let weight = dot(moved, &direction) / dot(moved, turned);
            blend(&mut direction, 1.0, turned, -weight);
            weights.push(weight);
        }
        self.curvature.solve(&mut direction, &mut self.work);
        if let Some((across, solved)) = &self.across {
            let excess = dot(across, &direction) / dot(across, solved);
            blend(&mut direction, 1.0, solved, -excess);
        }
        for (Secant { moved, turned }, weight) in history.iter().zip(weights.iter().rev()) {
            let correction = weight - dot(turned, &direction) / dot(moved, turned);
            blend(&mut direction, 1.0, moved, correction);
        }
        direction
    }
}

impl<'a> Descent<'a> {
    pub fn new(model: &'a dyn Model) -> Result<Self> {
        let is_small = model.dimension() <= 1000;
        Ok(Self {
            model,
            value: model.function(Output::Potential)?,
            gradient: model.function(Output::Gradient)?,
            tolerance: if is_small { 1e-3 } else { 0.1 },
            rounds: if is_small { 30 } else { 12 },
            evaluations: 0,
        })
    }

    pub fn survey(&mut self, seed: u64) -> Result<Survey<Curvature>> {
        let start = self.start()?;
        search(self, &start, Effort::for_unknowns(start.len()), seed)
    }

    /// Settles a mode to all the digits that a point estimate shows.
    pub fn polish(&mut self, mode: &Mode<Curvature>) -> Result<Mode<Curvature>> {
        const ROUNDS: usize = 60;
        let aim = Aim { tolerance: 1e-10, enough: f64::NEG_INFINITY, across: None };
        self.sink(&mode.spot.at, aim, ROUNDS, Some(&mode.shape))
    }

    fn point(&mut self, z: Vec<f64>) -> Point {
        self.evaluations += 1;
        let height = potential(&mut *self.gradient, &z) + dot(&z, &z) / 2.0;
        let mut gradient = z.clone();
        blend(&mut gradient, 1.0, self.gradient.output(1), 1.0);
        let height = if dot(&gradient, &gradient).is_finite() { height } else { f64::INFINITY };
        Point { z, height, gradient }
    }

    /// Close to the prior mean, but not on it, where symmetry could hide the way down. Under a vague prior, close is
    /// very close.
    fn start(&mut self) -> Result<Vec<f64>> {
        let mut random = seeded(0);
        let mut offset = vec![0.0; self.model.dimension()];
        let central = self.height(&offset);
        fill_normal(&mut random, &mut offset);
        for scale in [1e-2, 1e-5, 1e-8, 1e-11, 1e-14] {
            let point = self.point(offset.iter().map(|value| scale * value).collect());
            if point.height.is_finite() && point.height < central + 1.0 + 0.1 * central.abs() {
                return Ok(point.z);
            }
        }
        let z = feasible(self.model, |attempt, z| {
            fill_normal(&mut random, z);
            let scale = (0.01 * 2f64.powi(attempt as i32)).min(1.0);
            for value in z {
                *value *= scale;
            }
        })?;
        if self.point(z.clone()).height.is_finite() {
            return Ok(z);
        }
        Err(fault!("the model has no finite gradient near the prior mean")
            .hint("look for a root or a power of something that is zero there"))
    }

    fn moved(&mut self, from: &Point, direction: &[f64], length: f64) -> Point {
        let mut z = from.z.clone();
        blend(&mut z, 1.0, direction, -length);
        self.point(z)
    }

    /// A lower point against `direction`, and the share of the first length that it took.
    fn line_search(&mut self, from: &Point, direction: &[f64], tries: usize) -> Option<(Point, f64)> {
        /// Where this much of the slope is left after a whole step, the curvature was too large.
        const STILL_STEEP: f64 = 0.35;
        let slope = dot(direction, &from.gradient);
        let (low, high) = extent(direction);
        let first = (LONGEST_STEP / high.max(-low)).min(1.0);
        let mut length = first;
        for attempt in 0..tries {
            let mut best = self.moved(from, direction, length);
            if best.height >= from.height - 1e-4 * length * slope {
                length *= if attempt < 4 { 0.5 } else { 0.1 };
                continue;
            }
            if attempt == 0 && dot(direction, &best.gradient) > STILL_STEEP * slope {
                while dot(direction, &best.gradient) > 0.0 {
                    let further = self.moved(from, direction, 3.0 * length);
                    if further.height >= best.height {
                        break;
                    }
                    best = further;
                    length *= 3.0;
                }
            }
            return Some((best, length / first));
        }
        None
    }

    /// Up to `steps` steps with one curvature. If `impatient`, it stops when that proves out of date.
    fn descend(
        &mut self,
        point: &mut Point,
        curvature: &Curvature,
        aim: Aim,
        steps: usize,
        impatient: bool,
    ) -> Result<Ending> {
        const TRIES: usize = 30;
        let mut preconditioner = Preconditioner::new(curvature, aim.across);
        let mut history: Vec<Secant> = Vec::new();
        let start = point.height;
        for step in 0..steps {
            interrupt::check()?;
            let direction = preconditioner.direction(&point.gradient, &history);
            let predicted = dot(&direction, &point.gradient);
            if predicted.is_nan() || predicted <= 0.0 || point.height < aim.enough {
                break;
            }
            // A small predicted decrease proves nothing if the curvature is too large, so the step is still tried.
            let is_slight = predicted < aim.tolerance;
            let tries = if is_slight { 1 } else { TRIES };
            let Some((next, share)) = self.line_search(point, &direction, tries) else { break };
            let Point { z: mut moved, gradient: mut turned, height } = std::mem::replace(point, next);
            let is_outdated = impatient && share < 0.3 && step >= 2;
            if (is_slight && height - point.height < aim.tolerance) || is_outdated {
                break;
            }
            blend(&mut moved, -1.0, &point.z, 1.0);
            blend(&mut turned, -1.0, &point.gradient, 1.0);
            if dot(&moved, &turned) > 0.0 {
                history.drain(..history.len().saturating_sub(MEMORY - 1));
                history.push(Secant { moved, turned });
            }
        }
        Ok(if start - point.height < aim.tolerance { Ending::AtRest } else { Ending::Moved })
    }

    /// Descends until a round with fresh curvature gains nothing.
    fn sink(&mut self, from: &[f64], aim: Aim, rounds: usize, like: Option<&Curvature>) -> Result<Mode<Curvature>> {
        let mut point = self.point(from.to_vec());
        if !point.height.is_finite() {
            return Err(self.model.diagnose(from));
        }
        let purpose = Purpose::Preconditioner(1.0);
        let mut curvature = Curvature::at(self.model, &point.z, purpose, like)?;
        let mut is_settled = false;
        for round in 0..rounds {
            is_settled = self.descend(&mut point, &curvature, aim, 8 + 4 * round, true)? == Ending::AtRest;
            if is_settled || point.height < aim.enough {
                break;
            }
            curvature = Curvature::at(self.model, &point.z, purpose, Some(&curvature))?;
        }
        let log_mass = -point.height - curvature.log_determinant() / 2.0;
        Ok(Mode { spot: Spot { at: point.z, height: point.height }, log_mass, is_settled, shape: curvature })
    }

    fn aim(&self) -> Aim<'static> {
        Aim { tolerance: self.tolerance, enough: f64::NEG_INFINITY, across: None }
    }
}

impl Terrain for Descent<'_> {
    type Shape = Curvature;

    fn height(&mut self, at: &[f64]) -> f64 {
        self.misfit(at) + dot(at, at) / 2.0
    }

    fn misfit(&mut self, at: &[f64]) -> f64 {
        self.evaluations += 1;
        potential(&mut *self.value, at)
    }

    fn approach(&mut self, from: Spot, guide: &Curvature) -> Result<Spot> {
        let mut point = self.point(from.at.clone());
        if !point.height.is_finite() {
            return Ok(from);
        }
        self.descend(&mut point, guide, self.aim(), APPROACH_STEPS, false)?;
        Ok(Spot { at: point.z, height: point.height })
    }

    fn settle(&mut self, from: &[f64]) -> Result<Mode<Curvature>> {
        self.sink(from, self.aim(), self.rounds, None)
    }

    fn relax(&mut self, from: &[f64], across: &[f64], enough: f64) -> Result<Spot> {
        let aim = Aim { enough, across: Some(across), ..self.aim() };
        Ok(self.sink(from, aim, self.rounds, None)?.spot)
    }

    fn is_tired(&self) -> bool {
        self.evaluations > TIRING
    }

    fn scatter(&self, shape: &Curvature, random: &mut Random, offset: &mut [f64]) {
        shape.draw(random, offset, &mut Work::default());
    }
}
