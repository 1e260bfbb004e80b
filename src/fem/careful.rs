//! Cholesky's factor of the kernel, without a subtraction (Grassmann, Taksar and Heyman).
//!
//! A diagonal entry is the row's leak plus its conductances, so it cannot hold a leak that is 1e16 times smaller than
//! they are. Here the leaks are carried apart, and each pivot is summed afresh from what remains of its row. The
//! result is laid out as faer's supernodal factor is, so that faer's solve reads it.

use super::Breakdown;
use faer::sparse::SparseColMatRef;
use faer::sparse::linalg::cholesky::supernodal::SymbolicSupernodalCholesky;
use faer::{Accum, ColMut, MatRef, Par};

/// Neighbouring columns with one pattern, stored as a dense block. Its rows are those columns, and then `below`.
struct Supernode<'a> {
    first_column: usize,
    width: usize,
    below: &'a [u32],
    /// Where the block starts in the factor.
    start: usize,
}

impl<'a> Supernode<'a> {
    fn new(symbolic: &'a SymbolicSupernodalCholesky<u32>, index: usize) -> Self {
        let first_column = symbolic.supernode_begin()[index] as usize;
        Self {
            first_column,
            width: symbolic.supernode_end()[index] as usize - first_column,
            below: symbolic.supernode(index).pattern(),
            start: symbolic.col_ptr_for_val()[index] as usize,
        }
    }

    fn holding(symbolic: &'a SymbolicSupernodalCholesky<u32>, column: usize) -> Self {
        Self::new(symbolic, symbolic.supernode_end().partition_point(|&end| end as usize <= column))
    }

    fn height(&self) -> usize {
        self.width + self.below.len()
    }

    /// The matrix row that a row of the block stands for.
    fn row(&self, at: usize) -> usize {
        if at < self.width { self.first_column + at } else { self.below[at - self.width] as usize }
    }

    /// Adds to one of its columns. The rows rise, and are among its own.
    fn add(&self, factor: &mut [f64], column: usize, rows: &[u32], values: &[f64]) {
        let mut at = column - self.first_column;
        let entries = &mut factor[self.start + at * self.height()..][..self.height()];
        for (&row, value) in rows.iter().zip(values) {
            while self.row(at) < row as usize {
                at += 1;
            }
            entries[at] += value;
        }
    }

    /// Turns its block into columns of the factor, and passes their leaks on.
    fn eliminate(&self, factor: &mut [f64], leaks: &mut [f64]) -> Result<(), Breakdown> {
        let height = self.height();
        for column in 0..self.width {
            let (finished, rest) = factor[self.start..].split_at_mut(column * height);
            let finished = MatRef::from_column_major_slice(finished, height, column);
            let under_diagonal = &mut rest[column + 1..height];
            subtract_products(finished, column, under_diagonal);

            let leak = leaks[self.first_column + column];
            let pivot = leak - under_diagonal.iter().sum::<f64>();
            if pivot.is_nan() || pivot <= 0.0 {
                return Err(Breakdown::NotPositiveDefinite);
            }
            let root = pivot.sqrt();
            for (at, entry) in (column + 1..).zip(under_diagonal) {
                leaks[self.row(at)] -= *entry / pivot * leak;
                *entry /= root;
            }
            rest[column] = root;
        }
        Ok(())
    }
}

/// Takes the product of `row` with each later row of `block` from `out`. Both have one sign, so nothing cancels.
fn subtract_products(block: MatRef<f64>, row: usize, out: &mut [f64]) {
    let later = block.subrows(row + 1, out.len());
    let out = ColMut::from_slice_mut(out);
    faer::linalg::matmul::matmul(out, Accum::Add, later, block.row(row).transpose(), -1.0, Par::Seq);
}

/// `lower` has the lower triangle, whose diagonal is not read. `leaks` and `work` have an entry for each row, and are
/// overwritten.
pub fn factorise(
    symbolic: &SymbolicSupernodalCholesky<u32>,
    lower: SparseColMatRef<u32, f64>,
    leaks: &mut [f64],
    factor: &mut [f64],
    work: &mut [f64],
) -> Result<(), Breakdown> {
    factor.fill(0.0);
    for column in 0..leaks.len() {
        let rows = lower.symbolic().row_idx_of_col_raw(column);
        Supernode::holding(symbolic, column).add(factor, column, &rows[1..], &lower.val_of_col(column)[1..]);
    }
    for index in 0..symbolic.n_supernodes() {
        let supernode = Supernode::new(symbolic, index);
        supernode.eliminate(factor, leaks)?;
        for (at, &column) in supernode.below.iter().enumerate() {
            let rows = &supernode.below[at + 1..];
            let update = &mut work[..rows.len()];
            update.fill(0.0);
            let entries = &factor[supernode.start..][..supernode.height() * supernode.width];
            let block = MatRef::from_column_major_slice(entries, supernode.height(), supernode.width);
            subtract_products(block, supernode.width + at, update);
            Supernode::holding(symbolic, column as usize).add(factor, column as usize, rows, update);
        }
    }
    Ok(())
}
