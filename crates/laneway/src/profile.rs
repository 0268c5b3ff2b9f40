//! How much is recorded, and keeping only the latest records.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use laneway_core::error::ErrorKind;
use laneway_core::record::{self, Flight};

use crate::outcome::Error;

/// How much the profiler records. Each level adds to the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Level {
    /// 0: nothing.
    #[default]
    Off,
    /// 1: when each kernel started and ended.
    Kernels,
    /// 2: when the scheduler dispatched each task, and when it had finished with it.
    Dispatch,
    /// 3: the scheduler's phases and queue depths.
    Scheduler,
    /// 4: the orchestrator's phases and the occupancy of its window.
    Orchestrator,
}

impl Level {
    pub(crate) fn for_recorder(self) -> Option<record::Level> {
        record::Level::from_number(self.into())
    }
}

impl TryFrom<u8> for Level {
    type Error = Error;

    fn try_from(number: u8) -> Result<Self, Error> {
        use Level::{Dispatch, Kernels, Off, Orchestrator, Scheduler};
        let level = [Off, Kernels, Dispatch, Scheduler, Orchestrator].get(usize::from(number));
        level.copied().ok_or_else(|| no_such_level(number))
    }
}

/// Parses the level's number.
impl FromStr for Level {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = text.parse::<u8>();
        number
            .map_err(|_| no_such_level(format_args!("{text:?}")))?
            .try_into()
    }
}

fn no_such_level(level: impl fmt::Display) -> Error {
    let message = format!("there is no profiling level {level}; they go from 0 to 4");
    Error::new(ErrorKind::Limit, message)
}

impl From<Level> for u8 {
    fn from(level: Level) -> Self {
        level as u8
    }
}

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
#[derive(Clone, Debug)]
pub struct FlightRecorder(pub(crate) Flight);

impl FlightRecorder {
    /// A recorder that keeps the last `bytes` of records, and at least one buffer (32 KiB) for
    /// each core and kind of record. Each save replaces the file at `path`.
    pub fn new(path: impl Into<PathBuf>, bytes: usize) -> Self {
        Self(Flight::new(path.into(), bytes))
    }

    /// Saves what is kept now. It can be called from any thread, during a run or after it.
    ///
    /// # Errors
    /// If no run has started, or the file cannot be written.
    pub fn save(&self) -> Result<(), Error> {
        Ok(self.0.save()?)
    }
}
