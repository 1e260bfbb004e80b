//! Normal scores of ranks. Draws are spread smoothly, so dealing them into buckets all but sorts them, and comparing
//! each with a few neighbours gives its rank without a branch.

use super::special::normal_quantile;
use crate::simd::{LANES, Row, dispatch};
use pulp::Simd;

/// With more than this in one bucket, sorting is quicker.
const FULLEST: usize = 96;

#[derive(Clone)]
pub struct Ranks {
    /// The normal score of each doubled rank, so that ties have one too.
    scores: Vec<f64>,
    bucket_of: Vec<u32>,
    buckets: Vec<u32>,
    /// The values in the order of their buckets, between margins of infinities.
    dealt: Vec<f64>,
    origins: Vec<u32>,
}

impl Ranks {
    pub fn new(count: usize) -> Self {
        let score = |doubled: usize| normal_quantile((doubled as f64 / 2.0 + 0.625) / (count as f64 + 0.25));
        let dealt = [vec![f64::NEG_INFINITY; FULLEST], vec![f64::INFINITY; count + LANES + FULLEST]].concat();
        Self {
            scores: (0..2 * count).map(score).collect(),
            bucket_of: vec![0; count],
            buckets: vec![0; 2 * count + 1],
            dealt,
            origins: vec![0; count],
        }
    }

    /// Replaces the values, which lie in `extent`, by their scores.
    pub fn normalise(&mut self, values: &mut [f64], extent: (f64, f64)) {
        let fullest = dispatch!(deal(self, values, extent));
        if fullest <= FULLEST {
            return dispatch!(score_by_neighbours(self, fullest, values));
        }
        let mut sorted: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        self.dealt[FULLEST..].iter_mut().zip(&sorted).for_each(|(dealt, entry)| *dealt = entry.0);
        let mut rank = 0;
        for tied in sorted.chunk_by(|a, b| a.0 == b.0) {
            tied.iter().for_each(|&(_, at)| values[at] = self.scores[2 * rank + tied.len() - 1]);
            rank += tied.len();
        }
    }

    /// Of the values that were last normalised, the one with this rank, from 0.
    pub fn nth(&self, rank: usize) -> f64 {
        let mut near: [f64; 2 * FULLEST + 1] = std::array::from_fn(|at| self.dealt[rank + at]);
        *near.select_nth_unstable_by(FULLEST, f64::total_cmp).1
    }
}

/// Returns how many the fullest bucket holds.
#[inline(always)]
fn deal<S: Simd>(_: S, ranks: &mut Ranks, values: &[f64], (least, most): (f64, f64)) -> usize {
    let Ranks { bucket_of, buckets, dealt, origins, .. } = ranks;
    let (buckets, dealt, origins) = (&mut buckets[..], &mut dealt[FULLEST..], &mut origins[..]);
    let last = (buckets.len() - 1) as f64;
    let per_unit = last / (most - least);
    for (bucket, value) in bucket_of.iter_mut().zip(values) {
        // Adding 2^52 rounds to a whole number in the low bits, which vectorises where a cast does not.
        *bucket = (((value - least) * per_unit).min(last) + (1u64 << 52) as f64).to_bits() as u32;
    }
    buckets.fill(0);
    bucket_of.iter().for_each(|&bucket| buckets[bucket as usize] += 1);
    let (mut total, fullest) = (0, buckets.iter().fold(0, |most, &count| most.max(count)));
    for count in &mut *buckets {
        (*count, total) = (total, total + *count);
    }
    for (at, (&bucket, &value)) in bucket_of.iter().zip(values).enumerate() {
        let place = buckets[bucket as usize];
        buckets[bucket as usize] = place + 1;
        (dealt[place as usize], origins[place as usize]) = (value, at as u32);
    }
    fullest as usize
}

#[inline(always)]
fn score_by_neighbours<S: Simd>(simd: S, ranks: &Ranks, fullest: usize, scores: &mut [f64]) {
    for (first, origins) in (0..).step_by(LANES).zip(ranks.origins.chunks(LANES)) {
        let near = &ranks.dealt[FULLEST + first + 1 - fullest..][..2 * fullest - 2 + LANES];
        let (own, mut shift) = (Row::load(simd, near, fullest - 1), Row::splat(simd, 0.0));
        for others in near.windows(LANES) {
            shift = shift + own.compared(Row::load(simd, others, 0));
        }
        let shifts = (shift + Row::splat(simd, (3u64 << 51) as f64)).values;
        for (lane, (&origin, shift)) in origins.iter().zip(shifts).enumerate() {
            scores[origin as usize] =
                ranks.scores[(2 * (first + lane)).wrapping_add_signed(shift.to_bits() as i32 as isize)];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{extent, fill_normal, seeded};

    #[test]
    fn ranks_are_those_of_counting() {
        for (seed, count) in (0..).zip([8, 33, 100, 500, 501, 777]) {
            let mut normals = vec![0.0; count];
            fill_normal(&mut seeded(seed), &mut normals);
            // Smooth, with short ties, with long ties, and crowded into one bucket.
            for shape in [|x| x, |x: f64| (20.0 * x).round(), f64::round, |x: f64| (9.0 * x).exp()] {
                let (values, mut ranks): (Vec<f64>, _) =
                    (normals.iter().copied().map(shape).collect(), Ranks::new(count));
                let mut scores = values.clone();
                ranks.normalise(&mut scores, extent(&values));
                for (&value, score) in values.iter().zip(scores) {
                    let below = values.iter().filter(|&&other| other < value).count();
                    let tied = values.iter().filter(|&&other| other == value).count();
                    assert_eq!((score, ranks.nth(below)), (ranks.scores[2 * below + tied - 1], value));
                }
            }
        }
    }
}
