//! Tables as values: columns, and the mesh or the points that their rows belong to.

use super::value::Edges;
use super::{Value, summaries};
use crate::base::labels::{Axis, Labels, Source};
use crate::base::{Result, fault};
use crate::graph::Place;
use crate::io::table::{Column, Table};
use crate::lower::{Domain, Origin, Points, Quantity, Shape};
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Sheet {
    pub table: Table,
    pub points: Option<Points>,
    /// The columns that are fields on one mesh, whole.
    pub fields: Vec<(String, Quantity)>,
    /// Of the columns that were made from vectors.
    pub labels: HashMap<String, Labels>,
}

impl From<Table> for Value {
    fn from(table: Table) -> Self {
        Self::Table(Arc::new(Sheet { table, ..Sheet::default() }))
    }
}

/// Coordinates where there are any; on a graph also the vertex, or the edge and the distance along it.
pub(super) fn place_columns(points: &Points) -> Vec<Column> {
    let positions: Option<Vec<_>> = points.places.iter().map(|&place| points.domain.position(place)).collect();
    let mut columns: Vec<Column> = Vec::new();
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        let coordinates =
            positions.as_ref().map(|positions| positions.iter().map(|position| position[axis]).collect::<Vec<_>>());
        columns.extend(
            coordinates
                .filter(|values| axis < 2 || values.iter().any(|&z| z != 0.0))
                .map(|values| Column::of_numbers(name, values)),
        );
    }
    if let Domain::Graph(graph) = &points.domain {
        let cells = points.places.iter().map(|&place| match place {
            Place::Edge(edge, along) => (String::new(), graph.edge_label(edge as usize), along),
            Place::Vertex(vertex) => (graph.vertex_label(vertex as usize), String::new(), f64::NAN),
            Place::Plane(_) => (String::new(), String::new(), f64::NAN),
        });
        let (vertices, edges, along): (Vec<_>, Vec<_>, Vec<_>) = cells.collect();
        columns.extend([
            Column::of_texts("vertex", vertices),
            Column::of_texts("edge", edges),
            Column::of_numbers("along", along),
        ]);
    }
    columns
}

/// Each edge's id, ends and length.
fn edge_columns(Edges { graph, edges, .. }: &Edges) -> Vec<Column> {
    let end =
        |side: usize| edges.iter().map(move |&edge| graph.vertex_label(graph.edges[edge as usize].ends[side] as usize));
    let lengths: Vec<f64> = edges.iter().map(|&edge| graph.edges[edge as usize].length).collect();
    vec![
        Column::of_texts("edge", edges.iter().map(|&edge| graph.edge_label(edge as usize))),
        Column::of_texts("from", end(0)),
        Column::of_texts("to", end(1)),
        Column::of_numbers("length", lengths),
    ]
}

fn midpoints(Edges { graph, edges, .. }: &Edges) -> Points {
    let places = edges.iter().map(|&edge| Place::Edge(edge, graph.edges[edge as usize].length / 2.0));
    Points::list(Domain::Graph(graph.clone()), places)
}

