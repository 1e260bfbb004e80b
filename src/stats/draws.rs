//! Draws as rows of equal width, in memory or, past a budget, in a temporary file.

use super::convergence::{Convergence, FEWEST_DRAWS, Judge};
use crate::base::{Fault, Result, fault, interrupt, limits};
use crate::simd::Buffer;
use rayon::prelude::*;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Mutex;

/// The draws that one thread appends to.
pub struct Store {
    width: usize,
    rows: usize,
    budget: usize,
    memory: Buffer,
    file: Option<Mutex<File>>,
}

fn disk_fault(error: std::io::Error) -> Fault {
    fault!("draws could not be kept in a temporary file: {error}")
        .hint("free some space, point TMPDIR elsewhere, or keep fewer draws")
}

impl Store {
    /// One of `siblings` stores that share the memory budget.
    pub fn new(width: usize, siblings: usize) -> Self {
        Self { width, rows: 0, budget: limits::DRAW_MEMORY_BYTES / 8 / siblings, memory: Buffer::default(), file: None }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Makes room for `rows` more pushes.
    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        let numbers = (self.rows + rows) as f64 * self.width as f64;
        let share = limits::DRAW_DISK_BYTES / limits::DRAW_MEMORY_BYTES * self.budget;
        limits::within(numbers, share, "numbers in the draws of one chain")
            .map_err(|fault| fault.hint("keep fewer draws"))?;
        if self.file.is_some() || numbers <= self.memory.len() as f64 {
            return Ok(());
        }
        let (old, filled) = (std::mem::take(&mut self.memory), self.rows * self.width);
        if numbers <= self.budget as f64 {
            self.memory = Buffer::zeros(numbers as usize);
            self.memory[..filled].copy_from_slice(&old[..filled]);
        } else {
            let mut file = tempfile::tempfile().map_err(disk_fault)?;
            file.write_all(bytemuck::cast_slice(&old[..filled])).map_err(disk_fault)?;
            self.file = Some(Mutex::new(file));
        }
        Ok(())
    }

    fn at(
        &self,
        file: &Mutex<File>,
        entry: usize,
        action: impl FnOnce(&mut File) -> std::io::Result<()>,
    ) -> Result<()> {
        let mut file = file.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        file.seek(SeekFrom::Start(8 * entry as u64)).and_then(|_| action(&mut file)).map_err(disk_fault)
    }

    pub fn push(&mut self, row: &[f64]) -> Result<()> {
        match &self.file {
            Some(file) => self.at(file, self.rows * self.width, |file| file.write_all(bytemuck::cast_slice(row)))?,
            None => self.memory[self.rows * self.width..][..self.width].copy_from_slice(row),
        }
        self.rows += 1;
        Ok(())
    }

    /// Fills `out` from column `first` of a row.
    #[inline]
    pub fn read(&self, row: usize, first: usize, out: &mut [f64]) -> Result<()> {
        let start = row * self.width + first;
        match &self.file {
            Some(file) => return self.at(file, start, |file| file.read_exact(bytemuck::cast_slice_mut(out))),
            None => out.copy_from_slice(&self.memory[start..start + out.len()]),
        }
        Ok(())
    }

    /// Keeps every second row.
    pub fn halve(&mut self) -> Result<()> {
        let (mut kept, mut row) =
            (Self { rows: 0, memory: Buffer::default(), file: None, ..*self }, vec![0.0; self.width]);
        kept.reserve(self.rows / 2)?;
        for at in (1..self.rows).step_by(2) {
            self.read(at, 0, &mut row)?;
            kept.push(&row)?;
        }
        *self = kept;
        Ok(())
    }
}

/// The rows of all parts in turn make `chains` chains of equal length.
pub struct Draws {
    pub parts: Vec<Store>,
    pub chains: usize,
}

/// Work is split this many ways whatever the number of threads, so that sums round alike.
const PARTS: usize = 8;

fn spans(count: usize) -> impl IndexedParallelIterator<Item = std::ops::Range<usize>> {
    (0..PARTS).into_par_iter().map(move |part| part * count / PARTS..(part + 1) * count / PARTS)
}

/// Makes the rows of some draws on one thread.
pub trait RowSource {
    fn row(&mut self, index: usize) -> Result<&[f64]>;
}

