//! From values to figures.

use super::value::Edges;
use super::{Value, summaries};
use crate::base::text::number;
use crate::base::{Result, fault};
use crate::graph::{Graph, Place};
use crate::ir::Term;
use crate::lower::{Domain, Points, Quantity, Shape};
use crate::mesh::Network;
use crate::plot::{Figure, Layer, Panel, Style, histogram};

#[derive(Clone)]
pub struct Extras {
    pub truth: Option<Quantity>,
    pub sensors: Option<Points>,
    /// Readings at the sensors.
    pub data: Option<Vec<f64>>,
    pub along: Option<Value>,
    pub draws: usize,
    pub level: f64,
    pub label: String,
    pub style: Option<Style>,
}

impl Default for Extras {
    fn default() -> Self {
        Self {
            truth: None,
            sensors: None,
            data: None,
            along: None,
            draws: 0,
            level: 0.95,
            label: String::new(),
            style: None,
        }
    }
}

/// Edges, each with whether it is walked from its start.
fn route(graph: &Graph, along: &Value) -> Result<Vec<(u32, bool)>> {
    let elsewhere = || fault!("`along` is on another graph than the field");
    if let Value::Edges(Edges { graph: own, edges, .. }) = along {
        let ends = |at: usize| own.edges[edges[at] as usize].ends;
        let mut at = ends(0)[usize::from(edges.len() > 1 && !ends(1).contains(&ends(0)[1]))];
        let step = |index: usize| {
            let forwards = ends(index)
                .iter()
                .position(|&end| end == at)
                .ok_or_else(|| fault!("edge {} of `along` does not start where the one before ends", index + 1))?
                == 0;
            at = ends(index)[usize::from(forwards)];
            Ok((edges[index], forwards))
        };
        return if own.key == graph.key { (0..edges.len()).map(step).collect() } else { Err(elsewhere()) };
    }
    let stops: Points = along.to()?;
    let leg = |pair: &[Place]| match (pair[0], pair[1]) {
        _ if stops.domain.graph("`along`")?.key != graph.key => Err(elsewhere()),
        (Place::Vertex(from), Place::Vertex(to)) => graph
            .route(from, to)
            .ok_or_else(|| fault!("no path joins vertex `{}` to the next", graph.vertex_label(from as usize))),
        _ => Err(fault!("a path is given by its vertices or its edges")),
    };
    Some(stops.places.windows(2).map(leg).collect::<Result<Vec<_>>>()?.concat())
        .filter(|route| !route.is_empty())
        .ok_or_else(|| fault!("a path needs two vertices"))
}

/// A curve, or the mean, band and some draws of curves.
pub fn curves(xs: &[f64], ys: &Quantity, truth: Option<&Quantity>, extras: &Extras) -> Result<Panel> {
    let mut panel = Panel::default();
    let points = |ys: &Quantity| {
        Shape::Vector(xs.len()).join(&ys.shape)?;
        let ys = Quantity { shape: Shape::Vector(xs.len()), ..ys.clone() }.listed()?;
        Ok::<_, crate::base::Fault>(xs.iter().zip(ys).map(|(&x, y)| [x, y]).collect::<Vec<_>>())
    };
    let style = extras.style.unwrap_or(if xs.is_sorted() { Style::Line } else { Style::Dots });
    if ys.term.needs.drawn {
        let [low, high] =
            [-extras.level, extras.level].map(|side| points(&summaries::quantile(ys, (1.0 + side) / 2.0)?));
        let mut band: Vec<[f64; 3]> = low?.iter().zip(high?).map(|(low, high)| [low[0], low[1], high[1]]).collect();
        band.sort_by(|a, b| a[0].total_cmp(&b[0]));
        panel.layers.push(match style {
            Style::Dots => Layer::Intervals(band.into()),
            _ => Layer::Band { points: band.into(), label: format!("{}% band", number(100.0 * extras.level)) },
        });
        for (at, draw) in summaries::picked(ys, |count| {
            Ok((0..extras.draws.min(count)).map(|at| at * count / extras.draws.min(count)).collect())
        })?
        .iter()
        .enumerate()
        {
            panel.series(points(draw)?, Style::Faint, if at == 0 { "draws" } else { "" });
        }
    }
    let with_interval = format!("mean and {}% interval", number(100.0 * extras.level));
    let label = match (extras.label.as_str(), ys.term.needs.drawn) {
        ("", true) if style == Style::Dots => &with_interval,
        ("", true) => "mean",
        ("", false) if truth.is_some() => "estimate",
        (label, _) => label,
    };
    let present = points(&summaries::mean(ys)?)?.into_iter().filter(|point| (point[0] + point[1]).is_finite());
    panel.series(present, style, label);
    truth.into_iter().try_for_each(|truth| {
        points(truth)
            .map(|points| panel.series(points, if style == Style::Dots { style } else { Style::Dashed }, "truth"))
    })?;
    Ok(panel)
}

