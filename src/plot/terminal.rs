//! Figures in braille characters, two dots across and four down.

use super::axis::Axis;
use super::maps::trace;
use super::{Figure, INK, Layer, Panel, Shapes, Style, Xy, colours, shade};
use crate::base::text::digits;

const COLUMNS: usize = 64;
const MOST_ROWS: usize = 14;
const MOST_PANELS: usize = 4;

/// The dots and the colour of each character.
struct Canvas {
    cells: Vec<(u8, u32)>,
    size: [usize; 2],
}

impl Canvas {
    fn set(&mut self, [x, y]: [usize; 2], colour: u32) {
        if x < self.size[0] && y < self.size[1] {
            let cell = &mut self.cells[y / 4 * COLUMNS + x / 2];
            *cell = (cell.0 | [[1, 2, 4, 64], [8, 16, 32, 128]][x % 2][y % 4], colour);
        }
    }

    fn line(&mut self, points: impl IntoIterator<Item = Xy>, colour: u32, dotted: bool) {
        let points: Vec<Xy> = points.into_iter().collect();
        for pair in points.windows(2) {
            trace(pair[0], pair[1], |pixel, _| {
                if !dotted || pixel[0] % 3 == 0 {
                    self.set(pixel, colour);
                }
            });
        }
    }
}

fn painted(text: String, colour: u32, in_colour: bool) -> String {
    let [_, red, green, blue] = colour.to_be_bytes();
    if in_colour && colour != INK { format!("\x1b[38;2;{red};{green};{blue}m{text}\x1b[0m") } else { text }
}

fn draw(panel: &Panel, in_colour: bool) -> String {
    let (bounds, mut size) = (panel.bounds(), [2 * COLUMNS, 4 * MOST_ROWS]);
    if let Some(aspect) = panel.aspect {
        let extent = [bounds[0][1] - bounds[0][0], aspect * (bounds[1][1] - bounds[1][0])];
        let scale = (size[0] as f64 / extent[0]).min(size[1] as f64 / extent[1]);
        size = [0, 1].map(|axis| ((scale * extent[axis]) as usize).clamp(2, size[axis]));
    }
    let (across, up) = (
        Axis::new(bounds[0], panel.log[0], 0.0, [0.0, size[0] as f64 - 0.01]),
        Axis::new(bounds[1], panel.log[1], 0.0, [size[1] as f64 - 0.01, 0.0]),
    );
    let (place, range) = (|[x, y]: Xy| [across.place(x), up.place(y)], panel.colour_range());
    let mut canvas = Canvas { cells: vec![(0, INK); COLUMNS * size[1].div_ceil(4)], size };
    for (layer, colour) in colours(panel) {
        match layer {
            Layer::Map(shapes) => shapes.rasterise(place, |[x, y], value| {
                let share = range.map_or(f64::NAN, |[low, high]| (value - low) / (high - low));
                // Without colour, a surface shows its values by the density of its dots.
                let is_gap = !in_colour
                    && matches!(**shapes, Shapes::Triangles(_))
                    && share < [[0, 4, 2, 6], [5, 3, 7, 1]][x % 2][y % 4] as f64 / 8.0;
                (!is_gap).then(|| canvas.set([x, y], if share.is_nan() { INK } else { shade(0.15 + 0.85 * share) }));
            }),
            Layer::Series { style: Style::Faint, .. } => {}
            Layer::Series { points, style: Style::Dots, .. } => points.iter().for_each(|&point| {
                canvas.set(place(point).map(|at| at as usize), if range.is_some() { INK } else { colour })
            }),
            Layer::Series { points, style, .. } => {
                canvas.line(points.iter().copied().map(place), colour, *style == Style::Dashed)
            }
            Layer::Band { points, .. } => [1, 2]
                .into_iter()
                .for_each(|side| canvas.line(points.iter().map(|point| place([point[0], point[side]])), colour, true)),
            Layer::Intervals(points) => points
                .iter()
                .for_each(|&[x, low, high]| canvas.line([place([x, low]), place([x, high])], colour, false)),
            Layer::Readings(points) => {
                points.iter().for_each(|&[x, y, _]| canvas.set(place([x, y]).map(|at| at as usize), INK))
            }
            Layer::Bars(bars) => canvas.line(
                bars.iter()
                    .flat_map(|&[left, right, top]| [[left, 0.0], [left, top], [right, top], [right, 0.0]])
                    .map(place),
                colour,
                false,
            ),
            Layer::Boxes(boxes) => {
                for (x, super::BoxStats { marks: [least, lower, median, upper, most], .. }) in
                    (1..).map(f64::from).zip(boxes.iter().cloned())
                {
                    let outline = [
                        [0.0, least],
                        [0.0, lower],
                        [-0.3, lower],
                        [-0.3, upper],
                        [0.0, upper],
                        [0.0, most],
                        [0.0, upper],
                        [0.3, upper],
                        [0.3, median],
                        [-0.3, median],
                        [0.3, median],
                        [0.3, lower],
                        [0.0, lower],
                    ];
                    canvas.line(outline.map(|[side, y]| place([x + side, y])), colour, false);
                }
            }
        }
    }
    let glyph = |&(dots, colour): &(u8, u32)| {
        char::from_u32(0x2800 + u32::from(dots))
            .filter(|_| dots != 0)
            .map_or(" ".into(), |glyph| painted(glyph.into(), colour, in_colour))
    };
    let rows = canvas.cells.chunks(COLUMNS).map(|row| row.iter().map(glyph).collect::<String>().trim_end().to_string());
    let mut lines: Vec<String> = [&panel.title].into_iter().filter(|title| !title.is_empty()).cloned().collect();
    if panel.aspect.is_some() {
        let bar: String =
            (0..16).map(|step| painted("█".into(), shade(0.15 + 0.85 * f64::from(step) / 15.0), true)).collect();
        lines.extend(rows.chain(
            range.filter(|_| in_colour).map(|[low, high]| format!("{} {bar} {}", digits(low, 3), digits(high, 3))),
        ));
    } else {
        let label = |row: usize| {
            [(0, bounds[1][1]), (MOST_ROWS - 1, bounds[1][0])]
                .iter()
                .find(|end| end.0 == row)
                .map_or(String::new(), |end| digits(end.1, 3))
        };
        lines.extend(rows.enumerate().map(|(at, row)| format!("{:>9} │{row}", label(at))));
        let ends = if panel.categories.is_empty() {
            format!("{:<12}{:^40}{:>12}", digits(bounds[0][0], 4), panel.labels[0], digits(bounds[0][1], 4))
        } else {
            panel.categories.join(" | ")
        };
        lines.push(format!("{:>10}└{}\n{:>11}{ends}", "", "─".repeat(COLUMNS), ""));
    }
    lines.join("\n")
}

pub fn render(figure: &Figure, in_colour: bool) -> String {
    let shown = figure.panels.iter().take(MOST_PANELS).map(|panel| draw(panel, in_colour));
    let more = figure
        .panels
        .len()
        .checked_sub(MOST_PANELS)
        .filter(|&more| more > 0)
        .map(|more| format!("... and {more} more; `save` the figure to see all"));
    shown.chain(more).collect::<Vec<_>>().join("\n")
}