impl Sheet {
    /// Draws become four columns; a number or a text is repeated in every row.
    pub fn of(named: &[(String, Value)]) -> Result<Self> {
        let (mut values, mut sheet) = (Vec::new(), Self::default());
        let edges = named.iter().find_map(|(_, value)| value.to::<Edges>().ok());
        for (name, value) in named {
            match value {
                Value::Quantity(draws) if draws.term.needs.drawn => {
                    // The spread in the middle of an edge does not follow from that at its nodes.
                    let draws = &match (&edges, &draws.shape) {
                        (Some(edges), Shape::Field(_)) => summaries::field_at(draws, &midpoints(edges))?,
                        _ => draws.clone(),
                    };
                    let summaries = [
                        ("mean", summaries::mean(draws)?),
                        ("sd", summaries::sd(draws)?),
                        ("q025", summaries::quantile(draws, 0.025)?),
                        ("q975", summaries::quantile(draws, 0.975)?),
                    ];
                    for (suffix, summary) in summaries {
                        let summary = Quantity { labels: draws.labels.clone(), ..summary };
                        values.push((format!("{name}_{suffix}"), summary.into()));
                    }
                }
                Value::Points(_) | Value::Edges(_) if sheet.points.is_some() => {
                    return Err(fault!("a table takes one list of points or edges"));
                }
                Value::Points(points) => sheet.points = Some(points.clone()),
                Value::Edges(edges) => sheet.points = Some(midpoints(edges)),
                Value::Table(other) => {
                    sheet.labels.extend(other.labels.clone());
                    for column in &other.table.columns {
                        values.push((column.name.clone(), Value::Texts(column.clone())));
                    }
                }
                _ => values.push((name.clone(), value.clone())),
            }
        }
        let space = values
            .iter()
            .find_map(|(_, value)| value.to::<Quantity>().ok()?.space().ok().cloned())
            .filter(|_| sheet.points.is_none());
        sheet.points = sheet.points.or(space.as_ref().map(Points::nodes));
        let mut columns = Vec::new();
        for (name, value) in values {
            let value = match (value, &space, &sheet.points) {
                (Value::Quantity(field), Some(space), _) if matches!(field.shape, Shape::Field(_) | Shape::Formula) => {
                    let term = field.on(space)?;
                    let field = Quantity::new(term.spread(term.len.max(space.mesh.nodes)), Shape::Field(space.clone()));
                    field.require_finite(&format!("`{name}`"))?;
                    sheet.fields.push((name.clone(), field.clone()));
                    field.into()
                }
                (Value::Quantity(field), None, Some(points))
                    if matches!(field.shape, Shape::Field(_) | Shape::Formula) =>
                {
                    super::jumps::require_one_value(&name, &field, points)?;
                    summaries::field_at(&field, points)?.into()
                }
                (value, ..) => value,
            };
            if let Value::Quantity(vector @ Quantity { shape: Shape::Vector(_), .. }) = &value {
                sheet.labels.insert(name.clone(), vector.labels.clone());
            }
            let is_single = matches!(value.kind(), crate::check::Kind::Number | crate::check::Kind::Text);
            columns.push((Column { name, ..value.to()? }, is_single));
        }
        let places = match &edges {
            Some(edges) => edge_columns(edges),
            None => sheet.points.as_ref().map(place_columns).unwrap_or_default(),
        };
        let placed = places.into_iter().filter(|place| columns.iter().all(|(column, _)| column.name != place.name));
        let columns: Vec<_> =
            placed.map(|column| (column, false)).collect::<Vec<_>>().into_iter().chain(columns).collect();
        let rows = columns.iter().find(|(_, is_single)| !is_single).map_or(1, |(column, _)| column.count());
        for (column, is_single) in columns {
            if !is_single && column.count() != rows {
                return Err(fault!("column `{}` has {} rows, but the first has {rows}", column.name, column.count()));
            }
            if sheet.table.columns.iter().any(|earlier| earlier.name == column.name) {
                return Err(fault!("there are two columns `{}`", column.name));
            }
            sheet.table.columns.push(if is_single { column.select(&vec![0; rows]) } else { column });
        }
        if sheet.table.columns.is_empty() { Err(fault!("a table needs a column")) } else { Ok(sheet) }
    }

    /// These rows, with their places.
    pub fn select(&self, rows: &[usize]) -> Self {
        let pick = |points: &Points| Points::list(points.domain.clone(), rows.iter().map(|&row| points.places[row]));
        let mut labels = self.labels.clone();
        for column in labels.values_mut() {
            column.axes = Default::default();
        }
        Self { table: self.table.select(rows), points: self.points.as_ref().map(pick), fields: Vec::new(), labels }
    }

    pub fn column(&self, name: &str) -> Result<Value> {
        let column = self.table.column(name)?;
        column.require_clear_mark()?;
        let Ok(numbers) = &column.numbers else { return Ok(Value::Texts(column.clone())) };
        let quantity = Quantity::vector(numbers);
        let file = self.table.source.as_deref();
        let origin = (file.is_some() || column.texts.is_some()).then(|| {
            Arc::new(Origin {
                file: file.map(|source| source.file.clone()).unwrap_or_default(),
                column: column.name.clone(),
                lines: file.into_iter().flat_map(|source| &source.lines).collect(),
                texts: column.texts.clone(),
                term: quantity.term.key,
            })
        });
        let mut labels = self.labels.get(&column.name).cloned().unwrap_or_default();
        let source = Source::Table(Arc::new(self.table.clone()));
        labels.axes.add(&[Axis { source, ..Axis::new((&column.name, quantity.term.key), false) }]);
        Ok(Quantity { origin, labels, ..quantity }.into())
    }
}

/// The count, and each numeric column's mean and sd, for each group of rows.
pub fn summarise(table: &Table, by: &[&Column]) -> Table {
    let groups = table.groups(by);
    let firsts: Vec<usize> = groups.iter().map(|rows| rows[0]).collect();
    let mut columns: Vec<Column> = by.iter().map(|column| column.select(&firsts)).collect();
    columns.push(Column::of_numbers("rows", groups.iter().map(|rows| rows.len() as f64).collect::<Vec<_>>()));
    for column in table.columns[table.keys..].iter().filter(|column| by.iter().all(|key| key.name != column.name)) {
        let Ok(numbers) = &column.numbers else { continue };
        let present: Vec<Vec<f64>> = groups
            .iter()
            .map(|rows| rows.iter().map(|&row| numbers[row]).filter(|value| !value.is_nan()).collect())
            .collect();
        let mut add = |suffix: &str, figure: fn(&[f64]) -> f64| {
            columns.push(Column::of_numbers(
                &format!("{}_{suffix}", column.name),
                present.iter().map(|values| figure(values)).collect::<Vec<_>>(),
            ));
        };
        add("mean", crate::stats::summary::mean);
        add("sd", |values| if values.len() > 1 { crate::stats::summary::variance(values).sqrt() } else { f64::NAN });
        if numbers.iter().any(|value| value.is_nan()) {
            add("present", |values| values.len() as f64);
        }
    }
    Table { is_summary: true, ..Table::new(columns) }
}
