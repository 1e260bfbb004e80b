//! Compressed rows. Entries that happen to be zero are kept, so a pattern depends on structure alone.

use crate::base::hash::{Key, key};
use std::borrow::Borrow;

#[derive(Clone, Debug)]
pub struct Csr {
    pub width: usize,
    starts: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Csr {
    pub fn new(width: usize) -> Self {
        Self { width, starts: vec![0], columns: Vec::new(), values: Vec::new() }
    }

    /// Row `k` picks entry `picks[k]`.
    pub fn picking(width: usize, picks: impl IntoIterator<Item = u32>) -> Self {
        let columns: Vec<u32> = picks.into_iter().collect();
        Self { width, starts: (0..=columns.len() as u32).collect(), values: vec![1.0; columns.len()], columns }
    }

    /// `height` rows of one entry each. A single value or a single column serves every row.
    pub fn diagonal(values: &[f64], height: usize, width: usize) -> Self {
        let values = if let &[value] = values { vec![value; height] } else { values.to_vec() };
        Self { values, ..Self::picking(width, (0..height as u32).map(|row| row.min(width as u32 - 1))) }
    }

    /// Whether each row has one entry, in its own column.
    pub fn is_diagonal(&self) -> bool {
        self.starts.iter().copied().eq(0..=self.width as u32) && self.columns.iter().copied().eq(0..self.width as u32)
    }

    /// The product with a diagonal matrix on the left. A zero there wins over a NaN.
    pub fn scaled_by(&self, diagonal: &Self) -> Self {
        let mut scaled = self.clone();
        for (span, &weight) in self.starts.windows(2).zip(&diagonal.values) {
            scaled.values[span[0] as usize..span[1] as usize]
                .iter_mut()
                .for_each(|value| *value = if weight == 0.0 { 0.0 } else { weight * *value });
        }
        scaled
    }

    pub fn from_entries(height: usize, width: usize, entries: &[(u32, u32, f64)]) -> Self {
        let mut starts = vec![0u32; height + 2];
        entries.iter().for_each(|&(row, ..)| starts[row as usize + 2] += 1);
        (2..height + 2).for_each(|row| starts[row] += starts[row - 1]);
        let mut by_row = vec![(0, 0.0); entries.len()];
        for &(row, column, value) in entries {
            by_row[starts[row as usize + 1] as usize] = (column, value);
            starts[row as usize + 1] += 1;
        }
        let mut matrix = Self::new(width);
        matrix.reserve(height, entries.len());
        starts[..=height]
            .windows(2)
            .for_each(|span| matrix.push_merged(&mut by_row[span[0] as usize..span[1] as usize]));
        matrix
    }

    pub fn reserve(&mut self, rows: usize, entries: usize) {
        self.starts.reserve(rows);
        self.columns.reserve(entries);
        self.values.reserve(entries);
    }

    #[inline]
    pub fn push(&mut self, row: impl IntoIterator<Item = (u32, f64)>) {
        for (column, value) in row {
            self.columns.push(column);
            self.values.push(value);
        }
        self.starts.push(self.columns.len() as u32);
    }

    /// Adds a row whose entries may repeat a column.
    #[inline]
    pub fn push_merged(&mut self, row: &mut [(u32, f64)]) {
        if row.is_sorted_by(|a, b| a.0 < b.0) {
            return self.push(row.iter().copied());
        }
        row.sort_by_key(|entry| entry.0);
        self.push(row.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|entry| entry.1).sum())));
    }

    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn entry_count(&self) -> usize {
        self.columns.len()
    }

    #[inline]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, f64)> + Clone {
        let span = self.starts[row] as usize..self.starts[row + 1] as usize;
        self.columns[span.clone()].iter().copied().zip(self.values[span].iter().copied())
    }

    pub fn entries(&self) -> impl Iterator<Item = (u32, u32, f64)> {
        (0..self.height()).flat_map(|row| self.row(row).map(move |(column, value)| (row as u32, column, value)))
    }

    pub fn longest_row(&self) -> usize {
        self.starts.windows(2).map(|span| (span[1] - span[0]) as usize).max().unwrap_or(0)
    }

    pub fn transposed(&self) -> Self {
        Self::from_entries(
            self.width,
            self.height(),
            &self.entries().map(|(row, column, value)| (column, row, value)).collect::<Vec<_>>(),
        )
    }

    pub fn times(&self, right: &Self) -> Self {
        Self::sum_of_products(self.height(), right.width, &[(self, right)])
    }

    /// A zero on the left wins over a NaN.
    pub fn sum_of_products(height: usize, width: usize, factors: &[(impl Borrow<Self>, &Self)]) -> Self {
        let (mut sum, mut row) = (Self::new(width), Vec::new());
        sum.reserve(height, factors.iter().map(|(left, _)| 2 * left.borrow().entry_count()).sum());
        for at in 0..height {
            row.clear();
            for (left, right) in factors {
                for (inner, weight) in left.borrow().row(at) {
                    row.extend(
                        right
                            .row(inner as usize)
                            .map(|(column, value)| (column, if weight == 0.0 { 0.0 } else { weight * value })),
                    );
                }
            }
            sum.push_merged(&mut row);
        }
        sum
    }

    pub fn pattern_key(&self) -> Key {
        key((self.width, &self.starts, &self.columns))
    }

    pub fn key(&self) -> Key {
        key((self.pattern_key(), bytemuck::cast_slice::<_, u8>(&self.values)))
    }
}
