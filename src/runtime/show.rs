//! Values as text for people, and as JSON.

use super::posterior::Posterior;
use super::sample::Drawn;
use super::sheet::{Sheet, summarise};
use super::{Value, figures, summaries};
use crate::base::Result;
use crate::base::text::{aligned, counted, digits, grouped, number};
use crate::graph::survey;
use crate::io::table::{Column, Table};
use crate::io::table_out::{self, json_cells, json_number};
use crate::lower::{Quantity, Shape};
use crate::plot::terminal;
use crate::simd::extent;
use crate::stats::convergence::{Convergence, FEWEST_DRAWS};
use serde_json::{Value as Json, json};

/// How many entries or rows a bare expression shows, and how many `print` does.
const BRIEF: usize = 20;
const FULL: usize = 1000;

/// The first and last of `count` things, with `None` where some are left out.
fn elided(count: usize, most: usize) -> impl Iterator<Item = Option<usize>> + Clone {
    let (head, tail) = if count <= most { (count, count) } else { (most * 3 / 4, count - most / 4) };
    (0..head).map(Some).chain((head < tail).then_some(None)).chain((tail..count).map(Some))
}

fn listed(count: usize, most: usize, item: impl Fn(usize) -> String) -> String {
    let items: Vec<String> = elided(count, most).map(|at| at.map_or("...".into(), &item)).collect();
    format!(
        "[{}]{}",
        items.join(", "),
        if count > most { format!(" ({} in all)", grouped(count)) } else { String::new() }
    )
}

/// Text from a file must not steer the terminal.
fn harmless(text: &str) -> String {
    text.chars().map(|character| if character.is_control() { ' ' } else { character }).collect()
}

fn table(table: &Table, most: usize) -> String {
    let cell = |cell: &String| {
        if most == BRIEF && cell.chars().count() > 24 {
            harmless(cell).chars().take(21).collect::<String>() + "..."
        } else {
            harmless(cell)
        }
    };
    let rows = table_out::cells(table, elided(table.rows(), most).flatten());
    let (mut lines, mut width): (Vec<Vec<String>>, _) =
        (rows.iter().map(|row| row.iter().map(cell).collect()).collect(), 0);
    let fitting = (0..lines[0].len()).take_while(|&at| {
        width += 2 + lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0);
        width <= 100 || most != BRIEF
    });
    let fitting = fitting.count();
    let hidden = lines[0].split_off(fitting);
    lines.iter_mut().for_each(|line| line.truncate(fitting));
    if let Some(gap) = elided(table.rows(), most).position(|row| row.is_none()) {
        lines.insert(gap + 1, vec!["...".into()]);
    }
    let counts = (table.rows() > most).then(|| counted(table.rows(), "row"));
    let more = (!hidden.is_empty())
        .then(|| format!("further columns: {}", listed(hidden.len(), BRIEF, |at| hidden[at].clone())));
    [aligned(&lines)].into_iter().chain(counts).chain(more).collect::<Vec<_>>().join("\n")
}

const SUMMARY: [&str; 9] = ["name", "mean", "sd", "q05", "q95", "mcse", "ess", "ess_tail", "rhat"];

const DIAGNOSTICS: [fn(&Convergence) -> f64; 3] = [|one| one.bulk, |one| one.tail, |one| one.rhat];

fn figures_of(draws: &Quantity) -> Result<Vec<Vec<f64>>> {
    let mut all = vec![
        summaries::mean(draws)?,
        summaries::sd(draws)?,
        summaries::quantile(draws, 0.05)?,
        summaries::quantile(draws, 0.95)?,
    ];
    if Drawn::of(draws)?.is_some_and(|drawn| drawn.count / drawn.chains >= FEWEST_DRAWS && drawn.sample().is_chain) {
        all.push(summaries::error_of_mean(draws)?);
        for figure in DIAGNOSTICS {
            all.push(summaries::convergence(draws, figure)?);
        }
    }
    all.iter().map(Quantity::listed).collect()
}

