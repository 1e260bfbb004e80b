//! The joints that remain after peeling, by faer's supernodal Cholesky.
//!
//! That subtracts, and its rounding acts as a stray leak of about 1e-16 of each row's conductances. Where the true leaks
//! are too weak to drown it, the factor is computed again by `careful`.

use super::{Breakdown, careful};
use crate::sparse::ordering::minimum_degree_ranks;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::supernodal::{SupernodalLltRef, SymbolicSupernodalCholesky};
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, LltRef, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering,
    factorize_symbolic_cholesky,
};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMat};
use faer::{Conj, MatMut, Par, Side};

/// The relative error that rounding may leave in a solution.
const TOLERANCE: f64 = 1e-9;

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
    work: Vec<f64>,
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
        Self {
            entries: vec![0.0; entries],
            values: vec![0.0; values],
            work: vec![0.0; values],
            stack: MemBuffer::new(need),
        }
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
        self.gather(leak, &mut scratch.values);
        let mut all_conductances = 0.0;
        for (column, span) in starts.windows(2).enumerate() {
            let mut diagonal = scratch.values[column];
            for at in span[0] as usize + 1..span[1] as usize {
                let between = conductance[self.conductance_of_entry[at] as usize];
                (scratch.entries[at], diagonal) = (-between, diagonal + between);
                scratch.values[rows[at] as usize] += between;
                all_conductances += between.abs();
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
        if outcome.is_ok() && self.is_accurate(factor, leak, all_conductances, scratch) {
            return Ok(());
        }
        self.gather(leak, &mut scratch.values);
        let matrix = SparseColMatRef::new(self.pattern.as_ref(), &scratch.entries);
        careful::factorise(self.supernodes(), matrix, &mut scratch.values, factor, &mut scratch.work)
    }

    fn is_accurate(&self, factor: &[f64], leak: &[f64], all_conductances: f64, scratch: &mut Scratch) -> bool {
        let least_root = self.roots_of_pivots(factor).fold(f64::INFINITY, f64::min);
        if f64::EPSILON * all_conductances <= TOLERANCE * least_root * least_root {
            return true;
        }
        // That bound is cheap but often too strict. The solution for the leaks is one, so it shows the error itself.
        self.gather(leak, &mut scratch.values);
        self.solve_gathered(factor, scratch);
        scratch.values.iter().all(|value| (value - 1.0).abs() <= TOLERANCE)
    }

    fn gather(&self, of_joints: &[f64], of_members: &mut [f64]) {
        for (own, &joint) in of_members.iter_mut().zip(&self.members) {
            *own = of_joints[joint as usize];
        }
    }

    fn solve_gathered(&self, factor: &[f64], scratch: &mut Scratch) {
        let column = MatMut::from_column_major_slice_mut(&mut scratch.values, self.members.len(), 1);
        LltRef::new(&self.symbolic, factor).solve_in_place_with_conj(
            Conj::No,
            column,
            Par::Seq,
            MemStack::new(&mut scratch.stack),
        );
    }

    pub fn solve(&self, factor: &[f64], values: &mut [f64], scratch: &mut Scratch) {
        self.gather(values, &mut scratch.values);
        self.solve_gathered(factor, scratch);
        scratch.values.iter().zip(&self.members).for_each(|(own, &joint)| values[joint as usize] = *own);
    }

    fn supernodes(&self) -> &SymbolicSupernodalCholesky<u32> {
        let SymbolicCholeskyRaw::Supernodal(symbolic) = self.symbolic.raw() else { unreachable!("it is forced") };
        symbolic
    }

    fn roots_of_pivots<'a>(&'a self, factor: &'a [f64]) -> impl Iterator<Item = f64> {
        let symbolic = self.supernodes();
        let factor = SupernodalLltRef::new(symbolic, factor);
        let blocks = (0..symbolic.n_supernodes()).map(move |at| factor.supernode(at).val());
        blocks.flat_map(|block| (0..block.ncols()).map(move |k| block[(k, k)]))
    }

    pub fn log_determinant(&self, factor: &[f64]) -> f64 {
        2.0 * self.roots_of_pivots(factor).map(f64::ln).sum::<f64>()
    }
}
