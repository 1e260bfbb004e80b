//! Ctrl-C: long loops poll one process-wide flag.

use super::{Fault, Result};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static REQUESTED: AtomicBool = AtomicBool::new(false);

/// Asks running work to stop, and tells whether it had been asked already.
pub fn request() -> bool {
    REQUESTED.swap(true, Relaxed)
}

pub fn clear() {
    REQUESTED.store(false, Relaxed);
}

pub fn requested() -> bool {
    REQUESTED.load(Relaxed)
}

pub fn check() -> Result<()> {
    if requested() { Err(Fault::new("interrupted")) } else { Ok(()) }
}
