//! Adaptive quadrature inside elements, for a known `factor` under a known `taper` of the diffusion.
//!
//! A segment is halved until `1 / taper` and the factor are nearly linear on each piece, and no jump or peak can hide
//! in it. Simpson's rule then applies. Its basis functions are those that solve `(taper p')' = 0`: each is the share of
//! the resistance `integral(1 / taper)` that lies beyond the place. With them, diffusion is exact at the nodes.
//!
//! A triangle takes three inner points, and is quartered a few times where they disagree. Its basis is linear.

use super::Domain;
use super::sampler::{Feature, Sampler};
use crate::base::{Result, interrupt};
use crate::fem::Space;
use crate::graph::Place;
use crate::ir::Term;
use crate::mesh::{Cell, Cells, Network, Plane};

/// The second difference that a piece may have, beside the values. Simpson's error is below a tenth of its square.
const TOLERANCE: f64 = 1e-3;
/// Pieces end at the resolution of doubles.
const MOST_HALVINGS: usize = 50;
/// A kink needs no finer search: whatever is left of it shows in the second difference.
const HALVINGS_FOR_A_KINK: usize = 12;
/// With more unfinished pieces than this in one element, the formula is noise at the element's scale.
const MOST_OPEN_PIECES: usize = 256;
/// A small mesh may have this many, shared among its elements.
const OPEN_PIECES_OF_A_MESH: usize = 1 << 18;
/// A narrower piece where a formula has no value, such as the tip of a cone, is left out.
const SLIVER: f64 = 1e-7;
const MOST_QUARTERINGS: usize = 3;
/// The spread that a triangle's three values may have, beside the largest.
const SPREAD_IN_A_TRIANGLE: f64 = 0.5;

const TAPER: usize = 0;
const FACTOR: usize = 1;
const FIRST_FEATURE: usize = 2;

#[derive(Clone, Copy)]
pub struct Point {
    pub place: Place,
    /// A length or an area.
    pub weight: f64,
    /// The linear basis function of each corner.
    pub shares: [f64; 3],
    /// The basis that follows the taper.
    pub basis: [f64; 3],
    pub taper: f64,
    pub factor: f64,
    pub is_before_cut: bool,
}

/// An element of a network.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Segment {
    pub edge: usize,
    pub index: usize,
}

impl Segment {
    fn place(self, length: f64, share: f64) -> Place {
        Place::Edge(self.edge as u32, (self.index as f64 + share) * length)
    }
}

/// A stretch of a segment, in shares of it.
#[derive(Clone, Copy)]
struct Piece {
    from: f64,
    to: f64,
    /// Where `Quadrature::samples` has the values at its start, middle and end.
    samples: [usize; 3],
}

pub struct Quadrature<'a> {
    space: &'a Space,
    sampler: Sampler<'a>,
    /// A factor this small needs no accuracy.
    negligible: f64,
    /// For formulas whose numbers are only typical ones. The points then lie strictly inside their pieces.
    is_provisional: bool,
    samples: Vec<f64>,
    /// The segment that starts where the last one ended, and where the values there are.
    following: Option<(Segment, usize)>,
    open: Vec<Piece>,
    halves: Vec<Piece>,
    pieces: Vec<Piece>,
    points: Vec<Point>,
}

fn is_regular(taper: f64, factor: f64) -> bool {
    taper > 0.0 && taper.is_finite() && (1.0 / taper).is_finite() && factor.is_finite()
}

fn largest([a, b, c]: [f64; 3]) -> f64 {
    a.abs().max(b.abs()).max(c.abs())
}

fn bend([start, middle, end]: [f64; 3]) -> f64 {
    (start - 2.0 * middle + end).abs()
}

impl<'a> Quadrature<'a> {
    pub fn new(space: &'a Space, domain: &'a Domain, taper: &Term, factor: &Term) -> Result<Self> {
        Ok(Self {
            space,
            sampler: Sampler::new(&[taper.clone(), factor.clone()], domain)?,
            negligible: 0.0,
            is_provisional: false,
            samples: Vec::new(),
            following: None,
            open: Vec::new(),
            halves: Vec::new(),
            pieces: Vec::new(),
            points: Vec::new(),
        })
    }

    pub fn neglecting(self, negligible: f64) -> Self {
        Self { negligible, ..self }
    }

    /// Its points then have no `basis`, `taper` or `factor` worth reading.
    pub fn provisional(self) -> Self {
        Self { is_provisional: true, ..self }
    }

