//! `-a dp/dt` along an edge.
//!
//! An element's own balance gives it. With the net source `f`, and the basis function `phi` of the element's start,
//! the flow at `t` is `conductance (p0 - p1) - integral(f phi)`, plus the integral of `f` up to `t`.

use super::bind::broken;
use super::diffusion::of_segments;
use super::equation::unknown;
use super::inside::{PointSources, Sites};
use super::products::{Product, Products};
use super::quadrature::Quadrature;
use super::recipe::Recipe;
use super::solution::Solution;
use super::{Domain, Points, Quantity};
use crate::base::{Result, fault};
use crate::graph::Place;
use crate::ir::Term;
use crate::ir::ops::LinearMap;
use crate::mesh::Network;
use crate::sparse::Csr;

pub fn flow(field: &Quantity, points: &Points) -> Result<Term> {
    let space = field.space()?;
    let unfit = || fault!("`flow` needs the solution of a `solve` whose operator has no power");
    let solution = Solution::of(&field.term).ok_or_else(unfit)?;
    let recipe = solution.recipe();
    if recipe.operator.power != 1.0 {
        return Err(unfit());
    }
    let network =
        space.mesh.network().ok_or_else(|| fault!("`flow` works on graphs only, and this is a plane mesh"))?;
    let places = points.on(space)?;
    if let Some(&place) = places.iter().find(|place| !matches!(place, Place::Edge(..))) {
        return Err(fault!("`flow` needs points inside edges, but one is {}", space.mesh.describe(place))
            .hint("at a vertex, use `flux(p, points)`"));
    }
    let sites = Sites::new(network, &places);
    let profile = solution.profile(&recipe)?;

    let nodes = |end: usize| sites.links.iter().map(move |link| link.nodes[end]);
    let fall = solution.field.pick(nodes(0)) - solution.field.pick(nodes(1));
    let missed_fall = solution.remainder.digits_at(nodes(0)) - solution.remainder.digits_at(nodes(1));
    let conductance = of_segments(solution.diffusion, &space.mesh, &sites.links) / sites.lengths();
    let mut flow = conductance * (fall + missed_fall);
    flow = flow + supplied(&recipe, solution.field, &profile.taper(space), network, &sites)?;

    let sources = PointSources::new(network, &recipe.sources);
    if let Some(meetings) = sites.meet(&sources.sites)? {
        let there = profile.divide(space, network, &sources.sites.cuts)?;
        let onwards = meetings.of_sources(&(&sources.strengths * there.before));
        let backwards = meetings.of_sources(&(&sources.strengths * there.after));
        flow = flow + meetings.total(onwards, -backwards);
    }
    Ok(flow)
}

/// What the pointwise terms add to the flow at each site.
fn supplied(recipe: &Recipe, solution: &Term, taper: &Term, network: &Network, sites: &Sites) -> Result<Term> {
    let space = &recipe.space;
    let domain = Domain::of(space);
    let supply = -Term::total(recipe.terms.iter().cloned());
    let mut total = Term::number(0.0);
    for Product { known, rest } in Products::of(&supply, space)?.products {
        let is_broken = rest.len > space.mesh.nodes;
        let mut quadrature = Quadrature::new(space, &domain, taper, &known)?;
        let mut matrix = Csr::new(rest.len.max(space.mesh.nodes));
        for (cut, link) in sites.cuts.iter().zip(&sites.links) {
            let mut weights = [0.0; 2];
            for point in quadrature.on_segment(network, cut.segment, cut.share) {
                let passing = if point.is_before_cut { point.basis[1] } else { -point.basis[0] };
                for (weight, basis) in weights.iter_mut().zip(point.basis) {
                    *weight += point.weight * point.factor * passing * basis;
                }
            }
            matrix.push(link.cell().entries(is_broken).iter().copied().zip(weights));
        }
        let state = if is_broken { broken(solution, space) } else { solution.clone() };
        total = total + LinearMap::sparse(matrix).times(&rest.with(&unknown(), &state));
    }
    Ok(total)
}
