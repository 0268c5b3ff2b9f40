//! Outputs that are not finished yet.
//!
//! Drafts lie in a hidden folder beside their targets, under the targets' own names. So the file
//! system itself says whether a name is allowed, and whether two names are the same to it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::cleanup::Temporary;

const PREFIX: &str = ".laneway-drafts-";
/// In a hidden folder: a file that its owner keeps locked.
const LOCK: &str = "lock";
/// In a hidden folder: the drafts. It is made once the lock is held.
const DRAFTS: &str = "files";

/// A hidden folder for each folder that has drafts.
#[derive(Default)]
pub struct Drafts(HashMap<PathBuf, HiddenFolder>);

struct HiddenFolder {
    // Windows removes a file only once it is closed, so this is dropped first.
    _lock: File,
    folder: Temporary,
}

impl Drafts {
    /// Creates an empty draft for `target`, and returns its path.
    pub fn create(&mut self, target: &Path) -> io::Result<PathBuf> {
        let (folder, name) =
            (target.parent().zip(target.file_name())).ok_or(io::ErrorKind::IsADirectory)?;
        let hidden = match self.0.entry(folder.into()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(HiddenFolder::create(folder)?),
        };
        let draft = hidden.folder.path().join(DRAFTS).join(name);
        create_like(&draft, target).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => {
                io::Error::other("this file system takes its name for that of another output")
            }
            _ => error,
        })?;
        Ok(draft)
    }

    /// Makes the renames in the drafts' folders last through a power cut.
    pub fn sync_folders(&self) {
        for folder in self.0.keys() {
            // Not every system can sync a folder, and the files are whole either way.
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
    }
}

impl HiddenFolder {
    fn create(parent: &Path) -> io::Result<Self> {
        sweep(parent);
        let made = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent);
        // The user has no use for the hidden name that `tempfile` adds to its errors.
        let folder = Temporary::new(made.map_err(|error| error.kind())?.keep());
        let lock = File::create_new(folder.path().join(LOCK))?;
        // Where there are no locks, no other process can take this one and sweep the folder.
        let _ = lock.lock();
        fs::create_dir(folder.path().join(DRAFTS))?;
        Ok(Self {
            _lock: lock,
            folder,
        })
    }
}

/// Removes the drafts of commands that were killed.
fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let folder = entry.path();
        let is_unlocked = || {
            let lock = File::options().write(true).open(folder.join(LOCK));
            lock.is_ok_and(|lock| lock.try_lock().is_ok())
        };
        if (entry.file_name().as_encoded_bytes()).starts_with(PREFIX.as_bytes())
            && folder.join(DRAFTS).is_dir()
            && is_unlocked()
        {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

/// Creates a file with the permissions and the owner of `model`, if that exists.
pub fn create_like(path: &Path, model: &Path) -> io::Result<()> {
    let file = File::create_new(path)?;
    if let Ok(model) = fs::metadata(model) {
        // Only root can give a file away, and some file systems have no permissions.
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            let _ = fchown(&file, Some(model.uid()), Some(model.gid()))
                .or_else(|_| fchown(&file, None, Some(model.gid())));
        }
        let _ = file.set_permissions(model.permissions());
    }
    Ok(())
}

/// Sets disk space aside for a draft, where the system can.
pub fn reserve(draft: &Path, bytes: u64) -> io::Result<()> {
    let file = File::options().write(true).open(draft)?;
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{FallocateFlags, fallocate};
        use rustix::io::Errno;
        match fallocate(&file, FallocateFlags::empty(), 0, bytes) {
            Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL | Errno::INTR) => {}
            result => return Ok(result?),
        }
    }
    file.set_len(bytes)
}

/// Gives a finished draft its target's name.
pub fn install(draft: &Path, target: &Path) -> io::Result<()> {
    fs::rename(draft, target).or_else(|error| match error.kind() {
        // A file that is mounted, or another user's in a shared folder, can only be written into.
        io::ErrorKind::ResourceBusy
        | io::ErrorKind::CrossesDevices
        | io::ErrorKind::PermissionDenied => {
            let mut file = File::create(target)?;
            io::copy(&mut File::open(draft)?, &mut file)?;
            file.sync_all()
        }
        _ => Err(error),
    })
}
