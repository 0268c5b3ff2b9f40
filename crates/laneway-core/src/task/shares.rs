//! A range of items that several workers divide as they go: a loop's, or a graph's roots.
//!
//! Participant 0 starts with all of them. Each participant takes from the front of its own share,
//! and when that is empty moves the back half of another's there. Participants recruit further ones
//! as a binary tree, so starting costs the same for any number of workers.
//!
//! 1. A share is one word, changed by one atomic step, so each item is taken once. The word says all
//!    there is to say, so it does no harm if a value comes back between a load and a swap.
//! 2. Items are out of sight while they move. A participant gives up only after a look at all shares
//!    during which nothing moved, so no item waits behind a long one while a participant leaves.
//! 3. What the items stand for was ready before they were dealt, so taking one orders nothing.

use std::ops::Range;

use crate::sys::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sys::sync::atomic::{AtomicU32, AtomicU64};
use crate::sys::sync::{between_seq_cst, relax};

/// Padded, and not aligned, since aligned memory takes the allocator several times as long.
#[derive(Default)]
#[repr(C)]
struct Share(AtomicU64, [u64; 7]);

#[inline(always)]
fn pack(range: Range<u32>) -> u64 {
    u64::from(range.end) << 32 | u64::from(range.start)
}

#[inline(always)]
fn unpack(word: u64) -> Range<u32> {
    word as u32..(word >> 32) as u32
}

impl Share {
    #[inline(always)]
    fn get(&self) -> Range<u32> {
        unpack(self.0.load(SeqCst))
    }

    /// Takes a part of a share that is not empty. `divide` returns the part and the rest.
    #[inline]
    fn take(&self, divide: impl Fn(Range<u32>) -> (Range<u32>, Range<u32>)) -> Option<Range<u32>> {
        let rest = |word| {
            Some(pack(
                divide(Some(unpack(word)).filter(|it| !it.is_empty())?).1,
            ))
        };
        let word = self.0.fetch_update(SeqCst, SeqCst, rest).ok()?;
        Some(divide(unpack(word)).0)
    }
}

/// Moves the `cut` of a large `count` down to a round position, where vector code finds its elements
/// aligned and two workers share no cache line.
#[inline]
fn rounded(cut: u32, count: u32, range: &Range<u32>) -> u32 {
    const ROUND: u32 = 64;
    match count >= 4 * ROUND && cut < range.end {
        true => (cut / ROUND * ROUND).max(range.start),
        false => cut,
    }
}

/// One share for each participant.
#[derive(Default)]
pub struct Shares {
    shares: Vec<Share>,
    moves_begun: AtomicU32,
    moves_ended: AtomicU32,
}

impl Shares {
    /// Gives participant 0 so many `items`, to share with up to `workers - 1` others. The last items
    /// that were dealt must have been taken.
    #[inline]
    pub fn deal(&mut self, items: u32, workers: usize) {
        let participants = workers.min(items as usize).max(1);
        self.shares.resize_with(participants, Share::default);
        self.shares[0].0.store(pack(0..items), Relaxed);
    }

    /// How many participants there may be.
    #[inline]
    pub fn participants(&self) -> u32 {
        self.shares.len() as u32
    }

    /// Whether any item has yet to be taken, or is moving.
    #[inline]
    pub fn has_items(&self) -> bool {
        let ended = self.moves_ended.load(SeqCst);
        self.shares.iter().any(|share| !share.get().is_empty())
            || self.moves_begun.load(SeqCst) != ended
    }

    /// The participants that `participant` is to recruit, once it has found that there are items.
    #[inline]
    pub fn recruits(&self, participant: u32) -> Range<u32> {
        (2 * participant).max(1)..(2 * participant + 2).min(self.participants())
    }

    /// Takes one item.
    #[inline(always)]
    pub fn take_one(&self, participant: u32) -> Option<u32> {
        let own = &self.shares[participant as usize];
        // Only the participant adds to its share, so at worst this leaves an empty range inverted.
        let first = (!own.get().is_empty()).then(|| unpack(own.0.fetch_add(1, Relaxed)).next());
        (first.flatten()).or_else(|| Some(self.take(participant, |_| 1)?.start))
    }

    /// Takes about as many items as `count` says, when told how many the participant has.
    #[inline]
    pub fn take(&self, participant: u32, count: impl Fn(u32) -> u32) -> Option<Range<u32>> {
        let front = |range: Range<u32>| {
            let count = count(range.len() as u32).clamp(1, range.len() as u32);
            let cut = rounded(range.start + count, count, &range);
            (range.start..cut, cut..range.end)
        };
        loop {
            if let taken @ Some(_) = self.shares[participant as usize].take(front) {
                return taken;
            }
            if !self.refill(participant as usize) {
                return None;
            }
        }
    }

    /// Empties all shares, for a task that is not to go on.
    pub fn discard(&self, participant: u32) {
        while self.take(participant, |all| all).is_some() {}
    }

    /// Moves items to a participant's empty share, or returns `false` if none are left.
    fn refill(&self, participant: usize) -> bool {
        let back = |range: Range<u32>| {
            let count = (range.len() as u32).div_ceil(2);
            let cut = rounded(range.end - count, count, &range);
            (cut..range.end, range.start..cut)
        };
        loop {
            let ended = self.moves_ended.load(SeqCst);
            between_seq_cst();
            // The recruiter first, so that the tree halves the range.
            let (before, after) = self.shares.split_at(participant / 2);
            for victim in after.iter().chain(before).filter(|it| !it.get().is_empty()) {
                self.moves_begun.fetch_add(1, SeqCst);
                between_seq_cst();
                let taken = victim.take(back).map(pack);
                taken.inspect(|&range| self.shares[participant].0.store(range, SeqCst));
                self.moves_ended.fetch_add(1, SeqCst);
                if taken.is_some() {
                    return true;
                }
            }
            between_seq_cst();
            if self.moves_begun.load(SeqCst) == ended {
                return false;
            }
            relax();
        }
    }
}
