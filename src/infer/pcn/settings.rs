//! A run's length, step and annealing schedule.

use crate::base::text::{digits, grouped};
use crate::base::{Result, fault};

#[derive(Clone, Debug)]
pub struct Settings {
    pub steps: usize,
    pub burn: usize,
    pub chains: usize,
    pub draws: usize,
    pub step: f64,
    pub min_step: f64,
    pub target: f64,
    pub schedule: Schedule,
}

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub(super) temperature: f64,
    pub(super) cooling: f64,
    pub(super) every: usize,
}

impl Schedule {
    /// What is not stated is the paper's 20, 0.95 and 500, hastened as far as a short burn-in needs.
    pub fn fit(burn: usize, temperature: Option<f64>, cooling: Option<f64>, every: Option<usize>) -> Result<Self> {
        let every = every.unwrap_or(if cooling.is_some() { 500 } else { (burn / 60).clamp(25, 500) });
        let stages = (burn / every) as f64;
        let temperature = temperature.unwrap_or(if stages >= 2.0 || cooling.is_some() { 20.0 } else { 1.0 });
        let cooling = cooling.unwrap_or_else(|| temperature.powf(-1.0 / (stages - 1.0).max(1.0)).min(0.95));
        let left = temperature * cooling.powf(stages);
        if left > 1.0 + 1e-12 {
            let needed = grouped(((temperature.ln() / -cooling.ln()).ceil() as usize).saturating_mul(every));
            let fault = fault!(
                "the temperature is still {} when burn-in ends, so the draws would not be the posterior's",
                digits(left, 3)
            );
            return Err(fault.hint(format!(
                "this schedule needs `burn` of at least {needed}; or leave `cooling` out to have it fitted"
            )));
        }
        Ok(Self { temperature, cooling, every })
    }
}
