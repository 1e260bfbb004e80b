//! Distribution functions that `libm` lacks.

use std::f64::consts::{LN_2, SQRT_2, TAU};

pub fn normal_density(x: f64) -> f64 {
    (-0.5 * x * x).exp() / TAU.sqrt()
}

pub fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x / SQRT_2)
}

pub fn log_normal_cdf(x: f64) -> f64 {
    /// Below this the cdf is close to underflow, and its asymptotic series is good to 1e-14.
    const FAR: f64 = -35.0;
    if x > 0.0 {
        return (-normal_cdf(-x)).ln_1p();
    }
    if x > FAR {
        return normal_cdf(x).ln();
    }
    let small = x.powi(-2);
    let series = (1..=5).rev().fold(1.0, |rest, k| 1.0 - f64::from(2 * k - 1) * small * rest);
    -0.5 * x * x - (-x * TAU.sqrt() / series).ln()
}

/// `log(1 - exp(x))`
pub fn log_one_minus_exp(x: f64) -> f64 {
    if x > -LN_2 { (-x.exp_m1()).ln() } else { (-x.exp()).ln_1p() }
}

pub fn normal_quantile(p: f64) -> f64 {
    if p > 0.5 {
        return -normal_quantile(1.0 - p);
    }
    if p <= 0.0 {
        return if p == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    }
    // The log of the cdf is concave, so Newton's method converges from anywhere.
    (0..7)
        .fold(-(-2.0 * (2.0 * p).ln()).sqrt(), |x, _| x - (normal_cdf(x) / p).ln() * normal_cdf(x) / normal_density(x))
}

/// The log of the lower or upper tail of the gamma distribution with unit rate, at `exp(log_x)`.
fn log_gamma_tail(shape: f64, log_x: f64, upper: bool) -> f64 {
    let x = log_x.exp();
    let log_front = shape * log_x - x - libm::lgamma(shape);
    let in_upper = x > shape + 1.0;
    let log_near = if in_upper {
        let depth = 30 + (10.0 * shape.sqrt() + 100.0 / x) as usize;
        let fraction = (1..=depth)
            .rev()
            .fold(0.0, |rest, k| k as f64 * (k as f64 - shape) / (x + (2 * k + 1) as f64 - shape - rest));
        log_front - (x + 1.0 - shape - fraction).ln()
    } else {
        let terms = (1..).scan(1.0, |term, k| {
            *term *= x / (shape + f64::from(k));
            (*term > 1e-17).then_some(*term)
        });
        log_front + ((1.0 + terms.sum::<f64>()) / shape).ln()
    };
    if in_upper == upper { log_near } else { (-log_near.exp()).ln_1p() }
}

/// The quantile of the unit-rate gamma distribution at the probability of the normal score `z`.
pub fn gamma_of_normal(z: f64, shape: f64) -> f64 {
    if !(z.abs() < 37.0 && shape > 0.0 && shape <= 1e9) {
        return f64::NAN;
    }
    let (upper, target) = (z > 0.0, normal_cdf(-z.abs()).ln());
    let cube = 1.0 - 1.0 / (9.0 * shape) + z / (3.0 * shape.sqrt());
    let mut log_x =
        if cube > 0.3 { (shape * cube.powi(3)).ln() } else { (normal_cdf(z).ln() + libm::lgamma(shape + 1.0)) / shape };
    for _ in 0..100 {
        let tail = log_gamma_tail(shape, log_x, upper);
        let slope = (shape * log_x - log_x.exp() - libm::lgamma(shape) - tail).exp();
        let step = (if upper { tail - target } else { target - tail } / slope).min(2.0);
        log_x += step;
        if step.abs() < 1e-10 {
            break;
        }
    }
    log_x.exp()
}

/// The quantile of the Poisson distribution at the probability of the normal score `z`.
pub fn poisson_of_normal(z: f64, rate: f64) -> f64 {
    if !(z.abs() < 37.0 && (0.0..=1e15).contains(&rate)) {
        return f64::NAN;
    }
    // Past a million the Cornish-Fisher expansion is within a thousandth of a count.
    let mut count = (rate + z * rate.sqrt() + (z * z - 1.0) / 6.0).round().max(0.0);
    if rate > 1e6 || rate == 0.0 {
        return count.min(2.0 * rate);
    }
    let reaches = |count: f64| log_gamma_tail(count + 1.0, rate.ln(), true) >= normal_cdf(z).ln();
    while count > 0.0 && reaches(count - 1.0) {
        count -= 1.0;
    }
    while !reaches(count) {
        count += 1.0;
    }
    count
}

pub fn digamma(x: f64) -> f64 {
    if x <= 0.0 {
        return digamma(1.0 - x) - std::f64::consts::PI / (std::f64::consts::PI * x).tan();
    }
    let (far, steps): (f64, f64) = (x + 12.0, (0..12).map(|k| 1.0 / (x + f64::from(k))).sum());
    let small = far.powi(-2);
    far.ln() - 0.5 / far - small * (1.0 / 12.0 - small * (1.0 / 120.0 - small * (1.0 / 252.0 - small / 240.0))) - steps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_invert_closed_form_cdfs() {
        for z in [-8.0, -3.0, -0.5, 0.0, 0.1, 2.0, 7.0] {
            assert!((normal_quantile(normal_cdf(-f64::abs(z))) + f64::abs(z)).abs() < 1e-12);
            let exponential = if z > 0.0 { -normal_cdf(-z).ln() } else { -(-normal_cdf(z)).ln_1p() };
            assert!((gamma_of_normal(z, 1.0) / exponential - 1.0).abs() < 1e-10, "{z}");
            assert!((libm::erfc(gamma_of_normal(z, 0.5).sqrt()) / normal_cdf(-z) - 1.0).abs() < 1e-9, "{z}");
            let x = gamma_of_normal(z, 40.0);
            let poisson_tail: f64 =
                (0..40).map(|k| (f64::from(k) * x.ln() - x - libm::lgamma(f64::from(k + 1))).exp()).sum();
            assert!((poisson_tail / normal_cdf(-z) - 1.0).abs() < 1e-9, "{z}");
        }
        assert!((log_normal_cdf(-36.0) - normal_cdf(-36.0).ln()).abs() < 1e-12);
        assert!((digamma(1.0) + 0.577_215_664_901_532_9).abs() < 1e-12);
    }
}
