//! Graphs, points and fields as GeoJSON and as legacy VTK.

use super::layer::{Fields, Kind, Layer};
use super::sites::Sites;
use super::table::identifier;
use super::table_out::exact;
use crate::mesh::Mesh;
use serde_json::json;
use std::io::{Error, Result, Write};

const VTK_LINE: u8 = 3;
const VTK_TRIANGLE: u8 = 5;

pub fn geojson(layer: &Layer, out: &mut dyn Write) -> Result<()> {
    write!(out, "{{\"type\":\"FeatureCollection\",")?;
    if let Some(name) = &layer.crs {
        write!(out, "\"crs\":{},", json!({ "type": "name", "properties": { "name": name } }))?;
    }
    write!(out, "\"features\":[")?;
    for at in 0..layer.rows {
        let row = (layer.row)(at);
        let path: Vec<&[f64]> = row.path.iter().map(|position| &position[..layer.axes]).collect();
        let geometry = match layer.kind {
            Kind::Point => json!({ "type": "Point", "coordinates": path[0] }),
            Kind::Line => json!({ "type": "LineString", "coordinates": path }),
            Kind::Polygon => json!({ "type": "Polygon", "coordinates": [path] }),
        };
        let mut feature = json!({ "type": "Feature", "properties": row.properties, "geometry": geometry });
        if let Some(id) = row.id {
            feature["id"] = id;
        }
        write!(out, "{}\n{feature}", if at == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]}}")
}

pub fn vtk(mesh: &Mesh, fields: &Fields, out: &mut dyn Write) -> Result<()> {
    let sites = Sites::new(mesh, fields);
    let points = sites.all.len();
    writeln!(out, "# vtk DataFile Version 3.0\nKirch\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS {points} double")?;
    for site in &sites.all {
        let position = mesh.position(site.place).ok_or_else(|| Error::other("the graph has no coordinates"))?;
        writeln!(out, "{}", position.map(exact).join(" "))?;
    }

    let mut corners = Vec::new();
    mesh.for_each_cell(|cell| corners.extend(cell.slots.iter().map(|&slot| sites.of_slot[slot as usize])));
    let (size, cell_type) = if mesh.dimension() == 1 { (2, VTK_LINE) } else { (3, VTK_TRIANGLE) };
    let count = corners.len() / size;
    writeln!(out, "CELLS {count} {}", corners.len() + count)?;
    for cell in corners.chunks(size) {
        writeln!(out, "{size} {}", cell.iter().map(usize::to_string).collect::<Vec<_>>().join(" "))?;
    }
    writeln!(out, "CELL_TYPES {count}\n{}POINT_DATA {points}", format!("{cell_type}\n").repeat(count))?;

    for (at, &(name, values)) in fields.iter().enumerate() {
        let name =
            Some(identifier(name)).filter(|name| !name.is_empty()).unwrap_or_else(|| format!("field_{}", at + 1));
        writeln!(out, "SCALARS {name} double 1\nLOOKUP_TABLE default")?;
        for site in &sites.all {
            writeln!(out, "{}", exact(site.value(values)))?;
        }
    }
    Ok(())
}
