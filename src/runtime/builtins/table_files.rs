//! `read_table`: its arguments, and the reader that a file goes to.

use super::{Call, Value};
use crate::base::{Result, fault, limits};
use crate::io::gis;
use crate::io::table::Column;
use crate::io::table_in::workbook::{self, Choice};
use crate::io::table_in::{self, Mark, Options, Totals};
use std::sync::Arc;

const MOST_UNITS_ROWS: usize = 100;

pub fn read_table(call: &mut Call) -> Result<Value> {
    let options = options(call)?;
    let path = call.path()?;
    let file = path.display().to_string();
    let layer = call.text("layer")?;
    if let Some(source) = call.env.find_layer(&path, layer.as_deref())? {
        let points = gis::points::read(&source)?;
        if let Some(system) = points.system {
            call.env.console.note(&format!("{}: x and y are in {system}", source.name));
        }
        return Ok(points.table.into());
    }
    let sheet = match call.optional("sheet")? {
        None => None,
        Some(Value::Text(name)) => Some(Choice::Name(name.to_string())),
        Some(_) => Some(Choice::Position(call.count("sheet", 1, limits::SHEET_ROWS)?)),
    };
    let table = match workbook::format(&path)? {
        Some(format) => workbook::parse(&call.env.read_bytes(&path)?, format, sheet, &file, options)?,
        None if sheet.is_some() => return Err(fault!("{file} has no sheets: it is not an .xlsx or .ods workbook")),
        None => table_in::parse(call.read_text(&path)?, &file, options)?,
    };
    if let Some(note) = table.source.as_ref().and_then(|source| source.note.as_ref()) {
        call.env.console.note(note);
    }
    Ok(table.into())
}

fn options(call: &Call) -> Result<Options> {
    let separator = call.with("separator", |separator| match separator.to::<Arc<str>>()?.as_bytes() {
        b"\\t" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => Err(fault!("a separator is one character, or \"\\t\"")),
    })?;
    let decimal = call.with("decimal", |mark| match &*mark.to::<Arc<str>>()? {
        "." => Ok(Mark::Point),
        "," => Ok(Mark::Comma),
        "both" => Ok(Mark::Both),
        other => Err(fault!("`decimal` cannot be \"{other}\"")),
    })?;
    let totals = call.with("totals", |totals| match &*totals.to::<Arc<str>>()? {
        "keep" => Ok(Totals::Keep),
        "drop" => Ok(Totals::Drop),
        other => Err(fault!("`totals` cannot be \"{other}\"")),
    })?;
    let mut missing = Vec::new();
    if let Some(markers) = call.optional::<Column>("missing")? {
        missing.extend((0..markers.count()).map(|at| markers.label(at)));
    }
    Ok(Options {
        separator,
        decimal,
        missing,
        header: call.count_if("header", 0, limits::SHEET_ROWS)?,
        units: call.count_if("units", 0, MOST_UNITS_ROWS)?,
        footer: call.count_if("footer", 0, limits::SHEET_ROWS)?,
        totals,
        row_names: call.optional::<f64>("row_names")?.map(|truth| truth != 0.0),
    })
}
