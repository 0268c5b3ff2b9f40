//! A run that has ended.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use laneway_trace::format::{Chunk, TraceBuilder};
use laneway_trace::{Lane, Report, Trace};

use crate::Error;
use crate::profile::{Recording, Written};

/// Where a run's trace is.
pub(crate) enum Profile {
    /// With the lanes of the run's devices.
    Off(laneway_trace::RunInfo, Vec<Lane>),
    InMemory(Arc<Recording>),
    InFile(Written),
}

impl Profile {
    pub fn trace(&self) -> Result<Trace, Error> {
        match self {
            Self::Off(info, lanes) => {
                let lanes = lanes.iter().map(|&lane| Chunk::Lane(lane));
                Ok(trace_of(lanes.chain([Chunk::Run(info)])))
            }
            Self::InMemory(recording) => Ok(recording.snapshot()),
            Self::InFile(file) => file.read(),
        }
    }
}

fn trace_of<'a>(chunks: impl IntoIterator<Item = Chunk<'a>>) -> Trace {
    let mut builder = TraceBuilder::new();
    chunks.into_iter().for_each(|chunk| builder.push(&chunk));
    builder.push(&Chunk::End);
    builder.finish()
}

/// A run that has ended, its profile, and the `T` that its orchestrator returned.
pub struct Run<T = ()> {
    pub(crate) output: T,
    pub(crate) tasks: u64,
    pub(crate) elapsed: Duration,
    pub(crate) profile: Profile,
    pub(crate) warnings: Vec<String>,
}

impl<T> Run<T> {
    /// What the orchestrator returned.
    pub fn output(&self) -> &T {
        &self.output
    }

    /// The same, by value.
    pub fn into_output(self) -> T {
        self.output
    }

    pub(crate) fn with_output<U>(self, output: U) -> Run<U> {
        Run {
            output,
            tasks: self.tasks,
            elapsed: self.elapsed,
            profile: self.profile,
            warnings: self.warnings,
        }
    }

    /// How many tasks there were, whether or not they ran.
    pub fn task_count(&self) -> u64 {
        self.tasks
    }

    /// The time from the run's start to the end of its last task.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The trace, to analyse, save or export. It has no records if profiling was off.
    ///
    /// # Errors
    /// If it went to a [file](crate::RunOptions::trace_file) that cannot be read back, or that a
    /// later run has replaced.
    pub fn trace(&self) -> Result<Trace, Error> {
        self.profile.trace()
    }

    /// Where the time went, ready to print. If the trace cannot be read back, the report says so.
    pub fn report(&self) -> Report {
        let unread = |error: Error| trace_of([Chunk::Note(&error.to_string())]);
        self.trace().unwrap_or_else(unread).report()
    }

    /// What went wrong with the profile, such as a full disk.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl<T: fmt::Debug> fmt::Debug for Run<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("output", &self.output)
            .field("tasks", &self.tasks)
            .field("elapsed", &self.elapsed)
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}
