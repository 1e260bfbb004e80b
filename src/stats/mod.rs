//! Statistics of draws.

pub mod convergence;
mod draws;
mod ranks;
pub mod special;
pub mod summary;

pub use draws::{Draws, RowSource, Store};
