//! Reading text, and writing files whole or not at all.

use super::draft::Draft;
use crate::base::text::grouped;
use crate::base::{Fault, Result, fault};
use encoding_rs::Encoding;
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let too_large = || fault!("{} is larger than the limit of {} MB", path.display(), grouped((limit >> 20) as usize));
    let file = std::fs::File::open(path).map_err(|error| unreadable(path, error))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    if size > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, error))?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// For scripts and Kirch's own files, which take no `encoding`.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    decode(&read_bytes(path, limit)?, None, path).map_err(|fault| fault.hint("save it as UTF-8"))
}

/// By its label in the WHATWG Encoding Standard.
pub fn encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        fault!("there is no encoding \"{label}\"")
            .hint("some are \"windows-1252\", \"latin1\", \"macintosh\", \"utf-16le\", \"shift_jis\" and \"gbk\"")
    })
}

/// A byte order mark wins over `encoding`, which is UTF-8 unless it is given.
pub fn decode(bytes: &[u8], encoding: Option<&'static Encoding>, path: &Path) -> Result<String> {
    let (text, used, is_malformed) = encoding.unwrap_or(encoding_rs::UTF_8).decode(bytes);
    if !is_malformed {
        return Ok(text.into_owned());
    }
    let sound = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    let line = 1 + sound.matches('\n').count();
    fault!("{} is not {} text: line {line} has other bytes", path.display(), used.name())
        .hint("name its encoding, as in `encoding = \"windows-1252\"`, or save it as UTF-8")
        .into()
}

pub fn unreadable(path: &Path, error: std::io::Error) -> Fault {
    match error.kind() {
        ErrorKind::NotFound => {
            let siblings = std::fs::read_dir(folder_of(path)).into_iter().flatten().flatten().take(10_000);
            let (name, missing) =
                (path.file_name().unwrap_or_default().to_string_lossy(), fault!("there is no file {}", path.display()));
            let near = missing
                .clone()
                .suggest(&name, siblings.map(|entry| entry.file_name().to_string_lossy().into_owned()))
                .hint;
            missing.hint(
                near.filter(|hint| hint.starts_with("did you"))
                    .unwrap_or("a script reads paths relative to its own folder".into()),
            )
        }
        _ => fault!("{} cannot be read: {error}", path.display()),
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn unwritable(path: &Path) -> impl Fn(std::io::Error) -> Fault {
    move |error| fault!("{} cannot be written: {error}", path.display())
}

pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    let draft = Draft::new(path)?;
    draft.write_file(write)?;
    draft.replace_file()
}
