//! The diffusion coefficient of each element.
//!
//! Along a segment resistances add, so it takes the harmonic mean of `a`; a triangle takes the plain mean. A known
//! formula is integrated by adaptive quadrature. A factor with only nodal values, such as `exp(u)`, is taken where the
//! formula's weight is centred, which without a formula is the mean of the corners. A formula with unknowns inside it
//! is integrated in every evaluation, at points that were chosen for typical values of them.

use super::Domain;
use super::bind::{to_mesh, values_at};
use super::operator::typical;
use super::products::{Product, Products, unbound, varies};
use super::quadrature::{Point, Quadrature, Segment};
use crate::base::hash::key;
use crate::base::text::number;
use crate::base::{Result, fault};
use crate::fem::Space;
use crate::graph::Place;
use crate::ir::ops::LinearMap;
use crate::ir::walk::Rewriter;
use crate::ir::{Op, Term};
use crate::mesh::{Cell, Link, Mesh, Network};
use crate::simd::extent;
use crate::sparse::Csr;
use std::sync::Arc;

/// How the coefficient varies inside elements.
#[derive(Clone)]
pub enum Profile {
    /// It has nodal values only.
    Even,
    /// As a known formula, which is positive.
    Known(Product),
    /// As this formula in coordinates, attributes, numbers and fields.
    Mixed(Term),
}

/// A place inside a segment.
#[derive(Clone, Copy)]
pub struct Cut {
    pub segment: Segment,
    pub share: f64,
}

/// For each of some cuts, the shares of its segment's resistance that lie on either side.
pub struct Division {
    pub before: Term,
    pub after: Term,
}

impl Profile {
    pub fn of(diffusion: &Term, space: &Arc<Space>) -> Result<Self> {
        let Products { products, is_complete } = Products::of(diffusion, space)?;
        if is_complete && !products.iter().any(|product| varies(&product.known)) {
            return Ok(Self::Even);
        }
        let (true, [Product { known, rest }]) = (is_complete, &products[..]) else {
            return Ok(Self::Mixed(unbound(diffusion, space)));
        };
        // The operator's sign may have gone into either factor.
        let is_turned = if rest.literal().is_some() { rest.values()?[0] < 0.0 } else { is_below_zero(known, space)? };
        let sign = if is_turned { -1.0 } else { 1.0 };
        Ok(Self::Known(Product { known: sign * known, rest: sign * rest }))
    }

    /// The formula that the basis functions follow; one, where they are linear.
    pub fn taper(&self, space: &Space) -> Term {
        match self {
            Self::Known(product) if space.mesh.network().is_some() => product.known.clone(),
            _ => Term::number(1.0),
        }
    }

    /// The coefficient as the solver reads it: `nodal` itself, or a cellwise field.
    pub fn assembled(&self, nodal: &Term, space: &Arc<Space>) -> Result<Term> {
        match self {
            Self::Even => Ok(nodal.clone()),
            Self::Known(product) => known_means(product, space),
            Self::Mixed(formula) => mixed_means(formula, space),
        }
    }

    pub fn divide(&self, space: &Arc<Space>, network: &Network, cuts: &[Cut]) -> Result<Division> {
        let domain = Domain::of(space);
        let one = Term::number(1.0);
        if let Self::Mixed(formula) = self {
            let mut quadrature = provisional(formula, space, &domain)?;
            let mut rule = Rule::new(&space.mesh);
            for cut in cuts {
                let link = network.element(cut.segment.edge, cut.segment.index);
                let points = quadrature.on_segment(network, cut.segment, cut.share);
                let (before, after) = points.split_at(points.partition_point(|point| point.is_before_cut));
                rule.add(&link.cell(), before);
                rule.add(&link.cell(), after);
            }
            let sides = rule.means(&(1.0 / formula), &domain)?;
            let before = sides.pick((0..cuts.len() as u32).map(|cut| 2 * cut));
            let after = sides.pick((0..cuts.len() as u32).map(|cut| 2 * cut + 1));
            let total = &before + &after;
            return Ok(Division { before: before / &total, after: after / total });
        }
        let mut quadrature = Quadrature::new(space, &domain, &self.taper(space), &one)?;
        let mut before = Vec::new();
        let mut after = Vec::new();
        for cut in cuts {
            let mut basis = [1.0 - cut.share, cut.share, 0.0];
            if 0.0 < cut.share && cut.share < 1.0 {
                let points = quadrature.on_segment(network, cut.segment, cut.share);
                basis = points.iter().find(|point| !point.is_before_cut).map_or(basis, |point| point.basis);
            }
            after.push(basis[0]);
            before.push(basis[1]);
        }
        Ok(Division { before: Term::constant(&before), after: Term::constant(&after) })
    }
}

