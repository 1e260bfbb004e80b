//! Runs statements on threads that can be left behind, so that Ctrl-C gives the prompt back even in the middle of a
//! call that never looks up.

use super::STACK_BYTES;
use crate::base::interrupt::{self, Crew, Patience};
use crate::base::{Result, fault};
use crate::check::core::Statement;
use crate::runtime::Env;
use crate::syntax::{At, Diagnostic};
use rayon::ThreadPool;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError, mpsc};

#[derive(Default)]
pub struct Supervisor {
    pool: Mutex<Option<ThreadPool>>,
}

fn new_pool() -> Result<ThreadPool> {
    let crew = Crew::current();
    rayon::ThreadPoolBuilder::new()
        .num_threads(rayon::current_num_threads())
        .stack_size(STACK_BYTES)
        .start_handler(move |_| crew.join())
        .build()
        .map_err(|error| fault!("threads could not be started: {error}"))
}

impl Supervisor {
    /// The statement works on a copy, so one that is left behind changes nothing.
    pub fn run(&self, env: &mut Env, statement: &Statement) -> Result<(), Diagnostic> {
        let mut idle = self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        let pool = match idle.take() {
            Some(pool) => pool,
            None => new_pool().at(statement.span)?,
        };
        let (sender, receiver) = mpsc::channel();
        let mut copy = env.clone();
        let work = statement.clone();
        pool.spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| copy.run(&work)));
            sender.send((copy, outcome)).ok();
        });

        let mut patience = Patience::default();
        while !patience.has_run_out() {
            if let Ok((changed, outcome)) = receiver.recv_timeout(interrupt::POLL) {
                *idle = Some(pool);
                *env = changed;
                return outcome.unwrap_or_else(|panic| resume_unwind(panic));
            }
        }
        Crew::abandon_current();
        Err(interrupt::interrupted()).at(statement.span)
    }
}
