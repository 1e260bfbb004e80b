//! Leave-one-out predictions, from one fit. With residual `r` and leverage `l` in units of the noise, a reading's
//! error given the others is `r / (1 - l)`, with variance `1 / (1 - l)`.

use super::conditional::Conditioner;
use crate::base::{Result, interrupt};
use crate::infer::{Function, Model};
use crate::sparse::Accuracy;
use crate::stats::special::{normal_cdf, normal_density};
use std::f64::consts::{PI, SQRT_2, TAU};

/// One reading predicted from all the others, in the data's units.
#[derive(Clone, Copy)]
pub struct LeftOut {
    /// Reading minus prediction.
    pub error: f64,
    pub sd: f64,
    pub log_density: f64,
    pub crps: f64,
}

impl LeftOut {
    fn normal(error: f64, sd: f64) -> Self {
        let score = error / sd;
        let log_density = -0.5 * score * score - (sd * TAU.sqrt()).ln();
        let crps = sd * (score * (2.0 * normal_cdf(score) - 1.0) + 2.0 * normal_density(score) - 1.0 / PI.sqrt());
        Self { error, sd, log_density, crps }
    }

    /// For a lognormal reading, from the prediction of its logarithm.
    pub fn exponentiated(&self, reading: f64) -> Self {
        let score = self.error / self.sd;
        let variance = self.sd * self.sd;
        let mean = reading * (variance / 2.0 - self.error).exp();
        let below = normal_cdf(score - self.sd) - normal_cdf(-self.sd / SQRT_2);
        Self {
            error: reading - mean,
            sd: mean * variance.exp_m1().sqrt(),
            log_density: self.log_density - reading.ln(),
            crps: reading * (2.0 * normal_cdf(score) - 1.0) - 2.0 * mean * below,
        }
    }

    /// The predictions under several values of the parameters, with the weights that remove the reading's own
    /// influence on those.
    fn mixed(each: &[Self]) -> Self {
        let least = each.iter().map(|one| one.log_density).fold(f64::INFINITY, f64::min);
        let weighted = |figure: &dyn Fn(&Self) -> f64| {
            each.iter().map(|one| (least - one.log_density).exp() * figure(one)).sum::<f64>()
        };
        let total = weighted(&|_| 1.0);
        let error = weighted(&|one| one.error) / total;
        let variance = weighted(&|one| one.sd * one.sd + (one.error - error).powi(2)) / total;
        Self { log_density: least - (total / each.len() as f64).ln(), ..Self::normal(error, variance.sqrt()) }
    }
}

/// Mixed over the parameter values in `points`. `noise` gives the readings' sd.
pub fn leave_one_out(
    model: &dyn Model,
    parameters: &[usize],
    points: &[Vec<f64>],
    noise: &mut dyn Function,
) -> Result<Vec<LeftOut>> {
    let accuracy = if parameters.is_empty() { Accuracy::SIX_DIGITS } else { Accuracy::FOR_SAMPLING };
    let mut conditioner = Conditioner::new(model, parameters, accuracy)?;
    let mut by_reading = vec![Vec::new(); noise.output(0).len()];
    for values in points {
        interrupt::check()?;
        let origin = conditioner.origin(values);
        let data = conditioner.residuals(&origin)?;
        let found = conditioner.given(values)?.curvature.left_out(&data)?;
        noise.call(&origin);
        for (at, (each, noise)) in by_reading.iter_mut().zip(noise.output(0)).enumerate() {
            let complement = found.complements[at];
            each.push(LeftOut::normal(noise * found.residuals[at] / complement, noise / complement.sqrt()));
        }
    }
    Ok(by_reading.iter().map(|each| LeftOut::mixed(each)).collect())
}