    /// In the order of `Mesh::for_each_cell`.
    pub fn for_each_cell(&mut self, mut visit: impl FnMut(&Cell, &[Point]) -> Result<()>) -> Result<()> {
        match &self.space.mesh.cells {
            Cells::Network(network) => {
                let columns = self.sampler.at_halves(self.space, network)?;
                let columns = columns.iter().map(|column| column.values()).collect::<Result<Vec<_>>>()?;
                let mut half = 0;
                for edge in 0..network.graph.edges.len() {
                    interrupt::check()?;
                    for index in 0..network.nodes_of(edge).len() - 1 {
                        let link = network.element(edge, index);
                        let segment = Segment { edge, index };
                        if self.is_one_piece(&columns, half) {
                            self.place_points(segment, link.length, 0.0);
                        } else {
                            self.on_segment(network, segment, 0.0);
                        }
                        visit(&link.cell(), &self.points)?;
                        half += 2;
                    }
                    half += 1;
                }
            }
            Cells::Plane(plane) => {
                for cell in plane.cells() {
                    interrupt::check()?;
                    visit(&cell, self.on_triangle(plane, &cell))?;
                }
            }
        }
        Ok(())
    }

    fn sample(&mut self, place: Place) -> usize {
        let start = self.samples.len();
        self.sampler.sample(place, &mut self.samples);
        start
    }

    fn read(&self, samples: [usize; 3], output: usize) -> [f64; 3] {
        [self.samples[samples[0] + output], self.samples[samples[1] + output], self.samples[samples[2] + output]]
    }

    #[inline]
    fn count_regular(&self, samples: [usize; 3]) -> usize {
        samples.iter().filter(|&&at| is_regular(self.samples[at + TAPER], self.samples[at + FACTOR])).count()
    }

    #[inline]
    fn may_hide_a_feature(&self, samples: [usize; 3], depth: usize) -> bool {
        for (at, &feature) in self.sampler.features.iter().enumerate() {
            let is_searched = feature != Feature::Kink || depth < HALVINGS_FOR_A_KINK;
            if is_searched && feature.may_hide(self.read(samples, FIRST_FEATURE + at)) {
                return true;
            }
        }
        false
    }

    /// No piece reaches across the share `cut` of the segment.
    pub fn on_segment(&mut self, network: &Network, segment: Segment, cut: f64) -> &[Point] {
        let length = network.element(segment.edge, segment.index).length;
        self.find_pieces(segment, cut, |share| segment.place(length, share));
        self.place_points(segment, length, cut);
        &self.points
    }

    /// Whether the element that starts at entry `half` of the columns is resolved as it is. It is then the one piece.
    fn is_one_piece(&mut self, columns: &[&[f64]], half: usize) -> bool {
        let stride = columns.len();
        self.following = None;
        self.samples.resize(3 * stride, 0.0);
        for (at, column) in columns.iter().enumerate() {
            let values =
                if column.len() == 1 { [column[0]; 3] } else { [column[half], column[half + 1], column[half + 2]] };
            for (sample, value) in values.into_iter().enumerate() {
                self.samples[sample * stride + at] = value;
            }
        }
        let whole = Piece { from: 0.0, to: 1.0, samples: [0, stride, 2 * stride] };
        self.pieces.clear();
        self.pieces.push(whole);
        self.is_resolved(whole.samples, 0)
    }

    fn place_points(&mut self, segment: Segment, length: f64, cut: f64) {
        let place = |share: f64| segment.place(length, share);
        self.points.clear();
        if self.is_provisional {
            self.place_gauss_points(length, cut, place);
        } else {
            self.place_simpson_points(length, cut, place);
        }
    }

    fn piece(&mut self, from: (f64, usize), to: (f64, usize), place: impl Fn(f64) -> Place) -> Piece {
        let middle = self.sample(place((from.0 + to.0) / 2.0));
        Piece { from: from.0, to: to.0, samples: [from.1, middle, to.1] }
    }

