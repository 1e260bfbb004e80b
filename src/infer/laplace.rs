//! The joint mode, the Gaussian with the Gauss-Newton curvature there, and a test of it against the posterior.
//!
//! The test draws from a mixture of that Gaussian and a wider one. Weighted by either density over the mixture's, the
//! same draws stand for the Gaussian and for the posterior, so the two can be compared with little noise.

use super::curvature::{Curvature, Work};
use super::modes::Descent;
use super::{Figures, Fit, Gaussian, Model, Output, Purpose, potential};
use crate::base::hash::substream;
use crate::base::{Result, fault, interrupt};
use crate::simd::{blend, dot, seeded};
use crate::stats::special::normal_cdf;
use crate::stats::summary::quantile;
use serde::{Deserialize, Serialize};

/// The share of the mass that other modes may hold.
const MOST_IN_OTHER_MODES: f64 = 0.01;

/// Every so many draws, one is from the wider Gaussian, which shows tails that are too light.
const WIDE_EVERY: usize = 4;

/// Draws after which a hopeless comparison is given up.
const FIRST_LOOK: usize = 32;

/// Below this overlap, too few draws stand for the posterior to give its moments.
const LEAST_OVERLAP: f64 = 0.3;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Quality {
    /// The mass that the Gaussian and the posterior have in common. No probability is off by more than the rest.
    pub overlap: f64,
    /// The worst over the watched quantities, where they can be estimated.
    pub errors: Option<Errors>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Errors {
    /// In sds.
    pub of_mean: f64,
    /// Relative.
    pub of_sd: f64,
}

impl Quality {
    pub fn is_good(&self) -> bool {
        self.overlap >= 0.8 && self.errors.is_some_and(|errors| errors.of_mean <= 0.25 && errors.of_sd <= 0.2)
    }
}

struct Comparison<'a> {
    model: &'a dyn Model,
    gaussian: &'a Gaussian,
    seed: u64,
    /// The wider Gaussian's sd over the other's. Its draws lie a few sds of the radius further out.
    widening: f64,
    work: Work,
    /// For each draw, the logs of the two densities over the mixture's. Both are scaled to the mode's height.
    of_gaussian: Vec<f64>,
    of_posterior: Vec<f64>,
}

/// Weights that add up to one, and the log of their mean before that.
fn normalised(logs: &[f64]) -> (Vec<f64>, f64) {
    let top = logs.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = logs.iter().map(|log| (log - top).exp()).sum::<f64>().max(f64::MIN_POSITIVE);
    (logs.iter().map(|log| (log - top).exp() / total).collect(), top + (total / logs.len() as f64).ln())
}

impl Comparison<'_> {
    fn offset(&mut self, index: usize, offset: &mut [f64]) {
        self.gaussian.curvature.draw(&mut seeded(substream(self.seed, ("test", index))), offset, &mut self.work);
        if index.is_multiple_of(WIDE_EVERY) {
            for value in offset {
                *value *= self.widening;
            }
        }
    }

    fn weigh(&mut self, count: usize, lowest: f64) -> Result<()> {
        let mut function = self.model.function(Output::Potential)?;
        let mut z = vec![0.0; self.model.dimension()];
        let wide_share = 1.0 / WIDE_EVERY as f64;
        for index in self.of_gaussian.len()..count {
            interrupt::check()?;
            self.offset(index, &mut z);
            let rise = self.gaussian.curvature.energy(&z, &mut self.work)? / 2.0;
            let narrow = (1.0 - wide_share).ln() - rise;
            let wide = wide_share.ln() - rise / self.widening.powi(2) - z.len() as f64 * self.widening.ln();
            let mixture = narrow.max(wide) + (-(narrow - wide).abs()).exp().ln_1p();
            blend(&mut z, 1.0, &self.gaussian.centre, 1.0);
            self.of_gaussian.push(-rise - mixture);
            self.of_posterior.push(lowest - potential(&mut *function, &z) - dot(&z, &z) / 2.0 - mixture);
        }
        Ok(())
    }

    /// The overlap that the spread of the log density ratio implies, if that ratio is normal. Where it is wide, the
    /// weights would rest on one draw.
    fn implied_overlap(&self) -> f64 {
        let ratios = self.of_posterior.iter().zip(&self.of_gaussian).map(|(posterior, gaussian)| posterior - gaussian);
        let of_narrow =
            ratios.enumerate().filter(|(index, ratio)| !index.is_multiple_of(WIDE_EVERY) && ratio.is_finite());
        let mut ratios: Vec<f64> = of_narrow.map(|(_, ratio)| ratio).collect();
        if ratios.len() < FIRST_LOOK / 4 {
            return 0.0;
        }
        // Quartiles, since a few draws in a steep tail say little about the rest.
        let [lower, upper] = [0.25, 0.75].map(|level| quantile(&mut ratios, level));
        2.0 * normal_cdf(-(upper - lower) / 1.35 / 2.0)
    }

    fn errors(&mut self, weights: [&[f64]; 2]) -> Result<Errors> {
        let mut function = self.model.function(Output::Watched)?;
        if !function.call(&self.gaussian.centre) {
            return Err(self.model.diagnose(&self.gaussian.centre));
        }
        // The last is the potential, which is no quantity of the user's.
        let origin = function.output(0).split_last().map_or(Vec::new(), |(_, rest)| rest.to_vec());
        let mut sums = vec![[[0.0; 2]; 2]; origin.len()];
        let mut z = vec![0.0; self.model.dimension()];
        for index in 0..weights[0].len() {
            interrupt::check()?;
            self.offset(index, &mut z);
            blend(&mut z, 1.0, &self.gaussian.centre, 1.0);
            if !function.call(&z) {
                continue;
            }
            for ((value, origin), sums) in function.output(0).iter().zip(&origin).zip(&mut sums) {
                let offset = if value.is_finite() { value - origin } else { 0.0 };
                for (weights, [sum, squares]) in weights.iter().zip(sums) {
                    *sum += weights[index] * offset;
                    *squares += weights[index] * offset * offset;
                }
            }
        }
        let mut errors = Errors { of_mean: 0.0, of_sd: 0.0 };
        for (sums, origin) in sums.into_iter().zip(origin) {
            let [sd, true_sd] = sums.map(|[mean, square]| (square - mean * mean).sqrt());
            if true_sd > 1e-12 * origin.abs() {
                errors.of_mean = errors.of_mean.max((sums[0][0] - sums[1][0]).abs() / true_sd);
                errors.of_sd = errors.of_sd.max((sd / true_sd - 1.0).abs());
            }
        }
        Ok(errors)
    }
}

