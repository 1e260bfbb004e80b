//! From coordinates to places on a graph.

use super::frame::{between, straight};
use super::{Frame, Graph, Place, Position, Ruler, Seam, System};
use crate::base::{Fault, Result, fault, text};
use rstar::primitives::{GeomWithData, Line};
use rstar::{PointDistance, RTree};

/// How far, in the unit of lengths, a piece may lie from the line that it stands for on the curved Earth.
const LARGEST_SAG: f64 = 0.005;
const MOST_PIECES: f64 = 64.0;
const REFINEMENTS: usize = 8;

/// A straight piece of a drawing: the drawing's number, and the number of the segment that the piece lies on.
pub(super) type Piece = GeomWithData<Line<Position>, (u32, u32)>;

pub struct Locator<'a> {
    graph: &'a Graph,
    ruler: Ruler,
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
        let mut locator = Self { graph, ruler: Ruler::of(graph), use_height, pieces: RTree::new() };
        let seam = if let Ruler::Map = locator.ruler { None } else { Seam::of(graph) };
        let mut pieces = Vec::new();
        for (drawing, path) in graph.edges.iter().map(|edge| &edge.path).chain(&graph.left_out).enumerate() {
            for (segment, pair) in path.windows(2).enumerate() {
                let (from, to) = (pair[0], pair[1]);
                let is_cut = seam.is_some_and(|seam| seam.is_between(from, to));
                for line in locator.chords(from, to, is_cut) {
                    pieces.push(Piece::new(line, (drawing as u32, segment as u32)));
                }
            }
        }
        locator.pieces = RTree::bulk_load(pieces);
        Ok(locator)
    }

    /// A segment is straight in its coordinates. On the Earth it is curved, and a long one takes several chords.
    fn chords(&self, from: Position, to: Position, is_cut: bool) -> impl Iterator<Item = Line<Position>> {
        let whole = Line::new(self.project(from), self.project(to));
        let at = move |share: f64| self.project(between(from, to, share));
        let count = if is_cut || matches!(self.ruler, Ruler::Map) {
            1
        } else {
            // The sag falls with the square of a chord's length.
            let sag = straight(at(0.5), between(whole.from, whole.to, 0.5));
            ((sag / LARGEST_SAG).sqrt().ceil().min(MOST_PIECES) as usize).max(1)
        };
        let corner = move |step: usize| match step {
            0 => whole.from,
            _ if step == count => whole.to,
            _ => at(step as f64 / count as f64),
        };
        let chords = (0..count).map(move |step| Line::new(corner(step), corner(step + 1)));
        chords.filter(|line| straight(line.from, line.to) > 0.0)
    }

    fn leveled(&self, [x, y, z]: Position) -> Position {
        [x, y, if self.use_height { z } else { 0.0 }]
    }

    pub(super) fn project(&self, position: Position) -> Position {
        self.ruler.cartesian(self.leveled(position))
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
        let is_on_earth = match self.ruler {
            Ruler::Map => false,
            Ruler::Degrees => position[1].abs() <= 90.0,
            Ruler::Ground(_) => true,
        };
        let moved = if is_on_earth {
            let [from, to] = self.segment(piece);
            let reached = between(from, to, self.nearest_share(piece, target));
            self.ruler.distance(self.leveled(position), self.leveled(reached))
        } else {
            piece.distance_2(&target).sqrt()
        };
        Nearest { place, moved }
    }

    fn segment(&self, piece: &Piece) -> [Position; 2] {
        let (drawing, at) = (piece.data.0 as usize, piece.data.1 as usize);
        let path = match self.graph.edges.get(drawing) {
            Some(edge) => &edge.path,
            None => &self.graph.left_out[drawing - self.graph.edges.len()],
        };
        [path[at], path[at + 1]]
    }

    /// The share of the piece's segment that lies before its point nearest to `target`.
    fn nearest_share(&self, piece: &Piece, target: Position) -> f64 {
        const STEP: f64 = 1e-2;
        let [from, to] = self.segment(piece);
        let at = |share: f64| self.project(between(from, to, share));
        let chord = Line::new(self.project(from), self.project(to));
        let mut share = (straight(chord.from, chord.nearest_point(&target)) / straight(chord.from, chord.to)).min(1.0);
        if chord == *piece.geom() {
            return share;
        }
        // On a curve, slide along the tangent until the target is abreast.
        for _ in 0..REFINEMENTS {
            let [behind, here, ahead] = [share - STEP, share, share + STEP].map(at);
            let lead: f64 = (0..3).map(|axis| (target[axis] - here[axis]) * (ahead[axis] - behind[axis])).sum();
            let slide = 2.0 * STEP * lead / straight(behind, ahead).powi(2);
            if slide.is_finite() {
                share = (share + slide).clamp(0.0, 1.0);
            }
        }
        share
    }

    /// How far along its edge the point of `piece` nearest to `target` lies.
    pub(super) fn distance_along(&self, piece: &Piece, target: Position) -> Option<f64> {
        let edge = self.graph.edges.get(piece.data.0 as usize)?;
        let at = piece.data.1 as usize;
        let share = self.nearest_share(piece, target);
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

    /// Where on a projected map a point would be if its longitude and latitude were swapped. It may have been
    /// converted to the map's coordinates, or be in degrees still.
    fn swapped_in_degrees(&self, position: Position) -> Vec<Position> {
        let Some(system) = self.graph.system() else { return Vec::new() };
        let wgs84 = System::wgs84();
        let readings = [Some(position), system.convert(position, &wgs84)].into_iter().flatten();
        readings.filter_map(|[longitude, latitude, z]| wgs84.convert([latitude, longitude, z], &system)).collect()
    }

    fn explain_miss(&self, [x, y, z]: Position, moved: f64, tolerance: f64) -> Fault {
        let frame = self.graph.frame;
        let near = |position: Position| self.nearest(position).moved <= tolerance;
        let drawn_in_degrees = self.graph.edges.iter().all(|edge| Frame::could_be_degrees(edge.path[0]));
        let hint = if near([y, x, z]) {
            let names = if frame == Frame::Geographic { "longitude and latitude" } else { "x and y" };
            format!("{names} look swapped: the other way round, the point is on the network")
        } else if self.swapped_in_degrees([x, y, z]).into_iter().any(near) {
            "longitude and latitude look swapped: the other way round, the point is on the network".into()
        } else if frame == Frame::Geographic && !Frame::could_be_degrees([x, y, z]) {
            "the units differ: the graph is in degrees of longitude and latitude, and the point is not. Give its system's code as `coordinates`".into()
        } else if frame == Frame::Flat && Frame::could_be_degrees([x, y, z]) && !drawn_in_degrees && moved > 1e3 {
            "the units differ: the point looks like degrees, and the graph names no system. Give `read_graph` its code as `coordinates`".into()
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
