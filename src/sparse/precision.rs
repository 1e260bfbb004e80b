//! The posterior precision `H = I + J'J` of white unknowns `z`, where `J = O A^-1 B` is dense but its three
//! factors are sparse. With states `x` and their adjoints `y`, `H z = g + J'w` is
//!
//! ```text
//! [ O'O    A'  ] [x]   [O'w]
//! [  A   -BB'  ] [y] = [B g],     z = g + B'y.
//! ```

use super::Csr;
use super::blocks::{Block, Pattern};
use crate::base::hash::{Key, key};
use crate::base::{Result, fault};
use std::sync::Arc;

/// 32 bytes each.
const MOST_BLOCKS: usize = 200_000_000;

pub struct System {
    /// `A`: block triangular, with definite blocks on its diagonal.
    pub states: Csr,
    pub log_determinant_of_states: f64,
    /// `B`
    pub sources: Csr,
    /// `O`
    pub observed: Csr,
    /// Combinations of states whose variances will be asked for.
    pub wanted: Csr,
}

impl System {
    /// Every product that adds to a block: (row, column, place in the block, value). Of two symmetric
    /// off-diagonal entries only one comes.
    fn for_each_entry(&self, by_source: &Csr, mut emit: impl FnMut(u32, u32, usize, f64)) {
        for (row, column, value) in self.states.entries() {
            emit(row, column, 1, value);
            if row == column {
                emit(row, column, 2, value);
            }
        }
        for (matrix, place, sign) in [(&self.observed, 0, 1.0), (by_source, 3, -1.0), (&self.wanted, 0, 0.0)] {
            for at in 0..matrix.height() {
                for (index, (row, left)) in matrix.row(at).enumerate() {
                    matrix
                        .row(at)
                        .take(index + 1)
                        .for_each(|(column, right)| emit(row, column, place, sign * left * right));
                }
            }
        }
    }
}

/// What systems with the same patterns share.
pub struct Analysis {
    key: Key,
    pattern: Pattern,
    /// Where each product goes among the blocks' numbers.
    targets: Vec<u32>,
}

pub struct Precision {
    system: System,
    /// The entries of `B'` and of `O`, with the states in elimination order.
    ranked: [Vec<(u32, u32, f64)>; 2],
    analysis: Arc<Analysis>,
    blocks: Vec<Block>,
    pub log_determinant: f64,
}

impl Precision {
    /// Reuses the ordering of `like` if the patterns agree.
    pub fn new(system: System, like: Option<&Self>) -> Result<Self> {
        let by_source = system.sources.transposed();
        let key = key([&system.states, &by_source, &system.observed, &system.wanted].map(Csr::pattern_key));
        let analysis = match like.filter(|like| like.analysis.key == key) {
            Some(like) => like.analysis.clone(),
            None => Arc::new(Self::analyse(&system, &by_source, key)?),
        };
        let mut blocks = vec![[0.0; 4]; analysis.pattern.len()];
        let (numbers, mut targets) = (blocks.as_flattened_mut(), analysis.targets.iter());
        system.for_each_entry(&by_source, |_, _, _, value| {
            numbers[targets.next().map_or(0, |&target| target as usize)] += value
        });
        let log_determinant = analysis.pattern.factorise(&mut blocks)? - 2.0 * system.log_determinant_of_states;
        if !log_determinant.is_finite() {
            return Err(fault!("the posterior's curvature overflowed")
                .hint("a noise sd is tiny against its prior: check the units"));
        }
        let ranked = [&by_source, &system.observed].map(|matrix| {
            matrix.entries().map(|(row, state, value)| (row, analysis.pattern.rank[state as usize], value)).collect()
        });
        Ok(Self { system, ranked, analysis, blocks, log_determinant })
    }

    fn analyse(system: &System, by_source: &Csr, key: Key) -> Result<Analysis> {
        let mut pairs = Vec::new();
        system.for_each_entry(by_source, |row, column, _, _| pairs.extend((row != column).then_some([row, column])));
        let too_large = || fault!("the posterior's sparse factor would need more than 6 GB").hint("use a coarser mesh");
        let pattern = Pattern::new(system.states.height(), pairs, MOST_BLOCKS).ok_or_else(too_large)?;
        let mut targets = Vec::new();
        system.for_each_entry(by_source, |row, column, place, _| {
            let (block, transposed) = pattern.place(row, column);
            targets.push((4 * block + if transposed { [0, 2, 1, 3][place] } else { place }) as u32);
        });
        Ok(Analysis { key, pattern, targets })
    }

