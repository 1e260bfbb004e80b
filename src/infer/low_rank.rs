//! `H = I + J'J` from the singular values of `J`. With `J' = U S V'`, `H` is `1 + S^2` along `U` and 1 elsewhere.

use super::singular::Singular;
use crate::base::Result;
use crate::simd::{blend, dot};
use crate::sparse::LeftOut;
use faer::Mat;

/// Past this strength, a vector's rounding along a direction is large beside what `H^-1` leaves there.
const STIFF: f64 = 1e8;

/// One minus a leverage that is found by subtraction keeps six digits down to this.
const LEAST_COMPLEMENT: f64 = 1e-9;

pub struct LowRank {
    /// `U`
    directions: Mat<f64>,
    /// `S^2`, falling.
    strengths: Vec<f64>,
    /// `V`
    images: Mat<f64>,
}

impl LowRank {
    /// From `J'`, without the strengths below `negligible`.
    pub fn new(transposed: &Mat<f64>, negligible: f64) -> Result<Self> {
        let Singular { left, values, right } = Singular::of(transposed.as_ref())?;
        let squares = values.iter().map(|value| value * value);
        let strengths: Vec<f64> = squares.take_while(|&square| square > negligible).collect();
        let directions = left.subcols(0, strengths.len()).to_owned();
        let images = right.subcols(0, strengths.len()).to_owned();
        Ok(Self { directions, strengths, images })
    }

    pub fn log_determinant(&self) -> f64 {
        self.strengths.iter().map(|strength| strength.ln_1p()).sum()
    }

    /// Multiplies `values` by a function of `H`. `parts` is work space.
    pub fn rescale(&self, function: impl Fn(f64) -> f64, values: &mut [f64], parts: &mut Vec<f64>) {
        let stiff = self.strengths.partition_point(|&strength| strength > STIFF);
        parts.clear();
        parts.resize(stiff, 0.0);
        // The second pass takes out the rounding of the first.
        for _ in 0..2 {
            for (k, part) in parts.iter_mut().enumerate() {
                let direction = self.directions.col_as_slice(k);
                let along = dot(direction, values);
                blend(values, 1.0, direction, -along);
                *part += along;
            }
        }
        for (k, strength) in self.strengths.iter().enumerate().rev() {
            let direction = self.directions.col_as_slice(k);
            let factor = function(1.0 + strength);
            let change = match parts.get(k) {
                Some(part) => factor * part,
                None => (factor - 1.0) * dot(direction, values),
            };
            blend(values, 1.0, direction, change);
        }
    }

    /// Adds a function of `H` times `J'w` to `values`.
    pub fn add_pulled(&self, function: impl Fn(f64) -> f64, w: &[f64], values: &mut [f64]) {
        for (k, strength) in self.strengths.iter().enumerate() {
            let along = strength.sqrt() * function(1.0 + strength) * dot(self.images.col_as_slice(k), w);
            blend(values, 1.0, self.directions.col_as_slice(k), along);
        }
    }

    /// Adds `Jv` to `w`.
    pub fn add_pushed(&self, v: &[f64], w: &mut [f64]) {
        for (k, strength) in self.strengths.iter().enumerate() {
            blend(w, 1.0, self.images.col_as_slice(k), strength.sqrt() * dot(self.directions.col_as_slice(k), v));
        }
    }

    /// `|Jv|^2`
    pub fn information_along(&self, v: &[f64]) -> f64 {
        let part = |(k, strength): (usize, &f64)| strength * dot(self.directions.col_as_slice(k), v).powi(2);
        self.strengths.iter().enumerate().map(part).sum()
    }

    /// For the data `w` of a linear model. `None` where rounding would spoil it.
    pub fn left_out(&self, w: &[f64]) -> Option<LeftOut> {
        // With as many directions as readings, nothing lies outside their span, and nothing has to be subtracted.
        let outside = f64::from(self.strengths.len() < w.len());
        let mut residuals: Vec<f64> = w.iter().map(|data| outside * data).collect();
        let mut complements = vec![outside; w.len()];
        for (k, strength) in self.strengths.iter().enumerate() {
            let image = self.images.col_as_slice(k);
            let factor = 1.0 / (1.0 + strength) - outside;
            blend(&mut residuals, 1.0, image, factor * dot(image, w));
            for (complement, part) in complements.iter_mut().zip(image) {
                *complement += factor * part * part;
            }
        }
        let is_sound = complements.iter().all(|&complement| complement > outside * LEAST_COMPLEMENT);
        is_sound.then_some(LeftOut { residuals, complements })
    }
}
