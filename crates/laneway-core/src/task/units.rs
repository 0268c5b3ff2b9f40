//! What keeps a run from ending.
//!
//! A run lives on its caller's stack, and counts the visits that are under way, and *units*: one
//! for each task that its store says it must wait for. A visit takes off all that it has ended when
//! it leaves, with release, and the caller returns when it reads zero, with acquire. So the run of
//! every job is alive, no thread touches a run that has ended, and no counter is shared per task.

use crate::sys::sync::atomic::AtomicU64;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// Visits are counted below this.
const UNIT: u64 = 1 << 20;

#[derive(Default)]
pub struct Units(AtomicU64);

impl Units {
    /// The caller is the run's, or has a unit.
    #[inline]
    pub fn add(&self, units: u64, visits: u64) {
        self.0.fetch_add(units * UNIT + visits, Relaxed);
    }

    /// Takes off units and visits, and tells whether they were the last.
    ///
    /// # Safety
    /// They are the caller's to take off. The count may be freed before this returns.
    #[inline]
    pub unsafe fn release(this: *const Self, units: u64, visits: u64) -> bool {
        // Both wrap, if a long visit to a stream brings very many units.
        let released = units.wrapping_mul(UNIT) + visits;
        // SAFETY: the count is alive until it changes.
        unsafe { &(*this).0 }.fetch_sub(released, AcqRel) == released
    }

    #[inline]
    pub fn are_none(&self) -> bool {
        self.0.load(Acquire) == 0
    }

    pub fn visits(&self) -> usize {
        (self.0.load(Relaxed) % UNIT) as usize
    }
}
