//! Near-best rational approximation of `z^-s` on `[1, ratio]`, in partial fractions.
//!
//! `z^-s` is the integral of `1 / (z + t)` against the positive measure `sin(pi s) / pi * t^-s dt`. Its Hermite
//! interpolant at Zolotarev's points is therefore a Gauss rule for that measure: the poles are negative, the
//! weights positive, and the relative error falls like `exp(-2 pi^2 n / ln(16 ratio))`, as the best one's does.

use faer::Mat;
use std::f64::consts::PI;
use std::sync::OnceLock;

pub const DEFAULT_TOLERANCE: f64 = 1e-6;
pub const TOLERANCES: std::ops::RangeInclusive<f64> = 1e-12..=0.1;

/// `weight / (slope * z + offset)`
#[derive(Clone, Copy, Debug)]
pub struct Pole {
    pub weight: f64,
    pub slope: f64,
    pub offset: f64,
}

const RUNGS: usize = 72;

/// The approximations of one power for the ratios 2, 4, 8, ..., each made when first needed.
pub struct Ladder {
    pub power: f64,
    pub tolerance: f64,
    rungs: [OnceLock<Option<Vec<Pole>>>; RUNGS],
}

impl Ladder {
    pub fn new(power: f64, tolerance: f64) -> Self {
        Self { power, tolerance, rungs: [const { OnceLock::new() }; RUNGS] }
    }

    /// `None` when double precision cannot meet the tolerance on so wide an interval.
    pub fn poles(&self, ratio: f64) -> Option<&[Pole]> {
        let rung = ratio.is_finite().then(|| ratio.log2().ceil().max(1.0) as usize)?;
        self.rungs.get(rung)?.get_or_init(|| approximate(self.power, 2f64.powi(rung as i32), self.tolerance)).as_deref()
    }
}

fn approximate(power: f64, ratio: f64, tolerance: f64) -> Option<Vec<Pole>> {
    let expected = (4.0 * (PI * power).sin() / tolerance).ln() * (16.0 * ratio).ln() / (2.0 * PI * PI);
    let fewest = (expected as usize).max(1);
    (fewest..fewest + 8).find_map(|count| {
        let mut poles = gauss_rule(power, ratio, count)?;
        let (low, high) = relative_range(&poles, power, ratio);
        // A Gauss rule errs to one side; centring it halves the error.
        poles.iter_mut().for_each(|pole| pole.weight *= 2.0 / (low + high));
        ((high - low) / (high + low) < 0.98 * tolerance).then_some(poles)
    })
}

/// The least and greatest of approximation over truth, on a grid that is densest at the ends, as the ripples are.
fn relative_range(poles: &[Pole], power: f64, ratio: f64) -> (f64, f64) {
    let samples = 48 * poles.len();
    (0..=samples).fold((f64::INFINITY, 0.0), |(low, high), at| {
        let z = ratio.powf((1.0 - (PI * at as f64 / samples as f64).cos()) / 2.0);
        let relative =
            z.powf(power) * poles.iter().map(|pole| pole.weight / (pole.slope * z + pole.offset)).sum::<f64>();
        (low.min(relative), high.max(relative))
    })
}

