//! A posterior's modes: finding them, and moving between them.

mod atlas;
mod descent;
mod search;

pub use atlas::{Atlas, Navigator};
pub use descent::Descent;
pub use search::{Effort, Mode, Spot, Survey, Terrain, search};
