//! Minimisers: preconditioned L-BFGS for the joint mode, and Newton's method on differences for a few parameters.

use super::curvature::{Curvature, Work};
use super::{Function, Model, Output, Purpose, feasible, potential};
use crate::base::{Result, fault, interrupt};
use crate::simd::{blend, dot, fill_normal, seeded};
use faer::{Col, Mat, Side};

/// A point with its negative log posterior and the gradient of that.
#[derive(Clone)]
pub struct Point {
    pub z: Vec<f64>,
    pub value: f64,
    gradient: Vec<f64>,
}

pub struct Descent {
    function: Box<dyn Function>,
    pub evaluations: usize,
}

impl Descent {
    pub fn new(model: &dyn Model) -> Result<Self> {
        Ok(Self { function: model.function(Output::Gradient)?, evaluations: 0 })
    }

    pub fn point(&mut self, z: Vec<f64>) -> Point {
        self.evaluations += 1;
        let (value, mut gradient) = (potential(&mut *self.function, &z) + dot(&z, &z) / 2.0, z.clone());
        blend(&mut gradient, 1.0, self.function.output(1), 1.0);
        Point { value: if dot(&gradient, &gradient).is_finite() { value } else { f64::INFINITY }, z, gradient }
    }

    /// Up to `steps` steps, stopping early if `impatient` and the curvature proves out of date. Returns the
    /// decrease that was last predicted, or zero if rounding leaves no way down.
    pub fn descend(
        &mut self,
        point: &mut Point,
        curvature: &Curvature,
        steps: usize,
        tolerance: f64,
        impatient: bool,
    ) -> Result<f64> {
        let (mut history, mut work) = (Vec::<[Vec<f64>; 2]>::new(), Work::default());
        let mut predicted = f64::INFINITY;
        for step in 0..steps {
            interrupt::check()?;
            let (mut direction, mut weights) = (point.gradient.clone(), Vec::new());
            for [moved, turned] in history.iter().rev() {
                weights.push(dot(moved, &direction) / dot(moved, turned));
                blend(&mut direction, 1.0, turned, -weights[weights.len() - 1]);
            }
            curvature.solve(&mut direction, &mut work);
            for ([moved, turned], weight) in history.iter().zip(weights.iter().rev()) {
                let correction = weight - dot(turned, &direction) / dot(moved, turned);
                blend(&mut direction, 1.0, moved, correction);
            }
            predicted = dot(&direction, &point.gradient);
            if predicted < tolerance {
                break;
            }
            // No unknown moves by more than a few prior sd at once.
            let (low, high) = crate::simd::extent(&direction);
            let longest = (4.0 / high.max(-low)).min(1.0);
            let found = (0..40).map(|halvings| longest * 0.5f64.powi(halvings)).find_map(|length| {
                let mut z = point.z.clone();
                blend(&mut z, 1.0, &direction, -length);
                Some((self.point(z), length)).filter(|(next, _)| next.value < point.value - 1e-4 * length * predicted)
            });
            let Some((next, length)) = found else { return Ok(if step == 0 { 0.0 } else { predicted }) };
            let Point { z: mut moved, gradient: mut turned, .. } = std::mem::replace(point, next);
            blend(&mut moved, -1.0, &point.z, 1.0);
            blend(&mut turned, -1.0, &point.gradient, 1.0);
            if dot(&moved, &turned) > 0.0 {
                history.drain(..history.len().saturating_sub(9));
                history.push([moved, turned]);
            }
            if impatient && length < 0.3 * longest && step >= 2 {
                break;
            }
        }
        Ok(predicted)
    }

    /// Descends to a mode, renewing the curvature as it goes. Tells whether the tolerance was met.
    pub fn settle(
        &mut self,
        model: &dyn Model,
        point: &mut Point,
        tolerance: f64,
        rounds: usize,
    ) -> Result<(Curvature, bool)> {
        let mut curvature = Curvature::at(model, &point.z, Purpose::Preconditioner(1.0), None)?;
        for round in 0..rounds {
            let before = self.evaluations;
            let settled = self.descend(point, &curvature, 8 + 4 * round, tolerance, true)? < tolerance;
            if self.evaluations > before {
                curvature = Curvature::at(model, &point.z, Purpose::Preconditioner(1.0), Some(&curvature))?;
            }
            if settled {
                return Ok((curvature, true));
            }
        }
        Ok((curvature, false))
    }

    pub fn are_apart(&mut self, a: &Point, b: &Point) -> bool {
        are_apart(|z| self.point(z.to_vec()).value, (&a.z, a.value), (&b.z, b.value))
    }

    /// Close to the prior mean, but not on it, where symmetry could hide the way down.
    pub fn start(&mut self, model: &dyn Model) -> Result<Point> {
        let mut random = seeded(0);
        let z = feasible(model, |attempt, z| {
            fill_normal(&mut random, z);
            z.iter_mut().for_each(|value| *value *= (0.01 * 2f64.powi(attempt as i32)).min(1.0));
        })?;
        match self.point(z) {
            point if point.value.is_finite() => Ok(point),
            _ => Err(fault!("the model has no finite gradient near the prior mean")
                .hint("look for a root or a power of something that is zero there")),
        }
    }
}

