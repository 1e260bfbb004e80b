//! Sparse matrices, and the sparse form of a linear-Gaussian posterior.

mod blocks;
mod csr;
pub mod ordering;
mod precision;
mod real;
mod saddle;

pub use csr::Csr;
pub use precision::{Accuracy, LeftOut, Precision, Work};
pub use saddle::{Entry, System};
