//! The two precisions that a posterior's factor is held in.

use crate::simd::math::fma;
use pulp::Simd;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// The sum of two doubles, which holds about 32 digits and costs about ten times as much.
pub type Wide = faer::fx128;

pub trait Real:
    Copy
    + From<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const ZERO: Self;
    const EPSILON: f64;

    fn rounded(self) -> f64;

    /// `self * factor + addend`
    fn times_plus<S: Simd>(self, factor: Self, addend: Self) -> Self;
}

impl Real for f64 {
    const ZERO: Self = 0.0;
    const EPSILON: f64 = f64::EPSILON;

    #[inline(always)]
    fn rounded(self) -> f64 {
        self
    }

    #[inline(always)]
    fn times_plus<S: Simd>(self, factor: Self, addend: Self) -> Self {
        fma::<S>(self, factor, addend)
    }
}

impl Real for Wide {
    const ZERO: Self = Self::from_f64(0.0);
    const EPSILON: f64 = f64::EPSILON * f64::EPSILON;

    #[inline(always)]
    fn rounded(self) -> f64 {
        self.0 + self.1
    }

    #[inline(always)]
    fn times_plus<S: Simd>(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }
}
