//! Sorting, joining, and matrices from tables.

use super::super::evaluate::index;
use super::super::sheet::Sheet;
use super::{Call, Value, numbers};
use crate::base::text::counted;
use crate::base::{Result, fault};
use crate::graph::ids::whole;
use crate::io::table::{Column, Table, is_code};
use crate::lower::Quantity;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

/// The columns that an argument names.
pub fn named_columns<'a>(call: &Call, argument: &str, table: &'a Table) -> Result<Option<Vec<&'a Column>>> {
    call.with(argument, |names| {
        let names: Column = names.to()?;
        (0..names.count()).map(|at| table.column(&names.label(at))).collect()
    })
}

/// Numbers come before texts.
#[derive(PartialEq, PartialOrd)]
enum SortKey {
    Number(f64),
    Text(String),
}

/// `None` where a value is missing. Ids that are numbers sort as numbers, and texts whatever their case.
fn sort_key(column: &Column, row: usize) -> Option<SortKey> {
    if column.is_missing(row) {
        return None;
    }
    if let Ok(numbers) = &column.numbers {
        return Some(SortKey::Number(numbers[row]));
    }
    let label = column.label(row);
    let number = label.parse().ok().filter(|number: &f64| number.is_finite());
    Some(number.map_or_else(|| SortKey::Text(label.to_lowercase()), SortKey::Number))
}

/// Ties keep their order, and missing values come last.
fn sorted_rows(by: &[Column], count: usize, is_descending: bool) -> Result<Vec<usize>> {
    let mut rows: Vec<usize> = (0..count).collect();
    // The sort is stable, so the first column decides if it is sorted by last.
    for column in by.iter().rev() {
        if column.count() != count {
            return Err(fault!("`by` has {}, but there are {count} to sort", counted(column.count(), "value")));
        }
        column.require_clear_mark()?;
        let keys: Vec<Option<SortKey>> = (0..count).map(|row| sort_key(column, row)).collect();
        rows.sort_by(|&a, &b| match (&keys[a], &keys[b]) {
            (Some(a), Some(b)) if is_descending => b.partial_cmp(a).unwrap_or(Ordering::Equal),
            (Some(a), Some(b)) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
            (a, b) => a.is_none().cmp(&b.is_none()),
        });
    }
    Ok(rows)
}

pub fn sort(call: &mut Call) -> Result<Value> {
    let x: Value = call.get("x")?;
    let by: Option<Value> = call.optional("by")?;
    let is_descending = call.flag("descending")?;
    if let Value::Table(sheet) = &x {
        let keys = match by {
            Some(Value::Quantity(_)) => vec![call.get("by")?],
            // A column of the table, such as `T.site`, has a name; a list of headers has none.
            Some(Value::Texts(column)) if !column.name.is_empty() => vec![column],
            _ => call.required("by", named_columns(call, "by", &sheet.table))?.into_iter().cloned().collect(),
        };
        return Ok(Arc::new(sheet.select(&sorted_rows(&keys, sheet.table.rows(), is_descending)?)).into());
    }
    let key: Column = match (&x, by) {
        (Value::Points(_) | Value::Edges(_), _) | (_, Some(_)) => call.get("by")?,
        _ => x.to()?,
    };
    let rows = sorted_rows(&[key], numbers::count_of(&x)?, is_descending)?;
    let positions: Vec<f64> = rows.iter().map(|&row| (row + 1) as f64).collect();
    index(&x, &Quantity::vector(&positions))
}

/// The rows of a table by their cells in some columns. `None` stands for several rows.
struct Lookup {
    written: HashMap<Vec<String>, Option<usize>>,
    /// With numbers in one form, so that `2` in one file finds `2.0` in another.
    plain: HashMap<Vec<String>, Option<usize>>,
    are_codes: bool,
}

fn written_key(by: &[&Column], row: usize) -> Vec<String> {
    by.iter().map(|column| column.label(row)).collect()
}

fn plain_key(by: &[&Column], row: usize, are_codes: bool) -> Vec<String> {
    let plain = |column: &&Column| {
        if are_codes {
            return whole(&column.label(row)).into();
        }
        // Ids are text, also where they look like numbers.
        let cell = column.cell(row, |number| number.to_string());
        let number = cell.parse::<f64>().ok().filter(|_| cell.contains('.') && !is_code(whole(&cell)));
        number.map_or(cell, |number| number.to_string())
    };
    by.iter().map(plain).collect()
}

