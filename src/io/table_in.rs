//! Delimited text, as spreadsheets and people save it.

use super::numerals::{self, Mark};
use super::table::{Column, Table};
use crate::base::text::counted;
use crate::base::{Result, fault};
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Options {
    pub separator: Option<u8>,
    pub decimal_comma: Option<bool>,
    /// A further spelling of a missing value.
    pub missing: Option<String>,
    /// The line of the header.
    pub header: Option<usize>,
}

/// Where a table came from, and how its numbers are spelled.
#[derive(Clone)]
pub struct Source {
    pub file: String,
    /// The line of each row.
    pub lines: Vec<usize>,
    /// Rows above the header that were taken for a title.
    pub title_rows: usize,
    options: Options,
    mark_of_file: Option<Mark>,
}

type Row = (usize, Vec<String>);

/// The rows that have something in them, with their line numbers.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader =
        csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let (mut line, mut counted_to) = (1, 0);
    let row = move |record: csv::StringRecord| {
        // A record's position lies before the empty lines that precede it.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let start = start + text.as_bytes()[start..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        let passed = &text.as_bytes()[std::mem::replace(&mut counted_to, start)..start];
        line += (0..passed.len())
            .filter(|&at| passed[at] == b'\n' || (passed[at] == b'\r' && passed.get(at + 1) != Some(&b'\n')))
            .count();
        let cells = record.iter().map(str::trim).filter(|cell| separator != b' ' || !cell.is_empty());
        (
            line,
            cells
                .map(|cell| cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell).to_string())
                .collect::<Vec<_>>(),
        )
    };
    // A row of dashes is a rule, or says that no column has a unit.
    let is_blank = |cells: &[String]| {
        cells.iter().all(|cell| cell.trim_matches('-').is_empty() && (cells.len() > 1 || cell != "-"))
    };
    reader.into_records().flatten().map(row).filter(move |(_, cells)| !is_blank(cells))
}

/// No separator: one column.
const NONE: u8 = 0x1f;

fn separator(text: &str) -> u8 {
    let splits = |&separator: &u8| {
        let sample: Vec<Row> = rows(text, separator).take(200).collect();
        let split: Vec<&Row> = sample.iter().filter(|(_, cells)| cells.len() > 1).collect();
        // Under a header of one word, what looks like two columns of numbers is one with decimal commas.
        let has_header = split
            .first()
            .is_some_and(|(line, cells)| *line == sample[0].0 || !cells.iter().all(|cell| numerals::is_number(cell)));
        let is_words = separator == b' '
            && !split.last().is_some_and(|(_, cells)| cells.iter().any(|cell| numerals::is_number(cell)));
        has_header
            && !is_words
            && (2 * split.len() > sample.len()
                || (split.len() >= 2 && sample.last().is_some_and(|(_, cells)| cells.len() > 1)))
    };
    b"\t;|, ".iter().copied().find(splits).unwrap_or(NONE)
}

/// The first row that is as wide as the data, unless that is a title with another row of words below it.
fn header_position(rows: &[Row], missing: Option<&String>) -> Option<usize> {
    let filled = |(_, cells): &Row| cells.iter().filter(|cell| !cell.is_empty()).count();
    let mut widths: Vec<usize> = rows.iter().take(200).map(filled).collect();
    widths.sort_unstable();
    let width = *widths.get(widths.len() / 2)?;
    // An index column may have no header.
    let is_wide = |row: &Row| filled(row) + usize::from(row.1[0].is_empty()) >= width;
    let first = rows.iter().position(|row| is_wide(row) || (filled(row) > 2 && filled(row) + 1 >= width))?;
    let is_reading = |cell: &String| {
        numerals::is_missing(cell)
            || Some(cell) == missing
            || cell.eq_ignore_ascii_case("nan")
            || !cell.contains(char::is_alphabetic)
            || numerals::is_number(cell)
    };
    let is_data =
        |(_, cells): &Row| cells.iter().enumerate().any(|(at, cell)| is_reading(cell) && (at > 0 || !cell.is_empty()));
    let words = &rows[first..][..rows[first..].iter().take(6).position(is_data).unwrap_or(0)];
    // A title is a phrase, or stands apart. Otherwise a first reading such as "n.d." would pass for the header.
    let is_title =
        |pair: &[Row]| pair[1].0 > pair[0].0 + 1 || pair[0].1.iter().any(|cell| cell.split_whitespace().count() > 2);
    Some(first + words.windows(2).rposition(is_title).map_or(0, |title| title + 1))
}

