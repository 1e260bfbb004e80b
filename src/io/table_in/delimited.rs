//! The rows of delimited text, and its separator.

use super::row::Row;
use crate::base::{Result, fault, limits};
use crate::io::numerals;

/// In the order in which they are tried: a comma is often a decimal mark or punctuation.
const SEPARATORS: [u8; 4] = *b"\t;|,";
const SPACE: u8 = b' ';
/// The separator of a file with one column.
const NONE: u8 = 0x1f;
const SAMPLE_ROWS: usize = 200;

/// The rows that have something in them.
pub struct Rows<'a> {
    text: &'a str,
    file: &'a str,
    separator: u8,
    reader: csv::Reader<&'a [u8]>,
    record: csv::StringRecord,
    /// The line that holds the byte `counted_to`.
    line: usize,
    counted_to: usize,
    /// Where the row before ended.
    last_line: usize,
}

/// `\r\r\n` is one break: Python's csv module writes it on Windows.
fn line_breaks(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut count = 0;
    for (at, &byte) in bytes.iter().enumerate() {
        if byte == b'\n' || (byte == b'\r' && !matches!(bytes[at + 1..], [b'\n', ..] | [b'\r', b'\n', ..])) {
            count += 1;
        }
    }
    count
}

/// Whether a record runs over several lines because of a stray quote, which the csv crate takes without complaint.
fn has_stray_quote(record: &str, separator: char) -> bool {
    let is_boundary = |character: char| character == separator || character == '\n' || character == '\r';
    let mut rest = record;
    loop {
        if let Some(quoted) = rest.strip_prefix('"') {
            let Some(end) = closing_quote(quoted) else { return true };
            let content = &quoted[..end];
            rest = &quoted[end + 1..];
            let following = rest.split(separator).next().unwrap_or_default();
            // Two ditto marks make a well-formed cell of all that is between them.
            let is_ditto = content.starts_with(is_boundary) && content.ends_with(separator);
            if content.contains(['\n', '\r']) && (is_ditto || !following.trim().is_empty()) {
                return true;
            }
        }
        match rest.split_once(separator) {
            Some((_, next)) => rest = next,
            None => return false,
        }
    }
}

/// The first quote that is not doubled.
fn closing_quote(text: &str) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + text[from..].find('"')?;
        if !text[at + 1..].starts_with('"') {
            return Some(at);
        }
        from = at + 2;
    }
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, file: &'a str, separator: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        let reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
        Self { text, file, separator, reader, record: csv::StringRecord::new(), line: 1, counted_to: 0, last_line: 0 }
    }

    /// The record just read as it is written, without the line breaks around it. Moves `line` to its start.
    fn written(&mut self, from: usize) -> &'a str {
        let to = self.reader.position().byte() as usize;
        let record = self.text[from..to].trim_start_matches(['\r', '\n']);
        let start = to - record.len();
        self.line += line_breaks(&self.text[self.counted_to..start]);
        self.counted_to = start;
        record.trim_end_matches(['\r', '\n'])
    }

    fn cells(&self) -> Vec<String> {
        let mut cells = Vec::with_capacity(self.record.len());
        for field in &self.record {
            let mut cell = field.trim();
            if self.separator == SPACE && cell.is_empty() {
                continue;
            }
            // The csv crate leaves the quotes of a cell that has a space before them.
            if field.starts_with(' ') {
                cell = cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(cell);
            }
            cells.push(cell.to_string());
        }
        cells
    }

    fn read(&mut self) -> Result<Option<Row>> {
        let file = self.file;
        loop {
            let from = self.reader.position().byte() as usize;
            if !self.reader.read_record(&mut self.record).map_err(|error| fault!("{file} cannot be read: {error}"))? {
                return Ok(None);
            }
            let written = self.written(from);
            let line = self.line;
            let inner_breaks = line_breaks(written);
            if inner_breaks > 0 && has_stray_quote(written, self.separator.into()) {
                return fault!("{file}, row {line}: a quote that is not closed swallows the rows below")
                    .hint("close it; a quote inside a quoted cell is written twice")
                    .into();
            }
            limits::within(self.record.len() as f64, limits::TABLE_COLUMNS, "cells")
                .map_err(|fault| fault.within(format_args!("{file}, row {line}")))?;
            let mut row = Row::new(line, line.saturating_sub(self.last_line + 1), self.cells());
            // CSV writers mark an empty cell so when it is alone in its row.
            if row.filled() == 0 && (written != "\"\"" || row.cells.is_empty()) {
                continue;
            }
            row.starts_quoted = written.starts_with('"');
            row.is_prose = self.record.len() > 1 && self.record.iter().skip(1).all(|cell| cell.starts_with(' '));
            row.is_comment |= written.starts_with("# ") && self.separator == SPACE;
            self.last_line = line + inner_breaks;
            return Ok(Some(row));
        }
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        self.read().transpose()
    }
}

