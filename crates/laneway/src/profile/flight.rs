//! Keeping only the latest records, and saving them when they matter.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::Recording;
use crate::sync::{Mutex, lock};
use crate::{Error, ErrorKind};

/// Keeps a run's latest records in memory. They are saved to a file when the run fails, when it
/// [stalls](crate::RunOptions::watchdog), and when you call [`save`](Self::save).
///
/// Clones share one recorder, which follows the latest run; of runs that overlap, the first.
///
/// ```
/// # use laneway::{FlightRecorder, RunOptions, Runtime, trace::Trace};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("last.lane");
/// let recorder = FlightRecorder::new(&path, 16 << 20);
/// let runtime = Runtime::new()?.with_options(RunOptions::new().flight_recorder(recorder.clone()));
/// runtime.stream(|s| s.task("serve", (), |()| {}))?;
/// assert!(!path.exists());
///
/// recorder.save()?;
/// assert!(Trace::open(&path).is_ok());
/// # Ok::<(), laneway::Error>(())
/// ```
#[derive(Clone)]
pub struct FlightRecorder {
    pub(super) path: PathBuf,
    pub(super) bytes: usize,
    latest: Arc<Mutex<Option<Arc<Recording>>>>,
}

impl FlightRecorder {
    /// A recorder that keeps the last `bytes` of records, and at least one buffer (32 KiB) for
    /// each core and kind of record. Each save replaces the file at `path`.
    pub fn new(path: impl Into<PathBuf>, bytes: usize) -> Self {
        Self {
            path: path.into(),
            bytes,
            latest: Arc::default(),
        }
    }

    /// Saves what is kept now. It can be called from any thread, during a run or after it.
    ///
    /// # Errors
    /// If no run has started, or the file cannot be written.
    pub fn save(&self) -> Result<(), Error> {
        let latest = lock(&self.latest).clone();
        let no_run = || Error::new(ErrorKind::Io, "the flight recorder has seen no run");
        Ok(latest.ok_or_else(no_run)?.snapshot().save(&self.path)?)
    }

    pub(super) fn follow(&self, recording: &Arc<Recording>) {
        let mut latest = lock(&self.latest);
        if latest
            .as_ref()
            .is_none_or(|run| lock(&run.epilogue).is_over)
        {
            *latest = Some(recording.clone());
        }
    }
}

impl fmt::Debug for FlightRecorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("FlightRecorder");
        fields
            .field("path", &self.path)
            .field("bytes", &self.bytes)
            .finish_non_exhaustive()
    }
}
