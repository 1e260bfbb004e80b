//! Reading a posterior back from its store.

use super::super::posterior::{ModelName, Posterior};
use super::super::sample::{Rows, Sample};
use super::{Contents, EDGE_ENDS, LOG_LIKELIHOOD, OBSERVED, PREDICTIONS, StoredMesh, StoredShape, group};
use crate::base::hash::{Key, key, key_of_numbers};
use crate::base::labels::{Axis, Labels, Source};
use crate::base::{Result, fault};
use crate::fem::Space;
use crate::graph::Graph;
use crate::io::zarr::{self, array_in};
use crate::ir::{Input, Term};
use crate::lower::{Quantity, Shape};
use crate::mesh::{Mesh, Plane};
use crate::stats::{Draws, Store};
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

/// A stored mesh is checked as any input is.
fn rebuild(mesh: StoredMesh) -> Result<Arc<Space>> {
    let mesh = match mesh {
        StoredMesh::Network { graph, h, splits } => {
            let is_sound = |edge: &crate::graph::Edge| {
                edge.ends.iter().all(|&end| (end as usize) < graph.vertices.len())
                    && edge.marks.len() == edge.path.len()
                    && edge.length > 0.0
            };
            (h > 0.0 && graph.edges.iter().all(is_sound))
                .then(|| Mesh::of_split_graph(Arc::new(Graph::new(*graph)?), h, splits))
        }
        StoredMesh::Plane(Plane { positions, triangles, named_sides, .. }) => {
            let is_sound = triangles
                .as_flattened()
                .iter()
                .chain(named_sides.iter().flat_map(|(_, sides)| sides.as_flattened()))
                .all(|&node| (node as usize) < positions.len());
            is_sound.then(|| Plane::new(positions, triangles, named_sides).map(Mesh::of_plane))
        }
    };
    Ok(Arc::new(Space::new(mesh.ok_or_else(|| fault!("a mesh in the store is damaged"))??)))
}

struct Loader {
    count: usize,
    chains: usize,
    is_chain: bool,
    /// Of all that has been read so far.
    key: Key,
}

impl Loader {
    /// `fill` gives each draw's `len` entries in turn.
    fn draws(&mut self, name: &str, len: usize, mut fill: impl FnMut(&mut [f64]) -> Result<()>) -> Result<Term> {
        let mut store = Store::new(len, 1);
        store.reserve(self.count)?;
        let mut row = vec![0.0; len];
        for _ in 0..self.count {
            fill(&mut row)?;
            self.key = key((self.key, key_of_numbers(&row)));
            store.push(&row)?;
        }
        let latent = Term::input(Input::Latent(name.into()), self.key, len);
        let rows = Rows::Stored(Draws { parts: vec![store], chains: self.chains });
        let mut sample = Sample::new(self.key, self.key as u64, self.count, vec![latent.clone()], rows);
        sample.is_chain = self.is_chain;
        Ok(Arc::new(sample).draws_of(&latent))
    }

    /// The first `len` entries of each row.
    fn plain(&mut self, name: &str, len: usize, mut rows: zarr::Rows) -> Result<Term> {
        self.draws(name, len, |row| rows.next_row().map(|values| row.copy_from_slice(&values[..len])))
    }

    fn field(&mut self, reader: &zarr::Reader, path: &str, name: &str, mesh: &Mesh, is_broken: bool) -> Result<Term> {
        let listing = mesh.listing();
        let mut nodes = reader.rows(path, 3, [self.count, listing.len()])?;
        let len = if is_broken { mesh.broken_len() } else { listing.len() };
        let ends = is_broken.then(|| reader.rows(&array_in(EDGE_ENDS, name), 3, [self.count, len - listing.len()]));
        let mut ends = ends.transpose()?;
        self.draws(name, len, |row| {
            for (&(node, _), &value) in listing.iter().zip(nodes.next_row()?) {
                row[node as usize] = value;
            }
            if let Some(ends) = &mut ends {
                row[listing.len()..].copy_from_slice(ends.next_row()?);
            }
            Ok(())
        })
    }
}

