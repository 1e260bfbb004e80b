//! Inference methods. They see a [`Model`] and nothing else: unknowns `z` with a standard normal prior, and a
//! potential, which is minus the log-likelihood.

mod chain;
mod columns;
mod converge;
mod curvature;
pub mod enkbf;
pub mod exact;
pub mod hmc;
pub mod laplace;
mod low_rank;
mod modes;
pub mod pcn;
mod singular;
mod verdict;

pub use chain::{Archive, Context, Progress};
pub use converge::{Goal, worst};
pub use curvature::Gaussian;
pub use verdict::{Cause, Stops};

use crate::base::{Fault, Result};
use crate::sparse::{Accuracy, System};
use crate::stats::Draws;
use crate::stats::convergence::Convergence;

/// A compiled function with its own work space. Calls allocate nothing.
pub trait Function: Send {
    /// `false` when a solve broke down.
    fn call(&mut self, input: &[f64]) -> bool;
    fn output(&self, index: usize) -> &[f64];

    /// Why the last call broke down.
    fn cause(&self) -> Cause;
}

#[derive(Clone, Copy)]
pub enum Output {
    Potential,
    /// The potential, then its gradient.
    Gradient,
    /// The quantities whose convergence is judged. The last is the potential.
    Watched,
    /// Data minus prediction, in units of the noise. For normal observations only.
    Residual,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Exact,
    /// As `Exact`, with the parameters held fixed.
    Conditional(Accuracy),
    /// Fractional powers may be approximated coarsely, and the data count with this weight.
    Preconditioner(f64),
}

impl Purpose {
    fn accuracy(self) -> Accuracy {
        match self {
            Self::Exact => Accuracy::SIX_DIGITS,
            Self::Conditional(accuracy) => accuracy,
            Self::Preconditioner(_) => Accuracy::FOR_SAMPLING,
        }
    }
}

pub trait Model: Sync {
    fn dimension(&self) -> usize;

    /// Whether some unknown reaches the data only through jumps, so that no gradient tells of it.
    fn has_jumps(&self) -> bool;

    /// Whether some reading's density falls only like a power.
    fn has_heavy_tails(&self) -> bool;
    fn function(&self, output: Output) -> Result<Box<dyn Function>>;
    fn linearise(&self, z: &[f64], purpose: Purpose) -> Result<Box<dyn Linear>>;
    /// Why the potential is not finite at `z`.
    fn diagnose(&self, z: &[f64]) -> Fault;
}

/// The Jacobian `J` of the predictions, weighted so that `J'J` is the Fisher information.
pub trait Linear: Send + Sync {
    fn observations(&self) -> usize;
    fn tangent(&self) -> Result<Box<dyn Function>>;
    fn adjoint(&self) -> Result<Box<dyn Function>>;
    fn system(&self) -> Result<System>;
    /// Up to this rank, dense directions cost less than the sparse system.
    fn affordable_rank(&self, purpose: Purpose) -> usize;
}

/// What a method found. Each fills in what it has.
#[derive(Default)]
pub struct Fit {
    pub draws: Option<Draws>,
    /// A Gaussian posterior makes its draws only when they are needed.
    pub gaussian: Option<Gaussian>,
    /// For each watched quantity; empty unless the draws come from chains.
    pub convergence: Vec<Convergence>,
    /// What speaks against the draws, whatever `convergence` says.
    pub doubt: Option<Fault>,
    pub figures: Figures,
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Figures {
    /// The joint mode, or the mean of an ensemble.
    #[serde(skip)]
    pub centre: Option<Vec<f64>>,
    pub acceptance: Option<f64>,
    pub divergences: Option<usize>,
    /// Potentials, gradients or marginal likelihoods, warm-up included.
    pub evaluations: Option<usize>,
    pub log_evidence: Option<f64>,
    /// `None` where the log evidence is exact.
    pub evidence_error: Option<f64>,
    pub modes: Option<usize>,
    /// The modes are too many to count, but chains cross between them by themselves.
    pub has_shallow_modes: bool,
    pub stops: Stops,
    /// pCN moved around the modes, and not around the prior mean.
    pub is_guided: bool,
    /// Of a Gaussian approximation.
    pub quality: Option<laplace::Quality>,
    pub prior_scale: Option<f64>,
    /// Time and squared residual.
    pub residual_path: Vec<[f64; 2]>,
}

/// The potential at `z`, or why it is not finite.
fn evaluate(function: &mut dyn Function, z: &[f64]) -> Result<f64, Cause> {
    if !function.call(z) {
        return Err(function.cause());
    }
    let value = function.output(0)[0];
    if value.is_finite() { Ok(value) } else { Err(Cause::Impossible) }
}

/// The potential at `z`; infinite where it cannot be computed.
fn potential(function: &mut dyn Function, z: &[f64]) -> f64 {
    evaluate(function, z).unwrap_or(f64::INFINITY)
}

/// The first of `candidate(0)`, `candidate(1)`, ... at which the potential is finite.
fn feasible(model: &dyn Model, mut candidate: impl FnMut(usize, &mut [f64])) -> Result<Vec<f64>> {
    let (mut function, mut z) = (model.function(Output::Potential)?, vec![0.0; model.dimension()]);
    for attempt in 0..200 {
        crate::base::interrupt::check()?;
        candidate(attempt, &mut z);
        if potential(&mut *function, &z).is_finite() {
            return Ok(z);
        }
    }
    Err(model.diagnose(&z).within("no starting point was found in 200 draws from the prior"))
}
