//! What the watchdog reports.

use std::fmt;
use std::time::Duration;

use crate::error::TaskName;

/// The kernels that have run for longer than the watchdog allows.
/// Its `Display` is a report for people.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stall {
    /// One entry per stalled core, and for some of the tasks that wait for outside events.
    pub tasks: Vec<StalledTask>,
}

/// A kernel that has run for too long.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StalledTask {
    /// The task.
    pub task: TaskName,
    /// Its core's id in the trace, or `None` if it is waiting for an outside event.
    pub core: Option<u32>,
    /// It has run, or waited, for at least this long.
    pub running_for: Duration,
    /// How many tasks wait for it, directly or not.
    pub waiting: usize,
    /// The nearest few of them.
    pub nearest_waiting: Vec<TaskName>,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the run may be stalled")?;
        self.tasks
            .iter()
            .try_for_each(|task| write!(f, "\n  {task}"))
    }
}

impl fmt::Display for StalledTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (task, time) = (&self.task, self.running_for);
        match self.core {
            Some(core) => write!(f, "{task} has run for {time:.1?} on core {core}; ")?,
            None => write!(f, "{task} has waited {time:.1?} for an outside event; ")?,
        }
        match self.waiting {
            0 => return f.write_str("nothing waits for it"),
            1 => f.write_str("1 task waits for it")?,
            tasks => write!(f, "{tasks} tasks wait for it")?,
        }
        for (index, task) in self.nearest_waiting.iter().enumerate() {
            write!(f, "{} {task}", if index == 0 { ":" } else { "," })?;
        }
        match self.waiting > self.nearest_waiting.len() {
            true => f.write_str(", ..."),
            false => Ok(()),
        }
    }
}
