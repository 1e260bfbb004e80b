//! The posterior precision `H = I + J'J` of white unknowns `z`, where `J = O A^-1 B` is dense but its three
//! factors are sparse. With states `x` and their adjoints `y`, `H z = g + J'w` is
//!
//! ```text
//! [ O'O    A'  ] [x]   [O'w]
//! [  A   -BB'  ] [y] = [B g],     z = g + B'y.
//! ```
//!
//! The `x` block of that matrix's inverse is the states' posterior covariance.

use super::Csr;
use super::blocks::{Block, Pattern};
use super::real::Real;
use crate::base::hash::{Key, key};
use crate::base::{Result, fault};
use std::sync::Arc;

/// 32 bytes each in doubles.
const MOST_BLOCKS: usize = 200_000_000;

/// Row, column and value.
pub type Entry = (u32, u32, f64);

pub struct System {
    /// `A`: block triangular, with definite blocks on its diagonal. Entries at one place add up. They are kept apart
    /// because a weak reaction would vanish beside the stiffness if they were added in doubles.
    pub states: Vec<Entry>,
    pub log_determinant_of_states: f64,
    /// `B'`
    pub sources: Csr,
    /// `O`
    pub observed: Csr,
    /// Combinations of states whose variances will be asked for.
    pub wanted: Csr,
}

impl System {
    /// Every product that adds to a block: its row and column, its place in the block, and its two factors. Of two
    /// symmetric off-diagonal entries only one comes.
    fn for_each_product(&self, mut emit: impl FnMut([u32; 2], usize, [f64; 2])) {
        for &(row, column, value) in &self.states {
            emit([row, column], 1, [value, 1.0]);
            if row == column {
                emit([row, column], 2, [value, 1.0]);
            }
        }
        for (matrix, place, sign) in [(&self.observed, 0, 1.0), (&self.sources, 3, -1.0), (&self.wanted, 0, 0.0)] {
            for at in 0..matrix.height() {
                for (index, (row, left)) in matrix.row(at).enumerate() {
                    for (column, right) in matrix.row(at).take(index + 1) {
                        emit([row, column], place, [sign * left, right]);
                    }
                }
            }
        }
    }

    fn pattern_key(&self) -> Key {
        let places: Vec<[u32; 2]> = self.states.iter().map(|&(row, column, _)| [row, column]).collect();
        let others = [&self.sources, &self.observed, &self.wanted].map(Csr::pattern_key);
        key((bytemuck::cast_slice::<_, u8>(&places), others))
    }
}

/// What systems with the same patterns share.
struct Analysis {
    key: Key,
    pattern: Pattern,
    /// Where each product goes among the blocks' numbers.
    targets: Vec<u32>,
}

impl Analysis {
    fn new(system: &System, key: Key) -> Result<Self> {
        let mut pairs = Vec::new();
        system.for_each_product(|[row, column], _, _| {
            if row != column {
                pairs.push([row, column]);
            }
        });
        let too_large = || fault!("the posterior's sparse factor would need more than 6 GB").hint("use a coarser mesh");
        let pattern = Pattern::new(system.sources.width, pairs, MOST_BLOCKS).ok_or_else(too_large)?;
        let mut targets = Vec::new();
        system.for_each_product(|[row, column], place, _| {
            let (block, transposed) = pattern.place(row, column);
            let place = if transposed { [0, 2, 1, 3][place] } else { place };
            targets.push((4 * block + place) as u32);
        });
        Ok(Self { key, pattern, targets })
    }
}

/// `x` and `y` for each state, in the order of elimination.
pub type Pairs<T> = Vec<[T; 2]>;

/// A system that is ready to be factorised, in either precision.
pub struct Saddle {
    pub system: System,
    /// The entries of `B'` and of `O`, with the states in the order of elimination.
    sources: Vec<Entry>,
    observed: Vec<Entry>,
    analysis: Arc<Analysis>,
}

pub struct Factor<T> {
    blocks: Vec<Block<T>>,
    /// Of `H`.
    pub log_determinant: f64,
}

/// The variance of a combination of states, and the sum of the sizes of its terms.
pub struct Variance<T> {
    pub value: T,
    pub terms: f64,
}

impl Saddle {
    /// Reuses the ordering of `like` if the patterns agree.
    pub fn new(system: System, like: Option<&Self>) -> Result<Self> {
        let key = system.pattern_key();
        let analysis = match like {
            Some(like) if like.analysis.key == key => like.analysis.clone(),
            _ => Arc::new(Analysis::new(&system, key)?),
        };
        let rank = &analysis.pattern.rank;
        let ranked = |matrix: &Csr| {
            let mut entries = Vec::with_capacity(matrix.entry_count());
            for at in 0..matrix.height() {
                entries.extend(matrix.row(at).map(|(state, value)| (at as u32, rank[state as usize], value)));
            }
            entries
        };
        Ok(Self { sources: ranked(&system.sources), observed: ranked(&system.observed), system, analysis })
    }

