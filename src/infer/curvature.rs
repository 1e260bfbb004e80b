//! The Gauss-Newton Hessian `H = I + J'J`: sparse where data are many, of low rank where they are few.

use super::columns::dense_transposed;
use super::low_rank::LowRank;
use super::{Function, Linear, Model, Purpose};
use crate::base::{Result, fault};
use crate::simd::{Random, blend, dot, fill_normal, seeded};
use crate::sparse::{self, Accuracy, LeftOut, Precision};

/// A gradient is about `|J|` times its solution's size along `J`, so a solve in doubles is off by `1e-16 |J|^2`
/// posterior sds. Up to this norm, that is a thousandth.
const LARGEST_FOR_GRADIENTS: f64 = 3e6;

/// Directions that the data inform less than this are left out of a preconditioner.
const NEGLIGIBLE_STRENGTH: f64 = 0.03;

pub struct Curvature {
    form: Form,
    linear: Box<dyn Linear>,
}

enum Form {
    Sparse(Box<Precision>),
    LowRank(LowRank),
}

/// A direction, and the coordinate that measures along it.
pub struct Axis {
    /// One sd of the Gaussian.
    pub along: Vec<f64>,
    /// Its product with `along` is 1.
    pub coordinate: Vec<f64>,
    /// The variance of the coordinate before it was scaled.
    pub leverage: f64,
}

/// One thread's buffers for one curvature.
#[derive(Default)]
pub struct Work {
    sparse: sparse::Work,
    numbers: Vec<f64>,
    tangent: Option<Box<dyn Function>>,
}

/// An estimate of the Frobenius norm of `J`: about how many times sharper than the prior the data are.
pub fn stiffness(linear: &dyn Linear, dimension: usize) -> Result<f64> {
    const PROBES: u64 = 4;
    let mut tangent = linear.tangent()?;
    let mut probe = vec![0.0; dimension];
    let mut squares = 0.0;
    for seed in 0..PROBES {
        fill_normal(&mut seeded(seed), &mut probe);
        squares += if tangent.call(&probe) { dot(tangent.output(0), tangent.output(0)) } else { f64::INFINITY };
    }
    Ok((squares / PROBES as f64).sqrt())
}

fn sparse_precision(linear: &dyn Linear, like: Option<&Precision>, accuracy: Accuracy) -> Result<Precision> {
    let mut function = linear.tangent()?;
    let mut tangent = |z: &[f64]| if function.call(z) { function.output(0).to_vec() } else { vec![f64::NAN] };
    Precision::new(linear.system()?, like, accuracy, Some(&mut tangent))
}

impl Curvature {
    /// `like` may lend its ordering.
    pub fn at(model: &dyn Model, z: &[f64], purpose: Purpose, like: Option<&Self>) -> Result<Self> {
        let linear = model.linearise(z, purpose)?;
        let is_preconditioner = matches!(purpose, Purpose::Preconditioner(_));
        if linear.observations().min(z.len()) <= linear.affordable_rank(purpose) {
            let transposed = dense_transposed(&*linear, z.len())?;
            // The directions are good to the rounding of a unit vector, which `J` magnifies.
            if f64::EPSILON * transposed.norm_l2() <= purpose.accuracy().of_draw_at_worst {
                let negligible = if is_preconditioner { NEGLIGIBLE_STRENGTH } else { 0.0 };
                return Ok(Self { form: Form::LowRank(LowRank::new(&transposed, negligible)?), linear });
            }
        }
        let like = match like {
            Some(Self { form: Form::Sparse(precision), .. }) => Some(&**precision),
            _ => None,
        };
        let mut precision = sparse_precision(&*linear, like, purpose.accuracy())?;
        if is_preconditioner && stiffness(&*linear, z.len())? > LARGEST_FOR_GRADIENTS {
            precision = precision.widened()?;
        }
        Ok(Self { form: Form::Sparse(Box::new(precision)), linear })
    }

    pub fn observations(&self) -> usize {
        self.linear.observations()
    }

    pub fn stiffness(&self, dimension: usize) -> Result<f64> {
        stiffness(&*self.linear, dimension)
    }

    pub fn log_determinant(&self) -> f64 {
        match &self.form {
            Form::Sparse(precision) => precision.log_determinant(),
            Form::LowRank(low_rank) => low_rank.log_determinant(),
        }
    }

    /// For the data `w` of a linear model.
    pub fn left_out(&self, w: &[f64]) -> Result<LeftOut> {
        match &self.form {
            Form::Sparse(precision) => precision.left_out(w),
            Form::LowRank(low_rank) => match low_rank.left_out(w) {
                Some(left_out) => Ok(left_out),
                None => sparse_precision(&*self.linear, None, Accuracy::SIX_DIGITS)?.left_out(w),
            },
        }
    }

