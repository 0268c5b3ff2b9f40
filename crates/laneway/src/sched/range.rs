//! A range of positions that one worker takes from the front, and thieves from the back. It hands
//! out a graph's roots and a loop's items, so that they never pass through a queue.

use std::ops::Range;

use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;

/// The positions that one seat has yet to take.
///
/// The word says all there is to say, so it does no harm if a stolen range comes back between a load
/// and a swap. What positions stand for was ready before they were dealt, so no ordering is needed.
#[derive(Default)]
pub(super) struct SharedRange(AtomicU64);

fn pack(range: Range<u32>) -> u64 {
    u64::from(range.end) << 32 | u64::from(range.start)
}

fn unpack(word: u64) -> Range<u32> {
    word as u32..(word >> 32) as u32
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

impl SharedRange {
    /// For the seat's holder, when the range is empty.
    pub fn refill(&self, range: Range<u32>) {
        self.0.store(pack(range), Relaxed);
    }

    #[inline]
    pub fn len(&self) -> usize {
        unpack(self.0.load(Relaxed)).len()
    }

    /// For the seat's holder.
    #[inline]
    pub fn take_first(&self) -> Option<u32> {
        if self.len() == 0 {
            return None;
        }
        unpack(self.0.fetch_add(1, Relaxed)).next()
    }

    /// Takes about as many from the front as `count` says, which is at least one of the number it is given.
    #[inline]
    pub fn take_front(&self, count: impl Fn(u32) -> u32) -> Option<Range<u32>> {
        self.take(|Range { start, end }| {
            let count = count(end - start).clamp(1, end - start);
            let cut = rounded(start + count, count, &(start..end));
            (start..cut, cut..end)
        })
    }

    /// The same, from the back.
    #[inline]
    pub fn take_back(&self, count: impl Fn(u32) -> u32) -> Option<Range<u32>> {
        self.take(|Range { start, end }| {
            let count = count(end - start).clamp(1, end - start);
            let cut = rounded(end - count, count, &(start..end));
            (cut..end, start..cut)
        })
    }

    /// `divide` cuts a range that is not empty into what is taken and what stays.
    #[inline]
    fn take(&self, divide: impl Fn(Range<u32>) -> (Range<u32>, Range<u32>)) -> Option<Range<u32>> {
        let mut taken = None;
        let update = self.0.fetch_update(Relaxed, Relaxed, |word| {
            let range = Some(unpack(word)).filter(|range| !range.is_empty())?;
            let (part, rest) = divide(range);
            taken = Some(part);
            Some(pack(rest))
        });
        update.ok().and(taken)
    }

    /// Takes the upper half, which is never empty.
    pub fn steal_half(&self) -> Option<Range<u32>> {
        self.take_back(|len| len.div_ceil(2))
    }
}
