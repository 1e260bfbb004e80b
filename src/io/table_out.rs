//! Tables as CSV, JSON, Markdown and LaTeX. Text stays text in each.

use super::table::{Column, Table, distinct_names, is_code};
use crate::base::text;
use serde_json::{Map, Value};
use std::io::{Result, Write};

/// Every digit, in the shorter of plain and exponent form.
pub fn exact(value: f64) -> String {
    if value == 0.0 || (1e-5..1e16).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

/// A spreadsheet takes a cell that starts with one of these for a formula; an apostrophe makes it text.
fn inert(text: String) -> String {
    if text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err() {
        format!("'{text}")
    } else {
        text
    }
}

pub fn csv(table: &Table, out: &mut dyn Write) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(table.columns.iter().map(|column| inert(column.name.clone())))?;
    for row in 0..table.rows() {
        // A number that was read keeps its spelling, since the site 1.10 is not the site 1.1.
        let number = |column: &Column, value: f64| {
            column
                .texts
                .as_ref()
                .map(|texts| &texts[row])
                .filter(|text| text.parse() == Ok(value))
                .map_or_else(|| exact(value), str::to_string)
        };
        writer
            .write_record(table.columns.iter().map(|column| inert(column.cell(row, |value| number(column, value)))))?;
    }
    writer.flush()
}

/// Whole numbers without a fraction; null for what JSON cannot hold.
pub fn json_number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 1e15 { (value as i64).into() } else { value.into() }
}

pub fn json_cells(column: &Column) -> Vec<Value> {
    match &column.numbers {
        Ok(numbers) if !column.texts.iter().flat_map(|texts| texts.iter()).any(is_code) => {
            numbers.iter().copied().map(json_number).collect()
        }
        _ => (0..column.count()).map(|row| column.label(row).into()).collect(),
    }
}

/// An array for each column. An object cannot hold a name twice, so repeated names are numbered.
pub fn json(table: &Table) -> Value {
    let names: Vec<String> = table.columns.iter().map(|column| column.name.clone()).collect();
    let mut object = Map::new();
    for (name, column) in distinct_names(&names).into_iter().zip(&table.columns) {
        object.insert(name, json_cells(column).into());
    }
    object.into()
}

/// The header and then each of `rows`, as people read them: `NAME_mean` and `NAME_sd` become "mean ± sd".
pub fn cells(table: &Table, rows: impl Iterator<Item = usize> + Clone) -> Vec<Vec<String>> {
    let (mut lines, mut columns) = (vec![Vec::new(); rows.clone().count() + 1], table.columns.iter().peekable());
    while let Some(column) = columns.next() {
        let stem = column.name.strip_suffix("_mean").filter(|_| table.is_summary);
        let spread = columns.next_if(|next| stem.is_some() && next.name.strip_suffix("_sd") == stem);
        lines[0].push(stem.filter(|_| spread.is_some()).unwrap_or(&column.name).to_string());
        for (line, row) in lines[1..].iter_mut().zip(rows.clone()) {
            line.push(
                match spread.map(|spread| spread.cell(row, |sd| text::digits(sd, 2))).filter(|sd| !sd.is_empty()) {
                    Some(sd) => format!("{} ± {sd}", column.cell(row, |mean| text::digits(mean, 3))),
                    None => column.cell(row, text::number),
                },
            );
        }
    }
    lines
}

/// Whether each of the columns that `cells` gives is set flush right.
fn are_numbers(table: &Table) -> impl Iterator<Item = bool> {
    table.columns.iter().map(|column| column.numbers.is_ok()).take(cells(table, 0..0)[0].len())
}

fn escaped_rows(table: &Table, escape: impl Fn(char) -> String) -> Vec<Vec<String>> {
    let cell = |cell: &String| {
        cell.chars().map(|character| if character.is_control() { " ".into() } else { escape(character) }).collect()
    };
    cells(table, 0..table.rows()).iter().map(|row| row.iter().map(cell).collect()).collect()
}

pub fn markdown(table: &Table, out: &mut dyn Write) -> Result<()> {
    let mut rows = escaped_rows(table, |character| {
        if "\\`*_[]<>|&~$!#".contains(character) { format!("\\{character}") } else { character.into() }
    });
    rows.insert(1, are_numbers(table).map(|right| if right { "---:" } else { "---" }.into()).collect());
    rows.iter().try_for_each(|row| writeln!(out, "| {} |", row.join(" | ")))
}

pub fn latex(table: &Table, out: &mut dyn Write) -> Result<()> {
    let rows = escaped_rows(table, |character| match character {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{character}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '±' => "$\\pm$".into(),
        '<' | '>' | '|' => format!("${character}$"),
        '[' | '*' => format!("{{{character}}}"),
        _ => character.into(),
    });
    let alignment: String = are_numbers(table).map(|right| if right { 'r' } else { 'l' }).collect();
    writeln!(out, "\\begin{{tabular}}{{{alignment}}}\n\\hline")?;
    for (at, row) in rows.iter().enumerate() {
        writeln!(out, "{} \\\\{}", row.join(" & "), if at == 0 { "\n\\hline" } else { "" })?;
    }
    writeln!(out, "\\hline\n\\end{{tabular}}")
}