fn is_below_zero(formula: &Term, space: &Arc<Space>) -> Result<bool> {
    let (least, most) = extent(to_mesh(formula, space)?.values()?);
    Ok(least + most < 0.0)
}

/// The coefficient of some segments, from the one that the solver reads.
pub fn of_segments(assembled: &Term, mesh: &Mesh, links: &[Link]) -> Term {
    if assembled.len > mesh.broken_len() {
        return assembled.pick(links.iter().map(|link| link.cell().entry));
    }
    0.5 * (at_ends(assembled, mesh, links, 0) + at_ends(assembled, mesh, links, 1))
}

/// A number or a field at the start (0) or the end (1) of each segment.
pub fn at_ends(field: &Term, mesh: &Mesh, links: &[Link], end: usize) -> Term {
    match field.len {
        1 => field.clone(),
        len if len > mesh.nodes => field.pick(links.iter().map(|link| link.slots[end])),
        _ => field.pick(links.iter().map(|link| link.nodes[end])),
    }
}

/// For each entry of a cellwise field, its element's position among all. Spare entries repeat the first element.
fn cellwise_order(mesh: &Mesh) -> Vec<u32> {
    let mut order = vec![0; mesh.cellwise_len()];
    let mut count = 0;
    mesh.for_each_cell(|cell| {
        order[cell.entry as usize] = count;
        count += 1;
    });
    order
}

/// The cellwise mean of a known formula, and what takes a field's value where the formula's weight is centred.
struct Means {
    values: Term,
    at_centres: Option<LinearMap>,
}

fn known_means(Product { known, rest }: &Product, space: &Arc<Space>) -> Result<Term> {
    let means = space.remember(key(("means", known.key, rest.len)), || integrate(known, rest.len, space))?;
    Ok(&means.values * means.at_centres.as_ref().map_or_else(|| rest.clone(), |at_centres| at_centres.times(rest)))
}

/// `layout` is the length of the factor beside the formula.
fn integrate(known: &Term, layout: usize, space: &Arc<Space>) -> Result<Means> {
    let mesh = &space.mesh;
    let domain = Domain::of(space);
    let one = Term::number(1.0);
    let is_network = mesh.network().is_some();
    let is_harmonic = is_network || space.is_layered_across;
    let [taper, factor] = if is_network { [known, &one] } else { [&one, known] };
    let mut means = Vec::new();
    let mut centres = Csr::new(layout);
    Quadrature::new(space, &domain, taper, factor)?.for_each_cell(|cell, points| {
        let mut total = 0.0;
        let mut moments = [0.0; 3];
        for point in points {
            let value = point.taper * point.factor;
            if !(0.0..f64::INFINITY).contains(&value) {
                let found = if value < 0.0 { "negative".into() } else { number(value) };
                let place = mesh.describe(point.place);
                return Err(fault!("the diffusion coefficient must be positive, but it is {found} at {place}"));
            }
            // The absolute value makes the inverse of -0 positive.
            let part = if is_harmonic { point.weight / value.abs() } else { point.weight * value };
            total += part;
            for (moment, share) in moments.iter_mut().zip(point.shares) {
                *moment += part * share;
            }
        }
        means.push(if is_harmonic { cell.measure / total } else { total / cell.measure });
        if layout > 1 {
            let corners = cell.nodes.len() as f64;
            let mut centre = moments.map(|moment| if total.is_normal() { moment / total } else { 1.0 / corners });
            centre[0] = 1.0 - centre[1] - if is_network { 0.0 } else { centre[2] };
            centres.push(cell.entries(layout > mesh.nodes).iter().copied().zip(centre));
        }
        Ok(())
    })?;
    let order = cellwise_order(mesh);
    let values = Term::constant(&order.iter().map(|&cell| means[cell as usize]).collect::<Vec<_>>());
    let at_centres = (layout > 1).then(|| LinearMap::sparse(Csr::picking(centres.height(), order).times(&centres)));
    Ok(Means { values, at_centres })
}

