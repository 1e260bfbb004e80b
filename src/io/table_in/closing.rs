//! Rows that are about the data and not part of it: totals, means and footers.

use super::profile::Profile;
use super::row::{Row, is_phrase};
use crate::base::Fault;
use crate::base::texts::Texts;
use crate::io::numerals::{self, Mark};
use crate::io::table::folded;

/// As `folded` spells them.
const TOTALS: &str = "total totals subtotal grandtotal sum sums mean means average averages avg meanvalue \
    summe gesamt insgesamt gesamtergebnis zwischensumme mittel mittelwert durchschnitt \
    somme moyenne totalgeneral suma promedio totale somma totaal gemiddelde summa σ";
/// Also the names of people and places, so one alone shows nothing.
const STATISTICS: &str = "min max minimum maximum median sd std stdev stddev standarddeviation variance count n";
/// No label in those lists is written with more bytes.
const LONGEST_LABEL: usize = 24;

fn is_listed(list: &str, label: &str) -> bool {
    // Most labels are numbers or dates, and are turned away before the list is searched.
    if label.len() > LONGEST_LABEL || label.contains(|character: char| character.is_ascii_digit()) {
        return false;
    }
    let label = folded(label);
    list.split(' ').any(|word| word == label)
}

pub fn is_total(row: &Row) -> bool {
    row.filled() > 1 && is_listed(TOTALS, row.label())
}

pub fn is_statistic(row: &Row) -> bool {
    row.filled() > 1 && is_listed(STATISTICS, row.label())
}

/// As in "Total of all sites", but also "Total nitrogen".
pub fn mentions_total(row: &Row) -> bool {
    row.cells.iter().any(|cell| cell.split_whitespace().any(|word| is_listed(TOTALS, word)))
}

/// Whether a row at the end of a table of this width is a remark.
pub fn is_footer(row: &Row, width: usize, profile: &Profile) -> bool {
    let label = row.label();
    let is_caption = label.ends_with(':') || label.contains(": ");
    if width == 1 {
        // A word under numbers may be a reading that failed.
        return profile.has_stray_label(row) && (is_caption || (row.gap > 0 && is_phrase(label)));
    }
    let fit = profile.fit(row);
    if fit.readings > 0 || fit.excuses > 0 {
        return label.ends_with(':') && profile.has_stray_label(row);
    }
    let is_sentence = (is_caption || is_phrase(label)) && !profile.has_phrases;
    let is_sparse = row.filled() == 1 || row.is_prose;
    if profile.measured_columns() == 0 {
        return is_sparse && row.gap > 0 && is_sentence;
    }
    // A total whose formulas were saved without their results has only its label.
    let is_bare_total = is_listed(TOTALS, label);
    profile.has_stray_label(row) || (is_sparse && (is_sentence || is_bare_total || row.gap > 0))
}

/// In how many columns a row holds the sum or the mean of what is above it.
#[derive(Default)]
pub struct Agreement {
    pub numbers: usize,
    pub sums: usize,
    pub means: usize,
}

impl Agreement {
    pub fn of(row: &Row, columns: &[Texts]) -> Self {
        let mut agreement = Self::default();
        for (cell, column) in row.cells.iter().zip(columns) {
            let Some(stated) = numerals::parse(cell, Mark::Both) else { continue };
            let mut sum = 0.0;
            let mut count = 0.0;
            for value in column.iter().filter_map(|cell| numerals::parse(cell, Mark::Both)) {
                sum += value;
                count += 1.0;
            }
            let decimals = cell.rfind(['.', ',']).map_or(0, |mark| cell.len() - mark - 1);
            let rounding = 0.5 * 0.1_f64.powi(decimals as i32) + 1e-9 * stated.abs();
            agreement.numbers += 1;
            agreement.sums += usize::from(count > 1.0 && sum != 0.0 && (sum - stated).abs() <= rounding);
            agreement.means += usize::from(count > 1.0 && (sum / count - stated).abs() <= rounding);
        }
        agreement
    }

    pub fn is_some(&self) -> bool {
        self.sums + self.means > 0
    }

    pub fn is_complete(&self) -> bool {
        self.numbers > 0 && self.sums.max(self.means) == self.numbers
    }
}

pub fn unclear_total(row: &Row, file: &str) -> Fault {
    let label = super::source::excerpt(row.label());
    Fault::new(format!("{file}, row {} (\"{label}\") may hold a total or a mean, not a reading", row.line))
        .hint("say which with `totals = \"drop\"` or `totals = \"keep\"`")
}
