//! Gaussian fields as linear images of white noise.

use super::bind::map_on;
use super::diffusion::{Profile, at_ends, of_segments};
use super::law::white;
use super::notes::Note;
use super::operator::check_solvable;
use super::weights::Weights;
use super::{FieldLaw, Operator, Quantity, Shape};
use crate::base::hash::Key;
use crate::base::text::{digits, number};
use crate::base::{Result, fault};
use crate::fem::{Space, eigen};
use crate::ir::ops::{Elliptic, LinearMap};
use crate::ir::{Func, Term};
use crate::mesh::Network;
use crate::sparse::Csr;
use std::sync::Arc;

impl FieldLaw {
    /// `basis` is the operator whose eigenfunctions a spectral prior uses; by default the Laplacian.
    pub fn realise(&self, name: &str, identity: Key, space: &Arc<Space>, basis: Option<&Elliptic>) -> Result<Term> {
        let (centred, mean) = match self {
            Self::Induced(_) => return Ok(white(name, identity, space.mesh.nodes)),
            Self::Spde { operator, mean } => (spde(operator, space, |len| white(name, identity, len))?, mean),
            Self::Spectral { alpha, modes, mean } => {
                let laplacian = Operator::new(1.0.into(), 0.0.into()).on(space)?.elliptic(space, [].into())?;
                let operator = basis
                    .unwrap_or(&laplacian)
                    .known()
                    .map_err(|_| fault!("a spectral prior needs an operator without unknowns"))?;
                let (_, functions) = eigen::lowest(space, operator, *modes)?;
                let ranks = Term::constant(&(1..=*modes).map(|rank| rank as f64).collect::<Vec<_>>());
                (
                    LinearMap::dense(functions).times(
                        &(Term::map(Func::Pow, &[&ranks, &(-0.5 - &alpha.term)]) * white(name, identity, *modes)),
                    ),
                    mean,
                )
            }
        };
        let mean = Quantity::new(mean.on(space)?, Shape::Field(space.clone()));
        mean.require_finite("the prior mean")?;
        Ok(map_on(space, Func::Add, vec![mean.term, centred]))
    }
}

fn spde(operator: &Operator, space: &Arc<Space>, white: impl Fn(usize) -> Term) -> Result<Term> {
    let (bound, nodes) = (operator.on(space)?, space.mesh.nodes);
    let least = space.mesh.dimension() as f64 / 4.0;
    if bound.power <= least || bound.diffusion.is_zero() {
        let place = if least < 0.5 { "on a graph" } else { "in the plane" };
        return Err(fault!("this prior is too rough to be a field {place}: its variance would grow without bound as the mesh is refined")
            .hint(format!("the operator needs a diffusion term and a power above {least}; its power is {}", number(bound.power))));
    }
    // The reaction keeps to its nodal values, from which `load_with_covariance` builds each element's part.
    let profile = Profile::of(&bound.diffusion, space)?;
    let weights = Weights { space, taper: None };
    let elliptic = bound.assembled([].into(), &profile, &weights)?;
    check_solvable(&elliptic)?;
    check_resolved(&elliptic, space)?;
    let weight = 1.0 / bound.scale.slice(0, nodes.min(bound.scale.len));
    let field = match space.mesh.network() {
        Some(network) if bound.power == 0.5 && weight.len == 1 => {
            elliptic.solve(&(weight * load_with_covariance(network, &elliptic, white)))
        }
        _ => {
            bound
                .invert(
                    &elliptic,
                    &weights,
                    &(Term::constant(space.lumped()).then(Func::Sqrt) * weight * white(nodes)),
                )?
                .0
        }
    };
    let note = Note::Prior { space: space.clone(), power: bound.power };
    Ok(note.on(field, vec![bound.scale, bound.diffusion, bound.reaction]))
}

/// A field that decorrelates well within one element would lose most of its variance.
fn check_resolved(operator: &Elliptic, space: &Space) -> Result<()> {
    let [Some(&[a]), Some(&[c]), _] =
        operator.coefficients.each_ref().map(|term| term.is_known().then(|| term.values().ok()).flatten())
    else {
        return Ok(());
    };
    let spacing =
        (space.lumped().iter().sum::<f64>() / space.mesh.nodes as f64).powf(1.0 / space.mesh.dimension() as f64);
    if spacing * spacing * c <= 400.0 * a {
        return Ok(());
    }
    let (reach, spacing) = (digits((a / c).sqrt(), 2), digits(spacing, 2));
    fault!("the mesh is too coarse for this prior: it decays over {reach}, and the nodes are {spacing} apart")
.hint("state `range` in the unit of the mesh, which is metres for longitude and latitude; or choose a smaller `h`").into()
}

/// A load whose covariance is the operator's own matrix `A`, from the Cholesky factor of each element's part.
/// Its solution has precision exactly `A`.
fn load_with_covariance(network: &Network, operator: &Elliptic, white: impl Fn(usize) -> Term) -> Term {
    let mut elements = Vec::new();
    network.for_each_element(|_, element| elements.push(element));
    let mesh = &operator.on.space.mesh;
    let ends = |field: &Term, side: usize| at_ends(field, mesh, &elements, side);
    let [a, c, _] = &operator.coefficients;
    let (h, near, far) =
        (Term::constant(&elements.iter().map(|element| element.length).collect::<Vec<_>>()), ends(c, 0), ends(c, 1));
    let conductance = of_segments(a, mesh, &elements) / &h - (1.0 / 12.0) * &h * (&near + &far);
    let leaks = [(&near, &far), (&far, &near)].map(|(own, other)| (1.0 / 6.0) * &h * (2.0 * own + other));
    let (pivot, count) = (&conductance + &leaks[0], elements.len());
    let rest = ((&conductance * (&leaks[0] + &leaks[1]) + &leaks[0] * &leaks[1]) / &pivot).then(Func::Sqrt);
    let (noise, root) = (white(2 * count), pivot.then(Func::Sqrt));
    let (first, second) = (noise.slice(0, count), noise.slice(count, count));
    let onto = |side: usize| {
        LinearMap::sparse(Csr::picking(network.nodes, elements.iter().map(|element| element.nodes[side]))).transposed()
    };
    onto(0).times(&(&root * &first)) + onto(1).times(&(rest * second - conductance / root * first))
}
