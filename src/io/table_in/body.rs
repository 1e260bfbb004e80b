//! Gathering rows into columns, in one pass.

use super::closing::{self, Agreement};
use super::header::{self, Header};
use super::lines::Lines;
use super::profile::Profile;
use super::remarks::{Remark, Remarks};
use super::row::Row;
use super::{Options, Totals};
use crate::base::text::counted;
use crate::base::texts::Texts;
use crate::base::{Result, fault, interrupt, limits};
use std::collections::VecDeque;

/// The header is sought among so many rows, besides comments.
const FIRST_ROWS: usize = 200;
/// So many rows are held back, in case they turn out to be the footer.
const LAST_ROWS: usize = 50;
/// Fewer cells than this are added to short rows without question.
const FREE_PADDING: usize = 1_000_000;
/// Fewer rows than this may add up to the next by chance.
const FEWEST_ROWS_TO_SUM: usize = 3;

pub struct Body {
    pub header: Header,
    pub columns: Vec<Texts>,
    pub lines: Lines,
    pub remarks: Remarks,
}

pub fn gather(mut rows: impl Iterator<Item = Result<Row>>, file: &str, options: &Options) -> Result<Body> {
    let mut remarks = Remarks::default();
    let mut first = first_rows(&mut rows, options, &mut remarks)?;
    if first.is_empty() && options.header.is_none_or(|line| line == 0) {
        return Err(fault!("{file} is empty"));
    }
    let header = header::take(&mut first, file, options, &mut remarks)?;
    let columns = vec![Texts::default(); header.names.len()];
    let mut gatherer = Gatherer {
        profile: Profile::of(&first, options),
        has_total_labels: has_total_labels(&first, columns.len()),
        body: Body { header, columns, lines: Lines::default(), remarks },
        file,
        options,
        padding: 0,
    };
    let mut last = VecDeque::new();
    for row in first.into_iter().map(Ok).chain(rows) {
        interrupt::check()?;
        last.push_back(row?);
        if last.len() > options.footer.unwrap_or(0) + LAST_ROWS
            && let Some(row) = last.pop_front()
        {
            gatherer.add(&row)?;
        }
    }
    gatherer.finish(last.make_contiguous())?;
    if gatherer.body.lines.count() == 0 || gatherer.body.columns.is_empty() {
        return Err(fault!("{file} has a header but no rows"));
    }
    Ok(gatherer.body)
}

/// The rows among which the header is. What is certain to be above it is not kept.
fn first_rows(rows: impl Iterator<Item = Result<Row>>, options: &Options, remarks: &mut Remarks) -> Result<Vec<Row>> {
    let mut first: Vec<Row> = Vec::new();
    for row in rows {
        let row = row?;
        if row.is_rule() && first.len() <= 1 {
            continue;
        }
        if options.header.is_some_and(|header| row.line < header) {
            remarks.add(Remark::Title, row.line);
            continue;
        }
        // Only the last of the opening comments can be the header.
        if options.header.is_none() && row.is_comment && first.len() == 1 && first[0].is_comment {
            remarks.add(Remark::Title, first.remove(0).line);
        }
        first.push(row);
        if first.len() == FIRST_ROWS + options.units.unwrap_or(0) {
            break;
        }
    }
    Ok(first)
}

/// A label such as "mean" in one of the first two rows names a kind of reading, since there is nothing to sum up yet.
fn has_total_labels(first: &[Row], width: usize) -> bool {
    let is_labelled = |row: &Row| row.filled() == width && (closing::is_total(row) || closing::is_statistic(row));
    first.iter().take(2).any(is_labelled)
}

struct Gatherer<'a> {
    body: Body,
    profile: Profile<'a>,
    has_total_labels: bool,
    file: &'a str,
    options: &'a Options,
    /// How many cells have been added to short rows.
    padding: usize,
}

