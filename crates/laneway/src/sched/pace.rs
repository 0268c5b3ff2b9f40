//! How many of a loop's items a worker takes at a time. It goes by how long the last ones took.

/// A chunk this long makes the cost of taking it a fraction of a percent.
const CHUNK_NS: u64 = 16_000;
/// Less than this is not worth sharing: moving it and its data to another core would take as long.
const CRUMB_NS: u64 = 3_000;
/// A few cheap items say little about the next, so chunks grow no faster than this.
const GROWTH: u64 = 8;
/// Nor do many, and a chunk that holds all the heavy ones cannot be shared. So a seat's items come
/// in this many chunks at least, which costs a microsecond or two.
const FEWEST_CHUNKS: u32 = 64;
/// Items that take less are lanes of vector code, and all alike.
const LANE_NS: u64 = 1;
/// Chunks that are shorter than this are timed so many at a time.
const BRIEF_NS: u64 = 1_000;
const TIMED_TOGETHER: usize = 4;

pub(super) struct Pace {
    /// The items in a chunk, and in a crumb.
    chunk: u32,
    crumb: u32,
    /// The most in either, unless they are all alike.
    cautious: u32,
    /// The items that have run since the last that were timed.
    untimed: usize,
    /// Whether caution alone keeps its chunks brief.
    is_brief: bool,
}

impl Pace {
    /// For a loop that deals each seat a `share` of so many items.
    pub fn new(share: u32) -> Self {
        Self {
            chunk: 1,
            crumb: 1,
            cautious: share.div_ceil(FEWEST_CHUNKS).max(1),
            untimed: 0,
            is_brief: false,
        }
    }

    /// How many to take of the worker's own items. Most of them stay within reach of thieves.
    #[inline]
    pub fn chunk(&self, left: u32) -> u32 {
        self.chunk.min(left / 4).max(self.crumb)
    }

    /// How many to take of another's.
    #[inline]
    pub fn loot(&self, left: u32) -> u32 {
        left.div_ceil(2).max(self.crumb)
    }

    /// Notes that a chunk of `items` has run, and tells whether to [observe](Self::observe) now.
    #[inline]
    pub fn count(&mut self, items: usize) -> bool {
        self.untimed += items;
        !self.is_brief || self.untimed >= TIMED_TOGETHER * items
    }

    /// Notes how long the items have taken that were counted since the last call.
    #[inline]
    pub fn observe(&mut self, nanos: u64) {
        let items = std::mem::take(&mut self.untimed).min(u32::MAX as usize) as u64;
        let most = match nanos < items * LANE_NS {
            true => u32::MAX,
            false => self.cautious,
        };
        let most = u64::from(most).min(items * GROWTH);
        // The usual case is a branch, so that the next chunk need not wait for a division.
        let within = |time: u64| match items * time >= most.saturating_mul(nanos) {
            true => most as u32,
            false => (items * time / nanos).max(1) as u32,
        };
        (self.chunk, self.crumb) = (within(CHUNK_NS), within(CRUMB_NS));
        self.is_brief = self.crumb == self.cautious && nanos < TIMED_TOGETHER as u64 * BRIEF_NS;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The chunks in which one worker takes its `share`, if each item takes so many `nanos`.
    fn chunks(share: u32, nanos: f64) -> Vec<u32> {
        let (mut pace, mut left, mut time) = (Pace::new(share), share, 0.0);
        let next = || {
            let chunk = (left > 0).then(|| pace.chunk(left).min(left))?;
            (left, time) = (left - chunk, time + 20.0 + f64::from(chunk) * nanos);
            if pace.count(chunk as usize) {
                pace.observe(std::mem::take(&mut time) as u64);
            }
            Some(chunk)
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn chunks_are_few_but_leave_room_for_surprises() {
        let largest = |share, nanos| chunks(share, nanos).into_iter().max();
        assert_eq!(largest(100, 1e6), Some(1), "long items");
        assert_eq!(largest(1_000_000, 100.0), Some(159), "many items");
        assert_eq!(largest(512, 10.0), Some(8), "the next ones may be heavy");
        assert!(chunks(512, 10.0).len() < 70);
        assert!(chunks(100_000, 0.1).len() < 20, "vector code");
    }
}
