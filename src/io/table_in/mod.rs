//! Tables as spreadsheets, loggers and people save them.
//!
//! `delimited` and `workbook` turn a file into rows. `header` finds the header among the first of them, `body` gathers
//! the rest into columns, `closing` judges the last ones, and `source` reads the cells as numbers.

mod body;
mod closing;
mod delimited;
mod header;
mod lines;
mod profile;
mod remarks;
mod row;
mod source;
mod units;
pub mod workbook;

pub use super::numerals::Mark;
pub use source::Source;

use super::numerals;
use super::table::Table;
use crate::base::{Result, fault};

#[derive(Clone, Copy, PartialEq)]
pub enum Totals {
    Keep,
    Drop,
}

/// What the user has settled. The rest is found from the file.
#[derive(Clone, Default)]
pub struct Options {
    pub separator: Option<u8>,
    pub decimal: Option<Mark>,
    /// Further spellings of a missing value.
    pub missing: Vec<String>,
    /// The line of the header, or 0 if there is none.
    pub header: Option<usize>,
    /// How many rows under the header hold units.
    pub units: Option<usize>,
    /// How many of the last rows are not data.
    pub footer: Option<usize>,
    pub totals: Option<Totals>,
    /// Whether each row starts with a cell that the header has none for.
    pub row_names: Option<bool>,
}

impl Options {
    fn is_missing(&self, cell: &str) -> bool {
        numerals::is_missing(cell) || self.missing.iter().any(|marker| marker == cell)
    }

    /// Only a workbook has no separator by the time that its rows are read.
    fn is_workbook(&self) -> bool {
        self.separator.is_none()
    }
}

/// Reads delimited text. A text that is handed over is freed before the numbers are made.
pub fn parse(text: impl AsRef<str>, file: &str, mut options: Options) -> Result<Table> {
    let content = text.as_ref().trim_start_matches('\u{feff}');
    if content.contains('\0') {
        return fault!("{file} holds zero bytes, so it is not text in this encoding")
            .hint("for UTF-16 without a byte order mark, give `encoding = \"utf-16le\"` or `\"utf-16be\"`")
            .into();
    }
    let separator = *options.separator.get_or_insert_with(|| delimited::find_separator(content));
    let body = body::gather(delimited::Rows::new(content, file, separator), file, &options)?;
    drop(text);
    Ok(source::table(body, file, options))
}
