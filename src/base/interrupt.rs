//! Stopping on a signal. Long loops poll one process-wide flag. A call that cannot, such as a dense factorisation, is
//! waited for briefly and then left behind.

use super::{Fault, Result};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How often those who wait look at the flags.
pub const POLL: Duration = Duration::from_millis(20);
/// How long work has to stop by itself.
const GRACE: Duration = Duration::from_millis(500);

static REQUESTED: AtomicBool = AtomicBool::new(false);
static ENDING: AtomicBool = AtomicBool::new(false);
static SAVERS: AtomicUsize = AtomicUsize::new(0);
static CURRENT_CREW: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN_CREW: Cell<Option<Crew>> = const { Cell::new(None) };
}

/// Asks running work to stop, and tells whether it had been asked already.
pub fn request() -> bool {
    REQUESTED.swap(true, Relaxed)
}

/// Asks the whole process to end. Nothing takes this back.
pub fn end() {
    ENDING.store(true, Relaxed);
}

pub fn is_ending() -> bool {
    ENDING.load(Relaxed)
}

pub fn clear() {
    REQUESTED.store(false, Relaxed);
}

pub fn requested() -> bool {
    REQUESTED.load(Relaxed) || is_ending() || is_abandoned()
}

pub fn interrupted() -> Fault {
    Fault::new("interrupted")
}

pub fn check() -> Result<()> {
    if requested() { Err(interrupted()) } else { Ok(()) }
}

/// Threads that can be left behind together. From then on they stay interrupted, whatever the flag says.
#[derive(Clone, Copy, PartialEq)]
pub struct Crew(usize);

impl Crew {
    pub fn current() -> Self {
        Self(CURRENT_CREW.load(Relaxed))
    }

    /// Makes the calling thread a member.
    pub fn join(self) {
        OWN_CREW.set(Some(self));
    }

    pub fn abandon_current() {
        CURRENT_CREW.fetch_add(1, Relaxed);
    }
}

/// Whether nobody waits for this thread's work any more.
pub fn is_abandoned() -> bool {
    OWN_CREW.get().is_some_and(|own| own != Crew::current())
}

/// While one of these lives, there is something to save, so the work is not left behind.
pub struct Saving(());

impl Saving {
    pub fn begin() -> Self {
        SAVERS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Saving {
    fn drop(&mut self) {
        SAVERS.fetch_sub(1, Relaxed);
    }
}

/// The time that interrupted work is given.
#[derive(Default)]
pub struct Patience {
    since: Option<Instant>,
}

impl Patience {
    /// To be asked every `POLL`.
    pub fn has_run_out(&mut self) -> bool {
        if !requested() || SAVERS.load(Relaxed) > 0 {
            self.since = None;
            return false;
        }
        self.since.get_or_insert_with(Instant::now).elapsed() >= GRACE
    }
}
