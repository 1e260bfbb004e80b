//! The joints that remain after peeling, by faer's supernodal Cholesky.

use super::Breakdown;
use crate::sparse::ordering::minimum_degree_ranks;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::supernodal::SupernodalLltRef;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, LltRef, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering,
    factorize_symbolic_cholesky,
};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMat};
use faer::{Conj, MatMut, Par, Side};

pub struct Kernel {
    /// In the order of elimination, which saves faer a permutation in every call.
    members: Vec<u32>,
    /// The lower triangle; each column starts with its diagonal.
    pattern: SymbolicSparseColMat<u32>,
    conductance_of_entry: Vec<u32>,
    symbolic: SymbolicCholesky<u32>,
}

pub struct Scratch {
    entries: Vec<f64>,
    values: Vec<f64>,
    stack: MemBuffer,
}

impl Scratch {
    pub fn new(kernel: Option<&Kernel>) -> Self {
        let need = kernel.map_or(StackReq::EMPTY, |Kernel { symbolic, .. }| {
            let to_factorise = symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default());
            to_factorise.or(symbolic.solve_in_place_scratch::<f64>(1, Par::Seq))
        });
        let (entries, values) =
            kernel.map_or((0, 0), |kernel| (kernel.conductance_of_entry.len(), kernel.members.len()));
        Self { entries: vec![0.0; entries], values: vec![0.0; values], stack: MemBuffer::new(need) }
    }
}

impl Kernel {
    /// `neighbours` holds (joint, conductance) pairs. `None` when every joint is gone.
    pub fn new(neighbours: &[Vec<[u32; 2]>], gone: &[bool]) -> Option<Self> {
        let mut members: Vec<u32> = (0..gone.len() as u32).filter(|&joint| !gone[joint as usize]).collect();
        let size = Some(members.len()).filter(|&size| size > 0)?;
        let lower_triangle = |members: &[u32]| {
            let mut index = vec![0; gone.len()];
            members.iter().zip(0..).for_each(|(&joint, at)| index[joint as usize] = at);
            let (mut starts, mut entries) = (vec![0], Vec::new());
            for (&joint, column) in members.iter().zip(0..) {
                let first = entries.len();
                let near = neighbours[joint as usize].iter().map(|&[other, slot]| (index[other as usize], slot));
                entries.extend(near.filter(|&(row, _)| row > column).chain([(column, 0)]));
                entries[first..].sort_unstable();
                starts.push(entries.len() as u32);
            }
            let (rows, slots): (Vec<u32>, Vec<u32>) = entries.into_iter().unzip();
            (SymbolicSparseColMat::new_checked(size, size, starts, None, rows), slots)
        };
        let unordered = lower_triangle(&members).0;
        let pairs: Vec<_> = (0..size)
            .flat_map(|column| unordered.row_idx_of_col(column).skip(1).map(move |row| [row as u32, column as u32]))
            .collect();
        members
            .clone()
            .into_iter()
            .zip(minimum_degree_ranks(size, &pairs))
            .for_each(|(joint, rank)| members[rank as usize] = joint);
        let (pattern, conductance_of_entry) = lower_triangle(&members);

        // Without a permutation, faer's analysis reads the upper triangle and its factorisation the lower.
        let upper = pattern.as_ref().transpose().to_col_major();
        let settings = CholeskySymbolicParams {
            supernodal_flop_ratio_threshold: SupernodalThreshold::FORCE_SUPERNODAL,
            ..Default::default()
        };
        let symbolic = upper.and_then(|upper| {
            factorize_symbolic_cholesky(upper.as_ref(), Side::Upper, SymmetricOrdering::Identity, settings)
        });
        Some(Self {
            members,
            pattern,
            conductance_of_entry,
            symbolic: symbolic.expect("the mesh limits keep the factor in range"),
        })
    }

    pub fn factor_len(&self) -> usize {
        self.symbolic.len_val()
    }

    pub fn factorise(
        &self,
        conductance: &[f64],
        leak: &[f64],
        factor: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<(), Breakdown> {
        let (starts, rows) = (self.pattern.col_ptr(), self.pattern.row_idx());
        scratch.values.iter_mut().zip(&self.members).for_each(|(diagonal, &joint)| *diagonal = leak[joint as usize]);
        for (column, span) in starts.windows(2).enumerate() {
            let mut diagonal = scratch.values[column];
            for at in span[0] as usize + 1..span[1] as usize {
                let between = conductance[self.conductance_of_entry[at] as usize];
                (scratch.entries[at], diagonal) = (-between, diagonal + between);
                scratch.values[rows[at] as usize] += between;
            }
            scratch.entries[span[0] as usize] = diagonal;
        }
        let (matrix, stack) =
            (SparseColMatRef::new(self.pattern.as_ref(), &scratch.entries), MemStack::new(&mut scratch.stack));
        let outcome = self.symbolic.factorize_numeric_llt(
            factor,
            matrix,
            Side::Lower,
            Default::default(),
            Par::Seq,
            stack,
            Default::default(),
        );
        outcome.map(drop).map_err(|_| Breakdown::NotPositiveDefinite)
    }

    pub fn solve(&self, factor: &[f64], values: &mut [f64], scratch: &mut Scratch) {
        scratch.values.iter_mut().zip(&self.members).for_each(|(own, &joint)| *own = values[joint as usize]);
        let column = MatMut::from_column_major_slice_mut(&mut scratch.values, self.members.len(), 1);
        LltRef::new(&self.symbolic, factor).solve_in_place_with_conj(
            Conj::No,
            column,
            Par::Seq,
            MemStack::new(&mut scratch.stack),
        );
        scratch.values.iter().zip(&self.members).for_each(|(own, &joint)| values[joint as usize] = *own);
    }

    pub fn log_determinant(&self, factor: &[f64]) -> f64 {
        let SymbolicCholeskyRaw::Supernodal(symbolic) = self.symbolic.raw() else { unreachable!("it is forced") };
        let blocks = (0..symbolic.n_supernodes()).map(|at| SupernodalLltRef::new(symbolic, factor).supernode(at).val());
        2.0 * blocks.map(|block| (0..block.ncols()).map(|k| block[(k, k)].ln()).sum::<f64>()).sum::<f64>()
    }
}
