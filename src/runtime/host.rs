//! What a run is given from outside: its settings, and someone to talk to.

use crate::infer::Progress;
use crate::syntax::{Diagnostic, Sources};
use std::path::PathBuf;
use std::time::Duration;

/// Where output goes. Only `print` is required.
pub trait Console: Send + Sync {
    /// A result.
    fn print(&self, text: &str);

    /// A remark, such as a verdict.
    fn note(&self, _text: &str) {}

    /// A remark that casts doubt on a result.
    fn warn(&self, text: &str) {
        self.note(&format!("warning: {text}"));
    }

    /// An error that the run goes on from.
    fn report(&self, error: &Diagnostic, _sources: &Sources) {
        self.note(&format!("error: {}", error.fault));
    }

    fn progress(&self, _label: &str) -> Box<dyn Progress> {
        Box::new(Silent)
    }

    /// Whether pictures in `print` may use colour.
    fn in_colour(&self) -> bool {
        false
    }
}

/// Discards everything.
pub struct Silent;

impl Console for Silent {
    fn print(&self, _: &str) {}
}

impl Progress for Silent {
    fn expect(&self, _: usize) {}
    fn advance(&self, _: usize) {}
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Run,
    /// Describe each `infer` in place of running it.
    Explain,
    /// Do only share `index`, from 0, of `count` of the long work, into the checkpoint folder.
    Shard { index: usize, count: usize },
}

#[derive(Clone)]
pub struct Options {
    pub seed: u64,
    /// The folder that `save` writes in.
    pub out: PathBuf,
    /// Each `print` is one JSON array.
    pub json: bool,
    pub mode: Mode,
    pub checkpoint: Option<PathBuf>,
    pub checkpoint_interval: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            out: PathBuf::new(),
            json: false,
            mode: Mode::Run,
            checkpoint: None,
            checkpoint_interval: Duration::from_secs(30),
        }
    }
}
