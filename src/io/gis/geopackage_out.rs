//! Writing a GeoPackage 1.2 with one layer.

use super::geopackage::{UNDEFINED, UNDEFINED_CARTESIAN, UNDEFINED_GEOGRAPHIC, quoted, require_closed};
use super::wkb;
use crate::base::{Fault, Result, fault, interrupt};
use crate::graph::System;
use crate::graph::system::{WGS84_CODE, epsg_code};
use crate::io::draft::Draft;
use crate::io::files::unwritable;
use crate::io::layer::{Kind, Layer, Row};
use rusqlite::types::Value as Cell;
use rusqlite::{Connection, params, params_from_iter};
use serde_json::Value;
use std::collections::{HashMap, HashSet};

const KEY: &str = "fid";
const GEOMETRY: &str = "geom";
const ID: &str = "id";
const LENGTH: &str = "length";
/// The number that GDAL gives to the first system without a code.
const OWN_SYSTEM: i32 = 100_000;
/// SQLite's limit, less the key and the geometry.
const MOST_COLUMNS: usize = 1998;

/// The application id spells "GPKG". The draft makes the file whole or absent, so it needs no journal. The time of
/// the last change is fixed, so that the same results give the same bytes.
const SCHEMA: &str = "
PRAGMA application_id = 1196444487;
PRAGMA user_version = 10200;
PRAGMA journal_mode = OFF;
BEGIN;
CREATE TABLE gpkg_spatial_ref_sys (
  srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY, organization TEXT NOT NULL,
  organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
CREATE TABLE gpkg_contents (
  table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE, description TEXT DEFAULT '',
  last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
  min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE, srs_id INTEGER,
  CONSTRAINT fk_gc_r_srs_id FOREIGN KEY (srs_id) REFERENCES gpkg_spatial_ref_sys(srs_id));
CREATE TABLE gpkg_geometry_columns (
  table_name TEXT NOT NULL, column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL, srs_id INTEGER NOT NULL,
  z TINYINT NOT NULL, m TINYINT NOT NULL,
  CONSTRAINT pk_geom_cols PRIMARY KEY (table_name, column_name),
  CONSTRAINT uk_gc_table_name UNIQUE (table_name),
  CONSTRAINT fk_gc_tn FOREIGN KEY (table_name) REFERENCES gpkg_contents(table_name),
  CONSTRAINT fk_gc_srs FOREIGN KEY (srs_id) REFERENCES gpkg_spatial_ref_sys(srs_id));";
const LAST_CHANGE: &str = "1970-01-01T00:00:00.000Z";

/// A column takes the last of these that one of its cells needs.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Type {
    Empty,
    Boolean,
    Integer,
    Real,
    Text,
}

impl Type {
    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Empty,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.is_i64() => Self::Integer,
            Value::Number(number) if number.is_f64() => Self::Real,
            _ => Self::Text,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Boolean => "BOOLEAN",
            Self::Integer => "INTEGER",
            Self::Real | Self::Empty => "REAL",
            Self::Text => "TEXT",
        }
    }

    fn cell(self, value: Value) -> Cell {
        match value {
            Value::Null => Cell::Null,
            Value::String(text) => Cell::Text(text),
            _ if self == Self::Text => Cell::Text(value.to_string()),
            Value::Bool(truth) => Cell::Integer(truth.into()),
            _ => value.as_i64().map(Cell::Integer).or(value.as_f64().map(Cell::Real)).unwrap_or(Cell::Null),
        }
    }
}

/// What has to be known of all the rows before the first is written.
struct Survey {
    columns: Vec<(String, Type)>,
    index: HashMap<String, usize>,
    lowest: [f64; 2],
    highest: [f64; 2],
}

/// An edge's id is the column `id`. An attribute of that name that differs from it steps aside.
fn row_with_id(layer: &Layer, at: usize) -> Row {
    let mut row = (layer.row)(at);
    if let Some(id) = row.id.take() {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        match row.properties.get(ID).filter(|own| !own.is_null()).cloned() {
            Some(own) if text(&own) == text(&id) => {}
            Some(own) => row.properties.extend([(ID.into(), id), ("id_attribute".into(), own)]),
            None => drop(row.properties.shift_insert(0, ID.into(), id)),
        }
    }
    row
}

impl Survey {
    fn of(layer: &Layer) -> Result<Self> {
        let mut survey = Self {
            columns: Vec::new(),
            index: HashMap::new(),
            lowest: [f64::INFINITY; 2],
            highest: [f64::NEG_INFINITY; 2],
        };
        for at in 0..layer.rows {
            interrupt::check()?;
            let row = row_with_id(layer, at);
            for (name, value) in &row.properties {
                let column = *survey.index.entry(name.clone()).or_insert(survey.columns.len());
                match survey.columns.get_mut(column) {
                    None => survey.columns.push((name.clone(), Type::of(value))),
                    Some((_, known)) if *known < Type::of(value) => *known = Type::of(value),
                    Some(_) => {}
                }
            }
            for position in row.path {
                survey.lowest = [0, 1].map(|axis| survey.lowest[axis].min(position[axis]));
                survey.highest = [0, 1].map(|axis| survey.highest[axis].max(position[axis]));
            }
        }
        if survey.columns.len() > MOST_COLUMNS {
            return fault!("{} columns are more than a GeoPackage's {MOST_COLUMNS}", survey.columns.len())
                .hint("save it as GeoJSON")
                .into();
        }
        Ok(survey)
    }

