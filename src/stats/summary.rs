//! Summaries of one list of numbers.

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// With `n - 1` below the line.
pub fn variance(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0)
}

/// Interpolates linearly between order statistics, as NumPy and R do. Reorders `values`.
pub fn quantile(values: &mut [f64], level: f64) -> f64 {
    let rank = level * (values.len() - 1) as f64;
    let (_, &mut low, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    if rank.fract() == 0.0 {
        low
    } else {
        low + rank.fract() * (above.iter().copied().fold(f64::INFINITY, f64::min) - low)
    }
}

/// The peak of a Gaussian kernel density estimate with Silverman's bandwidth. Reorders `values`.
pub fn mode(values: &mut [f64]) -> f64 {
    const PER_BANDWIDTH: usize = 4;
    const REACH: usize = 4 * PER_BANDWIDTH;
    let [lower, median, upper] = [0.25, 0.5, 0.75].map(|level| quantile(values, level));
    let bandwidth = 0.9 * variance(values).sqrt().min((upper - lower) / 1.34) * (values.len() as f64).powf(-0.2);
    if bandwidth.is_nan() || bandwidth <= 0.0 {
        return median;
    }
    // Far outliers cannot hold the peak, and must not stretch the grid.
    let (least, most) = crate::simd::extent(values);
    let (width, from) = (bandwidth / PER_BANDWIDTH as f64, least.max(median - 200.0 * bandwidth));
    let cells = ((most.min(median + 200.0 * bandwidth) - from) / width) as usize + 2;
    let mut counts = vec![0.0; cells + 2 * REACH + 2];
    for at in values.iter().map(|value| (value - from) / width).filter(|at| (0.0..cells as f64 - 1.0).contains(at)) {
        counts[at as usize + REACH + 1] += 1.0 - at.fract();
        counts[at as usize + REACH + 2] += at.fract();
    }
    let kernel: [f64; 2 * REACH + 1] =
        std::array::from_fn(|k| (-0.5 * ((k as f64 - REACH as f64) / PER_BANDWIDTH as f64).powi(2)).exp());
    let density: Vec<f64> = counts.windows(kernel.len()).map(|window| crate::simd::dot(window, &kernel)).collect();
    let peak = (1..=cells).max_by(|&a, &b| density[a].total_cmp(&density[b])).unwrap_or(1);
    let (before, top, after) = (density[peak - 1], density[peak], density[peak + 1]);
    let nudge = if before + after < 2.0 * top { 0.5 * (before - after) / (before - 2.0 * top + after) } else { 0.0 };
    from + width * (peak as f64 - 1.0 + nudge)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::special::{gamma_of_normal, normal_quantile};

    #[test]
    fn mode_and_quantiles_of_a_skewed_law() {
        let mut values: Vec<f64> =
            (0..20_000).map(|k| gamma_of_normal(normal_quantile((f64::from(k) + 0.5) / 2e4), 5.0)).collect();
        assert!((mode(&mut values) - 4.0).abs() < 0.04);
        assert_eq!(quantile(&mut [4.0, 1.0, 3.0, 2.0], 0.5), 2.5);
        assert_eq!(mode(&mut [7.0; 5]), 7.0);
    }
}
