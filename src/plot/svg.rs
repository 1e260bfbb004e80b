//! Figures as SVG.

use super::axis::Axis;
use super::map_svg::{self, path};
use super::{Figure, INK, Layer, Panel, Style, Xy, colours, shade};

const WIDTH: f64 = 400.0;
const CHART_HEIGHT: f64 = 260.0;
/// About the width of a digit.
const LETTER: f64 = 7.6;

/// Text for XML and HTML. Characters that XML forbids become spaces.
pub fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '&' | '<' | '>' | '"' | '\'' => format!("&#{};", u32::from(character)),
        '\0'..='\x08' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}' => " ".into(),
        _ => character.into(),
    };
    text.chars().map(escape).collect()
}

fn text([x, y]: Xy, anchor: &str, more: &str, content: &str) -> String {
    if content.is_empty() {
        String::new()
    } else {
        format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\"{more}>{}</text>\n", escaped(content))
    }
}

fn stroke(data: &str, colour: u32, more: &str) -> String {
    format!("<path d=\"{data}\" fill=\"none\" stroke=\"#{colour:06x}\"{more}/>\n")
}

fn area(data: &str, colour: u32, opacity: f64, outline: &str) -> String {
    format!("<path d=\"{data}Z\" fill=\"#{colour:06x}\" fill-opacity=\"{opacity}\" stroke=\"{outline}\"/>\n")
}

fn rectangle([left, right]: Xy, [top, bottom]: Xy) -> String {
    path([[left, top], [right, top], [right, bottom], [left, bottom]])
}

fn widest(ticks: &[(f64, String)]) -> f64 {
    LETTER * ticks.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0) as f64
}

/// Of the points that fall in one narrow column, keeps the first, the last and the extremes.
fn thinned(points: impl Iterator<Item = Xy>) -> Vec<Xy> {
    let points: Vec<Xy> = points.filter(|point| (point[0] + point[1]).is_finite()).collect();
    let keep = |column: &[Xy]| {
        let by_height = |a: &&Xy, b: &&Xy| a[1].total_cmp(&b[1]);
        let extremes =
            [column.first(), column.iter().min_by(by_height), column.iter().max_by(by_height), column.last()];
        if column.len() <= 4 { column.to_vec() } else { extremes.into_iter().flatten().copied().collect() }
    };
    points.chunk_by(|a, b| (4.0 * a[0]).floor() == (4.0 * b[0]).floor()).flat_map(keep).collect()
}

fn series(points: impl Iterator<Item = Xy>, style: Style, colour: u32, on_map: bool) -> String {
    let more = match style {
        Style::Line => " stroke-width=\"1.6\" stroke-linejoin=\"round\"",
        Style::Dashed => " stroke-width=\"1.3\" stroke-dasharray=\"5 3\"",
        Style::Faint => " stroke-width=\"0.7\" stroke-opacity=\"0.45\"",
        Style::Dots => {
            let mut seen = std::collections::HashSet::new();
            let points: Vec<Xy> = points
                .filter(|point| {
                    (point[0] + point[1]).is_finite() && seen.insert(point.map(|coordinate| coordinate as i32))
                })
                .collect();
            let radius = (40.0 / (points.len() as f64).sqrt()).clamp(1.0, 2.8);
            let paint = if on_map {
                format!("fill=\"white\" stroke=\"#{INK:06x}\" stroke-width=\"0.8\"")
            } else {
                format!("fill=\"#{colour:06x}\" fill-opacity=\"0.8\"")
            };
            return format!(
                "<g {paint}>{}</g>\n",
                points
                    .iter()
                    .map(|[x, y]| format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\"/>"))
                    .collect::<String>()
            );
        }
    };
    stroke(&path(thinned(points)), colour, more)
}

struct Layout<'a> {
    panel: &'a Panel,
    axes: [Axis; 2],
    /// Room to the left, above, to the right and below.
    margins: [f64; 4],
    size: Xy,
    /// Each labelled layer with its colour and position above the frame.
    legend: Vec<(&'a Layer, u32, &'a str, Xy)>,
}