    /// SQL ignores letter case, so `Length` beside `length` becomes `Length_2`.
    fn declarations(&self) -> String {
        let is_own = |name: &str| [ID, LENGTH].contains(&name);
        let mut taken = HashSet::from([KEY.to_string(), GEOMETRY.to_string()]);
        taken.extend(self.index.keys().filter(|name| is_own(name)).cloned());
        let mut declarations = String::new();
        for (name, kind) in &self.columns {
            let stem = name.replace('\0', " ");
            let mut unique = stem.clone();
            let mut count = 1;
            while !is_own(name) && !taken.insert(unique.to_lowercase()) {
                count += 1;
                unique = format!("{stem}_{count}");
            }
            declarations += &format!(", {} {}", quoted(&unique), kind.name());
        }
        declarations
    }
}

pub fn write(layer: &Layer, draft: &Draft) -> Result<()> {
    require_closed(&draft.target)?;
    let survey = Survey::of(layer)?;
    let failed = |error: rusqlite::Error| unwritable(&draft.name)(std::io::Error::other(error));
    let database = Connection::open(draft.content()).map_err(failed)?;
    database.execute_batch(SCHEMA).map_err(failed)?;
    let reference = Reference::of_text(layer.crs.as_deref().unwrap_or(&WGS84_CODE.to_string()))?;
    let system = add_systems(&database, &reference).map_err(failed)?;
    let table = table_name(draft);
    add_layer(&database, &table, layer, &survey, system).map_err(failed)?;

    let slots = ", ?".repeat(survey.columns.len());
    let mut insert =
        database.prepare(&format!("INSERT INTO {} VALUES (NULL, ?{slots})", quoted(&table))).map_err(failed)?;
    for at in 0..layer.rows {
        interrupt::check()?;
        let row = row_with_id(layer, at);
        let mut cells = vec![Cell::Null; 1 + survey.columns.len()];
        cells[0] = Cell::Blob(wkb::encode(layer.kind, &row.path, layer.axes, system));
        for (name, value) in row.properties {
            let column = survey.index[&name];
            cells[1 + column] = survey.columns[column].1.cell(value);
        }
        insert.execute(params_from_iter(cells)).map_err(failed)?;
    }
    database.execute_batch("COMMIT").map_err(failed)
}

/// The file's name, unless the standard or SQLite keeps it for itself.
fn table_name(draft: &Draft) -> String {
    let stem = draft.name.file_stem().unwrap_or_default().to_string_lossy();
    let is_reserved = ["gpkg", "sqlite_"].iter().any(|prefix| stem.to_lowercase().starts_with(prefix));
    if is_reserved { format!("layer_{stem}") } else { stem.into() }
}

/// A row of the table of systems.
struct Reference {
    name: String,
    id: i32,
    is_epsg: bool,
    definition: String,
}

impl Reference {
    fn undefined(name: &str, id: i32) -> Self {
        Self { name: name.into(), id, is_epsg: false, definition: UNDEFINED.into() }
    }

    fn of_text(text: &str) -> Result<Self> {
        let system = System::parse(text).ok();
        let name = system.as_ref().map_or("unknown", |system| &system.name).to_string();
        let code = system.as_ref().and_then(|system| system.code).or(epsg_code(text).filter(|_| !text.contains('[')));
        let definition = match system.and_then(|system| system.wkt) {
            Some(wkt) => wkt,
            None if text.contains('[') => text.into(),
            // GDAL looks the code up in its own table.
            None if code.is_some() => UNDEFINED.into(),
            None => return Err(undescribed(text)),
        };
        Ok(Self { name, id: code.map_or(OWN_SYSTEM, i32::from), is_epsg: code.is_some(), definition })
    }
}

fn undescribed(text: &str) -> Fault {
    fault!("a GeoPackage needs a code or WKT for the coordinate system `{text}`")
        .hint("give `read_graph` the system's code as `coordinates`, or save it as GeoJSON")
}

/// The standard asks for three systems in every file. Gives the id of `own`.
fn add_systems(database: &Connection, own: &Reference) -> rusqlite::Result<i32> {
    let mut required = vec![
        Reference::undefined("Undefined Cartesian SRS", UNDEFINED_CARTESIAN),
        Reference::undefined("Undefined geographic SRS", UNDEFINED_GEOGRAPHIC),
    ];
    required.extend(Reference::of_text(&WGS84_CODE.to_string()));
    for Reference { name, id, is_epsg, definition } in required.iter().chain([own]) {
        database.execute(
            "INSERT OR IGNORE INTO gpkg_spatial_ref_sys VALUES (?1, ?2, ?3, ?2, ?4, NULL)",
            params![name, id, if *is_epsg { "EPSG" } else { "NONE" }, definition],
        )?;
    }
    Ok(own.id)
}

fn add_layer(database: &Connection, table: &str, layer: &Layer, survey: &Survey, system: i32) -> rusqlite::Result<()> {
    let kind = match layer.kind {
        Kind::Point => "POINT",
        Kind::Line => "LINESTRING",
        Kind::Polygon => "POLYGON",
    };
    database.execute_batch(&format!(
        "CREATE TABLE {} ({KEY} INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, {GEOMETRY} {kind}{})",
        quoted(table),
        survey.declarations()
    ))?;
    let [west, south] = survey.lowest.map(|bound| bound.is_finite().then_some(bound));
    let [east, north] = survey.highest.map(|bound| bound.is_finite().then_some(bound));
    database.execute(
        "INSERT INTO gpkg_contents VALUES (?1, 'features', ?1, '', ?2, ?3, ?4, ?5, ?6, ?7)",
        params![table, LAST_CHANGE, west, south, east, north, system],
    )?;
    database.execute(
        "INSERT INTO gpkg_geometry_columns VALUES (?1, ?2, ?3, ?4, ?5, 0)",
        params![table, GEOMETRY, kind, system, layer.axes == 3],
    )?;
    Ok(())
}