/// The first rows, as one separator splits them.
struct Trial {
    separator: u8,
    rows: Vec<Row>,
}

fn numbers_in(row: &Row) -> usize {
    row.cells.iter().filter(|cell| numerals::is_number(cell)).count()
}

impl Trial {
    fn new(text: &str, separator: u8) -> Self {
        let rows = Rows::new(text, "", separator).map_while(Result::ok);
        Self { separator, rows: rows.filter(|row| !row.is_comment && !row.is_rule()).take(SAMPLE_ROWS).collect() }
    }

    fn first_split(&self) -> Option<usize> {
        self.rows.iter().position(|row| row.cells.len() > 1)
    }

    fn width_at(&self, line: usize) -> usize {
        self.rows.iter().find(|row| row.line == line).map_or(0, |row| row.cells.len())
    }

    /// Under a header of one cell, "1,5" and "Site 2" are one cell too.
    fn splits_a_header(&self) -> bool {
        let Some(first) = self.first_split() else { return false };
        let row = &self.rows[first];
        let most_numbers = if self.separator == SPACE { 0 } else { row.cells.len() - 1 };
        first == 0 || row.starts_quoted || numbers_in(row) <= most_numbers
    }

    /// This splits data only, and `other` splits both that and the header above it.
    fn yields_to(&self, other: &Self) -> bool {
        let Some(first) = self.first_split().filter(|&first| first > 0) else { return false };
        let width = other.width_at(self.rows[first].line);
        width > 1 && other.width_at(self.rows[first - 1].line) == width
    }

    fn splits_most_rows(&self) -> bool {
        let counts = |row: &&Row| row.cells.len() > 1;
        2 * self.rows.iter().filter(counts).count() > self.rows.len()
    }

    /// Titles and footers may outnumber the rows of a short table.
    fn splits_a_block(&self) -> bool {
        let is_block = |pair: &[Row]| pair[0].cells.len() > 1 && pair[0].cells.len() == pair[1].cells.len();
        let ends_the_file = self.separator != SPACE && self.rows.rchunks_exact(2).next().is_some_and(is_block);
        ends_the_file || self.rows.windows(2).any(|pair| is_block(pair) && numbers_in(&pair[1]) > 0)
    }
}

pub fn find_separator(text: &str) -> u8 {
    let trials = SEPARATORS.map(|separator| Trial::new(text, separator));
    let mut possible = Vec::new();
    for trial in &trials {
        if trial.splits_a_header() && !trials.iter().any(|other| trial.yields_to(other)) {
            possible.push(trial);
        }
    }
    let by_most = possible.iter().find(|trial| trial.splits_most_rows());
    if let Some(trial) = by_most.or_else(|| possible.iter().find(|trial| trial.splits_a_block())) {
        return trial.separator;
    }
    let spaces = Trial::new(text, SPACE);
    let has_numbers = spaces.rows.iter().skip(1).any(|row| row.cells.len() > 1 && numbers_in(row) > 0);
    if spaces.splits_a_header() && has_numbers && (spaces.splits_most_rows() || spaces.splits_a_block()) {
        return SPACE;
    }
    NONE
}
