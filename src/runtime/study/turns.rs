//! Files that the combinations of a study save. Whatever order they run in, a name ends up with the last one's.

use crate::base::{Result, fault};
use crate::io::draft::Draft;
use crate::io::identity::FileSet;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    /// Relative to the output folder.
    pub name: String,
    /// The key of what was saved.
    pub content: Option<String>,
}

/// What the combinations share.
pub struct Claims {
    /// For each resolved path, the last combination so far that has saved it.
    last: Mutex<HashMap<PathBuf, usize>>,
    /// What any combination is going to read.
    inputs: FileSet,
    /// The body reads a file after it has saved one.
    may_read_back: bool,
}

impl Claims {
    pub fn new(last: HashMap<PathBuf, usize>, inputs: FileSet, may_read_back: bool) -> Self {
        Self { last: Mutex::new(last), inputs, may_read_back }
    }

    pub fn last(&self) -> MutexGuard<'_, HashMap<PathBuf, usize>> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One combination's part.
#[derive(Clone)]
pub struct Turn {
    claims: Arc<Claims>,
    combination: usize,
    copies: HashMap<PathBuf, Arc<Draft>>,
    pub saved: Vec<Saved>,
}

impl Turn {
    pub fn new(claims: Arc<Claims>, combination: usize) -> Self {
        Self { claims, combination, copies: HashMap::new(), saved: Vec::new() }
    }

    pub fn is_input(&self, resolved: &Path) -> bool {
        self.claims.inputs.covers(resolved)
    }

    pub fn needs_copies(&self) -> bool {
        self.claims.may_read_back
    }

    pub fn keep_copy(&mut self, copy: Draft) {
        self.copies.insert(copy.target.clone(), Arc::new(copy));
    }

    pub fn own_copy(&self, resolved: &Path) -> Option<PathBuf> {
        self.copies.get(resolved).map(|copy| copy.content())
    }

    pub fn require_unsaved(&self, resolved: &Path, name: &Path) -> Result<()> {
        if self.claims.last().contains_key(resolved) {
            return fault!("{} is saved by another combination of this study", name.display())
                .hint("combinations run in any order, so one cannot read what another saves")
                .into();
        }
        Ok(())
    }

    /// Calls `publish`, unless a later combination has saved there already.
    pub fn publish(&self, draft: Draft, publish: impl FnOnce(Draft) -> Result<()>) -> Result<()> {
        let mut last = self.claims.last();
        let target = draft.target.clone();
        if last.get(&target).is_none_or(|&other| other <= self.combination) {
            publish(draft)?;
            last.insert(target, self.combination);
        }
        Ok(())
    }
}
