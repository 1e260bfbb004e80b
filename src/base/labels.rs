//! What the entries of a vector stand for, so that groups meet their effects by label and not by position.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// One group: a cell for each column that it is grouped by.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Level {
    pub written: Vec<String>,
    /// With numbers in one form, so that `2` in one file finds `2.0` in another.
    pub plain: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Levels {
    pub columns: Vec<String>,
    pub list: Vec<Level>,
}

/// The levels that the entries of each axis have been given. Known numbers may serve several unrelated groupings.
pub type Assignments = BTreeMap<u64, Vec<Arc<Levels>>>;

/// A table, which may name its rows in the columns that something is grouped by.
pub trait NamedRows: Send + Sync {
    fn levels(&self, columns: &[String]) -> Option<Levels>;
}

/// Where an axis has levels from, besides those that the running script gives it.
#[derive(Clone, Default)]
pub enum Source {
    #[default]
    Script,
    Store(Arc<Assignments>),
    Table(Arc<dyn NamedRows>),
}

/// Vectors share an axis when entry for entry they are about the same things, as an unknown, a formula of it, its
/// draws and their mean are.
#[derive(Clone, Serialize, Deserialize)]
pub struct Axis {
    pub key: u64,
    /// It comes from the model, not from known numbers.
    pub is_random: bool,
    #[serde(skip)]
    pub source: Source,
}

impl Axis {
    pub fn new(identity: impl std::hash::Hash, is_random: bool) -> Self {
        Self { key: super::hash::key(identity) as u64, is_random, source: Source::Script }
    }
}

/// Distinct axes. Every quantity carries these, so they are one pointer.
#[derive(Clone, Default)]
pub struct Axes(Option<Arc<Vec<Axis>>>);

impl Axes {
    pub fn add(&mut self, axes: &[Axis]) {
        for axis in axes {
            if self.iter().all(|own| own.key != axis.key) {
                Arc::make_mut(self.0.get_or_insert_default()).push(axis.clone());
            }
        }
    }
}

impl std::ops::Deref for Axes {
    type Target = [Axis];

    fn deref(&self) -> &[Axis] {
        self.0.as_ref().map_or(&[], |axes| axes)
    }
}

#[derive(Clone, Default)]
pub struct Labels {
    /// A number or a field has one too, which tells the vectors that are made of it apart.
    pub axes: Axes,
    /// The entries are group numbers, which count these levels from 1.
    pub groups: Option<Arc<Levels>>,
}

impl Labels {
    pub fn along(axes: Vec<Axis>) -> Self {
        Self { axes: Axes(Some(Arc::new(axes))), groups: None }
    }

    pub fn of_groups(levels: Levels) -> Self {
        Self { axes: Axes::default(), groups: Some(Arc::new(levels)) }
    }
}
