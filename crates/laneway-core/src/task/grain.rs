//! How many of a loop's items a worker takes at a time. It goes by how long the last ones took.

/// A chunk this long makes the cost of taking it a fraction of a percent.
const CHUNK_NS: u64 = 16_000;
/// A few cheap items say little about the next, so chunks grow no faster than this.
const GROWTH: u64 = 8;
/// Nor do many, and a chunk that holds all the heavy ones cannot be shared. So a worker's even share
/// comes in this many chunks at least, unless its indices take under a nanosecond each. Those are
/// lanes of vector code, and all alike.
const FEWEST_CHUNKS: u32 = 64;

pub struct Grain {
    chunk: u32,
    /// The largest chunk, unless the items are all alike.
    cautious: u32,
    /// How many of the loop's indices an item stands for.
    indices: u64,
}

impl Grain {
    /// For a loop in which a worker's even `share` is so many items.
    pub fn new(share: u32, indices: usize) -> Self {
        Self {
            chunk: 1,
            cautious: share.div_ceil(FEWEST_CHUNKS).max(1),
            indices: indices as u64,
        }
    }

    /// How many items to take of the `left` that the worker has. The last stay within reach of
    /// thieves, unless they are too few to be worth moving.
    #[inline]
    pub fn chunk(&self, left: u32) -> u32 {
        self.chunk.min(left / 2).max(self.chunk / GROWTH as u32)
    }

    /// Notes how long a chunk of so many `items` has taken.
    #[inline]
    pub fn observe(&mut self, items: u32, nanos: u64) {
        let items = u64::from(items);
        let are_alike = nanos < items.saturating_mul(self.indices);
        let most = if are_alike { u32::MAX } else { self.cautious };
        let most = u64::from(most).min(items.max(self.chunk.into()) * GROWTH);
        // The usual case is a branch, so that the next chunk need not wait for a division.
        self.chunk = match items * CHUNK_NS >= most.saturating_mul(nanos) {
            true => most as u32,
            false => (items * CHUNK_NS / nanos).max(1) as u32,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::Grain;

    /// The chunks in which one worker takes its `share`, if each item takes so many `nanos`.
    fn chunks(share: u32, nanos: f64) -> Vec<u32> {
        let (mut grain, mut left) = (Grain::new(share, 1), share);
        let next = || {
            let chunk = (left > 0).then(|| grain.chunk(left).clamp(1, left))?;
            left -= chunk;
            grain.observe(chunk, (20.0 + f64::from(chunk) * nanos) as u64);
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
        assert!(chunks(512, 10.0).len() < 80);
        assert!(chunks(100_000, 0.1).len() < 20, "vector code");
    }
}
