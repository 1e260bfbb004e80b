//! The rows of a sheet of an .xlsx or .ods workbook.

use super::row::Row;
use super::{Options, body, source};
use crate::base::{Fault, Result, fault, limits};
use crate::io::table::Table;
use crate::io::{numerals, table_out};
use calamine::{Data, ExcelDateTime, Ods, Reader, SheetType, SheetVisible, Sheets, Xlsx};
use std::io::Cursor;
use std::path::Path;

const SECONDS_IN_A_DAY: f64 = 86_400.0;

#[derive(Clone, Copy)]
pub enum Format {
    Xlsx,
    Ods,
}

pub enum Choice {
    Name(String),
    /// From 1.
    Position(usize),
}

type Book<'a> = Sheets<Cursor<&'a [u8]>>;

/// A cell that is filled. Its row and column count from 0.
struct Cell {
    row: usize,
    column: usize,
    text: String,
}

type Cells<'a> = Box<dyn Iterator<Item = Result<Cell>> + 'a>;

/// `None` for what is taken as text.
pub fn format(path: &Path) -> Result<Option<Format>> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match extension.as_str() {
        "xlsx" | "xlsm" => Ok(Some(Format::Xlsx)),
        "ods" => Ok(Some(Format::Ods)),
        "xls" | "xlsb" => fault!("Kirch does not read .{extension} workbooks").hint("save it as .xlsx").into(),
        _ => Ok(None),
    }
}

pub fn parse(bytes: &[u8], format: Format, sheet: Option<Choice>, file: &str, options: Options) -> Result<Table> {
    let mut book = match format {
        Format::Xlsx => Sheets::Xlsx(Xlsx::new(Cursor::new(bytes)).map_err(|error| damaged(file, error))?),
        Format::Ods => Sheets::Ods(Ods::new(Cursor::new(bytes)).map_err(|error| damaged(file, error))?),
    };
    let name = match sheet {
        Some(choice) => chosen_sheet(&book, choice, file)?,
        None => only_sheet(&mut book, file)?,
    };
    let place = format!("{file}, sheet \"{name}\"");
    let options = Options { separator: None, ..options };
    let body = body::gather(rows(cells(&mut book, &name, file)?, &place), &place, &options)?;
    drop(book);
    Ok(source::table(body, &place, options))
}

fn damaged(file: &str, error: impl std::fmt::Display) -> Fault {
    fault!("{file} cannot be read as a workbook: {error}")
}

fn chosen_sheet(book: &Book, choice: Choice, file: &str) -> Result<String> {
    let names = book.sheet_names();
    match choice {
        Choice::Name(name) if names.contains(&name) => Ok(name),
        Choice::Name(name) => Err(fault!("{file} has no sheet \"{name}\"").suggest(&name, &names)),
        Choice::Position(position) => match names.get(position - 1) {
            Some(name) => Ok(name.clone()),
            None => Err(fault!("{file} has no sheet {position}: they run from 1 to {}", names.len())),
        },
    }
}

/// The one visible sheet that has something in it.
fn only_sheet(book: &mut Book, file: &str) -> Result<String> {
    let mut names = Vec::new();
    for sheet in book.sheets_metadata().to_vec() {
        let is_shown = sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible;
        if is_shown && cells(book, &sheet.name, file)?.next().is_some() {
            names.push(sheet.name);
        }
    }
    match &names[..] {
        [] => Err(fault!("{file} is empty")),
        [name] => Ok(name.clone()),
        [first, ..] => fault!("{file} has several sheets: \"{}\"", names.join("\", \""))
            .hint(format!("say which, as in `sheet = \"{first}\"`"))
            .into(),
    }
}

fn cells<'a>(book: &'a mut Book, sheet: &str, file: &'a str) -> Result<Cells<'a>> {
    let all: Cells = if let Sheets::Xlsx(xlsx) = book {
        // Cell by cell, since a range takes memory for the empty cells too.
        let mut reader = xlsx.worksheet_cells_reader(sheet).map_err(|error| damaged(file, error))?;
        Box::new(std::iter::from_fn(move || reader.next_cell().transpose()).fuse().map(move |cell| {
            let cell = cell.map_err(|error| damaged(file, error))?;
            let (row, column) = cell.get_position();
            Ok(Cell { row: row as usize, column: column as usize, text: text(&cell.get_value().clone().into()) })
        }))
    } else {
        let range = book.worksheet_range(sheet).map_err(|error| damaged(file, error))?;
        let (top, left) = range.start().unwrap_or_default();
        let width = range.width();
        Box::new((0..range.height() * width).map(move |at| {
            let (row, column) = (at / width, at % width);
            Ok(Cell { row: top as usize + row, column: left as usize + column, text: text(&range[(row, column)]) })
        }))
    };
    Ok(Box::new(all.filter(|cell| !cell.as_ref().is_ok_and(|cell| cell.text.is_empty()))))
}

fn rows<'a>(cells: Cells<'a>, place: &'a str) -> impl Iterator<Item = Result<Row>> + 'a {
    let mut cells = cells.peekable();
    let mut last_line = 0;
    let mut read = move || {
        let Some(first) = cells.next().transpose()? else { return Ok(None) };
        let row = first.row;
        let line = row + 1;
        let mut texts = Vec::new();
        let mut next = Some(first);
        while let Some(cell) = next {
            if line <= last_line || line > limits::SHEET_ROWS || cell.column >= limits::TABLE_COLUMNS {
                return Err(damaged(place, format_args!("a cell of row {line} is out of place")));
            }
            texts.resize(texts.len().max(cell.column + 1), String::new());
            texts[cell.column] = cell.text;
            next = cells.next_if(|cell| cell.as_ref().is_ok_and(|cell| cell.row == row)).transpose()?;
        }
        let gap = line - last_line - 1;
        last_line = line;
        Ok(Some(Row::new(line, gap, texts)))
    };
    std::iter::from_fn(move || read().transpose())
}

/// A cell's value, whatever its display format. Dates are in ISO 8601.
fn text(data: &Data) -> String {
    match data {
        Data::String(text) => text.trim().to_string(),
        Data::Float(number) => number_text(*number),
        Data::DateTime(moment) => moment_text(moment),
        Data::DurationIso(text) => match text.parse::<jiff::SignedDuration>() {
            Ok(duration) => clock_text(duration.as_secs_f64()),
            Err(_) => text.clone(),
        },
        other => other.to_string(),
    }
}

/// A further zero tells the number 1.125 from the text "1.125", whose point may group thousands.
fn number_text(number: f64) -> String {
    let text = table_out::exact(number);
    if numerals::is_plainly_unclear(&text) { text + "0" } else { text }
}

fn moment_text(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || days < 1.0 {
        return clock_text(days * SECONDS_IN_A_DAY);
    }
    let (year, month, day, hour, minute, second, millisecond) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let seconds = f64::from(hour) * 3600.0 + f64::from(minute) * 60.0 + f64::from(second);
    if days.fract() == 0.0 { date } else { format!("{date} {}", clock_text(seconds + f64::from(millisecond) / 1e3)) }
}

fn clock_text(seconds: f64) -> String {
    let sign = if seconds < 0.0 { "-" } else { "" };
    let milliseconds = (seconds.abs() * 1e3).round() as u64;
    let whole = milliseconds / 1000;
    let clock = format!("{sign}{:02}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
    match milliseconds % 1000 {
        0 => clock,
        fraction => format!("{clock}.{fraction:03}"),
    }
}
