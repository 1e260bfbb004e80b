//! The Gaussian posterior of the linear unknowns, given the parameters.

use crate::base::{Result, fault};
use crate::infer::curvature::{Curvature, Work};
use crate::infer::verdict::Cause;
use crate::infer::{Function, Model, Output, Purpose, evaluate, potential};
use crate::simd::{blend, dot};
use crate::sparse::Accuracy;
use std::sync::Arc;

/// Each pass mends the rounding of the one before.
const MOST_PASSES: usize = 6;

/// The square of a pass's change, in posterior sds, after which the next would be lost in the factor's own error.
const SETTLED: f64 = 1e-4;

/// If passes go on changing the mean by this much, the model's own arithmetic cannot resolve the noise.
const UNRESOLVED: f64 = 1e-2;

pub struct Conditional {
    pub mean: Vec<f64>,
    pub curvature: Curvature,
    pub log_likelihood: f64,
}

pub struct Conditioner<'a> {
    pub model: &'a dyn Model,
    /// The entries of `z` that are parameters.
    pub parameters: &'a [usize],
    accuracy: Accuracy,
    potential: Box<dyn Function>,
    residual: Box<dyn Function>,
    /// Lends its ordering to the next.
    last: Option<Arc<Conditional>>,
}

impl<'a> Conditioner<'a> {
    pub fn new(model: &'a dyn Model, parameters: &'a [usize], accuracy: Accuracy) -> Result<Self> {
        let potential = model.function(Output::Potential)?;
        let residual = model.function(Output::Residual)?;
        Ok(Self { model, parameters, accuracy, potential, residual, last: None })
    }

    /// The unknowns with these parameters, and the linear ones at their prior mean.
    pub fn origin(&self, values: &[f64]) -> Vec<f64> {
        let mut z = vec![0.0; self.model.dimension()];
        for (&at, &value) in self.parameters.iter().zip(values) {
            z[at] = value;
        }
        z
    }

    pub fn residuals(&mut self, z: &[f64]) -> Result<Vec<f64>> {
        if self.residual.call(z) { Ok(self.residual.output(0).to_vec()) } else { Err(self.model.diagnose(z)) }
    }

    /// Why `given` fails for these parameters.
    pub fn cause(&mut self, values: &[f64]) -> Cause {
        let origin = self.origin(values);
        evaluate(&mut *self.potential, &origin).err().unwrap_or(Cause::Imprecise)
    }

    fn mean(&mut self, mut mean: Vec<f64>, curvature: &Curvature) -> Result<Vec<f64>> {
        let mut work = Work::default();
        let mut residuals = self.residuals(&mean)?;
        let mut change = f64::INFINITY;
        for _ in 0..MOST_PASSES {
            let mut step: Vec<f64> = mean.iter().map(|value| -value).collect();
            for &at in self.parameters {
                step[at] = 0.0;
            }
            curvature.solve_with(&mut step, &residuals, &mut work);
            blend(&mut mean, 1.0, &step, 1.0);
            let mut before = std::mem::replace(&mut residuals, self.residuals(&mean)?);
            blend(&mut before, 1.0, &residuals, -1.0);
            change = dot(&step, &step) + dot(&before, &before);
            if change < SETTLED {
                break;
            }
        }
        if change < UNRESOLVED {
            return Ok(mean);
        }
        Err(fault!("the noise is below the precision of the predictions, whose rounding errors are as large")
            .hint("check the noise sd and its unit, or subtract a typical value from the readings"))
    }

    pub fn given(&mut self, values: &[f64]) -> Result<Arc<Conditional>> {
        let origin = self.origin(values);
        if !potential(&mut *self.potential, &origin).is_finite() {
            return Err(self.model.diagnose(&origin));
        }
        let like = self.last.as_ref().map(|last| &last.curvature);
        let curvature = Curvature::at(self.model, &origin, Purpose::Conditional(self.accuracy), like)?;
        let mean = self.mean(origin, &curvature)?;
        let penalty = dot(&mean, &mean) - dot(values, values);
        let log_likelihood = -potential(&mut *self.potential, &mean) - (penalty + curvature.log_determinant()) / 2.0;
        Ok(self.last.insert(Arc::new(Conditional { mean, curvature, log_likelihood })).clone())
    }
}
