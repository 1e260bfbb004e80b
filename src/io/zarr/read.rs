//! Reading a store that Kirch wrote.

use super::manifest::{self, Node, actual_checksum, metadata_checksum, stated_checksum};
use super::{CHECKSUM_BYTES, Element, FORMAT, METADATA, chunk_of};
use crate::base::{Fault, Result, fault, limits};
use crate::io::files::{read_text, unreadable};
use serde_json::Value;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

pub(super) fn read_json(path: &Path) -> Result<Value> {
    serde_json::from_str(&read_text(path, limits::DATA_BYTES)?)
        .map_err(|error| fault!("{} is damaged: {error}", path.display()))
}

fn damaged(path: &Path) -> Fault {
    fault!("{} is damaged: it was changed or cut short, and does not match its checksum", path.display())
        .hint("restore the store from a copy, or run the script that saved it again")
}

fn verify(store: &Path, name: &str, node: &Node) -> Result<()> {
    let metadata = store.join(name).join(METADATA);
    if metadata_checksum(&read_json(&metadata)?) != node.metadata {
        return Err(damaged(&metadata));
    }
    let Some(chunk) = &node.chunk else { return Ok(()) };
    let path = store.join(&chunk.path);
    if stated_checksum(&path)? != Some(chunk.checksum) || actual_checksum(&path)? != chunk.checksum {
        return Err(damaged(&path));
    }
    Ok(())
}

pub struct Reader {
    store: PathBuf,
    /// What follows the numbers in a chunk.
    trailing_bytes: u64,
    pub description: String,
}

impl Reader {
    /// Checks all of the store, if its format has checksums.
    pub fn open(store: &Path) -> Result<Self> {
        let root_path = store.join(METADATA);
        let root = read_json(&root_path)?;
        let foreign = || fault!("{} was not written by Kirch", store.display());
        let trailing_bytes = match root["attributes"]["kirch_format"].as_u64() {
            Some(1) => 0,
            Some(FORMAT) => {
                for (name, node) in &manifest::of_root(&root).ok_or_else(|| damaged(&root_path))? {
                    verify(store, name, node)?;
                }
                CHECKSUM_BYTES
            }
            Some(format) if format > FORMAT => {
                return fault!("{} has format version {format}, and this Kirch reads up to {FORMAT}", store.display())
                    .hint("upgrade Kirch")
                    .into();
            }
            _ => return Err(foreign()),
        };
        let description = root["attributes"]["kirch"].as_str().ok_or_else(foreign)?;
        Ok(Self { store: store.into(), trailing_bytes, description: description.into() })
    }

    pub fn rows(&self, array: &str, dimensions: usize, [rows, width]: [usize; 2]) -> Result<Rows> {
        let path = self.store.join(chunk_of(array, dimensions));
        let file = File::open(&path).map_err(|error| unreadable(&path, error))?;
        let length = file.metadata().map_err(|error| unreadable(&path, error))?.len();
        let metadata = read_json(&self.store.join(array).join(METADATA))?;
        let element =
            [Element::Single, Element::Whole].into_iter().find(|one| metadata["data_type"] == one.data_type());
        let element = element.unwrap_or(Element::Double);
        let size = if element == Element::Single { size_of::<f32>() } else { size_of::<f64>() };
        if length as f64 != size as f64 * rows as f64 * width as f64 + self.trailing_bytes as f64 {
            return Err(fault!(
                "{} does not hold {rows} rows of {width} numbers: the store was changed or cut short",
                path.display()
            ));
        }
        Ok(Rows { path, file: BufReader::new(file), element, bytes: vec![0; size * width], row: Vec::new() })
    }
}

pub struct Rows {
    path: PathBuf,
    file: BufReader<File>,
    element: Element,
    bytes: Vec<u8>,
    row: Vec<f64>,
}

impl Rows {
    pub fn next_row(&mut self) -> Result<&[f64]> {
        self.file.read_exact(&mut self.bytes).map_err(|error| unreadable(&self.path, error))?;
        self.row.clear();
        match self.element {
            Element::Double => self.row.extend(self.bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes)),
            Element::Single => {
                self.row.extend(self.bytes.as_chunks().0.iter().map(|&bytes| f64::from(f32::from_le_bytes(bytes))))
            }
            Element::Whole => {
                self.row.extend(self.bytes.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes) as f64))
            }
        }
        Ok(&self.row)
    }
}
