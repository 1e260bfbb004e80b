//! Graphs and fields as shapes whose corners have a position and a value.

use super::{Layer, Panel, Xy};
use crate::base::{Result, fault};
use crate::graph::{Frame, Graph, Seam};
use crate::mesh::{Cells, Mesh};
use std::sync::Arc;

/// x, y and a value, which is NaN for a graph alone.
pub type Corner = [f64; 3];

pub enum Shapes {
    Lines(Vec<Vec<Corner>>),
    Triangles(Vec<[Corner; 3]>),
}

impl Shapes {
    pub(super) fn corners(&self) -> Box<dyn Iterator<Item = &Corner> + '_> {
        match self {
            Self::Lines(lines) => Box::new(lines.iter().flatten()),
            Self::Triangles(triangles) => Box::new(triangles.iter().flatten()),
        }
    }

    /// Calls `paint` for each pixel that the shapes cover, with the value there.
    pub(super) fn rasterise(&self, place: impl Fn(Xy) -> Xy, mut paint: impl FnMut([usize; 2], f64)) {
        let placed = |&[x, y, value]: &Corner| (place([x, y]), value);
        match self {
            Self::Lines(lines) => {
                for pair in lines.iter().flat_map(|line| line.windows(2)) {
                    let ((from, first), (to, last)) = (placed(&pair[0]), placed(&pair[1]));
                    trace(from, to, |pixel, share| paint(pixel, first + share * (last - first)));
                }
            }
            Self::Triangles(triangles) => {
                for [(a, u), (b, v), (c, w)] in triangles.iter().map(|triangle| triangle.each_ref().map(placed)) {
                    let area = |p: Xy, q: Xy, r: Xy| (q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0]);
                    let span = |axis: usize| {
                        a[axis].min(b[axis]).min(c[axis]) as usize..=a[axis].max(b[axis]).max(c[axis]) as usize
                    };
                    for pixel in span(1).flat_map(|row| span(0).map(move |column| [column, row])) {
                        let centre = pixel.map(|index| index as f64 + 0.5);
                        let weights = [area(centre, b, c), area(a, centre, c), area(a, b, centre)]
                            .map(|part| part / area(a, b, c));
                        if weights.iter().all(|&weight| weight >= -1e-9) {
                            paint(pixel, weights[0] * u + weights[1] * v + weights[2] * w);
                        }
                    }
                }
            }
        }
    }
}

/// The pixels along a straight line, each with its share of the way.
pub(super) fn trace(from: Xy, to: Xy, mut paint: impl FnMut([usize; 2], f64)) {
    let steps = (to[0] - from[0]).abs().max((to[1] - from[1]).abs()).ceil().clamp(1.0, 1e4);
    for share in (0..=steps as usize).map(|step| step as f64 / steps) {
        paint([0, 1].map(|axis| (from[axis] + share * (to[axis] - from[axis])) as usize), share);
    }
}

impl Panel {
    fn map(shapes: Shapes, frame: Frame) -> Self {
        let mut panel = Self { layers: vec![Layer::Map(Arc::new(shapes))], aspect: Some(1.0), ..Self::default() };
        if frame == Frame::Geographic {
            let [south, north] = panel.bounds()[1];
            (panel.aspect, panel.labels) = (
                Some(1.0 / ((south + north) / 2.0).to_radians().cos().max(0.05)),
                ["longitude".into(), "latitude".into()],
            );
        }
        panel
    }

    /// `along` gives an edge's values at evenly spaced points from end to end.
    pub fn of_graph(graph: &Graph, along: impl Fn(usize) -> Vec<f64>) -> Result<Self> {
        if !graph.is_drawn() {
            return fault!("the graph has no coordinates to draw it by")
                .hint("give its vertices positions, or plot a profile with `along =`")
                .into();
        }
        let unrolled = Seam::of(graph).map(|seam| seam.unrolled(graph));
        let line = |(at, edge): (usize, &crate::graph::Edge)| {
            let values = along(at);
            let elements = (values.len() - 1) as f64;
            let mut shares: Vec<f64> =
                (1..values.len() - 1).map(|node| node as f64 / elements).chain(edge.marks.iter().copied()).collect();
            shares.sort_by(f64::total_cmp);
            let corner = |share: f64| {
                let (element, [x, y, _]) = (((share * elements) as usize).min(values.len() - 2), edge.position(share)?);
                Some([
                    unrolled.as_ref().map_or(x, |unrolled| unrolled(x)),
                    y,
                    values[element] + (share * elements - element as f64) * (values[element + 1] - values[element]),
                ])
            };
            shares.into_iter().filter_map(corner).collect()
        };
        Ok(Self::map(Shapes::Lines(graph.edges.iter().enumerate().map(line).collect()), graph.frame))
    }

    /// A nodal or broken field, or the bare mesh.
    pub fn of_mesh(mesh: &Mesh, field: Option<&[f64]>) -> Result<Self> {
        match (&mesh.cells, field) {
            (Cells::Network(network), _) => Self::of_graph(&network.graph, |edge| {
                field.map_or(vec![f64::NAN; 2], |field| network.values_along(edge, field))
            }),
            (Cells::Plane(plane), _) => {
                let corner = |node: u32| {
                    [
                        plane.positions[node as usize][0],
                        plane.positions[node as usize][1],
                        field.map_or(f64::NAN, |field| field[node as usize]),
                    ]
                };
                let shapes = match field {
                    Some(_) => Shapes::Triangles(plane.triangles.iter().map(|nodes| nodes.map(corner)).collect()),
                    None => Shapes::Lines(
                        plane.triangles.iter().map(|&[a, b, c]| [a, b, c, a].map(corner).to_vec()).collect(),
                    ),
                };
                Ok(Self::map(shapes, Frame::Flat))
            }
        }
    }
}
