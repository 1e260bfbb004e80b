//! Structural keys. They name cached values, random streams and checkpoints, so they are the same in every run.

use std::hash::Hash;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

pub type Key = u128;

pub fn key(value: impl Hash) -> Key {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

pub fn key_of_bytes(bytes: &[u8]) -> Key {
    xxh3_128(bytes)
}

pub fn key_of_numbers(values: &[f64]) -> Key {
    xxh3_128(bytemuck::cast_slice(values))
}

/// A seed for the stream that `label` names within `seed`.
pub fn substream(seed: u64, label: impl Hash) -> u64 {
    key((seed, label)) as u64
}
