//! The parameters' marginal density as a terrain. It has no gradient, so Newton's method works on differences. They
//! are taken along the axes of the last Hessian, so their scale is right however badly the parameters are scaled.

use super::conditional::Conditioner;
use crate::base::{Result, interrupt};
use crate::infer::modes::{Effort, Mode, Spot, Survey, Terrain, search};
use crate::infer::{Model, feasible};
use crate::simd::{Random, dot, fill_normal, seeded};
use crate::sparse::Accuracy;
use faer::{Col, ColRef, Mat, Scale, Side};

const MOST_STEPS: usize = 200;

/// In lengths of an axis, which is about an sd.
const DIFFERENCE: f64 = 0.02;

/// In prior sds.
const FIRST_AXIS: f64 = 0.1;
const LONGEST_AXIS: f64 = 3.0;
const LONGEST_STEP: f64 = 2.0;

/// A curvature that is negative beyond the rounding of differences.
const CREST: f64 = 1e-3;

/// A gain in the log density that is not worth another step: for an estimate that is shown, and for a sampler's start.
const FINE_TOLERANCE: f64 = 1e-7;
const ROUGH_TOLERANCE: f64 = 1e-2;

/// Steps without a gain in which the axes may find their lengths.
const MOST_IDLE_STEPS: usize = 12;

/// A scout gets no cheap descent here, so it takes more of them.
const FEWEST_SCOUTS: usize = 24;

/// Each draw costs a factorisation.
const MOST_SCREENED: usize = 24;

/// Evaluations.
const TIRING: usize = 8000;

pub struct Marginal<'a> {
    pub conditioner: Conditioner<'a>,
    /// 1 for the posterior, and 0 for the likelihood.
    prior_weight: f64,
    evaluations: usize,
}

impl<'a> Marginal<'a> {
    pub fn new(model: &'a dyn Model, parameters: &'a [usize], prior_weight: f64) -> Result<Self> {
        let conditioner = Conditioner::new(model, parameters, Accuracy::FOR_SAMPLING)?;
        Ok(Self { conditioner, prior_weight, evaluations: 0 })
    }

    pub fn survey(&mut self, seed: u64) -> Result<Survey<Mat<f64>>> {
        let model = self.conditioner.model;
        let mut random = seeded(0);
        let start = feasible(model, |attempt, z| {
            if attempt > 0 {
                fill_normal(&mut random, z);
            }
        })?;
        let start: Vec<f64> = self.conditioner.parameters.iter().map(|&at| start[at]).collect();
        self.conditioner.given(&start)?;
        let mut effort = Effort::for_unknowns(model.dimension());
        effort.fewest_scouts = effort.fewest_scouts.max(FEWEST_SCOUTS);
        effort.screened = effort.screened.min(MOST_SCREENED);
        effort.most_scouts = effort.most_scouts.max(8 * FEWEST_SCOUTS);
        search(self, &start, effort, seed)
    }

    fn height_at(&mut self, at: &Col<f64>) -> f64 {
        self.height(&at.iter().copied().collect::<Vec<_>>())
    }

    /// The gradient and the lower triangle of the Hessian, in units of the axes.
    fn differences(&mut self, at: &Col<f64>, height: f64, axes: &Mat<f64>) -> (Col<f64>, Mat<f64>) {
        let count = axes.ncols();
        let mut gradient = Col::zeros(count);
        let mut hessian = Mat::zeros(count, count);
        let mut ahead = Vec::new();
        for i in 0..count {
            ahead.push(self.height_at(&(at + DIFFERENCE * axes.col(i))));
            let behind = self.height_at(&(at - DIFFERENCE * axes.col(i)));
            gradient[i] = (ahead[i] - behind) / (2.0 * DIFFERENCE);
            hessian[(i, i)] = (ahead[i] + behind - 2.0 * height) / DIFFERENCE.powi(2);
            for j in 0..i {
                let both = self.height_at(&(at + DIFFERENCE * (axes.col(i) + axes.col(j))));
                hessian[(i, j)] = (both - ahead[i] - ahead[j] + height) / DIFFERENCE.powi(2);
            }
        }
        (gradient, hessian)
    }

    /// Lengthens each axis until the density falls on both sides of it. Differences across a jump or an edge say that a
    /// mode is narrow, when it may be wide on the other side.
    fn widen(&mut self, at: &Col<f64>, height: f64, axes: &mut Mat<f64>) {
        /// A Gaussian rises by this much at half an sd.
        const RISE: f64 = 0.125;
        for mut axis in axes.col_iter_mut() {
            while axis.norm_l2() < LONGEST_AXIS / 2.0
                && self.height_at(&(at + &axis)).min(self.height_at(&(at - &axis))) < height + RISE
            {
                axis *= Scale(2.0);
            }
        }
    }

