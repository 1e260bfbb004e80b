//! Results on stdout; notes, progress and errors on stderr.

use crate::base::interrupt;
use crate::infer::Progress;
use crate::runtime::{Console, Silent};
use crate::session::{Error, render};
use crate::syntax::{Diagnostic, Sources};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::io::{ErrorKind, IsTerminal, Write, stderr, stdout};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Terminal {
    colour_allowed: bool,
    lost_output: AtomicBool,
}

impl Terminal {
    pub fn new() -> Self {
        let colour_allowed = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { colour_allowed, lost_output: AtomicBool::new(false) }
    }

    pub fn fail(&self, error: &Error) {
        self.note(&error.render(self.colour_allowed && stderr().is_terminal()));
    }

    pub fn lost_output(&self) -> bool {
        self.lost_output.load(Relaxed)
    }
}

impl Progress for ProgressBar {
    fn expect(&self, more: usize) {
        self.inc_length(more as u64);
    }

    fn advance(&self, done: usize) {
        self.inc(done as u64);
    }
}

impl Console for Terminal {
    /// A reader that has had enough, such as `head`, is no error.
    fn print(&self, text: &str) {
        if !interrupt::is_abandoned()
            && let Err(error) = writeln!(stdout(), "{text}")
            && error.kind() != ErrorKind::BrokenPipe
            && !self.lost_output.swap(true, Relaxed)
        {
            self.note(&format!("Error: the output could not be written: {error}"));
        }
    }

    fn note(&self, text: &str) {
        if !interrupt::is_abandoned() {
            writeln!(stderr(), "{text}").ok();
        }
    }

    fn report(&self, error: &Diagnostic, sources: &Sources) {
        self.note(&render(error, sources, self.colour_allowed && stderr().is_terminal()));
    }

    fn progress(&self, label: &str) -> Box<dyn Progress> {
        match ProgressStyle::with_template("{prefix} {bar:40} {percent:>3}% {elapsed}") {
            Ok(style) if stderr().is_terminal() => Box::new(
                ProgressBar::new(0)
                    .with_style(style)
                    .with_prefix(label.to_string())
                    .with_finish(ProgressFinish::AndClear),
            ),
            _ => Box::new(Silent),
        }
    }

    fn in_colour(&self) -> bool {
        self.colour_allowed && stdout().is_terminal()
    }
}