/// How good the Gaussian is, and how far its log evidence may be off.
fn test(model: &dyn Model, gaussian: &Gaussian, lowest: f64, seed: u64) -> Result<(Quality, f64)> {
    let mut comparison = Comparison {
        model,
        gaussian,
        seed,
        widening: 1.0 + 2.5 / (model.dimension() as f64).sqrt(),
        work: Work::default(),
        of_gaussian: Vec::new(),
        of_posterior: Vec::new(),
    };
    comparison.weigh(FIRST_LOOK, lowest)?;
    let is_small = model.dimension() <= 100;
    if is_small || comparison.implied_overlap() > LEAST_OVERLAP / 2.0 {
        comparison.weigh(if is_small { 4000 } else { 256 }, lowest)?;
    }
    let (of_gaussian, gaussian_mass) = normalised(&comparison.of_gaussian);
    let (of_posterior, posterior_mass) = normalised(&comparison.of_posterior);
    let mut overlap: f64 = of_gaussian.iter().zip(&of_posterior).map(|(a, b)| a.min(*b)).sum();
    if !is_small {
        overlap = overlap.min(comparison.implied_overlap());
    }
    let errors = if overlap >= LEAST_OVERLAP { Some(comparison.errors([&of_gaussian, &of_posterior])?) } else { None };
    let differences: Vec<f64> = of_posterior.iter().zip(&of_gaussian).map(|(a, b)| a - b).collect();
    let noise = dot(&differences, &differences);
    Ok((Quality { overlap, errors }, (posterior_mass - gaussian_mass).hypot(noise.sqrt()).min(f64::MAX)))
}

pub fn run(model: &dyn Model, seed: u64) -> Result<Fit> {
    let mut descent = Descent::new(model)?;
    // The mode does not depend on the seed.
    let survey = descent.survey(0)?;
    let elsewhere = 1.0 - survey.shares()[0];
    if survey.gap.is_some() || elsewhere > MOST_IN_OTHER_MODES {
        let count = survey.modes.len();
        return Err(fault!(
            "one Gaussian cannot stand for this posterior: it has at least {count} modes, and about {:.0}% of its mass is outside the heaviest",
            100.0 * elsewhere
        )
        .hint("leave `using` out, or choose among the modes with a positive or tighter prior"));
    }
    let mode = descent.polish(&survey.modes[0])?;
    if !mode.is_settled {
        return Err(
            fault!("the search for the mode did not settle").hint("the posterior is far from Gaussian: use `hmc()`")
        );
    }
    let curvature = Curvature::at(model, &mode.spot.at, Purpose::Exact, Some(&mode.shape))?;
    let log_evidence = -mode.spot.height - curvature.log_determinant() / 2.0;
    let gaussian = Gaussian { centre: mode.spot.at, curvature };
    let (quality, evidence_error) = test(model, &gaussian, mode.spot.height, seed)?;
    let figures = Figures {
        centre: Some(gaussian.centre.clone()),
        evaluations: Some(descent.evaluations),
        log_evidence: Some(log_evidence),
        evidence_error: Some(evidence_error),
        modes: Some(survey.modes.len()),
        quality: Some(quality),
        ..Figures::default()
    };
    Ok(Fit { gaussian: Some(gaussian), figures, ..Fit::default() })
}
