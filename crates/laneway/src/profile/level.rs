//! How much is recorded.

use std::str::FromStr;

use crate::{Error, ErrorKind};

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
    /// 4: the orchestrator's phases and the occupancy of its rings.
    Orchestrator,
}

impl TryFrom<u8> for Level {
    type Error = Error;

    fn try_from(number: u8) -> Result<Self, Error> {
        use Level::*;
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

fn no_such_level(level: impl std::fmt::Display) -> Error {
    let message = format!("there is no profiling level {level}; they go from 0 to 4");
    Error::new(ErrorKind::Limit, message)
}

impl From<Level> for u8 {
    fn from(level: Level) -> Self {
        level as u8
    }
}
