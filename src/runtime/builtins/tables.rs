//! Reading, making and reshaping tables.

use super::super::evaluate::chosen;
use super::super::groups;
use super::super::sheet::{Sheet, summarise};
use super::{Builtin, Call, Value, builtin};
use crate::base::text::counted;
use crate::base::{Result, fault};
use crate::io::table::{Column, Table, identifier};
use crate::io::table_in::{self, Options};
use crate::lower::Points;
use std::sync::Arc;

pub const BUILTINS: &[Builtin] = &[
    builtin(
        "read_table(path: text, separator: text = auto, decimal: \".\"|\",\" = auto, missing: text = auto, header: number = auto) -> table",
        "Reads delimited text. The separator, the decimal mark and the number of the header's row are found from the file, unless they are given. An empty cell, `NA` or `missing` is a missing value.",
        read_table,
    ),
    builtin(
        "table(...columns: drawn values|text|texts|points|table) -> table",
        "A table of `name = value` columns. Points or fields add their places; draws add their mean, sd and 95% interval; a table adds its columns.",
        |call| {
            let label = |name: &String| {
                if name.contains(|character: char| !crate::syntax::scan::is_word_character(character)) {
                    identifier(name)
                } else {
                    name.clone()
                }
            };
            Ok(Arc::new(Sheet::of(
                &call.rest.iter().map(|(name, value)| (label(name), value.clone())).collect::<Vec<_>>(),
            )?)
            .into())
        },
    ),
    builtin(
        "column(table: table, name: text) -> vector",
        "A column by its header, for headers that cannot follow a dot.",
        |call| call.get::<Arc<Sheet>>("table")?.column(&call.get::<Arc<str>>("name")?),
    ),
    builtin("texts(table: table, name: text) -> texts", "A column as text.", |call| {
        let sheet: Arc<Sheet> = call.get("table")?;
        let column = sheet.table.column(&call.get::<Arc<str>>("name")?)?;
        Ok(Value::Texts(Column::of_texts(
            &column.name,
            (0..column.count()).map(|row| column.label(row)).collect::<Vec<_>>(),
        )))
    }),
    builtin(
        "filter(table: table, rows: vector) -> same",
        "The rows where a comparison holds, or those with these numbers.",
        |call| {
            let sheet: Arc<Sheet> = call.get("table")?;
            let rows = call.required("rows", call.with("rows", |rows| chosen(&rows.to()?, sheet.table.rows())))?;
            let points = sheet
                .points
                .as_ref()
                .map(|points| Points::list(points.domain.clone(), rows.iter().map(|&row| points.places[row])));
            let mut labels = sheet.labels.clone();
            for column in labels.values_mut() {
                column.axes = Default::default();
            }
            Ok(Arc::new(Sheet { table: sheet.table.select(&rows), points, fields: Vec::new(), labels }).into())
        },
    ),
    builtin(
        "summarise(table: table, by: text|texts = auto) -> table",
        "For each group, `rows` and each column's `NAME_mean` and `NAME_sd`, which print as mean ± sd. Where values are missing, `NAME_present` counts the others.",
        |call| {
            let sheet: Arc<Sheet> = call.get("table")?;
            Ok(summarise(&sheet.table, &grouping(call, &sheet.table)?).into())
        },
    ),
    builtin(
        "groups(table: table, by: text|texts) -> vector",
        "Each row's group, numbered from 1 in order of appearance. It indexes a vector of group effects by label: the first grouping to index a vector gives its entries their levels, and those of other tables find them there. A level that was never seen is an error.",
        |call| {
            let sheet: Arc<Sheet> = call.get("table")?;
            Ok(groups::numbers(&sheet.table, &grouping(call, &sheet.table)?).into())
        },
    ),
];

pub(super) fn grouping<'a>(call: &Call, table: &'a Table) -> Result<Vec<&'a Column>> {
    let columns = |by: &Value| {
        by.to::<Column>().and_then(|names| (0..names.count()).map(|at| table.column(&names.label(at))).collect())
    };
    call.with("by", columns).map(Option::unwrap_or_default)
}

fn read_table(call: &mut Call) -> Result<Value> {
    let separator = call.with("separator", |separator| match separator.to::<Arc<str>>()?.as_bytes() {
        b"\\t" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => Err(fault!("a separator is one character, or \"\\t\"")),
    })?;
    let options = Options {
        separator,
        decimal_comma: call.text("decimal")?.map(|mark| &*mark == ","),
        missing: call.text("missing")?.map(|text| text.to_string()),
        header: call.count_if("header", 1, 1_000_000)?,
    };
    let path = call.path()?;
    if ["xlsx", "xls", "ods"]
        .iter()
        .any(|kind| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(kind)))
    {
        return fault!("Kirch does not read workbooks").hint("save the sheet as \"CSV UTF-8\"").into();
    }
    let table = table_in::parse(&call.env.read(&path)?, &path.display().to_string(), options)?;
    if let Some(source) = table.source.as_ref().filter(|source| source.title_rows > 0) {
        call.env.console.note(&format!(
            "{}: {} above the header passed over",
            source.file,
            counted(source.title_rows, "row")
        ));
    }
    Ok(table.into())
}
