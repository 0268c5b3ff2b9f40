//! What the queues hold.

use super::group::{Filter, Group};

/// The sole right to do one piece of work. It is untyped, so that one queue serves all.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// Leads to a [`Header`](super::Header), which knows how to execute the job.
    pub target: *const (),
    /// Which of the target's tasks the job is for.
    pub index: usize,
    /// Which piece of that task it is, or [`FORK`](Self::FORK).
    pub part: u32,
    /// Decides which waiters may take the job.
    pub group: Group,
}

// SAFETY: whoever makes a job promises that any worker of the pool may execute it.
unsafe impl Send for Job {}

impl Job {
    /// The `part` of the second half of a `join`.
    pub const FORK: u32 = u32::MAX;

    /// Whether a thread with that `filter` may take the job. A `join` may take its own fork.
    #[inline]
    pub fn passes(&self, filter: Filter) -> bool {
        filter.accepts(self.group) || filter.is_owned_by(self.target)
    }
}