impl<'a> Layout<'a> {
    fn new(panel: &'a Panel) -> Self {
        let (mut bounds, mut size) = (panel.bounds(), [WIDTH, CHART_HEIGHT]);
        if let Some(aspect) = panel.aspect {
            // A map keeps its proportions, and a thin one gains room around it.
            let extent = [bounds[0][1] - bounds[0][0], aspect * (bounds[1][1] - bounds[1][0])];
            let longest = extent[0].max(extent[1]).max(f64::MIN_POSITIVE);
            for (axis, unit) in [1.0, aspect].into_iter().enumerate() {
                let shown = (extent[axis] + 0.06 * longest).max(0.3 * longest);
                let spare = (shown - extent[axis]) / 2.0 / unit;
                (bounds[axis], size[axis]) =
                    ([bounds[axis][0] - spare, bounds[axis][1] + spare], WIDTH * shown / (1.06 * longest));
            }
        }
        let margin = if panel.aspect.is_some() { 0.0 } else { 0.04 };
        let axes = [
            Axis::new(bounds[0], panel.log[0], margin / 2.0, [0.0, size[0]]),
            Axis::new(bounds[1], panel.log[1], margin, [size[1], 0.0]),
        ];
        let (mut legend, mut next) = (Vec::new(), [0.0, 0.0]);
        for (layer, colour) in colours(panel) {
            if let Layer::Series { label, .. } | Layer::Band { label, .. } = layer
                && !label.is_empty()
            {
                let width = 38.0 + 6.8 * label.chars().count() as f64;
                next = if next[0] > 0.0 && next[0] + width > size[0] + 12.0 { [0.0, next[1] + 17.0] } else { next };
                legend.push((layer, colour, label.as_str(), next));
                next[0] += width;
            }
        }
        let legend_height = if legend.is_empty() { 0.0 } else { next[1] + 20.0 };
        legend.iter_mut().for_each(|entry| entry.3[1] += 8.0 - legend_height);
        let room = |text: &str| if text.is_empty() { 0.0 } else { 20.0 };
        let mut layout = Self { panel, axes, margins: [0.0; 4], size, legend };
        let overhang = (4.0 * panel.title.chars().count() as f64 - size[0] / 2.0).max(0.0);
        let (left, right) = (
            16.0 + widest(&axes[1].ticks(44.0)) + room(&panel.labels[1]),
            layout.colour_axis().map_or(24.0, |axis| 44.0 + widest(&axis.ticks(44.0))),
        );
        layout.margins = [
            left.max(overhang),
            12.0 + legend_height + room(&panel.title),
            right.max(overhang),
            28.0 + room(&panel.labels[0]),
        ];
        layout
    }

    fn colour_axis(&self) -> Option<Axis> {
        self.panel.colour_range().map(|range| Axis::new(range, false, 0.0, [self.size[1], 0.0]))
    }

