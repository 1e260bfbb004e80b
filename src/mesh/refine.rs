//! Splits every element once: a segment in two, and a triangle in four by the middles of its sides.

use super::plane::Side;
use super::{Cells, Mesh, Plane};
use crate::base::{Result, limits};

impl Mesh {
    pub fn refined(&self) -> Result<Self> {
        match &self.cells {
            Cells::Network(network) => Self::of_split_graph(network.graph.clone(), network.h, network.splits + 1),
            Cells::Plane(plane) => plane.refined().map(Self::of_plane),
        }
    }

    /// The `h` that its largest element stands for.
    pub fn spacing(&self) -> f64 {
        let mut largest: f64 = 0.0;
        self.for_each_cell(|cell| largest = largest.max(cell.size()));
        largest
    }
}

/// The nodes that refinement adds to a plane mesh. They follow the old ones, which keep their numbers.
pub struct Middles {
    /// Each side once, in order, with its lower node first.
    pub sides: Vec<Side>,
    first: u32,
}

impl Middles {
    pub fn new(plane: &Plane) -> Self {
        let mut sides = Vec::with_capacity(3 * plane.triangles.len());
        for &[a, b, c] in &plane.triangles {
            sides.extend([[a, b], [b, c], [c, a]].map(undirected));
        }
        sides.sort_unstable();
        sides.dedup();
        Self { sides, first: plane.positions.len() as u32 }
    }

    /// `None` if no triangle has this side.
    pub fn of(&self, side: Side) -> Option<u32> {
        let index = self.sides.binary_search(&undirected(side)).ok()?;
        Some(self.first + index as u32)
    }
}

fn undirected([a, b]: Side) -> Side {
    [a.min(b), a.max(b)]
}

impl Plane {
    fn refined(&self) -> Result<Self> {
        let middles = Middles::new(self);
        let nodes = self.positions.len() + middles.sides.len();
        limits::within(nodes as f64, limits::PLANE_NODES, "mesh nodes")?;

        let mut positions = self.positions.clone();
        for side in &middles.sides {
            let [a, b] = side.map(|node| self.positions[node as usize]);
            positions.push([(a[0] + b[0]) / 2.0, (a[1] + b[1]) / 2.0]);
        }
        if let Some(radius) = self.radius {
            for middle in self.boundary(None)?.into_iter().filter_map(|side| middles.of(side)) {
                let [x, y] = positions[middle as usize];
                positions[middle as usize] = [x, y].map(|coordinate| coordinate * radius / x.hypot(y));
            }
        }
        let mut triangles = Vec::with_capacity(4 * self.triangles.len());
        for &[a, b, c] in &self.triangles {
            let [ab, bc, ca] = [[a, b], [b, c], [c, a]].map(|side| middles.of(side).expect("every side is listed"));
            triangles.extend([[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]]);
        }
        let mut named_sides = Vec::new();
        for (name, sides) in &self.named_sides {
            let mut halves = Vec::new();
            for &[a, b] in sides {
                match middles.of([a, b]) {
                    Some(middle) => halves.extend([[a, middle], [middle, b]]),
                    None => halves.push([a, b]),
                }
            }
            named_sides.push((name.clone(), halves));
        }
        let mut refined = Self::new(positions, triangles, named_sides)?;
        refined.radius = self.radius;
        Ok(refined)
    }
}
