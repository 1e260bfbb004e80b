//! Reading text, and writing files whole or not at all.

use crate::base::text::grouped;
use crate::base::{Fault, Result, fault};
use std::io::{BufWriter, ErrorKind, Read, Write};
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

/// Temporary names beside the target, with the permissions that a plain new file or folder would get.
pub fn drafts(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".kirch-draft-");
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    let _ = mode;
    builder
}

pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    let attempt = || {
        std::fs::create_dir_all(folder_of(path))?;
        let mut draft = BufWriter::new(drafts(0o666).tempfile_in(folder_of(path))?);
        write(&mut draft)?;
        let draft = draft.into_inner()?;
        if let Ok(replaced) = path.metadata() {
            draft.as_file().set_permissions(replaced.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(())
    };
    attempt().map_err(unwritable(path))
}
