//! The `study` statement: every combination of some values, in parallel, into a table.

mod foresight;
mod rows;
mod turns;

pub use turns::{Saved, Turn};

use super::archive::Provisional;
use super::posterior::Role;
use super::{Console, Env, Mode, Options, Ran, Value};
use crate::base::hash::{Key, key, substream};
use crate::base::text::{counted, grouped};
use crate::base::{Result, fault, interrupt, limits};
use crate::check::core::{Expr, Statement, StatementKind, Target};
use crate::infer::Archive;
use crate::io::identity::{FileSet, content_key, resolve};
use crate::io::table::{Column, Table};
use crate::syntax::{At, Diagnostic, Span};
use foresight::Foresight;
use rayon::prelude::*;
use rows::Row;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use turns::Claims;

/// Of many failures or warnings, this many are shown in full.
const SHOWN: usize = 5;

/// Holds a combination's output back, so that it comes in order.
#[derive(Default)]
struct Held(Mutex<Row>);

impl Held {
    fn row(&self) -> std::sync::MutexGuard<'_, Row> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

impl Console for Held {
    fn print(&self, text: &str) {
        self.row().printed.push(text.into());
    }

    fn warn(&self, text: &str) {
        self.row().warnings.push(text.into());
    }
}

struct Study<'a> {
    shared: Env,
    name: &'a str,
    ranges: Vec<(&'a Target, Column)>,
    body: Vec<&'a Statement>,
    /// Names the script, its data and its seed.
    key: Key,
    span: Span,
}

impl Study<'_> {
    /// The entry of each range in a combination; the last range varies fastest.
    fn entries(&self, combination: usize) -> Vec<usize> {
        let stride = |at: usize| self.ranges[at + 1..].iter().map(|(_, values)| values.count()).product::<usize>();
        self.ranges.iter().enumerate().map(|(at, (_, values))| combination / stride(at) % values.count()).collect()
    }

    fn label(&self, combination: usize) -> String {
        let pairs =
            self.ranges.iter().zip(self.entries(combination)).map(|((target, values), at)| {
                format!("{} = {}", target.name, values.cell(at, |value| value.to_string()))
            });
        pairs.collect::<Vec<_>>().join(", ")
    }

    fn enter(&self, combination: usize) -> Env {
        let mut env = self.shared.clone();
        let mut own: Vec<String> = self.label(combination).split(", ").map(String::from).collect();
        own.sort();
        env.seed = substream(env.seed, own);
        for ((target, values), at) in self.ranges.iter().zip(self.entries(combination)) {
            env.bind(
                target,
                values
                    .numbers
                    .as_ref()
                    .map_or_else(|_| Value::Text(values.label(at).into()), |numbers| numbers[at].into()),
                Role::Derived,
            );
        }
        env
    }

    fn record_name(&self, combination: usize) -> Key {
        key((self.key, self.label(combination)))
    }

    /// The rows of these combinations that the checkpoint folder has.
    fn stored_rows(&self, combinations: &[usize]) -> BTreeMap<usize, Row> {
        let Some(archive) = &self.shared.archive else { return BTreeMap::new() };
        let load = |&combination: &usize| {
            interrupt::check().ok()?;
            Some((combination, Row::load(&**archive, self.record_name(combination), &self.shared.sources)?))
        };
        let rows: BTreeMap<usize, Row> = combinations.par_iter().filter_map(load).collect();
        for mention in rows.values().flat_map(|row| &row.read) {
            if let Some(path) = mention.path(&self.shared.sources) {
                self.shared.ledger.note_input(&path);
            }
        }
        rows
    }

    /// Gives each name that stored rows saved to the last of them. That row is dropped, to be done again, if the file
    /// is not as it saved it.
    fn claims(&self, foresight: &Foresight, stored: &mut BTreeMap<usize, Row>, count: usize) -> Claims {
        let mut latest = HashMap::new();
        for (&combination, row) in stored.iter() {
            for saved in &row.saved {
                if let Ok(path) = resolve(&self.shared.options.out.join(&saved.name)) {
                    latest.insert(path, (combination, saved.content.clone()));
                }
            }
        }
        let mut last = HashMap::new();
        for (path, (combination, content)) in latest {
            if content_key(&path).is_none_or(|now| Some(now.to_string()) != content) {
                stored.remove(&combination);
            }
            last.insert(path, combination);
        }
        let mut inputs = FileSet::default();
        if foresight.reads() && foresight.saves() {
            for combination in (0..count).take_while(|_| !interrupt::requested()) {
                foresight.add_inputs(self.enter(combination), &mut inputs);
            }
        }
        Claims::new(last, inputs, foresight.reads_after_saving())
    }

