//! One row of a file, before anything is known of the table.

use crate::io::numerals;

/// A cell with more words than this is a phrase.
const MOST_WORDS_OF_A_NAME: usize = 2;

#[derive(Clone, Default)]
pub struct Row {
    pub line: usize,
    /// How many empty rows are directly above it.
    pub gap: usize,
    /// Trimmed, and at least one.
    pub cells: Vec<String>,
    pub starts_quoted: bool,
    /// A space follows each separator, as in a sentence.
    pub is_prose: bool,
    /// It starts with `# `, or is one cell that starts with `#`.
    pub is_comment: bool,
}

pub fn is_phrase(cell: &str) -> bool {
    cell.split_whitespace().nth(MOST_WORDS_OF_A_NAME).is_some()
}

/// What a spreadsheet shows for a formula that failed, such as `#DIV/0!`.
fn is_formula_error(cell: &str) -> bool {
    cell.ends_with(['!', '?']) && !cell.contains(|character: char| character.is_lowercase() || character == ' ')
}

impl Row {
    pub fn new(line: usize, gap: usize, cells: Vec<String>) -> Self {
        let mut row = Self { line, gap, cells, ..Self::default() };
        if row.starts_with_hash() {
            let rest = &row.cell(0)[1..];
            let is_alone = row.filled() == 1 && !rest.starts_with(|character: char| character.is_ascii_digit());
            row.is_comment = is_alone || rest.starts_with([' ', '\t', '#']);
        }
        row
    }

    pub fn starts_with_hash(&self) -> bool {
        let first = self.cell(0);
        first.starts_with('#') && !numerals::is_missing(first) && !is_formula_error(first)
    }

    /// Empty past the row's end.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// The number of cells up to the last that is filled.
    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn first_filled(&self) -> usize {
        self.cells.iter().position(|cell| !cell.is_empty()).unwrap_or(0)
    }

    /// The first cell that is filled.
    pub fn label(&self) -> &str {
        self.cell(self.first_filled())
    }

    /// A line drawn with dashes, or a Markdown fence. Single dashes are missing values.
    pub fn is_rule(&self) -> bool {
        let is_drawn = |cell: &String| cell.chars().all(|character| "-=+:` ".contains(character));
        self.cells.iter().all(is_drawn) && self.cells.iter().any(|cell| cell.len() > 2)
    }
}