    fn find_pieces(&mut self, segment: Segment, cut: f64, place: impl Fn(f64) -> Place + Copy) {
        let stride = FIRST_FEATURE + self.sampler.features.len();
        match self.following {
            Some((following, at)) if following == segment => {
                self.samples.copy_within(at..at + stride, 0);
                self.samples.truncate(stride);
            }
            _ => {
                self.samples.clear();
                self.sample(place(0.0));
            }
        }
        let start = (0.0, 0);
        let end = (1.0, self.sample(place(1.0)));
        self.following = Some((Segment { index: segment.index + 1, ..segment }, end.1));

        let mut open = std::mem::take(&mut self.open);
        let mut halves = std::mem::take(&mut self.halves);
        if 0.0 < cut && cut < 1.0 {
            let cut = (cut, self.sample(place(cut)));
            open.extend([self.piece(start, cut, place), self.piece(cut, end, place)]);
        } else {
            open.push(self.piece(start, end, place));
        }
        self.pieces.clear();
        let mut depth = 0;
        while !open.is_empty() {
            let is_crowded =
                open.len() > MOST_OPEN_PIECES && open.len() * self.space.mesh.nodes > OPEN_PIECES_OF_A_MESH;
            for piece in open.drain(..) {
                if depth == MOST_HALVINGS || is_crowded || self.is_resolved(piece.samples, depth) {
                    self.pieces.push(piece);
                    continue;
                }
                let middle = ((piece.from + piece.to) / 2.0, piece.samples[1]);
                halves.push(self.piece((piece.from, piece.samples[0]), middle, place));
                halves.push(self.piece(middle, (piece.to, piece.samples[2]), place));
            }
            std::mem::swap(&mut open, &mut halves);
            depth += 1;
        }
        self.open = open;
        self.halves = halves;
        self.pieces.sort_unstable_by(|a, b| a.from.total_cmp(&b.from));
    }

    fn is_resolved(&self, samples: [usize; 3], depth: usize) -> bool {
        /// Typical numbers may show nothing of the true shape, so a small mesh gets at least this many pieces.
        const FEWEST_PROVISIONAL_PIECES: usize = 64;
        if self.is_provisional && self.space.mesh.nodes.saturating_mul(1 << depth) < FEWEST_PROVISIONAL_PIECES {
            return false;
        }
        if self.may_hide_a_feature(samples, depth) {
            return false;
        }
        match self.count_regular(samples) {
            0 => return true,
            3 => {}
            _ => return false,
        }
        let tolerance = if self.is_provisional { 10.0 * TOLERANCE } else { TOLERANCE };
        let [start, middle, end] = self.read(samples, TAPER);
        let resistivity = [1.0 / start, 1.0 / middle, 1.0 / end];
        let factor = self.read(samples, FACTOR);
        bend(resistivity) <= tolerance * largest(resistivity)
            && bend(factor) <= tolerance * largest(factor) + self.negligible
    }

    fn place_gauss_points(&mut self, length: f64, cut: f64, place: impl Fn(f64) -> Place) {
        let offset = 0.5 / 3f64.sqrt();
        for piece in &self.pieces {
            let width = piece.to - piece.from;
            // Rounding would put a point of so thin a piece at its end, where the formula may have no value.
            if width < SLIVER && self.count_regular(piece.samples) < 3 {
                continue;
            }
            for within in [0.5 - offset, 0.5 + offset] {
                let share = piece.from + within * width;
                let shares = [1.0 - share, share, 0.0];
                self.points.push(Point {
                    place: place(share),
                    weight: width * length / 2.0,
                    shares,
                    basis: shares,
                    taper: 1.0,
                    factor: 1.0,
                    is_before_cut: piece.to <= cut,
                });
            }
        }
    }

    fn place_simpson_points(&mut self, length: f64, cut: f64, place: impl Fn(f64) -> Place) {
        const SIMPSON: [f64; 3] = [1.0 / 6.0, 4.0 / 6.0, 1.0 / 6.0];
        for piece in &self.pieces {
            let width = piece.to - piece.from;
            if width < SLIVER && self.count_regular(piece.samples) < 3 {
                continue;
            }
            for (at, sample) in piece.samples.into_iter().enumerate() {
                let share = piece.from + width * 0.5 * at as f64;
                let shares = [1.0 - share, share, 0.0];
                self.points.push(Point {
                    place: place(share),
                    weight: width * length * SIMPSON[at],
                    shares,
                    basis: shares,
                    taper: self.samples[sample + TAPER],
                    factor: self.samples[sample + FACTOR],
                    is_before_cut: piece.to <= cut,
                });
            }
        }
        if self.points.iter().any(|point| point.taper != self.points[0].taper) {
            follow_the_taper(&mut self.points);
        }
    }

