//! LDL' of a symmetric indefinite matrix of 2 by 2 blocks, whose diagonal blocks are safe pivots in any order.

use super::ordering::{adjacency, minimum_degree_ranks};
use super::real::Real;
use crate::base::{Result, interrupt};
use crate::simd::dispatch;
use pulp::Simd;

/// Column by column.
pub type Block<T> = [T; 4];

#[inline(always)]
fn product<T: Real>(a: Block<T>, b: Block<T>) -> Block<T> {
    [a[0] * b[0] + a[2] * b[1], a[1] * b[0] + a[3] * b[1], a[0] * b[2] + a[2] * b[3], a[1] * b[2] + a[3] * b[3]]
}

#[inline(always)]
fn transposed<T: Real>(a: Block<T>) -> Block<T> {
    [a[0], a[2], a[1], a[3]]
}

#[inline(always)]
fn subtract<T: Real>(target: &mut Block<T>, amount: Block<T>) {
    *target = [target[0] - amount[0], target[1] - amount[1], target[2] - amount[2], target[3] - amount[3]];
}

/// The elimination order and the factor's pattern. Each column starts with its diagonal.
pub struct Pattern {
    /// The position of each variable in the order.
    pub(super) rank: Vec<u32>,
    starts: Vec<usize>,
    rows: Vec<u32>,
}

impl Pattern {
    /// `pairs` are the off-diagonal blocks. `None` if the factor would have more than `limit` blocks.
    pub(super) fn new(size: usize, mut pairs: Vec<[u32; 2]>, limit: usize) -> Option<Self> {
        pairs.iter_mut().for_each(|pair| pair.sort_unstable());
        pairs.sort_unstable();
        pairs.dedup();
        let banded = Self::in_order(minimum_degree_ranks(size, &pairs), &pairs, limit)?;
        Self::in_order(banded.interleaved_ranks(), &pairs, limit)
    }

    /// An order with the same fill in which neighbouring columns do not wait for one another, so that the CPU overlaps
    /// them. It mixes only within stretches of a postorder, which keeps what they share in the cache.
    fn interleaved_ranks(&self) -> Vec<u32> {
        const STRETCH: u32 = 4096;
        let size = self.rank.len();
        let parent =
            |at: usize| self.rows[self.starts[at]..self.starts[at + 1]].get(1).map_or(size, |&row| row as usize);
        let (mut subtree, mut end) = (vec![1u32; size + 1], vec![size as u32; size + 1]);
        (0..size).for_each(|at| subtree[parent(at)] += subtree[at]);
        let mut stretch = vec![0; size + 1];
        for at in (0..size).rev() {
            end[at] = end[parent(at)] - 1;
            stretch[at] = end[at] / STRETCH;
            end[parent(at)] -= subtree[at];
        }
        let mut level = vec![0u32; size + 1];
        for at in (0..size).filter(|&at| stretch[at] == stretch[parent(at)]) {
            level[parent(at)] = level[parent(at)].max(level[at] + 1);
        }
        let mut order: Vec<u32> = (0..size as u32).collect();
        order.sort_by_cached_key(|&at| {
            (stretch[at as usize], level[at as usize], self.starts[at as usize + 1] - self.starts[at as usize])
        });
        (0..).zip(order).for_each(|(new, old)| end[old as usize] = new);
        self.rank.iter().map(|&old| end[old as usize]).collect()
    }

