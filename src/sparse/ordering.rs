//! The order of elimination that keeps a factor sparse.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

/// Lists of neighbours in one array.
pub(super) fn adjacency(size: usize, pairs: impl Iterator<Item = [u32; 2]> + Clone) -> (Vec<usize>, Vec<usize>) {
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

/// Each variable's position in the order. `pairs` are the off-diagonal entries, each once.
pub fn minimum_degree_ranks(size: usize, pairs: &[[u32; 2]]) -> Vec<u32> {
    let (starts, lists) = adjacency(size, pairs.iter().map(|&[a, b]| [a.max(b), a.min(b)]));
    let matrix = SymbolicSparseColMatRef::new_unsorted_checked(size, size, &starts, None, &lists);
    let (mut order, mut rank) = (vec![0usize; size], vec![0usize; size]);
    let mut stack = MemBuffer::new(amd::order_maybe_unsorted_scratch::<usize>(size, lists.len()));
    amd::order_maybe_unsorted(&mut order, &mut rank, matrix, Default::default(), MemStack::new(&mut stack))
        .expect("indices fit a usize");
    rank.into_iter().map(|rank| rank as u32).collect()
}
