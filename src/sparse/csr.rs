//! Compressed rows. Entries that happen to be zero are kept, so a pattern depends on structure alone.

use crate::base::hash::{Key, key};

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
        starts[..=height]
            .windows(2)
            .for_each(|span| matrix.push_merged(&mut by_row[span[0] as usize..span[1] as usize]));
        matrix
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = (u32, f64)>) {
        for (column, value) in row {
            self.columns.push(column);
            self.values.push(value);
        }
        self.starts.push(self.columns.len() as u32);
    }

    /// Adds a row whose entries may repeat a column.
    pub fn push_merged(&mut self, row: &mut [(u32, f64)]) {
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
        let (mut product, mut row) = (Self::new(right.width), Vec::new());
        for at in 0..self.height() {
            row.clear();
            for (inner, weight) in self.row(at) {
                row.extend(right.row(inner as usize).map(|(column, value)| (column, weight * value)));
            }
            product.push_merged(&mut row);
        }
        product
    }

    pub fn pattern_key(&self) -> Key {
        key((self.width, &self.starts, &self.columns))
    }

    pub fn key(&self) -> Key {
        key((self.pattern_key(), bytemuck::cast_slice::<_, u8>(&self.values)))
    }
}
