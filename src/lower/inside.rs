//! A solution between the nodes of a network.
//!
//! Without sources, the flow through an element is constant, so the solution is linear in `s`, the share of the
//! element's resistance `R` that lies before a place. A point source of strength `q` at `s'` loads the two nodes with
//! `q (1 - s')` and `q s'`, and adds `q R min(s, s') (1 - max(s, s'))` between them.

use super::bind::{interpolation, unbroken};
use super::diffusion::{Cut, Division, Profile, of_segments};
use super::notes::Note;
use super::quadrature::Segment;
use super::recipe::Source;
use super::solution::Solution;
use crate::base::hash::Key;
use crate::base::{Result, limits};
use crate::fem::Space;
use crate::graph::Place;
use crate::ir::ops::LinearMap;
use crate::ir::{Op, Term};
use crate::mesh::{Link, Network};
use crate::sparse::Csr;
use std::collections::HashMap;
use std::sync::Arc;

/// Places on a network, each in its element. A vertex is at an end of one.
pub struct Sites {
    pub cuts: Vec<Cut>,
    pub links: Vec<Link>,
}

/// The sites and the point sources that share an element, pair by pair.
pub struct Meetings {
    pub sites: Vec<u32>,
    pub sources: Vec<u32>,
    /// Whether the source lies before the site, or at it.
    pub is_passed: Vec<bool>,
    site_count: usize,
}

impl Sites {
    pub fn new(network: &Network, places: &[Place]) -> Self {
        let mut sites = Self { cuts: Vec::new(), links: Vec::new() };
        for &place in places {
            let (edge, along) = match place {
                Place::Edge(edge, along) => (edge, along),
                Place::Vertex(vertex) => {
                    let edge = network.graph.incident(vertex)[0];
                    let own = &network.graph.edges[edge as usize];
                    (edge, if own.ends[0] == vertex { 0.0 } else { own.length })
                }
                Place::Plane(_) => unreachable!("points are checked against their mesh"),
            };
            let (index, share) = network.index_at(edge, along);
            sites.cuts.push(Cut { segment: Segment { edge: edge as usize, index }, share });
            sites.links.push(network.element(edge as usize, index));
        }
        sites
    }

    pub fn any_between_nodes(&self) -> bool {
        self.cuts.iter().any(is_between_nodes)
    }

    /// The nodes at the start (0) or the end (1) of their elements.
    pub fn ends(&self, network: &Network, end: usize) -> LinearMap {
        LinearMap::sparse(Csr::picking(network.nodes, self.links.iter().map(|link| link.nodes[end])))
    }

    pub fn lengths(&self) -> Term {
        Term::constant(&self.links.iter().map(|link| link.length).collect::<Vec<_>>())
    }

    /// `None` if no source lies inside the element of a site.
    pub fn meet(&self, sources: &Self) -> Result<Option<Meetings>> {
        let mut in_segment: HashMap<Segment, Vec<u32>> = HashMap::new();
        for (source, cut) in sources.cuts.iter().enumerate() {
            if is_between_nodes(cut) {
                in_segment.entry(cut.segment).or_default().push(source as u32);
            }
        }
        let count: usize = self.cuts.iter().filter_map(|cut| in_segment.get(&cut.segment)).map(Vec::len).sum();
        limits::within(count as f64, limits::VECTOR_LENGTH, "pairs of a point and a source in one element")?;
        let mut meetings =
            Meetings { sites: Vec::new(), sources: Vec::new(), is_passed: Vec::new(), site_count: self.cuts.len() };
        for (site, cut) in self.cuts.iter().enumerate() {
            for &source in in_segment.get(&cut.segment).into_iter().flatten() {
                meetings.sites.push(site as u32);
                meetings.sources.push(source);
                meetings.is_passed.push(sources.cuts[source as usize].share <= cut.share);
            }
        }
        Ok((count > 0).then_some(meetings))
    }
}

