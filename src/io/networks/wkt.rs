//! Lines in well-known text, also as PostGIS extends it.

use crate::base::{Result, fault};
use crate::graph::Position;
use crate::io::gis::NO_HEIGHT;
use wkt::Wkt;

#[derive(Default)]
pub struct Drawing {
    /// None for a point or an empty geometry. A missing height is NaN; measures are left out.
    pub lines: Vec<Vec<Position>>,
    pub srid: Option<u32>,
}

pub fn parse(text: &str) -> Result<Drawing> {
    let mut drawing = Drawing::default();
    let mut text = text.trim().to_uppercase();
    if let Some((srid, rest)) = text.strip_prefix("SRID=").and_then(|rest| rest.split_once(';')) {
        let srid = srid.trim().parse().map_err(|_| fault!("its SRID \"{srid}\" is not a number"))?;
        // PostGIS says 0 for an unknown system.
        drawing.srid = Some(srid).filter(|&srid| srid != 0);
        text = rest.trim().into();
    }
    let kind = text.strip_prefix("MULTI").unwrap_or(&text);
    if text.is_empty() || kind.starts_with("POINT") || (text.ends_with("EMPTY") && !text.contains('(')) {
        return Ok(drawing);
    }
    if !kind.starts_with("LINESTRING") {
        return fault!("its geometry is not a LINESTRING or a MULTILINESTRING")
            .hint("export the geometry as WKT, and not in binary: in PostGIS, with `ST_AsEWKT`")
            .into();
    }
    // PostGIS leaves out the Z and the ZM that say how many coordinates a point has.
    let tagged = |tag: &str| text.replacen('(', &format!(" {tag} ("), 1).parse::<Wkt<f64>>();
    let parsed = text.parse().or_else(|cause| tagged("Z").or_else(|_| tagged("ZM")).map_err(|_| cause));
    let lines = match parsed.map_err(|cause| fault!("its geometry is not valid WKT: {}", cause.to_lowercase()))? {
        Wkt::LineString(line) => vec![line],
        Wkt::MultiLineString(lines) => lines.into_inner().0,
        _ => Vec::new(),
    };
    for line in lines.iter().map(|line| line.coords()).filter(|line| !line.is_empty()) {
        if line.len() < 2 || line.iter().any(|point| !(point.x + point.y + point.z.unwrap_or(0.0)).is_finite()) {
            return Err(fault!("a line needs two points with finite coordinates"));
        }
        let path = line.iter().map(|point| [point.x, point.y, point.z.unwrap_or(NO_HEIGHT)]);
        drawing.lines.push(path.collect());
    }
    Ok(drawing)
}