impl Gatherer<'_> {
    fn width(&self) -> usize {
        self.body.columns.len()
    }

    fn totals(&self) -> Option<Totals> {
        self.options.totals.or(self.has_total_labels.then_some(Totals::Keep))
    }

    /// `#3,18.5` is a row of data, unless the first column holds numbers.
    fn is_comment(&self, row: &Row) -> bool {
        let is_cut_short = row.cells.len() < self.width() && self.profile.fit(row).readings == 0;
        row.is_comment || row.is_rule() || (row.starts_with_hash() && (self.profile.is_measured(0) || is_cut_short))
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        self.add_gap(row);
        let is_header_again = self.profile.measured_columns() > 0
            && self.body.header.row.as_ref().is_some_and(|header| header.cells == row.cells);
        if is_header_again {
            self.body.remarks.add(Remark::RepeatedHeader, row.line);
            return Ok(());
        }
        if self.is_comment(row) {
            self.body.remarks.add(Remark::Comment, row.line);
            return Ok(());
        }
        if self.options.totals != Some(Totals::Keep) && closing::is_total(row) && self.profile.fit(row).readings > 0 {
            match self.totals() {
                None => return Err(closing::unclear_total(row, self.file)),
                Some(Totals::Keep) => self.body.remarks.add(Remark::KeptTotal, row.line),
                Some(Totals::Drop) => {
                    self.body.remarks.add(Remark::Total, row.line);
                    return Ok(());
                }
            }
        }
        if row.starts_with_hash() {
            self.body.remarks.add(Remark::KeptHash, row.line);
        }
        self.check_width(row)?;
        for (at, column) in self.body.columns.iter_mut().enumerate() {
            column.push(row.cell(at));
        }
        self.body.lines.push(row.line);
        Ok(())
    }

    /// With one column, an empty row is an empty cell, and the readings below it must keep their places.
    fn add_gap(&mut self, row: &Row) {
        let is_cell = self.width() == 1 && (self.body.header.row.is_some() || self.body.lines.count() > 0);
        for line in row.line - row.gap..row.line {
            if is_cell {
                self.body.columns[0].push("");
                self.body.lines.push(line);
            }
            self.body.remarks.add(if is_cell { Remark::EmptyAsMissing } else { Remark::Empty }, line);
        }
    }

    fn check_width(&mut self, row: &Row) -> Result<()> {
        let width = self.width();
        let lacking = width.saturating_sub(row.cells.len());
        self.padding += lacking;
        // Otherwise a small file could ask for any amount of memory.
        let is_mostly_padding = self.padding > FREE_PADDING && 2 * self.padding > width * self.body.lines.count();
        let hint = if row.extent() == width + 1 && self.body.lines.count() == 0 {
            "put a cell that holds the separator in double quotes; if each row starts with a name that the header \
             has no cell for, give `row_names = true`"
        } else if row.extent() > width {
            "put a cell that holds the separator in double quotes, and give each column a header; `header` names the \
             header's row, and `footer` counts rows at the end that are not data"
        } else if lacking > 0 && self.options.separator == Some(b' ') {
            "between spaces, nothing shows which cell is empty: write NA there"
        } else if is_mostly_padding && !self.options.is_workbook() {
            "most cells of the table are absent: complete the rows, or name the right row as `header`"
        } else {
            limits::within(self.padding as f64, limits::VECTOR_LENGTH, "empty cells")?;
            if lacking > 0 && !self.options.is_workbook() {
                self.body.remarks.add(Remark::Short, row.line);
            }
            return Ok(());
        };
        let cells = counted(row.cells.len(), "cell");
        let expected = match &self.body.header.row {
            Some(header) => format!("the header in row {} has {width}", header.line),
            None => format!("the first rows have {width}"),
        };
        fault!("{}, row {}, has {cells}, but {expected}", self.file, row.line).hint(hint).into()
    }

    /// Adds the last rows, but for those that close the table.
    fn finish(&mut self, last: &[Row]) -> Result<()> {
        let (last, stated_footer) = last.split_at(last.len().saturating_sub(self.options.footer.unwrap_or(0)));
        let closing_rows = last.iter().skip(1).rev().take_while(|row| self.may_close(row)).count();
        let (data, closing_rows) = last.split_at(last.len() - closing_rows);
        let mut summaries: Vec<&Row> = closing_rows.iter().filter(|row| self.is_summary(row)).collect();
        if let Some((final_row, others)) = data.split_last() {
            for row in others {
                self.add(row)?;
            }
            if self.is_unlabelled_total(final_row)? {
                self.body.remarks.add(Remark::Total, final_row.line);
            } else {
                self.add(final_row)?;
            }
        }
        if !self.are_totals(&summaries)? {
            for row in summaries.drain(..) {
                self.add(row)?;
            }
        }
        for row in closing_rows {
            if self.is_comment(row) {
                self.body.remarks.add(Remark::Comment, row.line);
            } else if !self.is_summary(row) {
                self.body.remarks.add(Remark::Footer, row.line);
            }
        }
        for row in summaries {
            self.body.remarks.add(Remark::Total, row.line);
        }
        for row in stated_footer {
            self.body.remarks.add(Remark::Footer, row.line);
        }
        Ok(())
    }

    fn is_summary(&self, row: &Row) -> bool {
        let is_labelled = closing::is_total(row) || closing::is_statistic(row);
        is_labelled
            && self.totals() != Some(Totals::Keep)
            && !self.is_comment(row)
            && self.profile.fit(row).readings > 0
    }

    fn may_close(&self, row: &Row) -> bool {
        let is_footer = self.options.footer.is_none() && closing::is_footer(row, self.width(), &self.profile);
        is_footer || self.is_comment(row) || self.is_summary(row)
    }

    /// Whether the labelled rows at the end sum up the rest. It is an error if their numbers leave that open.
    fn are_totals(&self, rows: &[&Row]) -> Result<bool> {
        let is_confirmed = |row: &&Row| closing::is_total(row) && Agreement::of(row, &self.body.columns).is_some();
        if self.totals() == Some(Totals::Drop) || rows.iter().any(is_confirmed) {
            return Ok(true);
        }
        match rows {
            [] => Ok(false),
            [row] if closing::is_statistic(row) && !self.profile.has_stray_label(row) => Ok(false),
            [row, ..] => Err(closing::unclear_total(row, self.file)),
        }
    }

    /// Whether the last row is a total by its numbers, under a label that is not known or under none.
    fn is_unlabelled_total(&self, row: &Row) -> Result<bool> {
        if self.totals() == Some(Totals::Keep) || self.width() == 1 {
            return Ok(false);
        }
        let lacks_label = row.cell(0).is_empty() && self.body.columns[0].iter().all(|cell| !cell.is_empty());
        let is_odd = lacks_label || self.profile.has_stray_label(row) || closing::mentions_total(row);
        let has_label = self.profile.is_word(row.label()) && self.body.lines.count() >= FEWEST_ROWS_TO_SUM;
        if !is_odd && !has_label {
            return Ok(false);
        }
        let agreement = Agreement::of(row, &self.body.columns);
        let is_suspect =
            if is_odd { agreement.is_complete() } else { agreement.sums > 1 && agreement.sums == agreement.numbers };
        if is_suspect && self.totals().is_none() {
            return Err(closing::unclear_total(row, self.file));
        }
        Ok(is_suspect)
    }
}
