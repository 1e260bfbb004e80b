//! Finding the header among the first rows.

use super::Options;
use super::profile::Profile;
use super::remarks::{Remark, Remarks};
use super::row::{Row, is_phrase};
use super::units::is_units_row;
use crate::base::{Fault, Result, fault};
use std::collections::HashSet;

/// No more rows of words than this are weighed against each other.
const MOST_CANDIDATES: usize = 6;
/// Loggers write a row of units and one of statistics.
const MOST_UNITS_ROWS: usize = 2;
const YEARS: std::ops::RangeInclusive<u32> = 1800..=2200;
/// Starts the line that Campbell Scientific's loggers write above the header.
const LOGGER_TITLE: &str = "TOA5";

pub struct Header {
    /// `None` in a file without one.
    pub row: Option<Row>,
    /// One for each column; empty where it has none.
    pub names: Vec<String>,
}

/// Takes the titles, the header and the units off the front of `rows`.
pub fn take(rows: &mut Vec<Row>, file: &str, options: &Options, remarks: &mut Remarks) -> Result<Header> {
    if options.header == Some(0) {
        let width = rows.iter().filter(|row| !row.is_comment).map(Row::extent).max().unwrap_or(0);
        return Ok(Header { row: None, names: vec![String::new(); width] });
    }
    let position = match options.header {
        Some(line) => {
            rows.iter().position(|row| row.line == line).ok_or_else(|| fault!("{file} has nothing in row {line}"))?
        }
        None => Search { rows, profile: Profile::of(rows, options), file }.position()?,
    };
    for title in rows.drain(..position) {
        remarks.add(Remark::Title, title.line);
    }
    let row = rows.remove(0);
    let mut names = names_in(&row, options);
    take_units(rows, options, remarks);
    if options.row_names.unwrap_or_else(|| has_row_names(&row, names.len(), rows, options)) {
        names.insert(0, String::new());
        remarks.add(Remark::RowNames, row.line);
    }
    Ok(Header { row: Some(row), names })
}

fn take_units(rows: &mut Vec<Row>, options: &Options, remarks: &mut Remarks) {
    let profile = Profile::of(rows, options);
    // A comment may come between the header and the units.
    let start = rows.iter().take_while(|row| row.is_comment && options.units.is_none()).count();
    let under = &rows[start..];
    let count = match options.units {
        Some(stated) => stated.min(under.len()),
        None => under.iter().take(MOST_UNITS_ROWS).take_while(|row| is_units_row(row, &profile)).count(),
    };
    for row in rows.drain(start..start + count) {
        remarks.add(Remark::Units, row.line);
    }
}

fn names_in(row: &Row, options: &Options) -> Vec<String> {
    let mut names = row.cells[..row.extent()].to_vec();
    if row.is_comment {
        names[0] = names[0].trim_start_matches('#').trim_start().to_string();
        if names[0].is_empty() && options.separator == Some(b' ') {
            names.remove(0);
        }
    }
    names
}

/// R's `write.table` starts each row with a name of its own, and gives the header no cell for it.
fn has_row_names(header: &Row, width: usize, rows: &[Row], options: &Options) -> bool {
    let data: Vec<&Row> = rows.iter().filter(|row| !row.is_comment).collect();
    let is_one_longer = header.cells.len() == width
        && data.iter().all(|row| row.cells.len() == width + 1)
        && data.iter().any(|row| row.extent() > width);
    if !is_one_longer || options.is_workbook() {
        return false;
    }
    let names: HashSet<&str> = data.iter().map(|row| row.cell(0)).collect();
    let are_quoted = data.iter().all(|row| row.starts_quoted);
    // Between commas, `1,18,5` is as likely to hold a decimal comma.
    let count_rows =
        options.separator != Some(b',') && data.iter().enumerate().all(|(at, row)| row.cell(0).parse() == Ok(at + 1));
    names.len() == data.len() && (are_quoted || count_rows)
}

/// As in `site,2019,2020`.
fn names_years(row: &Row) -> bool {
    let numbers: Vec<&String> = row.cells.iter().filter(|cell| crate::io::numerals::is_number(cell)).collect();
    let is_year = |cell: &&String| cell.parse().is_ok_and(|year| YEARS.contains(&year));
    (2..row.cells.len()).contains(&numbers.len()) && numbers.iter().all(is_year) && numbers.is_sorted_by(|a, b| a < b)
}

struct Search<'a> {
    rows: &'a [Row],
    profile: Profile<'a>,
    file: &'a str,
}