/// A row for each entry of each name.
pub(super) fn summary_table(posterior: &Posterior) -> Result<Table> {
    let (mut names, mut columns) = (Vec::new(), Vec::<Vec<f64>>::new());
    for (name, draws) in posterior.main_names() {
        let (draws, first) = (draws?, names.len());
        names.extend(
            (1..=draws.count()?).map(|at| {
                if matches!(draws.shape, Shape::Number) { name.to_string() } else { format!("{name}[{at}]") }
            }),
        );
        for (at, values) in figures_of(&draws)?.into_iter().enumerate() {
            columns.resize(columns.len().max(at + 1), Vec::new());
            columns[at].resize(first, f64::NAN);
            columns[at].extend(values);
        }
    }
    columns.iter_mut().for_each(|column| column.resize(names.len(), f64::NAN));
    let numbers = SUMMARY[1..].iter().zip(columns).map(|(name, values)| Column::of_numbers(name, values));
    Ok(Table::new([Column::of_texts(SUMMARY[0], names)].into_iter().chain(numbers).collect()))
}

/// Short vectors get a row for each entry. Longer ones and fields show each figure's range, or its worst.
pub(super) fn summary_rows<'a>(named: impl Iterator<Item = (&'a str, Result<Quantity>)>) -> Result<Vec<Vec<String>>> {
    let mut rows = vec![SUMMARY.map(String::from).to_vec()];
    for (name, draws) in named {
        let draws = draws?;
        let (figures, count) = (figures_of(&draws)?, draws.count()?);
        let cell = |column: usize, values: &[f64]| match (SUMMARY[column + 1], extent(values)) {
            ("ess" | "ess_tail", (least, _)) => grouped(least as usize),
            ("rhat", (_, most)) => format!("{:.3}", most.min(999.0)),
            ("mcse", (_, most)) => digits(most, 2),
            (_, (least, most)) if values.len() > 1 => format!("{}..{}", digits(least, 3), digits(most, 3)),
            (_, (value, _)) => digits(value, 4),
        };
        let row = |name: String, span: std::ops::Range<usize>| {
            [name]
                .into_iter()
                .chain(figures.iter().enumerate().map(|(column, values)| cell(column, &values[span.clone()])))
                .collect()
        };
        match draws.shape {
            Shape::Number => rows.push(row(name.into(), 0..1)),
            Shape::Vector(..=12) => rows.extend((0..count).map(|at| row(format!("{name}[{}]", at + 1), at..at + 1))),
            _ => rows.push(row(
                format!("{name} ({})", counted(count, if draws.space().is_ok() { "node" } else { "value" })),
                0..count,
            )),
        }
    }
    let width = rows[1..].iter().map(Vec::len).max().unwrap_or(0);
    rows[0].truncate(width);
    Ok(rows)
}

fn quantity(quantity: &Quantity, most: usize) -> Result<String> {
    let entry = |value: f64| match value {
        _ if value.is_nan() => "missing".into(),
        _ if quantity.logical => (value != 0.0).to_string(),
        _ => number(value),
    };
    if let Shape::Formula = quantity.shape {
        return Ok("a formula, which has values on a mesh: `field(formula, M)`".into());
    }
    if let Some(drawn) = Drawn::of(quantity)? {
        return Ok(format!(
            "{} of {}\n{}",
            counted(drawn.count, "draw"),
            quantity.shape.describe(),
            aligned(&summary_rows([("", Ok(quantity.clone()))].into_iter())?)
        ));
    }
    let values = quantity.listed()?;
    Ok(match quantity.shape {
        Shape::Number => entry(values[0]),
        Shape::Matrix(rows, columns) => {
            let row = |row: Option<usize>| {
                elided(columns, most.min(8))
                    .map(|column| {
                        row.zip(column).map_or("...".into(), |(row, column)| entry(values[row * columns + column]))
                    })
                    .collect()
            };
            format!(
                "{}\n{}",
                quantity.shape.describe(),
                aligned(&elided(rows, most.min(BRIEF)).map(row).collect::<Vec<_>>())
            )
        }
        Shape::Vector(count) => listed(count, most, |at| entry(values[at])),
        _ => format!(
            "field on {}, from {} to {}",
            counted(values.len(), "node"),
            entry(extent(&values).0),
            entry(extent(&values).1)
        ),
    })
}

