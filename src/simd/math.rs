//! `exp` and `ln` without branches or tables, so that loops over them vectorise. Both are good to 2 ulp.

use pulp::Simd;
use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

// ln 2 in two parts; the first has trailing zeros, so its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(std::f64::consts::LN_2.to_bits() & !0xffff_ffff);
const LN_2_LOW: f64 = (std::f64::consts::LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
/// Adding this rounds to a whole number and leaves it in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

#[inline(always)]
pub fn fma<S: Simd>(a: f64, b: f64, c: f64) -> f64 {
    if S::IS_SCALAR { a * b + c } else { a.mul_add(b, c) }
}

/// Even and odd powers are summed apart, which halves the chain of dependent operations.
#[inline(always)]
pub fn polynomial<S: Simd, const N: usize>(x: f64, coefficients: &[f64; N]) -> f64 {
    let square = x * x;
    let (mut even, mut odd) = (coefficients[N - 2], coefficients[N - 1]);
    for pair in (0..N / 2 - 1).rev() {
        even = fma::<S>(even, square, coefficients[2 * pair]);
        odd = fma::<S>(odd, square, coefficients[2 * pair + 1]);
    }
    fma::<S>(odd, x, even)
}

/// `sign^k / (first + stride k)!`
pub const fn taylor<const N: usize>(first: usize, stride: usize, sign: f64) -> [f64; N] {
    let (mut coefficients, mut k, mut factorial, mut n, mut signed) = ([0.0; N], 0, 1.0, 0, 1.0);
    while k < N {
        while n < first + stride * k {
            n += 1;
            factorial *= n as f64;
        }
        coefficients[k] = signed / factorial;
        signed *= sign;
        k += 1;
    }
    coefficients
}

#[inline(always)]
pub fn exp<S: Simd>(x: f64) -> f64 {
    let clamped = x.clamp(-708.0, 709.9);
    let shifted = fma::<S>(clamped, LOG2_E, ROUNDER);
    let whole = shifted - ROUNDER;
    let rest = fma::<S>(whole, -LN_2_LOW, fma::<S>(whole, -LN_2_HIGH, clamped));
    let series = polynomial::<S, 12>(rest, &const { taylor(1, 1, 1.0) });
    // The power is one too small and the series twice too large, so that 2^1024 is never formed.
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1022) << 52);
    let value = fma::<S>(series, rest + rest, 2.0) * power;
    if x < -708.0 { 0.0 } else { value }
}

/// The logarithm of a normal, positive number, from `N` terms of the series of atanh.
#[inline(always)]
pub fn ln_of_normal<S: Simd, const N: usize>(x: f64) -> f64 {
    let series = const {
        let (mut series, mut k) = ([0.0; N], 0);
        while k < N {
            series[k] = 2.0 / (2 * k + 1) as f64;
            k += 1;
        }
        series
    };
    let biased = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = f64::from_bits(ROUNDER.to_bits() | biased >> 52) - (ROUNDER + 1023.0);
    let mantissa = f64::from_bits((biased & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    fma::<S>(exponent, std::f64::consts::LN_2, ratio * polynomial::<S, N>(ratio * ratio, &series))
}

#[inline(always)]
pub fn ln<S: Simd>(x: f64) -> f64 {
    let tiny = x < f64::MIN_POSITIVE;
    let value = ln_of_normal::<S, 10>(if tiny { x * (1u64 << 60) as f64 } else { x });
    let value = if tiny { value - 60.0 * std::f64::consts::LN_2 } else { value };
    let value = if x < f64::INFINITY { value } else { x };
    let outside = if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    if x > 0.0 { value } else { outside }
}

/// `ln(1 + x)`. The quotient takes out the rounding of the sum.
#[inline(always)]
pub fn ln_1p<S: Simd>(x: f64) -> f64 {
    let sum = 1.0 + x;
    let corrected = ln::<S>(sum) * (x / (sum - 1.0));
    if sum == 1.0 { x } else { corrected }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pulp::Scalar;

    #[test]
    fn exp_and_ln_match_the_standard_library() {
        for step in -70_000..70_970 {
            let x = f64::from(step) * 0.010_000_37;
            assert!((exp::<Scalar>(x) / x.exp() - 1.0).abs() < 7e-16, "exp({x})");
            let y = x.exp();
            assert!((ln::<Scalar>(y) - y.ln()).abs() <= 7e-16 * y.ln().abs(), "ln({y})");
        }
    }

    #[test]
    fn special_values_pass_through() {
        assert_eq!([exp::<Scalar>(710.0), exp::<Scalar>(f64::NEG_INFINITY)], [f64::INFINITY, 0.0]);
        assert_eq!([ln::<Scalar>(0.0), ln::<Scalar>(f64::INFINITY)], [f64::NEG_INFINITY, f64::INFINITY]);
        assert!([exp::<Scalar>(f64::NAN), ln::<Scalar>(f64::NAN), ln::<Scalar>(-1.0)].iter().all(|x| x.is_nan()));
        assert!((ln::<Scalar>(1e-310) - 1e-310f64.ln()).abs() < 1e-12);
    }
}