    fn row(&self, combination: usize, claims: &Arc<Claims>) -> Ran<Row> {
        let held = Arc::new(Held::default());
        let chains = Provisional::new(&self.shared.options).map(Arc::new);
        let mut env = self.enter(combination);
        env.console = held.clone();
        env.archive = chains.clone().map(|chains| chains as Arc<dyn Archive + Send>);
        env.options = Arc::new(Options { mode: Mode::Run, ..(*env.options).clone() });
        env.readings.clear();
        env.turn = Some(Turn::new(claims.clone(), combination));
        let outcome = self.body.iter().try_for_each(|statement| env.run(statement));
        if let Some(chains) = chains.as_ref().filter(|_| interrupt::requested()) {
            chains.flush().at(self.span)?;
        }
        outcome?;
        let mut row = std::mem::take(&mut *held.row());
        for (name, value) in &env.recorded {
            let number = value.numbers().ok().map(|numbers| numbers[0]).filter(|number| number.is_finite());
            row.cells.push((name.clone(), number, value.to::<Arc<str>>().ok().map(|text| text.to_string())));
        }
        row.read = env.readings.iter().map(|reading| reading.mention.clone()).collect();
        row.saved = env.turn.map(|turn| turn.saved).unwrap_or_default();
        if let Some((archive, chains)) = self.shared.archive.as_ref().zip(chains) {
            let contents: Vec<Key> = env.readings.iter().map(|reading| reading.content).collect();
            row.store(&**archive, self.record_name(combination), &contents).at(self.span)?;
            chains.discard();
        }
        Ok(row)
    }

    /// One worker for each thread, so that no more combinations than that are in memory at once.
    fn rows(&self, wanted: &[usize], count: usize) -> Vec<Option<Ran<Row>>> {
        let progress = self.shared.console.progress(self.name);
        progress.expect(wanted.len());
        let foresight = Foresight::of(&self.body);
        // A shard must know what the others have saved.
        let relevant = if foresight.saves() { (0..count).collect() } else { wanted.to_vec() };
        let mut stored = self.stored_rows(&relevant);
        let claims = Arc::new(self.claims(&foresight, &mut stored, count));
        let mut rows = Vec::new();
        for combination in wanted {
            rows.push(stored.remove(combination).map_or_else(OnceLock::new, |row| OnceLock::from(Ok(row))));
        }
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some(at) =
                Some(next.fetch_add(1, Relaxed)).filter(|&at| at < wanted.len() && !interrupt::requested())
            {
                rows[at].get_or_init(|| self.row(wanted[at], &claims));
                progress.advance(1);
            }
        };
        rayon::scope(|scope| (0..rayon::current_num_threads()).for_each(|_| scope.spawn(|_| work())));
        for path in claims.last().keys() {
            self.shared.ledger.note_product(path);
        }
        rows.into_iter().map(OnceLock::into_inner).collect()
    }

    fn table(&self, rows: &[Option<Row>]) -> Table {
        let entries: Vec<Vec<usize>> = (0..rows.len()).map(|combination| self.entries(combination)).collect();
        let key_column = |(at, (target, values)): (usize, &(&Target, Column))| Column {
            name: target.name.clone(),
            ..values.select(&entries.iter().map(|row| row[at]).collect::<Vec<_>>())
        };
        let mut columns: Vec<Column> = self.ranges.iter().enumerate().map(key_column).collect();
        for (at, (name, _, text)) in rows.iter().flatten().take(1).flat_map(|row| &row.cells).enumerate() {
            let cells = || rows.iter().map(|row| row.as_ref().map(|row| &row.cells[at]));
            columns.push(match text {
                Some(_) => Column::of_texts(
                    name,
                    cells().map(|cell| cell.and_then(|cell| cell.2.clone()).unwrap_or_default()).collect::<Vec<_>>(),
                ),
                None => Column::of_numbers(
                    name,
                    cells().map(|cell| cell.and_then(|cell| cell.1).unwrap_or(f64::NAN)).collect::<Vec<_>>(),
                ),
            });
        }
        Table { keys: self.ranges.len(), ..Table::new(columns) }
    }
}

