//! The lanes of a run that is profiled or watched. A thread holds one for each visit.
//!
//! A lane shows the task that is running in it, for the watchdog to describe. The task must not end
//! meanwhile, and its worker must not pay for a lock:
//!
//! 1. The worker stores the task, and then a beat that says `RUNNING`, with release.
//! 2. The watchdog takes the lock, and *pins* that beat by a compare-and-swap.
//! 3. When the kernel returns, the worker swaps the beat out. If it was pinned, the worker waits for
//!    the lock before it goes on to end the task.

use crossbeam_utils::CachePadded;

use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sys::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use crate::sys::sync::{Mutex, lock};

// A beat is a count of kernels and chunks above these two bits.
const RUNNING: u64 = 1;
const PINNED: u64 = 2;

/// Only the holder writes a lane, but for the pin.
#[derive(Default)]
pub struct Lane {
    is_held: AtomicBool,
    beat: AtomicU64,
    store: AtomicPtr<()>,
    index: AtomicUsize,
    /// The tasks that have ended in the current visit.
    pub ended: AtomicU64,
}

impl Lane {
    /// Shows that a kernel of this task is running.
    #[inline(always)]
    pub fn begin(&self, store: *const (), index: usize) {
        self.store.store(store.cast_mut(), Relaxed);
        self.index.store(index, Relaxed);
        self.beat
            .store((self.beat.load(Relaxed) + 4) | RUNNING, Release);
    }

    /// A number that changes with each kernel, if one is running.
    pub fn beat(&self) -> Option<u64> {
        Some(self.beat.load(Relaxed)).filter(|beat| beat & RUNNING != 0)
    }

    pub fn release(&self) {
        self.is_held.store(false, Release);
    }

    #[inline]
    fn try_hold(&self) -> bool {
        !self.is_held.load(Relaxed) && !self.is_held.swap(true, Acquire)
    }
}

/// There is a lane for each worker, and more if spare threads need them.
#[derive(Default)]
pub struct Lanes {
    lanes: boxcar::Vec<CachePadded<Lane>>,
    inspecting: Mutex<()>,
}

impl Lanes {
    /// Makes sure that there are so many.
    #[inline]
    pub fn reserve(&mut self, count: usize) {
        (self.lanes.count()..count).for_each(|_| _ = self.lanes.push(CachePadded::default()));
    }

    /// Holds the `preferred` lane, or else the first that is free, and returns its number too.
    #[inline]
    pub fn hold(&self, preferred: usize) -> (usize, &Lane) {
        if let Some(lane) = self.lanes.get(preferred).filter(|lane| lane.try_hold()) {
            return (preferred, lane);
        }
        self.iter()
            .find(|(_, lane)| lane.try_hold())
            .unwrap_or_else(|| {
                let lane = Lane::default();
                lane.try_hold();
                let number = self.lanes.push(CachePadded::new(lane));
                (number, &self.lanes[number])
            })
    }

    /// Calls `body` while holding a lane, unless another thread has it.
    pub fn if_free(&self, number: usize, body: impl FnOnce()) {
        if let Some(lane) = self.lanes.get(number).filter(|lane| lane.try_hold()) {
            body();
            lane.release();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Lane)> {
        self.lanes.iter().map(|(number, lane)| (number, &**lane))
    }

    /// Shows that the kernel in `lane` has returned. The task may end afterwards.
    #[inline(always)]
    pub fn end(&self, lane: &Lane) {
        let idle = lane.beat.load(Relaxed) & !(RUNNING | PINNED);
        if lane.beat.swap(idle, AcqRel) & PINNED != 0 {
            drop(lock(&self.inspecting));
        }
    }

    /// Shows `look` the task in `lane`, if that is still at this `beat`. It cannot end meanwhile.
    pub fn inspect<R>(
        &self,
        lane: &Lane,
        beat: u64,
        look: impl FnOnce(*const (), usize) -> R,
    ) -> Option<R> {
        let _inspecting = lock(&self.inspecting);
        lane.beat
            .compare_exchange(beat, beat | PINNED, Acquire, Relaxed)
            .ok()?;
        let result = look(lane.store.load(Relaxed), lane.index.load(Relaxed));
        let _ = lane
            .beat
            .compare_exchange(beat | PINNED, beat, Release, Relaxed);
        Some(result)
    }
}
