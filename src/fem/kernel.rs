//! The joints that remain after peeling, or all nodes of a plane mesh, by faer's sparse Cholesky.

use super::Breakdown;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::sparse::linalg::cholesky::supernodal::SupernodalLltRef;
use faer::sparse::linalg::cholesky::{
    LltRef, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering, factorize_symbolic_cholesky,
};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMat};
use faer::{Conj, MatMut, Par, Side};

pub struct Kernel {
    members: Vec<u32>,
    /// The upper triangle; each column ends with its diagonal.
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
        let members: Vec<u32> = (0..gone.len() as u32).filter(|&joint| !gone[joint as usize]).collect();
        let size = members.len();
        let mut index = vec![u32::MAX; gone.len()];
        members.iter().enumerate().for_each(|(at, &joint)| index[joint as usize] = at as u32);
        let (mut starts, mut entries) = (vec![0], Vec::new());
        for (column, &joint) in members.iter().enumerate() {
            let first = entries.len();
            let above = neighbours[joint as usize].iter().map(|&[other, slot]| (index[other as usize], slot));
            entries.extend(above.filter(|&(row, _)| row < column as u32).chain([(column as u32, 0)]));
            entries[first..].sort_unstable();
            starts.push(entries.len() as u32);
        }
        let (rows, conductance_of_entry) = entries.into_iter().unzip();
        let pattern = (size > 0).then(|| SymbolicSparseColMat::new_checked(size, size, starts, None, rows))?;
        let symbolic =
            factorize_symbolic_cholesky(pattern.as_ref(), Side::Upper, SymmetricOrdering::Amd, Default::default());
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
        for (column, &joint) in self.members.iter().enumerate() {
            let (first, diagonal) = (starts[column] as usize, starts[column + 1] as usize - 1);
            scratch.entries[diagonal] = leak[joint as usize];
            for at in first..diagonal {
                let between = conductance[self.conductance_of_entry[at] as usize];
                scratch.entries[at] = -between;
                scratch.entries[diagonal] += between;
                scratch.entries[starts[rows[at] as usize + 1] as usize - 1] += between;
            }
        }
        let (matrix, stack) =
            (SparseColMatRef::new(self.pattern.as_ref(), &scratch.entries), MemStack::new(&mut scratch.stack));
        let outcome = self.symbolic.factorize_numeric_llt(
            factor,
            matrix,
            Side::Upper,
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
        2.0 * match self.symbolic.raw() {
            SymbolicCholeskyRaw::Simplicial(symbolic) => symbolic.col_ptr()[..self.members.len()]
                .iter()
                .map(|&diagonal| factor[diagonal as usize].ln())
                .sum::<f64>(),
            SymbolicCholeskyRaw::Supernodal(symbolic) => {
                let blocks =
                    (0..symbolic.n_supernodes()).map(|at| SupernodalLltRef::new(symbolic, factor).supernode(at).val());
                blocks.map(|block| (0..block.ncols()).map(|k| block[(k, k)].ln()).sum::<f64>()).sum()
            }
        }
    }
}
