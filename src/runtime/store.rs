//! Posteriors in Zarr stores: ArviZ's groups, and in the root's attributes what Kirch needs to read them back.

use super::posterior::{ModelName, Posterior, Role};
use super::sample::{Drawn, Rows, Sample};
use crate::base::hash::{key, key_of_numbers};
use crate::base::labels::{Assignments, Axis, Labels, Source};
use crate::base::{Result, fault, interrupt};
use crate::fem::Space;
use crate::graph::{Graph, Parts};
use crate::infer::Figures;
use crate::io::draft::Draft;
use crate::io::zarr::{self, array_in};
use crate::ir::{Input, Term};
use crate::lower::{Quantity, Shape};
use crate::mesh::{Cells, Mesh, Plane};
use crate::stats::{Draws, RowSource, Store};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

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
    axes: BTreeMap<String, Vec<Axis>>,
    #[serde(default)]
    levels: Assignments,
}

fn group(role: Role) -> &'static str {
    if role == Role::Observation { "posterior_predictive" } else { "posterior" }
}

/// All of the script's, since a formula of the names may have levels too. A posterior from a store keeps its own.
fn levels_to_store(posterior: &Posterior, assigned: &Assignments) -> Assignments {
    let mut levels = assigned.clone();
    for axis in posterior.names.iter().flat_map(|name| name.quantity.labels.axes.iter()) {
        if let Source::Store(stored) = &axis.source {
            levels.extend(Assignments::clone(stored));
        }
    }
    levels
}

pub fn write(posterior: &Posterior, levels: &Assignments, draft: &Draft) -> Result<()> {
    let (mut spaces, mut names, mut all) = (Vec::<Arc<Space>>::new(), Vec::new(), Vec::new());
    // A formula that has met no mesh has no values to store.
    for ModelName { name, role, quantity } in
        posterior.names.iter().filter(|name| !matches!(name.quantity.shape, Shape::Formula))
    {
        let draws = posterior.realise(quantity)?;
        let shape = match &draws.shape {
            Shape::Vector(len) => StoredShape::Vector(*len),
            Shape::Matrix(rows, columns) => StoredShape::Matrix(*rows, *columns),
            Shape::Field(space) => {
                let known = spaces.iter().position(|known| known.mesh.key == space.mesh.key);
                spaces.extend(known.is_none().then(|| space.clone()));
                StoredShape::Field(known.unwrap_or(spaces.len() - 1), draws.term.len > space.mesh.nodes)
            }
            Shape::Number | Shape::Formula => StoredShape::Number,
        };
        names.push((name.clone(), *role, shape));
        all.push(draws.with(draws.term.spread(draws.count()?)));
    }
    let (count, chains) = all
        .iter()
        .find_map(|draws| Drawn::of(draws).ok().flatten())
        .map(|drawn| (drawn.count, drawn.chains))
        .ok_or_else(|| fault!("the posterior has no unknowns"))?;
    let mesh = |space: &Arc<Space>| match &space.mesh.cells {
        Cells::Network(network) => {
            StoredMesh::Network { graph: Box::new((**network.graph).clone()), h: network.h, splits: network.splits }
        }
        Cells::Plane(plane) => StoredMesh::Plane(plane.clone()),
    };
    let contents = Contents {
        method: posterior.method.clone(),
        verdict: posterior.verdict.clone(),
        script: posterior.script.to_string(),
        seed: posterior.seed,
        figures: posterior.figures.clone(),
        chains,
        draws: count / chains,
        meshes: spaces.iter().map(mesh).collect(),
        names,
        observed: posterior.observed.iter().map(|(name, data)| (name.clone(), data.len())).collect(),
        axes: posterior.names.iter().map(|name| (name.name.clone(), name.quantity.labels.axes.to_vec())).collect(),
        levels: levels_to_store(posterior, levels),
    };
    let mut store = zarr::Writer::new(draft);
    let leading = [("chain", chains), ("draw", count / chains)];
    let mut groups = Vec::new();
    for ((name, role, shape), draws) in contents.names.iter().zip(&all) {
        let order: Vec<usize> = draws.space().map_or((0..draws.count()?).collect(), |space| {
            space.mesh.listing().iter().map(|&(node, _)| node as usize).collect()
        });
        let sizes = match *shape {
            StoredShape::Number => Vec::new(),
            StoredShape::Matrix(rows, columns) => vec![rows, columns],
            _ => vec![order.len()],
        };
        let ends: Vec<usize> = (order.len()..draws.term.len).collect();
        for (group, sizes, entries) in [(group(*role), sizes, order), ("edge_ends", vec![ends.len()], ends)]
            .into_iter()
            .filter(|(.., entries)| !entries.is_empty())
        {
            let labels: Vec<String> = (0..sizes.len()).map(|axis| format!("{name}_dim_{axis}")).collect();
            let dimensions: Vec<(&str, usize)> =
                leading.into_iter().chain(labels.iter().map(String::as_str).zip(sizes)).collect();
            store.array(&array_in(group, name), &dimensions, |write| {
                let drawn = Drawn::of(draws)?;
                let mut rows = drawn.as_ref().map(Drawn::rows).transpose()?;
                (0..count).try_for_each(|index| {
                    let row = interrupt::check()
                        .and_then(|()| rows.as_mut().map_or_else(|| draws.term.values(), |rows| rows.row(index)))?;
                    write(&entries.iter().map(|&entry| row[entry]).collect::<Vec<_>>())
                })
            })?;
            groups.extend((!groups.contains(&group)).then_some(group));
        }
    }
    for group in groups {
        store.group(group)?;
        leading.iter().try_for_each(|&(axis, size)| {
            store.array(&format!("{group}/{axis}"), &[(axis, size)], |write| {
                write(&(0..size).map(|at| at as f64).collect::<Vec<_>>())
            })
        })?;
    }
    for (name, data) in &posterior.observed {
        store.group("observed_data")?;
        store
            .array(&array_in("observed_data", name), &[(&format!("{name}_dim_0"), data.len())], |write| write(data))?;
    }
    store.finish(&json!(contents).to_string())
}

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

