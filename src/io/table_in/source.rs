//! Where a table came from, and its cells as numbers.

use super::Options;
use super::body::Body;
use super::lines::Lines;
use super::remarks::Remark;
use crate::base::texts::Texts;
use crate::base::{Fault, Result, fault};
use crate::io::numerals::{self, Mark};
use crate::io::table::{Column, Table, distinct_names};
use std::sync::Arc;

const LONGEST_EXCERPT: usize = 40;
const UNCLEAR_MARK: &str = "could be a decimal or a number of thousands";

#[derive(Clone)]
pub struct Source {
    pub file: String,
    pub lines: Lines,
    /// What was passed over or filled in, as a line for the user.
    pub note: Option<String>,
    options: Options,
    /// Whether some column can only have decimal points, and whether some can only have decimal commas.
    has_points: bool,
    has_commas: bool,
}

pub(super) fn excerpt(cell: &str) -> String {
    cell.chars().take(LONGEST_EXCERPT).collect()
}

pub(super) fn table(body: Body, file: &str, options: Options) -> Table {
    let Body { header, columns, lines, mut remarks } = body;
    let mut names = Vec::new();
    let mut kept = Vec::new();
    for (at, (name, cells)) in header.names.into_iter().zip(columns).enumerate() {
        // A sheet's margin is no column.
        if !name.is_empty() || cells.iter().any(|cell| !cell.is_empty()) {
            names.push(if name.is_empty() { format!("column_{}", at + 1) } else { name });
            kept.push(cells);
        }
    }
    let distinct = distinct_names(&names);
    if distinct != names {
        remarks.add(Remark::RepeatedNames, header.row.map_or(0, |row| row.line));
    }
    let marks: Vec<Option<Mark>> = kept.iter().map(|cells| evident_mark(cells, &options)).collect();
    let source = Source {
        file: file.into(),
        lines,
        note: remarks.sentence().map(|sentence| format!("{file}: {sentence}")),
        options,
        has_points: marks.contains(&Some(Mark::Point)),
        has_commas: marks.contains(&Some(Mark::Comma)),
    };
    let mut columns = Vec::new();
    for ((name, cells), mark) in distinct.into_iter().zip(kept).zip(marks) {
        if let Some(digits) = single_digits(&cells).filter(|_| source.options.missing.is_empty()) {
            drop(cells);
            columns.push(Column::of_numbers(&name, digits.into_iter().map(f64::from).collect::<Arc<[f64]>>()));
            continue;
        }
        let numbers = source.numbers_with(&name, &cells, mark);
        let is_redundant = numbers.as_ref().is_ok_and(|numbers| spell(numbers, &cells));
        columns.push(Column { name, numbers, texts: if is_redundant { None } else { Some(Arc::new(cells)) } });
    }
    Table { columns, source: Some(Arc::new(source)), ..Table::default() }
}

fn evident_mark(cells: &Texts, options: &Options) -> Option<Mark> {
    numerals::evident_mark(cells.iter().filter(|cell| !options.is_missing(cell)))
}

/// Their numbers alone take four times the file, so the texts must be freed before those are made.
fn single_digits(cells: &Texts) -> Option<Vec<u8>> {
    cells.iter().map(|cell| if cell.len() == 1 { cell.parse().ok() } else { None }).collect()
}

/// Whether the numbers print as the cells were written. Only short whole numbers are tried: they cost the most.
fn spell(numbers: &[f64], cells: &Texts) -> bool {
    let is_plain = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit()) && !crate::io::table::is_code(cell);
    numbers.iter().zip(cells.iter()).all(|(number, cell)| cell.is_empty() || (!number.is_nan() && is_plain(cell)))
}

impl Column {
    /// Numbers whose decimal mark is unclear must not pass for text, which would compare and sort without complaint.
    pub fn require_clear_mark(&self) -> Result<()> {
        match &self.numbers {
            Err(fault) if fault.message.ends_with(UNCLEAR_MARK) => Err(fault.clone()),
            _ => Ok(()),
        }
    }
}

