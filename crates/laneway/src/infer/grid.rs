//! A spatial hash of regions up to some size.
//!
//! A cell is at least as large as any region of the grid, and a region is filed under the cell of
//! its low corner. So a search looks at the cells that it covers and at most one more along each
//! axis, however many regions there are and however they are aligned.

use crate::data::{Region, Span};

/// The base-2 logarithm of a cell's length along each axis.
type Scale<const N: usize> = [u8; N];

/// The scale of the grid for `region`. Steps of four keep a tensor's grids few.
#[inline]
fn scale_of<const N: usize>(region: &Region<N>) -> Scale<N> {
    std::array::from_fn(|axis| {
        let Span { start, end } = region.0[axis];
        let bits = usize::BITS - (end - start - 1).leading_zeros();
        ((bits + 1) & !1).min(usize::BITS - 1) as u8
    })
}

/// Adds an entry to the one of a tensor's `grids` that suits it.
pub(super) fn insert<const N: usize, V>(grids: &mut Vec<Grid<N, V>>, region: Region<N>, value: V) {
    let scale = scale_of(&region);
    // Searching a fine grid for a large region is slow, so small regions join larger ones for as
    // long as there is room among them.
    let roomy = (0..grids.len()).filter(|&index| grids[index].has_room(&region, scale));
    let index = roomy.max_by_key(|&index| grids[index].entries.len());
    let index = index.or_else(|| grids.iter().position(|grid| grid.scale == scale));
    let index = index.unwrap_or_else(|| {
        grids.push(Grid::new(scale));
        grids.len() - 1
    });
    grids[index].insert(region, value);
}

const END: u32 = u32::MAX;
const FEWEST_BUCKETS: usize = 4;
const LONG_CHAIN: usize = 12;

struct Entry<const N: usize, V> {
    region: Region<N>,
    next: u32,
    /// Removed entries stay in the list until it is compacted.
    removed: bool,
    value: V,
}

pub(super) struct Grid<const N: usize, V> {
    scale: Scale<N>,
    /// Per axis, 1 if some region reaches into the next cell.
    overhang: [u8; N],
    /// The first entry of each chain. Their number is a power of two.
    buckets: Vec<u32>,
    bucket_bits: u8,
    entries: Vec<Entry<N, V>>,
}