fn is_between_nodes(cut: &Cut) -> bool {
    0.0 < cut.share && cut.share < 1.0
}

impl Meetings {
    pub fn of_sites(&self, values: &Term) -> Term {
        values.spread(self.site_count).pick(self.sites.iter().copied())
    }

    pub fn of_sources(&self, values: &Term) -> Term {
        values.pick(self.sources.iter().copied())
    }

    /// For each site, the sum over its sources of `passed` where the source lies before it, and else of `ahead`.
    pub fn total(&self, passed: Term, ahead: Term) -> Term {
        let is_passed = Term::constant(&self.is_passed.iter().map(|&is| f64::from(is)).collect::<Vec<_>>());
        let each = &is_passed * passed + (1.0 - &is_passed) * ahead;
        LinearMap::sparse(Csr::picking(self.site_count, self.sites.iter().copied())).transposed().times(&each)
    }
}

/// All point sources of an equation on a network.
pub struct PointSources {
    pub sites: Sites,
    pub strengths: Term,
}

impl PointSources {
    pub fn new(network: &Network, sources: &[Source]) -> Self {
        let places: Vec<Place> = sources.iter().flat_map(|source| source.places.iter().copied()).collect();
        let strengths = sources.iter().map(|source| source.strength.spread(source.places.len())).collect();
        Self { sites: Sites::new(network, &places), strengths: Term::concat(strengths) }
    }
}

/// What point sources add to each node's equation.
pub fn point_load(sources: &[Source], space: &Arc<Space>, profile: &Profile) -> Result<Term> {
    if let Some(network) = space.mesh.network().filter(|_| !matches!(profile, Profile::Even)) {
        let PointSources { sites, strengths } = PointSources::new(network, sources);
        if sites.any_between_nodes() {
            let Division { before, after } = profile.divide(space, network, &sites.cuts)?;
            let at_starts = sites.ends(network, 0).transposed().times(&(&strengths * after));
            return Ok(at_starts + sites.ends(network, 1).transposed().times(&(strengths * before)));
        }
    }
    let mut load = Term::number(0.0);
    for Source { places, strength } in sources {
        load = load + interpolation(space, places, space.mesh.nodes)?.transposed().times(strength);
    }
    Ok(load)
}

/// A field at places. It is linear between nodes, but for the solutions in it that a taper or a point source bends.
pub fn values(field: &Term, space: &Arc<Space>, places: &[Place]) -> Result<Term> {
    let mut reader = Reader { space, places, bent: HashMap::new(), done: HashMap::new(), sources: Vec::new() };
    reader.values(field)
}

/// A field at the point sources between nodes that put peaks in it.
pub struct Peaks {
    pub values: Term,
    /// What the peaks add to the integral of the field's linear interpolant.
    pub integral: Term,
}

/// `None` if the field has none.
pub fn peaks(field: &Term, space: &Arc<Space>) -> Result<Option<Peaks>> {
    let Some(network) = space.mesh.network() else { return Ok(None) };
    let mut reader = Reader { space, places: &[], bent: HashMap::new(), done: HashMap::new(), sources: Vec::new() };
    reader.is_bent(field);
    let sites = Sites::new(network, &reader.sources);
    let mut inside: Vec<(Cut, Place)> = sites.cuts.into_iter().zip(reader.sources).collect();
    inside.retain(|(cut, _)| is_between_nodes(cut));
    inside.sort_by(|(a, _), (b, _)| a.segment.cmp(&b.segment).then(a.share.total_cmp(&b.share)));
    if inside.is_empty() {
        return Ok(None);
    }
    // The trapezoid rule, with the sources as further nodes.
    let mut weights = Vec::new();
    for together in inside.chunk_by(|(a, _), (b, _)| a.segment == b.segment) {
        let Segment { edge, index } = together[0].0.segment;
        let mut shares = vec![0.0];
        shares.extend(together.iter().map(|(cut, _)| cut.share));
        shares.push(1.0);
        weights.extend(shares.windows(3).map(|near| network.element(edge, index).length * (near[2] - near[0]) / 2.0));
    }
    let places: Vec<Place> = inside.into_iter().map(|(_, place)| place).collect();
    let values = values(field, space, &places)?;
    let rises = &values - interpolation(space, &places, field.len)?.times(field);
    Ok(Some(Peaks { values, integral: (Term::constant(&weights) * rises).sum() }))
}

