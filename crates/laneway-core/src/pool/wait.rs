//! Waiting inside the pool.
//!
//! A waiter may hold a lock, so it runs only jobs that what it waits for needs: any other might
//! want that lock, or take long. With no such job it blocks, and a spare thread takes its place.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ptr;
use std::time::{Duration, Instant};

use super::group::Filter;
use super::job::Job;
use super::search::Wanted;
use super::sleep::Help;
use super::worker::Worker;
use crate::sys::{Backoff, clock};

/// How often a blocked waiter looks around. That finds what wakes nobody: a cancellation from a
/// signal handler, and jobs that are left because all other threads are stuck.
pub const TICK: Duration = Duration::from_millis(10);

/// What a thread waits for. No method may unwind.
pub trait Waiter {
    /// Whether the wait is over, after which it is not asked again. If the worker `will_sleep`
    /// otherwise, whoever ends the wait later must [unpark](super::Registry::unpark) the worker.
    fn is_done(&mut self, will_sleep: bool) -> bool;

    /// Whether to take no jobs, and have a spare thread put those that pass the filter first.
    fn delegates(&self) -> bool {
        false
    }

    /// Whether to ask [`needs`](Self::needs) about each job.
    fn is_selective(&self) -> bool {
        false
    }

    /// Whether the wait needs a job that has passed the filter. The job cannot be done meanwhile.
    fn needs(&mut self, _job: &Job) -> bool {
        true
    }

    /// Does a job.
    ///
    /// # Safety
    /// The caller owns the job.
    unsafe fn execute(&mut self, job: Job, worker: &Worker<'_>) {
        // SAFETY: the caller's promise.
        unsafe { worker.execute(job) }
    }

    /// Does whatever else the waiting thread is responsible for. Returns whether anything happened.
    fn poll(&mut self) -> bool {
        false
    }

    /// The thread is about to sleep. Returns for how long it may, which is at most a [`TICK`].
    fn before_sleep(&mut self) -> Duration {
        TICK
    }
}

impl<F: FnMut() -> bool> Waiter for F {
    #[inline]
    fn is_done(&mut self, _: bool) -> bool {
        self()
    }
}

impl Worker<'_> {
    /// Waits, and meanwhile sees to the jobs that pass `filter`.
    #[inline]
    pub fn wait(&self, filter: Filter, waiter: &mut impl Waiter) {
        let outer = self.scope.replace(filter);
        self.with_stack(|| {
            let mut backoff = Backoff::default();
            while !waiter.is_done(false) {
                let has_news = waiter.poll();
                let job = match self.find_for(filter, waiter) {
                    Some(job) => Some(job),
                    None if has_news => None,
                    // Jobs that this thread may not take should not wait for it to stop spinning.
                    None if backoff.snooze()
                        && !(backoff.is_yielding() && self.registry.has_jobs()) =>
                    {
                        continue;
                    }
                    None => match self.block(filter, waiter) {
                        Continue(job) => job,
                        Break(()) => return,
                    },
                };
                backoff.reset();
                // SAFETY: the job has just been taken from a queue.
                job.inspect(|&job| unsafe { waiter.execute(job, self) });
            }
        });
        self.scope.set(outer);
    }

    /// Lets the spare thread that has stood in for this one end its job, so that no more kernels run
    /// at once than there are workers. `is_patient` is told how long that has taken so far.
    pub fn wait_for_spare(&self, is_patient: impl Fn(Duration) -> bool) {
        let (start, mut backoff) = (Instant::now(), Backoff::default());
        while self.registry.sleep.has_surplus() && is_patient(start.elapsed()) {
            if !backoff.snooze() {
                self.shared.parker.park(Some(TICK.min(start.elapsed() / 8)));
            }
        }
    }

    #[inline]
    fn find_for(&self, filter: Filter, waiter: &mut impl Waiter) -> Option<Job> {
        if waiter.delegates() {
            return None;
        }
        let is_selective = waiter.is_selective();
        let mut needs = |job: &Job| waiter.needs(job);
        self.find(&mut Wanted {
            filter,
            needs: is_selective.then_some(&mut needs),
        })
    }

    /// Sleeps until the wait is over, or until it is time to look again, perhaps with a job.
    #[inline(never)]
    fn block(&self, filter: Filter, waiter: &mut impl Waiter) -> ControlFlow<(), Option<Job>> {
        let help = match waiter.delegates() {
            true => Help::Delegates(filter),
            false => Help::Takes(filter),
        };
        if waiter.delegates() {
            // The spare sees only the top of the deque.
            while let Some(job) = self.shared.deque.steal(|job| !job.passes(filter)) {
                self.registry.inject(self.index, job, 0);
            }
        }
        // The thread leaves its place in every pool that it is in.
        let elsewhere = || self.places().filter(|place| !ptr::eq(*place, self));
        self.registry
            .sleep
            .block(self.index, self.shared.role, help);
        for place in elsewhere() {
            (place.registry.sleep).block(place.index, place.shared.role, Help::Nothing);
        }
        self.local.search.pace.resume();
        let next = loop {
            let limit = waiter.before_sleep();
            let needs_waking = self.registry.sleep.needs_waking();
            if waiter.is_done(true) {
                break Break(());
            }
            if let job @ Some(_) = self.find_for(filter, waiter) {
                break Continue(job);
            }
            if needs_waking && self.registry.has_jobs() {
                self.registry.wake(None);
            }
            elsewhere().for_each(|place| place.registry.notify_if_work());
            let asleep = clock::now();
            let is_woken = self.shared.parker.park(Some(limit));
            self.local.search.slept.set(Some((asleep, clock::now())));
            if is_woken || waiter.poll() {
                break Continue(None);
            }
            if limit == TICK && !waiter.delegates() {
                self.uncover(filter);
            }
        };
        self.registry.sleep.unblock(self.index);
        elsewhere().for_each(|place| place.registry.sleep.unblock(place.index));
        // The thread may have been woken for a job that it will not take, or for one of many.
        if !waiter.delegates() && self.registry.sleep.needs_waking() && self.registry.has_jobs() {
            self.registry.wake(None);
        }
        next
    }
}
