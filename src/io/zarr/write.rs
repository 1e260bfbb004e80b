//! Writing a store into a draft.

use super::manifest::{Chunk, MANIFEST, Manifest, Node, ROOT_CHECKSUM, metadata_checksum};
use super::{Element, FORMAT, METADATA, bytes_codec, chunk_of};
use crate::base::{Result, fault};
use crate::io::draft::Draft;
use crate::io::files::{folder_of, unwritable};
use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufWriter, Write};

fn encode(row: &[f64], element: Element) -> Result<Vec<u8>> {
    Ok(match element {
        Element::Double => row.iter().flat_map(|number| number.to_le_bytes()).collect(),
        Element::Whole => row.iter().flat_map(|&number| (number as i64).to_le_bytes()).collect(),
        Element::Single if row.iter().any(|&number| (number as f32).is_infinite()) => {
            return fault!("a draw is too large for single precision").hint("save `all_draws(post)` instead").into();
        }
        Element::Single => row.iter().flat_map(|&number| (number as f32).to_le_bytes()).collect(),
    })
}

pub struct Writer<'a> {
    draft: &'a Draft,
    manifest: Manifest,
}

impl<'a> Writer<'a> {
    pub fn new(draft: &'a Draft) -> Self {
        Self { draft, manifest: Manifest::new() }
    }

    fn file(&self, path: &str, write: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>) -> Result<()> {
        let path = self.draft.content().join(path);
        let failed = unwritable(&self.draft.name);
        std::fs::create_dir_all(folder_of(&path)).map_err(&failed)?;
        let mut out = BufWriter::new(File::create(&path).map_err(&failed)?);
        write(&mut |bytes| out.write_all(bytes).map_err(&failed))?;
        out.flush().map_err(&failed)?;
        out.get_ref().sync_all().map_err(&failed)
    }

    fn node(&mut self, path: &str, metadata: &Value, chunk: Option<Chunk>) -> Result<()> {
        self.manifest.insert(path.into(), Node { metadata: metadata_checksum(metadata), chunk });
        self.file(&format!("{path}/{METADATA}"), |write| write(metadata.to_string().as_bytes()))
    }

    pub fn group(&mut self, path: &str) -> Result<()> {
        self.node(path, &json!({ "zarr_format": 3, "node_type": "group", "attributes": {} }), None)
    }

    /// An array in one chunk. `encoding` has the fields of its metadata that depend on what it holds.
    fn array(
        &mut self,
        path: &str,
        dimensions: &[(&str, usize)],
        encoding: Value,
        content: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let (names, shape): (Vec<&str>, Vec<usize>) = dimensions.iter().copied().unzip();
        let chunk = chunk_of(path, shape.len());
        let mut checksum = 0;
        self.file(&chunk, |write| {
            content(&mut |bytes| {
                checksum = crc32c::crc32c_append(checksum, bytes);
                write(bytes)
            })?;
            write(&checksum.to_le_bytes())
        })?;
        let metadata = json!({
            "zarr_format": 3, "node_type": "array", "shape": shape,
            "data_type": encoding["data_type"], "fill_value": encoding["fill_value"],
            "chunk_grid": { "name": "regular", "configuration": { "chunk_shape": shape } },
            "chunk_key_encoding": { "name": "default", "configuration": { "separator": "/" } },
            "codecs": [encoding["codec"], { "name": "crc32c" }],
            "dimension_names": names, "attributes": {},
        });
        self.node(path, &metadata, Some(Chunk { path: chunk, checksum }))
    }

    /// `rows` passes the numbers on in order.
    pub fn numbers(
        &mut self,
        path: &str,
        dimensions: &[(&str, usize)],
        element: Element,
        rows: impl FnOnce(&mut dyn FnMut(&[f64]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let fill_value = if element == Element::Whole { json!(0) } else { json!("NaN") };
        let encoding = json!({
            "data_type": element.data_type(), "fill_value": fill_value, "codec": bytes_codec() });
        self.array(path, dimensions, encoding, |write| rows(&mut |row| write(&encode(row, element)?)))
    }

    pub fn texts(&mut self, path: &str, dimension: &str, texts: &[String]) -> Result<()> {
        let codec = json!({ "name": "vlen-utf8", "configuration": {} });
        let encoding = json!({ "data_type": "string", "fill_value": "", "codec": codec });
        self.array(path, &[(dimension, texts.len())], encoding, |write| {
            write(&(texts.len() as u32).to_le_bytes())?;
            for text in texts {
                write(&(text.len() as u32).to_le_bytes())?;
                write(text.as_bytes())?;
            }
            Ok(())
        })
    }

    /// Writes the root, with the description that Kirch reads the store back by.
    pub fn finish(self, description: &str) -> Result<()> {
        // Nested attributes are text, since netCDF, which users convert to, takes no others.
        let attributes = json!({
            "inference_library": "kirch",
            "inference_library_version": env!("CARGO_PKG_VERSION"),
            "kirch_format": FORMAT,
            "kirch": description,
            MANIFEST: json!(self.manifest).to_string(),
        });
        let mut root = json!({ "zarr_format": 3, "node_type": "group", "attributes": attributes });
        root["attributes"][ROOT_CHECKSUM] = metadata_checksum(&root).into();
        self.file(METADATA, |write| write(root.to_string().as_bytes()))
    }
}
