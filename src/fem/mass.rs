//! The mass matrix of basis functions that follow a taper: the weak form of a `density`, plus a diagonal that makes its
//! row sums exact. Powers of an operator are taken against it, so that they agree with ordinary solves.

use super::forms::{Field, Form};
use super::{Coefficients, Space};

/// The matrix is at least its row sums divided by this, as long as the diagonal takes at most a fifth off them.
const LUMPING_RATIO: f64 = 17.0;

pub struct TaperedMass {
    /// In the broken layout, but continuous.
    pub density: Vec<f64>,
    pub diagonal: Vec<f64>,
    row_sums: Vec<f64>,
}

/// Room for the coefficients of `scale * operator + shift * mass`.
#[derive(Default)]
pub(super) struct Combination {
    diffusion: Vec<f64>,
    reaction: Vec<f64>,
    diagonal: Vec<f64>,
}

impl TaperedMass {
    pub fn new(space: &Space, density: Vec<f64>, diagonal: Vec<f64>) -> Self {
        let mut row_sums = vec![0.0; space.mesh.nodes];
        space.apply(Form::Mass, &density, &[1.0], &mut row_sums);
        crate::simd::blend(&mut row_sums, 1.0, &diagonal, 1.0);
        Self { density, diagonal, row_sums }
    }

    /// The density, in a layout that can be added to a reaction of this length.
    pub fn density_beside(&self, reaction_len: usize) -> &[f64] {
        &self.density[..reaction_len.max(self.diagonal.len())]
    }

    pub(super) fn combine<'a>(
        &self,
        operator: Coefficients<'a>,
        (scale, shift): (f64, f64),
        room: &'a mut Combination,
    ) -> Coefficients<'a> {
        let fill = |out: &mut Vec<f64>, own: &[f64], added: &[f64]| {
            out.clear();
            match own {
                [own] => out.extend(added.iter().map(|added| scale * own + shift * added)),
                _ => out.extend(own.iter().zip(added).map(|(own, added)| scale * own + shift * added)),
            }
        };
        fill(&mut room.reaction, operator.reaction, self.density_beside(operator.reaction.len()));
        fill(&mut room.diagonal, operator.diagonal, &self.diagonal);
        room.diffusion.clear();
        room.diffusion.extend(operator.diffusion.iter().map(|value| scale * value));
        Coefficients { diffusion: &room.diffusion, reaction: &room.reaction, diagonal: &room.diagonal, ..operator }
    }

    /// A Gershgorin bound on the operator's eigenvalues against this mass. `rows` has an entry for each node.
    pub(super) fn highest(&self, space: &Space, operator: Coefficients, rows: &mut [f64]) -> f64 {
        for (row, entry) in rows.iter_mut().zip(operator.diagonal.iter().cycle()) {
            *row = entry.abs();
        }
        let diffusion = Field::new(operator.diffusion, &space.mesh);
        let reaction = Field::new(operator.reaction, &space.mesh);
        space.mesh.for_each_cell(|cell| {
            let [near, far, _] = diffusion.on_cell(cell);
            let leaks = Form::Mass.on_cell(cell, reaction.on_cell(cell).map(f64::abs), [1.0; 3]);
            for (&node, leak) in cell.nodes.iter().zip(leaks) {
                rows[node as usize] += (near + far) / cell.measure + leak;
            }
        });
        LUMPING_RATIO * rows.iter().zip(&self.row_sums).map(|(row, mass)| row / mass).fold(0.0, f64::max)
    }
}
