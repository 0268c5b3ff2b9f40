//! A loop's items, dealt out to the seats and stolen between them.

use std::cell::UnsafeCell;
use std::ops::Range;

use super::pace::Pace;
use super::range::SharedRange;
use crate::sync::Apart;
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::Relaxed;

pub(crate) struct Shares {
    items: usize,
    /// How many items a position stands for, so that positions fit 32 bits.
    scale: usize,
    /// One per seat. A seat starts with the same items in every run, which its cache may still have.
    ranges: UnsafeCell<Vec<Apart<SharedRange>>>,
    next_block: AtomicU32,
}

// SAFETY: the vector changes only while the task has no jobs.
unsafe impl Sync for Shares {}

impl Shares {
    pub fn new(items: usize) -> Self {
        Self {
            items,
            scale: items.div_ceil(u32::MAX as usize).max(1),
            ranges: UnsafeCell::default(),
            next_block: AtomicU32::new(0),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items == 0
    }

    /// The positions that each of so many `seats` is dealt, at most.
    pub(super) fn per_seat(&self, seats: usize) -> u32 {
        self.items.div_ceil(self.scale).div_ceil(seats) as u32
    }

    /// Deals the items out evenly, and returns how many jobs are worth queueing.
    ///
    /// # Safety
    /// The caller holds the task's `Ready`.
    pub(super) unsafe fn deal(&self, seats: usize) -> u32 {
        // SAFETY: so there are no jobs.
        let ranges = unsafe { &mut *self.ranges.get() };
        ranges.resize_with(seats, || SharedRange::default().into());
        let positions = self.items.div_ceil(self.scale) as u64;
        let start = |seat: usize| (positions * seat as u64).div_ceil(seats as u64) as u32;
        for (seat, range) in ranges.iter().enumerate() {
            range.refill(start(seat)..start(seat + 1));
        }
        let jobs = self.items.clamp(1, seats) as u32;
        self.next_block.store(jobs, Relaxed);
        jobs
    }

    /// The next items for `seat`: its own, or else some of another's.
    ///
    /// # Safety
    /// The caller holds that seat and one of the task's jobs.
    #[inline]
    pub(super) unsafe fn take(&self, seat: usize, pace: &Pace) -> Option<Range<usize>> {
        // SAFETY: while there is a job, nobody deals.
        let ranges = unsafe { &*self.ranges.get() };
        loop {
            if let Some(taken) = ranges[seat].take_front(|left| pace.chunk(left)) {
                let item = |position| {
                    (position as usize)
                        .saturating_mul(self.scale)
                        .min(self.items)
                };
                return Some(item(taken.start)..item(taken.end));
            }
            let mut victims = ranges[seat + 1..].iter().chain(&ranges[..seat]);
            ranges[seat]
                .refill(victims.find_map(|victim| victim.take_back(|left| pace.loot(left)))?);
        }
    }

    /// A number for a block of the trace. Those below the number of jobs are the jobs' own.
    pub(super) fn next_block(&self) -> u32 {
        self.next_block.fetch_add(1, Relaxed)
    }
}
