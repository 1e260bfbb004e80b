//! A combination's results, and their records in the checkpoint folder.

use super::turns::Saved;
use crate::base::Result;
use crate::base::hash::{Key, key};
use crate::infer::Archive;
use crate::io::identity::content_key;
use crate::runtime::ledger::Mention;
use crate::syntax::Sources;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Row {
    /// `None` for a missing number.
    pub cells: Vec<(String, Option<f64>, Option<String>)>,
    pub printed: Vec<String>,
    pub warnings: Vec<String>,
    pub read: Vec<Mention>,
    pub saved: Vec<Saved>,
}

impl Row {
    /// A row that rests on files is kept under their contents too, so that jobs with one script and different data can
    /// share a folder. The record under the plain name then only tells which files those are.
    pub fn store(&self, archive: &dyn Archive, name: Key, contents: &[Key]) -> Result<()> {
        if self.read.is_empty() {
            return archive.save(name, serde_json::json!(self), &[]);
        }
        let index = Self { read: self.read.clone(), ..Self::default() };
        archive.save(key((name, &self.read, contents)), serde_json::json!(self), &[])?;
        archive.save(name, serde_json::json!(index), &[])
    }

    pub fn load(archive: &dyn Archive, name: Key, sources: &Sources) -> Option<Self> {
        let record = |name: Key| serde_json::from_value::<Self>(archive.load(name)?.0).ok();
        let row = record(name)?;
        if row.read.is_empty() {
            return Some(row);
        }
        let mut contents = Vec::new();
        for mention in &row.read {
            contents.push(content_key(&mention.path(sources)?)?);
        }
        record(key((name, &row.read, &contents[..])))
    }
}
