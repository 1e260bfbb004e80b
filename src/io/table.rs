//! Named columns of equal length.

use crate::base::texts::Texts;
use crate::base::{Fault, Result, fault};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

#[derive(Clone)]
pub struct Column {
    pub name: String,
    /// NaN where a value is missing. For a column of text, why it is not numbers.
    pub numbers: Result<Arc<[f64]>, Fault>,
    /// The cells as they were written, unless the numbers tell that.
    pub texts: Option<Arc<Texts>>,
}

/// Digits that a number would not keep, as in the gauge 01646500.
pub fn is_code(cell: &str) -> bool {
    (cell.len() > 15 || (cell.len() > 1 && cell.starts_with('0'))) && cell.bytes().all(|byte| byte.is_ascii_digit())
}

impl Column {
    pub fn of_numbers(name: &str, numbers: impl Into<Arc<[f64]>>) -> Self {
        Self { name: name.into(), numbers: Ok(numbers.into()), texts: None }
    }

    pub fn of_texts(name: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let texts = Arc::new(texts.into_iter().collect());
        Self { name: name.into(), numbers: Err(fault!("`{name}` holds text, not numbers")), texts: Some(texts) }
    }

    pub fn count(&self) -> usize {
        self.numbers
            .as_ref()
            .map_or_else(|_| self.texts.as_ref().map_or(0, |texts| texts.count()), |numbers| numbers.len())
    }

    /// Empty where a value is missing.
    pub fn cell(&self, row: usize, number: impl Fn(f64) -> String) -> String {
        match (&self.numbers, &self.texts) {
            (_, Some(texts)) if is_code(&texts[row]) => texts[row].to_string(),
            (Ok(numbers), _) if !numbers[row].is_nan() => number(numbers[row]),
            (Err(_), Some(texts)) => texts[row].to_string(),
            _ => String::new(),
        }
    }

    /// A cell as an identifier: as written, so that "007" stays itself.
    pub fn label(&self, row: usize) -> String {
        self.texts.as_ref().map_or_else(|| self.cell(row, |number| number.to_string()), |texts| texts[row].to_string())
    }

    pub fn is_missing(&self, row: usize) -> bool {
        match (&self.numbers, &self.texts) {
            (Ok(numbers), _) => numbers[row].is_nan(),
            (Err(_), texts) => texts.as_ref().is_none_or(|texts| super::numerals::is_missing(&texts[row])),
        }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        self.select_or_missing(&rows.iter().copied().map(Some).collect::<Vec<_>>())
    }

    /// With a missing value for each `None`.
    pub fn select_or_missing(&self, rows: &[Option<usize>]) -> Self {
        let pick_numbers =
            |numbers: Arc<[f64]>| rows.iter().map(|row| row.map_or(f64::NAN, |row| numbers[row])).collect();
        let pick_texts =
            |texts: &Arc<Texts>| Arc::new(rows.iter().map(|row| row.map_or("", |row| &texts[row])).collect());
        Self {
            name: self.name.clone(),
            numbers: self.numbers.clone().map(pick_numbers),
            texts: self.texts.as_ref().map(pick_texts),
        }
    }
}

#[derive(Clone, Default)]
pub struct Table {
    pub columns: Vec<Column>,
    pub source: Option<Arc<super::table_in::Source>>,
    /// How many of the first columns are a study's variables.
    pub keys: usize,
    /// Its columns come in pairs of a mean and an sd.
    pub is_summary: bool,
}

/// Letter case, and whatever is not a letter or a digit, do not tell headers apart.
pub fn folded(name: &str) -> String {
    use unicode_normalization::UnicodeNormalization;
    name.nfkd().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A header as it can be written after a dot.
pub fn identifier(name: &str) -> String {
    name.split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

/// The names, with those that are repeated numbered: `temp_1`, `temp_2`.
pub fn distinct_names(names: &[String]) -> Vec<String> {
    let mut taken = HashSet::new();
    let mut last_numbers = HashMap::new();
    for name in names {
        if !taken.insert(name.clone()) {
            last_numbers.insert(name, 0);
        }
    }
    let mut distinct = names.to_vec();
    for (name, numbered) in names.iter().zip(&mut distinct) {
        let Some(number) = last_numbers.get_mut(name) else { continue };
        while !taken.insert(numbered.clone()) {
            *number += 1;
            *numbered = format!("{name}_{number}");
        }
    }
    distinct
}

impl Table {
    pub fn new(columns: Vec<Column>) -> Self {
        Self { columns, ..Self::default() }
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, Column::count)
    }

    /// By its exact header, or else by its letters and digits, with or without a unit in brackets.
    pub fn column(&self, name: &str) -> Result<&Column> {
        let without_unit = |header: &str| folded(header.split(['(', '[']).next().unwrap_or(header));
        let tests: [&dyn Fn(&str) -> bool; 3] =
            [&|header| header == name, &|header| folded(header) == folded(name), &|header| {
                without_unit(header) == folded(name)
            }];
        for test in tests {
            match self.columns.iter().filter(|column| test(&column.name)).collect::<Vec<_>>()[..] {
                [] => {}
                [column] => return Ok(column),
                [a, b, ..] => {
                    return Err(fault!("`{name}` could be column \"{}\" or column \"{}\"", a.name, b.name)
                        .hint("rename one, or use `column(T, \"exact header\")`"));
                }
            }
        }
        let table = self.source.as_ref().map_or("the table", |source| &source.file);
        let missing = fault!("{table} has no column `{name}`")
            .suggest(name, self.columns.iter().map(|column| identifier(&column.name)));
        let advice = missing.hint.clone().filter(|hint| self.source.is_some() && !hint.starts_with("did you"));
        Err(advice.map_or(missing.clone(), |hint| {
            missing.hint(format!("{hint}. If the header is another row, give its number as `header`"))
        }))
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let source = self.source.as_ref().map(|source| Arc::new(source.select(rows)));
        let mut columns: Vec<Column> = self.columns.iter().map(|column| column.select(rows)).collect();
        // The cell that kept a column from being numbers may be gone now.
        for column in columns.iter_mut().filter(|column| column.numbers.is_err()) {
            if let (Some(source), Some(texts)) = (&source, &column.texts) {
                column.numbers = source.numbers(&column.name, texts);
            }
        }
        Self { columns, source, ..*self }
    }

    /// The rows of each combination of labels in `columns`, in order of first appearance.
    pub fn groups(&self, columns: &[&Column]) -> Vec<Vec<usize>> {
        let (mut groups, mut index) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for row in 0..self.rows() {
            let at = *index
                .entry(columns.iter().map(|column| column.cell(row, |_| column.label(row))).collect::<Vec<_>>())
                .or_insert(groups.len());
            groups.resize(groups.len().max(at + 1), Vec::new());
            groups[at].push(row);
        }
        groups
    }
}
