//! What each column holds, by the first rows. Headers, units and footers are the rows that do not fit it.

use super::Options;
use super::row::{Row, is_phrase};
use crate::io::{moments, numerals};

/// What people write where a reading failed. It is not read as missing unless they say so, but it names no column.
const EXCUSES: [&str; 11] = ["n.d.", "nd", "n.a.", "n.n.", "k.a.", "bdl", "none", "missing", "error", "inf", "-inf"];

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Number,
    Moment,
    Word,
    /// A missing value, or a remark in the place of a reading, such as `<0.1`.
    Nothing,
}

/// How the cells of a row fit the columns of numbers and dates.
#[derive(Default)]
pub struct Fit {
    pub readings: usize,
    pub words: usize,
    /// Neither, yet not empty.
    pub excuses: usize,
}

pub struct Profile<'a> {
    options: &'a Options,
    columns: Vec<Content>,
    /// How many cells a row of data usually fills.
    pub usual_filled: usize,
    /// Whether rows of data start with phrases, as footers do.
    pub has_phrases: bool,
}

#[derive(Clone, Default)]
struct Tally {
    numbers: usize,
    moments: usize,
    words: usize,
}

impl<'a> Profile<'a> {
    pub fn of(rows: &[Row], options: &'a Options) -> Self {
        let mut profile = Self { options, columns: Vec::new(), usual_filled: 1, has_phrases: false };
        let mut data: Vec<&Row> = rows.iter().filter(|row| !row.is_comment).collect();
        let widest = data.iter().map(|row| row.filled()).max().unwrap_or(1);
        let is_reading = |cell: &String| matches!(profile.content(cell), Content::Number | Content::Moment);
        if data.iter().any(|row| row.cells.iter().any(is_reading)) {
            data.retain(|row| row.cells.iter().any(is_reading));
        }
        let mut tallies = vec![Tally::default(); data.iter().map(|row| row.cells.len()).max().unwrap_or(0)];
        for row in &data {
            for (cell, tally) in row.cells.iter().zip(&mut tallies) {
                match profile.content(cell) {
                    Content::Number => tally.numbers += 1,
                    Content::Moment => tally.moments += 1,
                    Content::Word => tally.words += 1,
                    Content::Nothing => {}
                }
            }
        }
        for tally in tallies {
            profile.columns.push(if tally.numbers >= tally.moments.max(tally.words).max(1) {
                Content::Number
            } else if tally.moments >= tally.words.max(1) {
                Content::Moment
            } else {
                Content::Word
            });
        }
        let mut filled: Vec<usize> = data.iter().map(|row| row.filled()).collect();
        filled.sort_unstable();
        profile.usual_filled = filled.get(filled.len() / 2).map_or(1, |&median| median.max(widest.min(2)));
        profile.has_phrases = 2 * data.iter().filter(|row| is_phrase(row.label())).count() >= data.len();
        profile
    }

    fn content(&self, cell: &str) -> Content {
        if self.options.is_missing(cell) {
            return Content::Nothing;
        }
        if numerals::is_number(cell) {
            return Content::Number;
        }
        if moments::is_moment(cell) {
            return Content::Moment;
        }
        let is_excuse = cell.starts_with(['<', '>']) || EXCUSES.iter().any(|word| cell.eq_ignore_ascii_case(word));
        if is_excuse || !cell.contains(|character: char| character.is_alphabetic() || "%‰°#".contains(character)) {
            return Content::Nothing;
        }
        Content::Word
    }

    /// Whether a column holds numbers or dates.
    pub fn is_measured(&self, column: usize) -> bool {
        self.columns.get(column).is_some_and(|&content| content != Content::Word)
    }

    pub fn measured_columns(&self) -> usize {
        self.columns.iter().filter(|&&content| content != Content::Word).count()
    }

    pub fn is_word(&self, cell: &str) -> bool {
        self.content(cell) == Content::Word
    }

    /// Whether the row starts with a word in a column of numbers or dates.
    pub fn has_stray_label(&self, row: &Row) -> bool {
        self.is_measured(row.first_filled()) && self.is_word(row.label())
    }

    pub fn fit(&self, row: &Row) -> Fit {
        let mut fit = Fit::default();
        for (cell, &column) in row.cells.iter().zip(&self.columns) {
            if column == Content::Word || cell.is_empty() {
                continue;
            }
            match self.content(cell) {
                content if content == column => fit.readings += 1,
                Content::Nothing => fit.excuses += 1,
                _ => fit.words += 1,
            }
        }
        fit
    }
}
