//! Figures.

use super::super::figures::{self, Extras};
use super::super::posterior::Posterior;
use super::super::sheet::Sheet;
use super::super::summaries;
use super::tables::grouping;
use super::{Builtin, Call, Value, builtin};
use crate::base::text::number;
use crate::base::{Result, fault, limits};
use crate::lower::{Quantity, Shape};
use crate::plot::{BoxStats, Figure, Layer, Panel, Style};
use std::sync::Arc;

const MOST_PANELS: usize = 100;

pub const BUILTINS: &[Builtin] = &[
    builtin(
        "plot(x: drawn number|vector|field|graph|mesh|posterior, y: drawn number|vector = auto, truth: number|vector|field = auto, sensors: point|points = auto, data: vector = auto, along: edge|edges|points = auto, draws: number = 0, level: number = 0.95, style: \"line\"|\"dots\"|\"dashed\" = auto, label: text = auto, title: text = auto, xlabel: text = auto, ylabel: text = auto, log: \"x\"|\"y\"|\"xy\" = auto) -> plotted",
        "A field on its network or plane, or its profile on an interval or `along` edges or a path through vertices, with `sensors` and their `data`; `y` against `x`, which may be two numbers' draws; or a histogram of a number's draws. Draws show as maps of mean and sd, or as a mean with a band of this `level` and some `draws`. Of a posterior, it shows each unknown, or `enkbf`'s residual path.",
        plot,
    ),
    builtin(
        "trace(x: drawn number, title: text = auto, ylabel: text = auto) -> figure",
        "A number's draws in order, chain by chain.",
        |call| {
            finish(call, Panel { labels: ["draw".into(), call.source("x")], ..figures::trace(&call.get("x")?)? }.into())
        },
    ),
    builtin(
        "histogram(x: drawn number|vector|field, bins: number = auto, truth: number = auto, title: text = auto, xlabel: text = auto) -> figure",
        "The density of entries or draws.",
        |call| {
            let x: Quantity = call.get("x")?;
            x.require_finite("a value")?;
            let mut panel =
                figures::of_values(&summaries::series(&x)?.0, call.count_if("bins", 1, 1000)?, call.optional("truth")?);
            panel.labels[0] = call.source("x");
            finish(call, panel.into())
        },
    ),
    builtin(
        "boxplot(table: table, columns: text|texts, by: text|texts = auto, title: text = auto, ylabel: text = auto, log: \"y\" = auto) -> figure",
        "A box for each column and group. Whiskers reach 1.5 box lengths.",
        boxplot,
    ),
    builtin(
        "panels(figures: figures, columns: number = auto, shared: number = false) -> figure",
        "Figures in a grid. With `shared`, maps have one colour scale and charts one y axis.",
        |call| {
            let panels = panels(call)?;
            let columns = call.count_if("columns", 1, MOST_PANELS)?.unwrap_or(if panels.len() == 3 {
                3
            } else {
                (panels.len() as f64).sqrt().ceil() as usize
            });
            let mut figure = Figure { columns: columns.min(panels.len()), panels };
            if call.flag("shared")? {
                figure.share_scale();
            }
            finish(call, figure)
        },
    ),
    builtin(
        "overlay(figures: figures, title: text = auto, xlabel: text = auto, ylabel: text = auto, log: \"x\"|\"y\"|\"xy\" = auto) -> figure",
        "Figures on the axes of the first.",
        |call| {
            let all = panels(call)?;
            finish(
                call,
                Panel {
                    layers: all.iter().flat_map(|panel| panel.layers.clone()).collect(),
                    limits: None,
                    ..all[0].clone()
                }
                .into(),
            )
        },
    ),
];

fn panels(call: &Call) -> Result<Vec<Panel>> {
    let figures = call.get::<Arc<[Value]>>("figures")?.iter().map(Value::to).collect::<Result<Vec<Arc<Figure>>>>()?;
    let panels: Vec<Panel> = figures.iter().flat_map(|figure| figure.panels.clone()).collect();
    limits::within(panels.iter().map(|panel| panel.layers.len() as f64).sum(), 100 * MOST_PANELS, "layers")?;
    limits::within(panels.len() as f64, MOST_PANELS, "panels").map(|_| panels)
}