pub fn parse(text: &str, file: &str, mut options: Options) -> Result<Table> {
    let text = text.trim_start_matches('\u{feff}');
    let separator = *options.separator.get_or_insert_with(|| separator(text));
    let mut rows: Vec<Row> = rows(text, separator).collect();
    let is_comment = |(_, cells): &Row| cells[0].starts_with('#') && !numerals::is_missing(&cells[0]);
    let comments = rows.iter().take_while(|row| is_comment(row)).count();
    // NumPy writes the header as the last comment.
    let is_numbers = |(_, cells): &Row| cells.iter().all(|cell| cell.is_empty() || numerals::is_number(cell));
    let skipped = comments
        - usize::from(
            comments > 0 && rows.get(comments).is_some_and(|row| row.1.iter().any(|cell| numerals::is_number(cell))),
        );
    let title_rows = match options.header {
        Some(header) => rows
            .iter()
            .position(|(line, _)| *line == header)
            .ok_or_else(|| fault!("{file} has nothing in row {header}"))?,
        None => {
            skipped
                + header_position(&rows[skipped..], options.missing.as_ref())
                    .ok_or_else(|| fault!("{file} is empty"))?
        }
    };
    let mut body = rows.split_off(title_rows + 1);
    let (header_line, mut header) = rows.pop().unwrap_or_default();
    if is_numbers(&(0, header.clone())) {
        return fault!("{file} has no header: row {header_line} holds numbers")
            .hint("add a first row that names the columns")
            .into();
    }
    if let Some(name) = header[0].strip_prefix("# ").or(Some("").filter(|_| separator == b' ' && header[0] == "#")) {
        header[0] = name.into();
        header.retain(|name| separator != b' ' || !name.is_empty());
    }
    let width = header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    for (line, cells) in &mut body {
        if cells.len() < width || cells[width..].iter().any(|cell| !cell.is_empty()) {
            let hint = if cells.len() > width {
                "put a cell that holds the separator in double quotes"
            } else {
                "complete the row, or delete it"
            };
            return fault!(
                "{file}, row {line}, has {}, but the header in row {header_line} has {width}",
                counted(cells.len(), "cell")
            )
            .hint(hint)
            .into();
        }
        if let Some(at) = cells
            .iter()
            .position(|cell| {
                cell.matches('\n').count() > 1 && cell.matches(separator as char).count() >= 2 * width.max(2) - 2
            })
            .or_else(|| cells.iter().position(|cell| cell.contains('\n') && text.matches('"').count() % 2 == 1))
        {
            return Err(fault!(
                "{file}, row {line}, column `{}`: a quote that is not closed swallows the rows below",
                header[at.min(width - 1)]
            ));
        }
    }
    if body.is_empty() {
        return Err(fault!("{file} has a header but no rows"));
    }
    let mark_of_file = numerals::evident_mark(body.iter().flat_map(|(_, cells)| cells));
    let source = Source {
        file: file.into(),
        lines: body.iter().map(|(line, _)| *line).collect(),
        title_rows,
        options,
        mark_of_file,
    };
    let column = |(at, name): (usize, &String)| {
        let texts: Arc<[String]> = body.iter_mut().map(|(_, cells)| std::mem::take(&mut cells[at])).collect();
        let name = if name.is_empty() { format!("column_{}", at + 1) } else { name.clone() };
        Column { numbers: source.numbers(&name, &texts), name, texts: Some(texts) }
    };
    Ok(Table {
        columns: header[..width].iter().enumerate().map(column).collect(),
        source: Some(Arc::new(source)),
        ..Table::default()
    })
}

impl Source {
    pub(super) fn select(&self, rows: &[usize]) -> Self {
        Self { lines: rows.iter().map(|&row| self.lines[row]).collect(), ..self.clone() }
    }

    pub(super) fn numbers(&self, name: &str, cells: &[String]) -> Result<Arc<[f64]>> {
        let stated = self.options.decimal_comma.map(|comma| if comma { Mark::Comma } else { Mark::Point });
        // Another column's mark does not make thousands of a column whose every cell could be a decimal.
        let groups_all = |mark: &Mark| {
            cells
                .iter()
                .all(|cell| numerals::is_missing(cell) || cell.contains(if *mark == Mark::Comma { '.' } else { ',' }))
        };
        let mark = stated
            .or_else(|| numerals::evident_mark(cells.iter()))
            .or(self.mark_of_file.filter(|mark| !groups_all(mark)));
        let number = |(cell, line): (&String, &usize)| {
            let place = || format!("{}, row {line}, column `{name}`", self.file);
            let is_missing_number =
                |value: f64| self.options.missing.as_ref().is_some_and(|missing| missing.parse() == Ok(value));
            match numerals::parse(cell, mark.unwrap_or(Mark::Point)) {
                _ if numerals::is_missing(cell) || self.options.missing.as_ref() == Some(cell) => Ok(f64::NAN),
                Some(_)
                    if mark.is_none()
                        && (cell.contains(',') || (cell.contains('.') && self.options.separator == Some(b';'))) =>
                {
                    fault!("{}: \"{cell}\" could be a decimal or a number of thousands", place())
                        .hint("say which with `decimal = \",\"` or `decimal = \".\"`")
                        .into()
                }
                Some(value) => Ok(if is_missing_number(value) { f64::NAN } else { value }),
                None => {
                    let shown: String = cell.chars().take(40).collect();
                    fault!("{}: \"{shown}\" is not a number", place())
                        .hint(format!("if it marks a missing value, read the file with `missing = \"{shown}\"`"))
                        .into()
                }
            }
        };
        cells.iter().zip(&self.lines).map(number).collect()
    }
}
