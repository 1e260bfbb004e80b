//! Figures, and their renderings as SVG, PNG and text.

mod axis;
mod charts;
mod map_svg;
mod maps;
pub mod png;
pub mod svg;
pub mod terminal;

pub use charts::{BoxStats, histogram};
pub use maps::Shapes;

use std::sync::Arc;

pub type Xy = [f64; 2];

#[derive(Clone)]
pub struct Figure {
    pub panels: Vec<Panel>,
    pub columns: usize,
}

#[derive(Clone, Default)]
pub struct Panel {
    pub title: String,
    pub labels: [String; 2],
    pub log: [bool; 2],
    /// For a map, how much longer a unit of y is drawn than a unit of x.
    pub aspect: Option<f64>,
    /// The range of a map's colours or of a chart's y axis, if it is not the data's.
    pub limits: Option<Xy>,
    /// Names for the positions 1, 2, ... of the x axis.
    pub categories: Vec<String>,
    pub layers: Vec<Layer>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Line,
    Dashed,
    /// One of many, in the colour of the line that follows.
    Faint,
    Dots,
}

#[derive(Clone)]
pub enum Layer {
    Map(Arc<Shapes>),
    Series {
        points: Arc<[Xy]>,
        style: Style,
        label: String,
    },
    /// x, low and high, in the colour of the line that follows.
    Band {
        points: Arc<[[f64; 3]]>,
        label: String,
    },
    /// x, low and high, as upright lines in the colour of the dots that follow.
    Intervals(Arc<[[f64; 3]]>),
    /// x, y and a value on the map's colour scale.
    Readings(Arc<[[f64; 3]]>),
    /// Left, right and height.
    Bars(Vec<[f64; 3]>),
    Boxes(Vec<BoxStats>),
}

impl From<Panel> for Figure {
    fn from(panel: Panel) -> Self {
        Self { panels: vec![panel], columns: 1 }
    }
}

impl Figure {
    /// Gives all maps one colour scale, and all charts one y axis.
    pub fn share_scale(&mut self) {
        for is_map in [true, false] {
            let alike = |panel: &Panel| panel.aspect.is_some() == is_map;
            let ranges = self
                .panels
                .iter()
                .filter(|panel| alike(panel))
                .filter_map(|panel| if is_map { panel.colour_range() } else { Some(panel.bounds()[1]) });
            let shared = ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
            self.panels.iter_mut().filter(|panel| alike(panel)).for_each(|panel| panel.limits = shared);
        }
    }
}

impl Panel {
    pub fn series(&mut self, points: impl IntoIterator<Item = Xy>, style: Style, label: &str) {
        self.layers.push(Layer::Series { points: points.into_iter().collect(), style, label: label.into() });
    }

    fn for_each_point(&self, mut visit: impl FnMut(Xy)) {
        for layer in &self.layers {
            match layer {
                Layer::Map(shapes) => shapes.corners().for_each(|&[x, y, _]| visit([x, y])),
                Layer::Series { points, .. } => points.iter().copied().for_each(&mut visit),
                Layer::Readings(points) => points.iter().for_each(|&[x, y, _]| visit([x, y])),
                Layer::Band { points, .. } | Layer::Intervals(points) => {
                    points.iter().flat_map(|&[x, low, high]| [[x, low], [x, high]]).for_each(&mut visit)
                }
                Layer::Bars(bars) => {
                    bars.iter().flat_map(|&[left, right, height]| [[left, 0.0], [right, height]]).for_each(&mut visit)
                }
                Layer::Boxes(boxes) => {
                    for (at, stats) in (1..).zip(boxes) {
                        stats
                            .marks
                            .iter()
                            .chain(&stats.outliers)
                            .flat_map(|&y| [-0.5, 0.5].map(|side| [f64::from(at) + side, y]))
                            .for_each(&mut visit);
                    }
                }
            }
        }
    }

    /// The least and the greatest x, and the same for y.
    pub fn bounds(&self) -> [Xy; 2] {
        let mut bounds = [[f64::INFINITY, f64::NEG_INFINITY]; 2];
        self.for_each_point(|point| {
            bounds = [0, 1].map(|axis| [bounds[axis][0].min(point[axis]), bounds[axis][1].max(point[axis])])
        });
        let across = if self.categories.is_empty() { bounds[0] } else { [0.5, self.categories.len() as f64 + 0.5] };
        [across, self.limits.filter(|_| self.aspect.is_none()).unwrap_or(bounds[1])]
    }

    fn colour_range(&self) -> Option<Xy> {
        let shapes =
            self.layers.iter().filter_map(|layer| if let Layer::Map(shapes) = layer { Some(shapes) } else { None });
        let readings =
            self.layers.iter().flat_map(|layer| if let Layer::Readings(points) = layer { &points[..] } else { &[] });
        let values = shapes
            .flat_map(|shapes| shapes.corners())
            .chain(readings)
            .map(|corner| corner[2])
            .filter(|value| value.is_finite());
        let own = values.fold(None, |range: Option<Xy>, value| {
            Some(range.map_or([value; 2], |[low, high]| [low.min(value), high.max(value)]))
        })?;
        Some(axis::widened(self.limits.unwrap_or(own)))
    }
}

/// Okabe and Ito's colours, which stay distinct under colour blindness.
const PALETTE: [u32; 6] = [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9];
const INK: u32 = 0x222222;

/// The colour of each layer.
fn colours(panel: &Panel) -> impl Iterator<Item = (&Layer, u32)> {
    panel.layers.iter().scan(0, |next, layer| {
        let own = PALETTE[*next % PALETTE.len()];
        *next += usize::from(matches!(layer, Layer::Series { style: Style::Line | Style::Dots, .. } | Layer::Bars(_)));
        Some((layer, if matches!(layer, Layer::Series { style: Style::Dashed, .. }) { INK } else { own }))
    })
}

/// The colour at a share of the scale; grey where there is no value.
fn shade(share: f64) -> u32 {
    let colour = colorous::VIRIDIS.eval_continuous(share.clamp(0.0, 1.0));
    if share.is_nan() { 0x666666 } else { u32::from_be_bytes([0, colour.r, colour.g, colour.b]) }
}
