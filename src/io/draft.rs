//! Output is made under a temporary name beside its target, and takes the target's place only when it is whole.
//!
//! A draft is a folder with a lock file in it. Its process holds the lock, so a draft whose lock is free was left by
//! a kill, and the next process that writes beside it clears it away.

use super::files::{folder_of, unwritable};
use super::identity::resolve;
use crate::base::{Result, fault, interrupt};
use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use tempfile::TempDir;

const PREFIX: &str = ".kirch-draft-";
const LOCK: &str = "lock";
const CONTENT: &str = "content";
/// Holds, under its own name, the folder that the content takes the place of.
const REPLACED: &str = "replaced";

const MOST_ATTEMPTS: usize = 100;
/// Another program may hold a folder's lock for good, so the wait for it ends.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(2);

/// The folders that this process has cleared.
static CLEARED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub struct Draft {
    // Dropped first, since a network file system cannot remove a folder with an open file in it.
    _lock: File,
    folder: TempDir,
    /// With links followed, so that the output goes where they point.
    pub target: PathBuf,
    /// What messages call the target.
    pub name: PathBuf,
}

impl Draft {
    pub fn new(path: &Path) -> Result<Self> {
        Self::new_named(path, path)
    }

    pub fn new_named(path: &Path, name: &Path) -> Result<Self> {
        let attempt = || {
            let target = resolve(path)?;
            let parent = folder_of(&target);
            fs::create_dir_all(parent)?;
            clear_once(parent);
            let (folder, lock) = locked_folder(parent)?;
            Ok(Self { _lock: lock, folder, target, name: name.into() })
        };
        attempt().map_err(unwritable(name))
    }

    /// Where the new file or folder is made.
    pub fn content(&self) -> PathBuf {
        self.folder.path().join(CONTENT)
    }

    pub fn write_file(&self, write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
        let attempt = || {
            let mut out = BufWriter::new(File::create(self.content())?);
            write(&mut out)?;
            out.into_inner()?.sync_all()
        };
        attempt().map_err(unwritable(&self.name))
    }

    pub fn replace_file(self) -> Result<()> {
        let _saving = interrupt::Saving::begin();
        let failed = unwritable(&self.name);
        if let Ok(old) = self.target.metadata() {
            if !old.is_file() {
                return Err(fault!("{} is not a plain file, and is left as it is", self.name.display()));
            }
            require_unprotected(&self.target, &self.name)?;
            fs::set_permissions(self.content(), old.permissions()).map_err(&failed)?;
        }
        fs::rename(self.content(), &self.target).map_err(&failed)
    }

    /// `approve` sees whatever is at the target, and may refuse to lose it.
    pub fn replace_folder(self, approve: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let failed = unwritable(&self.name);
        let _turn = wait_for_turn(folder_of(&self.target));
        let Ok(old) = self.target.metadata() else {
            return fs::rename(self.content(), &self.target).map_err(&failed);
        };
        approve(&self)?;
        let _saving = interrupt::Saving::begin();
        // A folder cannot be renamed over another, so the old one steps aside first.
        let swap = || {
            let aside = self.folder.path().join(REPLACED);
            fs::create_dir(&aside)?;
            fs::set_permissions(self.content(), old.permissions())?;
            fs::rename(&self.target, aside.join(self.target.file_name().unwrap_or_default()))?;
            fs::rename(self.content(), &self.target)
        };
        let outcome = swap().map_err(&failed);
        if outcome.is_err() {
            restore(self.folder.path()).ok();
        }
        outcome
    }
}

/// Renaming asks nothing of a file's own permissions, and root is never refused, so they are looked at here.
pub fn require_unprotected(path: &Path, name: &Path) -> Result<()> {
    let metadata = path.metadata().map_err(unwritable(name))?;
    let is_denied = metadata.is_file()
        && File::options().write(true).open(path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
    if is_denied || !owner_may_write(&metadata.permissions()) {
        return fault!("{} is write-protected, and is left as it is", name.display())
            .hint("choose another name, or make it writable")
            .into();
    }
    Ok(())
}

#[cfg(unix)]
fn owner_may_write(permissions: &fs::Permissions) -> bool {
    const OWNER_WRITES: u32 = 0o200;
    std::os::unix::fs::PermissionsExt::mode(permissions) & OWNER_WRITES != 0
}

#[cfg(not(unix))]
fn owner_may_write(permissions: &fs::Permissions) -> bool {
    !permissions.readonly()
}

/// Keeps shards that replace one folder from seeing it half swapped.
fn wait_for_turn(parent: &Path) -> Option<File> {
    let folder = File::open(parent).ok()?;
    let start = Instant::now();
    while matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < LONGEST_WAIT {
        std::thread::sleep(PAUSE);
    }
    Some(folder)
}

/// Until its lock is taken, a new draft looks abandoned. If another process clears it in that moment, it is made again.
fn locked_folder(parent: &Path) -> std::io::Result<(TempDir, File)> {
    for _ in 0..MOST_ATTEMPTS {
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent).map_err(without_path)?;
        let path = folder.path().join(LOCK);
        let lock = match File::create(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            outcome => outcome?,
        };
        // Where the file system has no locks, no other process can take this one either.
        let is_taken = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        if !is_taken && path.exists() {
            return Ok((folder, lock));
        }
    }
    Err(std::io::Error::other("another program keeps removing its draft"))
}

/// `tempfile` adds the temporary name to its errors, which means nothing to a user.
fn without_path(error: std::io::Error) -> std::io::Error {
    error.kind().into()
}

fn clear_once(parent: &Path) {
    let mut cleared = CLEARED.lock().unwrap_or_else(PoisonError::into_inner);
    if !cleared.insert(parent.into()) {
        return;
    }
    let Ok(entries) = fs::read_dir(parent) else { return };
    for entry in entries.flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX) {
            // One that cannot be removed, such as another user's, does no harm.
            clear_if_abandoned(&entry.path()).ok();
        }
    }
}

fn clear_if_abandoned(draft: &Path) -> std::io::Result<()> {
    let open = |path: &Path| File::options().write(true).open(path);
    let metadata = draft.symlink_metadata()?;
    if metadata.is_file() {
        open(draft)?.try_lock()?;
        return fs::remove_file(draft);
    }
    if !metadata.is_dir() {
        return Ok(());
    }
    if fs::read_dir(draft)?.next().is_none() {
        return fs::remove_dir(draft);
    }
    // The lock file is made first, so a draft that holds anything else but has none is not a live one.
    let lock = draft.join(LOCK);
    let _held = match open(&lock) {
        Ok(file) => {
            file.try_lock()?;
            fs::remove_file(&lock)?;
            Some(file)
        }
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    restore(draft)?;
    fs::remove_dir_all(draft)
}

/// Puts back a folder that stepped aside for one that never came.
fn restore(draft: &Path) -> std::io::Result<()> {
    let Ok(entries) = fs::read_dir(draft.join(REPLACED)) else { return Ok(()) };
    for entry in entries {
        let entry = entry?;
        let target = draft.with_file_name(entry.file_name());
        if target.symlink_metadata().is_err() {
            fs::rename(entry.path(), target)?;
        }
    }
    Ok(())
}
