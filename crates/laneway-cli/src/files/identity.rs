//! Which file a path leads to, however it is spelled.

use std::fs::{self, Metadata};
use std::io;
use std::path::{self, Component, Path, PathBuf};

/// Linux's limit.
const MAX_LINKS: usize = 40;

/// What all the names of one existing file share.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity(#[cfg(unix)] (u64, u64), #[cfg(not(unix))] PathBuf);

#[cfg(unix)]
impl Identity {
    pub fn of(_: &Path, metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self((metadata.dev(), metadata.ino()))
    }

    pub fn of_stdout() -> Option<Self> {
        use std::os::fd::AsFd;
        let stdout = fs::File::from(io::stdout().as_fd().try_clone_to_owned().ok()?);
        Some(Self::of(Path::new("-"), &stdout.metadata().ok()?))
    }
}

/// Hard links count as different files here. That loses nothing, as an output replaces only one name.
#[cfg(not(unix))]
impl Identity {
    pub fn of(path: &Path, _: &Metadata) -> Self {
        Self(path.canonicalize().unwrap_or_else(|_| path.into()))
    }

    pub fn of_stdout() -> Option<Self> {
        None
    }
}

impl Identity {
    pub fn at(path: &Path) -> Option<Self> {
        Some(Self::of(path, &fs::metadata(path).ok()?))
    }
}

/// The path that a write to `path` reaches once its folders exist: absolute, and free of `..` and
/// of symbolic links, but for one that [stands for a descriptor](is_descriptor).
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else {
            return Ok(resolve_folder(&path));
        };
        let folder = resolve_folder(folder);
        path = folder.join(name);
        match fs::read_link(&path) {
            Ok(target) if !is_descriptor(&path) => path = folder.join(target),
            _ => return Ok(path),
        }
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// Whether a resolved path names an open file, as `/dev/fd/3` does.
pub fn is_descriptor(path: &Path) -> bool {
    path.parent().is_some_and(|folder| {
        folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd")
    })
}

fn resolve_folder(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| {
        let mut resolved = PathBuf::new();
        for component in folder.components() {
            if component == Component::ParentDir {
                resolved.pop();
            } else {
                resolved.push(component);
                resolved = resolved.canonicalize().unwrap_or(resolved);
            }
        }
        resolved
    })
}
