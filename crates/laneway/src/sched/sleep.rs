//! Sleeping without missing a wake-up.
//!
//! A sleeper counts itself and then looks for work. A waker publishes work and then looks for
//! sleepers. With `SeqCst` between each one's two steps, at least one sees the other's first. The
//! sleeper holds the lock from counting to waiting, so a waker that saw it cannot notify too soon.
//!
//! The waker takes those whom it wakes off the count and leaves a ticket for each. So only the
//! first of many wakers pays for a system call.

use std::time::Duration;

use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::atomic::{AtomicUsize, fence};
use crate::sync::{Condvar, Mutex, MutexGuard, lock};

#[derive(Default)]
pub(crate) struct Sleep {
    /// Changed only under the lock.
    sleepers: AtomicUsize,
    tickets: Mutex<usize>,
    woken: Condvar,
}

impl Sleep {
    /// Sleeps until woken, unless there is `reason` not to.
    pub fn sleep_unless(&self, reason: impl FnOnce() -> bool) {
        let Some(mut tickets) = self.lie_down_unless(reason) else {
            return;
        };
        while *tickets == 0 {
            tickets = self
                .woken
                .wait(tickets)
                .unwrap_or_else(|poison| poison.into_inner());
        }
        *tickets -= 1;
    }

    /// The same, for at most about `limit`. Returns `false` if it was not woken.
    pub fn doze_unless(&self, limit: Duration, reason: impl FnOnce() -> bool) -> bool {
        let Some(tickets) = self.lie_down_unless(reason) else {
            return true;
        };
        let waited = self.woken.wait_timeout(tickets, limit);
        let (mut tickets, _) = waited.unwrap_or_else(|poison| poison.into_inner());
        let is_woken = *tickets > 0;
        match is_woken {
            true => *tickets -= 1,
            false => _ = self.sleepers.fetch_sub(1, Relaxed),
        }
        is_woken
    }

    fn lie_down_unless(&self, reason: impl FnOnce() -> bool) -> Option<MutexGuard<'_, usize>> {
        let tickets = lock(&self.tickets);
        self.sleepers.fetch_add(1, Relaxed);
        fence(SeqCst);
        if reason() {
            self.sleepers.fetch_sub(1, Relaxed);
            return None;
        }
        Some(tickets)
    }

    /// Wakes up to `count` sleepers, for a reason that was just published.
    #[inline]
    pub fn wake(&self, count: usize) {
        fence(SeqCst);
        self.wake_after_fence(count);
    }

    /// The same, for a caller that has issued the `SeqCst` fence.
    #[inline]
    pub fn wake_after_fence(&self, count: usize) {
        if self.sleepers.load(Relaxed) != 0 {
            self.hand_out_tickets(count);
        }
    }

    /// Ends a doze as its limit would. loom has no clock.
    #[cfg(all(test, laneway_loom))]
    pub fn time_out(&self) {
        self.woken.notify_all();
    }

    #[cold]
    fn hand_out_tickets(&self, count: usize) {
        let mut tickets = lock(&self.tickets);
        let count = count.min(self.sleepers.load(Relaxed));
        self.sleepers.fetch_sub(count, Relaxed);
        *tickets += count;
        drop(tickets);
        (0..count).for_each(|_| self.woken.notify_one());
    }
}
