//! Posteriors in Zarr stores: ArviZ's groups, and in the root's attributes what Kirch needs to read them back.

mod coordinates;
mod read;
mod size;
mod write;

pub use read::read;
pub use write::write;

use super::posterior::Role;
use crate::base::labels::{Assignments, Axis};
use crate::graph::Parts;
use crate::infer::Figures;
use crate::mesh::Plane;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const OBSERVED: &str = "observed_data";
/// Observations that were not given, and the whole of those with missing readings.
const PREDICTIONS: &str = "predictions";
/// Where the meshes' nodes are.
const PLACES: &str = "constant_data";
const LOG_LIKELIHOOD: &str = "log_likelihood";
/// The values at the ends of edges, for a field that jumps at vertices.
const EDGE_ENDS: &str = "edge_ends";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredMesh {
    Network {
        graph: Box<Parts>,
        h: f64,
        /// How often it was refined.
        #[serde(default)]
        splits: u32,
    },
    Plane(Plane),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredShape {
    Number,
    /// A number, stored with further draws of its law, one for each reading.
    Replicated(usize),
    Vector(usize),
    Matrix(usize, usize),
    /// Which mesh, and whether the field jumps at vertices.
    Field(usize, bool),
}

#[derive(Serialize, Deserialize)]
struct Contents {
    method: String,
    verdict: String,
    script: String,
    seed: u64,
    figures: Figures,
    chains: usize,
    draws: usize,
    meshes: Vec<StoredMesh>,
    names: Vec<(String, Role, StoredShape)>,
    observed: Vec<(String, usize)>,
    #[serde(default)]
    with_log_likelihood: Vec<String>,
    /// The positions of the readings that `OBSERVED` leaves out. Format 1 has NaN there.
    #[serde(default)]
    missing: BTreeMap<String, Vec<usize>>,
    /// The names that are in `PREDICTIONS`.
    #[serde(default)]
    predicted: Vec<String>,
    #[serde(default)]
    axes: BTreeMap<String, Vec<Axis>>,
    #[serde(default)]
    levels: Assignments,
}

fn group(role: Role) -> &'static str {
    if role == Role::Observation { "posterior_predictive" } else { "posterior" }
}