fn is_name(name: &str) -> bool {
    name.chars().all(|character| !character.is_ascii() || crate::syntax::scan::is_word_character(character))
}

pub fn read(path: &Path) -> Result<Posterior> {
    let reader = zarr::Reader::open(path)?;
    let damaged = |cause: &dyn std::fmt::Display| fault!("{} is damaged: {cause}", path.display());
    let mut contents: Contents = serde_json::from_str(&reader.description).map_err(|error| damaged(&error))?;
    if !contents
        .names
        .iter()
        .map(|(name, ..)| name)
        .chain(contents.observed.iter().map(|(name, _)| name))
        .all(|name| is_name(name))
    {
        return Err(damaged(&"a name is not one"));
    }
    let levels = Arc::new(std::mem::take(&mut contents.levels));
    let spaces = contents.meshes.into_iter().map(rebuild).collect::<Result<Vec<_>>>()?;
    let count = contents
        .chains
        .checked_mul(contents.draws)
        .filter(|&count| count > 0)
        .ok_or_else(|| damaged(&"it has no draws"))?;
    let is_chain = contents.figures.acceptance.is_some();
    let mut loader = Loader { count, chains: contents.chains, is_chain, key: key(&reader.description) };
    let mut names = Vec::new();
    for (name, role, stored) in contents.names {
        let array = array_in(if contents.predicted.contains(&name) { PREDICTIONS } else { group(role) }, &name);
        let rows = |axes: usize, width: usize| reader.rows(&array, axes, [count, width]);
        let (term, shape) = match stored {
            StoredShape::Number => (loader.plain(&name, 1, rows(2, 1)?)?, Shape::Number),
            StoredShape::Replicated(width @ 1..) => (loader.plain(&name, 1, rows(3, width)?)?, Shape::Number),
            StoredShape::Vector(len @ 1..) => (loader.plain(&name, len, rows(3, len)?)?, Shape::Vector(len)),
            StoredShape::Matrix(height @ 1..0x1_0000, width @ 1..0x1_0000) => {
                (loader.plain(&name, height * width, rows(4, height * width)?)?, Shape::Matrix(height, width))
            }
            StoredShape::Field(mesh, is_broken) if mesh < spaces.len() => {
                let space = &spaces[mesh];
                (loader.field(&reader, &array, &name, &space.mesh, is_broken)?, Shape::Field(space.clone()))
            }
            _ => return Err(damaged(&"a shape is not one")),
        };
        let mut axes = contents.axes.remove(&name).unwrap_or_else(|| vec![Axis::new(loader.key, true)]);
        for axis in &mut axes {
            axis.source = Source::Store(levels.clone());
        }
        let quantity = Quantity { labels: Labels::along(axes), ..Quantity::new(term, shape) };
        names.push(ModelName { name, role, quantity });
    }
    let mut observed = Vec::new();
    let mut stored_log_likelihood = Vec::new();
    for (name, len) in contents.observed {
        let missing: HashSet<usize> =
            contents.missing.remove(&name).into_iter().flatten().filter(|&at| at < len).collect();
        let mut rows = reader.rows(&array_in(OBSERVED, &name), 1, [1, len - missing.len()])?;
        let mut data = vec![f64::NAN; len];
        for (at, &reading) in (0..len).filter(|at| !missing.contains(at)).zip(rows.next_row()?) {
            data[at] = reading;
        }
        let present = data.iter().filter(|reading| !reading.is_nan()).count();
        if present > 0 && contents.with_log_likelihood.contains(&name) {
            let rows = reader.rows(&array_in(LOG_LIKELIHOOD, &name), 3, [count, present])?;
            let term = loader.plain(&name, present, rows)?;
            stored_log_likelihood.push((name.clone(), Quantity::new(term, Shape::Vector(present))));
        }
        observed.push((name, data));
    }
    let Contents { method, verdict, script, seed, figures, .. } = contents;
    Ok(Posterior {
        names,
        fitted: None,
        observed,
        stored_log_likelihood,
        is_stored_whole: false,
        method,
        verdict,
        figures,
        script: script.into(),
        seed,
    })
}
