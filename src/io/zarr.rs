//! Zarr version 3 stores of uncompressed `float64` arrays, in the layout that xarray and ArviZ read.

use super::files::{drafts, folder_of, read_text, unreadable, unwritable};
use crate::base::{Result, fault, limits};
use serde_json::{Value, json};
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

/// A store under a temporary name, until it is complete.
pub struct Draft {
    folder: tempfile::TempDir,
    target: PathBuf,
}

impl Draft {
    pub fn new(target: &Path, attributes: Value) -> Result<Self> {
        if target.exists() && !target.join("zarr.json").is_file() {
            return Err(fault!("{} exists and is not a Zarr store, so it is left as it is", target.display()));
        }
        let folder = std::fs::create_dir_all(folder_of(target))
            .and_then(|()| drafts(0o777).tempdir_in(folder_of(target)))
            .map_err(unwritable(target))?;
        let draft = Self { folder, target: target.into() };
        draft.group("", attributes)?;
        Ok(draft)
    }

    /// Writes a file of the store.
    pub fn file(
        &self,
        path: &str,
        write: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let (path, failed) = (self.folder.path().join(path), unwritable(&self.target));
        let mut out = BufWriter::new(
            std::fs::create_dir_all(folder_of(&path)).and_then(|()| std::fs::File::create(&path)).map_err(&failed)?,
        );
        write(&mut |bytes| out.write_all(bytes).map_err(&failed))?;
        out.flush().and_then(|()| out.get_ref().sync_all()).map_err(&failed)
    }

    fn node(&self, path: &str, metadata: Value) -> Result<()> {
        self.file(format!("{path}/zarr.json").trim_start_matches('/'), |write| write(metadata.to_string().as_bytes()))
    }

    pub fn group(&self, path: &str, attributes: Value) -> Result<()> {
        self.node(path, json!({ "zarr_format": 3, "node_type": "group", "attributes": attributes }))
    }

    /// An array in one chunk. `rows` passes its numbers on in order.
    pub fn array(
        &self,
        path: &str,
        dimensions: &[(&str, usize)],
        rows: impl FnOnce(&mut dyn FnMut(&[f64]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let (names, shape): (Vec<&str>, Vec<usize>) = dimensions.iter().copied().unzip();
        let metadata = json!({
            "zarr_format": 3, "node_type": "array", "shape": shape, "data_type": "float64", "fill_value": "NaN",
            "chunk_grid": { "name": "regular", "configuration": { "chunk_shape": shape } },
            "chunk_key_encoding": { "name": "default", "configuration": { "separator": "/" } },
            "codecs": [{ "name": "bytes", "configuration": { "endian": "little" } }],
            "dimension_names": names, "attributes": {},
        });
        self.node(path, metadata)?;
        self.file(&chunk(path, shape.len()), |write| {
            rows(&mut |row| write(&row.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>()))
        })
    }

    /// A folder cannot be renamed over another, so an older store steps aside first, and returns on failure.
    pub fn finish(self) -> Result<()> {
        let swap = || {
            let aside = drafts(0o777).tempdir_in(folder_of(&self.target))?;
            let old = aside.path().join("old");
            if self.target.exists() {
                std::fs::rename(&self.target, &old)?;
            }
            std::fs::rename(self.folder.path(), &self.target).inspect_err(|_| drop(std::fs::rename(&old, &self.target)))
        };
        swap().map_err(unwritable(&self.target))
    }
}

fn chunk(path: &str, dimensions: usize) -> String {
    format!("{path}/c{}", "/0".repeat(dimensions))
}

pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path, limits::DATA_BYTES)?)
        .map_err(|error| fault!("{} is damaged: {error}", path.display()))
}

/// Reads an array that `Draft::array` wrote.
pub struct Rows {
    path: PathBuf,
    file: std::io::BufReader<std::fs::File>,
    bytes: Vec<u8>,
}

impl Rows {
    pub fn open(store: &Path, path: &str, dimensions: usize, [rows, width]: [usize; 2]) -> Result<Self> {
        let path = store.join(chunk(path, dimensions));
        let file = std::fs::File::open(&path).map_err(|error| unreadable(&path, error))?;
        if file.metadata().map(|metadata| metadata.len() as f64).ok() != Some(8.0 * rows as f64 * width as f64) {
            return Err(fault!(
                "{} does not hold {rows} rows of {width} numbers: the store was changed or cut short",
                path.display()
            ));
        }
        Ok(Self { path, file: std::io::BufReader::new(file), bytes: vec![0; 8 * width] })
    }

    pub fn next_row(&mut self) -> Result<impl Iterator<Item = f64>> {
        self.file.read_exact(&mut self.bytes).map_err(|error| unreadable(&self.path, error))?;
        Ok(self.bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes))
    }
}
