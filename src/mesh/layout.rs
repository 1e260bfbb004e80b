//! Cuts edge interiors into runs that fill whole panels, leaving few nodes between them.

use crate::simd::LANES;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Longer runs save little, and their coupling to the run's start would decay into subnormal numbers.
const LONGEST_RUN: usize = 128;

#[derive(Clone, Copy, Default)]
pub struct Run {
    pub edge: usize,
    /// The run's first node, counted along the edge from the vertex at 0.
    pub first: usize,
}

/// Each panel's run length and runs, given the number of interior nodes of each edge.
pub fn cut_into_panels(interiors: &[usize]) -> Vec<(usize, [Run; LANES])> {
    let stretches = interiors.iter().enumerate().filter(|(_, length)| **length > 0);
    let mut free: BinaryHeap<_> = stretches.map(|(edge, &length)| (length, Reverse(edge), 1)).collect();
    let mut panels = Vec::new();
    loop {
        let mut longest: Vec<_> = std::iter::from_fn(|| free.pop()).take(LANES).collect();
        let fills = |rows: &usize| longest.iter().map(|(length, ..)| (length + 1) / (rows + 1)).sum::<usize>() >= LANES;
        let top = longest.first().map_or(0, |stretch| stretch.0.min(LONGEST_RUN));
        let Some(rows) = (1..=top).rev().find(fills) else { return panels };
        // Stretches that the runs use up exactly need one cut less.
        longest.sort_by_key(|(length, ..)| (length + 1) % (rows + 1) != 0);
        let (mut runs, mut filled) = ([Run::default(); LANES], 0);
        for (mut length, Reverse(edge), mut first) in longest {
            while filled < LANES && length >= rows {
                runs[filled] = Run { edge, first };
                (filled, first, length) = (filled + 1, first + rows + 1, length.saturating_sub(rows + 1));
            }
            if length > 0 {
                free.push((length, Reverse(edge), first));
            }
        }
        panels.push((rows, runs));
    }
}
