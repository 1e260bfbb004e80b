//! Runs chains in parallel, with progress, interruption and checkpoints.

use super::verdict::Stops;
use crate::base::hash::{Key, key};
use crate::base::{Result, interrupt};
use crate::stats::Store;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::time::{Duration, Instant};

pub trait Progress: Sync {
    fn expect(&self, more: usize);
    fn advance(&self, done: usize);
}

/// Keeps records of JSON and numbers across runs.
pub trait Archive: Sync {
    fn load(&self, key: Key) -> Option<(serde_json::Value, Vec<f64>)>;
    fn save(&self, key: Key, head: serde_json::Value, numbers: &[f64]) -> Result<()>;
    fn interval(&self) -> Duration;
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Names the model, the data, the settings and the seed.
    pub key: Key,
    pub seed: u64,
    pub progress: &'a dyn Progress,
    pub archive: Option<&'a dyn Archive>,
}

/// A chain's saved state is all that it needs to go on.
pub trait Walker: Send {
    type State: Serialize + DeserializeOwned;

    fn state(&mut self) -> &mut Self::State;
    /// A step that is interrupted leaves the state as it was.
    fn step(&mut self) -> Result<()>;
    fn position(&mut self) -> Result<&[f64]>;

    fn evaluations(&self) -> usize;

    /// Since warm-up ended.
    fn stops(&self) -> Stops;
}

/// A stretch of steps that every chain takes. Of the steps from `first_kept` on, `kept` are stored, evenly spaced.
#[derive(Clone, Copy, Hash)]
pub struct Leg {
    pub number: usize,
    pub steps: usize,
    pub first_kept: usize,
    pub kept: usize,
}

impl Leg {
    fn kept_after(&self, steps: usize) -> usize {
        (steps.saturating_sub(self.first_kept) as u128 * self.kept as u128
            / (self.steps - self.first_kept).max(1) as u128) as usize
    }

    pub fn run_all<W: Walker>(self, context: Context, walkers: &mut [W], stores: &mut [Store]) -> Result<()> {
        context.progress.expect(self.steps.saturating_mul(walkers.len()));
        let chains = walkers.par_iter_mut().zip(stores).enumerate().with_max_len(1);
        chains
            .map(|(chain, (walker, store))| self.run(context, chain, walker, store))
            .collect::<Vec<_>>()
            .into_iter()
            .collect()
    }

    /// A checkpoint is named by the step it starts from, so a rerun replays them in turn, whenever they were made.
    pub fn run<W: Walker>(self, context: Context, chain: usize, walker: &mut W, store: &mut Store) -> Result<()> {
        // Set-up that was cut short must not reach a checkpoint.
        interrupt::check()?;
        let _saving = context.archive.map(|_| interrupt::Saving::begin());
        store.reserve(self.kept)?;
        let name = |step: usize| key((context.key, chain, self, step));
        let mut done = 0;
        while let Some((head, rows)) =
            context.archive.filter(|_| done < self.steps).and_then(|archive| archive.load(name(done)))
        {
            let Ok((end, state)) = serde_json::from_value(head) else { break };
            rows.chunks(store.width()).try_for_each(|row| store.push(row))?;
            (done, *walker.state()) = (end, state);
        }
        let (mut saved, mut saved_at, mut shown, mut rows) = (done, Instant::now(), 0, Vec::new());
        let (mut kept, mut stride, mut looked_at) = (self.kept_after(done), 1, Instant::now());
        while done < self.steps {
            for _ in 0..stride.min(self.steps - done) {
                match walker.step() {
                    Err(_) if interrupt::requested() => break,
                    outcome => outcome?,
                }
                done += 1;
                if done > self.first_kept && self.kept_after(done) > kept {
                    kept += 1;
                    let position = walker.position()?;
                    store.push(position)?;
                    rows.extend_from_slice(if context.archive.is_some() { position } else { &[] });
                }
            }
            // Looks up about every 10 ms, however long a step takes.
            stride *= if std::mem::replace(&mut looked_at, Instant::now()).elapsed() < Duration::from_millis(5) {
                2
            } else {
                1
            };
            context.progress.advance(done - std::mem::replace(&mut shown, done));
            let due = |archive: &&dyn Archive| {
                done == self.steps
                    || interrupt::requested()
                    || saved_at.elapsed() >= archive.interval()
                    || rows.len() > 8 << 20
            };
            if let Some(archive) = context.archive.filter(due).filter(|_| done > saved) {
                archive.save(name(saved), serde_json::json!([done, walker.state()]), &rows)?;
                (saved, saved_at) = (done, Instant::now());
                rows.clear();
            }
            interrupt::check()?;
        }
        context.progress.advance(done - shown);
        Ok(())
    }
}
