//! A posterior precision whose digits are checked.
//!
//! Sharp data and long ranges make the system of `saddle.rs` ill-conditioned. So each factor is audited on random
//! posterior draws, in two ways. A step of iterative refinement measures the error of the states. And with the model's
//! own `J`, which loses no digits, `z'(Hz - g - J'w)` is a random part of the draw's error, in posterior sds. If
//! doubles fail, the factor is made again with twice the digits; if those fail too, it is refused.

use super::real::{Real, Wide};
use super::saddle::{Factor, Pairs, Saddle, System};
use crate::base::{Fault, Result, fault, interrupt};
use crate::simd::{fill_normal, seeded};

#[derive(Clone, Copy, PartialEq)]
pub struct Accuracy {
    /// The error of a draw, in posterior sds over all directions together.
    of_draw: f64,
    /// The same, where it is bounded and not estimated from a few draws.
    pub of_draw_at_worst: f64,
    /// The error of any one state, relative to its size in the draws. `None` where only the draws are used.
    of_state: Option<f64>,
}

impl Accuracy {
    /// For results in closed form.
    pub const SIX_DIGITS: Self = Self { of_draw: 1e-7, of_draw_at_worst: 3e-7, of_state: Some(1e-6) };
    /// Far below the Monte Carlo error of any run.
    pub const FOR_SAMPLING: Self = Self { of_draw: 1e-5, of_draw_at_worst: 1e-3, of_state: None };

    /// Draws that an audit makes. With fewer, some state would be near zero in all, and overstate its error.
    fn probes(self) -> u64 {
        if self.of_state.is_some() { 3 } else { 1 }
    }
}

/// Multiplies by `J`.
pub type Tangent<'a> = &'a mut dyn FnMut(&[f64]) -> Vec<f64>;

/// The rounding error that a sum may have, relative to its value.
const ROUNDING_OF_SUM: f64 = 1e-8;

/// A state that is zero but for cancellation has no relative error, so sizes count as at least this share of the
/// largest.
const SMALLEST_STATE: f64 = 1e-14;

enum Digits {
    Plain(Factor<f64>),
    Wide(Factor<Wide>),
}

pub struct Precision {
    saddle: Saddle,
    digits: Digits,
}

/// One thread's buffers.
#[derive(Default)]
pub struct Work {
    plain: Pairs<f64>,
    wide: Pairs<Wide>,
}

/// For each reading, in units of its noise: its residual at the posterior mean, and one minus its leverage.
pub struct LeftOut {
    pub residuals: Vec<f64>,
    pub complements: Vec<f64>,
}

fn too_ill_conditioned() -> Fault {
    fault!("the posterior is too ill-conditioned for the precision of doubles")
        .hint("a prior's sd is vast beside the noise, or its range beside `h`: narrow the prior, and check the units")
}

fn squared_norm<T: Real>(values: &[T]) -> f64 {
    values.iter().map(|value| value.rounded().powi(2)).sum()
}

/// White noise for the prior and for the data.
fn probe(saddle: &Saddle, seed: u64) -> [Vec<f64>; 2] {
    let mut random = seeded(seed);
    [saddle.system.sources.height(), saddle.system.observed.height()].map(|len| {
        let mut noise = vec![0.0; len];
        fill_normal(&mut random, &mut noise);
        noise
    })
}

fn survives_refinement<T: Real>(saddle: &Saddle, factor: &Factor<T>, accuracy: Accuracy) -> bool {
    let states = saddle.system.sources.width;
    let mut sizes = vec![0.0; states];
    let mut errors = vec![0.0; states];
    let mut energy = 0.0;
    let mut pairs = Vec::new();
    for seed in 0..accuracy.probes() {
        let [g, w] = probe(saddle, seed);
        saddle.solve(factor, &g, &w, &mut pairs);
        let correction = saddle.correction(factor, &g, &w, &pairs);
        energy += squared_norm(&saddle.unknowns(&correction, &[])) + squared_norm(&saddle.misfits(&correction, &[]));
        for state in 0..states {
            sizes[state] += pairs[state][0].rounded().abs();
            errors[state] += correction[state][0].rounded().abs();
        }
    }
    let floor = SMALLEST_STATE * sizes.iter().copied().fold(0.0, f64::max);
    let states_hold = |share: f64| errors.iter().zip(&sizes).all(|(error, size)| *error <= share * (size + floor));
    (energy / accuracy.probes() as f64).sqrt() <= accuracy.of_draw && accuracy.of_state.is_none_or(states_hold)
}

fn agrees_with_model(saddle: &Saddle, factor: &Factor<f64>, accuracy: Accuracy, tangent: Tangent) -> bool {
    let mut pairs = Vec::new();
    (0..accuracy.probes()).all(|seed| {
        let [g, w] = probe(saddle, seed);
        saddle.solve(factor, &g, &w, &mut pairs);
        let z = saddle.unknowns(&pairs, &g);
        let image = tangent(&z);
        let error: f64 =
            z.iter().zip(&g).chain(image.iter().zip(&w)).map(|(found, noise)| found * (found - noise)).sum();
        error.abs() <= accuracy.of_draw
    })
}