/// Applies the title, labels and log axes of the call.
fn finish(call: &Call, mut figure: Figure) -> Result<Value> {
    figures::entitle(&mut figure, call.text("title")?.as_deref().unwrap_or_default());
    for panel in &mut figure.panels {
        for (axis, name) in ["x", "y"].into_iter().enumerate() {
            call.text(&format!("{name}label"))?.into_iter().for_each(|label| panel.labels[axis] = label.to_string());
            panel.log[axis] |= call.text("log")?.is_some_and(|log| log.contains(name));
            match panel.bounds()[axis] {
                [least, most] if !(most - least).is_finite() => return Err(fault!("there is nothing finite to plot")),
                _ if panel.log[axis] && panel.aspect.is_some() => {
                    return fault!("a map has no log axes").hint("plot the logarithm of the field").into();
                }
                [least, _] if panel.log[axis] && least <= 0.0 => {
                    return Err(fault!("a log axis cannot show {name} = {}", number(least)));
                }
                _ => {}
            }
        }
    }
    Ok(Arc::new(figure).into())
}

fn of_posterior(posterior: &Posterior, extras: &Extras) -> Result<Figure> {
    if !posterior.figures.residual_path.is_empty() {
        let mut panel =
            Panel { labels: ["time".into(), "squared residual".into()], log: [true; 2], ..Panel::default() };
        panel.series(posterior.figures.residual_path.iter().copied().filter(|point| point[1] > 0.0), Style::Line, "");
        return Ok(panel.into());
    }
    let mut panels = Vec::new();
    for (name, draws) in posterior.main_names().take(MOST_PANELS / 2) {
        let mut figure = figures::of_quantity(&draws?, extras)?;
        figures::entitle(&mut figure, name);
        panels.extend(figure.panels);
    }
    if panels.is_empty() {
        Err(fault!("the posterior has no unknowns"))
    } else {
        Ok(Figure { columns: panels.len().min(2), panels })
    }
}

fn plot(call: &mut Call) -> Result<Value> {
    let style = call.text("style")?.map(|style| {
        [("dots", Style::Dots), ("dashed", Style::Dashed)]
            .iter()
            .find(|known| known.0 == &*style)
            .map_or(Style::Line, |known| known.1)
    });
    let extras = Extras {
        truth: call.optional("truth")?,
        sensors: call.optional("sensors")?,
        data: call.with("data", Value::numbers)?,
        along: call.optional("along")?,
        draws: call.count("draws", 0, 200)?,
        level: call.share("level")?,
        label: call.text("label")?.as_deref().unwrap_or_default().into(),
        style,
    };
    let figure = match (call.get("x")?, call.optional::<Quantity>("y")?) {
        (x, Some(y)) if matches!(y.shape, Shape::Number) => {
            Panel { labels: ["x", "y"].map(|name| call.source(name)), ..figures::scatter(&x.to()?, &y)? }.into()
        }
        (x, Some(y)) => figures::curves(&x.numbers()?, &y, extras.truth.as_ref(), &extras)?.into(),
        (Value::Graph(graph), _) => {
            figures::with_sensors(Panel::of_graph(&graph, |_| vec![f64::NAN; 2])?, &extras, extras.data.as_deref())?
                .into()
        }
        (Value::Mesh(space), _) => {
            figures::with_sensors(Panel::of_mesh(&space.mesh, None)?, &extras, extras.data.as_deref())?.into()
        }
        (Value::Posterior(posterior), _) => of_posterior(&posterior, &extras)?,
        (quantity, _) => figures::of_quantity(&quantity.to()?, &extras)?,
    };
    finish(call, figure)
}

fn boxplot(call: &mut Call) -> Result<Value> {
    let (sheet, names): (Arc<Sheet>, crate::io::table::Column) = (call.get("table")?, call.get("columns")?);
    let (by, mut boxes, mut panel) = (grouping(call, &sheet.table)?, Vec::new(), Panel::default());
    let shows_names = names.count() > 1 || by.is_empty();
    let mut groups = sheet.table.groups(&by);
    if let Some(Ok(keys)) = by.first().map(|column| &column.numbers) {
        groups.sort_by(|a, b| keys[a[0]].total_cmp(&keys[b[0]]));
    }
    for rows in groups {
        for column in (0..names.count()).map(|at| sheet.table.column(&names.label(at))) {
            let (name, numbers) = column.and_then(|column| Ok((&column.name, column.numbers.clone()?)))?;
            let mut values: Vec<f64> = rows.iter().map(|&row| numbers[row]).filter(|value| !value.is_nan()).collect();
            if !values.is_empty() {
                boxes.push(BoxStats::new(&mut values));
                panel.categories.push(
                    by.iter()
                        .map(|key| key.cell(rows[0], number))
                        .chain(shows_names.then(|| name.clone()))
                        .collect::<Vec<_>>()
                        .join(", "),
                );
            }
        }
    }
    limits::within(boxes.len() as f64, MOST_PANELS, "boxes")?;
    panel.labels = [
        by.iter().map(|key| key.name.as_str()).collect::<Vec<_>>().join(", "),
        if shows_names { String::new() } else { names.label(0) },
    ];
    panel.layers.push(Layer::Boxes(boxes));
    finish(call, panel.into())
}
