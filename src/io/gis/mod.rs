//! GeoPackages and shapefiles.

mod dbf;
mod geopackage;
pub mod geopackage_out;
pub mod points;
mod shapes;
mod wkb;

use crate::base::{Result, fault};
use crate::graph::Position;
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

/// The third coordinate of a position that has two.
pub const NO_HEIGHT: f64 = f64::NAN;

pub struct Feature {
    /// Apart from any property.
    pub id: Option<Value>,
    pub geometry: Geometry,
    pub properties: Map<String, Value>,
}

#[derive(Default)]
pub struct Geometry {
    pub points: Vec<Position>,
    pub lines: Vec<Vec<Position>>,
    /// The kind of a part that is neither.
    pub other: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Wanted {
    Lines,
    Points,
}

/// Where a layer's content is.
pub struct Source {
    /// What messages call it.
    pub name: String,
    format: Format,
}

enum Format {
    GeoPackage { path: PathBuf, layer: Option<String> },
    Shapefile(shapes::Files),
}

type Visit<'a> = &'a mut dyn FnMut(Feature) -> Result<()>;

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

impl Source {
    /// `None` for a file of another format. `admit` is given the extension of each file that is going to be read,
    /// and tells where its content is.
    pub fn find(
        path: &Path,
        layer: Option<&str>,
        mut admit: impl FnMut(&str) -> Result<PathBuf>,
    ) -> Result<Option<Self>> {
        let name = path.display().to_string();
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let format = if has_extension(path, "gpkg") {
            geopackage::require_closed(path)?;
            Format::GeoPackage { path: admit(&extension)?, layer: layer.map(String::from) }
        } else if layer.is_some() {
            return fault!("{name} has no layers").hint("`layer` is for GeoPackages (.gpkg)").into();
        } else if has_extension(path, "shp") {
            Format::Shapefile(shapes::Files::beside(path, admit(&extension)?, admit)?)
        } else {
            return Ok(None);
        };
        Ok(Some(Self { name, format }))
    }

    /// Visits each feature, and gives the coordinate system that the file states.
    pub fn read(&self, wanted: Wanted, visit: Visit) -> Result<Option<String>> {
        let read = match &self.format {
            Format::GeoPackage { path, layer } => geopackage::read(path, layer.as_deref(), wanted, visit),
            Format::Shapefile(files) => files.read(visit),
        };
        let crs = read.map_err(|fault| fault.within(&self.name))?;
        Ok(crs.filter(|crs| !is_placeholder(crs)))
    }
}

/// GDAL spells out the lack of a system as WKT, with a name such as "GCS_Undefined_geographic_SRS".
fn is_placeholder(crs: &str) -> bool {
    crs.split('"').nth(1).is_some_and(|name| name.contains("Undefined") && name.ends_with("SRS"))
}
