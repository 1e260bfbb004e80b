//! Leave-one-out predictions, from one fit.

use super::Conditioner;
use crate::base::{Result, fault, interrupt};
use crate::infer::{Function, Model};
use crate::stats::special::{normal_cdf, normal_density};

/// One reading predicted from all the others, in the data's units.
#[derive(Clone, Copy)]
pub struct LeftOut {
    /// Reading minus prediction.
    pub error: f64,
    pub sd: f64,
    pub log_density: f64,
}

impl LeftOut {
    pub fn crps(&self) -> f64 {
        let score = self.error / self.sd;
        self.sd
            * (score * (2.0 * normal_cdf(score) - 1.0) + 2.0 * normal_density(score)
                - 1.0 / std::f64::consts::PI.sqrt())
    }
}

/// Leave-one-out predictions, mixed over the parameter values in `points` with the weights that remove each
/// reading's own influence on them. `noise` gives the readings' sd.
pub fn leave_one_out(
    model: &dyn Model,
    parameters: &[usize],
    points: &[Vec<f64>],
    noise: &mut dyn Function,
) -> Result<Vec<LeftOut>> {
    let (mut conditioner, mut each) = (Conditioner::new(model, parameters)?, Vec::<Vec<LeftOut>>::new());
    for values in points {
        interrupt::check()?;
        let given = conditioner.given(values)?;
        let leverages = given.curvature.leverages()?;
        conditioner.residual.call(&given.mean);
        noise.call(&given.mean);
        let one = |((residual, leverage), noise): ((&f64, f64), &f64)| {
            let (error, sd) = (noise * residual / (1.0 - leverage), noise / (1.0 - leverage).sqrt());
            LeftOut { error, sd, log_density: -0.5 * (error / sd).powi(2) - (sd * std::f64::consts::TAU.sqrt()).ln() }
        };
        each.push(conditioner.residual.output(0).iter().zip(leverages).zip(noise.output(0)).map(one).collect());
    }
    let mixed = |reading: usize| {
        let least = each.iter().map(|all| all[reading].log_density).fold(f64::INFINITY, f64::min);
        let weighted = |figure: &dyn Fn(LeftOut) -> f64| {
            each.iter().map(|all| (least - all[reading].log_density).exp() * figure(all[reading])).sum::<f64>()
        };
        let total = weighted(&|_| 1.0);
        let error = weighted(&|one| one.error) / total;
        let sd = (weighted(&|one| one.sd * one.sd + (one.error - error).powi(2)) / total).sqrt();
        LeftOut { error, sd, log_density: least - (total / each.len() as f64).ln() }
    };
    let all: Vec<_> = (0..each[0].len()).map(mixed).collect();
    match all.iter().position(|one| !one.sd.is_finite()) {
        Some(at) => Err(fault!(
            "reading {} is too sharp to leave out: its noise is below rounding against its prediction",
            at + 1
        )),
        None => Ok(all),
    }
}