fn profile(field: &Quantity, network: &Network, route: &[(u32, bool)], extras: &Extras) -> Result<Panel> {
    let graph = &network.graph;
    // An interval is drawn against its own coordinate.
    let start = match &graph.edges[0].path[..] {
        [[left, 0.0, 0.0], [right, 0.0, 0.0]]
            if graph.edges.len() == 1 && route == [(0, true)] && right - left == graph.edges[0].length =>
        {
            Some(*left)
        }
        _ => None,
    };
    let (mut xs, mut places, mut travelled, mut readings) = (Vec::new(), Vec::new(), start.unwrap_or(0.0), Vec::new());
    for &(at, forwards) in route {
        let (edge, elements) = (&graph.edges[at as usize], network.nodes_of(at as usize).len() - 1);
        let walked = |along: f64| if forwards { along } else { edge.length - along };
        for along in (0..=elements).map(|node| edge.length * (node as f64 / elements as f64)) {
            xs.push(travelled + along);
            places.push(Place::Edge(at, walked(along)));
        }
        for (&place, &value) in
            extras.sensors.iter().flat_map(|sensors| sensors.places.iter()).zip(extras.data.iter().flatten())
        {
            let along = match place {
                Place::Edge(on, along) if on == at => Some(along),
                Place::Vertex(vertex) => {
                    edge.ends.iter().position(|&end| end == vertex).map(|end| end as f64 * edge.length)
                }
                _ => None,
            };
            readings.extend(along.filter(|_| !value.is_nan()).map(|along| [travelled + walked(along), value]));
        }
        travelled += edge.length;
    }
    let points = Points::list(Domain::Graph(graph.clone()), places);
    let mut panel = curves(
        &xs,
        &field.at(&points)?,
        extras.truth.as_ref().map(|truth| truth.at(&points)).transpose()?.as_ref(),
        extras,
    )?;
    if !readings.is_empty() {
        panel.series(readings, Style::Dots, "data");
    }
    panel.labels[0] = if start.is_some() { "x".into() } else { distance_label(graph.frame.unit().trim()) };
    Ok(panel)
}

/// Sensors with data take their colour from them.
pub fn with_sensors(mut panel: Panel, extras: &Extras, data: Option<&[f64]>) -> Result<Panel> {
    let Some(sensors @ Points { domain, places, .. }) = &extras.sensors else { return Ok(panel) };
    let positions = places.iter().filter_map(|&place| domain.position(place));
    match data {
        Some(data) => {
            Shape::Vector(sensors.places.len()).join(&Shape::Vector(data.len()))?;
            panel.layers.push(Layer::Readings(positions.zip(data).map(|([x, y, _], &value)| [x, y, value]).collect()));
        }
        None => panel.series(positions.map(|[x, y, _]| [x, y]), Style::Dots, ""),
    }
    Ok(panel)
}

/// One number's draws against another's.
pub fn scatter(x: &Quantity, y: &Quantity) -> Result<Panel> {
    let pair = Quantity::new(Term::concat(vec![x.term.clone(), y.term.clone()]), Shape::Vector(2));
    let (both, mut panel) = (summaries::series(&pair)?.0, Panel::default());
    let (xs, ys) = both.split_at(both.len() / 2);
    panel.series(xs.iter().zip(ys).map(|(&x, &y)| [x, y]), Style::Dots, "");
    Ok(panel)
}

