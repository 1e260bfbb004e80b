//! The `save` statement.

use super::ledger::input_refusal;
use super::sheet::Sheet;
use super::study::Saved;
use super::{Env, Value, builtins, jumps, report, show, store};
use crate::base::labels::Assignments;
use crate::base::{Result, fault, interrupt};
use crate::check::Kind::{self, *};
use crate::io::draft::Draft;
use crate::io::files::unwritable;
use crate::io::gis::geopackage_out;
use crate::io::identity::{content_key, resolve};
use crate::io::layer::Layer;
use crate::io::table::{Column, identifier};
use crate::io::{geometry_out, table_out, zarr};
use crate::lower::{Quantity, Shape};
use crate::plot::{png, svg};
use std::cell::Cell;
use std::io::Write;
use std::sync::Arc;

const TABULAR: &[Kind] = &[Number, Vector, Matrix, Field, Texts, Point, Points, Table, Record, Posterior];
const PLACED: &[Kind] = &[Graph, Field, Point, Points, Table];

pub struct Request<'a> {
    value: &'a Value,
    /// What a column without a name of its own is called.
    label: &'a str,
    levels: &'a Assignments,
    /// What the writer has to tell the user.
    note: Cell<Option<String>>,
}

type Writer = fn(&Request, &Draft) -> Result<()>;

pub const FORMATS: [(&str, &[Kind], Writer); 12] = [
    ("csv", TABULAR, |what, draft| tabular(what, draft, table_out::csv)),
    ("md", TABULAR, |what, draft| tabular(what, draft, table_out::markdown)),
    ("tex", TABULAR, |what, draft| tabular(what, draft, table_out::latex)),
    ("json", TABULAR, json),
    ("geojson", PLACED, |what, draft| {
        with_layer(what, |layer| draft.write_file(|out| geometry_out::geojson(layer, out)))
    }),
    ("gpkg", PLACED, |what, draft| with_layer(what, |layer| geopackage_out::write(layer, draft))),
    ("vtk", &[Mesh, Field, Table], vtk),
    ("svg", &[Figure], |what, draft| bytes(draft, svg::render(&*what.value.to::<Arc<_>>()?).as_bytes())),
    ("png", &[Figure], |what, draft| bytes(draft, &png::render(&*what.value.to::<Arc<_>>()?)?)),
    ("html", &[Posterior], |what, draft| {
        bytes(draft, report::page(&*what.value.to::<Arc<_>>()?, what.label)?.as_bytes())
    }),
    ("zarr", &[Posterior], |what, draft| {
        what.note.set(store::write(&*what.value.to::<Arc<_>>()?, what.levels, draft)?);
        Ok(())
    }),
    ("txt", &[Text, Graph, Table, Posterior], |what, draft| {
        bytes(draft, (show::text(what.value, false, false)? + "\n").as_bytes())
    }),
];

impl Env {
    /// `expression` is the text of what is saved, and `name` is relative to the output folder.
    pub(super) fn save(&mut self, value: &Value, expression: &str, name: &str) -> Result<()> {
        let path = self.options.out.join(name);
        let format = builtins::LIBRARY.format(&path.file_name().unwrap_or_default().to_string_lossy(), value.kind())?;
        let target = resolve(&path).map_err(unwritable(&path))?;
        let is_foreseen = self.turn.as_ref().is_some_and(|turn| turn.is_input(&target));
        if is_foreseen || self.ledger.is_input(&target) || self.ledger.is_script(&target) {
            return Err(input_refusal(&path));
        }
        let request = Request { value, label: &label_of(expression), levels: &self.levels, note: Cell::default() };
        let (_, _, write) = FORMATS[format];
        let written = || -> Result<Draft> {
            let draft = Draft::new(&path)?;
            write(&request, &draft)?;
            Ok(draft)
        };
        let draft = written()?;
        if let Some(note) = request.note.take() {
            self.console.note(&format!("{name}: {note}"));
        }
        let Some(turn) = &mut self.turn else {
            publish(draft)?;
            self.ledger.note_product(&target);
            return Ok(());
        };
        if turn.needs_copies() {
            turn.keep_copy(written()?);
        }
        let content = if self.archive.is_some() { content_key(&draft.content()) } else { None };
        turn.publish(draft, publish)?;
        turn.saved.push(Saved { name: name.into(), content: content.map(|content| content.to_string()) });
        Ok(())
    }
}

fn publish(draft: Draft) -> Result<()> {
    if interrupt::is_abandoned() {
        return Err(interrupt::interrupted());
    }
    if draft.content().is_dir() { draft.replace_folder(zarr::require_replaceable) } else { draft.replace_file() }
}

fn label_of(expression: &str) -> String {
    let is_name =
        expression.chars().all(|character| character == '.' || crate::syntax::scan::is_word_character(character));
    if is_name { identifier(expression.rsplit('.').next().unwrap_or(expression)) } else { "value".into() }
}

fn bytes(draft: &Draft, content: &[u8]) -> Result<()> {
    draft.write_file(|out| out.write_all(content))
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
    &Request { value, label, .. }: &Request,
    draft: &Draft,
    write: fn(&crate::io::table::Table, &mut dyn Write) -> std::io::Result<()>,
) -> Result<()> {
    let table = table(value, label)?;
    draft.write_file(|out| write(&table, out))
}

fn table(value: &Value, label: &str) -> Result<crate::io::table::Table> {
    let sheet = sheet(value, label)?;
    jumps::table_by_edge_ends(&sheet, &fields(&sheet)?)
}

fn json(&Request { value, label, .. }: &Request, draft: &Draft) -> Result<()> {
    let json =
        if matches!(value.kind(), Field | Table) { table_out::json(&table(value, label)?) } else { value.to_json()? };
    draft.write_file(|out| writeln!(out, "{json}"))
}

fn fields(sheet: &Sheet) -> Result<Vec<(&str, &[f64])>> {
    sheet.fields.iter().map(|(name, field)| Ok((name.as_str(), field.term.values()?))).collect()
}

fn with_layer(&Request { value, label, .. }: &Request, write: impl FnOnce(&Layer) -> Result<()>) -> Result<()> {
    if let Value::Graph(graph) = value {
        return write(&Layer::of_graph(graph)?);
    }
    let sheet = sheet(value, label)?;
    if let Some((_, first)) = sheet.fields.first() {
        return write(&Layer::of_fields(&first.space()?.mesh, &fields(&sheet)?)?);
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
    let graph = points.domain.graph("").ok().map(|graph| &**graph);
    write(&Layer::of_points(graph, positions, &sheet.table))
}

fn vtk(&Request { value, label, .. }: &Request, draft: &Draft) -> Result<()> {
    if let Value::Mesh(space) = value {
        return draft.write_file(|out| geometry_out::vtk(&space.mesh, &[], out));
    }
    let sheet = sheet(value, label)?;
    let (space, fields) =
        (sheet.fields.first().ok_or_else(|| fault!("this table has no fields"))?.1.space()?, fields(&sheet)?);
    draft.write_file(|out| geometry_out::vtk(&space.mesh, &fields, out))
}
