//! Keeps a folder for one run at a time.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use super::identity::Identity;
use crate::cleanup::Temporary;

const NAME: &str = ".laneway-lock";

/// The system releases the lock however the process ends.
pub struct FolderLock {
    // The name goes before the lock does, so that whoever locks this file next sees that it is stale.
    _name: Temporary,
    _file: File,
}

impl FolderLock {
    /// `None` if another process holds the lock.
    pub fn acquire(folder: &Path) -> io::Result<Option<Self>> {
        let path = folder.join(NAME);
        loop {
            let file = File::options().append(true).create(true).open(&path)?;
            // A file system without locks can still be used.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Ok(None);
            }
            if Identity::at(&path) == Some(Identity::of(&path, &file.metadata()?)) {
                return Ok(Some(Self {
                    _name: Temporary::new(path),
                    _file: file,
                }));
            }
        }
    }
}
