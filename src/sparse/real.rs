//! The two precisions that a posterior's factor is held in.

use crate::simd::math::fma;
use pulp::Simd;
use std::ops::{Add, Div, Mul, Neg, Sub};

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

/// A double and its rounding error, which hold about 32 digits together. faer has such a type, but its operations are
/// calls that cannot be inlined, and a factorisation took several times as long with it.
#[derive(Clone, Copy)]
pub struct Wide {
    high: f64,
    low: f64,
}

impl Wide {
    /// `small` must be no larger than `large`.
    #[inline(always)]
    fn sum(large: f64, small: f64) -> Self {
        let high = large + small;
        Self { high, low: small - (high - large) }
    }
}

impl From<f64> for Wide {
    #[inline(always)]
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl Add for Wide {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let high = self.high + other.high;
        let from_other = high - self.high;
        let rounding = (self.high - (high - from_other)) + (other.high - from_other);
        Self::sum(high, rounding + (self.low + other.low))
    }
}

impl Neg for Wide {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Sub for Wide {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let high = self.high * other.high;
        let rounding = self.high.mul_add(other.high, -high);
        Self::sum(high, rounding + (self.high * other.low + self.low * other.high))
    }
}

impl Div for Wide {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        let first = self.high / other.high;
        let rest = self - other * Self::from(first);
        Self::sum(first, rest.high / other.high)
    }
}

impl Real for Wide {
    const ZERO: Self = Self { high: 0.0, low: 0.0 };
    const EPSILON: f64 = f64::EPSILON * f64::EPSILON;

    #[inline(always)]
    fn rounded(self) -> f64 {
        self.high
    }

    #[inline(always)]
    fn times_plus<S: Simd>(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }
}
