//! Named columns, with a cell for each edge or each vertex, kept as the file gave them.
//!
//! Cells are held as JSON text and empty ones are left out, so that memory follows the size of the file. A column
//! becomes values only when it is asked for.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

#[derive(Clone, Default)]
pub struct Attributes {
    columns: Vec<Column>,
    by_name: HashMap<String, usize>,
    rows: usize,
    /// A line for each value.
    text: Arc<String>,
}

#[derive(Clone, Default)]
struct Column {
    name: String,
    /// In order of rows.
    cells: Vec<Cell>,
    values: OnceLock<Vec<Value>>,
}

#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Cell {
    row: u32,
    /// Where the value starts in the text.
    start: usize,
}

impl Column {
    fn find(&self, row: usize) -> Result<usize, usize> {
        self.cells.binary_search_by_key(&row, |cell| cell.row as usize)
    }
}

impl Attributes {
    pub fn set(&mut self, row: usize, name: &str, value: Value) {
        self.fill(row..row + 1, name, &value);
    }

    /// Gives several rows one value.
    pub fn fill(&mut self, rows: Range<usize>, name: &str, value: &Value) {
        self.rows = self.rows.max(rows.end);
        let start = self.text.len();
        if !value.is_null() {
            let text = Arc::make_mut(&mut self.text);
            text.push_str(&value.to_string());
            text.push('\n');
        }
        let column = self.column_named(name);
        column.values.take();
        for row in rows {
            let cell = Cell { row: row as u32, start };
            match (column.find(row), value.is_null()) {
                (Ok(at), false) => column.cells[at] = cell,
                (Err(at), false) => column.cells.insert(at, cell),
                (Ok(at), true) => drop(column.cells.remove(at)),
                (Err(_), true) => {}
            }
        }
    }

    pub fn set_column(&mut self, name: &str, values: Vec<Value>) {
        self.column_named(name);
        for (row, value) in values.into_iter().enumerate() {
            self.set(row, name, value);
        }
    }

    fn column_named(&mut self, name: &str) -> &mut Column {
        if !self.by_name.contains_key(name) {
            self.by_name.insert(name.into(), self.columns.len());
            self.columns.push(Column { name: name.into(), ..Column::default() });
        }
        &mut self.columns[self.by_name[name]]
    }

    /// Adds empty rows, up to `rows`.
    pub fn pad(&mut self, rows: usize) {
        self.rows = self.rows.max(rows);
        for column in &mut self.columns {
            column.values.take();
            column.cells.shrink_to_fit();
        }
    }

    /// By its name, or else in any letter case. Empty cells are null.
    pub fn get(&self, name: &str) -> Option<&[Value]> {
        let column = match self.by_name.get(name) {
            Some(&at) => &self.columns[at],
            None => self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))?,
        };
        Some(column.values.get_or_init(|| self.values(column)))
    }

    /// Each column's name and cells, without keeping them as `get` does.
    pub fn columns(&self) -> impl Iterator<Item = (&str, Vec<Value>)> {
        self.columns.iter().map(|column| (column.name.as_str(), self.values(column)))
    }

    fn values(&self, column: &Column) -> Vec<Value> {
        let mut values = vec![Value::Null; self.rows];
        for &cell in &column.cells {
            values[cell.row as usize] = self.value(cell);
        }
        values
    }

    fn value(&self, cell: Cell) -> Value {
        let line = self.text[cell.start..].lines().next().unwrap_or_default();
        serde_json::from_str(line).unwrap_or_default()
    }

    /// The cells of a row that are not empty.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (&str, Value)> {
        self.columns.iter().filter_map(move |column| {
            let at = column.find(row).ok()?;
            Some((column.name.as_str(), self.value(column.cells[at])))
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let mut moves: Vec<(usize, u32)> = rows.iter().copied().zip(0..).collect();
        moves.sort_unstable();
        let mut columns = Vec::new();
        for column in &self.columns {
            let mut cells = Vec::new();
            for &cell in &column.cells {
                let old = cell.row as usize;
                let first = moves.partition_point(|&(from, _)| from < old);
                for &(_, row) in moves[first..].iter().take_while(|&&(from, _)| from == old) {
                    cells.push(Cell { row, ..cell });
                }
            }
            cells.sort_unstable_by_key(|cell| cell.row);
            columns.push(Column { name: column.name.clone(), cells, values: OnceLock::new() });
        }
        Self { columns, by_name: self.by_name.clone(), rows: rows.len(), text: self.text.clone() }
    }
}

/// A store holds each column as its name and all its cells.
impl Serialize for Attributes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.columns())
    }
}

impl<'de> Deserialize<'de> for Attributes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut attributes = Self::default();
        for (name, values) in Vec::<(String, Vec<Value>)>::deserialize(deserializer)? {
            attributes.set_column(&name, values);
        }
        Ok(attributes)
    }
}