/// Whether a sum whose terms have this size keeps its digits.
fn survives<T: Real>(value: f64, terms: f64) -> bool {
    T::EPSILON * terms <= ROUNDING_OF_SUM * value
}

impl Precision {
    /// Reuses the ordering of `like` if the patterns agree. Without a `tangent`, only `variances` can be relied on.
    pub fn new(system: System, like: Option<&Self>, accuracy: Accuracy, tangent: Option<Tangent>) -> Result<Self> {
        let saddle = Saddle::new(system, like.map(|like| &like.saddle))?;
        let plain = saddle.factorise()?;
        if plain.log_determinant.is_finite()
            && tangent.is_none_or(|tangent| agrees_with_model(&saddle, &plain, accuracy, tangent))
            && (accuracy.of_state.is_none() || survives_refinement(&saddle, &plain, accuracy))
        {
            return Ok(Self { saddle, digits: Digits::Plain(plain) });
        }
        drop(plain);
        let wide = saddle.factorise()?;
        if wide.log_determinant.is_finite() && survives_refinement(&saddle, &wide, accuracy) {
            return Ok(Self { saddle, digits: Digits::Wide(wide) });
        }
        Err(too_ill_conditioned())
    }

    /// With twice the digits, for right-hand sides that are far larger than a draw's.
    pub fn widened(mut self) -> Result<Self> {
        if let Digits::Plain(_) = self.digits {
            self.digits = Digits::Wide(self.saddle.factorise()?);
        }
        Ok(self)
    }

    pub fn observations(&self) -> usize {
        self.saddle.system.observed.height()
    }

    pub fn log_determinant(&self) -> f64 {
        match &self.digits {
            Digits::Plain(factor) => factor.log_determinant,
            Digits::Wide(factor) => factor.log_determinant,
        }
    }

    /// Replaces `z`, which holds `g`, by `H^-1 (g + J'w)`. An empty `w` is zero.
    pub fn solve(&self, z: &mut [f64], w: &[f64], work: &mut Work) {
        match &self.digits {
            Digits::Plain(factor) => {
                self.saddle.solve(factor, z, w, &mut work.plain);
                self.saddle.add_unknowns(&work.plain, z);
            }
            Digits::Wide(factor) => {
                self.saddle.solve(factor, z, w, &mut work.wide);
                let solved = self.saddle.unknowns(&work.wide, z);
                for (z, solved) in z.iter_mut().zip(solved) {
                    *z = solved.rounded();
                }
            }
        }
    }

    /// The variance of `slope . z`. With `v = H^-1 slope` it is `|v|^2 + |Jv|^2`, in which nothing cancels.
    pub fn variance_along(&self, slope: &[f64]) -> f64 {
        fn energy<T: Real>(saddle: &Saddle, factor: &Factor<T>, slope: &[f64]) -> f64 {
            let mut pairs = Vec::new();
            saddle.solve(factor, slope, &[], &mut pairs);
            squared_norm(&saddle.unknowns(&pairs, slope)) + squared_norm(&saddle.misfits(&pairs, &[]))
        }
        match &self.digits {
            Digits::Plain(factor) => energy(&self.saddle, factor, slope),
            Digits::Wide(factor) => energy(&self.saddle, factor, slope),
        }
    }

    /// The posterior variances of the wanted rows.
    pub fn variances(&self) -> Result<Vec<f64>> {
        let wanted = &self.saddle.system.wanted;
        let wide = match &self.digits {
            Digits::Plain(factor) => {
                let plain = self.saddle.variances(factor, wanted)?;
                if plain.iter().all(|variance| survives::<f64>(variance.value, variance.terms)) {
                    return Ok(plain.iter().map(|variance| variance.value).collect());
                }
                self.saddle.variances::<Wide>(&self.saddle.factorise()?, wanted)?
            }
            Digits::Wide(factor) => self.saddle.variances(factor, wanted)?,
        };
        // What cancels even now is zero to all the digits of its terms' sds, as in `a - b` where `b` is `a`.
        Ok(wide.iter().map(|variance| variance.value.rounded().max(0.0)).collect())
    }

    /// For the data `w` of a model that is linear in `z`.
    pub fn left_out(&self, w: &[f64]) -> Result<LeftOut> {
        let widened;
        let factor = match &self.digits {
            Digits::Plain(factor) => {
                if let Some(complements) = self.complements(factor, w)?.into_iter().collect() {
                    return Ok(LeftOut { residuals: self.residuals(factor, w), complements });
                }
                widened = self.saddle.factorise()?;
                &widened
            }
            Digits::Wide(factor) => factor,
        };
        let mut found = LeftOut { residuals: self.residuals(factor, w), complements: Vec::new() };
        let mut unit = vec![0.0; w.len()];
        for (at, complement) in self.complements(factor, w)?.into_iter().enumerate() {
            found.complements.push(match complement {
                Some(complement) => complement,
                // A reading that alone decides its prediction. The solve for it alone gives a sum of squares.
                None => {
                    interrupt::check()?;
                    unit[at] = 1.0;
                    let pairs = self.refined_solution(factor, &unit);
                    let misfits = self.saddle.misfits(&pairs, &unit);
                    unit[at] = 0.0;
                    squared_norm(&self.saddle.unknowns(&pairs, &[])) + squared_norm(&misfits)
                }
            });
        }
        Ok(found)
    }

