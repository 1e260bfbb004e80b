//! Reading, making and reshaping tables.

use super::super::evaluate::chosen;
use super::super::groups;
use super::super::sheet::{Sheet, summarise};
use super::{Builtin, Call, Value, builtin, reshaping, table_files, times};
use crate::base::Result;
use crate::io::table::{Column, Table, identifier};
use std::sync::Arc;

macro_rules! elapsed {
    ($name:literal, $unit:expr, $doc:literal) => {
        builtin(
            concat!(
                $name,
                "(times: text|texts|vector, since: text = auto, order: \"dmy\"|\"mdy\"|\"ymd\" = auto, zone: text = auto, clock: texts|vector = auto) -> elapsed"
            ),
            $doc,
            |call| times::elapsed(call, $unit),
        )
    };
}

pub const BUILTINS: &[Builtin] = &[
    builtin(
        "read_table(path: text, separator: text = auto, decimal: \".\"|\",\"|\"both\" = auto, missing: text|texts|number|vector = auto, header: number = auto, units: number = auto, footer: number = auto, totals: \"keep\"|\"drop\" = auto, row_names: number = auto, sheet: text|number = auto, layer: text = auto, encoding: text = auto) -> table",
        "Reads delimited text, or a `sheet` of an .xlsx or .ods workbook, or the points of a shapefile or of a GeoPackage's `layer`, and says what it passed over. What is not given is found from the file. `header` is the header's row, or 0 for none; `units` and `footer` count rows under the header and at the end that are not data. An empty cell, `NA`, `NaN` or any of `missing` is a missing value.",
        table_files::read_table,
    ),
    builtin(
        "table(...columns: drawn values|text|texts|points|edges|table) -> table",
        "A table of `name = value` columns. Points or fields add their places; edges add their ids, ends and lengths, and take fields at their midpoints; draws add their mean, sd and 95% interval; a table adds its columns.",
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
            Ok(Arc::new(sheet.select(&rows)).into())
        },
    ),
    builtin(
        "sort(x: table|vector|texts|points|edges, by: text|texts|vector = auto, descending: number = false) -> same",
        "In rising order of `by`, which is a value for each row or entry, or names a table's columns. Ties keep their order, and missing values come last.",
        reshaping::sort,
    ),
    builtin(
        "join(table: table, other: table, by: text|texts, other_by: text|texts = auto) -> table",
        "Each row of `table`, with the columns of the one row of `other` that has the same cells in `by`. `other_by` names those columns if `other` calls them otherwise. Rows without a match are counted, and get missing values.",
        reshaping::join,
    ),
    builtin(
        "matrix(table: table, columns: text|texts = auto) -> matrix",
        "The matrix of these columns, or of all.",
        reshaping::matrix,
    ),
    elapsed!(
        "hours",
        times::HOUR,
        "Dates and times as hours since `since`, or since the earliest. `order` settles dates such as 01/02/2024. `zone` is the clock of times that state no offset. `clock` holds the times of day, if they have a column of their own."
    ),
    elapsed!("days", times::DAY, "Likewise, in days of 24 hours."),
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
    Ok(reshaping::named_columns(call, "by", table)?.unwrap_or_default())
}
