//! A shapefile's attributes, in dBASE's fixed-width rows. The `dbase` crate would round 18-digit ids to floats.

use crate::base::{Fault, Result, fault};
use encoding_rs::Encoding;
use serde_json::{Map, Value};
use std::ops::Range;

/// The size of the file's header, and of each column's.
const BLOCK: usize = 32;
const END_OF_COLUMNS: u8 = 0x0D;
const DELETED: u8 = b'*';
/// The header's language drivers, with their code pages.
const DRIVERS: [(u8, &str); 13] = [
    (0x03, "1252"),
    (0x57, "1252"),
    (0x58, "1252"),
    (0x59, "1252"),
    (0x13, "932"),
    (0x4D, "936"),
    (0x4E, "949"),
    (0x4F, "950"),
    (0x65, "866"),
    (0xC8, "1250"),
    (0xC9, "1251"),
    (0xCA, "1254"),
    (0xCB, "1253"),
];

struct Column {
    name: String,
    kind: u8,
    bytes: Range<usize>,
}

pub(super) struct Records<'a> {
    pub count: usize,
    rows: &'a [u8],
    row_bytes: usize,
    columns: Vec<Column>,
    encoding: &'static Encoding,
}

impl<'a> Records<'a> {
    /// `code_page` is the text of the `.cpg` file.
    pub fn new(file: &'a [u8], code_page: Option<&str>) -> Result<Self> {
        let header: &[u8; BLOCK] = file.first_chunk().ok_or_else(damaged)?;
        let count = u32::from_le_bytes([header[4], header[5], header[6], header[7]]) as usize;
        let header_bytes = usize::from(u16::from_le_bytes([header[8], header[9]]));
        let row_bytes = usize::from(u16::from_le_bytes([header[10], header[11]]));
        let by_driver = DRIVERS.iter().find(|(driver, _)| *driver == header[29]).map(|(_, page)| *page);
        let encoding = code_page.or(by_driver).map_or(Ok(encoding_rs::UTF_8), encoding_of)?;
        let rows = file.get(header_bytes..).ok_or_else(damaged)?;
        let mut records = Self { count, rows, row_bytes, columns: Vec::new(), encoding };

        // A row starts with the mark of deletion.
        let mut start = 1;
        for block in file.get(BLOCK..header_bytes).ok_or_else(damaged)?.chunks_exact(BLOCK) {
            if block[0] == END_OF_COLUMNS {
                break;
            }
            let name = records.decode(block[..11].split(|&byte| byte == 0).next().unwrap_or_default())?;
            let end = start + usize::from(block[16]);
            records.columns.push(Column { name, kind: block[11], bytes: start..end });
            start = end;
        }
        if start > row_bytes { Err(damaged()) } else { Ok(records) }
    }

    /// `None` for a row that was deleted.
    pub fn get(&self, at: usize) -> Result<Option<Map<String, Value>>> {
        let row = self.rows.get(at * self.row_bytes..(at + 1) * self.row_bytes);
        let row = row.ok_or_else(|| fault!("the .dbf file has no row for it"))?;
        if row[0] == DELETED {
            return Ok(None);
        }
        let mut properties = Map::new();
        for column in &self.columns {
            let text = self.decode(&row[column.bytes.clone()])?;
            properties.insert(column.name.clone(), value(column.kind, text.trim_matches([' ', '\0'])));
        }
        Ok(Some(properties))
    }

    fn decode(&self, bytes: &[u8]) -> Result<String> {
        match self.encoding.decode_without_bom_handling_and_without_replacement(bytes) {
            Some(text) => Ok(text.into()),
            None => fault!("the .dbf file has text that is not {}", self.encoding.name())
                .hint("name its encoding, such as `windows-1252`, in a .cpg file beside it")
                .into(),
        }
    }
}

fn damaged() -> Fault {
    fault!("its .dbf file is damaged")
}

/// Esri writes code pages as bare numbers.
fn encoding_of(code_page: &str) -> Result<&'static Encoding> {
    let page = code_page.trim_start_matches("ANSI ").trim_start_matches("OEM ").trim_start_matches("CP");
    let label = match page {
        "65001" => "utf-8".into(),
        "932" => "shift_jis".into(),
        "936" => "gbk".into(),
        "949" => "euc-kr".into(),
        "950" => "big5".into(),
        "866" => "ibm866".into(),
        _ if page.starts_with("8859") => format!("iso-8859-{}", page["8859".len()..].trim_start_matches('-')),
        _ if page.parse::<u16>().is_ok() => format!("windows-{page}"),
        _ => page.to_string(),
    };
    Encoding::for_label(label.as_bytes()).ok_or_else(|| {
        fault!("its .cpg file names the encoding `{code_page}`, which Kirch does not know")
            .hint("convert it with GDAL: `ogr2ogr network.gpkg FILE`")
    })
}

fn value(kind: u8, text: &str) -> Value {
    match kind {
        _ if text.is_empty() => Value::Null,
        // Stars fill a number that is missing.
        b'N' | b'F' if text.starts_with('*') => Value::Null,
        b'N' | b'F' => match (text.parse::<i64>(), text.parse::<f64>()) {
            (Ok(whole), _) => whole.into(),
            (_, Ok(number)) if !text.bytes().all(|byte| byte.is_ascii_digit()) => number.into(),
            _ => text.into(),
        },
        b'L' => match text {
            "T" | "t" | "Y" | "y" => true.into(),
            "F" | "f" | "N" | "n" => false.into(),
            _ => Value::Null,
        },
        b'D' if text == "00000000" => Value::Null,
        b'D' if text.len() == 8 && text.is_ascii() => format!("{}-{}-{}", &text[..4], &text[4..6], &text[6..]).into(),
        _ => text.into(),
    }
}
