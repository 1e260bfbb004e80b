//! Whether replacing a store would lose anything but Kirch's own output. What is missing or merely damaged is no loss.

use super::manifest::{self, ATTRIBUTES, FIELDS, Manifest, ROOT_CHECKSUM};
use super::read::read_json;
use super::{FORMAT, METADATA, array_in, bytes_codec, chunk_of};
use crate::base::{Result, fault};
use crate::io::draft::{Draft, require_unprotected};
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

/// A file that Kirch wrote, with its checksum if the format has them.
enum Written {
    Root,
    Metadata(Option<u32>),
    Chunk(Option<u32>),
}

/// By their paths inside the store.
type Files = HashMap<PathBuf, Written>;

pub fn require_replaceable(draft: &Draft) -> Result<()> {
    let store = &draft.target;
    let refusal = |cause: &str| {
        fault!("{} {cause}, so it is left as it is", draft.name.display()).hint("choose another name, or move it away")
    };
    if !store.join(METADATA).is_file() {
        return Err(refusal("exists and is not a store that Kirch wrote"));
    }
    let root = read_json(&store.join(METADATA)).unwrap_or_default();
    let files = match root["attributes"]["kirch_format"].as_u64() {
        Some(1) => files_of_first_format(store, &root),
        Some(FORMAT) => manifest::of_root(&root).map(files_of_manifest),
        Some(_) => return Err(refusal("was written by a newer Kirch")),
        None => return Err(refusal("is not a store that Kirch wrote")),
    };
    let mut files = files.ok_or_else(|| refusal("has changed since Kirch wrote it"))?;
    files.insert(METADATA.into(), Written::Root);
    let folders: HashSet<&Path> = files.keys().flat_map(|file| file.ancestors().skip(1)).collect();

    for entry in walkdir::WalkDir::new(store).sort_by_file_name() {
        let entry = entry.map_err(|error| refusal(&format!("cannot be looked through ({error})")))?;
        let inner = entry.path().strip_prefix(store).unwrap_or(entry.path());
        match files.get(inner) {
            Some(written) if entry.file_type().is_file() => {
                if is_edited(entry.path(), written)? {
                    return Err(refusal(&format!("has changes in {} that Kirch did not make", inner.display())));
                }
            }
            None if entry.file_type().is_dir() && folders.contains(inner) => {}
            _ => return Err(refusal(&format!("holds {}, which Kirch did not write", inner.display()))),
        }
        require_unprotected(entry.path(), &draft.name.join(inner))?;
    }
    Ok(())
}

fn files_of_manifest(manifest: Manifest) -> Files {
    let mut files = Files::new();
    for (name, node) in manifest {
        files.insert(Path::new(&name).join(METADATA), Written::Metadata(Some(node.metadata)));
        if let Some(chunk) = node.chunk {
            files.insert(chunk.path.into(), Written::Chunk(Some(chunk.checksum)));
        }
    }
    files
}

/// Format 1 has no manifest, but its description names every array.
fn files_of_first_format(store: &Path, root: &Value) -> Option<Files> {
    let description: Value = serde_json::from_str(root["attributes"]["kirch"].as_str()?).ok()?;
    let mut arrays = Vec::new();
    for entry in description["names"].as_array()? {
        let [name, role, shape] = &entry.as_array()?[..] else { return None };
        let mut groups = vec![if role == "observation" { "posterior_predictive" } else { "posterior" }];
        if shape["field"][1] == true {
            groups.push("edge_ends");
        }
        for group in groups {
            arrays.extend([array_in(group, name.as_str()?), format!("{group}/chain"), format!("{group}/draw")]);
        }
    }
    for entry in description["observed"].as_array()? {
        arrays.push(array_in("observed_data", entry[0].as_str()?));
    }

    let mut files = Files::new();
    for array in arrays {
        let metadata = Path::new(&array).join(METADATA);
        if let Some(shape) = read_json(&store.join(&metadata)).unwrap_or_default()["shape"].as_array() {
            files.insert(chunk_of(&array, shape.len()).into(), Written::Chunk(None));
        }
        files.insert(Path::new(&array).with_file_name(METADATA), Written::Metadata(None));
        files.insert(metadata, Written::Metadata(None));
    }
    Some(files)
}

fn is_edited(path: &Path, written: &Written) -> Result<bool> {
    match *written {
        Written::Root => Ok(has_additions(&read_json(path)?, true)),
        Written::Metadata(checksum) => {
            let Ok(metadata) = read_json(path) else { return Ok(false) };
            let is_as_written = match checksum {
                Some(checksum) => manifest::metadata_checksum(&metadata) == checksum,
                None => metadata["node_type"] == "group" || metadata["codecs"] == json!([bytes_codec()]),
            };
            Ok(!is_as_written || has_additions(&metadata, false))
        }
        Written::Chunk(None) => Ok(false),
        // Another checksum that fits the numbers is the work of a program, not of a failing disk.
        Written::Chunk(Some(checksum)) => match manifest::stated_checksum(path)? {
            Some(stated) if stated != checksum => Ok(manifest::actual_checksum(path)? == stated),
            _ => Ok(false),
        },
    }
}

fn has_additions(metadata: &Value, is_root: bool) -> bool {
    for (field, value) in metadata.as_object().into_iter().flatten() {
        // zarr-python fills in empty optional fields whenever it writes.
        let is_empty = value.is_null() || *value == json!([]);
        if !FIELDS.contains(&field.as_str()) && field != "attributes" && !is_empty {
            return true;
        }
    }
    for (attribute, _) in metadata["attributes"].as_object().into_iter().flatten() {
        if !is_root || !(ATTRIBUTES.contains(&attribute.as_str()) || attribute == ROOT_CHECKSUM) {
            return true;
        }
    }
    false
}
