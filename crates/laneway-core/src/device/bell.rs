//! Waking whoever turns a control loop.
//!
//! A control thread sleeps on a [`Parker`], whose token loses no wake-up. Callers that turn the
//! loops sleep in the pool, and list themselves here first. A ring that just misses such a caller
//! costs one nap, since a caller that waits for a device sleeps no longer than that.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::sys::Parker;
use crate::sys::sync::{Mutex, lock};
use crate::task::Run;

/// A device's interrupt line. A control loop that has waited for a while naps between polls, for up
/// to a millisecond. A device need not ring, but is served sooner if it does.
#[derive(Clone)]
pub struct Bell(Arc<State>);

#[derive(Default)]
struct State {
    parker: CachePadded<Parker>,
    has_rung: AtomicBool,
    has_callers: AtomicBool,
    /// The runs whose callers may be asleep.
    callers: Mutex<Vec<ListedRun>>,
}

#[derive(PartialEq)]
struct ListedRun(*const ());

// SAFETY: a `Run` is `Sync`.
unsafe impl Send for ListedRun {}

impl Bell {
    /// Asks for another poll of the port at once. Any thread may ring, and so may a port that makes
    /// its progress inside `poll`.
    pub fn ring(&self) {
        self.0.has_rung.store(true, SeqCst);
        self.wake();
        if self.0.has_callers.load(SeqCst) {
            let mut callers = lock(&self.0.callers);
            self.0.has_callers.store(false, Relaxed);
            for ListedRun(run) in callers.drain(..) {
                // SAFETY: a run takes itself off the list, under the lock, before it ends.
                unsafe { &*run.cast::<Run<'_>>() }.wake_caller();
            }
        }
    }

    /// Whether the control loop is napping. A core that ends jobs quickly rings only then, since
    /// ringing costs a fence and asking does not.
    #[inline]
    pub fn is_awaited(&self) -> bool {
        self.0.parker.is_parked() || self.0.has_callers.load(Relaxed)
    }

    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// Whether the bell has rung since this was last asked.
    #[inline]
    pub(super) fn take_ring(&self) -> bool {
        self.0.has_rung.load(Relaxed) && self.0.has_rung.swap(false, SeqCst)
    }

    /// Wakes the control thread, or keeps it from its next sleep.
    pub(super) fn wake(&self) {
        self.0.parker.unpark();
    }

    /// For the control thread: sleeps until woken, or for about `limit`.
    pub(super) fn park(&self, limit: Option<Duration>) {
        self.0.parker.park(limit);
    }

    /// Has the next ring wake the caller of `run`. Returns `false` if the bell has just rung.
    ///
    /// # Safety
    /// The run is [unlisted](Self::unlist) before it ends.
    pub(super) unsafe fn list(&self, run: &Run<'_>) -> bool {
        let (mut callers, run) = (lock(&self.0.callers), ListedRun(address(run)));
        if !callers.contains(&run) {
            callers.push(run);
        }
        self.0.has_callers.store(true, SeqCst);
        !self.0.has_rung.load(SeqCst)
    }

    pub(super) fn unlist(&self, run: &Run<'_>) {
        lock(&self.0.callers).retain(|listed| listed.0 != address(run));
    }
}

fn address(run: &Run<'_>) -> *const () {
    std::ptr::from_ref(run).cast()
}

impl fmt::Debug for Bell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Bell"))
            .field("is_awaited", &self.is_awaited())
            .finish()
    }
}
