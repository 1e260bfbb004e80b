//! GeoJSON (RFC 7946), read a feature at a time.

use super::Choices;
use super::lines::Lines;
use crate::base::{Result, fault};
use crate::graph::{Parts, Position};
use crate::io::gis::{Feature, Geometry, NO_HEIGHT};
use serde::de::{Error, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// Any GeoJSON object. Coordinates wait until the type, which may come after them, is known.
#[derive(Deserialize)]
struct Object<'a> {
    #[serde(rename = "type")]
    kind: String,
    id: Option<Value>,
    crs: Option<Value>,
    properties: Option<Map<String, Value>>,
    #[serde(borrow, default)]
    features: Vec<&'a RawValue>,
    #[serde(borrow, default)]
    geometries: Vec<Object<'a>>,
    #[serde(borrow)]
    geometry: Option<Box<Object<'a>>>,
    #[serde(borrow)]
    coordinates: Option<&'a RawValue>,
}

pub fn read(text: &str, file: &str, choices: &Choices) -> Result<Parts> {
    let top: Object = serde_json::from_str(text).map_err(|error| fault!("{file} is not GeoJSON: {error}"))?;
    let crs = top.crs.as_ref().and_then(system_name);
    let mut lines = Lines::new(choices);
    let mut add = |number: usize, object: Result<Object>| {
        let added = object.and_then(Object::into_feature).and_then(|feature| lines.add(feature));
        added.map_err(|fault| fault.within(format_args!("{file}, feature {number}")))
    };
    if top.kind == "FeatureCollection" {
        for (number, raw) in (1..).zip(top.features) {
            add(number, serde_json::from_str(raw.get()).map_err(not_a_feature))?;
        }
    } else {
        add(1, Ok(top))?;
    }
    Ok(Parts { presumes_degrees: true, ..lines.finish(crs) })
}

/// The line and column that serde gives count from the feature's start, and would mislead.
fn not_a_feature(error: serde_json::Error) -> crate::base::Fault {
    let message = error.to_string();
    fault!("it is not GeoJSON: {}", message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
}

/// The member that GeoJSON had before RFC 7946, and that GDAL still writes.
fn system_name(crs: &Value) -> Option<String> {
    if let Some(code) = crs.pointer("/properties/code") {
        return Some(format!("EPSG:{}", code.to_string().trim_matches('"')));
    }
    let name = ["/properties/name", "/properties/href", "/properties/urn", ""]
        .into_iter()
        .find_map(|member| crs.pointer(member)?.as_str());
    name.map(String::from)
}

impl Object<'_> {
    fn into_feature(self) -> Result<Feature> {
        let mut geometry = Geometry::default();
        self.add_to(&mut geometry)?;
        Ok(Feature { id: self.id, geometry, properties: self.properties.unwrap_or_default() })
    }

    fn add_to(&self, geometry: &mut Geometry) -> Result<()> {
        let raw = self.coordinates.map_or("[]", RawValue::get);
        let lines: serde_json::Result<Vec<Vec<Point>>> = match self.kind.as_str() {
            "LineString" => serde_json::from_str(raw).map(|line| vec![line]),
            "MultiLineString" => serde_json::from_str(raw),
            "Feature" | "GeometryCollection" => {
                for part in self.geometry.as_deref().into_iter().chain(&self.geometries) {
                    part.add_to(geometry)?;
                }
                return Ok(());
            }
            "Point" | "MultiPoint" => return Ok(()),
            other => {
                geometry.other = Some(other.into());
                return Ok(());
            }
        };
        for line in lines.map_err(|_| fault!("its coordinates are not those of a {}", self.kind))? {
            geometry.lines.push(line.into_iter().map(|Point(position)| position).collect());
        }
        Ok(())
    }
}

/// Two numbers or more, read without a list of their own.
struct Point(Position);

impl<'de> Deserialize<'de> for Point {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(PointVisitor)
    }
}

struct PointVisitor;

impl<'de> Visitor<'de> for PointVisitor {
    type Value = Point;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a position")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut numbers: A) -> Result<Point, A::Error> {
        let x = numbers.next_element()?.ok_or_else(|| Error::invalid_length(0, &self))?;
        let y = numbers.next_element()?.ok_or_else(|| Error::invalid_length(1, &self))?;
        let z = numbers.next_element::<Option<f64>>()?.flatten().unwrap_or(NO_HEIGHT);
        while numbers.next_element::<IgnoredAny>()?.is_some() {}
        Ok(Point([x, y, z]))
    }
}