impl Draws {
    pub fn collect<R: RowSource>(
        count: usize,
        width: usize,
        chains: usize,
        source: impl Fn() -> Result<R> + Sync,
    ) -> Result<Self> {
        let part = |span: std::ops::Range<usize>| {
            let (mut store, mut source) = (Store::new(width, PARTS), source()?);
            store.reserve(span.len())?;
            for index in span {
                interrupt::check()?;
                store.push(source.row(index)?)?;
            }
            Ok(store)
        };
        Ok(Self { parts: spans(count).map(part).collect::<Vec<_>>().into_iter().collect::<Result<_>>()?, chains })
    }

    /// The mean and the variance of each column, without keeping the rows.
    pub fn moments<R: RowSource>(
        count: usize,
        width: usize,
        source: impl Fn() -> Result<R> + Sync,
    ) -> Result<[Vec<f64>; 2]> {
        let origin = source()?.row(0)?.to_vec();
        let part = |span: std::ops::Range<usize>| {
            let (mut sums, mut squares, mut source) = (vec![0.0; width], vec![0.0; width], source()?);
            for index in span {
                interrupt::check()?;
                for ((sum, square), (value, origin)) in
                    sums.iter_mut().zip(&mut squares).zip(source.row(index)?.iter().zip(&origin))
                {
                    (*sum, *square) = (*sum + (value - origin), *square + (value - origin) * (value - origin));
                }
            }
            Ok([sums, squares])
        };
        let parts = spans(count).map(part).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
        let (total, n) =
            (|power: usize, column: usize| parts.iter().map(|part| part[power][column]).sum::<f64>(), count as f64);
        let variance = |column| ((total(1, column) - total(0, column).powi(2) / n) / (n - 1.0).max(1.0)).max(0.0);
        Ok([
            (0..width).map(|column| origin[column] + total(0, column) / n).collect(),
            (0..width).map(variance).collect(),
        ])
    }

    pub fn count(&self) -> usize {
        self.parts.iter().map(Store::rows).sum()
    }

    pub fn width(&self) -> usize {
        self.parts[0].width
    }

    pub fn read(&self, mut row: usize, first: usize, out: &mut [f64]) -> Result<()> {
        for part in &self.parts {
            if row < part.rows {
                return part.read(row, first, out);
            }
            row -= part.rows;
        }
        Err(fault!("there is no such draw"))
    }

    /// Applies `summarise` to the draws of each column, which it may reorder.
    pub fn by_column<W: Clone + Sync, T: Send>(
        &self,
        work: W,
        summarise: impl Fn(&mut W, &mut [f64]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (count, width) = (self.count(), self.width());
        // A cache line of columns at a time from memory, and as many as 64 MB hold from a file.
        let block = if self.parts.iter().any(|part| part.file.is_some()) { ((8 << 20) / count).max(1) } else { 16 };
        let span_of_columns = |span: std::ops::Range<usize>| {
            let (mut work, mut results) = (work.clone(), Vec::with_capacity(span.len()));
            let (mut columns, mut row) = (vec![0.0; block.min(span.len()) * count], vec![0.0; block]);
            for first in span.clone().step_by(block) {
                interrupt::check()?;
                let row = &mut row[..block.min(span.end - first)];
                for (at, (part, within)) in
                    self.parts.iter().flat_map(|part| (0..part.rows).map(move |within| (part, within))).enumerate()
                {
                    part.read(within, first, row)?;
                    row.iter().enumerate().for_each(|(column, &value)| columns[column * count + at] = value);
                }
                results.extend(columns.chunks_mut(count).take(row.len()).map(|column| summarise(&mut work, column)));
            }
            Ok(results)
        };
        Ok(spans(width).map(span_of_columns).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    pub fn judge(&self) -> Result<Judge> {
        match self.count() / self.chains {
            each if each < FEWEST_DRAWS => {
                Err(fault!("convergence cannot be judged from {each} draws a chain; it takes {FEWEST_DRAWS}"))
            }
            each => Ok(Judge::new(self.chains, each)),
        }
    }

    pub fn convergence(&self) -> Result<Vec<Convergence>> {
        self.by_column(self.judge()?, |judge, column| judge.assess(column))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_past_the_budget_go_to_disk_unchanged() {
        let mut store = Store::new(50, limits::DRAW_MEMORY_BYTES / 8 / 500);
        for row in 0..40 {
            store.reserve(1).unwrap();
            assert_eq!(store.file.is_some(), row >= 10);
            store.push(&(0..50).map(|column| f64::from(100 * row + column)).collect::<Vec<_>>()).unwrap();
        }
        store.halve().unwrap();
        let columns = Draws { parts: vec![store], chains: 1 }.by_column((), |_, column| column.to_vec()).unwrap();
        assert_eq!(columns[7], (0..20).map(|row| f64::from(200 * row + 107)).collect::<Vec<_>>());
    }
}
