//! The dimensions of a store's arrays, and the coordinates along them that xarray shows.

use super::super::posterior::ModelName;
use super::super::sheet::place_columns;
use super::PLACES;
use crate::base::Result;
use crate::base::labels::{Assignments, Axis};
use crate::fem::Space;
use crate::io::zarr::{self, Element};
use crate::lower::Points;
use std::sync::Arc;

#[derive(Clone)]
enum Index {
    Positions(Arc<[f64]>),
    Labels(Arc<[String]>),
}

#[derive(Clone)]
pub(super) struct Dimension {
    pub name: String,
    pub size: usize,
    index: Index,
}

impl Dimension {
    /// Positions count from 0, as in Python.
    pub fn numbered(name: String, positions: impl Iterator<Item = usize>) -> Self {
        let positions: Arc<[f64]> = positions.map(|at| at as f64).collect();
        Self { name, size: positions.len(), index: Index::Positions(positions) }
    }

    pub fn write(&self, store: &mut zarr::Writer, group: &str) -> Result<()> {
        let path = format!("{group}/{}", self.name);
        match &self.index {
            Index::Positions(positions) => {
                store.numbers(&path, &[(&self.name, self.size)], Element::Whole, |write| write(positions))
            }
            Index::Labels(labels) => store.texts(&path, &self.name, labels),
        }
    }
}

pub(super) struct Dimensions<'a> {
    names: &'a [ModelName],
    levels: &'a Assignments,
    meshes: Vec<(Arc<Space>, Dimension)>,
}

impl<'a> Dimensions<'a> {
    pub fn new(names: &'a [ModelName], levels: &'a Assignments) -> Self {
        Self { names, levels, meshes: Vec::new() }
    }

    pub fn spaces(&self) -> impl Iterator<Item = &Arc<Space>> {
        self.meshes.iter().map(|(space, _)| space)
    }

    /// In a group of their own: as further coordinates of the fields, they would break `arviz.summary`.
    pub fn write_places(&self, store: &mut zarr::Writer) -> Result<()> {
        for (space, dimension) in &self.meshes {
            store.group(PLACES)?;
            dimension.write(store, PLACES)?;
            let Dimension { name, size, .. } = dimension;
            for column in place_columns(&Points::nodes(space)) {
                let path = format!("{PLACES}/{name}_{}", column.name);
                if let Ok(numbers) = &column.numbers {
                    store.numbers(&path, &[(name, *size)], Element::Double, |write| write(numbers))?;
                } else {
                    store.texts(&path, name, &(0..*size).map(|row| column.label(row)).collect::<Vec<_>>())?;
                }
            }
        }
        Ok(())
    }

    /// Coordinates share their group with the model's names, which come first.
    fn unused(&self, mut name: String) -> String {
        while self.names.iter().any(|known| known.name == name) {
            name.push('_');
        }
        name
    }

    pub fn numbered(&self, name: &str, axis: usize, positions: impl Iterator<Item = usize>) -> Dimension {
        Dimension::numbered(self.unused(format!("{name}_dim_{axis}")), positions)
    }

    /// By their groups' labels, if the entries have one grouping's.
    pub fn of_entries(&self, name: &str, len: usize, axes: &[Axis]) -> Dimension {
        let mut dimension = self.numbered(name, 0, 0..len);
        let mut groupings = axes.iter().filter(|axis| axis.is_random).filter_map(|axis| self.levels.get(&axis.key));
        if let Some([levels]) = groupings.next().map(Vec::as_slice)
            && levels.list.len() <= len
        {
            let named = levels.list.iter().map(|level| level.written.join(", "));
            let spare = (levels.list.len()..len).map(|at| format!("unused {}", at + 1));
            dimension.index = Index::Labels(named.chain(spare).collect());
        }
        dimension
    }

    /// The fields of one mesh share a dimension. Also returns which mesh it is.
    pub fn of_nodes(&mut self, space: &Arc<Space>) -> (usize, Dimension) {
        if let Some(mesh) = self.meshes.iter().position(|(known, _)| known.mesh.key == space.mesh.key) {
            return (mesh, self.meshes[mesh].1.clone());
        }
        let mesh = self.meshes.len();
        let stem = if mesh == 0 { "node".into() } else { format!("node{}", mesh + 1) };
        let dimension = Dimension::numbered(self.unused(stem), 0..space.mesh.nodes);
        self.meshes.push((space.clone(), dimension.clone()));
        (mesh, dimension)
    }
}
