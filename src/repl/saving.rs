//! `:save`, which replaces only what it wrote itself.

use crate::base::hash::key_of_bytes;
use crate::base::{Result, fault, limits};
use crate::io::files::{folder_of, read_text, unwritable, write_whole};
use crate::io::identity::resolve;
use crate::session::Session;
use std::path::Path;

const MARK: &str = "# Saved from the REPL.\n";

fn with_head(script: &str) -> String {
    let checksum = key_of_bytes(script.as_bytes()) as u32;
    format!("{MARK}# `:save` replaces this file only while it has the checksum {checksum:08x}.\n{script}")
}

fn is_unedited(text: &str) -> bool {
    let head_and_script = text.strip_prefix(MARK).and_then(|rest| rest.split_once('\n'));
    head_and_script.is_some_and(|(_, script)| with_head(script) == text)
}

pub fn save(session: &Session, path: &Path) -> Result<()> {
    let refusal = |cause: &str| fault!("{} {cause}, and is left as it is", path.display()).hint("choose another name");
    let resolved = resolve(path).map_err(unwritable(path))?;
    if resolved.is_file() {
        let old = read_text(&resolved, limits::SCRIPT_BYTES).unwrap_or_default();
        if !old.starts_with(MARK) {
            return Err(refusal("was not saved from the REPL"));
        }
        if !is_unedited(&old) {
            return Err(refusal("has changed since it was saved"));
        }
    }
    if session.is_input(&resolved) {
        return Err(refusal("is an input of this session"));
    }
    let script = with_head(&session.transcript_in(folder_of(path)));
    write_whole(path, |out| out.write_all(script.as_bytes()))
}
