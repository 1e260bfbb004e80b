//! The meridian at which a map of the world is cut, and a network is not.

use super::frame::between;
use super::{Frame, Parts, Position};
use std::collections::HashMap;

const HALF_TURN: f64 = 180.0;
/// As a share of the map's width. Files round a projected map's border to centimetres.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy)]
pub struct Seam {
    west: f64,
    east: f64,
}

impl Seam {
    pub fn of(parts: &Parts) -> Option<Self> {
        if parts.frame != Frame::Geographic {
            let east = parts.system()?.antimeridian()?;
            return Some(Self { west: -east, east });
        }
        let longitudes = || parts.edges.iter().flat_map(|edge| &edge.path).map(|position| position[0]);
        if longitudes().any(|x| x > HALF_TURN) && longitudes().all(|x| x >= 0.0) {
            return Some(Self { west: 0.0, east: 2.0 * HALF_TURN });
        }
        Some(Self { west: -HALF_TURN, east: HALF_TURN })
    }

    fn width(self) -> f64 {
        self.east - self.west
    }

    fn is_on(self, x: f64) -> bool {
        (x - self.west).abs().min((x - self.east).abs()) <= ROUNDING * self.width()
    }

    /// Whether the short way between two points leaves the map.
    pub fn is_between(self, from: Position, to: Position) -> bool {
        (to[0] - from[0]).abs() > self.width() / 2.0
    }

    /// Makes the network whole across the seam.
    pub fn mend(self, parts: &mut Parts) {
        for edge in &mut parts.edges {
            if edge.path.windows(2).any(|pair| self.is_between(pair[0], pair[1])) {
                edge.path = self.with_crossings(&edge.path);
            }
        }
        self.join_vertices(parts);
    }

    /// A point on each side of every crossing keeps positions along the line from going round the world.
    fn with_crossings(self, path: &[Position]) -> Vec<Position> {
        let mut mended = vec![path[0]];
        for pair in path.windows(2) {
            let (from, to) = (pair[0], pair[1]);
            if self.is_between(from, to) && !(self.is_on(from[0]) && self.is_on(to[0])) {
                let (exit, entry) = if from[0] > to[0] { (self.east, self.west) } else { (self.west, self.east) };
                let share = (exit - from[0]) / (to[0] + exit - entry - from[0]);
                let [_, y, z] = between(from, to, share.clamp(0.0, 1.0));
                if !self.is_on(from[0]) {
                    mended.push([exit, y, z]);
                }
                if !self.is_on(to[0]) {
                    mended.push([entry, y, z]);
                }
            }
            mended.push(to);
        }
        mended
    }

    /// Ids decide which ends meet, so vertices that have one stay apart.
    fn join_vertices(self, parts: &mut Parts) {
        let mut on_seam = HashMap::new();
        let mut kept = Vec::new();
        let mut new_numbers = Vec::with_capacity(parts.vertices.len());
        for (at, vertex) in parts.vertices.iter().enumerate() {
            let next = kept.len() as u32;
            let number = match vertex.position {
                Some([x, y, z]) if vertex.id.is_none() && self.is_on(x) => {
                    *on_seam.entry([y.to_bits(), z.to_bits()]).or_insert(next)
                }
                _ => next,
            };
            if number == next {
                kept.push(at);
            }
            new_numbers.push(number);
        }
        if kept.len() == parts.vertices.len() {
            return;
        }
        for edge in &mut parts.edges {
            edge.ends = edge.ends.map(|end| new_numbers[end as usize]);
        }
        parts.vertices = kept.iter().map(|&at| parts.vertices[at].clone()).collect();
        parts.vertex_attributes = parts.vertex_attributes.select(&kept);
    }

    /// The x for a figure: a network that lies across the seam is drawn in one piece, east of it.
    pub fn unrolled(self, parts: &Parts) -> impl Fn(f64) -> f64 + use<> {
        let quarter = self.width() / 4.0;
        let middle = self.west + 2.0 * quarter;
        let all = || parts.edges.iter().flat_map(|edge| &edge.path).map(|position| position[0] - middle);
        let lies_across = all().all(|x| x.abs() > quarter) && all().any(|x| x < 0.0) && all().any(|x| x > 0.0);
        move |x| if lies_across && x < middle { x + self.width() } else { x }
    }
}
