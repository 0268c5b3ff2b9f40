//! What a run knows of each lane, apart from the records.
//!
//! One thread at a time writes a lane's values, so they need no read-modify-write. The lanes form a
//! tree that grows as they are used, and serves one run after another: each value is stamped with
//! its run, so nothing is reset for a new run.

use std::sync::OnceLock;

use crate::sys::sync::atomic::AtomicU64;
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const FAN_OUT: u32 = 4;

/// A number that belongs to one run. The stamp is stored after the number and loaded before it, so
/// a concurrent reader never takes an earlier run's number for this run's.
#[derive(Default)]
pub(super) struct Stamped {
    run: AtomicU64,
    value: AtomicU64,
}

impl Stamped {
    #[inline]
    pub fn get(&self, run: u64) -> Option<u64> {
        (self.run.load(Acquire) == run).then(|| self.value.load(Relaxed))
    }

    #[inline]
    pub fn set(&self, run: u64, value: u64) {
        self.value.store(value, Relaxed);
        self.run.store(run, Release);
    }

    #[inline]
    pub fn add(&self, run: u64, amount: u64) {
        self.set(run, self.get(run).unwrap_or(0) + amount);
    }
}

/// Lane 0 is the root, and the parent of lane `n` is `(n - 1) / FAN_OUT`.
#[derive(Default)]
pub(super) struct LaneState {
    /// By kind of record. Counted apart from the buffers, so that it can be checked against them.
    pub written: [Stamped; 3],
    /// By kind, the records for which the lane had no buffer.
    pub refused: [Stamped; 3],
    /// Level 3: when the lane last ran out of tasks.
    pub idle_since: Stamped,
    children: [OnceLock<Box<LaneState>>; FAN_OUT as usize],
}

impl LaneState {
    #[inline]
    pub fn get(&self, lane: u32) -> &Self {
        if lane == 0 { self } else { self.descend(lane) }
    }

    fn descend(&self, lane: u32) -> &Self {
        let parent = self.get((lane - 1) / FAN_OUT);
        parent.children[((lane - 1) % FAN_OUT) as usize].get_or_init(Box::default)
    }

    /// Visits this lane, whose number is `lane`, and all below it.
    pub fn for_each(&self, lane: u32, visit: &mut impl FnMut(u32, &Self)) {
        visit(lane, self);
        for (child, place) in self.children.iter().zip(1..) {
            if let Some(child) = child.get() {
                child.for_each(lane * FAN_OUT + place, visit);
            }
        }
    }
}
