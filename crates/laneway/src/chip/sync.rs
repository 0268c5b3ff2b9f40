//! What the chip's threads wait with, and atomics and cells from `std` or from loom.

use std::cell::Cell;
#[cfg(not(laneway_loom))]
pub use std::sync::atomic;
use std::time::{Duration, Instant};
use std::{hint, thread};

#[cfg(laneway_loom)]
pub use loom::{cell::UnsafeCell, sync::atomic};

/// Spinning for longer than a sleep and a wake-up take would gain nothing.
const SPIN: Duration = Duration::from_micros(100);
/// From then on other threads get the processor, of which there may be fewer than cores of the chip.
const YIELD_AFTER: Duration = Duration::from_micros(5);
/// A yield that takes this long has given away a whole time slice.
const SLOW_YIELD: Duration = Duration::from_millis(1);

/// `std`'s cell, with the interface of loom's.
#[cfg(not(laneway_loom))]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(laneway_loom))]
impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(value.into())
    }

    #[inline(always)]
    pub fn with_mut<R>(&self, with: impl FnOnce(*mut T) -> R) -> R {
        with(self.0.get())
    }
}

/// Since when a thread has had nothing to do.
#[derive(Default)]
pub struct Backoff(Option<Instant>);

impl Backoff {
    /// Waits for a moment, or returns `false` if it is time to sleep.
    pub fn snooze(&mut self) -> bool {
        let waited = self.0.get_or_insert_with(Instant::now).elapsed();
        if waited < YIELD_AFTER {
            hint::spin_loop();
        } else if waited < SPIN {
            return yield_if_cheap();
        }
        waited < SPIN
    }
}

/// Yields, unless the host is busy. There a thread that yields waits out the others' time slices,
/// while one that is woken from sleep runs at once.
fn yield_if_cheap() -> bool {
    thread_local!(static BUSY_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) });
    let now = Instant::now();
    if BUSY_UNTIL.get().is_some_and(|until| now < until) {
        return false;
    }
    thread::yield_now();
    if now.elapsed() > SLOW_YIELD {
        BUSY_UNTIL.set(Some(Instant::now() + 50 * SLOW_YIELD));
    }
    true
}
