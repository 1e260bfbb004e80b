//! Tables as values: columns, and the mesh or the points that their rows belong to.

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

impl Sheet {
    /// Draws become four columns; a number or a text is repeated in every row.
    pub fn of(named: &[(String, Value)]) -> Result<Self> {
        let (mut values, mut sheet) = (Vec::new(), Self::default());
        for (name, value) in named {
            match value {
                Value::Quantity(draws) if draws.term.needs.drawn => {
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
                Value::Points(points) if sheet.points.replace(points.clone()).is_some() => {
                    return Err(fault!("a table takes one list of points"));
                }
                Value::Points(_) => {}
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
        let placed = sheet
            .points
            .iter()
            .flat_map(place_columns)
            .filter(|place| columns.iter().all(|(column, _)| column.name != place.name));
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

    pub fn column(&self, name: &str) -> Result<Value> {
        let column = self.table.column(name)?;
        let Ok(numbers) = &column.numbers else { return Ok(Value::Texts(column.clone())) };
        let quantity = Quantity::vector(numbers);
        let origin = self.table.source.as_ref().map(|source| {
            Arc::new(Origin {
                file: source.file.clone(),
                column: column.name.clone(),
                lines: source.lines.clone(),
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