    pub fn observations(&self) -> usize {
        self.system.observed.height()
    }

    /// Replaces `z`, which holds `g`, by `H^-1 (g + J'w)`. An empty `w` is zero.
    pub fn solve(&self, z: &mut [f64], w: &[f64], work: &mut Vec<[f64; 2]>) {
        let pattern = &self.analysis.pattern;
        work.clear();
        work.resize(pattern.rank.len(), [0.0; 2]);
        let [sources, observed] = &self.ranked;
        if !w.is_empty() {
            observed.iter().for_each(|&(at, state, value)| work[state as usize][0] += value * w[at as usize]);
        }
        sources.iter().for_each(|&(at, state, value)| work[state as usize][1] += value * z[at as usize]);
        pattern.solve(&self.blocks, work);
        sources.iter().for_each(|&(at, state, value)| z[at as usize] += value * work[state as usize][1]);
    }

    /// The posterior variances of the observed rows and of the wanted ones.
    pub fn variances(&self) -> Result<[Vec<f64>; 2]> {
        let pattern = &self.analysis.pattern;
        let inverse = pattern.selected_inverse(&self.blocks)?;
        Ok([&self.system.observed, &self.system.wanted].map(|rows| {
            let variance = |at: usize| {
                let against = |(i, left): (u32, f64)| {
                    rows.row(at).map(|(j, right)| left * right * inverse[pattern.place(i, j).0][0]).sum::<f64>()
                };
                rows.row(at).map(against).sum::<f64>().max(0.0)
            };
            (0..rows.height()).map(variance).collect()
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::Mat;
    use faer::linalg::solvers::DenseSolveCore;
    use rand::RngExt;

    #[test]
    fn solves_determinants_and_variances_match_dense_algebra() {
        for seed in 0..10 {
            let mut random = crate::simd::seeded(seed);
            let mut entries = |height: u32, width: u32, count: usize| -> Vec<_> {
                (0..count)
                    .map(|_| {
                        (random.random_range(0..height), random.random_range(0..width), random.random_range(-1.0..1.0))
                    })
                    .collect()
            };
            let mut states = entries(30, 30, 50);
            states.extend((0..30).map(|k| (k, k, 4.0)));
            let [a, b, o, t] = [
                (30, 30, states),
                (30, 20, entries(30, 20, 40)),
                (12, 30, entries(12, 30, 25)),
                (9, 30, entries(9, 30, 20)),
            ]
            .map(|(height, width, entries)| Csr::from_entries(height, width, &entries));
            let dense = |m: &Csr| {
                Mat::from_fn(m.height(), m.width, |i, j| {
                    m.row(i).filter(|e| e.0 as usize == j).map(|e| e.1).sum::<f64>()
                })
            };
            let to_states = dense(&a).partial_piv_lu().inverse() * dense(&b);
            let (jacobian, wanted) = (dense(&o) * &to_states, dense(&t) * &to_states);
            let h = Mat::<f64>::identity(20, 20) + jacobian.transpose() * &jacobian;
            let covariance = h.partial_piv_lu().inverse();

            let system = System {
                log_determinant_of_states: dense(&a).determinant().ln(),
                states: a,
                sources: b,
                observed: o,
                wanted: t,
            };
            let precision = Precision::new(system, None).unwrap();
            assert!((precision.log_determinant - h.determinant().ln()).abs() < 1e-10);
            let mut z = vec![1.0; 20];
            precision.solve(&mut z, &[2.0; 12], &mut Vec::new());
            let expected = &covariance * (Mat::<f64>::ones(20, 1) + jacobian.transpose() * Mat::full(12, 1, 2.0));
            assert!((0..20).all(|k| (z[k] - expected[(k, 0)]).abs() < 1e-12));
            for (found, rows) in precision.variances().unwrap().iter().zip([jacobian, wanted]) {
                let expected = &rows * &covariance * rows.transpose();
                assert!(found.iter().enumerate().all(|(k, variance)| (variance - expected[(k, k)]).abs() < 1e-12));
            }
        }
    }
}