/// Whether the way between two points, given with their values, rises above both.
pub fn are_apart(mut function: impl FnMut(&[f64]) -> f64, a: (&[f64], f64), b: (&[f64], f64)) -> bool {
    [0.5, 0.2, 0.8].into_iter().any(|share| {
        let mut between = a.0.to_vec();
        blend(&mut between, 1.0 - share, b.0, share);
        function(&between) > a.1.max(b.1) + 1.0
    })
}

/// A mode this far below the best, in log density, holds no mass.
pub const NEGLIGIBLE: f64 = 10.0;

pub struct Minimum {
    pub at: Vec<f64>,
    pub value: f64,
    /// `R`, where `R R'` is the inverse Hessian.
    pub root: Mat<f64>,
}

/// The minima of a function of a few standard normal numbers, the lowest first. Besides `start`, it searches from the
/// best of some draws, where a ridge parts them from the minima so far.
pub fn minima(mut function: impl FnMut(&[f64]) -> f64, start: &[f64]) -> Result<Vec<Minimum>> {
    let (mut found, mut random) = (vec![minimise_few(&mut function, start)?], seeded(1));
    let scout = |_| {
        let mut at = start.to_vec();
        fill_normal(&mut random, &mut at);
        (function(&at), at)
    };
    let mut scouts: Vec<(f64, Vec<f64>)> = (0..96).map(scout).filter(|(value, _)| value.is_finite()).collect();
    scouts.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut searches = 0;
    for (value, at) in scouts.iter().take(24) {
        let is_new = |found: &[Minimum], at: &[f64], value: f64, function: &mut dyn FnMut(&[f64]) -> f64| {
            found.iter().all(|known| {
                value < known.value - 1.0 || are_apart(&mut *function, (at, value), (&known.at, known.value))
            })
        };
        if searches < 6 && is_new(&found, at, *value, &mut function) {
            searches += 1;
            let further = minimise_few(&mut function, at).ok();
            found.extend(further.filter(|further| is_new(&found, &further.at, further.value, &mut function)));
        }
    }
    interrupt::check()?;
    found.sort_by(|a, b| a.value.total_cmp(&b.value));
    found.truncate(found.partition_point(|minimum| minimum.value < found[0].value + NEGLIGIBLE));
    Ok(found)
}

/// A minimum of a smooth function of a few numbers of order one.
fn minimise_few(mut function: impl FnMut(&[f64]) -> f64, start: &[f64]) -> Result<Minimum> {
    let size = start.len();
    let mut at = |x: &Col<f64>| function(&x.iter().copied().collect::<Vec<_>>());
    let (mut x, mut root) = (Col::from_fn(size, |k| start[k]), Mat::<f64>::identity(size, size) * faer::Scale(0.1));
    let mut value = at(&x);
    for _ in 0..200 {
        interrupt::check()?;
        // Differences are taken along the current axes of the posterior, so their scale is always right.
        const STEP: f64 = 0.02;
        let sides: Vec<[f64; 2]> =
            (0..size).map(|k| [STEP, -STEP].map(|step| at(&(&x + step * root.col(k))))).collect();
        let gradient = Col::from_fn(size, |k| (sides[k][0] - sides[k][1]) / (2.0 * STEP));
        let hessian = Mat::from_fn(size, size, |i, j| match i.cmp(&j) {
            std::cmp::Ordering::Equal => (sides[i][0] + sides[i][1] - 2.0 * value) / (STEP * STEP),
            std::cmp::Ordering::Greater => {
                (at(&(&x + STEP * (root.col(i) + root.col(j)))) - sides[i][0] - sides[j][0] + value) / (STEP * STEP)
            }
            std::cmp::Ordering::Less => 0.0,
        });
        let Some(eigen) = hessian.is_all_finite().then(|| hessian.self_adjoint_eigen(Side::Lower).ok()).flatten()
        else {
            root *= faer::Scale(0.25);
            continue;
        };
        let axes = Mat::from_fn(size, size, |i, k| eigen.U()[(i, k)] / eigen.S()[k].abs().max(0.01).sqrt());
        let whitened = axes.transpose() * gradient;
        root = root * &axes;
        root.col_iter_mut().for_each(|mut axis| axis *= faer::Scale((3.0 / axis.norm_l2()).min(1.0)));
        let direction = &root * &whitened;
        let longest = (2.0 / direction.norm_max()).min(1.0);
        let lower = (0..20)
            .map(|halvings| &x - longest * 0.5f64.powi(halvings) * &direction)
            .find_map(|x| Some((at(&x), x)).filter(|next| next.0 < value));
        let gained = lower.map_or(0.0, |(lowered, there)| {
            x = there;
            std::mem::replace(&mut value, lowered) - lowered
        });
        if gained < 1e-7 {
            return Ok(Minimum { at: x.iter().copied().collect(), value, root });
        }
    }
    Err(fault!("no maximum was found in 200 steps").hint("the data may not determine every parameter"))
}
