//! Writing a posterior's draws, data and pointwise log likelihood as ArviZ's groups.

use super::super::posterior::{ModelName, Posterior};
use super::super::sample::Drawn;
use super::coordinates::{Dimension, Dimensions};
use super::size::{self, Selection};
use super::{Contents, EDGE_ENDS, LOG_LIKELIHOOD, OBSERVED, StoredMesh, StoredShape, group};
use crate::base::labels::{Assignments, Source};
use crate::base::{Result, fault, interrupt};
use crate::fem::Space;
use crate::io::draft::Draft;
use crate::io::zarr::{self, Element, Layout, array_in};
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
}

impl DrawnArray {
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

/// Adds the arrays of one name.
fn lay_out(
    posterior: &Posterior,
    ModelName { name, role, quantity }: &ModelName,
    dimensions: &mut Dimensions,
    arrays: &mut Vec<DrawnArray>,
) -> Result<StoredShape> {
    let draws = posterior.realise(quantity)?;
    let draws = draws.with(draws.term.spread(draws.count()?));
    let mut array = DrawnArray {
        group: group(*role),
        name: name.clone(),
        dimensions: Vec::new(),
        parts: vec![Part::whole(draws.clone())],
    };
    let readings = posterior.observed.iter().find(|(observed, _)| observed == name).map(|(_, data)| data.len());
    let shape = match &draws.shape {
        &Shape::Vector(len) => {
            // Readings pair with their predictions by position, whatever labels those have.
            let axes = if readings.is_some() { &[] } else { &quantity.labels.axes[..] };
            array.dimensions.push(dimensions.of_entries(name, len, axes));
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
                arrays.push(DrawnArray {
                    group: EDGE_ENDS,
                    name: name.clone(),
                    dimensions: vec![dimensions.numbered(name, 0, 0..ends.len())],
                    parts: vec![Part { draws: draws.clone(), entries: ends }],
                });
            }
            StoredShape::Field(mesh, is_broken)
        }
        // ArviZ needs a prediction for each reading, also where one law was read many times.
        Shape::Number | Shape::Formula => match readings {
            Some(readings) => {
                array.parts.extend(posterior.replicates(name, readings - 1)?.map(Part::whole));
                array.dimensions.push(dimensions.numbered(name, 0, 0..array.width()));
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
    let mut coordinates = Vec::new();
    for dimension in &array.dimensions {
        sizes.push((&dimension.name, dimension.size));
        coordinates.extend(dimension.coordinates.iter().map(|(name, _)| name.as_str()));
    }
    let layout = Layout { dimensions: &sizes, element: selection.element_of(array)?, coordinates: &coordinates };
    store.numbers(&array_in(array.group, &array.name), &layout, |write| array.each_row(&selection.draws, write))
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
    let mut with_log_likelihood = Vec::new();
    for (name, data) in &posterior.observed {
        if let Some(draws) = posterior.log_likelihood(name)? {
            let present = (0..data.len()).filter(|&at| !data[at].is_nan());
            let dimensions = vec![dimensions.numbered(name, 0, present)];
            arrays.push(DrawnArray {
                group: LOG_LIKELIHOOD,
                name: name.clone(),
                dimensions,
                parts: vec![Part::whole(draws)],
            });
            with_log_likelihood.push(name.clone());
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
    for (name, data) in &posterior.observed {
        let dimension = dimensions.numbered(name, 0, 0..data.len());
        let layout =
            Layout { dimensions: &[(&dimension.name, data.len())], element: Element::Double, coordinates: &[] };
        store.numbers(&array_in(OBSERVED, name), &layout, |write| write(data))?;
        groups.entry(OBSERVED).or_default().insert(dimension.name.clone(), dimension);
    }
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
        with_log_likelihood,
        axes: posterior.names.iter().map(|name| (name.name.clone(), name.quantity.labels.axes.to_vec())).collect(),
        levels: levels.clone(),
    };
    store.finish(&json!(contents).to_string())?;
    Ok(selection.note(count))
}
