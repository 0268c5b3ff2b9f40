//! How the end of a task wakes a stream's orchestrator. While it is not waiting, that costs a load.
//!
//! The orchestrator says what it waits for and then looks at the tasks. A task ends and then looks
//! here. All four steps are `SeqCst` or have such a fence between them, so one sees the other. The
//! same goes for the threshold and the count.

use crossbeam_utils::CachePadded;

use crate::sys::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sys::sync::atomic::{AtomicU32, AtomicUsize, fence};
use crate::sys::sync::between_seq_cst;

// What the orchestrator waits for: the number of a slot, or else one of these.
const NOTHING: u32 = u32::MAX;
const ANY_TASKS: u32 = u32::MAX - 1;

pub struct Progress {
    awaited: CachePadded<AtomicU32>,
    /// The tasks that have ended while any would do, and the count at which to wake. Both wrap.
    ended: AtomicUsize,
    threshold: AtomicUsize,
}

fn has_reached(count: usize, threshold: usize) -> bool {
    count.wrapping_sub(threshold) as isize >= 0
}

impl Progress {
    #[inline]
    pub fn new() -> Self {
        Self {
            awaited: CachePadded::new(AtomicU32::new(NOTHING)),
            ended: AtomicUsize::new(0),
            threshold: AtomicUsize::new(0),
        }
    }

    /// Notes that the task in a slot has ended, and tells whether to wake the orchestrator.
    #[inline(always)]
    pub fn note_end(&self, slot: u32) -> bool {
        between_seq_cst();
        match self.awaited.load(SeqCst) {
            NOTHING => false,
            ANY_TASKS => {
                let count = self.ended.fetch_add(1, SeqCst).wrapping_add(1);
                between_seq_cst();
                has_reached(count, self.threshold.load(SeqCst))
            }
            awaited => awaited == slot,
        }
    }

    /// Asks to be woken when the task in a slot ends. Look at the slot afterwards.
    pub fn await_slot(&self, slot: u32) {
        self.awaited.store(slot, SeqCst);
        fence(SeqCst);
    }

    /// Has tasks counted as they end, and returns the count so far. Look at the slots afterwards.
    pub fn start_counting(&self) -> usize {
        self.await_slot(ANY_TASKS);
        self.ended.load(SeqCst)
    }

    /// Asks to be woken when the count reaches `threshold`.
    pub fn await_count(&self, threshold: usize) {
        self.threshold.store(threshold, SeqCst);
        between_seq_cst();
    }

    /// Whether it has.
    pub fn has_reached_count(&self) -> bool {
        has_reached(self.ended.load(SeqCst), self.threshold.load(Relaxed))
    }

    pub fn stop_awaiting(&self) {
        // Every worker reads this line, so do not write it for nothing.
        if self.awaited.load(Relaxed) != NOTHING {
            self.awaited.store(NOTHING, Relaxed);
        }
    }
}
