//! Keeping only the latest records, and saving them when they matter.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use super::profile::{Reader, snapshot};
use crate::sys::sync::atomic::Ordering::Acquire;
use crate::sys::sync::{Mutex, lock};

/// A flight recorder. Clones share one, which follows the latest run; of runs that overlap, the
/// first.
#[derive(Clone)]
pub struct Flight {
    pub(super) path: Arc<Path>,
    pub(super) bytes: usize,
    latest: Arc<Mutex<Option<Reader>>>,
}

impl Flight {
    /// A recorder that keeps the last `bytes` of records, and at least one buffer (32 KiB) for each
    /// core and kind of record. Each save replaces the file at `path`.
    pub fn new(path: PathBuf, bytes: usize) -> Self {
        Self {
            path: path.into(),
            bytes,
            latest: Arc::default(),
        }
    }

    /// Where a save goes.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Saves what is kept now. Any thread may call it, during a run or after it.
    ///
    /// # Errors
    /// If no run has started, or the file cannot be written.
    pub fn save(&self) -> io::Result<()> {
        let latest = lock(&self.latest).clone();
        let no_run = || io::Error::other("the flight recorder has seen no run");
        let trace = snapshot(&latest.ok_or_else(no_run)?.0);
        trace.save(&self.path).map_err(io::Error::other)
    }

    #[inline]
    pub(super) fn follow(&self, run: Reader) {
        let mut latest = lock(&self.latest);
        let is_free = (latest.as_ref()).is_none_or(|latest| latest.0.is_over.load(Acquire));
        let unwanted = is_free.then(|| latest.replace(run));
        // Freeing a long run's records takes a while.
        drop(latest);
        drop(unwanted);
    }
}

impl fmt::Debug for Flight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Flight")
            .field("path", &self.path)
            .field("bytes", &self.bytes)
            .finish_non_exhaustive()
    }
}
