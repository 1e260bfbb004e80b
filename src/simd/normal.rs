//! Standard normal vectors: Box-Muller on a SplitMix64 counter, which vectorises where a ziggurat cannot.

use super::dispatch;
use super::math::{fma, ln_of_normal, polynomial, taylor};
use pulp::Simd;
use rand::{Rng, SeedableRng};

pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

pub fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

pub fn fill_normal(random: &mut Random, values: &mut [f64]) {
    let counter = random.next_u64();
    dispatch!(fill(counter, values))
}

const STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;

#[inline(always)]
fn fill<S: Simd>(_: S, mut counter: u64, values: &mut [f64]) {
    let (blocks, rest) = values.as_chunks_mut::<128>();
    for block in blocks {
        fill_block::<S>(&mut counter, block);
    }
    if !rest.is_empty() {
        let mut block = [0.0; 128];
        fill_block::<S>(&mut counter, &mut block);
        rest.copy_from_slice(&block[..rest.len()]);
    }
}

/// Three short passes keep more independent work in flight than one long one.
#[inline(always)]
fn fill_block<S: Simd>(counter: &mut u64, block: &mut [f64; 128]) {
    let (first, second) = block.split_at_mut(64);
    for (at, (radius, angle)) in first.iter_mut().zip(&mut *second).enumerate() {
        let mut bits = counter.wrapping_add(STRIDE.wrapping_mul(at as u64));
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^= bits >> 31;
        // 40 bits reach 7.5 sd. The other 24 give the angle and a sign.
        *radius = f64::from_bits(1f64.to_bits() | (bits >> 24) << 12 | 1 << 11) - 1.0;
        *angle = f64::from_bits(1f64.to_bits() | (bits & 0x7f_ffff) << 29 | 1 << 28 | (bits >> 23) << 63);
    }
    *counter = counter.wrapping_add(STRIDE.wrapping_mul(64));
    for radius in &mut *first {
        *radius = (-2.0 * ln_of_normal::<S, 6>(*radius)).sqrt();
    }
    for (radius, angle) in first.iter_mut().zip(second) {
        let half = (angle.abs() - 1.5) * std::f64::consts::FRAC_PI_2;
        let sine = half * polynomial::<S, 6>(half * half, &const { taylor(1, 2, -1.0) });
        let cosine = polynomial::<S, 6>(half * half, &const { taylor(0, 2, -1.0) });
        let doubled = sine + sine;
        (*radius, *angle) = (*radius * doubled * cosine, radius.copysign(*angle) * fma::<S>(-doubled, sine, 1.0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_are_standard_normal_and_uncorrelated() {
        let mut values = vec![0.0; 1_000_003];
        fill_normal(&mut seeded(1), &mut values);
        let count = values.len() as f64;
        for lag in [1, 2, 8, 64, 128] {
            let moment = |f: fn(f64) -> f64| values.iter().zip(&values[lag..]).map(|(&a, &b)| f(a) * f(b)).sum::<f64>();
            assert!(moment(|x| x).abs() < 4.0 * count.sqrt());
            assert!(moment(|x| x * x - 1.0).abs() < 8.0 * count.sqrt());
        }
        assert!((values.iter().map(|x| x.powi(4)).sum::<f64>() / count - 3.0).abs() < 0.04);
        values.sort_by(f64::total_cmp);
        let gap = |(rank, x): (usize, &f64)| (0.5 * libm::erfc(-x / 2f64.sqrt()) - rank as f64 / count).abs();
        assert!(values.iter().enumerate().map(gap).fold(0.0, f64::max) < 1.95 / count.sqrt());
    }
}