impl Source {
    pub(in crate::io) fn select(&self, rows: &[usize]) -> Self {
        let all: Vec<usize> = self.lines.into_iter().collect();
        let mut lines = Lines::default();
        for &row in rows {
            lines.push(all[row]);
        }
        Self { lines, ..self.clone() }
    }

    pub(in crate::io) fn numbers(&self, name: &str, cells: &Texts) -> Result<Arc<[f64]>> {
        self.numbers_with(name, cells, evident_mark(cells, &self.options))
    }

    /// The decimal mark of a column, if anything settles it. Another column's mark never makes thousands of `1,125`.
    fn mark(&self, evident: Option<Mark>, cells: &Texts) -> Option<Mark> {
        let has = |sign: char| cells.iter().any(|cell| cell.contains(sign) && !self.options.is_missing(cell));
        match (self.options.decimal, evident) {
            (Some(Mark::Both), _) => Some(Mark::Both),
            (_, Some(evident)) => Some(evident),
            // In a file with both marks, the stated one does not speak for a column that has only the other.
            (Some(Mark::Comma), None) if self.has_points && has('.') => None,
            (Some(Mark::Point), None) if self.has_commas && has(',') => None,
            (Some(stated), None) => Some(stated),
            (None, None) if has(',') => (self.has_commas && !self.has_points && !has('.')).then_some(Mark::Comma),
            (None, None) => {
                let suggests_commas = self.has_commas || (self.options.separator == Some(b';') && !self.has_points);
                (!suggests_commas).then_some(Mark::Point)
            }
        }
    }

    fn numbers_with(&self, name: &str, cells: &Texts, evident: Option<Mark>) -> Result<Arc<[f64]>> {
        let mark = self.mark(evident, cells);
        let markers: Vec<f64> =
            self.options.missing.iter().filter_map(|marker| numerals::parse(marker, Mark::Both)).collect();
        let read = |row: usize, cell: &str| {
            if self.options.is_missing(cell) {
                return Ok(f64::NAN);
            }
            match numerals::parse(cell, mark.unwrap_or(Mark::Point)) {
                None => Err(self.not_a_number(name, row, cell)),
                Some(_) if mark.is_none() && cell.contains(['.', ',']) => Err(self.unclear_mark(name, row, cell)),
                Some(value) if markers.contains(&value) => Ok(f64::NAN),
                Some(value) => Ok(value),
            }
        };
        // A column of text shows itself before memory is taken for its numbers.
        read(0, cells.iter().next().unwrap_or_default())?;
        // Filled in place, since a vector would be copied into the `Arc`.
        let mut numbers: Arc<[f64]> = std::iter::repeat_n(f64::NAN, cells.count()).collect();
        for (row, (number, cell)) in Arc::make_mut(&mut numbers).iter_mut().zip(cells.iter()).enumerate() {
            *number = read(row, cell)?;
        }
        Ok(numbers)
    }

    fn place(&self, name: &str, row: usize) -> String {
        let line = self.lines.into_iter().nth(row).unwrap_or_default();
        format!("{}, row {line}, column `{name}`", self.file)
    }

    fn unclear_mark(&self, name: &str, row: usize, cell: &str) -> Fault {
        let hint = match self.options.decimal {
            None => "say which with `decimal = \",\"` or `decimal = \".\"`",
            Some(_) => "the file has both decimal marks; if neither groups thousands, give `decimal = \"both\"`",
        };
        fault!("{}: \"{cell}\" {UNCLEAR_MARK}", self.place(name, row)).hint(hint)
    }

    fn not_a_number(&self, name: &str, row: usize, cell: &str) -> Fault {
        let shown = excerpt(cell);
        let mut hint = format!("if it marks a missing value, read the file with `missing = \"{shown}\"`");
        if numerals::is_number(cell) {
            hint = "if both the point and the comma are decimal marks here, give `decimal = \"both\"`".into();
        } else if crate::io::moments::is_moment(cell) {
            hint = "turn dates and times into numbers with `hours` or `days`".into();
        } else if row == 0 {
            hint += "; if the row holds units, with `units = 1`";
        }
        fault!("{}: \"{shown}\" is not a number", self.place(name, row)).hint(hint)
    }
}