/// The Galerkin projection of the measure, in the variable `t / (t + centre)`, on a rational Krylov space.
fn gauss_rule(power: f64, ratio: f64, count: usize) -> Option<Vec<Pole>> {
    const STEP: f64 = 0.5;
    let centre = ratio.sqrt();
    // The trapezoid rule in ln t is exact to rounding. The tails beyond it are geometric sums.
    let nodes: Vec<f64> = (0..((ratio.ln() + 72.0) / STEP) as usize).map(|k| (k as f64 * STEP - 36.0).exp()).collect();
    let mut root: Vec<f64> =
        nodes.iter().map(|t| (STEP * (PI * power).sin() / PI * t.powf(1.0 - power) / (t + centre)).sqrt()).collect();
    root[0] /= (-(-STEP * (1.0 - power)).exp_m1()).sqrt();
    root[nodes.len() - 1] /= (-(-STEP * power).exp_m1()).sqrt();

    let mut basis: Vec<Vec<f64>> = Vec::new();
    for k in 0..count {
        // Alternating ends keep each new vector far from the span of the earlier ones.
        let point =
            zolotarev_point(ratio, ((if k % 2 == 0 { k / 2 } else { count - 1 - k / 2 }) as f64 + 0.5) / count as f64);
        let mut next: Vec<f64> = root.iter().zip(&nodes).map(|(value, t)| value * (t + centre) / (t + point)).collect();
        for earlier in basis.iter().chain(&basis) {
            let overlap = crate::simd::dot(&next, earlier);
            crate::simd::blend(&mut next, 1.0, earlier, -overlap);
        }
        let norm = crate::simd::dot(&next, &next).sqrt();
        basis.push(next.iter().map(|value| value / norm).collect());
    }
    // Singular vectors of the square roots resolve poles that eigenvectors would lose to rounding; the small
    // poles come from one end of the variable and the large ones from the other.
    let basis = Mat::from_fn(nodes.len(), count, |row, column| basis[column][row]);
    let shares = |t: f64| [t / (t + centre), centre / (t + centre)];
    let modes = |end: usize| {
        let weighted =
            Mat::from_fn(nodes.len(), count, |row, column| shares(nodes[row])[end].sqrt() * basis[(row, column)]);
        weighted.thin_svd().ok().map(|svd| &basis * svd.V())
    };
    let (falling, rising) = (modes(0)?, modes(1)?);
    let pole = |mode: &[f64]| {
        let mean = |end: usize| mode.iter().zip(&nodes).map(|(value, &t)| value * value * shares(t)[end]).sum::<f64>();
        Pole { weight: crate::simd::dot(mode, &root).powi(2), slope: mean(1) / centre, offset: mean(0) }
    };
    let choose = |k: usize| {
        Some(pole(falling.col_as_slice(k)))
            .filter(|pole| pole.offset < 0.5)
            .unwrap_or_else(|| pole(rising.col_as_slice(count - 1 - k)))
    };
    Some((0..count).map(choose).collect())
}

/// `1 / dn(share * K)^2` for the complementary modulus `1 / sqrt(ratio)`, as a sum of hyperbolic secants.
fn zolotarev_point(ratio: f64, share: f64) -> f64 {
    let quarter_period = |complement: f64| {
        let (mean, _) = (0..16).fold((1.0f64, complement), |(a, b), _| ((a + b) / 2.0, (a * b).sqrt()));
        PI / (2.0 * mean)
    };
    let (period, other) = (quarter_period(ratio.sqrt().recip()), quarter_period((1.0 - 1.0 / ratio).sqrt()));
    let secants: f64 =
        (-12..=12).map(|k| (PI / (2.0 * other) * period * (share - 2.0 * f64::from(k))).cosh().recip()).sum();
    (PI / (2.0 * other) * secants).powi(-2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(poles: &[Pole], power: f64, ratio: f64) -> f64 {
        let at = |z: f64| {
            (poles.iter().map(|pole| pole.weight / (pole.slope * z + pole.offset)).sum::<f64>() * z.powf(power) - 1.0)
                .abs()
        };
        (0..=5003).map(|k| at(ratio.powf(f64::from(k) / 5003.0))).fold(0.0, f64::max)
    }

    #[test]
    fn tolerances_hold_for_any_power_and_ratio() {
        for power in [1e-7, 0.01, 0.25, 0.5, 0.7, 0.99, 1.0 - 1e-7] {
            for (tolerance, widest) in [(0.1, 1e20), (1e-3, 1e20), (1e-6, 1e20), (1e-9, 1e12), (1e-12, 1e7)] {
                let ladder = Ladder::new(power, tolerance);
                for ratio in [1.0, 30.0, 1e4, widest] {
                    let poles = ladder.poles(ratio).unwrap_or_else(|| panic!("{power} {tolerance} {ratio}"));
                    assert!(error(poles, power, ratio) <= tolerance, "{power} {tolerance} {ratio}");
                    assert!(poles.iter().all(|pole| pole.weight > 0.0 && pole.slope > 0.0 && pole.offset > 0.0));
                }
            }
        }
    }

    #[test]
    fn error_falls_at_zolotarevs_rate() {
        let [coarse, fine] = [6, 12].map(|count| error(&gauss_rule(0.3, 1e5, count).unwrap(), 0.3, 1e5));
        let rate = (coarse / fine).ln() / 6.0;
        assert!((rate / (2.0 * PI * PI / 16e5f64.ln()) - 1.0).abs() < 0.05, "{rate}");
        assert!(Ladder::new(0.5, 1e-6).poles(2e4).unwrap().len() <= 11);
    }
}
