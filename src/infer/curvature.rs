//! The Gauss-Newton Hessian `H = I + J'J`: sparse where data are many, of low rank where they are few.

use super::{Function, Linear, Model, Purpose};
use crate::base::{Result, fault, interrupt};
use crate::simd::{Random, blend, dot, fill_normal, seeded};
use crate::sparse::Precision;
use faer::Mat;
use rayon::prelude::*;

pub enum Curvature {
    Sparse(Box<Precision>, Box<dyn Linear>),
    /// Orthonormal directions, the eigenvalues of `J'J` along them, and the unit vectors that `J` takes them to.
    LowRank(Mat<f64>, Vec<f64>, Mat<f64>),
}

/// Applies a linear function to each column that `input` writes.
pub fn map_columns(
    function: impl Fn() -> Result<Box<dyn Function>> + Sync,
    (inputs, outputs, columns): (usize, usize, usize),
    input: impl Fn(usize, &mut [f64]) + Sync,
) -> Result<Mat<f64>> {
    let mut images = Mat::zeros(outputs, columns);
    let mut targets: Vec<_> = images.col_iter_mut().enumerate().collect();
    let share = if inputs * columns < 200_000 { columns } else { columns.div_ceil(rayon::current_num_threads()) };
    targets.par_chunks_mut(share.max(1)).try_for_each(|targets| {
        let (mut function, mut column) = (function()?, vec![0.0; inputs]);
        targets.iter_mut().try_for_each(|(index, image)| {
            input(*index, &mut column);
            if !function.call(&column) || !dot(function.output(0), function.output(0)).is_finite() {
                return Err(fault!("the model's output overflowed"));
            }
            image.copy_from(faer::ColRef::from_slice(function.output(0)));
            interrupt::check()
        })
    })?;
    Ok(images)
}

/// `J'`, from whichever side takes fewer solves.
pub fn dense_transposed(linear: &dyn Linear, dimension: usize) -> Result<Mat<f64>> {
    let unit = |index: usize, column: &mut [f64]| {
        column.fill(0.0);
        column[index] = 1.0;
    };
    let observations = linear.observations();
    if observations < dimension {
        return map_columns(|| linear.adjoint(), (observations, dimension, observations), unit);
    }
    Ok(map_columns(|| linear.tangent(), (dimension, observations, dimension), unit)?.transpose().to_owned())
}

impl Curvature {
    pub fn at(model: &dyn Model, z: &[f64], purpose: Purpose, like: Option<&Self>) -> Result<Self> {
        let linear = model.linearise(z, purpose)?;
        if linear.observations().min(z.len()) <= linear.affordable_rank(purpose) {
            return Self::low_rank(
                &dense_transposed(&*linear, z.len())?,
                if let Purpose::Preconditioner(_) = purpose { 0.03 } else { 0.0 },
            );
        }
        let like = if let Some(Self::Sparse(precision, _)) = like { Some(&**precision) } else { None };
        Ok(Self::Sparse(Box::new(Precision::new(linear.system()?, like)?), linear))
    }

    /// From `J'`, without the eigenvalues below `negligible`.
    fn low_rank(transposed: &Mat<f64>, negligible: f64) -> Result<Self> {
        let svd = transposed.thin_svd().map_err(|_| fault!("the posterior's curvature could not be computed"))?;
        let strengths: Vec<f64> = svd
            .S()
            .column_vector()
            .iter()
            .map(|value| value * value)
            .take_while(|&square| square > negligible)
            .collect();
        let [directions, images] = [svd.U(), svd.V()].map(|vectors| vectors.subcols(0, strengths.len()).to_owned());
        Ok(Self::LowRank(directions, strengths, images))
    }

    pub fn log_determinant(&self) -> f64 {
        match self {
            Self::Sparse(precision, _) => precision.log_determinant,
            Self::LowRank(_, strengths, _) => strengths.iter().map(|strength| strength.ln_1p()).sum(),
        }
    }

    /// The diagonal of `J H^-1 J'`.
    pub fn leverages(&self) -> Result<Vec<f64>> {
        match self {
            Self::Sparse(precision, _) => precision.variances().map(|[observed, _]| observed),
            Self::LowRank(_, strengths, images) => {
                let leverage = |row: faer::RowRef<f64>| {
                    row.iter().zip(strengths).map(|(part, strength)| part * part * strength / (1.0 + strength)).sum()
                };
                Ok(images.row_iter().map(leverage).collect())
            }
        }
    }
}