/// Whether the keys tell apart what is one number, as pipes `1.1` and `1.10` do.
fn are_codes(by: &[&Column], rows: usize) -> bool {
    let mut spellings = HashMap::new();
    (0..rows).any(|row| {
        let spelling = plain_key(by, row, true);
        spellings.insert(plain_key(by, row, false), spelling.clone()).is_some_and(|earlier| earlier != spelling)
    })
}

impl Lookup {
    fn new(by: &[&Column], rows: usize, are_codes: bool) -> Self {
        let mut lookup = Self { written: HashMap::new(), plain: HashMap::new(), are_codes };
        for row in (0..rows).filter(|&row| by.iter().all(|column| !column.is_missing(row))) {
            lookup.written.entry(written_key(by, row)).and_modify(|found| *found = None).or_insert(Some(row));
            lookup.plain.entry(plain_key(by, row, are_codes)).and_modify(|found| *found = None).or_insert(Some(row));
        }
        lookup
    }

    fn find(&self, by: &[&Column], row: usize) -> Result<Option<usize>> {
        let written = written_key(by, row);
        match self.written.get(&written).or_else(|| self.plain.get(&plain_key(by, row, self.are_codes))) {
            None => Ok(None),
            Some(Some(found)) => Ok(Some(*found)),
            Some(None) => fault!("the second table has several rows for \"{}\"", written.join("\", \""))
                .hint("put the table with repeats first, join by more columns, or `summarise` it")
                .into(),
        }
    }
}

pub fn join(call: &mut Call) -> Result<Value> {
    let left: Arc<Sheet> = call.get("table")?;
    let right: Arc<Sheet> = call.get("other")?;
    let left_keys = call.required("by", named_columns(call, "by", &left.table))?;
    let right_keys = match named_columns(call, "other_by", &right.table)? {
        Some(keys) => keys,
        None => call.required("by", named_columns(call, "by", &right.table))?,
    };
    if left_keys.len() != right_keys.len() {
        return Err(fault!("`by` and `other_by` must name as many columns"));
    }
    let are_codes = are_codes(&left_keys, left.table.rows()) || are_codes(&right_keys, right.table.rows());
    let lookup = Lookup::new(&right_keys, right.table.rows(), are_codes);
    let matches = (0..left.table.rows()).map(|row| lookup.find(&left_keys, row)).collect::<Result<Vec<_>>>()?;
    if let Some(first) = matches.iter().position(Option::is_none) {
        let example = written_key(&left_keys, first).join("\", \"");
        let unmatched = matches.iter().filter(|found| found.is_none()).count();
        if unmatched == matches.len() {
            return Err(fault!("no row has a match in the second table; the first is \"{example}\""));
        }
        let rows = counted(unmatched, "row");
        call.env.console.note(&format!("join: {rows} without a match, such as \"{example}\", got missing values"));
    }
    let mut joined = Sheet::clone(&left);
    // Its lines would be wrong for the added columns.
    joined.table.source = None;
    for column in right.table.columns.iter().filter(|column| right_keys.iter().all(|key| key.name != column.name)) {
        let mut added = column.select_or_missing(&matches);
        while joined.table.columns.iter().any(|earlier| earlier.name == added.name) {
            added.name += "_other";
        }
        joined.table.columns.push(added);
    }
    Ok(Arc::new(joined).into())
}

pub fn matrix(call: &mut Call) -> Result<Value> {
    let sheet: Arc<Sheet> = call.get("table")?;
    let named = named_columns(call, "columns", &sheet.table)?;
    let mut columns = Vec::new();
    for column in named.clone().unwrap_or_else(|| sheet.table.columns.iter().collect()) {
        let numbers = match column.numbers.clone() {
            Err(fault) if named.is_none() => return Err(fault.hint("name the columns of numbers as `columns`")),
            numbers => numbers?,
        };
        if let Some(row) = numbers.iter().position(|number| number.is_nan()) {
            return Err(fault!("a value is missing in entry {} of column `{}`", row + 1, column.name));
        }
        columns.push(numbers);
    }
    numbers::matrix([sheet.table.rows(), columns.len()], |row| Ok(columns.iter().map(|column| column[row]).collect()))
}