    pub fn solve(&self, values: &mut [f64], work: &mut Work) {
        self.solve_with(values, &[], work);
    }

    /// Replaces `values` by `H^-1 (values + J'w)`. An empty `w` is zero.
    pub fn solve_with(&self, values: &mut [f64], w: &[f64], work: &mut Work) {
        match &self.form {
            Form::Sparse(precision) => precision.solve(values, w, &mut work.sparse),
            Form::LowRank(low_rank) => {
                low_rank.rescale(f64::recip, values, &mut work.numbers);
                if !w.is_empty() {
                    low_rank.add_pulled(f64::recip, w, values);
                }
            }
        }
    }

    /// A draw with covariance `H^-1`.
    pub fn draw(&self, random: &mut Random, values: &mut [f64], work: &mut Work) {
        fill_normal(random, values);
        match &self.form {
            Form::Sparse(precision) => {
                work.numbers.resize(precision.observations(), 0.0);
                fill_normal(random, &mut work.numbers);
                precision.solve(values, &work.numbers, &mut work.sparse);
            }
            Form::LowRank(low_rank) => low_rank.rescale(|value| value.sqrt().recip(), values, &mut work.numbers),
        }
    }

    /// The variance of `slope . z`.
    pub fn variance_along(&self, slope: &[f64]) -> f64 {
        match &self.form {
            Form::Sparse(precision) => precision.variance_along(slope),
            Form::LowRank(low_rank) => {
                let mut root = slope.to_vec();
                low_rank.rescale(|value| value.sqrt().recip(), &mut root, &mut Vec::new());
                dot(&root, &root)
            }
        }
    }

    /// About how many directions the data inform: the trace of `J H^-1 J'`.
    pub fn informed_directions(&self, dimension: usize) -> Result<f64> {
        const DRAWS: usize = 16;
        let mut random = seeded(0);
        let mut v = vec![0.0; dimension];
        let mut work = Work::default();
        let mut total = 0.0;
        for _ in 0..DRAWS {
            self.draw(&mut random, &mut v, &mut work);
            total += self.energy(&v, &mut work)? - dot(&v, &v);
        }
        Ok(total / DRAWS as f64)
    }

    /// `Jv`, unless that overflows.
    fn pushed<'a>(&self, v: &[f64], work: &'a mut Work) -> Result<Option<&'a [f64]>> {
        let tangent = match &mut work.tangent {
            Some(tangent) => tangent,
            empty => empty.insert(self.linear.tangent()?),
        };
        Ok(if tangent.call(v) { Some(tangent.output(0)) } else { None })
    }

    /// `v'Hv`
    pub fn energy(&self, v: &[f64], work: &mut Work) -> Result<f64> {
        let from_data = match &self.form {
            Form::Sparse(_) => self.pushed(v, work)?.map_or(f64::INFINITY, |image| dot(image, image)),
            Form::LowRank(low_rank) => low_rank.information_along(v),
        };
        Ok(dot(v, v) + from_data)
    }

    /// Adds `Jv` to `w`.
    pub fn add_pushed(&self, v: &[f64], w: &mut [f64], work: &mut Work) -> Result<()> {
        match &self.form {
            Form::Sparse(_) => match self.pushed(v, work)? {
                Some(image) => blend(w, 1.0, image, 1.0),
                None => w.fill(f64::NAN),
            },
            Form::LowRank(low_rank) => low_rank.add_pushed(v, w),
        }
        Ok(())
    }

    /// The direction `H^-1 (g + J'w)`, unless that is zero.
    pub fn axis(&self, g: Vec<f64>, w: &[f64]) -> Result<Option<Axis>> {
        let mut along = g.clone();
        let mut coordinate = g;
        self.solve_with(&mut along, w, &mut Work::default());
        self.add_pulled(w, &mut coordinate)?;
        let leverage = dot(&along, &coordinate);
        if !leverage.sqrt().is_normal() {
            return Ok(None);
        }
        for value in along.iter_mut().chain(&mut coordinate) {
            *value /= leverage.sqrt();
        }
        Ok(Some(Axis { along, coordinate, leverage }))
    }

    /// Adds `J'w` to `values`.
    fn add_pulled(&self, w: &[f64], values: &mut [f64]) -> Result<()> {
        match &self.form {
            Form::Sparse(_) => {
                let mut adjoint = self.linear.adjoint()?;
                if !adjoint.call(w) {
                    return Err(fault!("the model's gradient overflowed"));
                }
                blend(values, 1.0, adjoint.output(0), 1.0);
            }
            Form::LowRank(low_rank) => low_rank.add_pulled(|_| 1.0, w, values),
        }
        Ok(())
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
        self.curvature.variance_along(slope)
    }
}