impl<const N: usize, V> Grid<N, V> {
    fn new(scale: Scale<N>) -> Self {
        Self {
            scale,
            overhang: [0; N],
            buckets: vec![END; FEWEST_BUCKETS],
            bucket_bits: FEWEST_BUCKETS.ilog2() as u8,
            entries: Vec::new(),
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Region<N>, &V)> {
        let present = self.entries.iter().filter(|entry| !entry.removed);
        present.map(|entry| (&entry.region, &entry.value))
    }

    #[inline(always)]
    fn insert(&mut self, region: Region<N>, value: V) {
        if self.entries.len() * 2 >= self.buckets.len() {
            self.rehash(self.buckets.len() * 2);
        }
        let cell = self.cell(&region);
        for (axis, span) in region.0.iter().enumerate() {
            self.overhang[axis] |= u8::from((span.end - 1) >> self.scale[axis] != cell[axis]);
        }
        let bucket = self.bucket(cell);
        let next = std::mem::replace(&mut self.buckets[bucket], self.entries.len() as u32);
        self.entries.push(Entry {
            region,
            next,
            removed: false,
            value,
        });
    }

    /// Whether a region of that `scale`, which may be finer than the grid's, fits in and would not
    /// make a chain long.
    fn has_room(&self, region: &Region<N>, scale: Scale<N>) -> bool {
        let first = self
            .entries
            .get(self.buckets[self.bucket(self.cell(region))] as usize);
        let mut chain = std::iter::successors(first, |entry| self.entries.get(entry.next as usize));
        (0..N).all(|axis| scale[axis] <= self.scale[axis]) && chain.nth(LONG_CHAIN).is_none()
    }

    /// The entry for exactly `region`, if there is one.
    pub fn get_mut(&mut self, region: &Region<N>) -> Option<&mut V> {
        let mut index = self.buckets[self.bucket(self.cell(region))] as usize;
        while self.entries.get(index)?.region != *region {
            index = self.entries[index].next as usize;
        }
        Some(&mut self.entries[index].value)
    }

    /// The entry for `region`, which is `new` if there was none, provided that it belongs in this
    /// grid and it is plain to see that no other entry overlaps it.
    #[inline(always)]
    pub fn sole_entry(&mut self, region: Region<N>, new: V) -> Option<&mut V> {
        let cell = self.cell(&region);
        let last_cell = std::array::from_fn(|axis| (region.0[axis].end - 1) >> self.scale[axis]);
        if self.overhang != [0; N] || cell != last_cell {
            return None;
        }
        let (mut index, mut sole) = (self.buckets[self.bucket(cell)], END);
        while let Some(entry) = self.entries.get(index as usize) {
            if entry.region.overlaps(&region) {
                if sole != END || entry.region != region {
                    return None;
                }
                sole = index;
            }
            index = entry.next;
        }
        if sole == END {
            if scale_of(&region) != self.scale {
                return None;
            }
            sole = self.entries.len() as u32;
            self.insert(region, new);
        }
        Some(&mut self.entries[sole as usize].value)
    }

    /// Shows `keep` each entry that overlaps `region`, once, and removes those that it rejects.
    #[inline]
    pub fn retain_overlapping(
        &mut self,
        region: &Region<N>,
        mut keep: impl FnMut(&Region<N>, &mut V) -> bool,
    ) {
        // Data that is always taken whole, as a value is, needs no search.
        if let [only] = &mut self.entries[..] {
            if !only.removed && only.region.overlaps(region) && !keep(&only.region, &mut only.value)
            {
                only.removed = true;
                let bucket = self.bucket(self.cell(&self.entries[0].region));
                self.buckets[bucket] = END;
            }
            return;
        }
        let (mut low, mut high) = (self.cell(region), [0; N]);
        for axis in 0..N {
            low[axis] = low[axis].saturating_sub(self.overhang[axis].into());
            high[axis] = (region.0[axis].end - 1) >> self.scale[axis];
        }
        let lengths = (0..N).map(|axis| high[axis] - low[axis] + 1);
        if lengths.fold(1, usize::saturating_mul) >= self.buckets.len() {
            return (0..self.buckets.len())
                .for_each(|bucket| self.retain_in(bucket, region, &mut keep));
        }
        let (scale, mut cell) = (self.scale, low);
        loop {
            // Two cells of one search may share a bucket.
            self.retain_in(self.bucket(cell), region, &mut |known, value| {
                cell_of(known, scale) != cell || keep(known, value)
            });
            let Some(axis) = (0..N).rfind(|&axis| cell[axis] < high[axis]) else {
                return;
            };
            cell[axis] += 1;
            (axis + 1..N).for_each(|inner| cell[inner] = low[inner]);
        }
    }

    #[inline(always)]
    fn retain_in(
        &mut self,
        bucket: usize,
        region: &Region<N>,
        keep: &mut impl FnMut(&Region<N>, &mut V) -> bool,
    ) {
        let (mut previous, mut index) = (END, self.buckets[bucket]);
        while let Some(entry) = self.entries.get_mut(index as usize) {
            let next = entry.next;
            if entry.region.overlaps(region) && !keep(&entry.region, &mut entry.value) {
                entry.removed = true;
                match self.entries.get_mut(previous as usize) {
                    Some(previous) => previous.next = next,
                    None => self.buckets[bucket] = next,
                }
            } else {
                previous = index;
            }
            index = next;
        }
    }

    /// Drops the entries that `keep` rejects, and returns how many are left.
    pub fn compact(&mut self, mut keep: impl FnMut(&mut V) -> bool) -> usize {
        let before = self.entries.len();
        self.entries
            .retain_mut(|entry| !entry.removed && keep(&mut entry.value));
        // The grid will probably grow back to the size that it had.
        self.entries.shrink_to(before * 2);
        self.rehash((before * 2 + 1).next_power_of_two().max(FEWEST_BUCKETS));
        self.entries.len()
    }

    fn rehash(&mut self, buckets: usize) {
        assert!(
            self.entries.len() < END as usize / 2,
            "too many regions of one tensor"
        );
        self.buckets.clear();
        self.buckets.resize(buckets, END);
        self.bucket_bits = buckets.ilog2() as u8;
        for index in 0..self.entries.len() {
            if !self.entries[index].removed {
                let bucket = self.bucket(self.cell(&self.entries[index].region));
                self.entries[index].next = self.buckets[bucket];
                self.buckets[bucket] = index as u32;
            }
        }
    }

    #[inline]
    fn cell(&self, region: &Region<N>) -> [usize; N] {
        cell_of(region, self.scale)
    }

    /// Neighbours along the last axis get neighbouring buckets, since programs tend to go through
    /// them in turn. Everything else only scatters where such a run of buckets starts.
    #[inline]
    fn bucket(&self, mut cell: [usize; N]) -> usize {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        let along = cell[N - 1];
        cell[N - 1] >>= self.bucket_bits;
        let mix = |hash: u64, &index: &usize| hash.wrapping_add(index as u64).wrapping_mul(GOLDEN);
        let start = (cell.iter().fold(0, mix) >> (64 - self.bucket_bits)) as usize;
        start.wrapping_add(along) & (self.buckets.len() - 1)
    }
}

#[inline]
fn cell_of<const N: usize>(region: &Region<N>, scale: Scale<N>) -> [usize; N] {
    std::array::from_fn(|axis| region.0[axis].start >> scale[axis])
}
