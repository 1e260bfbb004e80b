//! Zarr version 3 stores of uncompressed arrays, in the layout that xarray and ArviZ read.
//!
//! Each array is one chunk. From Kirch's format 2 on, a chunk ends in the checksum of Zarr's `crc32c` codec, and the
//! root lists every node with the checksums of its metadata and its chunk.

mod manifest;
mod ownership;
mod read;
mod write;

pub use ownership::require_replaceable;
pub use read::{Reader, Rows};
pub use write::Writer;

use serde_json::{Value, json};

const FORMAT: u64 = 2;
const METADATA: &str = "zarr.json";
const CHECKSUM_BYTES: u64 = 4;

/// How an array holds its numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Double,
    Single,
    Whole,
}

impl Element {
    fn data_type(self) -> &'static str {
        match self {
            Self::Double => "float64",
            Self::Single => "float32",
            Self::Whole => "int64",
        }
    }
}

fn chunk_of(node: &str, dimensions: usize) -> String {
    format!("{node}/c{}", "/0".repeat(dimensions))
}

fn bytes_codec() -> Value {
    json!({ "name": "bytes", "configuration": { "endian": "little" } })
}

/// `chain` and `draw` are ArviZ's own.
pub fn array_in(group: &str, name: &str) -> String {
    format!("{group}/{name}{}", if ["chain", "draw"].contains(&name) { "_" } else { "" })
}
