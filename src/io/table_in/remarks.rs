//! What the reader passed over or filled in, as one line.

use crate::base::text::{counted, grouped};
use std::collections::BTreeMap;

const MOST_LINES_LISTED: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    Title,
    Units,
    Comment,
    Empty,
    RepeatedHeader,
    Total,
    Footer,
    Short,
    EmptyAsMissing,
    KeptTotal,
    KeptHash,
    RowNames,
    RepeatedNames,
}

#[derive(Default)]
struct Occurrences {
    count: usize,
    first_lines: Vec<usize>,
}

#[derive(Default)]
pub struct Remarks(BTreeMap<Remark, Occurrences>);

impl Remarks {
    pub fn add(&mut self, remark: Remark, line: usize) {
        let occurrences = self.0.entry(remark).or_default();
        occurrences.count += 1;
        if occurrences.first_lines.len() < MOST_LINES_LISTED {
            occurrences.first_lines.push(line);
        }
    }

    pub fn sentence(&self) -> Option<String> {
        let parts: Vec<String> = self.0.iter().map(|(&remark, occurrences)| occurrences.describe(remark)).collect();
        if parts.is_empty() { None } else { Some(parts.join("; ")) }
    }
}

impl Occurrences {
    fn describe(&self, remark: Remark) -> String {
        let rows = self.rows();
        match remark {
            Remark::Title => format!("{} above the header passed over", counted(self.count, "row")),
            Remark::Units => format!("units in {rows} passed over"),
            Remark::Comment => format!("comment in {rows} passed over"),
            Remark::Empty => format!("empty {rows} passed over"),
            Remark::RepeatedHeader => format!("header again in {rows} passed over"),
            Remark::Total => format!("totals or means in {rows} passed over"),
            Remark::Footer => format!("footer in {rows} passed over"),
            Remark::Short => format!("short {rows} filled with missing values"),
            Remark::EmptyAsMissing => format!("empty {rows} read as missing"),
            Remark::KeptTotal => format!("{rows} read as data, though labelled like totals or means"),
            Remark::KeptHash => format!("{rows} read as data, though starting with #"),
            Remark::RowNames => "row names read as `column_1`".into(),
            Remark::RepeatedNames => "columns of one name numbered `_1`, `_2` and so on".into(),
        }
    }

    /// "row 3", or "rows 3, 5, 8 and 2 more".
    fn rows(&self) -> String {
        let lines: Vec<String> = self.first_lines.iter().map(usize::to_string).collect();
        let listed = lines.join(", ");
        match self.count - lines.len() {
            0 if self.count == 1 => format!("row {listed}"),
            0 => format!("rows {listed}"),
            more => format!("rows {listed} and {} more", grouped(more)),
        }
    }
}
