//! The joint mode, and the Gaussian with the Gauss-Newton curvature there.

use super::curvature::Curvature;
use super::optimise::Descent;
use super::{Figures, Fit, Gaussian, Model, Purpose};
use crate::base::{Result, fault};

pub fn run(model: &dyn Model) -> Result<Fit> {
    let mut descent = Descent::new(model)?;
    let mut mode = descent.start(model)?;
    let (rough, settled) = descent.settle(model, &mut mode, 1e-10, 60)?;
    if !settled {
        return Err(
            fault!("the search for the mode did not settle").hint("the posterior is far from Gaussian: use `hmc()`")
        );
    }
    let curvature = Curvature::at(model, &mode.z, Purpose::Exact, Some(&rough))?;
    let (log_evidence, evaluations) =
        (Some(-mode.value - curvature.log_determinant() / 2.0), Some(descent.evaluations));
    let figures = Figures { centre: Some(mode.z.clone()), log_evidence, evaluations, ..Figures::default() };
    Ok(Fit { gaussian: Some(Gaussian { centre: mode.z, curvature }), figures, ..Fit::default() })
}
