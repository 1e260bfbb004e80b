//! Writing a posterior's draws, data and pointwise log likelihood as ArviZ's groups.

use super::super::posterior::{ModelName, Posterior, Role};
use super::super::sample::Drawn;
use super::coordinates::{Dimension, Dimensions};
use super::size::{self, Selection};
use super::{Contents, EDGE_ENDS, LOG_LIKELIHOOD, OBSERVED, PREDICTIONS, StoredMesh, StoredShape, group};
use crate::base::labels::{Assignments, Source};
use crate::base::{Result, fault, interrupt};
use crate::fem::Space;
use crate::io::draft::Draft;
use crate::io::zarr::{self, Element, array_in};
use crate::lower::{Quantity, Shape};
use crate::mesh::Cells;
use crate::stats::RowSource;
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Some entries of a quantity's draws, in the order in which they are stored.
pub(super) struct Part {
    draws: Quantity,
    entries: Vec<usize>,
}

impl Part {
    fn whole(draws: Quantity) -> Self {
        Self { entries: (0..draws.term.len).collect(), draws }
    }
}

/// An array with a row for each draw.
pub(super) struct DrawnArray {
    group: &'static str,
    name: String,
    /// After `chain` and `draw`.
    dimensions: Vec<Dimension>,
    /// Side by side in a row.
    parts: Vec<Part>,
    /// ArviZ tells counts by their type.
    is_whole: bool,
}

impl DrawnArray {
    fn new(group: &'static str, name: &str, dimensions: Vec<Dimension>, part: Part) -> Self {
        Self { group, name: name.into(), dimensions, parts: vec![part], is_whole: false }
    }

    pub(super) fn width(&self) -> usize {
        self.parts.iter().map(|part| part.entries.len()).sum()
    }

