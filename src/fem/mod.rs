//! Continuous P1 finite elements for `-div(a grad p) + c p`. Slices in, slices out.

mod careful;
mod chains;
pub mod eigen;
mod factor;
mod forms;
mod fractional;
mod joints;
mod kernel;
mod mass;

pub use factor::{Breakdown, Coefficients, Factor, Scratch};
pub use forms::Form;
pub use fractional::{Fraction, Shifted};
pub use mass::TaperedMass;

use crate::base::Result;
use crate::base::hash::{Key, key};
use crate::mesh::Mesh;
use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// A mesh up to this size keeps what was derived from it, since a study asks for the same in every combination.
const MOST_NODES_WITH_A_MEMORY: usize = 30_000;
const MOST_REMEMBERED: usize = 24;

/// A mesh, with what every solve on it shares.
pub struct Space {
    pub mesh: Mesh,
    /// A triangle conducts as if its formula's layers lay across the flow, and not along it.
    pub is_layered_across: bool,
    schedule: OnceLock<joints::Schedule>,
    lumped: OnceLock<Vec<f64>>,
    stiffness_bound: OnceLock<f64>,
    /// The latest last.
    remembered: Mutex<Vec<(Key, Arc<dyn Any + Send + Sync>)>>,
}

impl Space {
    pub fn new(mesh: Mesh) -> Self {
        Self {
            mesh,
            is_layered_across: false,
            schedule: OnceLock::new(),
            lumped: OnceLock::new(),
            stiffness_bound: OnceLock::new(),
            remembered: Mutex::default(),
        }
    }

    /// What `compute` gives, which `key` names. It must not hold this space, or neither would be freed.
    pub fn remember<T: Any + Send + Sync>(&self, key: Key, compute: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let remembered = || self.remembered.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = remembered().iter().find(|(known, _)| *known == key).map(|(_, value)| value.clone());
        if let Some(value) = earlier.and_then(|value| value.downcast().ok()) {
            return Ok(value);
        }
        let value = Arc::new(compute()?);
        if self.mesh.nodes <= MOST_NODES_WITH_A_MEMORY {
            let mut remembered = remembered();
            if remembered.len() == MOST_REMEMBERED {
                remembered.remove(0);
            }
            remembered.push((key, value.clone()));
        }
        Ok(value)
    }

    /// With every element split once.
    pub fn refined(&self) -> Result<Arc<Self>> {
        self.remember(key("refined"), || self.mesh.refined().map(Self::new))
    }

    /// The mesh that this one's error is judged by. Splitting a triangle once shows nothing of a layer that is much
    /// thinner, but the other extreme of how it may conduct does.
    pub fn for_comparison(&self) -> Result<Arc<Self>> {
        if self.mesh.network().is_some() {
            return self.refined();
        }
        self.remember(key("for comparison"), || {
            let mut mesh = self.mesh.refined()?;
            mesh.key = key((mesh.key, "layered across"));
            Ok(Self { is_layered_across: true, ..Self::new(mesh) })
        })
    }

    fn schedule(&self) -> &joints::Schedule {
        self.schedule.get_or_init(|| joints::Schedule::new(&self.mesh))
    }

    /// The integral of each basis function of a layout with `len` entries.
    pub fn weights(&self, len: usize) -> Vec<f64> {
        let mut weights = vec![0.0; len];
        self.apply(Form::Mass, &[1.0], &[1.0], &mut weights);
        weights
    }

    pub fn lumped(&self) -> &[f64] {
        self.lumped.get_or_init(|| self.weights(self.mesh.nodes))
    }

    /// The consistent mass is at least the lumped mass divided by this.
    fn lumping_ratio(&self) -> f64 {
        self.mesh.dimension() as f64 + 2.0
    }

    /// A Gershgorin bound on the eigenvalues of the Laplacian.
    fn stiffness_bound(&self) -> f64 {
        *self.stiffness_bound.get_or_init(|| {
            let mut row_sums = vec![0.0; self.mesh.nodes];
            self.mesh.for_each_cell(|cell| {
                for (&node, row) in cell.nodes.iter().zip(cell.stiffness) {
                    row_sums[node as usize] += row.iter().map(|entry| entry.abs()).sum::<f64>();
                }
            });
            self.lumping_ratio() * row_sums.iter().zip(self.lumped()).map(|(sum, mass)| sum / mass).fold(0.0, f64::max)
        })
    }

    /// How a solve proceeds, for `kirch explain`.
    pub fn describe_solver(&self) -> String {
        let (in_panels, schedule) = (self.mesh.network().map_or(0, |network| network.first_joint), self.schedule());
        let in_kernel = schedule.kernel_size();
        let peeled = self.mesh.nodes - in_panels - in_kernel;
        format!(
            "{in_panels} nodes eliminated along edges in SIMD lanes, {peeled} one by one, {in_kernel} by sparse Cholesky"
        )
    }
}

#[cfg(test)]
pub(crate) mod tests;
