//! Reading text, and writing files whole or not at all.

use super::draft::Draft;
use crate::base::text::grouped;
use crate::base::{Fault, Result, fault};
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let too_large = || fault!("{} is larger than the limit of {} MB", path.display(), grouped((limit >> 20) as usize));
    let (file, mut text) = (std::fs::File::open(path).map_err(|error| unreadable(path, error))?, String::new());
    if file.metadata().is_ok_and(|metadata| metadata.len() > limit) {
        return Err(too_large());
    }
    file.take(limit + 1).read_to_string(&mut text).map_err(|error| unreadable(path, error))?;
    if text.len() as u64 > limit { Err(too_large()) } else { Ok(text) }
}

pub fn unreadable(path: &Path, error: std::io::Error) -> Fault {
    match error.kind() {
        ErrorKind::InvalidData => fault!("{} is not UTF-8 text", path.display())
            .hint("save it as UTF-8; in a spreadsheet, choose \"CSV UTF-8\""),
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