    /// One minus each leverage. `None` where that, or the residual of the data `w`, is lost in rounding.
    fn complements<T: Real>(&self, factor: &Factor<T>, w: &[f64]) -> Result<Vec<Option<f64>>> {
        let mut complements = Vec::new();
        for (leverage, data) in self.saddle.variances(factor, &self.saddle.system.observed)?.into_iter().zip(w) {
            let complement = (T::from(1.0) - leverage.value).rounded();
            let is_sound =
                survives::<T>(complement, 1.0 + leverage.terms) && survives::<T>(complement.sqrt(), data.abs());
            complements.push(is_sound.then_some(complement));
        }
        Ok(complements)
    }

    fn refined_solution<T: Real>(&self, factor: &Factor<T>, w: &[f64]) -> Pairs<T> {
        let mut pairs = Vec::new();
        self.saddle.solve(factor, &[], w, &mut pairs);
        let correction = self.saddle.correction(factor, &[], w, &pairs);
        for (pair, correction) in pairs.iter_mut().zip(correction) {
            *pair = [pair[0] + correction[0], pair[1] + correction[1]];
        }
        pairs
    }

    fn residuals<T: Real>(&self, factor: &Factor<T>, w: &[f64]) -> Vec<f64> {
        self.saddle.misfits(&self.refined_solution(factor, w), w).into_iter().map(Real::rounded).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sparse::{Csr, Entry};
    use faer::Mat;
    use faer::linalg::solvers::DenseSolveCore;
    use rand::RngExt;

    fn dense(matrix: &Csr) -> Mat<f64> {
        let mut dense = Mat::zeros(matrix.height(), matrix.width);
        for (row, column, value) in matrix.entries() {
            dense[(row as usize, column as usize)] += value;
        }
        dense
    }

    #[test]
    fn solves_determinants_and_variances_match_dense_algebra() {
        for seed in 0..10 {
            let mut random = seeded(seed);
            let mut entries = |height: u32, count: usize| -> Vec<Entry> {
                let entry = |_| (random.random_range(0..height), random.random_range(0..30), random.random::<f64>());
                (0..count).map(entry).map(|(row, column, value)| (row, column, 2.0 * value - 1.0)).collect()
            };
            let mut states = entries(30, 50);
            states.extend((0..30).map(|k| (k, k, 4.0)));
            let sources = Csr::from_entries(20, 30, &entries(20, 40));
            let observed = Csr::from_entries(12, 30, &entries(12, 25));
            let wanted = Csr::from_entries(9, 30, &entries(9, 20));

            let a = dense(&Csr::from_entries(30, 30, &states));
            let to_states = a.partial_piv_lu().inverse() * dense(&sources).transpose();
            let jacobian = dense(&observed) * &to_states;
            let targets = dense(&wanted) * &to_states;
            let h = Mat::<f64>::identity(20, 20) + jacobian.transpose() * &jacobian;
            let covariance = h.partial_piv_lu().inverse();
            let w = Mat::full(12, 1, 2.0);
            let solution = &covariance * (Mat::<f64>::ones(20, 1) + jacobian.transpose() * &w);
            let variances = &targets * &covariance * targets.transpose();
            let hat = &jacobian * &covariance * jacobian.transpose();
            let residuals = &w - &hat * &w;

            let system = System { log_determinant_of_states: a.determinant().ln(), states, sources, observed, wanted };
            let mut precision = Precision::new(system, None, Accuracy::SIX_DIGITS, None).unwrap();
            for _ in ["plain", "wide"] {
                assert!((precision.log_determinant() - h.determinant().ln()).abs() < 1e-10);
                let mut z = vec![1.0; 20];
                precision.solve(&mut z, &[2.0; 12], &mut Work::default());
                assert!((0..20).all(|k| (z[k] - solution[(k, 0)]).abs() < 1e-12));
                assert!((precision.variance_along(&[1.0; 20]) - covariance.sum()).abs() < 1e-12);
                let found = precision.variances().unwrap();
                assert!((0..9).all(|k| (found[k] - variances[(k, k)]).abs() < 1e-12));
                let left_out = precision.left_out(&[2.0; 12]).unwrap();
                assert!((0..12).all(|k| (left_out.complements[k] + hat[(k, k)] - 1.0).abs() < 1e-12));
                assert!((0..12).all(|k| (left_out.residuals[k] - residuals[(k, 0)]).abs() < 1e-12));
                precision = precision.widened().unwrap();
            }
        }
    }
}
