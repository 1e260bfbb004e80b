//! A table with a row for each edge: its ends, and its length or its drawing or both.

use super::junctions::{Ids, join_by_ids};
use super::lines::Lines;
use super::{Choices, wkt};
use crate::base::{Fault, Result, fault};
use crate::graph::{Attributes, Edge, Frame, Parts, StatedLength};
use crate::io::gis::{Feature, Geometry};
use crate::io::table::{Column, Table};
use crate::io::{table_in, table_out};
use std::sync::Arc;

const ENDS: [[&str; 2]; 6] =
    [["from", "to"], ["source", "target"], ["u", "v"], ["start", "end"], ["node1", "node2"], ["from_node", "to_node"]];
const GEOMETRY: [&str; 5] = ["geometry", "wkt", "geom", "the_geom", "wkt_geom"];

/// The columns of one coordinate at both ends, as in `x1, x2` or `from_x, to_x`.
fn coordinate<'a>(table: &'a Table, axis: &str) -> Option<[&'a Column; 2]> {
    let spellings =
        ENDS.iter().flat_map(|ends| [ends.map(|end| format!("{end}{axis}")), ends.map(|end| format!("{axis}{end}"))]);
    spellings
        .chain([[1, 2], [0, 1]].map(|ends| ends.map(|end| format!("{axis}{end}"))))
        .find_map(|[a, b]| Some([table.column(&a).ok()?, table.column(&b).ok()?]))
}

