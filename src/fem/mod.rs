//! Continuous P1 finite elements for `-div(a grad p) + c p`. Slices in, slices out.

mod careful;
mod chains;
pub mod eigen;
mod factor;
mod forms;
mod fractional;
mod joints;
mod kernel;

pub use factor::{Breakdown, Coefficients, Factor, Scratch};
pub use forms::Form;
pub use fractional::{Fraction, Shifted};

use crate::base::Result;
use crate::mesh::Mesh;
use std::sync::{Arc, OnceLock};

/// The refinement of a mesh up to this size is kept, since a study asks for it in every combination.
const MOST_NODES_WITH_KEPT_REFINEMENT: usize = 20_000;

/// A mesh, with what every solve on it shares.
pub struct Space {
    pub mesh: Mesh,
    schedule: OnceLock<joints::Schedule>,
    lumped: OnceLock<Vec<f64>>,
    stiffness_bound: OnceLock<f64>,
    refined: OnceLock<Arc<Space>>,
}

impl Space {
    pub fn new(mesh: Mesh) -> Self {
        Self {
            mesh,
            schedule: OnceLock::new(),
            lumped: OnceLock::new(),
            stiffness_bound: OnceLock::new(),
            refined: OnceLock::new(),
        }
    }

    /// With every element split once.
    pub fn refined(&self) -> Result<Arc<Self>> {
        if let Some(kept) = self.refined.get() {
            return Ok(kept.clone());
        }
        let refined = Arc::new(Self::new(self.mesh.refined()?));
        if self.mesh.nodes <= MOST_NODES_WITH_KEPT_REFINEMENT {
            self.refined.get_or_init(|| refined.clone());
        }
        Ok(refined)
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
