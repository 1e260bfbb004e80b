//! Shapefiles: geometries in one file, and their attributes, system and encoding in others beside it.

use super::dbf::Records;
use super::{Feature, Geometry, NO_HEIGHT, Visit};
use crate::base::{Fault, Result, fault};
use crate::graph::Position;
use crate::io::files::unreadable;
use shapefile::{Point, PointM, PointZ, Shape, ShapeReader};
use std::io::Cursor;
use std::path::{Path, PathBuf};

pub(super) struct Files {
    shapes: PathBuf,
    index: Option<PathBuf>,
    attributes: Option<PathBuf>,
    system: Option<PathBuf>,
    encoding: Option<PathBuf>,
}

impl Files {
    pub fn beside(path: &Path, shapes: PathBuf, mut admit: impl FnMut(&str) -> Result<PathBuf>) -> Result<Self> {
        let mut find = |extension: &str| {
            let spellings = [extension.to_string(), extension.to_uppercase()];
            let found = spellings.iter().find(|extension| path.with_extension(extension).exists());
            found.map(|extension| admit(extension)).transpose()
        };
        Ok(Self { shapes, index: find("shx")?, attributes: find("dbf")?, system: find("prj")?, encoding: find("cpg")? })
    }

    pub fn read(&self, visit: Visit) -> Result<Option<String>> {
        let shapes = Cursor::new(bytes(&self.shapes)?);
        let reader = match &self.index {
            Some(index) => ShapeReader::with_shx(shapes, Cursor::new(bytes(index)?)),
            None => ShapeReader::new(shapes),
        };
        let mut reader = reader.map_err(damaged)?;
        let code_page = text(self.encoding.as_deref())?;
        let table = self.attributes.as_deref().map(bytes).transpose()?;
        let records = table.as_deref().map(|table| Records::new(table, code_page.as_deref())).transpose()?;

        let mut count = 0;
        for shape in reader.iter_shapes() {
            let add = || {
                let geometry = geometry(shape.map_err(damaged)?);
                let properties = match &records {
                    Some(records) => records.get(count)?,
                    None => Some(Default::default()),
                };
                Ok(properties.map(|properties| Feature { id: None, geometry, properties }))
            };
            let added = add().and_then(|feature| feature.map_or(Ok(()), &mut *visit));
            count += 1;
            added.map_err(|fault: Fault| fault.within(format_args!("feature {count}")))?;
        }
        if let Some(records) = records.filter(|records| records.count != count) {
            return Err(fault!("it has {count} shapes, but its .dbf file has {} rows", records.count));
        }
        text(self.system.as_deref())
    }
}

fn bytes(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| unreadable(path, error))
}

/// Of a file that holds a name or a definition. Only their ASCII matters.
fn text(path: Option<&Path>) -> Result<Option<String>> {
    let Some(path) = path else { return Ok(None) };
    let text = encoding_rs::UTF_8.decode(&bytes(path)?).0.trim().to_string();
    Ok(Some(text).filter(|text| !text.is_empty()))
}

fn damaged(error: shapefile::Error) -> Fault {
    fault!("it cannot be read as a shapefile: {error}")
}

fn geometry(shape: Shape) -> Geometry {
    let plain = |point: &Point| [point.x, point.y, NO_HEIGHT];
    let measured = |point: &PointM| [point.x, point.y, NO_HEIGHT];
    let raised = |point: &PointZ| [point.x, point.y, point.z];
    let of_points = |points: Vec<Position>| Geometry { points, ..Geometry::default() };
    match shape {
        Shape::NullShape => Geometry::default(),
        Shape::Point(point) => of_points(vec![plain(&point)]),
        Shape::PointM(point) => of_points(vec![measured(&point)]),
        Shape::PointZ(point) => of_points(vec![raised(&point)]),
        Shape::Multipoint(many) => of_points(many.points().iter().map(plain).collect()),
        Shape::MultipointM(many) => of_points(many.points().iter().map(measured).collect()),
        Shape::MultipointZ(many) => of_points(many.points().iter().map(raised).collect()),
        Shape::Polyline(line) => of_lines(line.parts(), plain),
        Shape::PolylineM(line) => of_lines(line.parts(), measured),
        Shape::PolylineZ(line) => of_lines(line.parts(), raised),
        other => Geometry { other: Some(other.shapetype().to_string()), ..Geometry::default() },
    }
}

fn of_lines<P>(parts: &[Vec<P>], position: impl Fn(&P) -> Position) -> Geometry {
    Geometry { lines: parts.iter().map(|part| part.iter().map(&position).collect()).collect(), ..Geometry::default() }
}