/// The columns that say what the network is. All others are attributes.
struct Layout<'a> {
    ends: Option<[&'a Column; 2]>,
    axes: Vec<[&'a Column; 2]>,
    is_in_degrees: bool,
    geometry: Option<&'a Column>,
    lengths: Option<Arc<[f64]>>,
    id: Option<&'a Column>,
}

impl<'a> Layout<'a> {
    fn new(table: &'a Table, choices: &Choices) -> Result<Self> {
        let ends = match &choices.ends {
            Some([from, to]) => Some([table.column(from)?, table.column(to)?]),
            None => ENDS.iter().find_map(|[from, to]| Some([table.column(from).ok()?, table.column(to).ok()?])),
        };
        let pair = |[x, y]: [&str; 2]| coordinate(table, x).zip(coordinate(table, y));
        let degrees = [["lon", "lat"], ["longitude", "latitude"], ["lng", "lat"]].into_iter().find_map(pair);
        let mut axes = Vec::new();
        if let Some((x, y)) = degrees.or(pair(["x", "y"])) {
            axes.extend([x, y].into_iter().chain(coordinate(table, "z")));
        }
        Ok(Self {
            ends,
            axes,
            is_in_degrees: degrees.is_some(),
            geometry: GEOMETRY.iter().find_map(|name| table.column(name).ok()),
            lengths: table.column(choices.length()).ok().map(|column| column.numbers.clone()).transpose()?,
            id: match &choices.id {
                Some(name) => Some(table.column(name)?),
                None => table.column("id").ok(),
            },
        })
    }

    fn length(&self, row: usize) -> Result<Option<f64>> {
        match self.lengths.as_ref().map(|lengths| lengths[row]).filter(|length| !length.is_nan()) {
            Some(length) if length < 0.0 => Err(fault!("an edge's length must be positive, but it is {length}")),
            length => Ok(length),
        }
    }

    fn id(&self, row: usize) -> Option<String> {
        self.id.map(|id| id.label(row)).filter(|id| !id.is_empty())
    }

    fn drawing(&self, row: usize) -> Result<wkt::Drawing> {
        let mut drawing =
            self.geometry.map(|geometry| wkt::parse(&geometry.label(row))).transpose()?.unwrap_or_default();
        if drawing.lines.is_empty() && !self.axes.is_empty() {
            let mut line = vec![[0.0; 3]; 2];
            for (axis, columns) in self.axes.iter().enumerate() {
                for (position, column) in line.iter_mut().zip(columns) {
                    position[axis] = column.numbers.as_ref().map_err(Fault::clone)?[row];
                }
            }
            if line.as_flattened().iter().any(|value| value.is_nan()) {
                return Err(fault!("an end of the edge is missing"));
            }
            drawing.lines.push(line);
        }
        Ok(drawing)
    }
}

type InRow<'a> = &'a dyn Fn(usize, Fault) -> Fault;

fn connect_by_ids(layout: &Layout, ends: [&Column; 2], in_row: InRow) -> Result<Parts> {
    let mut parts = Parts::default();
    let mut ids = Ids::default();
    for row in 0..ends[0].count() {
        let mut edge = || {
            let ends = [ids.vertex(&ends[0].label(row))?, ids.vertex(&ends[1].label(row))?];
            let length = layout.length(row)?.ok_or_else(|| fault!("the edge has no length"))?;
            Ok(Edge { id: layout.id(row), ..Edge::new(parts.frame, ends, Vec::new(), Some(length)) })
        };
        let edge = edge().map_err(|fault| in_row(row, fault))?;
        parts.edges.push(edge);
        parts.edge_numbers.push(row as u32 + 1);
    }
    ids.finish(&mut parts);
    Ok(parts)
}

fn connect_by_drawings(layout: &Layout, choices: &Choices, rows: usize, in_row: InRow) -> Result<Parts> {
    let mut lines = Lines::new(choices);
    let mut system = None;
    for row in 0..rows {
        let mut add = || {
            let drawing = layout.drawing(row)?;
            if let Some(srid) = drawing.srid.filter(|&srid| *system.get_or_insert(srid) != srid) {
                return Err(fault!("its SRID {srid} is not that of the rows before it"));
            }
            let has_ends = layout.ends.is_some_and(|ends| ends.iter().all(|end| !end.label(row).is_empty()));
            if drawing.lines.is_empty() && has_ends {
                return Err(fault!("the edge has no line"));
            }
            let geometry = Geometry { lines: drawing.lines, ..Geometry::default() };
            lines.add(Feature { id: layout.id(row).map(Into::into), geometry, properties: Default::default() })
        };
        add().map_err(|fault| in_row(row, fault))?;
    }
    let mut parts = lines.finish(system.map(|srid| format!("EPSG:{srid}")));
    let mut first = 0;
    for numbers in parts.edge_numbers.chunk_by(|a, b| a == b) {
        let row = numbers[0] as usize - 1;
        if let Some(length) = layout.length(row).map_err(|fault| in_row(row, fault))? {
            parts.stated_lengths.push(StatedLength { edges: first..first + numbers.len(), length, is_meant: true });
        }
        first += numbers.len();
    }
    Ok(parts)
}

pub fn read(text: &str, file: &str, choices: &Choices) -> Result<Parts> {
    // A vertex may be called "total".
    let options = table_in::Options { totals: Some(table_in::Totals::Keep), ..Default::default() };
    let table = table_in::parse(text, file, options)?;
    let layout = Layout::new(&table, choices)?;
    let in_row = |row: usize, fault: Fault| {
        let line = table.source.iter().flat_map(|source| &source.lines).nth(row).unwrap_or(row + 1);
        fault.within(format_args!("{file}, row {line}"))
    };
    let mut parts = match layout.ends {
        _ if layout.geometry.is_some() || !layout.axes.is_empty() => {
            let mut parts = connect_by_drawings(&layout, choices, table.rows(), &in_row)?;
            parts.frame = if layout.is_in_degrees { Frame::Geographic } else { Frame::Flat };
            if let Some(ends) = layout.ends {
                let numbers = parts.edge_numbers.clone();
                join_by_ids(&mut parts, |edge| ends.map(|end| end.label(numbers[edge] as usize - 1)))
                    .map_err(|fault| fault.within(file))?;
            }
            parts
        }
        Some(ends) if layout.lengths.is_some() => connect_by_ids(&layout, ends, &in_row)?,
        _ => {
            return fault!("{file} is not an edge list")
                .hint("it needs the columns `from`, `to` and `length`; or `x1`, `y1`, `x2` and `y2`; or a WKT `geometry`. The arguments `from`, `to` and `length` name other columns")
                .into();
        }
    };
    if let Some(note) = table.source.as_ref().and_then(|source| source.note.as_deref()) {
        parts.remarks.push(note.strip_prefix(&format!("{file}: ")).unwrap_or(note).into());
    }
    let structure: Vec<&Column> =
        layout.ends.iter().chain(&layout.axes).flatten().copied().chain(layout.geometry).collect();
    let mut attributes = Attributes::default();
    for column in table.columns.iter().filter(|&column| !structure.iter().any(|&used| std::ptr::eq(used, column))) {
        attributes.set_column(&column.name, table_out::json_cells(column));
    }
    let rows: Vec<usize> = parts.edge_numbers.iter().map(|&number| number as usize - 1).collect();
    parts.edge_attributes = attributes.select(&rows);
    Ok(parts)
}
