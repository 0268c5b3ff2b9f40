//! The rights to a task's jobs, and a dispenser of them that takes no lock.
//!
//! Every idle worker goes for a loop at the same moment. Through a lock and a tree, each would pull
//! several cache lines from the others in turn. Here the jobs are in the word that they all watch.

use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The right to one job of a task that has a [`Work`](crate::work::Work).
pub(super) struct JobTicket {
    pub task: u32,
    /// For a future, which has one job, the polls so far.
    pub number: u32,
    /// Whether something that the task depends on was spoiled.
    pub skip: bool,
}

// Above the task's 32 bits lie the next job's number, the count of jobs left, and `skip`.
const NUMBER: u32 = 32;
const LEFT: u32 = 47;
const SKIP: u32 = 62;
const MOST_JOBS: u32 = (1 << (LEFT - NUMBER)) - 1;

/// The jobs of one task, or zero. The word says all there is to say, so if it comes back for another
/// task, a ticket that is taken by comparing it is still the right one.
#[derive(Default)]
pub(super) struct Dispenser(AtomicU64);

impl Dispenser {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.load(Relaxed) == 0
    }

    /// Takes over a task's `jobs`, unless it holds another's or they are too many.
    pub fn fill(&self, task: u32, jobs: u32, skip: bool) -> bool {
        let word = u64::from(task) | u64::from(jobs) << LEFT | u64::from(skip) << SKIP;
        (1..=MOST_JOBS).contains(&jobs)
            && self.0.compare_exchange(0, word, Release, Relaxed).is_ok()
    }

    pub fn take(&self) -> Option<JobTicket> {
        let field = |word: u64, shift: u32| (word >> shift) as u32 & MOST_JOBS;
        let rest = |word| match field(word, LEFT) {
            0 => None,
            1 => Some(0),
            _ => Some(word + (1 << NUMBER) - (1 << LEFT)),
        };
        let word = self.0.fetch_update(Acquire, Relaxed, rest).ok()?;
        Some(JobTicket {
            task: word as u32,
            number: field(word, NUMBER),
            skip: word >> SKIP != 0,
        })
    }
}
