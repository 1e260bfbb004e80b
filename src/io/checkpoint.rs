//! A folder of records, each a line of JSON, raw little-endian numbers, and a checksum. A record that is cut
//! short, damaged or of another version counts as absent, and its work is done again.

use super::draft::Draft;
use super::files::write_whole;
use crate::base::hash::Key;
use crate::base::{Result, interrupt};
use serde_json::{Value, json};
use std::path::PathBuf;
use xxhash_rust::xxh3::xxh3_128;

const VERSION: u64 = 2;

pub struct Folder(pub PathBuf);

impl Folder {
    fn path(&self, key: Key) -> PathBuf {
        self.0.join(format!("{key:032x}.kirch"))
    }

    /// Makes the folder and writes in it, so that no work is done whose record could not be kept.
    pub fn prepare(&self) -> Result<()> {
        let trial = Draft::new_named(&self.path(0), &self.0)?;
        trial.write_file(|out| out.write_all(b"trial"))
    }

    pub fn load(&self, key: Key) -> Option<(Value, Vec<f64>)> {
        let bytes = std::fs::read(self.path(key)).ok()?;
        let (content, _) =
            bytes.split_last_chunk().filter(|(content, checksum)| xxh3_128(content).to_le_bytes() == **checksum)?;
        let (head, numbers) = content.split_at(content.iter().position(|&byte| byte == b'\n')? + 1);
        let mut head: Value = serde_json::from_slice(head).ok().filter(|head: &Value| head["version"] == VERSION)?;
        Some((head["record"].take(), numbers.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect()))
    }

    /// A record that stays behind does no harm.
    pub fn discard(&self, key: Key) {
        std::fs::remove_file(self.path(key)).ok();
    }

    pub fn save(&self, key: Key, record: Value, numbers: &[f64]) -> Result<()> {
        let _saving = interrupt::Saving::begin();
        let mut content =
            format!("{}\n", json!({ "format": "kirch checkpoint", "version": VERSION, "record": record })).into_bytes();
        content.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        write_whole(&self.path(key), |out| {
            out.write_all(&content).and_then(|()| out.write_all(&xxh3_128(&content).to_le_bytes()))
        })
    }
}
