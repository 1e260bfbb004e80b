//! Rank-normalised split R-hat, and bulk and tail effective sample sizes (Vehtari, Gelman, Simpson, Carpenter
//! and Bürkner, 2021).

use super::ranks::Ranks;
use super::summary::{quantile, variance};
use crate::simd::{dispatch, dot_with, extent, sum_with};
use pulp::Simd;

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Convergence {
    pub rhat: f64,
    pub bulk: f64,
    pub tail: f64,
    /// The quantity took one value in every draw, as at a Dirichlet vertex.
    pub constant: bool,
}

/// Too few draws in a chain to judge it.
pub const FEWEST_DRAWS: usize = 8;

/// Buffers and tables for quantities with the same number of draws.
#[derive(Clone)]
pub struct Judge {
    chains: usize,
    half: usize,
    split: Vec<f64>,
    ranks: Ranks,
    series: Vec<f64>,
}

impl Judge {
    pub fn new(chains: usize, draws_per_chain: usize) -> Self {
        let half = draws_per_chain / 2;
        let count = 2 * chains * half;
        Self { chains, half, split: vec![0.0; count], ranks: Ranks::new(count), series: vec![0.0; count] }
    }

    fn split(&mut self, values: &[f64]) {
        for (chain, halves) in values.chunks(values.len() / self.chains).zip(self.split.chunks_mut(2 * self.half)) {
            halves[..self.half].copy_from_slice(&chain[..self.half]);
            halves[self.half..].copy_from_slice(&chain[chain.len() - self.half..]);
        }
    }

    /// `values` holds the chains one after another.
    pub fn assess(&mut self, values: &[f64]) -> Convergence {
        self.split(values);
        let (count, (least, most)) = (self.split.len(), extent(&self.split));
        // Differences of a few roundings are no variation.
        if most - least <= 1e-13 * most.abs().max(least.abs()) {
            return Convergence { rhat: 1.0, bulk: count as f64, tail: count as f64, constant: true };
        }
        self.series.copy_from_slice(&self.split);
        self.ranks.normalise(&mut self.series, (least, most));
        let (bulk_rhat, bulk) = dispatch!(mixing(&mut self.series, self.half, true));

        let median = (self.ranks.nth(count / 2 - 1) + self.ranks.nth(count / 2)) / 2.0;
        // Splitting leaves out the middle draw of an odd chain, but the quantiles count it.
        let cuts = [0.05, 0.95].map(|level| match values.len() == count {
            true => self.ranks.nth((level * (count - 1) as f64) as usize),
            false => quantile(&mut values.to_vec(), level),
        });
        self.series.iter_mut().zip(&self.split).for_each(|(folded, value)| *folded = (value - median).abs());
        self.ranks.normalise(&mut self.series, (0.0, (most - median).max(median - least)));
        let (folded_rhat, _) = dispatch!(mixing(&mut self.series, self.half, false));

        let [low, high] = cuts.map(|cut| {
            self.series.iter_mut().zip(&self.split).for_each(|(inside, &value)| *inside = f64::from(value <= cut));
            dispatch!(mixing(&mut self.series, self.half, true)).1
        });
        Convergence { rhat: bulk_rhat.max(folded_rhat), bulk, tail: low.min(high), constant: false }
    }

    /// The Monte Carlo standard error of the mean.
    pub fn error_of_mean(&mut self, values: &[f64]) -> f64 {
        self.split(values);
        (variance(values) / dispatch!(mixing(&mut self.split, self.half, true)).1).sqrt()
    }
}

/// R-hat and, if wanted, the effective sample size of chains of `length`. Centres each chain.
#[inline(always)]
fn mixing<S: Simd>(simd: S, series: &mut [f64], length: usize, want_size: bool) -> (f64, f64) {
    let (total, n) = (series.len() as f64, length as f64);
    let (mut sum, mut squares, origin) = (0.0, 0.0, series[0]);
    for chain in series.chunks_mut(length) {
        let mean = sum_with(simd, chain) / n;
        chain.iter_mut().for_each(|value| *value -= mean);
        (sum, squares) = (sum + (mean - origin), squares + (mean - origin).powi(2));
    }
    let chains = total / n;
    let between = ((squares - sum * sum / chains) / (chains - 1.0)).max(0.0);
    let biased = dot_with(simd, series, series) / total;
    let (within, pooled) = (biased * n / (n - 1.0), biased + between);
    if pooled == 0.0 {
        return (1.0, total);
    }
    let rhat = (pooled / within).sqrt().min(f64::MAX);
    if !want_size {
        return (rhat, total);
    }
    // Geyer's initial monotone sequence. Past lag 1000 it is sampled ever more thinly, to bound the cost.
    let (mut time, mut ceiling, mut lag) = (-1.0, f64::INFINITY, 0);
    loop {
        let mut pair = [1.0; 2];
        for (offset, correlation) in pair.iter_mut().enumerate().skip(usize::from(lag == 0)) {
            let mut covariance = 0.0;
            for chain in series.chunks(length) {
                covariance += dot_with(simd, &chain[..length - lag - offset], &chain[lag + offset..]);
            }
            *correlation = 1.0 - (within - covariance / total) / pooled;
        }
        let (sum, stride) = (pair[0] + pair[1], if lag < 1000 { 1 } else { lag / 50 });
        if sum <= 0.0 || lag + 2 * stride + 2 >= length {
            time += if sum >= 0.0 { pair[0] } else { pair[0].max(0.0) };
            return (rhat, total / time.max(1.0 / total.log10()));
        }
        ceiling = ceiling.min(sum);
        (time, lag) = (time + 2.0 * ceiling * stride as f64, lag + 2 * stride);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Autoregressive chains, each shifted a little further: as they are, skewed, or rounded so that they have ties.
    fn chains((chains, draws, memory, shift, kind): (usize, usize, f64, f64, usize)) -> Vec<f64> {
        let (mut bits, mut value) = (12345u64, 0.0);
        let next = |at: usize| {
            bits = bits.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            value =
                if at.is_multiple_of(draws) { 0.0 } else { memory * value } + (bits >> 11) as f64 / 2f64.powi(53) - 0.5;
            let shifted = value + shift * (at / draws) as f64;
            [shifted, (4.0 * shifted).exp(), (3.0 * shifted).floor()][kind]
        };
        (0..chains * draws).map(next).collect()
    }

    #[test]
    fn figures_are_those_of_arviz() {
        // R-hat, bulk ESS, tail ESS and the error of the mean, from ArviZ 0.23.4.
        let cases = [
            ((4, 500, 0.0, 0.0, 0), [1.001139178, 1897.534848, 1972.541012, 0.006671468773]),
            ((4, 1001, 0.9, 0.0, 1), [1.015756453, 194.49718, 349.0744298, 14.90115525]),
            ((2, 300, -0.6, 0.0, 0), [0.9995707778, 1666.89075, 574.627821, 0.008909335344]),
            ((4, 200, 0.5, 0.3, 0), [1.523226366, 7.59869674, 45.83333286, 0.179662863]),
            ((3, 400, 0.7, 0.0, 2), [1.033618999, 129.5188914, 333.460385, 0.1141326232]),
        ];
        for (case, expected) in cases {
            let (values, mut judge) = (chains(case), Judge::new(case.0, case.1));
            let Convergence { rhat, bulk, tail, .. } = judge.assess(&values);
            for (found, expected) in [rhat, bulk, tail, judge.error_of_mean(&values)].into_iter().zip(expected) {
                assert!((found / expected - 1.0).abs() < 1e-6, "{case:?}: {found} against {expected}");
            }
        }
    }
}
