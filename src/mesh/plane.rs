//! Triangle meshes of plane regions.

use super::Cell;
use crate::base::{Result, fault, limits, text::number};
use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

#[derive(Clone, Copy)]
pub enum Region {
    Rectangle { width: f64, height: f64 },
    Disc { radius: f64 },
}

pub type Side = [u32; 2];

#[derive(Clone, Serialize, Deserialize)]
pub struct Plane {
    pub positions: Vec<[f64; 2]>,
    pub triangles: Vec<[u32; 3]>,
    pub named_sides: Vec<(String, Vec<Side>)>,
    /// Of a disc, whose rim stays round when it is refined.
    #[serde(skip)]
    pub(super) radius: Option<f64>,
    /// Each triangle's area, and the stiffness between each corner and the next.
    #[serde(skip)]
    shapes: Vec<[f64; 4]>,
    #[serde(skip)]
    boxes: OnceLock<RTree<GeomWithData<Rectangle<[f64; 2]>, u32>>>,
}

fn doubled_area([a, b, c]: [[f64; 2]; 3]) -> f64 {
    (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
}

fn shape([a, b, c]: [[f64; 2]; 3]) -> [f64; 4] {
    let area = doubled_area([a, b, c]) / 2.0;
    let across = |p: [f64; 2], q: [f64; 2], apex: [f64; 2]| {
        -((p[0] - apex[0]) * (q[0] - apex[0]) + (p[1] - apex[1]) * (q[1] - apex[1])) / (4.0 * area)
    };
    [area, across(a, b, c), across(b, c, a), across(c, a, b)]
}

impl Plane {
    /// Turns every triangle anticlockwise; refuses flat and overlapping ones.
    pub fn new(
        positions: Vec<[f64; 2]>,
        triangles: Vec<[u32; 3]>,
        named_sides: Vec<(String, Vec<Side>)>,
    ) -> Result<Self> {
        let mut plane =
            Self { positions, triangles, named_sides, radius: None, shapes: Vec::new(), boxes: OnceLock::new() };
        let near = |plane: &Self, node: u32| plane.positions[node as usize].map(number).join(", ");
        for at in 0..plane.triangles.len() {
            let nodes = plane.triangles[at];
            let area = doubled_area(plane.corners(&nodes));
            let longest = (0..3).map(|k| plane.side_length([nodes[k], nodes[(k + 1) % 3]])).fold(0.0, f64::max);
            if area.is_nan() || area.abs() <= 1e-12 * longest * longest {
                return Err(fault!("triangle {} at ({}) has no area", at + 1, near(&plane, nodes[0])));
            }
            if area < 0.0 {
                plane.triangles[at].swap(1, 2);
            }
        }
        plane.shapes = plane.triangles.iter().map(|nodes| shape(plane.corners(nodes))).collect();
        match plane.directed_sides().windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => {
                Err(fault!("triangles overlap at ({}): one is inverted or listed twice", near(&plane, pair[0][0])))
            }
            None => Ok(plane),
        }
    }

    pub fn of_region(region: Region, h: f64) -> Result<Self> {
        let cells = |length: f64| (length / h * (1.0 - 1e-10)).ceil().max(1.0);
        let fits = |nodes| {
            limits::within(nodes, limits::PLANE_NODES, "mesh nodes").map_err(|fault| fault.hint("choose a larger `h`"))
        };
        match region {
            Region::Rectangle { width, height } => {
                fits((cells(width) + 1.0) * (cells(height) + 1.0))?;
                Self::rectangle([width, height], cells(width) as u32, cells(height) as u32)
            }
            Region::Disc { radius } => {
                fits(3.0 * cells(radius) * (cells(radius) + 1.0) + 1.0)?;
                Ok(Self { radius: Some(radius), ..Self::disc(radius, cells(radius) as u32)? })
            }
        }
    }

    fn rectangle([width, height]: [f64; 2], across: u32, up: u32) -> Result<Self> {
        let node = |i: u32, j: u32| j * (across + 1) + i;
        let grid = |columns: u32, rows: u32| (0..rows).flat_map(move |j| (0..columns).map(move |i| (i, j)));
        let positions =
            grid(across + 1, up + 1).map(|(i, j)| [width * i as f64 / across as f64, height * j as f64 / up as f64]);
        let halves = |(i, j)| {
            [[node(i, j), node(i + 1, j), node(i + 1, j + 1)], [node(i, j), node(i + 1, j + 1), node(i, j + 1)]]
        };
        let column = |i| (0..up).map(|j| [node(i, j), node(i, j + 1)]).collect();
        let row = |j| (0..across).map(|i| [node(i, j), node(i + 1, j)]).collect();
        let sides = [("left", column(0)), ("right", column(across)), ("bottom", row(0)), ("top", row(up))];
        Self::new(
            positions.collect(),
            grid(across, up).flat_map(halves).collect(),
            sides.map(|(name, sides)| (name.into(), sides)).into(),
        )
    }

    /// Rings of 6, 12, 18, ... nodes around the centre.
    fn disc(radius: f64, rings: u32) -> Result<Self> {
        let node = |ring: u32, k: u32| if ring == 0 { 0 } else { 3 * ring * (ring - 1) + 1 + k % (6 * ring) };
        let (mut positions, mut triangles) = (vec![[0.0; 2]], Vec::new());
        for ring in 1..=rings {
            for k in 0..6 * ring {
                let (sin, cos) = (std::f64::consts::TAU * k as f64 / (6 * ring) as f64).sin_cos();
                positions.push([cos, sin].map(|unit| unit * radius * ring as f64 / rings as f64));
                let inner = k - k / ring;
                triangles.push([node(ring, k), node(ring, k + 1), node(ring - 1, inner)]);
                if (k + 1) % ring != 0 {
                    triangles.push([node(ring, k + 1), node(ring - 1, inner + 1), node(ring - 1, inner)]);
                }
            }
        }
        Self::new(
            positions,
            triangles,
            vec![("rim".into(), (0..6 * rings).map(|k| [node(rings, k), node(rings, k + 1)]).collect())],
        )
    }

    fn corners(&self, nodes: &[u32; 3]) -> [[f64; 2]; 3] {
        nodes.map(|node| self.positions[node as usize])
    }

    pub fn side_length(&self, side: Side) -> f64 {
        let [a, b] = side.map(|node| self.positions[node as usize]);
        (a[0] - b[0]).hypot(a[1] - b[1])
    }

    #[inline(always)]
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        let entries = self.positions.len() as u32..;
        self.triangles.iter().zip(&self.shapes).zip(entries).map(|((nodes, &[measure, ab, bc, ca]), entry)| Cell {
            nodes,
            slots: nodes,
            entry,
            measure,
            stiffness: [[-ab - ca, ab, ca], [ab, -ab - bc, bc], [ca, bc, -bc - ca]],
        })
    }

    fn directed_sides(&self) -> Vec<Side> {
        let mut sides: Vec<Side> = self.triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]).collect();
        sides.sort_unstable();
        sides
    }

    /// The sides with that name, or all that belong to one triangle only.
    pub fn boundary(&self, name: Option<&str>) -> Result<Vec<Side>> {
        let Some(name) = name else {
            let sides = self.directed_sides();
            return Ok(sides.iter().copied().filter(|&[a, b]| sides.binary_search(&[b, a]).is_err()).collect());
        };
        let named = self.named_sides.iter().find(|(known, _)| known == name).map(|(_, sides)| sides.clone());
        named.ok_or_else(|| {
            fault!("the mesh has no boundary `{name}`").suggest(name, self.named_sides.iter().map(|(name, _)| name))
        })
    }

    /// The corners of the triangle around `position`, with their weights.
    pub fn corners_around(&self, position: [f64; 2]) -> Result<[(u32, f64); 3]> {
        let boxes = self.boxes.get_or_init(|| {
            let bound =
                |(at, nodes)| GeomWithData::new(rstar::AABB::from_points(&self.corners(nodes)).into(), at as u32);
            RTree::bulk_load(self.triangles.iter().enumerate().map(bound).collect())
        });
        let weights = |nodes: &[u32; 3]| {
            let [a, b, c] = self.corners(nodes);
            [[position, b, c], [a, position, c], [a, b, position]]
                .map(|part| doubled_area(part) / doubled_area([a, b, c]))
        };
        let least = |nodes: &[u32; 3]| weights(nodes).into_iter().fold(f64::INFINITY, f64::min);
        let outside = || fault!("({}) is outside the mesh", position.map(number).join(", "));
        if !position.iter().all(|coordinate| coordinate.abs() < 1e150) {
            return Err(outside());
        }
        let candidates =
            boxes.nearest_neighbor_iter(position).take(32).map(|found| &self.triangles[found.data as usize]);
        // A point of a curved boundary lies just outside the straight side that stands for it.
        let nodes = candidates
            .max_by(|a, b| least(a).total_cmp(&least(b)))
            .filter(|nodes| least(nodes) > -0.05)
            .ok_or_else(outside)?;
        let inside = weights(nodes).map(|weight| weight.max(0.0));
        Ok(std::array::from_fn(|k| (nodes[k], inside[k] / inside.iter().sum::<f64>())))
    }
}
