//! The queue that all threads share: of ready tasks that have a priority, that are spread, or that
//! a thread without a seat has released.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Ready;
use crate::sync::atomic::AtomicI32;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Mutex, lock};

enum Entry {
    Task(Ready),
    /// The next job of a task, and how many it has.
    Jobs(JobTicket, u32),
}

impl Entry {
    fn of(ticket: JobTicket) -> Self {
        let end = ticket.number + 1;
        Self::Jobs(ticket, end)
    }
}

/// The right to one job of a task that has a [`Work`](crate::work::Work).
pub(super) struct JobTicket {
    pub task: u32,
    /// For a future, which has one job, the polls so far.
    pub number: u32,
    /// Whether something that the task depends on was spoiled.
    pub skip: bool,
}

// In `Ranked::outlook`, negated if the highest priority is negative.
const A_TASK: i32 = 1;
const A_JOB: i32 = 2;

/// Among equals, the lower token goes first.
type Queue = BTreeMap<(i32, Reverse<u64>), Entry>;

#[derive(Default)]
pub(super) struct Ranked {
    /// What comes first, or zero if the queue is empty. It spares most looks the lock.
    outlook: AtomicI32,
    queue: Mutex<Queue>,
}

impl Ranked {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.outlook.load(Relaxed) == 0
    }

    /// Whether a task here comes before those in the workers' own queues.
    #[inline]
    pub fn is_urgent(&self) -> bool {
        self.outlook.load(Relaxed) > 0
    }

    pub fn len(&self) -> usize {
        if self.is_empty() {
            0
        } else {
            lock(&self.queue).len()
        }
    }

    #[cold]
    pub fn push(&self, task: Ready, priority: i32, token: u64) {
        self.change(|queue| queue.insert((priority, Reverse(token)), Entry::Task(task)));
    }

    /// Queues a task that has been begun, to be taken as so many `jobs`.
    pub fn push_jobs(&self, task: Ready, jobs: u32, skip: bool, priority: i32, token: u64) {
        let (task, number) = (task.index(), 0);
        let entry = Entry::Jobs(JobTicket { task, number, skip }, jobs);
        self.change(|queue| queue.insert((priority, Reverse(token)), entry));
    }

    /// Puts back a job that was its task's only one.
    pub fn push_job(&self, ticket: JobTicket, priority: i32, token: u64) {
        let entry = Entry::of(ticket);
        self.change(|queue| queue.insert((priority, Reverse(token)), entry));
    }

    /// The same, behind everything else. No task has this priority.
    pub fn push_job_last(&self, ticket: JobTicket) {
        self.change(|queue| {
            let last = queue.first_key_value().filter(|(key, _)| key.0 == i32::MIN);
            let place = last.map_or(0, |((_, Reverse(place)), _)| place + 1);
            queue.insert((i32::MIN, Reverse(place)), Entry::of(ticket))
        });
    }

    /// Takes the first task, if its priority is at least `lowest`. One that is to be taken as jobs
    /// stays, and gives `Some(None)`.
    #[cold]
    pub fn pop(&self, lowest: i32) -> Option<Option<Ready>> {
        if self.outlook.load(Relaxed) == A_JOB {
            return Some(None);
        }
        self.change(|queue| {
            let first = queue.last_entry().filter(|first| first.key().0 >= lowest)?;
            let whole = matches!(first.get(), Entry::Task(_)).then(|| first.remove());
            Some(match whole {
                Some(Entry::Task(task)) => Some(task),
                _ => None,
            })
        })
    }

    /// Takes a job of the first task, if it has jobs and its priority is at least `lowest`.
    pub fn pop_job(&self, lowest: i32) -> Option<JobTicket> {
        if self.is_empty() {
            return None;
        }
        self.change(|queue| {
            let mut first = queue.last_entry().filter(|first| first.key().0 >= lowest)?;
            let Entry::Jobs(next, jobs) = first.get_mut() else {
                return None;
            };
            let ticket = JobTicket { ..*next };
            next.number += 1;
            if next.number == *jobs {
                first.remove();
            }
            Some(ticket)
        })
    }

    fn change<R>(&self, change: impl FnOnce(&mut Queue) -> R) -> R {
        let mut queue = lock(&self.queue);
        let result = change(&mut queue);
        let outlook = queue.last_key_value().map_or(0, |((priority, _), first)| {
            let kind = match first {
                Entry::Task(_) => A_TASK,
                Entry::Jobs(..) => A_JOB,
            };
            if *priority < 0 { -kind } else { kind }
        });
        self.outlook.store(outlook, Relaxed);
        result
    }
}