pub fn read(path: &Path) -> Result<Posterior> {
    let reader = zarr::Reader::open(path)?;
    let damaged = |cause: &dyn std::fmt::Display| fault!("{} is damaged: {cause}", path.display());
    let mut contents: Contents = serde_json::from_str(&reader.description).map_err(|error| damaged(&error))?;
    let levels = Arc::new(std::mem::take(&mut contents.levels));
    let spaces = contents.meshes.into_iter().map(rebuild).collect::<Result<Vec<_>>>()?;
    let count = contents
        .chains
        .checked_mul(contents.draws)
        .filter(|&count| count > 0)
        .ok_or_else(|| damaged(&"it has no draws"))?;
    let (mut names, mut whole) = (Vec::new(), key(&reader.description));
    for (name, role, stored) in contents.names {
        let (shape, axes, broken) = match stored {
            _ if !name
                .chars()
                .all(|character| !character.is_ascii() || crate::syntax::scan::is_word_character(character)) =>
            {
                return Err(damaged(&"a name is not one"));
            }
            StoredShape::Number => (Shape::Number, 2, false),
            StoredShape::Vector(len @ 1..) => (Shape::Vector(len), 3, false),
            StoredShape::Matrix(rows @ 1..0x1_0000, columns @ 1..0x1_0000) => (Shape::Matrix(rows, columns), 4, false),
            StoredShape::Field(mesh, broken) if mesh < spaces.len() => (Shape::Field(spaces[mesh].clone()), 3, broken),
            _ => return Err(damaged(&"a shape is not one")),
        };
        let blank = Quantity::new(Term::number(0.0), shape);
        let (width, listing) = (blank.count()?, blank.space().ok().map(|space| space.mesh.listing()));
        let (mut main, mut ends) = (reader.rows(&array_in(group(role), &name), axes, [count, width])?, None);
        let len = if broken { blank.space()?.mesh.broken_len() } else { width };
        if broken {
            ends = Some(reader.rows(&array_in("edge_ends", &name), 3, [count, len - width])?);
        }
        let (mut store, mut row) = (Store::new(len, 1), vec![0.0; len]);
        store.reserve(count)?;
        for _ in 0..count {
            main.next_row()?
                .enumerate()
                .for_each(|(at, value)| row[listing.as_ref().map_or(at, |listing| listing[at].0 as usize)] = value);
            ends.as_mut()
                .map(zarr::Rows::next_row)
                .transpose()?
                .into_iter()
                .flatten()
                .zip(&mut row[width..])
                .for_each(|(value, slot)| *slot = value);
            whole = key((whole, key_of_numbers(&row)));
            store.push(&row)?;
        }
        let latent = Term::input(Input::Latent(name.as_str().into()), whole, len);
        let mut sample = Sample::new(
            whole,
            whole as u64,
            count,
            vec![latent.clone()],
            Rows::Stored(Draws { parts: vec![store], chains: contents.chains }),
        );
        sample.is_chain = contents.figures.acceptance.is_some();
        let mut axes = contents.axes.remove(&name).unwrap_or_else(|| vec![Axis::new(whole, true)]);
        for axis in &mut axes {
            axis.source = Source::Store(levels.clone());
        }
        let quantity = Quantity { labels: Labels::along(axes), ..blank.with(Arc::new(sample).draws_of(&latent)) };
        names.push(ModelName { name, role, quantity });
    }
    let data = |(name, len): (String, usize)| {
        Ok((name.clone(), reader.rows(&array_in("observed_data", &name), 1, [1, len])?.next_row()?.collect()))
    };
    let Contents { method, verdict, script, seed, figures, observed, .. } = contents;
    Ok(Posterior {
        names,
        fitted: None,
        observed: observed.into_iter().map(data).collect::<Result<_>>()?,
        method,
        verdict,
        figures,
        script: script.into(),
        seed,
    })
}