/// One thread's buffers for a curvature.
#[derive(Default)]
pub struct Work {
    states: Vec<[f64; 2]>,
    noise: Vec<f64>,
    tangent: Option<Box<dyn Function>>,
}

impl Curvature {
    /// Multiplies `values` by `H^power` along the low-rank directions.
    fn rescale(directions: &Mat<f64>, strengths: &[f64], power: impl Fn(f64) -> f64, values: &mut [f64]) {
        for (k, strength) in strengths.iter().enumerate() {
            let direction = directions.col_as_slice(k);
            blend(values, 1.0, direction, (power(1.0 + strength) - 1.0) * dot(direction, values));
        }
    }

    pub fn solve(&self, values: &mut [f64], work: &mut Work) {
        match self {
            Self::Sparse(precision, _) => precision.solve(values, &[], &mut work.states),
            Self::LowRank(directions, strengths, _) => Self::rescale(directions, strengths, f64::recip, values),
        }
    }

    /// Replaces `values` by `H^-1 (values + J' residual)`.
    pub fn solve_with(&self, values: &mut [f64], residual: &[f64], work: &mut Work) {
        match self {
            Self::Sparse(precision, _) => precision.solve(values, residual, &mut work.states),
            Self::LowRank(directions, strengths, images) => {
                self.solve(values, work);
                for (k, strength) in strengths.iter().enumerate() {
                    let along = strength.sqrt() / (1.0 + strength) * dot(images.col_as_slice(k), residual);
                    blend(values, 1.0, directions.col_as_slice(k), along);
                }
            }
        }
    }

    /// A draw with covariance `H^-1`.
    pub fn draw(&self, random: &mut Random, values: &mut [f64], work: &mut Work) {
        fill_normal(random, values);
        match self {
            Self::Sparse(precision, _) => {
                work.noise.resize(precision.observations(), 0.0);
                fill_normal(random, &mut work.noise);
                precision.solve(values, &work.noise, &mut work.states);
            }
            Self::LowRank(directions, strengths, _) => {
                Self::rescale(directions, strengths, |value| value.sqrt().recip(), values)
            }
        }
    }

    /// About how many directions the data inform: the trace of `J H^-1 J'`.
    pub fn informed_directions(&self, dimension: usize) -> Result<f64> {
        const DRAWS: usize = 16;
        let (mut random, mut v, mut work) = (seeded(0), vec![0.0; dimension], Work::default());
        let one = |_| {
            self.draw(&mut random, &mut v, &mut work);
            Ok((self.energy(&v, &mut work)? - dot(&v, &v)) / DRAWS as f64)
        };
        (0..DRAWS).map(one).sum()
    }

    /// `v'Hv`
    pub fn energy(&self, v: &[f64], work: &mut Work) -> Result<f64> {
        let from_data = match self {
            Self::Sparse(_, linear) => {
                let tangent = match &mut work.tangent {
                    Some(tangent) => tangent,
                    empty => empty.insert(linear.tangent()?),
                };
                if tangent.call(v) { dot(tangent.output(0), tangent.output(0)) } else { f64::INFINITY }
            }
            Self::LowRank(directions, strengths, _) => strengths
                .iter()
                .enumerate()
                .map(|(k, strength)| strength * dot(directions.col_as_slice(k), v).powi(2))
                .sum(),
        };
        Ok(dot(v, v) + from_data)
    }
}

/// The law N(centre, H^-1).
pub struct Gaussian {
    pub centre: Vec<f64>,
    pub(super) curvature: Curvature,
}

impl Gaussian {
    pub fn draw(&self, seed: u64, z: &mut [f64]) {
        self.curvature.draw(&mut seeded(seed), z, &mut Work::default());
        blend(z, 1.0, &self.centre, 1.0);
    }

    /// The variance of `slope . z`.
    pub fn variance_along(&self, slope: &[f64]) -> f64 {
        let mut solved = slope.to_vec();
        self.curvature.solve(&mut solved, &mut Work::default());
        dot(slope, &solved).max(0.0)
    }
}