struct Reader<'a> {
    space: &'a Arc<Space>,
    places: &'a [Place],
    bent: HashMap<Key, bool>,
    done: HashMap<Key, Term>,
    /// The point sources of the solutions that `is_bent` has met.
    sources: Vec<Place>,
}

impl Reader<'_> {
    /// The fields that this one is a pointwise function of.
    fn parts<'t>(&self, field: &'t Term) -> &'t [Term] {
        match (Note::of(field), &field.op) {
            _ if field.len == 1 => &[],
            (Some(Note::Origin { term, .. }), _) => std::slice::from_ref(term),
            (_, Op::Map(_) | Op::Named(_)) => field.operands(),
            _ => unbroken(field, self.space).map_or(&[], std::slice::from_ref),
        }
    }

    fn is_bent(&mut self, field: &Term) -> bool {
        if let Some(&known) = self.bent.get(&field.key) {
            return known;
        }
        let mut is_bent = false;
        if let Some(solution) = Solution::of(field) {
            is_bent = solution.is_bent();
            self.sources.extend(solution.source_places());
        } else {
            for part in self.parts(field) {
                is_bent |= self.is_bent(part);
            }
        }
        self.bent.insert(field.key, is_bent);
        is_bent
    }

    fn values(&mut self, field: &Term) -> Result<Term> {
        if field.len == 1 {
            return Ok(field.clone());
        }
        if let Some(known) = self.done.get(&field.key) {
            return Ok(known.clone());
        }
        let mut sites = None;
        if let Some(network) = self.space.mesh.network().filter(|_| self.is_bent(field)) {
            sites = Some((network, Sites::new(network, self.places))).filter(|(_, sites)| sites.any_between_nodes());
        }
        let values = match (sites, Solution::of(field)) {
            (None, _) => interpolation(self.space, self.places, field.len)?.times(field),
            (Some((network, sites)), Some(solution)) => bent_values(&solution, network, &sites)?,
            (Some(_), None) => {
                let mut parts = self.parts(field).iter().map(|part| self.values(part)).collect::<Result<Vec<_>>>()?;
                if matches!(field.op, Op::Map(_)) { field.with_args(parts) } else { parts.remove(0) }
            }
        };
        self.done.insert(field.key, values.clone());
        Ok(values)
    }
}

fn bent_values(solution: &Solution, network: &Network, sites: &Sites) -> Result<Term> {
    let recipe = solution.recipe();
    let space = &recipe.space;
    let profile = solution.profile(&recipe)?;
    let here = profile.divide(space, network, &sites.cuts)?;
    let starts = sites.ends(network, 0).times(solution.field);
    let between_nodes = &here.after * starts + &here.before * sites.ends(network, 1).times(solution.field);

    let sources = PointSources::new(network, &recipe.sources);
    let Some(meetings) = sites.meet(&sources.sites)?.filter(|_| recipe.operator.power == 1.0) else {
        return Ok(between_nodes);
    };
    let there = profile.divide(space, network, &sources.sites.cuts)?;
    let resistance = meetings.of_sites(&(sites.lengths() / of_segments(solution.diffusion, &space.mesh, &sites.links)));
    let rise = meetings.of_sources(&sources.strengths) * resistance;
    let passed = meetings.of_sources(&there.before) * meetings.of_sites(&here.after);
    let ahead = meetings.of_sites(&here.before) * meetings.of_sources(&there.after);
    Ok(between_nodes + meetings.total(&rise * passed, &rise * ahead))
}
