//! Products with a constant matrix: evaluation at points, indexing, point loads and bases.

use super::{Kernel, Operation, kernel};
use crate::base::Result;
use crate::base::hash::{Key, key, key_of_numbers};
use crate::ir::Term;
use crate::ir::linearity::Degree;
use crate::sparse::Csr;
use faer::{ColMut, ColRef, Mat};
use std::sync::Arc;

enum Matrix {
    /// Each row takes one entry.
    Picks(Vec<u32>),
    /// Each row mixes two, the second by the given share.
    Pairs(Vec<([u32; 2], f64)>),
    Sparse(Csr),
    Dense(Mat<f64>),
}

#[derive(Clone)]
pub struct LinearMap {
    matrix: Arc<Matrix>,
    shape: [usize; 2],
    key: Key,
    transposed: bool,
}

impl LinearMap {
    pub fn sparse(matrix: Csr) -> Self {
        let pair = |at: usize| {
            let mut row = matrix.row(at);
            match (row.next()?, row.next(), row.next()) {
                ((only, 1.0), None, _) => Some(([only; 2], 0.0)),
                ((first, rest), Some((second, share)), None) if rest == 1.0 - share => Some(([first, second], share)),
                _ => None,
            }
        };
        let (key, shape) = (matrix.key(), [matrix.height(), matrix.width]);
        let matrix = match (0..shape[0]).map(pair).collect::<Option<Vec<_>>>() {
            Some(pairs) if pairs.iter().all(|pair| pair.1 == 0.0) => {
                Matrix::Picks(pairs.iter().map(|pair| pair.0[0]).collect())
            }
            Some(pairs) => Matrix::Pairs(pairs),
            None => Matrix::Sparse(matrix),
        };
        Self { matrix: Arc::new(matrix), shape, key, transposed: false }
    }

    pub fn dense(matrix: Mat<f64>) -> Self {
        let key =
            key((0..matrix.ncols()).map(|column| key_of_numbers(matrix.col_as_slice(column))).collect::<Vec<_>>());
        Self {
            shape: [matrix.nrows(), matrix.ncols()],
            matrix: Arc::new(Matrix::Dense(matrix)),
            key,
            transposed: false,
        }
    }

    pub fn is_dense(&self) -> bool {
        matches!(*self.matrix, Matrix::Dense(_))
    }

    pub fn transposed(&self) -> Self {
        Self { transposed: !self.transposed, shape: [self.shape[1], self.shape[0]], ..self.clone() }
    }

    pub fn times(&self, vector: &Term) -> Term {
        if vector.is_zero() {
            vector.clone()
        } else {
            Term::apply(self.clone(), vec![vector.spread(self.shape[1])], self.shape[0])
        }
    }

    fn multiply(&self, vector: &[f64], out: &mut [f64]) {
        if self.transposed {
            out.fill(0.0);
        }
        match (&*self.matrix, self.transposed) {
            (Matrix::Picks(picks), false) => {
                out.iter_mut().zip(picks).for_each(|(out, &at)| *out = vector[at as usize])
            }
            (Matrix::Picks(picks), true) => vector.iter().zip(picks).for_each(|(value, &at)| out[at as usize] += value),
            (Matrix::Pairs(pairs), false) => out.iter_mut().zip(pairs).for_each(|(out, &([first, second], share))| {
                *out = vector[first as usize] + share * (vector[second as usize] - vector[first as usize]);
            }),
            (Matrix::Pairs(pairs), true) => vector.iter().zip(pairs).for_each(|(value, &([first, second], share))| {
                out[first as usize] += value - share * value;
                out[second as usize] += share * value;
            }),
            (Matrix::Sparse(matrix), false) => {
                out.iter_mut().enumerate().for_each(|(row, out)| {
                    *out = matrix.row(row).map(|(at, weight)| weight * vector[at as usize]).sum()
                });
            }
            (Matrix::Sparse(matrix), true) => {
                vector.iter().enumerate().for_each(|(row, value)| {
                    matrix.row(row).for_each(|(at, weight)| out[at as usize] += weight * value)
                });
            }
            (Matrix::Dense(matrix), transposed) => {
                let matrix = if transposed { matrix.transpose() } else { matrix.as_ref() };
                faer::linalg::matmul::matmul(
                    ColMut::from_slice_mut(out),
                    faer::Accum::Replace,
                    matrix,
                    ColRef::from_slice(vector),
                    1.0,
                    faer::Par::Seq,
                );
            }
        }
    }
}

impl Term {
    pub fn pick(&self, entries: impl IntoIterator<Item = u32>) -> Term {
        let picks = Csr::picking(self.len, entries);
        let len = picks.height();
        Term::apply(LinearMap::sparse(picks), vec![self.clone()], len)
    }

    /// One number repeated `len` times; any other term as it is.
    pub fn spread(&self, len: usize) -> Term {
        if self.len == 1 && len != 1 { self.pick(vec![0; len]) } else { self.clone() }
    }
}

impl Operation for LinearMap {
    fn label(&self) -> String {
        match (self.is_dense(), self.transposed) {
            (true, _) => "matrix",
            (false, false) => "gather",
            (false, true) => "scatter",
        }
        .into()
    }

    fn key(&self) -> Key {
        key((self.key, self.transposed))
    }

    fn kernel(&self, _: &Term) -> Result<Box<dyn Kernel>> {
        let map = self.clone();
        kernel(move |args, out| {
            map.multiply(args.values(0), &mut out.values);
            Ok(())
        })
    }

    fn only_moves_entries(&self) -> bool {
        matches!(*self.matrix, Matrix::Picks(_)) && !self.transposed
    }

    fn degree(&self, args: &[Degree]) -> Degree {
        args[0]
    }

    fn tangent(&self, _: &Term, changes: &[Term]) -> Result<Term> {
        Ok(self.times(&changes[0]))
    }

    fn adjoint(&self, _: &Term, seed: &Term, _: usize, _: &[bool]) -> Term {
        self.transposed().times(seed)
    }

    fn matrix(&self, _: &Term, _: usize) -> Result<Csr> {
        let mut rows = Csr::new(self.shape[usize::from(!self.transposed)]);
        match &*self.matrix {
            Matrix::Picks(picks) => picks.iter().for_each(|&at| rows.push([(at, 1.0)])),
            Matrix::Pairs(pairs) => {
                pairs.iter().for_each(|&([first, second], share)| rows.push([(first, 1.0 - share), (second, share)]))
            }
            Matrix::Sparse(matrix) => rows = matrix.clone(),
            Matrix::Dense(matrix) => matrix
                .row_iter()
                .for_each(|row| rows.push((0..).zip(row.iter().copied()).filter(|entry| entry.1 != 0.0))),
        }
        Ok(if self.transposed { rows.transposed() } else { rows })
    }
}
