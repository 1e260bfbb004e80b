//! What every layer may use: errors without a place, limits, hashing, interruption and labels.

pub mod fault;
pub mod hash;
pub mod interrupt;
pub mod labels;
pub mod limits;
pub mod text;
pub mod texts;

pub(crate) use fault::fault;
pub use fault::{Fault, Result};
