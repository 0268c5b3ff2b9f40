//! Tasks that wait for an outside event, and the wakers that bring them back.
//!
//! A waker may outlive its run, and be called from any thread. It reaches the run only under the
//! lock and only for a task that is parked, which keeps the run going. The run takes the lock once
//! more before it ends, so no waker is still on its way out.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use super::tickets::JobTicket;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Mutex, lock};

/// A run, as wakers see it.
pub(super) trait Resume: Sync {
    fn resume(&self, ticket: JobTicket);
}

struct Parked {
    ticket: JobTicket,
    since: Instant,
    /// Not really `'static`: see above.
    run: *const (dyn Resume + 'static),
}

// SAFETY: a `Resume` is `Sync`.
unsafe impl Send for Parked {}

#[derive(Default)]
struct Waits {
    /// By token, and whether each has been woken since its poll began.
    polling: HashMap<u64, bool>,
    parked: HashMap<u64, Parked>,
}

#[derive(Default)]
pub(super) struct Outside {
    waits: Mutex<Waits>,
    has_parked: AtomicBool,
}

struct Alarm {
    outside: Arc<Outside>,
    token: u64,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.outside.change(|waits| {
            if let Some(is_woken) = waits.polling.get_mut(&self.token) {
                *is_woken = true;
            } else if let Some(Parked { ticket, run, .. }) = waits.parked.remove(&self.token) {
                // SAFETY: the run had a parked task, and cannot end while we hold the lock.
                unsafe { &*run }.resume(ticket);
            }
        });
    }
}

impl Outside {
    /// The waker for a poll, after which the task must [finish](Self::finish) or [park](Self::park).
    pub fn begin_poll(self: &Arc<Self>, token: u64) -> Waker {
        self.change(|waits| waits.polling.insert(token, false));
        let outside = self.clone();
        Arc::new(Alarm { outside, token }).into()
    }

    pub fn finish(&self, token: u64) {
        self.change(|waits| waits.polling.remove(&token));
    }

    /// Keeps the ticket until the task is woken, or returns it if it has been already.
    ///
    /// # Safety
    /// `run` stays where it is until the task has ended and it has [closed](Self::close) this.
    pub unsafe fn park(
        &self,
        token: u64,
        ticket: JobTicket,
        run: &dyn Resume,
    ) -> Option<JobTicket> {
        // SAFETY: only the lifetime changes.
        let run =
            unsafe { std::mem::transmute::<*const (dyn Resume + '_), *const dyn Resume>(run) };
        self.change(|waits| {
            if waits.polling.remove(&token) == Some(true) {
                return Some(ticket);
            }
            let since = Instant::now();
            waits.parked.insert(token, Parked { ticket, since, run });
            None
        })
    }

    #[inline]
    pub fn has_parked(&self) -> bool {
        self.has_parked.load(Relaxed)
    }

    /// Stops waiting for every event.
    pub fn take_parked(&self) -> Vec<JobTicket> {
        self.change(|waits| waits.parked.drain().map(|(_, task)| task.ticket).collect())
    }

    /// Shows each parked task and how long it has been. None of them can end meanwhile.
    pub fn survey(&self, mut see: impl FnMut(u32, Duration)) {
        for Parked { ticket, since, .. } in lock(&self.waits).parked.values() {
            see(ticket.task, since.elapsed());
        }
    }

    /// For a run whose tasks have all ended.
    pub fn close(&self) {
        drop(lock(&self.waits));
    }

    fn change<R>(&self, change: impl FnOnce(&mut Waits) -> R) -> R {
        let mut waits = lock(&self.waits);
        let result = change(&mut waits);
        self.has_parked.store(!waits.parked.is_empty(), Relaxed);
        result
    }
}
