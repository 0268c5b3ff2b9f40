//! What a seat shows of its progress, to the watchdog and to thieves. It takes plain stores only.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// The seat's holder is the one writer. The counts wrap.
#[derive(Default)]
pub(super) struct Pulse {
    /// The tasks ended, and below them the running task plus one.
    beat: AtomicU64,
    submitted: AtomicU32,
    /// Of loops, so that a long one that moves on is not taken for stalled.
    chunks: AtomicU32,
}

impl Pulse {
    #[inline]
    pub fn beat(&self, ended: u64, running: Option<u32>) {
        let running = running.map_or(0, |task| task + 1);
        self.beat.store(ended << 32 | u64::from(running), Release);
    }

    #[inline]
    pub fn count_submission(&self) {
        self.submitted
            .store(self.submitted.load(Relaxed).wrapping_add(1), Relaxed);
    }

    #[inline]
    pub fn count_chunk(&self) {
        self.chunks.store(self.chunks().wrapping_add(1), Relaxed);
    }

    #[inline]
    pub fn chunks(&self) -> u32 {
        self.chunks.load(Relaxed)
    }

    /// The tasks ended, and the one that is running.
    pub fn read(&self) -> (u32, Option<u32>) {
        let word = self.beat.load(Acquire);
        ((word >> 32) as u32, (word as u32).checked_sub(1))
    }

    pub fn steps(&self) -> Steps {
        let (ended, submitted) = (self.read().0, self.submitted.load(Relaxed));
        Steps { ended, submitted }
    }
}

/// Counts of tasks, which wrap.
#[derive(Clone, Copy, Default)]
pub(super) struct Steps {
    pub ended: u32,
    pub submitted: u32,
}

impl Steps {
    pub fn combine(self, other: Self, how: fn(u32, u32) -> u32) -> Self {
        Self {
            ended: how(self.ended, other.ended),
            submitted: how(self.submitted, other.submitted),
        }
    }
}
