//! Which file a path means, and whether its content is the same.

use crate::base::hash::{Key, key};
use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use xxhash_rust::xxh3::Xxh3Default;

/// Linux gives up after as many.
const MOST_LINKS: usize = 40;
const BLOCK_BYTES: usize = 1 << 16;

/// The absolute path with every symbolic link followed. Unlike `canonicalize`, it need not exist.
pub fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    follow(PathBuf::new(), &std::path::absolute(path)?, &mut 0)
}

fn follow(mut reached: PathBuf, path: &Path, links: &mut usize) -> std::io::Result<PathBuf> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                reached.pop();
            }
            Component::Prefix(_) | Component::RootDir => reached.push(component),
            Component::Normal(name) => match reached.join(name).read_link() {
                Ok(_) if *links == MOST_LINKS => return Err(std::io::Error::other("its symbolic links form a loop")),
                Ok(link) => {
                    *links += 1;
                    reached = follow(reached, &link, links)?;
                }
                Err(_) => reached.push(name),
            },
        }
    }
    Ok(reached)
}

/// What the hard links of one file have in common.
#[derive(PartialEq, Eq, Hash)]
struct Inode {
    device: u64,
    number: u64,
}

#[cfg(unix)]
fn inode(path: &Path) -> Option<Inode> {
    use std::os::unix::fs::MetadataExt;
    let metadata = path.metadata().ok()?;
    Some(Inode { device: metadata.dev(), number: metadata.ino() })
}

#[cfg(not(unix))]
fn inode(_: &Path) -> Option<Inode> {
    None
}

/// Files and folders, by their resolved paths. It knows them under their other names too.
#[derive(Default)]
pub struct FileSet {
    paths: HashSet<PathBuf>,
    by_inode: HashMap<Inode, PathBuf>,
}

impl FileSet {
    pub fn insert(&mut self, resolved: PathBuf) {
        if let Some(inode) = inode(&resolved) {
            self.by_inode.insert(inode, resolved.clone());
        }
        self.paths.insert(resolved);
    }

    /// Whether the path is one of the set, or lies inside one.
    pub fn covers(&self, resolved: &Path) -> bool {
        if resolved.ancestors().any(|path| self.paths.contains(path)) {
            return true;
        }
        let Some(own) = inode(resolved) else { return false };
        // The number of a file that was deleted may have gone to another.
        self.by_inode.get(&own).is_some_and(|known| inode(known) == Some(own))
    }
}

/// A key of a file's bytes, or of the names and bytes of all files in a folder. `None` if it cannot be read.
pub fn content_key(path: &Path) -> Option<Key> {
    if !path.is_dir() {
        return file_key(path);
    }
    let mut whole = key("folder");
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let entry = entry.ok()?;
        if !entry.file_type().is_dir() {
            let name = entry.path().strip_prefix(path).ok()?.to_string_lossy();
            whole = key((whole, name, file_key(entry.path())?));
        }
    }
    Some(whole)
}

fn file_key(path: &Path) -> Option<Key> {
    // Reading a pipe would wait, and would take what is in it.
    if !path.is_file() {
        return None;
    }
    let mut file = std::fs::File::open(path).ok()?;
    let mut hasher = Xxh3Default::new();
    let mut block = vec![0; BLOCK_BYTES];
    loop {
        match file.read(&mut block).ok()? {
            0 => return Some(hasher.digest128()),
            length => hasher.update(&block[..length]),
        }
    }
}
