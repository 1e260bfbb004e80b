//! Linear-Gaussian models in closed form. Where a few parameters enter otherwise, the rest is integrated out and
//! only they are sampled.

mod leave_one_out;
mod proposal;
mod sampler;

pub use leave_one_out::{LeftOut, leave_one_out};
pub use sampler::sample;

use crate::base::Result;
use crate::infer::curvature::{Curvature, Work};
use crate::infer::optimise::{Minimum, minima};
use crate::infer::{Figures, Fit, Function, Gaussian, Model, Output, Purpose, feasible, potential};
use crate::simd::{blend, dot, fill_normal, seeded};
use std::sync::Arc;

/// The posterior of the linear unknowns, given the parameters.
struct Conditional {
    mean: Vec<f64>,
    curvature: Curvature,
    log_likelihood: f64,
}

struct Conditioner<'a> {
    model: &'a dyn Model,
    /// The entries of `z` that are parameters.
    parameters: &'a [usize],
    potential: Box<dyn Function>,
    residual: Box<dyn Function>,
    /// Lends its ordering to the next.
    last: Option<Arc<Conditional>>,
}

impl<'a> Conditioner<'a> {
    fn new(model: &'a dyn Model, parameters: &'a [usize]) -> Result<Self> {
        Ok(Self {
            model,
            parameters,
            potential: model.function(Output::Potential)?,
            residual: model.function(Output::Residual)?,
            last: None,
        })
    }

    fn given(&mut self, values: &[f64]) -> Result<Arc<Conditional>> {
        let mut mean = vec![0.0; self.model.dimension()];
        self.parameters.iter().zip(values).for_each(|(&at, &value)| mean[at] = value);
        if !potential(&mut *self.potential, &mean).is_finite() {
            return Err(self.model.diagnose(&mean));
        }
        let like = self.last.as_ref().map(|last| &last.curvature);
        let curvature = Curvature::at(self.model, &mean, Purpose::Conditional, like)?;
        // The second pass mends the rounding of the first.
        for _ in 0..2 {
            let mut step: Vec<f64> = mean.iter().map(|value| -value).collect();
            self.parameters.iter().for_each(|&at| step[at] = 0.0);
            self.residual.call(&mean);
            curvature.solve_with(&mut step, self.residual.output(0), &mut Work::default());
            blend(&mut mean, 1.0, &step, 1.0);
        }
        let penalty = dot(&mean, &mean) - dot(values, values);
        let log_likelihood = -potential(&mut *self.potential, &mean) - (penalty + curvature.log_determinant()) / 2.0;
        Ok(self.last.insert(Arc::new(Conditional { mean, curvature, log_likelihood })).clone())
    }

    /// Minus the log-likelihood, plus `weight` times the prior's penalty.
    fn objective(&mut self, values: &[f64], weight: f64) -> f64 {
        self.given(values).map_or(f64::INFINITY, |given| weight * dot(values, values) / 2.0 - given.log_likelihood)
    }

    fn optima(&mut self, weight: f64) -> Result<Vec<Minimum>> {
        let mut random = seeded(0);
        let start =
            feasible(self.model, |attempt, z| fill_normal(&mut random, if attempt == 0 { &mut [] } else { z }))?;
        let start: Vec<f64> = self.parameters.iter().map(|&at| start[at]).collect();
        self.given(&start)?;
        minima(|values| self.objective(values, weight), &start)
    }
}

/// The unknowns at the parameters of greatest likelihood, and that log-likelihood.
pub fn maximum_likelihood(model: &dyn Model, parameters: &[usize]) -> Result<(Vec<f64>, f64)> {
    let mut conditioner = Conditioner::new(model, parameters)?;
    let values = if parameters.is_empty() { Vec::new() } else { conditioner.optima(0.0)?.swap_remove(0).at };
    let given = conditioner.given(&values)?;
    Ok((given.mean.clone(), given.log_likelihood))
}

pub fn closed_form(model: &dyn Model) -> Result<Fit> {
    let given = Conditioner::new(model, &[])?.given(&[])?;
    let Conditional { mean, curvature, log_likelihood } = Arc::into_inner(given).expect("the conditioner is gone");

    let figures = Figures { centre: Some(mean.clone()), log_evidence: Some(log_likelihood), ..Figures::default() };
    Ok(Fit { gaussian: Some(Gaussian { centre: mean, curvature }), figures, ..Fit::default() })
}