/// `briefly` is for a bare expression: short lists, and a small picture of a field.
pub fn text(value: &Value, briefly: bool, in_colour: bool) -> Result<String> {
    let most = if briefly { BRIEF } else { FULL };
    Ok(match value {
        Value::Quantity(field @ Quantity { shape: Shape::Field(_), .. }) if briefly && field.term.is_known() => {
            let picture =
                figures::of_field(field, &Default::default()).ok().map(|figure| terminal::render(&figure, in_colour));
            [quantity(field, most)?].into_iter().chain(picture).collect::<Vec<_>>().join("\n")
        }
        Value::Quantity(value) => quantity(value, most)?,
        Value::Text(text) => text.to_string(),
        Value::Texts(column) => listed(column.count(), most, |row| format!("{:?}", column.label(row))),
        Value::Graph(graph) => survey::report(graph).lines().map(harmless).collect::<Vec<_>>().join("\n"),
        Value::Mesh(space) => {
            let mut cells = 0;
            space.mesh.for_each_cell(|_| cells += 1);
            let names = space.mesh.plane().map(|plane| {
                plane.named_sides.iter().map(|(name, _)| format!(", boundary {name:?}")).collect::<String>()
            });
            format!(
                "mesh: {}, {}{}",
                counted(space.mesh.nodes, "node"),
                counted(cells, if names.is_some() { "triangle" } else { "element" }),
                names.unwrap_or_default()
            )
        }
        Value::Points(_) => table(&Sheet::of(&[(String::new(), value.clone())])?.table, most),
        Value::Edges(edges) => format!(
            "{} {}",
            counted(edges.edges.len(), "edge"),
            listed(edges.edges.len(), most, |at| harmless(&edges.graph.edge_label(edges.edges[at] as usize)))
        ),
        Value::State(state) => {
            format!("a state of {}", state.names.iter().map(|name| name.name.as_str()).collect::<Vec<_>>().join(", "))
        }
        Value::Posterior(posterior) => {
            format!("{}\n{}", aligned(&summary_rows(posterior.main_names())?), posterior.verdict)
        }
        Value::Table(sheet) if sheet.table.keys > 0 && sheet.table.rows() > 1 => {
            // The last of a study's variables is taken for its repetitions.
            let by: Vec<&Column> = sheet.table.columns[..sheet.table.keys - 1].iter().collect();
            format!("{}\n\n{}", table(&sheet.table, most.min(40)), table(&summarise(&sheet.table, &by), most))
        }
        Value::Table(sheet) => table(&sheet.table, most),
        Value::Record(record) => {
            record.iter().map(|(name, value)| format!("{name} = {}", number(*value))).collect::<Vec<_>>().join(", ")
        }
        Value::Figure(figure) => terminal::render(figure, in_colour),
        other => other.kind().phrase().into(),
    })
}

impl Value {
    /// Numbers keep every digit. A table is an object of columns; what has no data is its description.
    pub fn to_json(&self) -> Result<Json> {
        Ok(match self {
            Self::Quantity(draws) if draws.term.needs.drawn => {
                let figure = |summary: Quantity| Self::from(summary).to_json();
                json!({ "mean": figure(summaries::mean(draws)?)?, "sd": figure(summaries::sd(draws)?)? })
            }
            Self::Quantity(quantity) => {
                let mut entries: Vec<Json> =
                    quantity
                        .listed()?
                        .into_iter()
                        .map(|value| {
                            if quantity.logical && !value.is_nan() { (value != 0.0).into() } else { json_number(value) }
                        })
                        .collect();
                match quantity.shape {
                    Shape::Number => entries.remove(0),
                    Shape::Matrix(_, columns) => entries.chunks(columns).collect(),
                    _ => entries.into(),
                }
            }
            Self::Texts(column) => json_cells(column).into(),
            Self::Table(sheet) => table_out::json(&sheet.table),
            Self::Points(_) => table_out::json(&Sheet::of(&[(String::new(), self.clone())])?.table),
            Self::Record(record) => record.iter().map(|&(name, value)| (name, json_number(value))).collect(),
            Self::Posterior(posterior) => {
                json!({ "method": posterior.method, "verdict": posterior.verdict, "summary": table_out::json(&summary_table(posterior)?) })
            }
            Self::Graph(graph) => {
                json!({ "vertices": graph.vertices.len(), "edges": graph.edges.len(), "components": graph.component_count, "length": graph.length() })
            }
            _ => text(self, false, false)?.into(),
        })
    }
}