pub fn of_field(field: &Quantity, extras: &Extras) -> Result<Figure> {
    let space = field.space()?;
    if let Some((sensors, data)) = extras.sensors.as_ref().zip(extras.data.as_ref()) {
        sensors.shape().join(&Shape::Vector(data.len()))?;
    }
    match (space.mesh.network(), &extras.along) {
        (Some(network), Some(along)) => {
            return Ok(profile(field, network, &route(&network.graph, along)?, extras)?.into());
        }
        (Some(network), None) if network.graph.edges.len() == 1 => {
            return Ok(profile(field, network, &[(0, true)], extras)?.into());
        }
        (None, Some(_)) => return Err(fault!("`along` works on graphs only, and this is a plane mesh")),
        _ => {}
    }
    let map = |title: &str, field: &Quantity| {
        let term = field.on(space)?;
        let term = term.spread(term.len.max(space.mesh.nodes));
        let panel = Panel { title: title.into(), ..Panel::of_mesh(&space.mesh, Some(term.values()?))? };
        with_sensors(panel, extras, extras.data.as_deref().filter(|_| title != "sd"))
    };
    let is_drawn = field.term.needs.drawn;
    let title = if is_drawn { "mean" } else { extras.truth.as_ref().map_or("", |_| "estimate") };
    let mut figure = Figure::from(map(title, &summaries::mean(field)?)?);
    if let Some(truth) = &extras.truth {
        figure.panels.insert(0, map("truth", truth)?);
        figure.share_scale();
    }
    figure.panels.extend(is_drawn.then(|| map("sd", &summaries::sd(field)?)).transpose()?);
    figure.columns = figure.panels.len();
    Ok(figure)
}

pub fn of_values(values: &[f64], bins: Option<usize>, truth: Option<f64>) -> Panel {
    let bars = histogram(values, bins);
    let top = bars.iter().map(|bar| bar[2]).fold(0.0, f64::max);
    let mut panel =
        Panel { labels: [String::new(), "density".into()], layers: vec![Layer::Bars(bars)], ..Panel::default() };
    truth.into_iter().for_each(|truth| panel.series([[truth, 0.0], [truth, top]], Style::Dashed, "truth"));
    panel
}

pub fn trace(draws: &Quantity) -> Result<Panel> {
    let ((values, chains), mut panel) = (summaries::series(draws)?, Panel::default());
    for (chain, values) in values.chunks(values.len() / chains).enumerate() {
        let label = if (2..=8).contains(&chains) { format!("chain {}", chain + 1) } else { String::new() };
        panel.series((1..).zip(values).map(|(at, &value)| [f64::from(at), value]), Style::Line, &label);
    }
    Ok(panel)
}

/// The picture that suits a quantity.
pub fn of_quantity(quantity: &Quantity, extras: &Extras) -> Result<Figure> {
    match quantity.shape {
        Shape::Number => Ok(of_values(
            &summaries::series(quantity)?.0,
            None,
            extras.truth.clone().map(|truth| Value::from(truth).to()).transpose()?,
        )
        .into()),
        Shape::Vector(len) => {
            // A few entries are separate things, such as coefficients, and no curve joins them.
            let categories: Vec<String> = (1..=len).take_while(|_| len <= 16).map(|at| at.to_string()).collect();
            let extras = Extras { style: extras.style.or((len <= 16).then_some(Style::Dots)), ..extras.clone() };
            let panel =
                curves(&(1..=len).map(|at| at as f64).collect::<Vec<_>>(), quantity, extras.truth.as_ref(), &extras)?;
            Ok(Panel { labels: ["entry".into(), String::new()], categories, ..panel }.into())
        }
        _ => of_field(quantity, extras),
    }
}

/// A title for the whole goes in front of each panel's own.
pub fn entitle(figure: &mut Figure, title: &str) {
    for panel in figure.panels.iter_mut().filter(|_| !title.is_empty()) {
        panel.title = if panel.title.is_empty() { title.into() } else { format!("{title}: {}", panel.title) };
    }
}

fn distance_label(unit: &str) -> String {
    if unit.is_empty() { "distance".into() } else { format!("distance ({unit})") }
}
