//! The example scripts, embedded.

use crate::base::text::aligned;
use crate::base::{Result, fault};
use crate::io::files::write_whole;
use include_dir::{Dir, File, include_dir};
use std::path::Path;

static SCRIPTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scripts");

fn scripts() -> impl Iterator<Item = (String, &'static File<'static>)> {
    let files = SCRIPTS.files().chain(SCRIPTS.dirs().flat_map(Dir::files));
    files.filter_map(|file| Some((file.path().to_str()?.strip_suffix(".kh")?.replace('\\', "/"), file)))
}

/// Each with its first line, which says what it is.
pub fn list() -> String {
    let rows: Vec<_> = scripts()
        .map(|(name, file)| {
            (name, file.contents_utf8().unwrap_or_default().lines().next().unwrap_or_default().trim_start_matches("# "))
        })
        .collect();
    let names = aligned(&rows.iter().map(|(name, _)| vec![name.clone(), "-".into()]).collect::<Vec<_>>());
    names.lines().zip(&rows).map(|(name, (_, about))| format!("{name} {about}\n")).collect::<String>()
        + "\n`kirch examples NAME` writes one out."
}

/// Writes a script and the files that it names. It replaces no file that differs.
pub fn write(name: &str, out: &Path) -> Result<String> {
    let name = name.trim_end_matches(".kh");
    let (_, script) = scripts()
        .find(|(known, _)| known == name)
        .ok_or_else(|| fault!("there is no example `{name}`").suggest(name, scripts().map(|(known, _)| known)))?;
    let named = script
        .contents_utf8()
        .unwrap_or_default()
        .split('"')
        .filter_map(|text| SCRIPTS.get_file(script.path().with_file_name(text)));
    let files: Vec<_> =
        [script].into_iter().chain(named).map(|file| (out.join(file.path()), file.contents())).collect();
    if let Some((path, _)) =
        files.iter().find(|(path, contents)| path.exists() && std::fs::read(path).ok().as_deref() != Some(contents))
    {
        return fault!("{} exists already, and is left as it is", path.display())
            .hint("choose another folder with `--out`")
            .into();
    }
    for (path, contents) in files.iter().filter(|(path, _)| !path.exists()) {
        write_whole(path, |out| out.write_all(contents))?;
    }
    Ok(format!("kirch run {}", files[0].0.display()))
}
