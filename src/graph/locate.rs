//! From coordinates to places on a graph.

use super::frame::straight;
use super::{Frame, Graph, Place, Position};
use crate::base::{Fault, Result, fault, text};
use rstar::primitives::{GeomWithData, Line};
use rstar::{PointDistance, RTree};

/// A straight piece of a drawing: the drawing's number and the piece's number in it.
pub(super) type Piece = GeomWithData<Line<Position>, (u32, u32)>;

pub struct Locator<'a> {
    graph: &'a Graph,
    use_height: bool,
    pub(super) pieces: RTree<Piece>,
}

pub struct Nearest {
    /// `None` when the nearest drawing is one that was left out of the graph.
    pub place: Option<Place>,
    pub moved: f64,
}

impl<'a> Locator<'a> {
    pub fn new(graph: &'a Graph, use_height: bool) -> Result<Self> {
        if !graph.is_drawn() {
            let hint = "give each vertex a position, or place points with `point(G.edge, t)`";
            return fault!("the graph has no coordinates").hint(hint).into();
        }
        let mut locator = Self { graph, use_height, pieces: RTree::new() };
        let mut pieces = Vec::new();
        for (drawing, path) in graph.edges.iter().map(|edge| &edge.path).chain(&graph.left_out).enumerate() {
            let points: Vec<_> = path.iter().map(|&position| locator.project(position)).collect();
            let real = points.windows(2).enumerate().filter(|(_, pair)| pair[0] != pair[1]);
            pieces.extend(real.map(|(at, pair)| Piece::new(Line::new(pair[0], pair[1]), (drawing as u32, at as u32))));
        }
        locator.pieces = RTree::bulk_load(pieces);
        Ok(locator)
    }

    pub(super) fn project(&self, [x, y, z]: Position) -> Position {
        self.graph.frame.cartesian([x, y, if self.use_height { z } else { 0.0 }])
    }

    /// A hundredth of the graph's diameter, and at most half its mean edge.
    pub fn default_tolerance(&self) -> f64 {
        let bounds = self.pieces.root().envelope();
        (straight(bounds.lower(), bounds.upper()) / 100.0)
            .min(self.graph.length() / self.graph.edges.len() as f64 / 2.0)
    }

    pub fn nearest(&self, position: Position) -> Nearest {
        let target = self.project(position);
        let in_reach = target.iter().all(|coordinate| coordinate.abs() < 1e150);
        let Some(piece) = in_reach.then(|| self.pieces.nearest_neighbor(target)).flatten() else {
            return Nearest { place: None, moved: f64::INFINITY };
        };
        let place = self.distance_along(piece, target).and_then(|along| self.graph.place(piece.data.0, along).ok());
        Nearest { place, moved: piece.distance_2(&target).sqrt() }
    }

    /// How far along its edge the point of `piece` nearest to `target` lies.
    pub(super) fn distance_along(&self, piece: &Piece, target: Position) -> Option<f64> {
        let (edge, at, line) = (self.graph.edges.get(piece.data.0 as usize)?, piece.data.1 as usize, piece.geom());
        let share = (straight(line.from, line.nearest_point(&target)) / straight(line.from, line.to)).min(1.0);
        Some(edge.length * (edge.marks[at] + share * (edge.marks[at + 1] - edge.marks[at])))
    }

    /// The place and how far the point moved to get there.
    pub fn place(&self, position: Position, tolerance: f64) -> Result<(Place, f64)> {
        match self.nearest(position) {
            Nearest { place: Some(place), moved } if moved <= tolerance => Ok((place, moved)),
            Nearest { place: None, moved } if moved <= tolerance => {
                fault!("it lies on a component that was left out of the graph")
                    .hint("filter out its row, or keep that component")
                    .into()
            }
            Nearest { moved, .. } => Err(self.explain_miss(position, moved, tolerance)),
        }
    }

    fn explain_miss(&self, [x, y, z]: Position, moved: f64, tolerance: f64) -> Fault {
        let frame = self.graph.frame;
        let near = |position: Position| self.nearest(position).moved <= tolerance;
        let drawn_in_degrees = self.graph.edges.iter().all(|edge| Frame::could_be_degrees(edge.path[0]));
        let hint = if near([y, x, z]) {
            let names = if frame == Frame::Flat { "x and y" } else { "longitude and latitude" };
            format!("{names} look swapped: the other way round, the point is on the network")
        } else if frame == Frame::Geographic && !Frame::could_be_degrees([x, y, z]) {
            "the units differ: the graph is in degrees of longitude and latitude, and the point is not".into()
        } else if frame == Frame::Flat && Frame::could_be_degrees([x, y, z]) && !drawn_in_degrees && moved > 1e3 {
            "the units differ: the point looks like degrees, and the graph is in projected coordinates".into()
        } else if let Some(factor) = [1e3, 1e-3, 0.3048, 1.0 / 0.3048]
            .into_iter()
            .find(|k| moved.min(k * x.hypot(y)) > 20.0 * tolerance && near([k * x, k * y, k * z]))
        {
            format!("the units may differ: times {}, the point is on the network", text::digits(factor, 4))
        } else {
            "check the coordinates, or allow the move with `tolerance =`".into()
        };
        let (moved, tolerance, unit) = (text::digits(moved, 3), text::digits(tolerance, 3), frame.unit());
        fault!("it is {moved}{unit} from the network, and the tolerance is {tolerance}{unit}").hint(hint)
    }
}