    pub fn factorise<T: Real>(&self) -> Result<Factor<T>> {
        let Analysis { pattern, targets, .. } = &*self.analysis;
        let mut blocks = vec![[T::ZERO; 4]; pattern.len()];
        let numbers = blocks.as_flattened_mut();
        let mut done = 0;
        self.system.for_each_product(|_, _, [left, right]| {
            let number = &mut numbers[targets[done] as usize];
            *number = *number + T::from(left) * T::from(right);
            done += 1;
        });
        let log_determinant = pattern.factorise(&mut blocks)? - 2.0 * self.system.log_determinant_of_states;
        Ok(Factor { blocks, log_determinant })
    }

    /// Solves for `g` and `w`, either of which is zero if it is empty.
    pub fn solve<T: Real>(&self, factor: &Factor<T>, g: &[f64], w: &[f64], pairs: &mut Pairs<T>) {
        pairs.clear();
        pairs.resize(self.system.sources.width, [T::ZERO; 2]);
        if !w.is_empty() {
            scatter(&self.observed, w, 0, pairs);
        }
        if !g.is_empty() {
            scatter(&self.sources, g, 1, pairs);
        }
        self.analysis.pattern.solve(&factor.blocks, pairs);
    }

    /// Adds `B'y` to `z`.
    pub fn add_unknowns<T: Real>(&self, pairs: &[[T; 2]], z: &mut [T]) {
        gather(&self.sources, pairs, 1, 1.0, z);
    }

    /// `w - O x`
    pub fn misfits<T: Real>(&self, pairs: &[[T; 2]], w: &[f64]) -> Vec<T> {
        let mut misfits: Vec<T> = w.iter().map(|&value| value.into()).collect();
        misfits.resize(self.system.observed.height(), T::ZERO);
        gather(&self.observed, pairs, 0, -1.0, &mut misfits);
        misfits
    }

    /// `g + B'y`
    pub fn unknowns<T: Real>(&self, pairs: &[[T; 2]], g: &[f64]) -> Vec<T> {
        let mut z: Vec<T> = g.iter().map(|&value| value.into()).collect();
        z.resize(self.system.sources.height(), T::ZERO);
        self.add_unknowns(pairs, &mut z);
        z
    }

    /// What one step of iterative refinement would add to the solution `pairs`, which estimates its error.
    pub fn correction<T: Real>(&self, factor: &Factor<T>, g: &[f64], w: &[f64], pairs: &[[T; 2]]) -> Pairs<T> {
        let rank = &self.analysis.pattern.rank;
        let mut residual = vec![[T::ZERO; 2]; pairs.len()];
        for &(row, column, value) in &self.system.states {
            let row = rank[row as usize] as usize;
            let column = rank[column as usize] as usize;
            residual[column][0] = residual[column][0] - T::from(value) * pairs[row][1];
            residual[row][1] = residual[row][1] - T::from(value) * pairs[column][0];
        }
        scatter(&self.observed, &self.misfits(pairs, w), 0, &mut residual);
        scatter(&self.sources, &self.unknowns(pairs, g), 1, &mut residual);
        self.analysis.pattern.solve(&factor.blocks, &mut residual);
        residual
    }

    /// The posterior variance of each of `rows`, which are the observed or the wanted ones.
    pub fn variances<T: Real>(&self, factor: &Factor<T>, rows: &Csr) -> Result<Vec<Variance<T>>> {
        let pattern = &self.analysis.pattern;
        let inverse = pattern.selected_inverse(&factor.blocks)?;
        let mut variances = Vec::with_capacity(rows.height());
        for at in 0..rows.height() {
            let mut variance = Variance { value: T::ZERO, terms: 0.0 };
            for (i, left) in rows.row(at) {
                for (j, right) in rows.row(at) {
                    let term = T::from(left) * T::from(right) * inverse[pattern.place(i, j).0][0];
                    variance.value = variance.value + term;
                    variance.terms += term.rounded().abs();
                }
            }
            variances.push(variance);
        }
        Ok(variances)
    }
}

/// Adds the transpose of a matrix times `values` to one side of the pairs.
#[inline]
fn scatter<T: Real>(matrix: &[Entry], values: &[impl Copy + Into<T>], side: usize, pairs: &mut [[T; 2]]) {
    for &(at, state, weight) in matrix {
        let target = &mut pairs[state as usize][side];
        *target = *target + T::from(weight) * values[at as usize].into();
    }
}

/// Adds `sign` times a matrix times one side of the pairs to `values`.
#[inline]
fn gather<T: Real>(matrix: &[Entry], pairs: &[[T; 2]], side: usize, sign: f64, values: &mut [T]) {
    for &(at, state, weight) in matrix {
        let target = &mut values[at as usize];
        *target = *target + T::from(sign * weight) * pairs[state as usize][side];
    }
}
