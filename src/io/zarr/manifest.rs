//! The checksums that tell what Kirch wrote from what has changed since.

use super::CHECKSUM_BYTES;
use crate::base::{Result, interrupt};
use crate::io::files::unreadable;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

/// The fields of a node's metadata that Kirch writes, apart from its attributes.
pub const FIELDS: [&str; 9] = [
    "zarr_format",
    "node_type",
    "shape",
    "data_type",
    "fill_value",
    "chunk_grid",
    "chunk_key_encoding",
    "codecs",
    "dimension_names",
];
/// The root's attributes that its checksum covers.
pub const ATTRIBUTES: [&str; 5] = ["inference_library", "inference_library_version", "kirch_format", "kirch", MANIFEST];
pub const MANIFEST: &str = "kirch_manifest";
pub const ROOT_CHECKSUM: &str = "kirch_checksum";

const BLOCK_BYTES: u64 = 1 << 20;

/// Every node but the root, by its path.
pub type Manifest = BTreeMap<String, Node>;

#[derive(Serialize, Deserialize)]
pub struct Node {
    pub metadata: u32,
    /// `None` for a group.
    pub chunk: Option<Chunk>,
}

#[derive(Serialize, Deserialize)]
pub struct Chunk {
    pub path: String,
    pub checksum: u32,
}

/// Other programs lay the JSON out anew when they add an attribute, so this depends on its values alone.
pub fn metadata_checksum(metadata: &Value) -> u32 {
    let mut covered = Vec::new();
    for field in FIELDS {
        covered.push(metadata[field].clone());
    }
    for attribute in ATTRIBUTES {
        covered.push(metadata["attributes"][attribute].clone());
    }
    let mut covered = Value::Array(covered);
    covered.sort_all_objects();
    crc32c::crc32c(covered.to_string().as_bytes())
}

/// `None` if the root is not as it was written.
pub fn of_root(root: &Value) -> Option<Manifest> {
    if root["attributes"][ROOT_CHECKSUM] != metadata_checksum(root) {
        return None;
    }
    serde_json::from_str(root["attributes"][MANIFEST].as_str()?).ok()
}

/// The checksum that a chunk ends in, or `None` if the chunk is too short to have one.
pub fn stated_checksum(path: &Path) -> Result<Option<u32>> {
    let attempt = || {
        let mut file = File::open(path)?;
        let Some(start) = file.metadata()?.len().checked_sub(CHECKSUM_BYTES) else { return Ok(None) };
        let mut bytes = [0; CHECKSUM_BYTES as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut bytes)?;
        Ok(Some(u32::from_le_bytes(bytes)))
    };
    attempt().map_err(|error| unreadable(path, error))
}

/// The checksum of all that comes before the stated one.
pub fn actual_checksum(path: &Path) -> Result<u32> {
    let failed = |error| unreadable(path, error);
    let mut file = File::open(path).map_err(failed)?;
    let mut left = file.metadata().map_err(failed)?.len().saturating_sub(CHECKSUM_BYTES);
    let mut block = vec![0; left.min(BLOCK_BYTES) as usize];
    let mut checksum = 0;
    while left > 0 {
        interrupt::check()?;
        block.truncate(left.min(BLOCK_BYTES) as usize);
        file.read_exact(&mut block).map_err(failed)?;
        checksum = crc32c::crc32c_append(checksum, &block);
        left -= block.len() as u64;
    }
    Ok(checksum)
}
