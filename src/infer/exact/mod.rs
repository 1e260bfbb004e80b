//! Linear-Gaussian models in closed form. Where a few parameters enter otherwise, the rest is integrated out and
//! only they are sampled.

mod conditional;
mod leave_one_out;
mod marginal;
mod proposal;
mod sampler;

pub use leave_one_out::{LeftOut, leave_one_out};
pub use sampler::sample;

use crate::base::{Result, fault};
use crate::infer::{Figures, Fit, Gaussian, Model};
use crate::sparse::Accuracy;
use conditional::{Conditional, Conditioner};
use marginal::Marginal;
use std::sync::Arc;

/// The unknowns at the parameters of greatest likelihood, and that log-likelihood.
pub fn maximum_likelihood(model: &dyn Model, parameters: &[usize]) -> Result<(Vec<f64>, f64)> {
    let mut values = Vec::new();
    if !parameters.is_empty() {
        let highest = Marginal::new(model, parameters, 0.0)?.survey(0)?.modes.swap_remove(0);
        if !highest.is_settled {
            return Err(fault!("no maximum was found").hint("the data may not determine every parameter"));
        }
        values = highest.spot.at;
    }
    let given = Conditioner::new(model, parameters, Accuracy::SIX_DIGITS)?.given(&values)?;
    Ok((given.mean.clone(), given.log_likelihood))
}

pub fn closed_form(model: &dyn Model) -> Result<Fit> {
    let given = Conditioner::new(model, &[], Accuracy::SIX_DIGITS)?.given(&[])?;
    let Conditional { mean, curvature, log_likelihood } = Arc::into_inner(given).expect("the conditioner is gone");
    let figures = Figures { centre: Some(mean.clone()), log_evidence: Some(log_likelihood), ..Figures::default() };
    Ok(Fit { gaussian: Some(Gaussian { centre: mean, curvature }), figures, ..Fit::default() })
}
