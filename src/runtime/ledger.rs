//! The files that a run has read and written, so that it never saves over its own input.

use super::posterior::Posterior;
use super::{Env, store};
use crate::base::hash::{Key, key_of_bytes};
use crate::base::{Fault, Result, fault, limits};
use crate::io::files::{read_bytes, unreadable};
use crate::io::gis;
use crate::io::identity::{FileSet, content_key, resolve};
use crate::syntax::Sources;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

/// A data file as a script names it. In another folder, the same script means another file by it.
#[derive(Clone, Hash, Serialize, Deserialize)]
pub struct Mention {
    pub source: usize,
    pub name: String,
}

impl Mention {
    pub fn path(&self, sources: &Sources) -> Option<PathBuf> {
        Some(sources.iter().nth(self.source)?.folder.join(&self.name))
    }
}

/// A data file that is about to be read.
pub struct DataPath {
    mention: Mention,
    path: PathBuf,
}

impl DataPath {
    pub fn new(sources: &Sources, source: usize, name: &str) -> Self {
        Self { mention: Mention { source, name: name.into() }, path: sources.get(source).folder.join(name) }
    }
}

impl std::ops::Deref for DataPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

/// A data file that results depend on.
#[derive(Clone)]
pub struct Reading {
    pub mention: Mention,
    pub content: Key,
}

/// Changes when a file or folder is written again.
#[derive(PartialEq)]
struct Stamp {
    length: u64,
    modified: SystemTime,
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok()?;
    Some(Stamp { length: metadata.len(), modified: metadata.modified().ok()? })
}

#[derive(Default)]
struct Entries {
    scripts: FileSet,
    /// Data files and imports.
    inputs: FileSet,
    products: HashMap<PathBuf, Stamp>,
}

/// Shared by all copies of an environment: a file stays an input even if the statement that read it fails.
#[derive(Default)]
pub struct Ledger(Mutex<Entries>);

impl Ledger {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_script(&self, path: &Path) {
        if let Ok(resolved) = resolve(path) {
            self.entries().scripts.insert(resolved);
        }
    }

    /// What the run has saved itself is no input, as long as nobody has changed it since.
    pub fn note_input(&self, path: &Path) {
        let Ok(resolved) = resolve(path) else { return };
        let Some(now) = stamp(&resolved) else { return };
        let mut entries = self.entries();
        if entries.products.get(&resolved) != Some(&now) {
            entries.inputs.insert(resolved);
        }
    }

    pub(super) fn note_product(&self, resolved: &Path) {
        if let Some(now) = stamp(resolved) {
            self.entries().products.insert(resolved.into(), now);
        }
    }

    pub fn is_input(&self, resolved: &Path) -> bool {
        self.entries().inputs.covers(resolved)
    }

    pub(super) fn is_script(&self, resolved: &Path) -> bool {
        self.entries().scripts.covers(resolved)
    }
}

pub fn input_refusal(path: &Path) -> Fault {
    fault!("{} is an input of this script, and is left as it is", path.display()).hint("save under another name")
}

impl Env {
    /// Where the content is: a combination of a study reads its own version of what it has saved.
    fn open(&self, path: &Path) -> Result<Opened> {
        if let Some(turn) = &self.turn {
            let resolved = resolve(path).map_err(|error| unreadable(path, error))?;
            if let Some(copy) = turn.own_copy(&resolved) {
                return Ok(Opened { path: copy, is_own: true });
            }
            turn.require_unsaved(&resolved, path)?;
        }
        self.ledger.note_input(path);
        Ok(Opened { path: path.into(), is_own: false })
    }

    pub(super) fn read_bytes(&mut self, path: &DataPath) -> Result<Vec<u8>> {
        let opened = self.open(path)?;
        let bytes = read_bytes(&opened.path, limits::DATA_BYTES)?;
        if self.archive.is_some() && !opened.is_own {
            self.readings.push(Reading { mention: path.mention.clone(), content: key_of_bytes(&bytes) });
        }
        Ok(bytes)
    }

    pub(super) fn read_store(&mut self, path: &DataPath) -> Result<Posterior> {
        let opened = self.open(path)?;
        let posterior = store::read(&opened.path)?;
        if self.archive.is_some() && !opened.is_own {
            let content = content_key(path).ok_or_else(|| fault!("a part of {} cannot be read", path.display()))?;
            self.readings.push(Reading { mention: path.mention.clone(), content });
        }
        Ok(posterior)
    }
}

impl Env {
    /// The files of a GeoPackage or a shapefile, each entered as an input. `None` for another format.
    pub(super) fn find_layer(&mut self, path: &DataPath, layer: Option<&str>) -> Result<Option<gis::Source>> {
        gis::Source::find(path, layer, |extension| {
            let name = Path::new(&path.mention.name).with_extension(extension);
            self.admit(&DataPath::new(&self.sources, path.mention.source, &name.to_string_lossy()))
        })
    }

    /// As `read`, for a file that its reader opens itself. Gives where the content is.
    fn admit(&mut self, path: &DataPath) -> Result<PathBuf> {
        let opened = self.open(path)?;
        let metadata = opened.path.metadata().map_err(|error| unreadable(path, error))?;
        if !metadata.is_file() {
            return Err(fault!("{} is not a plain file", path.display()));
        }
        limits::within(metadata.len() as f64, limits::DATA_BYTES as usize, "bytes")
            .map_err(|fault| fault.within(path.display()))?;
        if self.archive.is_some() && !opened.is_own {
            let content = content_key(path).ok_or_else(|| fault!("{} cannot be read", path.display()))?;
            self.readings.push(Reading { mention: path.mention.clone(), content });
        }
        Ok(opened.path)
    }
}

struct Opened {
    path: PathBuf,
    is_own: bool,
}
