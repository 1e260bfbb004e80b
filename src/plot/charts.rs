//! The statistics that charts draw.

use super::axis::widened;
use crate::stats::summary::quantile;

#[derive(Clone)]
pub struct BoxStats {
    /// Whisker, quartile, median, quartile, whisker. Whiskers reach 1.5 box lengths at most.
    pub marks: [f64; 5],
    pub outliers: Vec<f64>,
}

impl BoxStats {
    pub fn new(values: &mut [f64]) -> Self {
        let [lower, median, upper] = [0.25, 0.5, 0.75].map(|level| quantile(values, level));
        let (inside, outliers): (Vec<f64>, _) =
            values.iter().partition(|&&value| (value - value.clamp(lower, upper)).abs() <= 1.5 * (upper - lower));
        let (least, most) = crate::simd::extent(&inside);
        Self { marks: [least, lower, median, upper, most], outliers }
    }
}

/// Bars whose areas sum to one. Whole numbers get a bar each.
pub fn histogram(values: &[f64], bins: Option<usize>) -> Vec<[f64; 3]> {
    let (least, most) = crate::simd::extent(values);
    let ([low, high], bins) = match bins {
        None if most - least < 60.0 && values.iter().all(|value| value.fract() == 0.0) => {
            ([least - 0.5, most + 0.5], (most - least) as usize + 1)
        }
        _ => (widened([least, most]), bins.unwrap_or((2.0 * (values.len() as f64).cbrt()).ceil().min(100.0) as usize)),
    };
    let width = (high - low) / bins as f64;
    let mut bars: Vec<_> =
        (0..bins).map(|bin| [low + width * bin as f64, low + width * (bin + 1) as f64, 0.0]).collect();
    values.iter().for_each(|value| {
        bars[(((value - low) / width) as usize).min(bins - 1)][2] += 1.0 / (width * values.len() as f64)
    });
    bars
}
