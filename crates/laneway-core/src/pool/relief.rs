//! A thread for a run whose caller takes no jobs, when no other thread comes to it.
//!
//! They may all be stuck in unrelated tasks, on a lock that this caller holds. Another spare would
//! only get stuck there too, so this thread takes nothing but the run's jobs.

use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Instant;

use super::group::Filter;
use super::job::Job;
use super::registry::Registry;
use super::wait::{TICK, Waiter};
use super::worker::Worker;
use crate::sys::sync::{abort_on_panic, lock};

/// At most one such thread at a time. It does not borrow the run, which may end first.
#[derive(Default)]
pub struct Relief(Weak<()>);

/// Lasts until there has been no job for a few ticks.
struct Shift<'a> {
    registry: &'a Registry,
    last_job: Instant,
}

impl Waiter for Shift<'_> {
    fn is_done(&mut self, _: bool) -> bool {
        self.last_job.elapsed() > 4 * TICK || self.registry.is_closing.load(Acquire)
    }

    unsafe fn execute(&mut self, job: Job, worker: &Worker<'_>) {
        // SAFETY: the caller's promise.
        unsafe { worker.execute(job) };
        self.last_job = Instant::now();
    }
}

impl Relief {
    /// Starts a thread for the jobs that pass `filter`, if it can and the last one has ended.
    #[cold]
    pub fn send(&mut self, registry: &Arc<Registry>, filter: Filter) {
        if self.0.strong_count() > 0 {
            return;
        }
        let (on_duty, shared) = (Arc::new(()), registry.clone());
        self.0 = Arc::downgrade(&on_duty);
        let started = thread::Builder::new()
            .name("laneway-relief".into())
            .spawn(move || {
                let (_on_duty, registry, last_job) = (on_duty, &*shared, Instant::now());
                let shift = &mut Shift { registry, last_job };
                abort_on_panic(|| Worker::enter(registry, |worker| worker.wait(filter, shift)));
            });
        let mut threads = lock(&registry.threads);
        threads.retain(|thread| !thread.is_finished());
        threads.extend(started);
    }
}
