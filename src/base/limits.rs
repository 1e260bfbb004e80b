//! Sizes past which input is refused. docs/limits.md states them for users.

use super::{Result, fault, text::grouped};

pub const BRACKET_DEPTH: usize = 100;
pub const EXPRESSION_DEPTH: usize = 1_000;
pub const EXPANDED_EXPRESSIONS: usize = 2_000_000;
pub const MODEL_DEPTH: usize = 5_000;
pub const SCRIPT_BYTES: u64 = 16 << 20;
pub const DATA_BYTES: u64 = 2 << 30;
pub const MESH_NODES: usize = 20_000_000;
pub const PLANE_NODES: usize = 4_000_000;
pub const VECTOR_LENGTH: usize = 100_000_000;
pub const MATRIX_SIDE: usize = 10_000;
/// Making and factoring a covariance holds several copies of it.
pub const MATRIX_ENTRIES: usize = 25_000_000;
pub const TABLE_COLUMNS: usize = 1_000_000;
pub const SHEET_ROWS: usize = 1 << 20;
pub const DRAWS: usize = 10_000_000;
pub const CHAINS: usize = 256;
pub const STUDY_ROWS: usize = 1_000_000;
pub const OPERATOR_POWER: f64 = 32.0;
/// One set of draws moves from memory to a temporary file above this many bytes.
pub const DRAW_MEMORY_BYTES: usize = 1 << 30;
pub const DRAW_DISK_BYTES: usize = 128 << 30;

/// `count` as a size, unless it is past `limit`.
pub fn within(count: f64, limit: usize, what: &str) -> Result<usize> {
    if count <= limit as f64 {
        return Ok(count as usize);
    }
    let count = if count < 1e15 { grouped(count as usize) } else { format!("{count:.1e}") };
    Err(fault!("{count} {what} are more than the limit of {}", grouped(limit)))
}