    /// Descends within the span of `axes`, which become the sds of the Gaussian that fits there.
    fn minimise(&mut self, from: &[f64], mut axes: Mat<f64>, enough: f64) -> Result<Mode<Mat<f64>>> {
        let mut at = ColRef::from_slice(from).to_owned();
        let mut height = self.height(from);
        let tolerance = if self.prior_weight == 0.0 { FINE_TOLERANCE } else { ROUGH_TOLERANCE };
        let mut idle_steps = 0;
        let mut is_settled = axes.ncols() == 0;
        for _ in 0..MOST_STEPS {
            if is_settled || height < enough || !height.is_finite() {
                break;
            }
            interrupt::check()?;
            let (gradient, hessian) = self.differences(&at, height, &axes);
            let eigen = if hessian.is_all_finite() { hessian.self_adjoint_eigen(Side::Lower).ok() } else { None };
            let Some(eigen) = eigen else {
                axes *= Scale(0.25);
                continue;
            };
            // An axis grows tenfold at most, and shrinks a thousandfold: past that the differences were not quadratic.
            let stretch = |k: usize| eigen.S()[k].abs().clamp(1e-2, 1e6).sqrt().recip();
            let turn = Mat::from_fn(axes.ncols(), axes.ncols(), |i, k| eigen.U()[(i, k)] * stretch(k));
            axes = &axes * &turn;
            let mut axes_fit = true;
            for (k, mut axis) in axes.col_iter_mut().enumerate() {
                let cut = (LONGEST_AXIS / axis.norm_l2()).min(1.0);
                axis *= Scale(cut);
                axes_fit &= stretch(k) > 0.3 && (stretch(k) < 3.0 || cut < 1.0);
            }
            let mut slopes = turn.transpose() * gradient;
            // On a ridge's crest there is no slope, but either side is downhill.
            if eigen.S()[0] < -CREST {
                slopes[0] = slopes[0].abs().max(1.0).copysign(slopes[0]);
            }
            let direction = &axes * &slopes;
            let mut length = (LONGEST_STEP / direction.norm_max()).min(1.0);
            let mut gain = 0.0;
            // The step promises half the square of the slopes, and halving a slight one is of no use.
            let halvings = if slopes.squared_norm_l2() < tolerance { 1 } else { 20 };
            for _ in 0..halvings {
                let there = &at - length * &direction;
                let lowered = self.height_at(&there);
                if lowered < height {
                    gain = height - lowered;
                    height = lowered;
                    at = there;
                    break;
                }
                length /= 2.0;
            }
            idle_steps = if gain < tolerance { idle_steps + 1 } else { 0 };
            is_settled = (idle_steps > 0 && axes_fit) || idle_steps == MOST_IDLE_STEPS;
        }
        if height >= enough {
            self.widen(&at, height, &mut axes);
        }
        let log_volume: f64 = axes.qr().thin_R().diagonal().column_vector().iter().map(|side| side.abs().ln()).sum();
        let spot = Spot { at: at.iter().copied().collect(), height };
        Ok(Mode { spot, log_mass: self.prior_weight * log_volume - height, is_settled, shape: axes })
    }
}

impl Terrain for Marginal<'_> {
    /// `R`, where `R R'` is the inverse Hessian.
    type Shape = Mat<f64>;

    fn height(&mut self, at: &[f64]) -> f64 {
        self.misfit(at) + self.prior_weight * dot(at, at) / 2.0
    }

    fn misfit(&mut self, at: &[f64]) -> f64 {
        self.evaluations += 1;
        match self.conditioner.given(at) {
            Ok(given) if given.log_likelihood.is_finite() => -given.log_likelihood,
            _ => f64::INFINITY,
        }
    }

    fn approach(&mut self, from: Spot, _: &Mat<f64>) -> Result<Spot> {
        Ok(from)
    }

    fn settle(&mut self, from: &[f64]) -> Result<Mode<Mat<f64>>> {
        self.minimise(from, Scale(FIRST_AXIS) * Mat::<f64>::identity(from.len(), from.len()), f64::NEG_INFINITY)
    }

    fn relax(&mut self, from: &[f64], across: &[f64], enough: f64) -> Result<Spot> {
        let basis = ColRef::from_slice(across).as_mat().qr().compute_Q();
        Ok(self.minimise(from, Scale(FIRST_AXIS) * basis.subcols(1, from.len() - 1), enough)?.spot)
    }

    fn is_tired(&self) -> bool {
        self.evaluations > TIRING
    }

    fn scatter(&self, shape: &Mat<f64>, random: &mut Random, offset: &mut [f64]) {
        fill_normal(random, offset);
        let scattered = shape * ColRef::from_slice(offset);
        for (offset, scattered) in offset.iter_mut().zip(scattered.iter()) {
            *offset = *scattered;
        }
    }
}
