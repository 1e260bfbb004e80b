//! Sparse matrices, and the sparse form of a linear-Gaussian posterior.

mod blocks;
mod csr;
pub mod ordering;
mod precision;

pub use csr::Csr;
pub use precision::{Precision, System};
