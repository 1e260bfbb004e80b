//! LDL' of a symmetric indefinite matrix of 2 by 2 blocks, whose diagonal blocks are safe pivots in any order.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

/// Row by row.
pub type Block = [f64; 4];

#[inline(always)]
fn product(a: Block, b: Block) -> Block {
    [a[0] * b[0] + a[1] * b[2], a[0] * b[1] + a[1] * b[3], a[2] * b[0] + a[3] * b[2], a[2] * b[1] + a[3] * b[3]]
}

#[inline(always)]
fn transposed(a: Block) -> Block {
    [a[0], a[2], a[1], a[3]]
}

#[inline(always)]
fn subtract(target: &mut Block, amount: Block) {
    *target = std::array::from_fn(|k| target[k] - amount[k]);
}

/// The elimination order and the factor's pattern. Each column starts with its diagonal.
pub struct Pattern {
    /// The position of each variable in the order.
    pub(super) rank: Vec<u32>,
    starts: Vec<usize>,
    rows: Vec<u32>,
}

/// Lists of neighbours in one array.
fn adjacency(size: usize, pairs: impl Iterator<Item = [u32; 2]> + Clone) -> (Vec<usize>, Vec<usize>) {
    let mut starts = vec![0; size + 2];
    pairs.clone().for_each(|[from, _]| starts[from as usize + 2] += 1);
    (2..size + 2).for_each(|at| starts[at] += starts[at - 1]);
    let mut lists = vec![0; starts[size + 1]];
    for [from, to] in pairs {
        lists[starts[from as usize + 1]] = to as usize;
        starts[from as usize + 1] += 1;
    }
    starts.pop();
    (starts, lists)
}

fn minimum_degree_ranks(size: usize, pairs: &[[u32; 2]]) -> Vec<u32> {
    let (starts, lists) = adjacency(size, pairs.iter().map(|&[a, b]| [a.max(b), a.min(b)]));
    let matrix = SymbolicSparseColMatRef::new_unsorted_checked(size, size, &starts, None, &lists);
    let (mut order, mut rank) = (vec![0usize; size], vec![0usize; size]);
    let mut stack = MemBuffer::new(amd::order_maybe_unsorted_scratch::<usize>(size, lists.len()));
    amd::order_maybe_unsorted(&mut order, &mut rank, matrix, Default::default(), MemStack::new(&mut stack))
        .expect("indices fit a usize");
    rank.into_iter().map(|rank| rank as u32).collect()
}

impl Pattern {
    /// `pairs` are the off-diagonal blocks. `None` if the factor would have more than `limit` blocks.
    pub(super) fn new(size: usize, mut pairs: Vec<[u32; 2]>, limit: usize) -> Option<Self> {
        pairs.iter_mut().for_each(|pair| pair.sort_unstable());
        pairs.sort_unstable();
        pairs.dedup();
        let rank = minimum_degree_ranks(size, &pairs);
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
    pub(super) fn factorise(&self, blocks: &mut [Block]) -> f64 {
        const NONE: u32 = u32::MAX;
        let size = self.rank.len();
        // Each finished column waits in the list of the next row that it updates.
        let (mut waiting, mut next, mut cursor) = (vec![NONE; size], vec![NONE; size], vec![0; size]);
        let (mut pivots, mut work) = (vec![[0.0; 4]; size], vec![[0.0; 4]; size]);
        let mut log_determinant = 0.0;
        for at in 0..size {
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
            let (b, determinant) = ((b + c) / 2.0, a * d - b * c);
            log_determinant += determinant.abs().ln();
            pivots[at] = [a, b, b, d];
            let inverse = [d, -b, -b, a].map(|entry| entry / determinant);
            blocks[span.start] = inverse;
            (span.start + 1..span.end)
                .for_each(|entry| blocks[entry] = product(work[self.rows[entry] as usize], inverse));
            enlist(at, span.start + 1, &mut waiting, &mut cursor);
        }
        log_determinant
    }

    /// `values` is in elimination order.
    pub(super) fn solve(&self, blocks: &[Block], values: &mut [[f64; 2]]) {
        let column = |span: &[usize]| self.rows[span[0] + 1..span[1]].iter().zip(&blocks[span[0] + 1..span[1]]);
        for (at, span) in self.starts.windows(2).enumerate() {
            let [x, y] = values[at];
            for (&row, block) in column(span) {
                let target = &mut values[row as usize];
                *target = [target[0] - (block[0] * x + block[1] * y), target[1] - (block[2] * x + block[3] * y)];
            }
        }
        for (at, span) in self.starts.windows(2).enumerate().rev() {
            let ([x, y], inverse) = (values[at], blocks[span[0]]);
            let mut sum = [inverse[0] * x + inverse[2] * y, inverse[1] * x + inverse[3] * y];
            for (&row, block) in column(span).rev() {
                let [x, y] = values[row as usize];
                sum = [sum[0] - (block[0] * x + block[2] * y), sum[1] - (block[1] * x + block[3] * y)];
            }
            values[at] = sum;
        }
    }

    /// The inverse's blocks on the factor's pattern, by Takahashi's recurrence.
    pub(super) fn selected_inverse(&self, blocks: &[Block]) -> Vec<Block> {
        let mut inverse = vec![[0.0; 4]; blocks.len()];
        for span in self.starts.windows(2).rev() {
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
        inverse
    }
}
