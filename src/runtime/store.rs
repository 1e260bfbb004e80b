//! Posteriors in Zarr stores: ArviZ's groups, and in the root's attributes what Kirch needs to read them back.

use super::posterior::{ModelName, Posterior, Role};
use super::sample::{Drawn, Rows, Sample};
use crate::base::hash::{Key, key, key_of_numbers};
use crate::base::{Result, fault, interrupt};
use crate::fem::Space;
use crate::graph::{Graph, Parts};
use crate::infer::Figures;
use crate::io::zarr::{self, Draft};
use crate::ir::{Input, Term};
use crate::lower::{Quantity, Shape};
use crate::mesh::{Cells, Mesh, Plane};
use crate::stats::{Draws, RowSource, Store};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::Path;
use std::sync::Arc;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredMesh {
    Network { graph: Parts, h: f64 },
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
}

/// `chain` and `draw` are ArviZ's own.
fn array(group: &str, name: &str) -> String {
    format!("{group}/{name}{}", if ["chain", "draw"].contains(&name) { "_" } else { "" })
}

fn group(role: Role) -> &'static str {
    if role == Role::Observation { "posterior_predictive" } else { "posterior" }
}

pub fn write(posterior: &Posterior, path: &Path) -> Result<()> {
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
        Cells::Network(network) => StoredMesh::Network { graph: (**network.graph).clone(), h: network.h },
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
    };
    let attributes = json!({ "inference_library": "kirch", "inference_library_version": env!("CARGO_PKG_VERSION"), "kirch_format": VERSION, "kirch": json!(contents).to_string() });
    let (draft, leading) = (Draft::new(path, attributes)?, [("chain", chains), ("draw", count / chains)]);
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
            draft.array(&array(group, name), &dimensions, |write| {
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
        draft.group(group, json!({}))?;
        leading.iter().try_for_each(|&(axis, size)| {
            draft.array(&format!("{group}/{axis}"), &[(axis, size)], |write| {
                write(&(0..size).map(|at| at as f64).collect::<Vec<_>>())
            })
        })?;
    }
    for (name, data) in &posterior.observed {
        draft.group("observed_data", json!({}))?;
        draft.array(&array("observed_data", name), &[(&format!("{name}_dim_0"), data.len())], |write| write(data))?;
    }
    draft.finish()
}

/// A stored mesh is checked as any input is.
fn rebuild(mesh: StoredMesh) -> Result<Arc<Space>> {
    let mesh = match mesh {
        StoredMesh::Network { graph, h } => {
            let is_sound = |edge: &crate::graph::Edge| {
                edge.ends.iter().all(|&end| (end as usize) < graph.vertices.len())
                    && edge.marks.len() == edge.path.len()
                    && edge.length > 0.0
            };
            (h > 0.0 && graph.edges.iter().all(is_sound)).then(|| Mesh::of_graph(Arc::new(Graph::new(graph)?), h))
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

/// Also gives a key of all that was read.
pub fn read(path: &Path) -> Result<(Posterior, Key)> {
    let root: serde_json::Value = zarr::read_json(&path.join("zarr.json"))?;
    let damaged = |cause: &dyn std::fmt::Display| fault!("{} is damaged: {cause}", path.display());
    let (description, contents): (_, Contents) =
        match (root["attributes"]["kirch_format"].as_u64(), root["attributes"]["kirch"].as_str()) {
            (Some(VERSION), Some(text)) => (text, serde_json::from_str(text).map_err(|error| damaged(&error))?),
            (Some(version), _) if version > VERSION => {
                return fault!("{} has format version {version}, and this Kirch reads up to {VERSION}", path.display())
                    .hint("upgrade Kirch")
                    .into();
            }
            _ => return Err(fault!("{} was not written by Kirch", path.display())),
        };
    let spaces = contents.meshes.into_iter().map(rebuild).collect::<Result<Vec<_>>>()?;
    let count = contents
        .chains
        .checked_mul(contents.draws)
        .filter(|&count| count > 0)
        .ok_or_else(|| damaged(&"it has no draws"))?;
    let (mut names, mut whole) = (Vec::new(), key(description));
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
        let (mut main, mut ends) = (zarr::Rows::open(path, &array(group(role), &name), axes, [count, width])?, None);
        let len = if broken { blank.space()?.mesh.broken_len() } else { width };
        if broken {
            ends = Some(zarr::Rows::open(path, &array("edge_ends", &name), 3, [count, len - width])?);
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
        names.push(ModelName { name, role, quantity: blank.with(Arc::new(sample).draws_of(&latent)) });
    }
    let data = |(name, len): (String, usize)| {
        Ok((name.clone(), zarr::Rows::open(path, &array("observed_data", &name), 1, [1, len])?.next_row()?.collect()))
    };
    let Contents { method, verdict, script, seed, figures, observed, .. } = contents;
    Ok((
        Posterior {
            names,
            fitted: None,
            observed: observed.into_iter().map(data).collect::<Result<_>>()?,
            method,
            verdict,
            figures,
            script: script.into(),
            seed,
        },
        whole,
    ))
}