impl Env {
    /// Runs, once, the statements that need no value of a combination and draw nothing.
    fn hoist<'a>(&self, body: &'a [Statement]) -> (Self, Vec<&'a Statement>) {
        let (mut shared, mut rest) = (self.clone(), Vec::new());
        let mut has_saved = false;
        for statement in body {
            has_saved |= matches!(statement.kind, StatementKind::Save(..));
            let (mut trial, streams) = (shared.clone(), |env: &Self| {
                env.counts.iter().filter(|(label, _)| label.ends_with("()")).map(|(_, count)| count).sum::<u64>()
            });
            let is_shared = match &statement.kind {
                // It may read what the combination has just saved.
                _ if has_saved && Foresight::of(&[statement]).reads() => false,
                // A state lists the model so far, of which a part may be missing here.
                StatementKind::Let(target, _) => {
                    trial.perform(statement).is_ok() && !matches!(trial.value(target.var), Some(Value::State(_)))
                }
                StatementKind::Prior { .. } | StatementKind::Observe(..) => trial.perform(statement).is_ok(),
                StatementKind::Solve { .. } => shared.awaiting.is_empty() && trial.perform(statement).is_ok(),
                _ => false,
            };
            // The first grouping to index a vector orders its levels, so none may overtake another.
            let overtakes = !rest.is_empty() && !Arc::ptr_eq(&trial.levels, &shared.levels);
            if is_shared && !overtakes && streams(&trial) == streams(&shared) {
                shared = trial
            } else {
                rest.push(statement)
            }
        }
        (shared, rest)
    }

    pub(super) fn study(
        &mut self,
        target: &Target,
        ranges: &[(Target, Expr)],
        body: &[Statement],
        span: Span,
    ) -> Ran<()> {
        let span = Span { end: span.start + self.sources.text(span).find(['{', '\n']).unwrap_or(0), ..span };
        let ranges =
            ranges.iter().map(|(target, values)| Ok((target, self.get::<Column>(values)?))).collect::<Ran<Vec<_>>>()?;
        let count = limits::within(
            ranges.iter().map(|(_, values)| values.count() as f64).product(),
            limits::STUDY_ROWS,
            "combinations",
        )
        .at(span)?;
        let (shared, body) = self.hoist(body);
        let inputs = (
            self.sources.iter().map(|source| &source.text).collect::<Vec<_>>(),
            shared.readings.iter().map(|reading| reading.content).collect::<Vec<_>>(),
        );
        let key = key((env!("CARGO_PKG_VERSION"), inputs, self.seed, self.options.json, &target.name));
        let study = Study { shared, name: &target.name, ranges, body, key, span };
        let wanted: Vec<usize> = match self.options.mode {
            Mode::Run => (0..count).collect(),
            Mode::Shard { index, count: shards } => {
                (0..count).filter(|combination| (self.jobs + combination) % shards == index).collect()
            }
            Mode::Explain => {
                self.console.print(&format!(
                    "study {}: {}; the first has {}",
                    target.name,
                    counted(count, "combination"),
                    study.label(0)
                ));
                let mut env = study.enter(0);
                return study.body.iter().try_for_each(|statement| env.run(statement));
            }
        };
        self.jobs += count;
        let outcomes = study.rows(&wanted, count);
        interrupt::check().at(span)?;
        let rows = self.report(&study, &wanted, outcomes.into_iter().flatten().collect()).at(span)?;
        if self.options.mode == Mode::Run {
            self.bind(target, study.table(&rows).into(), Role::Derived);
        }
        Ok(())
    }

    fn report(&mut self, study: &Study, wanted: &[usize], outcomes: Vec<Ran<Row>>) -> Result<Vec<Option<Row>>> {
        let (mut rows, mut failed, mut warned) = (Vec::new(), Vec::new(), 0);
        for (&combination, outcome) in wanted.iter().zip(outcomes) {
            match &outcome {
                Ok(row) => {
                    row.printed
                        .iter()
                        .filter(|_| self.options.mode == Mode::Run)
                        .for_each(|text| self.console.print(text));
                    warned += usize::from(!row.warnings.is_empty());
                    row.warnings
                        .iter()
                        .filter(|_| warned == 1)
                        .for_each(|text| self.console.warn(&format!("for {}: {text}", study.label(combination))));
                }
                Err(Diagnostic { span, fault }) => {
                    let error = Diagnostic {
                        span: *span,
                        fault: fault.clone().within(format_args!("for {}", study.label(combination))),
                    };
                    if failed.len() < SHOWN {
                        self.console.report(&error, &self.sources)
                    } else {
                        self.console.note(&format!("error: {}", error.fault))
                    }
                    failed.push(combination);
                }
            }
            rows.push(outcome.ok());
        }
        if warned > 1 {
            self.console.warn(&format!(
                "{} of the {} combinations of `{}` had such warnings",
                grouped(warned),
                grouped(wanted.len()),
                study.name
            ));
        }
        self.failures += failed.len();
        match failed.len() {
            0 => self.console.note(&format!("{}: {} done", study.name, counted(wanted.len(), "combination"))),
            all if all == wanted.len() => return Err(fault!("every combination of `{}` failed", study.name)),
            some => self.console.warn(&format!(
                "{some} of the {} combinations of `{}` failed; their rows are empty",
                grouped(wanted.len()),
                study.name
            )),
        }
        Ok(rows)
    }
}