    fn on_triangle(&mut self, plane: &Plane, cell: &Cell) -> &[Point] {
        const WHOLE: [[f64; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let corners = std::array::from_fn(|corner| plane.positions[cell.nodes[corner] as usize]);
        self.points.clear();
        self.cover(&corners, WHOLE, cell.measure, 0);
        // A straight side may cut across a curved boundary, beyond which a formula need have no value.
        if !self.points.iter().all(|point| is_regular(point.taper, point.factor)) {
            self.points.clear();
            for shares in WHOLE {
                self.add_point(&corners, shares, cell.measure / 3.0);
            }
        }
        &self.points
    }

    fn add_point(&mut self, [a, b, c]: &[[f64; 2]; 3], shares: [f64; 3], weight: f64) -> usize {
        let coordinate = |axis: usize| shares[0] * a[axis] + shares[1] * b[axis] + shares[2] * c[axis];
        let place = Place::Plane([coordinate(0), coordinate(1)]);
        let at = self.sample(place);
        let taper = self.samples[at + TAPER];
        let factor = self.samples[at + FACTOR];
        self.points.push(Point { place, weight, shares, basis: shares, taper, factor, is_before_cut: false });
        at
    }

    /// Adds the points of a part of the triangle, whose own corners are given as shares.
    fn cover(&mut self, corners: &[[f64; 2]; 3], part: [[f64; 3]; 3], area: f64, depth: usize) {
        let mix = |weights: [f64; 3]| -> [f64; 3] {
            std::array::from_fn(|k| weights[0] * part[0][k] + weights[1] * part[1][k] + weights[2] * part[2][k])
        };
        const NEAR: f64 = 2.0 / 3.0;
        const FAR: f64 = 1.0 / 6.0;
        self.samples.clear();
        let samples = [
            self.add_point(corners, mix([NEAR, FAR, FAR]), area / 3.0),
            self.add_point(corners, mix([FAR, NEAR, FAR]), area / 3.0),
            self.add_point(corners, mix([FAR, FAR, NEAR]), area / 3.0),
        ];
        let [a, b, c] = self.read(samples, FACTOR);
        let is_even = largest([a - b, b - c, c - a]) <= SPREAD_IN_A_TRIANGLE * largest([a, b, c]) + self.negligible;
        if depth == MOST_QUARTERINGS || (is_even && !self.may_hide_a_feature(samples, depth)) {
            return;
        }
        self.points.truncate(self.points.len() - 3);
        let [ab, bc, ca] = [mix([0.5, 0.5, 0.0]), mix([0.0, 0.5, 0.5]), mix([0.5, 0.0, 0.5])];
        for quarter in [[part[0], ab, ca], [ab, part[1], bc], [ca, bc, part[2]], [ab, bc, ca]] {
            self.cover(corners, quarter, area / 4.0, depth + 1);
        }
    }
}

/// Sets the basis of Simpson's points. The resistance is summed from each end, so that a tiny share keeps its digits.
fn follow_the_taper(points: &mut [Point]) {
    /// A stretch that conducts nothing counts as conducting this share of the most, and so takes the whole fall.
    const BLOCKED: f64 = 1e-100;
    let least = BLOCKED * points.iter().map(|point| point.taper).fold(0.0, f64::max);
    let resistance = |point: &Point| point.weight / point.taper.max(least);
    let total: f64 = points.iter().map(resistance).sum();
    if !total.is_normal() {
        return;
    }
    let share = |point: &Point| resistance(point) / total;
    let pieces = points.as_chunks_mut::<3>().0;
    let mut before = 0.0;
    for piece in pieces.iter_mut() {
        let [start, middle, end] = piece;
        before = accumulate([start, middle, end], 1, before, share);
    }
    let mut after = 0.0;
    for piece in pieces.iter_mut().rev() {
        let [start, middle, end] = piece;
        after = accumulate([end, middle, start], 0, after, share);
    }
}

/// Sets a corner's basis function at a piece's points from the share `so_far` at the first, and returns it at the last.
#[inline(always)]
fn accumulate(
    [first, middle, last]: [&mut Point; 3],
    corner: usize,
    so_far: f64,
    share: impl Fn(&Point) -> f64,
) -> f64 {
    let [near, centre, far] = [share(first), share(middle), share(last)];
    first.basis[corner] = so_far;
    // The parabola through the three, over the first half of the piece.
    middle.basis[corner] = so_far + 1.25 * near + 0.5 * centre - 0.25 * far;
    last.basis[corner] = so_far + near + centre + far;
    last.basis[corner]
}