    pub(super) fn each_row(&self, draws: &[usize], visit: &mut dyn FnMut(&[f64]) -> Result<()>) -> Result<()> {
        let drawn = self.parts.iter().map(|part| Drawn::of(&part.draws)).collect::<Result<Vec<_>>>()?;
        let mut sources =
            drawn.iter().map(|drawn| drawn.as_ref().map(Drawn::rows).transpose()).collect::<Result<Vec<_>>>()?;
        let mut row = Vec::new();
        for &draw in draws {
            interrupt::check()?;
            row.clear();
            for (part, source) in self.parts.iter().zip(&mut sources) {
                let values = match source {
                    Some(source) => source.row(draw)?,
                    None => part.draws.term.values()?,
                };
                row.extend(part.entries.iter().map(|&entry| values[entry]));
            }
            visit(&row)?;
        }
        Ok(())
    }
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

fn stored_mesh(space: &Arc<Space>) -> StoredMesh {
    match &space.mesh.cells {
        Cells::Network(network) => {
            StoredMesh::Network { graph: Box::new((**network.graph).clone()), h: network.h, splits: network.splits }
        }
        Cells::Plane(plane) => StoredMesh::Plane(plane.clone()),
    }
}

/// The positions of the readings that are not missing.
fn present(data: &[f64]) -> Vec<usize> {
    (0..data.len()).filter(|&at| !data[at].is_nan()).collect()
}

/// Adds the arrays of one name.
fn lay_out(
    posterior: &Posterior,
    ModelName { name, role, quantity }: &ModelName,
    dimensions: &mut Dimensions,
    arrays: &mut Vec<DrawnArray>,
) -> Result<StoredShape> {
    let draws = posterior.realise(quantity)?;
    let draws = draws.with(draws.term.spread(draws.count()?));
    let mut array = DrawnArray::new(group(*role), name, Vec::new(), Part::whole(draws.clone()));
    array.is_whole = posterior.is_count(name);
    let readings = posterior.observed.iter().find(|(observed, _)| observed == name).map(|(_, data)| present(data));
    if *role == Role::Observation && readings.is_none() {
        array.group = PREDICTIONS;
    }
    let shape = match &draws.shape {
        &Shape::Vector(len) => {
            // Readings pair with their predictions by position, whatever labels those have.
            let axes = if readings.is_some() { &[] } else { &quantity.labels.axes[..] };
            array.dimensions.push(dimensions.of_entries(name, len, axes));
            // ArviZ wants predictions of the readings that there are, and of no others.
            if let Some(entries) = readings.filter(|present| present.len() < len) {
                let dimension = dimensions.numbered(name, 0, entries.iter().copied());
                let of_present =
                    DrawnArray::new(array.group, name, vec![dimension], Part { draws: draws.clone(), entries });
                arrays.push(DrawnArray { is_whole: array.is_whole, ..of_present });
                array.group = PREDICTIONS;
            }
            StoredShape::Vector(len)
        }
        &Shape::Matrix(rows, columns) => {
            array.dimensions.extend([dimensions.numbered(name, 0, 0..rows), dimensions.numbered(name, 1, 0..columns)]);
            StoredShape::Matrix(rows, columns)
        }
        Shape::Field(space) => {
            let (mesh, dimension) = dimensions.of_nodes(space);
            array.dimensions.push(dimension);
            array.parts[0].entries = space.mesh.listing().iter().map(|&(node, _)| node as usize).collect();
            let ends: Vec<usize> = (array.width()..draws.term.len).collect();
            let is_broken = !ends.is_empty();
            if is_broken {
                let dimension = dimensions.numbered(name, 0, 0..ends.len());
                arrays.push(DrawnArray::new(
                    EDGE_ENDS,
                    name,
                    vec![dimension],
                    Part { draws: draws.clone(), entries: ends },
                ));
            }
            StoredShape::Field(mesh, is_broken)
        }
        // ArviZ needs a prediction for each reading, also where one law was read many times.
        Shape::Number | Shape::Formula => match readings {
            Some(readings) => {
                array.parts.extend(posterior.replicates(name, readings.len().saturating_sub(1))?.map(Part::whole));
                array.dimensions.push(dimensions.numbered(name, 0, readings.into_iter().take(array.width())));
                StoredShape::Replicated(array.width())
            }
            None => StoredShape::Number,
        },
    };
    arrays.push(array);
    Ok(shape)
}

fn write_array(store: &mut zarr::Writer, array: &DrawnArray, selection: &Selection) -> Result<()> {
    let mut sizes = vec![("chain", selection.chains), ("draw", selection.per_chain())];
    sizes.extend(array.dimensions.iter().map(|dimension| (dimension.name.as_str(), dimension.size)));
    let element = if array.is_whole { Element::Whole } else { selection.element_of(array)? };
    store.numbers(&array_in(array.group, &array.name), &sizes, element, |write| array.each_row(&selection.draws, write))
}

/// Returns a note if not all was stored as it is in memory.
pub fn write(posterior: &Posterior, levels: &Assignments, draft: &Draft) -> Result<Option<String>> {
    let levels = levels_to_store(posterior, levels);
    let mut dimensions = Dimensions::new(&posterior.names, &levels);
    let mut arrays = Vec::new();
    let mut names = Vec::new();
    // A formula that has met no mesh has no values to store.
    for name in posterior.names.iter().filter(|name| !matches!(name.quantity.shape, Shape::Formula)) {
        names.push((name.name.clone(), name.role, lay_out(posterior, name, &mut dimensions, &mut arrays)?));
    }
    let (count, chains) = (arrays.iter().flat_map(|array| &array.parts))
        .find_map(|part| Drawn::of(&part.draws).ok().flatten())
        .map(|drawn| (drawn.count, drawn.chains))
        .ok_or_else(|| fault!("the posterior has no unknowns"))?;
    for (name, data) in &posterior.observed {
        if let Some(draws) = posterior.log_likelihood(name)? {
            let dimension = dimensions.numbered(name, 0, present(data).into_iter());
            arrays.push(DrawnArray::new(LOG_LIKELIHOOD, name, vec![dimension], Part::whole(draws)));
        }
    }
    let selection = size::select(&arrays, count, chains, posterior.is_stored_whole);

    let mut store = zarr::Writer::new(draft);
    let mut groups: BTreeMap<&str, BTreeMap<String, Dimension>> = BTreeMap::new();
    for array in &arrays {
        write_array(&mut store, array, &selection)?;
        let leading = [
            Dimension::numbered("chain".into(), 0..chains),
            Dimension::numbered("draw".into(), 0..selection.per_chain()),
        ];
        let used = leading.into_iter().chain(array.dimensions.iter().cloned());
        groups.entry(array.group).or_default().extend(used.map(|dimension| (dimension.name.clone(), dimension)));
    }
    let mut missing = BTreeMap::new();
    for (name, data) in &posterior.observed {
        let dimension = dimensions.numbered(name, 0, present(data).into_iter());
        let readings: Vec<f64> = data.iter().copied().filter(|reading| !reading.is_nan()).collect();
        let element = if posterior.is_count(name) { Element::Whole } else { Element::Double };
        store.numbers(&array_in(OBSERVED, name), &[(&dimension.name, dimension.size)], element, |write| {
            write(&readings)
        })?;
        missing.insert(name.clone(), (0..data.len()).filter(|&at| data[at].is_nan()).collect());
        groups.entry(OBSERVED).or_default().insert(dimension.name.clone(), dimension);
    }
    dimensions.write_places(&mut store)?;
    for (group, used) in &groups {
        store.group(group)?;
        for dimension in used.values() {
            dimension.write(&mut store, group)?;
        }
    }
    let mut verdict = posterior.verdict.clone();
    if selection.draws.len() < count {
        verdict += &format!("; {} of its {count} draws are stored", selection.draws.len());
    }
    let names_in =
        |group: &str| arrays.iter().filter(|array| array.group == group).map(|array| array.name.clone()).collect();
    let contents = Contents {
        method: posterior.method.clone(),
        verdict,
        script: posterior.script.to_string(),
        seed: posterior.seed,
        figures: posterior.figures.clone(),
        chains,
        draws: selection.per_chain(),
        meshes: dimensions.spaces().map(stored_mesh).collect(),
        names,
        observed: posterior.observed.iter().map(|(name, data)| (name.clone(), data.len())).collect(),
        with_log_likelihood: names_in(LOG_LIKELIHOOD),
        missing,
        predicted: names_in(PREDICTIONS),
        axes: posterior.names.iter().map(|name| (name.name.clone(), name.quantity.labels.axes.to_vec())).collect(),
        levels: levels.clone(),
    };
    store.finish(&json!(contents).to_string())?;
    Ok(selection.note(count))
}
