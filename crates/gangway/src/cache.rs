//! The user's cache: folders named by a hash of all that they were made from, so a file never changes once it exists.

use crate::scratch::Scratch;
use anyhow::{Context, Result, bail};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Changes whenever the same inputs would fill a folder differently.
const LAYOUT_VERSION: u32 = 2;
/// Lists the files of a folder, so that one that has been deleted is noticed.
const CONTENTS: &str = ".contents";

pub fn hash(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Stands for a file's contents in a key.
pub fn identity(path: &Path) -> impl Hash {
    (path, fs::metadata(path).ok().map(|metadata| (metadata.len(), metadata.mtime())))
}

/// Gangway's part of an XDG base directory.
pub fn user_directory(variable: &str, default: &str) -> Option<PathBuf> {
    let base = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(base.or_else(|| Some(std::env::home_dir()?.join(default)))?.join("gangway"))
}

pub fn root() -> Result<PathBuf> {
    own_directory("XDG_CACHE_HOME", ".cache")
}

fn own_directory(variable: &str, default: &str) -> Result<PathBuf> {
    if let Some(root) = user_directory(variable, default).filter(|root| fs::create_dir_all(root).is_ok()) {
        return Ok(root);
    }
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    let root = std::env::temp_dir().join(format!("gangway-{user}"));
    let _ = fs::DirBuilder::new().mode(0o700).create(&root);
    // Anyone may have made a folder of this name first.
    if !fs::symlink_metadata(&root)
        .is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0)
    {
        bail!("there is nowhere to keep Gangway's files: set {variable} to a folder of your own");
    }
    Ok(root)
}

/// The folder for `key`, made by `fill` if any of it is not there. Each file appears whole or not at all.
pub fn folder(kind: &str, key: impl Hash, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    folder_in(&root()?, kind, key, fill)
}

/// The folder that [`folder`] has made for `key`, if it is all there.
pub fn existing_folder(kind: &str, key: impl Hash) -> Result<Option<PathBuf>> {
    Ok(Some(place(&root()?, kind, key)).filter(|folder| is_whole(folder)))
}

/// As [`folder`], for what built programs load, which must outlive the cache.
pub fn lasting_folder(kind: &str, key: impl Hash, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    folder_in(&own_directory("XDG_DATA_HOME", ".local/share")?, kind, key, fill)
}

fn folder_in(root: &Path, kind: &str, key: impl Hash, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = place(root, kind, key);
    if is_whole(&folder) {
        return Ok(folder);
    }
    // The lock only spares `make -j` from doing the work many times, so a file system without locks does no harm.
    let _lock = fs::File::create(root.join(format!("{kind}.lock"))).inspect(|file| drop(file.lock()));
    if !is_whole(&folder) {
        let draft = Scratch::within(root)?;
        fill(draft.path())?;
        publish(draft.path(), &folder).with_context(|| format!("cannot fill {}", folder.display()))?;
    }
    Ok(folder)
}

/// Where in `root` the folder for `key` is, or will be.
pub fn place(root: &Path, kind: &str, key: impl Hash) -> PathBuf {
    root.join(format!("{kind}-{}", hash((LAYOUT_VERSION, key))))
}

fn is_whole(folder: &Path) -> bool {
    fs::read_to_string(folder.join(CONTENTS)).is_ok_and(|names| names.lines().all(|name| folder.join(name).exists()))
}

/// Moves the files one by one, since other compiles may be using what is left of the folder. The list goes last.
fn publish(draft: &Path, folder: &Path) -> Result<()> {
    let (mut names, mut pending) = (String::new(), vec![PathBuf::new()]);
    while let Some(directory) = pending.pop() {
        fs::create_dir_all(folder.join(&directory))?;
        for entry in fs::read_dir(draft.join(&directory))?.collect::<Result<Vec<_>, _>>()? {
            let name = directory.join(entry.file_name());
            if entry.file_type()?.is_dir() {
                pending.push(name);
            } else {
                fs::rename(entry.path(), folder.join(&name))?;
                names += &format!("{}\n", name.display());
            }
        }
    }
    fs::write(draft.join(CONTENTS), names)?;
    Ok(fs::rename(draft.join(CONTENTS), folder.join(CONTENTS))?)
}
