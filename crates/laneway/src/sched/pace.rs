//! How many of a loop's items a worker takes at a time. It goes by how long the last ones took.

/// A chunk this long makes the cost of taking it a fraction of a percent.
const CHUNK_NS: u64 = 16_000;
/// Less than this is not worth sharing: handing it over would take as long.
const CRUMB_NS: u64 = 1_000;
/// A few cheap items say little about the next, so chunks grow no faster than this.
const GROWTH: u64 = 8;

pub(super) struct Pace {
    /// The items in a chunk, and in a crumb.
    chunk: u32,
    crumb: u32,
}

impl Pace {
    pub fn new() -> Self {
        Self { chunk: 1, crumb: 1 }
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

    #[inline]
    pub fn observe(&mut self, items: usize, nanos: u64) {
        let items = items.min(u32::MAX as usize) as u64;
        let within = |time: u64| {
            let fit = (items * time / nanos.max(1)).clamp(1, items * GROWTH);
            fit.min(u32::MAX.into()) as u32
        };
        (self.chunk, self.crumb) = (within(CHUNK_NS), within(CRUMB_NS));
    }
}
