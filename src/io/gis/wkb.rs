//! A GeoPackage's geometries: a header of its own, and then well-known binary.

use super::{Geometry, NO_HEIGHT};
use crate::base::{Fault, Result, fault};
use crate::graph::Position;
use crate::io::layer::Kind;

const MAGIC: &[u8; 2] = b"GP";
const LITTLE_ENDIAN: u8 = 1;
const IS_EMPTY: u8 = 1 << 4;
/// By the three bits after the lowest of the header's flags.
const ENVELOPE_BYTES: [usize; 5] = [0, 32, 48, 48, 64];

const POINT: u32 = 1;
const LINE: u32 = 2;
const POLYGON: u32 = 3;
const MULTI_POINT: u32 = 4;
const MULTI_LINE: u32 = 5;
const MULTI_POLYGON: u32 = 6;
const COLLECTION: u32 = 7;
const COMPOUND_CURVE: u32 = 9;
const MULTI_CURVE: u32 = 11;
/// A type's thousands tell its coordinates: 1 for heights, 2 for measures, 3 for both.
const HEIGHTS: u32 = 1000;
const DEEPEST: usize = 32;

pub fn decode(blob: &[u8]) -> Result<Geometry> {
    let mut reader = Reader { rest: blob, is_little_endian: true };
    let [g, p, _version, flags, ..] = reader.take::<8>()?;
    if [g, p] != *MAGIC {
        return Err(damaged());
    }
    let envelope = ENVELOPE_BYTES.get(usize::from((flags >> 1) & 7)).ok_or_else(damaged)?;
    reader.rest = reader.rest.get(*envelope..).ok_or_else(damaged)?;
    let mut geometry = Geometry::default();
    if flags & IS_EMPTY == 0 {
        reader.add_to(&mut geometry, 0)?;
    }
    Ok(geometry)
}

fn damaged() -> Fault {
    fault!("its geometry is damaged")
}

struct Reader<'a> {
    rest: &'a [u8],
    is_little_endian: bool,
}

impl Reader<'_> {
    fn take<const COUNT: usize>(&mut self) -> Result<[u8; COUNT]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(damaged)?;
        self.rest = rest;
        Ok(*bytes)
    }

    fn whole(&mut self) -> Result<u32> {
        let bytes = self.take()?;
        Ok(if self.is_little_endian { u32::from_le_bytes(bytes) } else { u32::from_be_bytes(bytes) })
    }

    fn number(&mut self) -> Result<f64> {
        let bytes = self.take()?;
        Ok(if self.is_little_endian { f64::from_le_bytes(bytes) } else { f64::from_be_bytes(bytes) })
    }

    fn position(&mut self, thousands: u32) -> Result<Position> {
        let x = self.number()?;
        let y = self.number()?;
        let z = if matches!(thousands, 1 | 3) { self.number()? } else { NO_HEIGHT };
        if matches!(thousands, 2 | 3) {
            self.number()?;
        }
        Ok([x, y, z])
    }

    fn add_to(&mut self, geometry: &mut Geometry, depth: usize) -> Result<()> {
        self.is_little_endian = self.take::<1>()? == [LITTLE_ENDIAN];
        let code = self.whole()?;
        let thousands = code / HEIGHTS;
        if thousands > 3 || depth > DEEPEST {
            return Err(damaged());
        }
        match code % HEIGHTS {
            POINT => geometry.points.push(self.position(thousands)?),
            LINE => {
                let mut line = Vec::new();
                for _ in 0..self.whole()? {
                    line.push(self.position(thousands)?);
                }
                geometry.lines.push(line);
            }
            MULTI_POINT | MULTI_LINE | COLLECTION | COMPOUND_CURVE | MULTI_CURVE => {
                for _ in 0..self.whole()? {
                    self.add_to(geometry, depth + 1)?;
                    if geometry.other.is_some() {
                        break;
                    }
                }
            }
            POLYGON => geometry.other = Some("Polygon".into()),
            MULTI_POLYGON => geometry.other = Some("MultiPolygon".into()),
            _ => {
                return fault!("its geometry is an arc or a surface")
                    .hint("turn arcs into lines with GDAL: `ogr2ogr -nlt CONVERT_TO_LINEAR lines.gpkg FILE`")
                    .into();
            }
        }
        Ok(())
    }
}

/// `axes` is 2, or 3 with heights.
pub fn encode(kind: Kind, path: &[Position], axes: usize, system: i32) -> Vec<u8> {
    const VERSION: u8 = 0;
    let mut blob = MAGIC.to_vec();
    blob.extend([VERSION, LITTLE_ENDIAN]);
    blob.extend(system.to_le_bytes());
    blob.push(LITTLE_ENDIAN);
    let points = path.len() as u32;
    let (code, counts) = match kind {
        Kind::Point => (POINT, vec![]),
        Kind::Line => (LINE, vec![points]),
        Kind::Polygon => (POLYGON, vec![1, points]),
    };
    blob.extend((if axes == 3 { code + HEIGHTS } else { code }).to_le_bytes());
    blob.extend(counts.into_iter().flat_map(u32::to_le_bytes));
    for position in path {
        blob.extend(position[..axes].iter().flat_map(|coordinate| coordinate.to_le_bytes()));
    }
    blob
}
