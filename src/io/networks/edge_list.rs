//! A table with a row for each edge: its ends, and its length or its ends' coordinates or both.

use super::{Choices, well_known_text};
use crate::base::{Result, fault};
use crate::graph::{Frame, Parts, Vertex};
use crate::io::table::{Column, Table};
use crate::io::{table_in, table_out};
use std::collections::HashMap;

const ENDS: [[&str; 2]; 6] =
    [["from", "to"], ["source", "target"], ["u", "v"], ["start", "end"], ["node1", "node2"], ["from_node", "to_node"]];

/// The columns of one coordinate at both ends, as in `x1, x2` or `from_x, to_x`.
fn coordinate<'a>(table: &'a Table, axis: &str) -> Option<[&'a Column; 2]> {
    let spellings =
        ENDS.iter().flat_map(|ends| [ends.map(|end| format!("{end}{axis}")), ends.map(|end| format!("{axis}{end}"))]);
    spellings
        .chain([[1, 2], [0, 1]].map(|ends| ends.map(|end| format!("{axis}{end}"))))
        .find_map(|[a, b]| Some([table.column(&a).ok()?, table.column(&b).ok()?]))
}

pub fn read(text: &str, file: &str, choices: &Choices) -> Result<Parts> {
    let table = table_in::parse(text, file, Default::default())?;
    let ids = ENDS.iter().find_map(|[from, to]| Some([table.column(from).ok()?, table.column(to).ok()?]));
    let degrees = coordinate(&table, "lon").zip(coordinate(&table, "lat"));
    let axes: Vec<[&Column; 2]> = degrees
        .or(coordinate(&table, "x").zip(coordinate(&table, "y")))
        .map_or(Vec::new(), |(x, y)| [x, y].into_iter().chain(coordinate(&table, "z")).collect());
    let (drawing, length, id) = (
        table.column("geometry").or(table.column("wkt")).ok(),
        table.column(choices.length()).ok(),
        table.column("id").ok(),
    );
    let is_drawn = !axes.is_empty() || drawing.is_some();
    if !is_drawn && (ids.is_none() || length.is_none()) {
        return fault!("{file} is not an edge list")
            .hint("it needs the columns `from`, `to` and `length`, or `x1`, `y1`, `x2` and `y2`")
            .into();
    }
    let numbers = |column: &Column| column.numbers.clone();
    let axes_numbers = axes.iter().map(|&[from, to]| Ok([numbers(from)?, numbers(to)?])).collect::<Result<Vec<_>>>()?;
    let lengths = length.map(numbers).transpose()?;
    let frame = if degrees.is_some() { Frame::Geographic } else { Frame::Flat };
    let (mut parts, mut vertex_of) = (Parts { frame, ..Parts::default() }, HashMap::new());
    let mut add_edge = |row: usize| {
        let path = drawing.map(|drawing| well_known_text(&drawing.label(row))).transpose()?.unwrap_or_default();
        let mut ends = [0; 2];
        for (side, end) in ends.iter_mut().enumerate() {
            let stated = (!axes.is_empty())
                .then(|| std::array::from_fn(|axis| axes_numbers.get(axis).map_or(0.0, |ends| ends[side][row] + 0.0)));
            let position = stated.or([path.first(), path.last()][side].copied());
            let id = ids.map(|ids| ids[side].label(row));
            if id.as_deref() == Some("") || position.is_some_and(|position| position.iter().any(|value| value.is_nan()))
            {
                return Err(fault!("an end of the edge is missing"));
            }
            // Ids decide which ends meet; positions do only where there are no ids.
            let key = (id.clone(), position.filter(|_| id.is_none()).map(|position| position.map(f64::to_bits)));
            *end = *vertex_of.entry(key).or_insert(parts.vertices.len() as u32);
            match parts.vertices.get(*end as usize) {
                None => parts.vertices.push(Vertex { id, position }),
                Some(known) if stated.is_some() && known.position != position => {
                    return Err(fault!(
                        "vertex `{}` is at another position than in an earlier row",
                        id.unwrap_or_default()
                    ));
                }
                Some(_) => {}
            }
        }
        let length = lengths.as_ref().map(|lengths| lengths[row]).filter(|length| !length.is_nan());
        parts.connect(ends, path.get(1..path.len().max(2) - 1).unwrap_or_default(), length)?.id =
            id.map(|id| id.label(row));
        Ok(())
    };
    for (row, line) in table.source.iter().flat_map(|source| &source.lines).enumerate() {
        add_edge(row).map_err(|fault| fault.within(format_args!("{file}, row {line}")))?;
    }
    let is_structure =
        |column: &Column| ids.iter().chain(&axes).flatten().chain(&drawing).any(|used| std::ptr::eq(*used, column));
    for column in table.columns.iter().filter(|column| !is_structure(column)) {
        parts.edge_attributes.set_column(&column.name, table_out::json_cells(column));
    }
    Ok(parts)
}
