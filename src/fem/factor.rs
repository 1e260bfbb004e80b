//! The factorised operator: chains first, then the joints.
//!
//! The matrix is held as *conductances* (minus the off-diagonal entries) and *leaks* (the row sums). Elimination
//! in these terms never subtracts, so a tiny edge or a very fine mesh loses no digits.

use super::chains::{eliminate_chains, reduce_load, substitute_back};
use super::forms::{Field, Form};
use super::joints::Joints;
use super::{Space, chains, kernel};
use crate::mesh::Cells;
use crate::simd::{Buffer, dispatch};

/// `-div(diffusion grad) + reaction`, plus `diagonal` on the matrix's diagonal, zero at the `fixed` joints.
#[derive(Clone, Copy)]
pub struct Coefficients<'a> {
    pub diffusion: &'a [f64],
    pub reaction: &'a [f64],
    /// A value for each node, or one zero.
    pub diagonal: &'a [f64],
    pub fixed: &'a [u32],
}

/// Why a solve failed. While sampling, each of these rejects the proposal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breakdown {
    NotPositiveDefinite,
    SpectrumTooWide,
    NewtonStalled,
}

/// A leak so large that it pins a node to zero, whatever the units.
const PINNED: f64 = 1e100;

#[derive(Clone)]
pub struct Factor {
    chains: Buffer,
    joints: Joints,
    fixed: Vec<u32>,
}

/// Work space for one thread.
pub struct Scratch(kernel::Scratch);

impl Scratch {
    pub fn new(space: &Space) -> Self {
        Self(space.schedule().scratch())
    }
}

impl Factor {
    /// Room for a factor; nothing allocates after this and the first `factorise`.
    pub fn new(space: &Space) -> Self {
        let first_joint = space.mesh.network().map_or(0, |network| network.first_joint);
        Self {
            chains: Buffer::zeros(chains::STORED * first_joint),
            joints: Joints::new(space.schedule()),
            fixed: Vec::new(),
        }
    }

    /// Factorises `scale * operator + shift * mass`.
    pub fn factorise(
        &mut self,
        space: &Space,
        operator: Coefficients,
        (scale, shift): (f64, f64),
        scratch: &mut Scratch,
    ) -> Result<(), Breakdown> {
        let (schedule, nodes) = (space.schedule(), space.mesh.nodes);
        let (diffusion, reaction) =
            (Field::new(operator.diffusion, &space.mesh), Field::new(operator.reaction, &space.mesh));
        let Joints { conductance, leak, .. } = &mut self.joints;
        conductance.fill(0.0);
        match operator.diagonal.get(schedule.first_joint..nodes) {
            Some(diagonal) => leak.iter_mut().zip(diagonal).for_each(|(leak, value)| *leak = scale * value),
            None => leak.fill(0.0),
        }
        match &space.mesh.cells {
            Cells::Network(network) => {
                let diagonal = Field::new(operator.diagonal, &space.mesh);
                let operator = chains::Operator { diffusion, reaction, diagonal, scale, shift };
                let outputs = [&mut self.chains[..], conductance, leak];
                if !dispatch!(eliminate_chains(network, &operator, &schedule.couplings, outputs)) {
                    return Err(Breakdown::NotPositiveDefinite);
                }
            }
            Cells::Plane(plane) => {
                for (cell, sides) in plane.cells().zip(schedule.couplings.as_chunks::<3>().0) {
                    let (nodes, [a, b, c]) = (cell.nodes, diffusion.on_cell(&cell));
                    let reaction = reaction.on_cell(&cell).map(|value| scale * value + shift);
                    let leaks = Form::Mass.on_cell(&cell, reaction, [1.0; 3]);
                    for (k, next, opposite) in [(0, 1, 2), (1, 2, 0), (2, 0, 1)] {
                        let mass =
                            cell.measure * (1.0 / 60.0) * (2.0 * (reaction[k] + reaction[next]) + reaction[opposite]);
                        conductance[sides[k] as usize] -= scale / 3.0 * (a + b + c) * cell.stiffness[k][next] + mass;
                        leak[nodes[k] as usize] += leaks[k];
                    }
                }
            }
        }
        operator.fixed.clone_into(&mut self.fixed);
        self.fixed.iter().for_each(|&node| leak[node as usize - schedule.first_joint] = PINNED);
        schedule.factorise(&mut self.joints, &mut scratch.0)
    }

    /// The solution for a load; zero at the fixed nodes.
    pub fn solve(&self, space: &Space, load: &[f64], solution: &mut [f64], scratch: &mut Scratch) {
        let schedule = space.schedule();
        solution[schedule.first_joint..].copy_from_slice(&load[schedule.first_joint..]);
        let network = space.mesh.network();
        if let Some(network) = network {
            dispatch!(reduce_load(network, &self.chains, load, solution));
        }
        schedule.solve(&self.joints, &mut solution[schedule.first_joint..], &mut scratch.0);
        self.fixed.iter().for_each(|&node| solution[node as usize] = 0.0);
        if let Some(network) = network {
            dispatch!(substitute_back(network, &self.chains, solution));
        }
    }

    /// Of the matrix without the fixed nodes.
    pub fn log_determinant(&self, space: &Space) -> f64 {
        chains::log_determinant(&self.chains) + space.schedule().log_determinant(&self.joints)
            - self.fixed.len() as f64 * PINNED.ln()
    }
}
