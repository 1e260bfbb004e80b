//! How well a mesh holds a prior `(c - div(a grad))^beta u = white noise`.
//!
//! That depends on `q = h sqrt(c / a)`, the size of an element in decay lengths. On an even lattice, a wave of angle `t`
//! for each element has the stiffness `K(t)` and the mass `M(t)` of the elements' stencils, so the field has the
//! spectrum `(1 + K / (q^2 M))^(-2 beta) / M^2`. Its mean is the variance at a node, and with one `M` more it is the
//! variance averaged over an element. Splitting without end gives `q^d Gamma(nu) / (Gamma(2 beta) (4 pi)^(d / 2))`,
//! where `nu = 2 beta - d / 2`.

use crate::fem::Space;
use libm::lgamma;
use std::f64::consts::PI;

/// A prior with its coefficients reduced to what is typical of the mesh.
#[derive(Clone, Copy)]
pub struct Resolution {
    dimension: usize,
    power: f64,
    /// `sqrt(c / a)`
    pub decay: f64,
    /// The size of a typical element, with more weight on the large ones.
    pub spacing: f64,
    /// Far from vertices and boundaries, without a mesh.
    pub sd: f64,
}

/// The nodal values of a prior's operator.
pub struct Coefficients<'a> {
    pub scale: &'a [f64],
    pub diffusion: &'a [f64],
    pub reaction: &'a [f64],
}

impl Resolution {
    /// `None` for an operator that has no decay length.
    pub fn new(space: &Space, power: f64, coefficients: &Coefficients) -> Option<Self> {
        let at = |field: &[f64], node: u32| field[(node as usize).min(field.len() - 1)];
        let mut measure = 0.0;
        let mut sizes = 0.0;
        let mut ratios = 0.0;
        // Fourth powers, so that a part of the mesh that is too coarse is not lost in the mean.
        space.mesh.for_each_cell(|cell| {
            let node = cell.nodes[0];
            let squared_decay = at(coefficients.reaction, node).max(0.0) / at(coefficients.diffusion, node);
            let squared_size = cell.size().powi(2);
            measure += cell.measure;
            sizes += cell.measure * squared_size.powi(2);
            ratios += cell.measure * (squared_size * squared_decay).powi(2);
        });
        let spacing = (sizes / measure).powf(0.25);
        let decay = (ratios / sizes).powf(0.25);
        let mean = |field: &[f64]| field.iter().map(|value| value.abs()).sum::<f64>() / field.len() as f64;
        let unit = Self { dimension: space.mesh.dimension(), power, decay, spacing, sd: 1.0 };
        let sd = unit.variance_without_a_mesh(decay).sqrt()
            / mean(coefficients.scale)
            / mean(coefficients.reaction).powf(power);
        (decay * spacing).is_normal().then_some(Self { sd, ..unit })
    }

    fn smoothness(&self) -> f64 {
        2.0 * self.power - self.dimension as f64 / 2.0
    }

    fn variance_without_a_mesh(&self, decay: f64) -> f64 {
        let gammas = (lgamma(self.smoothness()) - lgamma(2.0 * self.power)).exp();
        (decay / (4.0 * PI).sqrt()).powi(self.dimension as i32) * gammas
    }

    /// The relative error of the sd with elements of this size: at the nodes, or over an element if that is worse.
    pub fn error_of_sd(&self, spacing: f64) -> f64 {
        let q = self.decay * spacing;
        // The exponential prior on a network draws its load with the operator's own covariance.
        let masses = if self.dimension == 1 && self.power == 0.5 { 1 } else { 2 };
        let waves = self.waves(q);
        let mut at_nodes = 0.0;
        let mut over_elements = 0.0;
        let mut add = |weight: f64, stiffness: f64, mass: f64| {
            let variance = weight * (1.0 + stiffness / (q * q * mass)).powf(-2.0 * self.power) / mass.powi(masses);
            at_nodes += variance;
            over_elements += variance * mass;
        };
        for first in &waves {
            if self.dimension == 1 {
                add(first.weight, first.stiffness, (2.0 + first.cos) / 3.0);
                continue;
            }
            // Squares, each cut by one diagonal, which a wave may run along or across.
            for second in &waves {
                for side in [-1.0, 1.0] {
                    let diagonal = first.cos * second.cos + side * first.sin * second.sin;
                    let mass = 0.5 + (first.cos + second.cos + diagonal) / 6.0;
                    add(first.weight * second.weight / 2.0, first.stiffness + second.stiffness, mass);
                }
            }
        }
        let [at_nodes, over_elements] =
            [at_nodes, over_elements].map(|variance| (variance / self.variance_without_a_mesh(q)).sqrt() - 1.0);
        if at_nodes.abs() > over_elements.abs() { at_nodes } else { over_elements }
    }

    /// A rule for the mean over angles from 0 to pi, which is dense where the spectrum is: within `q` of zero.
    fn waves(&self, q: f64) -> Vec<Wave> {
        const FEWEST: f64 = 16.0;
        let reach = (PI / q).asinh();
        let count = (3.0 * reach * self.power.sqrt()).ceil().max(FEWEST);
        let mut waves = Vec::new();
        for at in 0..count as usize {
            let stretched = reach * (at as f64 + 0.5) / count;
            let angle = q * stretched.sinh();
            waves.push(Wave {
                weight: q * stretched.cosh() * reach / count / PI,
                stiffness: 4.0 * (angle / 2.0).sin().powi(2),
                cos: angle.cos(),
                sin: angle.sin(),
            });
        }
        waves
    }

    /// Roughly, the sd of what the field does between nodes this far apart, beyond a straight line.
    pub fn sd_between_nodes(&self, spacing: f64) -> f64 {
        /// Waves of a larger angle count as lost whole.
        const SHORTEST_WAVE: f64 = 2.0;
        let q = self.decay * spacing;
        let nu = self.smoothness();
        let lost = (lgamma(nu + 0.5) - lgamma(nu)).exp() / (nu * PI.sqrt()) * (q / SHORTEST_WAVE).powf(2.0 * nu);
        // A smooth field loses more by its curvature.
        let curved = if nu > 2.25 { q.powi(4) / (160.0 * (nu - 1.0) * (nu - 2.0)) } else { 0.0 };
        self.sd * (lost + curved).min(1.0).sqrt()
    }
}

struct Wave {
    weight: f64,
    stiffness: f64,
    cos: f64,
    sin: f64,
}
