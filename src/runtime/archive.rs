//! Checkpoints: what is stored where.

use super::{Env, Options};
use crate::base::hash::Key;
use crate::base::{Result, interrupt};
use crate::infer::Archive;
use crate::io::checkpoint::Folder;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

impl Env {
    /// Fails now, and not after the work, if checkpoints cannot be written.
    pub fn prepare_checkpoints(&self) -> Result<()> {
        let Some(path) = &self.options.checkpoint else { return Ok(()) };
        Folder(path.clone()).prepare().map_err(|fault| fault.hint("choose another folder for `--checkpoint`"))
    }
}

struct Direct(Folder, Duration);

pub fn open(options: &Options) -> Option<Arc<dyn Archive + Send>> {
    Some(Arc::new(Direct(Folder(options.checkpoint.clone()?), options.checkpoint_interval)))
}

impl Archive for Direct {
    fn load(&self, key: Key) -> Option<(serde_json::Value, Vec<f64>)> {
        self.0.load(key)
    }

    fn save(&self, key: Key, head: serde_json::Value, numbers: &[f64]) -> Result<()> {
        self.0.save(key, head, numbers)
    }

    fn interval(&self) -> Duration {
        self.1
    }
}

type Piece = (Key, serde_json::Value, Vec<f64>);

/// For one combination of a study. Its chains reach the disk only if it runs long or is interrupted, and leave
/// it when its row is stored.
pub struct Provisional {
    direct: Direct,
    started: Instant,
    held: Mutex<(Vec<Piece>, Vec<Key>)>,
}

impl Provisional {
    pub fn new(options: &Options) -> Option<Self> {
        Some(Self {
            direct: Direct(Folder(options.checkpoint.clone()?), options.checkpoint_interval),
            started: Instant::now(),
            held: Mutex::default(),
        })
    }

    fn held(&self) -> std::sync::MutexGuard<'_, (Vec<Piece>, Vec<Key>)> {
        self.held.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn flush(&self) -> Result<()> {
        let (waiting, on_disk) = &mut *self.held();
        waiting
            .drain(..)
            .try_for_each(|(key, head, numbers)| self.direct.save(key, head, &numbers).map(|()| on_disk.push(key)))
    }

    pub fn discard(&self) {
        self.held().1.drain(..).for_each(|key| self.direct.0.discard(key));
    }
}

impl Archive for Provisional {
    fn load(&self, key: Key) -> Option<(serde_json::Value, Vec<f64>)> {
        self.direct.load(key).inspect(|_| self.held().1.push(key))
    }

    fn save(&self, key: Key, head: serde_json::Value, numbers: &[f64]) -> Result<()> {
        self.held().0.push((key, head, numbers.to_vec()));
        if self.started.elapsed() >= self.interval() || interrupt::requested() { self.flush() } else { Ok(()) }
    }

    fn interval(&self) -> Duration {
        self.direct.1
    }
}
