//! What keeps a run from ending.
//!
//! A run lives on its caller's stack, and has a count of *units*: one for each task that its store
//! says it must wait for, and one for each visit that is under way. A visit takes off all that it
//! has ended when it leaves, with release, and the caller returns when it reads zero, with acquire.
//! So the run of every job is alive, no thread touches a run that has ended, and no counter is
//! shared per task.

use crate::sys::sync::atomic::AtomicU64;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

#[derive(Default)]
pub struct Units(AtomicU64);

impl Units {
    /// The caller is the run's, or has a unit.
    #[inline]
    pub fn add(&self, units: u64) {
        self.0.fetch_add(units, Relaxed);
    }

    /// Takes off units, and tells whether they were the last.
    ///
    /// # Safety
    /// They are the caller's to take off. The count may be freed before this returns.
    #[inline]
    pub unsafe fn release(this: *const Self, units: u64) -> bool {
        // SAFETY: the count is alive until it changes.
        unsafe { &(*this).0 }.fetch_sub(units, AcqRel) == units
    }

    #[inline]
    pub fn are_none(&self) -> bool {
        self.0.load(Acquire) == 0
    }
}