impl Search<'_> {
    fn position(&self) -> Result<usize> {
        let last_data = self.rows.iter().rposition(|row| self.is_data(row)).unwrap_or(self.rows.len() - 1);
        let Some(first) = (0..=last_data).find(|&at| self.is_candidate(at)) else {
            return self.row_above_data();
        };
        // Rows of data above it would be lost as titles.
        if let Some(above) = self.rows[..first].last()
            && self.is_data(above)
            && self.is_wide(above)
            && self.rows[first].gap == 0
            && !above.label().ends_with([':', '='])
        {
            let is_headed = self.rows.iter().find(|row| !row.is_comment).is_some_and(|row| !self.is_data(row));
            let comment = self.row_above_data().ok().filter(|&at| self.rows[at].is_comment && !is_headed);
            return comment.ok_or_else(|| self.unclear(above, &self.rows[first]));
        }
        let header = self.past_titles(first)?;
        let Some(second) = self.second_header(header) else { return Ok(header) };
        // What is above it is a list of facts about the table if it is narrower, or written as "Station:".
        let is_fact = |row: &Row| row.extent() < self.rows[second].extent() || row.label().ends_with([':', '=']);
        if self.rows[header..second].iter().all(is_fact) {
            return Ok(second);
        }
        Err(self.unclear(&self.rows[header], &self.rows[second]))
    }

    /// Other names further down, after an empty row and directly over readings.
    fn second_header(&self, header: usize) -> Option<usize> {
        (header + 1..self.rows.len() - 1).find(|&at| {
            let row = &self.rows[at];
            let next = &self.rows[at + 1];
            let heads_readings = next.gap == 0 && (self.is_data(next) || is_units_row(next, &self.profile));
            let is_names = self.is_candidate(at) && self.has_distinct_names(row) && !is_units_row(row, &self.profile);
            row.gap > 0 && heads_readings && is_names && row.filled() > 1 && row.cells != self.rows[header].cells
        })
    }

    fn is_data(&self, row: &Row) -> bool {
        !row.is_comment && row.cell(0) != LOGGER_TITLE && self.profile.fit(row).readings > 0 && !self.is_names(row)
    }

    fn is_wide(&self, row: &Row) -> bool {
        // An index column may have no header.
        let filled = row.filled() + usize::from(row.cell(0).is_empty() && row.first_filled() == 1 && row.filled() > 1);
        filled >= self.profile.usual_filled || (filled > 2 && filled + 1 >= self.profile.usual_filled)
    }

    /// Whether it has words where the rows of data have readings.
    fn is_names(&self, row: &Row) -> bool {
        let fit = self.profile.fit(row);
        self.profile.measured_columns() == 0
            || fit.words > fit.readings
            || self.profile.has_stray_label(row)
            || names_years(row)
    }

    fn is_candidate(&self, at: usize) -> bool {
        let row = &self.rows[at];
        let is_over_row_names = self.rows.get(at + 1).is_some_and(|next| {
            next.starts_quoted && next.cells.len() == row.filled() + 1 && self.profile.fit(next).readings > 0
        });
        // Over an index column, and one other.
        let is_over_index = row.cells.len() == 2 && row.cell(0).is_empty() && !row.is_comment;
        let is_shaped = is_over_row_names || is_over_index || (self.is_wide(row) && self.is_names(row));
        is_shaped && !row.is_comment && row.cell(0) != LOGGER_TITLE && !self.is_data(row)
    }

    /// With no row that is clearly a header, it may be a comment, as NumPy writes it, or be narrower than the data.
    fn row_above_data(&self) -> Result<usize> {
        let data = self.rows.iter().position(|row| self.is_data(row)).unwrap_or(0);
        let first = self.rows.iter().position(|row| !row.is_comment).unwrap_or(0);
        if data > 0 && (data == first || !self.is_wide(&self.rows[data - 1])) {
            return Ok(data - 1);
        }
        let line = self.rows[data.saturating_sub(1).max(first)].line;
        fault!("{} has no header: row {line} looks like data", self.file)
            .hint(format!("give `header = 0` to number the columns, or `header = {line}` if that row does name them"))
            .into()
    }

    /// Of the rows of words that start at `first`, the last that has a title above it.
    fn past_titles(&self, first: usize) -> Result<usize> {
        let mut header = first;
        let mut doubt = None;
        for at in first + 1..self.rows.len().min(first + MOST_CANDIDATES) {
            let row = &self.rows[at];
            let above = &self.rows[at - 1];
            if self.is_data(row) || is_units_row(row, &self.profile) {
                return doubt.map_or(Ok(header), Err);
            }
            if !self.is_candidate(at) || !self.has_distinct_names(row) {
                continue;
            }
            let is_double_spaced = self.rows.get(at + 1).is_some_and(|next| next.gap > 0);
            let is_set_apart = row.gap > 0 && !is_double_spaced;
            let has_readings = self.profile.measured_columns() > 0;
            let is_wider = row.extent() > self.rows[header].extent() || row.filled() > self.rows[header].filled() + 1;
            if (above.is_prose && !row.is_prose) || (has_readings && (is_set_apart || is_wider)) {
                header = at;
                doubt = None;
            } else if at == header + 1 && above.cells.iter().any(|cell| is_phrase(cell)) {
                doubt = Some(self.unclear(above, row));
            }
        }
        Ok(header)
    }

    fn has_distinct_names(&self, row: &Row) -> bool {
        let names: HashSet<&String> = row.cells.iter().filter(|cell| !cell.is_empty()).collect();
        let fit = self.profile.fit(row);
        names.len() == row.filled() && fit.excuses == 0 && fit.words + 1 >= self.profile.measured_columns()
    }

    fn unclear(&self, upper: &Row, lower: &Row) -> Fault {
        fault!("{}: the header could be row {} or row {}", self.file, upper.line, lower.line)
            .hint(format!("say which, as in `header = {}`; `header = 0` says that there is none", lower.line))
    }
}
