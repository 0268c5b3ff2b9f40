//! The queue that all threads share: of ready tasks that have a priority, that are spread, or that
//! a thread without a seat has released.

use std::cmp::Reverse;
use std::collections::btree_map::{BTreeMap, OccupiedEntry};

use super::Ready;
use super::tickets::{Dispenser, JobTicket};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicI32, AtomicU64};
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

// In `Ranked::outlook`, negated if the highest priority is negative.
const A_TASK: i32 = 1;
const A_JOB: i32 = 2;
/// Added if it also comes before the dispenser's jobs.
const RAISED: i32 = 4;

/// Among equals, the lower token goes first.
type Rank = (i32, Reverse<u64>);
type Queue = BTreeMap<Rank, Entry>;

#[derive(Default)]
pub(super) struct Ranked {
    /// What comes first, or zero if the queue is empty. It spares most looks the lock.
    outlook: AtomicI32,
    /// The jobs of a task of default priority, which came when nothing else here was urgent.
    dispenser: Dispenser,
    /// That task's token. It may be out of date, which only changes the order among equals.
    dispensed: AtomicU64,
    queue: Mutex<Queue>,
}

impl Ranked {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.outlook.load(Relaxed) == 0 && self.dispenser.is_empty()
    }

    /// Whether a task here comes before those in the workers' own queues.
    #[inline]
    pub fn is_urgent(&self) -> bool {
        self.outlook.load(Relaxed) > 0 || !self.dispenser.is_empty()
    }

    pub fn len(&self) -> usize {
        let queued = (self.outlook.load(Relaxed) != 0).then(|| lock(&self.queue).len());
        queued.unwrap_or(0) + usize::from(!self.dispenser.is_empty())
    }

    #[cold]
    pub fn push(&self, task: Ready, priority: i32, token: u64) {
        self.change(|queue| queue.insert((priority, Reverse(token)), Entry::Task(task)));
    }

    /// Queues a task that has been begun, to be taken as so many `jobs`.
    pub fn push_jobs(&self, task: Ready, jobs: u32, skip: bool, priority: i32, token: u64) {
        let (task, number) = (task.index(), 0);
        let is_next = priority == 0 && self.outlook.load(Relaxed) <= 0;
        if is_next && self.dispenser.fill(task, jobs, skip) {
            return self.dispensed.store(token, Relaxed);
        }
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

    /// Takes the first task, if its priority is at least `lowest`, which is not positive. One that is
    /// to be taken as jobs stays, and gives `Some(None)`.
    #[cold]
    pub fn pop(&self, lowest: i32) -> Option<Option<Ready>> {
        let outlook = self.outlook.load(Relaxed);
        if outlook & !RAISED == A_JOB || outlook < RAISED && !self.dispenser.is_empty() {
            return Some(None);
        }
        if outlook == 0 {
            return None;
        }
        self.change(|queue| {
            let first = self.first(queue, lowest)?;
            let whole = matches!(first.get(), Entry::Task(_)).then(|| first.remove());
            Some(match whole {
                Some(Entry::Task(task)) => Some(task),
                _ => None,
            })
        })
    }

    /// Takes a job of the first task, if it has jobs and its priority is at least `lowest`.
    pub fn pop_job(&self, lowest: i32) -> Option<JobTicket> {
        let outlook = self.outlook.load(Relaxed);
        if outlook < RAISED
            && let Some(ticket) = self.dispenser.take()
        {
            return Some(ticket);
        }
        if outlook == 0 {
            return None;
        }
        self.change(|queue| {
            let mut first = self.first(queue, lowest)?;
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

    /// The first entry, unless its priority is below `lowest`, or below that of the dispenser's jobs.
    fn first<'q>(
        &self,
        queue: &'q mut Queue,
        lowest: i32,
    ) -> Option<OccupiedEntry<'q, Rank, Entry>> {
        let lowest = if self.dispenser.is_empty() { lowest } else { 0 };
        queue.last_entry().filter(|first| first.key().0 >= lowest)
    }

    fn change<R>(&self, change: impl FnOnce(&mut Queue) -> R) -> R {
        let mut queue = lock(&self.queue);
        let result = change(&mut queue);
        let outlook = queue
            .last_key_value()
            .map_or(0, |(&(priority, Reverse(token)), first)| {
                let kind = match first {
                    Entry::Task(_) => A_TASK,
                    Entry::Jobs(..) => A_JOB,
                };
                match priority {
                    ..0 => -kind,
                    0 if token >= self.dispensed.load(Relaxed) => kind,
                    0.. => kind + RAISED,
                }
            });
        self.outlook.store(outlook, Relaxed);
        result
    }
}

#[cfg(all(test, not(laneway_loom)))]
mod tests {
    use super::*;

    /// Queues each task, with its number of jobs and its priority. Lists the jobs as they come out.
    fn order(tasks: &[(u32, u32, i32)]) -> Vec<(u32, u32)> {
        let ranked = Ranked::default();
        for &(task, jobs, priority) in tasks {
            // SAFETY: nothing runs it.
            let ready = unsafe { Ready::new(task) };
            match jobs {
                0 => ranked.push(ready, priority, task.into()),
                _ => ranked.push_jobs(ready, jobs, false, priority, task.into()),
            }
        }
        assert_eq!(ranked.len(), tasks.len());
        let next = || match ranked.pop(i32::MIN)? {
            Some(whole) => Some((whole.index(), 0)),
            None => ranked.pop_job(i32::MIN).map(|job| (job.task, job.number)),
        };
        let order = std::iter::from_fn(next).collect();
        assert!(ranked.is_empty());
        order
    }

    #[test]
    fn jobs_that_take_no_lock_keep_their_place() {
        let tasks = [
            (0, 1, -1),
            (1, 2, 0),
            (2, 1, 0),
            (3, 1, 1),
            (4, 0, 2),
            (5, 0, -2),
        ];
        let expected = [(4, 0), (3, 0), (1, 0), (1, 1), (2, 0), (0, 0), (5, 0)];
        assert_eq!(order(&tasks), expected);
        let newest_first = [(2, 2, 0), (3, 1, 0), (1, 1, 0)];
        assert_eq!(order(&newest_first), [(1, 0), (2, 0), (2, 1), (3, 0)]);
    }

    #[test]
    fn any_number_of_jobs_come_out_once_each() {
        for jobs in [32_767, 32_768, 3 * 65_535] {
            let expected = (0..jobs).map(|job| (0, job));
            assert!(order(&[(0, jobs, 0)]).into_iter().eq(expected), "{jobs}");
        }
    }
}