    fn layer(&self, layer: &Layer, colour: u32) -> String {
        let [across, up] = self.axes;
        let place = |[x, y]: Xy| [across.place(x), up.place(y)];
        match layer {
            Layer::Map(shapes) => map_svg::draw(shapes, place, self.panel.colour_range().unwrap_or([0.0, 1.0])),
            Layer::Series { points, style, .. } => {
                series(points.iter().copied().map(place), *style, colour, self.panel.aspect.is_some())
            }
            Layer::Band { points, .. } => {
                let (low, high) = (
                    points.iter().map(|point| [point[0], point[1]]),
                    points.iter().rev().map(|point| [point[0], point[2]]),
                );
                area(&path(thinned(low.chain(high).map(place))), colour, 0.2, "none")
            }
            Layer::Intervals(points) => {
                let bars: String =
                    points.iter().map(|&[x, low, high]| path([place([x, low]), place([x, high])])).collect();
                stroke(&bars, colour, " stroke-width=\"1.3\" stroke-opacity=\"0.6\"")
            }
            Layer::Readings(points) => {
                let ([low, high], radius) = (
                    self.panel.colour_range().unwrap_or([0.0, 1.0]),
                    (50.0 / (points.len() as f64).sqrt()).clamp(1.5, 4.5),
                );
                let dot = |&[x, y, value]: &[f64; 3]| {
                    let ([x, y], fill) = (place([x, y]), shade((value - low) / (high - low)));
                    format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\" fill=\"#{fill:06x}\"/>")
                };
                format!(
                    "<g stroke=\"#{INK:06x}\" stroke-width=\"0.8\">{}</g>\n",
                    points.iter().map(dot).collect::<String>()
                )
            }
            Layer::Bars(bars) => bars
                .iter()
                .map(|&[left, right, height]| {
                    area(
                        &rectangle([left, right].map(|x| across.place(x)), [height, 0.0].map(|y| up.place(y))),
                        colour,
                        0.75,
                        "white",
                    )
                })
                .collect(),
            Layer::Boxes(boxes) => {
                let one = |(at, stats): (u32, &super::BoxStats)| {
                    let (x, [least, lower, median, upper, most]) =
                        (across.place(f64::from(at)), stats.marks.map(|y| up.place(y)));
                    let half = (0.3 * self.size[0] / boxes.len() as f64).min(36.0);
                    let bar = |y: f64, half: f64| path([[x - half, y], [x + half, y]]);
                    let whiskers = [
                        path([[x, least], [x, lower]]),
                        path([[x, upper], [x, most]]),
                        bar(least, half / 2.0),
                        bar(most, half / 2.0),
                    ]
                    .concat();
                    let outliers = series(stats.outliers.iter().map(|&y| [x, up.place(y)]), Style::Dots, INK, true);
                    let body = area(&rectangle([x - half, x + half], [upper, lower]), colour, 0.3, "#222222");
                    [stroke(&whiskers, INK, ""), body, stroke(&bar(median, half), INK, " stroke-width=\"2\""), outliers]
                        .concat()
                };
                (1..).zip(boxes).map(one).collect()
            }
        }
    }

    /// With the frame's top left corner at the origin.
    fn draw(&self) -> String {
        let (panel, [width, height], [across, up]) = (self.panel, self.size, self.axes);
        let mut svg: String = colours(panel).map(|(layer, colour)| self.layer(layer, colour)).collect();
        let mut lines = rectangle([0.0, width], [0.0, height]) + "Z";
        let named = (1..).zip(&panel.categories).map(|(at, name)| (across.place(f64::from(at)), name.clone()));
        let x_ticks = if panel.categories.is_empty() {
            across.ticks((widest(&across.ticks(50.0)) + 20.0).max(50.0))
        } else {
            named.collect()
        };
        let squeeze = (width / x_ticks.len().max(1) as f64 / (widest(&x_ticks) + 4.0)).min(1.0);
        for (x, label) in &x_ticks {
            lines += &path([[*x, height], [*x, height + 4.0]]);
            svg += &text([*x, height + 18.0], "middle", &format!(" font-size=\"{:.1}\"", 12.0 * squeeze), label);
        }
        for (y, label) in up.ticks(44.0) {
            lines += &path([[-4.0, y], [0.0, y]]);
            svg += &text([-7.0, y + 4.0], "end", "", &label);
        }
        if let Some(axis) = self.colour_axis() {
            for step in (0..64).map(f64::from) {
                svg += &area(
                    &rectangle([width + 12.0, width + 24.0], [height * step / 64.0, height]),
                    shade(1.0 - (step + 0.5) / 64.0),
                    1.0,
                    "none",
                );
            }
            for (y, label) in axis.ticks(44.0) {
                lines += &path([[width + 24.0, y], [width + 28.0, y]]);
                svg += &text([width + 31.0, y + 4.0], "start", "", &label);
            }
        }
        for &(layer, colour, label, [x, y]) in &self.legend {
            svg += &match layer {
                Layer::Series { style: Style::Dots, .. } => {
                    series([[x + 10.0, y]].into_iter(), Style::Dots, colour, panel.aspect.is_some())
                }
                Layer::Series { style, .. } => series([[x, y], [x + 20.0, y]].into_iter(), *style, colour, false),
                _ => area(&rectangle([x, x + 20.0], [y - 5.0, y + 5.0]), colour, 0.2, "none"),
            };
            svg += &text([x + 25.0, y + 4.0], "start", "", label);
        }
        let title_line = self.legend.first().map_or(-9.0, |entry| entry.3[1] - 14.0);
        let y_label = text(
            [-height / 2.0, -widest(&up.ticks(44.0)) - 16.0],
            "middle",
            " transform=\"rotate(-90)\"",
            &panel.labels[1],
        );
        let title = text([width / 2.0, title_line], "middle", " font-size=\"14\"", &panel.title);
        [
            svg,
            stroke(&lines, INK, " stroke-width=\"0.8\""),
            text([width / 2.0, height + 38.0], "middle", "", &panel.labels[0]),
            y_label,
            title,
        ]
        .concat()
    }
}

pub fn render(figure: &Figure) -> String {
    let layouts: Vec<Layout> = figure.panels.iter().map(Layout::new).collect();
    // Frames line up: a column shares its room to the left, and a row its room above.
    let offsets = |axis: usize, line_of: &dyn Fn(usize) -> usize| {
        let (mut origins, mut end) = (Vec::new(), 0.0);
        for line in 0..=(0..layouts.len()).map(line_of).max().unwrap_or(0) {
            let members =
                || layouts.iter().enumerate().filter(|(at, _)| line_of(*at) == line).map(|(_, layout)| layout);
            origins.push(end + members().map(|layout| layout.margins[axis]).fold(0.0, f64::max));
            end = origins[line]
                + members().map(|layout| layout.size[axis] + layout.margins[axis + 2]).fold(0.0, f64::max);
        }
        (origins, end.ceil())
    };
    let ((lefts, width), (tops, height)) =
        (offsets(0, &|at| at % figure.columns), offsets(1, &|at| at / figure.columns));
    let placed = |(at, layout): (usize, &Layout)| {
        format!(
            "<g transform=\"translate({:.0} {:.0})\">\n{}</g>\n",
            lefts[at % figure.columns],
            tops[at / figure.columns],
            layout.draw()
        )
    };
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"DejaVu Sans, Verdana, sans-serif\" font-size=\"12\" fill=\"#{INK:06x}\">\n\
         <rect width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n{}</svg>\n",
        layouts.iter().enumerate().map(placed).collect::<String>()
    )
}
