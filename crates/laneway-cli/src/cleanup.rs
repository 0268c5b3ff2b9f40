//! Temporary files and folders, which are removed even when a signal ends the process.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn paths() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A path that is removed when this is dropped, or by [`remove_all_then`].
pub struct Temporary(PathBuf);

impl Temporary {
    pub fn new(path: PathBuf) -> Self {
        paths().insert(path.clone());
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut paths = paths();
        remove(&self.0);
        paths.remove(&self.0);
    }
}

/// Runs `work` to its end before any signal can end the process.
///
/// `work` must not create or drop a [`Temporary`].
pub fn without_interruption<T>(work: impl FnOnce() -> T) -> T {
    let _paths = paths();
    work()
}

/// Removes every temporary path, and lets no thread make another until `exit` has returned.
pub fn remove_all_then(exit: impl FnOnce()) {
    let paths = paths();
    paths.iter().for_each(|path| remove(path));
    exit();
}

#[allow(clippy::disallowed_methods, reason = "only `files` makes temporaries")]
fn remove(path: &Path) {
    // What cannot be removed now is swept up by the next command that writes to its folder.
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}
