//! Carries fields, places and boundaries between a mesh and a finer one.

use super::bind::change_fields;
use super::{Domain, Points};
use crate::base::Result;
use crate::fem::Space;
use crate::graph::Place;
use crate::ir::Term;
use crate::ir::ops::LinearMap;
use crate::mesh::{Cells, Mesh, Middles, Plane, Side};
use crate::sparse::Csr;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub enum Target {
    /// Every element is split once.
    Split,
    /// A network is meshed anew with this `h`. A plane mesh is split once. A mesh that is as fine already stays.
    Towards(f64),
}

pub struct Transfer {
    pub coarse: Arc<Space>,
    pub fine: Arc<Space>,
    /// For a plane mesh that was split.
    middles: Option<Middles>,
}

/// Vertices or nodes of the coarse mesh on the fine one, followed by the new nodes that lie between them.
pub struct Nodes {
    pub points: Points,
    /// For each new node, the positions of its two neighbours among the old.
    between: Vec<[u32; 2]>,
}

impl Nodes {
    /// A formula in vectors with an entry for each old node, with entries for the new ones too.
    pub fn extend(&self, formula: &Term) -> Result<Term> {
        if self.between.is_empty() {
            return Ok(formula.clone());
        }
        let extension = with_middles(self.points.places.len() - self.between.len(), &self.between);
        change_fields(formula, |vector| Ok(extension.times(vector)))
    }
}

/// Keeps `count` values, and appends the mean of each pair.
fn with_middles(count: usize, pairs: &[[u32; 2]]) -> LinearMap {
    let mut matrix = Csr::picking(count, 0..count as u32);
    for &[a, b] in pairs {
        matrix.push([(a, 0.5), (b, 0.5)]);
    }
    LinearMap::sparse(matrix)
}

/// A nodal or broken field of one mesh of a network, at the nodes of another.
fn resample(field: &Term, from: &Mesh, onto: &Mesh) -> Result<Term> {
    let mut matrix = Csr::new(field.len);
    let mut row = Vec::new();
    for place in onto.places() {
        from.interpolate(place, field.len > from.nodes, &mut row)?;
        matrix.push(row.drain(..));
    }
    for edge_end in from.nodes..field.len {
        matrix.push([(edge_end as u32, 1.0)]);
    }
    Ok(LinearMap::sparse(matrix).times(field))
}

impl Transfer {
    pub fn new(coarse: &Arc<Space>, target: Target) -> Result<Self> {
        let fine = match (target, &coarse.mesh.cells) {
            (Target::Towards(h), _) if coarse.mesh.spacing() <= h * (1.0 + 1e-9) => coarse.clone(),
            (Target::Towards(h), Cells::Network(network)) => {
                Arc::new(Space::new(Mesh::of_graph(network.graph.clone(), h)?))
            }
            (Target::Towards(_), Cells::Plane(_)) => coarse.refined()?,
            (Target::Split, _) => coarse.for_comparison()?,
        };
        let middles = coarse.mesh.plane().filter(|_| fine.mesh.nodes > coarse.mesh.nodes).map(Middles::new);
        Ok(Self { coarse: coarse.clone(), fine, middles })
    }

    /// The same piecewise linear field on the fine mesh.
    pub fn prolong(&self, field: &Term) -> Result<Term> {
        match &self.middles {
            _ if field.len == 1 => Ok(field.clone()),
            Some(middles) => Ok(with_middles(field.len, &middles.sides).times(field)),
            None => resample(field, &self.coarse.mesh, &self.fine.mesh),
        }
    }

    /// A field of the fine mesh at the coarse nodes.
    pub fn restrict(&self, field: &Term) -> Result<Term> {
        match &self.middles {
            Some(_) => Ok(field.slice(0, self.coarse.mesh.nodes)),
            None => resample(field, &self.fine.mesh, &self.coarse.mesh),
        }
    }

    pub fn places(&self, places: &Arc<[Place]>) -> Result<Arc<[Place]>> {
        let Some(plane) = self.coarse.mesh.plane() else { return Ok(places.clone()) };
        let mut moved = places.to_vec();
        for place in &mut moved {
            // A place just outside a curved boundary would be too far out for the smaller triangles.
            if let Place::Plane(position) = place {
                let corners = plane.corners_around(*position)?;
                *position = std::array::from_fn(|axis| {
                    corners.iter().map(|&(node, weight)| weight * plane.positions[node as usize][axis]).sum()
                });
            }
        }
        Ok(moved.into())
    }

    pub fn nodes(&self, points: &Points) -> Result<Nodes> {
        let (Some(plane), Some(middles)) = (self.coarse.mesh.plane(), &self.middles) else {
            return Ok(Nodes { points: points.clone(), between: Vec::new() });
        };
        let old = points.vertex_nodes(&self.coarse, "a boundary")?;
        let position_of: HashMap<u32, u32> = old.iter().copied().zip(0..).collect();
        let mut places = points.places.to_vec();
        let mut lengths: Option<Vec<f64>> =
            points.lengths.as_ref().map(|lengths| lengths.iter().map(|length| length / 2.0).collect());
        let mut between = Vec::new();
        for side in covered_sides(plane, middles, points, |node| position_of.contains_key(&node))? {
            let Some(middle) = middles.of(side) else { continue };
            places.push(Place::Vertex(middle));
            between.push(side.map(|node| position_of[&node]));
            if let Some(lengths) = &mut lengths {
                lengths.push(plane.side_length(side) / 2.0);
            }
        }
        let listed = Points::list(Domain::of(&self.fine), places);
        Ok(Nodes { points: Points { lengths: lengths.map(Into::into), ..listed }, between })
    }
}

/// The sides that some nodes stand for: those of whole boundaries, or for any other nodes those that join two of them.
fn covered_sides(
    plane: &Plane,
    middles: &Middles,
    points: &Points,
    is_listed: impl Fn(u32) -> bool,
) -> Result<BTreeSet<Side>> {
    let is_covered = |side: &Side| side.iter().all(|&node| is_listed(node));
    let outline = plane.boundary(None)?;
    let mut covered = Vec::new();
    if points.lengths.is_some() {
        for part in plane.named_sides.iter().map(|(_, sides)| sides).chain([&outline]) {
            if part.iter().all(is_covered) {
                covered.extend(part);
            }
        }
    } else {
        // A side that cuts a corner off joins two nodes of the outline, but is no part of it.
        let on_outline: BTreeSet<u32> = outline.as_flattened().iter().copied().collect();
        let inner = middles.sides.iter().filter(|side| !side.iter().all(|node| on_outline.contains(node)));
        covered.extend(inner.chain(&outline).filter(|side| is_covered(side)));
    }
    Ok(covered.into_iter().map(|&[a, b]| [a.min(b), a.max(b)]).collect())
}
