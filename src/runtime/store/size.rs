//! Which draws of a large posterior are stored, and with how many digits.

use super::write::DrawnArray;
use crate::base::Result;
use crate::base::text::{counted, grouped};
use crate::io::zarr::Element;

/// Up to this many numbers, 64 MB, a store holds every draw in full.
const NUMBERS_STORED_WHOLE: usize = 8_000_000;
/// With fewer, a converged posterior could come back with too small an effective sample.
const FEWEST_DRAWS: usize = 1000;
/// A narrower array is not worth rounding.
const NARROWEST_ROUNDED: usize = 100;
const PROBED_DRAWS: usize = 16;
/// The most that rounding may move an entry, as a share of the range of its draws.
const ROUNDING_SHARE: f64 = 1e-5;
/// Draws this close are one value, but for the solver's rounding.
const CONSTANT_SHARE: f64 = 1e-12;
/// Far enough inside single precision's range that draws which were not probed are inside it too.
const LARGEST_ROUNDED: f64 = 1e15;

pub(super) struct Selection {
    pub chains: usize,
    /// Chain after chain.
    pub draws: Vec<usize>,
    may_round: bool,
}

pub(super) fn select(arrays: &[DrawnArray], count: usize, chains: usize, is_whole: bool) -> Selection {
    let width: usize = arrays.iter().map(DrawnArray::width).sum();
    let may_round = !is_whole && width * count > NUMBERS_STORED_WHOLE;
    let wanted = if may_round { (NUMBERS_STORED_WHOLE / width).max(FEWEST_DRAWS) } else { count };
    let length = count / chains;
    let stride = (count / wanted).clamp(1, length);
    let mut draws = Vec::new();
    for chain in 0..chains {
        draws.extend((0..length).step_by(stride).map(|at| chain * length + at));
    }
    Selection { chains, draws, may_round }
}

impl Selection {
    pub fn per_chain(&self) -> usize {
        self.draws.len() / self.chains
    }

    /// Single precision only where it is far finer than the spread of every entry.
    pub fn element_of(&self, array: &DrawnArray) -> Result<Element> {
        if !self.may_round || array.width() < NARROWEST_ROUNDED {
            return Ok(Element::Double);
        }
        let probes: Vec<usize> = self.draws.iter().copied().step_by(self.draws.len().div_ceil(PROBED_DRAWS)).collect();
        let mut ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; array.width()];
        array.each_row(&probes, &mut |row| {
            for ([low, high], &value) in ranges.iter_mut().zip(row) {
                *low = low.min(value);
                *high = high.max(value);
            }
            Ok(())
        })?;
        let survives = |&[low, high]: &[f64; 2]| {
            let size = low.abs().max(high.abs());
            let error = 0.5 * f64::from(f32::EPSILON) * size;
            let is_in_range = size == 0.0 || (f64::from(f32::MIN_POSITIVE)..LARGEST_ROUNDED).contains(&size);
            is_in_range && (error <= ROUNDING_SHARE * (high - low) || high - low <= CONSTANT_SHARE * size)
        };
        Ok(if ranges.iter().all(survives) { Element::Single } else { Element::Double })
    }

    pub fn note(&self, count: usize) -> Option<String> {
        self.may_round.then(|| {
            format!(
                "stored {} of {}, wide arrays in single precision where that is enough; \
                 `save all_draws(post)` stores all in full",
                grouped(self.draws.len()),
                counted(count, "draw")
            )
        })
    }
}