fn mixed_means(formula: &Term, space: &Arc<Space>) -> Result<Term> {
    let domain = Domain::of(space);
    let mut rule = Rule::new(&space.mesh);
    provisional(formula, space, &domain)?.for_each_cell(|cell, points| {
        rule.add(cell, points);
        Ok(())
    })?;
    let means = if space.mesh.network().is_some() || space.is_layered_across {
        1.0 / rule.means(&(1.0 / formula), &domain)?
    } else {
        rule.means(formula, &domain)?
    };
    Ok(means.pick(cellwise_order(&space.mesh)))
}

/// The quadrature that suits a formula when each number and field in it is a typical number.
fn provisional<'a>(formula: &Term, space: &'a Space, domain: &'a Domain) -> Result<Quadrature<'a>> {
    let mut typically = Rewriter::new(|part: &Term| {
        if part.needs.domain {
            return Ok::<_, crate::base::Fault>(None);
        }
        let mean = typical(part).values().map_or(1.0, |values| values.iter().sum::<f64>() / values.len() as f64);
        Ok(Some(Term::number(mean)))
    });
    let typical = typically.run(formula)?;
    let one = Term::number(1.0);
    let [taper, factor] = if space.mesh.network().is_some() { [&typical, &one] } else { [&one, &typical] };
    Ok(Quadrature::new(space, domain, taper, factor)?.provisional())
}

/// Fixed points in elements, and weighted sums over groups of them.
struct Rule {
    places: Vec<Place>,
    /// What interpolates a field at the places, in each layout.
    of_nodal: Csr,
    of_broken: Csr,
    /// The weights, in shares of the element.
    sums: Csr,
}

impl Rule {
    fn new(mesh: &Mesh) -> Self {
        let of_nodal = Csr::new(mesh.nodes);
        Self { places: Vec::new(), of_nodal, of_broken: Csr::new(mesh.broken_len()), sums: Csr::new(0) }
    }

    fn add(&mut self, cell: &Cell, group: &[Point]) {
        let first = self.places.len() as u32;
        self.sums.push((first..).zip(group.iter().map(|point| point.weight / cell.measure)));
        for point in group {
            self.places.push(point.place);
            self.of_nodal.push(cell.nodes.iter().copied().zip(point.shares));
            self.of_broken.push(cell.slots.iter().copied().zip(point.shares));
        }
    }

    /// The integral of a formula over each group, divided by the element's measure.
    fn means(mut self, formula: &Term, domain: &Domain) -> Result<Term> {
        self.sums.width = self.places.len();
        let nodes = self.of_nodal.width;
        let of_nodal = LinearMap::sparse(self.of_nodal);
        let of_broken = LinearMap::sparse(self.of_broken);
        let mut at_places = Rewriter::new(|part: &Term| match &part.op {
            Op::Formula(leaf) => values_at(leaf, domain, &self.places).map(|values| Some(Term::constant(&values))),
            _ if part.needs.domain => Ok(None),
            _ if part.len == 1 => Ok(Some(part.clone())),
            _ if part.len == nodes => Ok(Some(of_nodal.times(part))),
            _ => Ok(Some(of_broken.times(part))),
        });
        let values = at_places.run(formula)?;
        Ok(LinearMap::sparse(self.sums).times(&values))
    }
}
