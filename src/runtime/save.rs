//! The `save` statement.

use super::sheet::Sheet;
use super::{Value, builtins, report, show, store};
use crate::base::{Result, fault};
use crate::check::Kind::{self, *};
use crate::io::files::write_whole;
use crate::io::table::{Column, identifier};
use crate::io::{geometry_out, table_out};
use crate::lower::{Quantity, Shape};
use crate::plot::{png, svg};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

const TABULAR: &[Kind] = &[Number, Vector, Matrix, Field, Texts, Point, Points, Table, Record, Posterior];

type Writer = fn(&Value, &str, &Path) -> Result<()>;

pub const FORMATS: [(&str, &[Kind], Writer); 11] = [
    ("csv", TABULAR, |value, label, path| tabular(value, label, path, table_out::csv)),
    ("md", TABULAR, |value, label, path| tabular(value, label, path, table_out::markdown)),
    ("tex", TABULAR, |value, label, path| tabular(value, label, path, table_out::latex)),
    ("json", TABULAR, json),
    ("geojson", &[Graph, Field, Point, Points, Table], geojson),
    ("vtk", &[Mesh, Field, Table], vtk),
    ("svg", &[Figure], |value, _, path| bytes(path, svg::render(&*value.to::<Arc<_>>()?).as_bytes())),
    ("png", &[Figure], |value, _, path| bytes(path, &png::render(&*value.to::<Arc<_>>()?)?)),
    ("html", &[Posterior], |value, label, path| bytes(path, report::page(&*value.to::<Arc<_>>()?, label)?.as_bytes())),
    ("zarr", &[Posterior], |value, _, path| store::write(&*value.to::<Arc<_>>()?, path)),
    ("txt", &[Text, Graph, Table, Posterior], |value, _, path| {
        bytes(path, (show::text(value, false, false)? + "\n").as_bytes())
    }),
];

/// `label` is the expression that was saved, which names a column.
pub fn save(value: &Value, label: &str, path: &Path) -> Result<()> {
    let format = builtins::LIBRARY.format(&path.file_name().unwrap_or_default().to_string_lossy(), value.kind())?;
    let is_name = label.chars().all(|character| character == '.' || crate::syntax::scan::is_word_character(character));
    FORMATS[format].2(
        value,
        &if is_name { identifier(label.rsplit('.').next().unwrap_or(label)) } else { "value".into() },
        path,
    )
}

fn bytes(path: &Path, content: &[u8]) -> Result<()> {
    write_whole(path, |out| out.write_all(content))
}

fn sheet(value: &Value, label: &str) -> Result<Arc<Sheet>> {
    let named: Vec<(String, Value)> = match value {
        Value::Table(sheet) => return Ok(sheet.clone()),
        Value::Posterior(posterior) => return Value::from(show::summary_table(posterior)?).to(),
        Value::Record(record) => record.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        Value::Quantity(matrix @ Quantity { shape: Shape::Matrix(rows, columns), .. }) if matrix.term.is_known() => {
            let values = matrix.listed()?;
            let column = |at: usize| {
                Column::of_numbers("", (0..*rows).map(|row| values[row * columns + at]).collect::<Vec<_>>())
            };
            (0..*columns).map(|at| (format!("{label}_{}", at + 1), Value::Texts(column(at)))).collect()
        }
        _ => vec![(label.into(), value.clone())],
    };
    Sheet::of(&named).map(Arc::new)
}

fn tabular(
    value: &Value,
    label: &str,
    path: &Path,
    write: fn(&crate::io::table::Table, &mut dyn Write) -> std::io::Result<()>,
) -> Result<()> {
    let sheet = sheet(value, label)?;
    write_whole(path, |out| write(&sheet.table, out))
}

fn json(value: &Value, label: &str, path: &Path) -> Result<()> {
    let json = if value.kind() == Field { table_out::json(&sheet(value, label)?.table) } else { value.to_json()? };
    write_whole(path, |out| writeln!(out, "{json}"))
}

fn fields(sheet: &Sheet) -> Result<Vec<(&str, &[f64])>> {
    sheet.fields.iter().map(|(name, field)| Ok((name.as_str(), field.term.values()?))).collect()
}

fn geojson(value: &Value, label: &str, path: &Path) -> Result<()> {
    if let Value::Graph(graph) = value {
        return write_whole(path, |out| geometry_out::graph_geojson(graph, out));
    }
    let sheet = sheet(value, label)?;
    if let Some((_, first)) = sheet.fields.first() {
        let (space, fields) = (first.space()?, fields(&sheet)?);
        return write_whole(path, |out| geometry_out::fields_geojson(&space.mesh, &fields, out));
    }
    let points = sheet.points.as_ref().ok_or_else(|| {
        fault!("this table has no places").hint("build it from fields or points: `table(sites, value = ...)`")
    })?;
    let positions = points
        .places
        .iter()
        .map(|&place| points.domain.position(place))
        .collect::<Option<Vec<_>>>()
        .ok_or_else(|| fault!("the graph has no coordinates"))?;
    write_whole(path, |out| {
        geometry_out::points_geojson(points.domain.graph("").ok().map(|graph| &**graph), &positions, &sheet.table, out)
    })
}

fn vtk(value: &Value, label: &str, path: &Path) -> Result<()> {
    if let Value::Mesh(space) = value {
        return write_whole(path, |out| geometry_out::vtk(&space.mesh, &[], out));
    }
    let sheet = sheet(value, label)?;
    let (space, fields) =
        (sheet.fields.first().ok_or_else(|| fault!("this table has no fields"))?.1.space()?, fields(&sheet)?);
    write_whole(path, |out| geometry_out::vtk(&space.mesh, &fields, out))
}