    fn in_order(rank: Vec<u32>, pairs: &[[u32; 2]], limit: usize) -> Option<Self> {
        let size = rank.len();
        let ranked = pairs.iter().map(|pair| pair.map(|variable| rank[variable as usize]));
        let (first, below) = adjacency(size, ranked.map(|[a, b]| [a.min(b), a.max(b)]));

        // A column holds its own entries and those of its children in the elimination tree.
        const NONE: usize = usize::MAX;
        let (mut starts, mut rows) = (vec![0], Vec::<u32>::new());
        let (mut child, mut sibling, mut seen, mut column) =
            (vec![NONE; size], vec![NONE; size], vec![NONE; size], Vec::new());
        for at in 0..size {
            let children = std::iter::successors(Some(child[at]).filter(|&c| c != NONE), |&c| {
                Some(sibling[c]).filter(|&c| c != NONE)
            });
            let inherited =
                children.flat_map(|child| &rows[starts[child] + 1..starts[child + 1]]).map(|&row| row as usize);
            let all = [at].into_iter().chain(below[first[at]..first[at + 1]].iter().copied()).chain(inherited);
            column.extend(all.filter(|&row| std::mem::replace(&mut seen[row], at) != at).map(|row| row as u32));
            column.sort_unstable();
            if let Some(&parent) = column.get(1) {
                sibling[at] = std::mem::replace(&mut child[parent as usize], at);
            }
            rows.append(&mut column);
            starts.push(rows.len());
            if rows.len() > limit {
                return None;
            }
        }
        Some(Self { rank, starts, rows })
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// Where block (`row`, `column`) is stored, and whether it is stored transposed.
    pub(super) fn place(&self, row: u32, column: u32) -> (usize, bool) {
        let (row, column) = (self.rank[row as usize], self.rank[column as usize]);
        let start = self.starts[row.min(column) as usize];
        let within = self.rows[start..self.starts[row.min(column) as usize + 1]]
            .partition_point(|&other| other < row.max(column));
        (start + within, row < column)
    }

    /// Turns the lower triangle into L, with the inverse pivots on the diagonal. Returns ln |det|.
    pub(super) fn factorise<T: Real>(&self, blocks: &mut [Block<T>]) -> Result<f64> {
        dispatch!(eliminate(self, blocks))
    }

    #[inline(always)]
    fn eliminate<T: Real>(&self, blocks: &mut [Block<T>]) -> Result<f64> {
        const NONE: u32 = u32::MAX;
        let size = self.rank.len();
        // Each finished column waits in the list of the next row that it updates.
        let (mut waiting, mut next, mut cursor) = (vec![NONE; size], vec![NONE; size], vec![0; size]);
        let (mut pivots, mut work) = (vec![[T::ZERO; 4]; size], vec![[T::ZERO; 4]; size]);
        let mut log_determinant = 0.0;
        let mut pending = 1f64;
        for at in 0..size {
            interrupt::check()?;
            let span = self.starts[at]..self.starts[at + 1];
            span.clone().for_each(|entry| work[self.rows[entry] as usize] = blocks[entry]);
            let mut enlist = |column: usize, entry: usize, waiting: &mut [u32], cursor: &mut [usize]| {
                let after = next[column];
                if entry < self.starts[column + 1] {
                    cursor[column] = entry;
                    next[column] = std::mem::replace(&mut waiting[self.rows[entry] as usize], column as u32);
                }
                after
            };
            let mut earlier = waiting[at];
            while earlier != NONE {
                let column = earlier as usize;
                let rest = cursor[column]..self.starts[column + 1];
                let weight = product(pivots[column], transposed(blocks[rest.start]));
                for (&row, &block) in self.rows[rest.clone()].iter().zip(&blocks[rest.clone()]) {
                    subtract(&mut work[row as usize], product(block, weight));
                }
                earlier = enlist(column, rest.start + 1, &mut waiting, &mut cursor);
            }
            let [a, b, c, d] = work[at];
            let b = (b + c) * T::from(0.5);
            let determinant = a * d - b * b;
            // A logarithm for each pivot would cost a fifth of the factorisation.
            let size = determinant.rounded().abs();
            if (1e-150..1e150).contains(&(pending * size)) {
                pending *= size;
            } else {
                log_determinant += std::mem::replace(&mut pending, 1.0).ln() + size.ln();
            }
            pivots[at] = [a, b, b, d];
            let inverse = [d, -b, -b, a].map(|entry| entry / determinant);
            blocks[span.start] = inverse;
            (span.start + 1..span.end)
                .for_each(|entry| blocks[entry] = product(work[self.rows[entry] as usize], inverse));
            enlist(at, span.start + 1, &mut waiting, &mut cursor);
        }
        Ok(log_determinant + pending.ln())
    }

    /// `values` is in elimination order.
    pub(super) fn solve<T: Real>(&self, blocks: &[Block<T>], values: &mut [[T; 2]]) {
        dispatch!(substitute(self, blocks, values))
    }

    /// The inverse's blocks on the factor's pattern, by Takahashi's recurrence.
    pub(super) fn selected_inverse<T: Real>(&self, blocks: &[Block<T>]) -> Result<Vec<Block<T>>> {
        dispatch!(invert(self, blocks))
    }

    #[inline(always)]
    fn invert<T: Real>(&self, blocks: &[Block<T>]) -> Result<Vec<Block<T>>> {
        let mut inverse = vec![[T::ZERO; 4]; blocks.len()];
        for span in self.starts.windows(2).rev() {
            interrupt::check()?;
            for entry in span[0] + 1..span[1] {
                let mut known = self.starts[self.rows[entry] as usize];
                let mut sum = product(inverse[known], blocks[entry]);
                for later in entry + 1..span[1] {
                    while self.rows[known] != self.rows[later] {
                        known += 1;
                    }
                    let between = inverse[known];
                    subtract(&mut inverse[later], product(between, blocks[entry]));
                    subtract(&mut sum, product(transposed(between), blocks[later]).map(|value| -value));
                }
                subtract(&mut inverse[entry], sum);
            }
            let mut diagonal = blocks[span[0]];
            (span[0] + 1..span[1])
                .for_each(|entry| subtract(&mut diagonal, product(transposed(blocks[entry]), inverse[entry])));
            inverse[span[0]] = diagonal;
        }
        Ok(inverse)
    }
}

// Wide products need the CPU's fused multiply-add, which these are compiled for.
#[inline(always)]
fn eliminate<S: Simd, T: Real>(_: S, pattern: &Pattern, blocks: &mut [Block<T>]) -> Result<f64> {
    pattern.eliminate(blocks)
}

#[inline(always)]
fn invert<S: Simd, T: Real>(_: S, pattern: &Pattern, blocks: &[Block<T>]) -> Result<Vec<Block<T>>> {
    pattern.invert(blocks)
}

#[inline(always)]
fn substitute<S: Simd, T: Real>(_: S, pattern: &Pattern, blocks: &[Block<T>], values: &mut [[T; 2]]) {
    let column = |span: &[usize]| pattern.rows[span[0] + 1..span[1]].iter().zip(&blocks[span[0] + 1..span[1]]);
    for (at, span) in pattern.starts.windows(2).enumerate() {
        let [x, y] = values[at].map(|value| -value);
        for (&row, block) in column(span) {
            let target = &mut values[row as usize];
            *target = std::array::from_fn(|k| block[k].times_plus::<S>(x, block[k + 2].times_plus::<S>(y, target[k])));
        }
    }
    for (at, span) in pattern.starts.windows(2).enumerate().rev() {
        let (own, inverse) = (values[at], blocks[span[0]]);
        let mut sums: Block<T> = std::array::from_fn(|k| inverse[k] * own[k % 2]);
        for (&row, block) in column(span) {
            let known = values[row as usize];
            sums = std::array::from_fn(|k| (-block[k]).times_plus::<S>(known[k % 2], sums[k]));
        }
        values[at] = [sums[0] + sums[1], sums[2] + sums[3]];
    }
}
