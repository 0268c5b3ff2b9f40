//! The arithmetic of equal tiles, and of boxes inside one tile.

use std::num::NonZeroU32;

use super::span::{MAX_RANK, Region, Span};

/// A tile's indices along all axes, packed into equal fields.
pub(super) type TileKey = u64;

/// A box inside a tile, as its margins: the distances from its faces to those of the tile.
///
/// The low half has a field for the margin at the start of each axis, and the high half has the
/// same for the ends. Each field has a spare top bit, so one subtraction compares all margins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part(u64);

impl Part {
    pub const WHOLE: Self = Self(0);
}

#[derive(Clone, Copy, PartialEq)]
struct Axis {
    size: NonZeroU32,
    /// Tiles start where the sum of an index and this offset is a multiple of the size.
    offset: u32,
    /// The position of the axis's field in each half of a [`Part`].
    shift: u32,
}

impl Axis {
    #[inline(always)]
    fn size(&self) -> usize {
        self.size.get() as usize
    }

    /// The tile that holds `index`, and the place of `index` in that tile.
    #[inline(always)]
    fn locate(&self, index: usize) -> (u64, usize) {
        let index = index + self.offset as usize;
        ((index / self.size()) as u64, index % self.size())
    }

    /// The bits that a margin needs.
    fn bits(&self) -> u32 {
        u32::BITS - (self.size.get() - 1).leading_zeros()
    }

    /// The margin at the start if `half` is 0, and at the end if `half` is 32.
    fn margin(&self, part: Part, half: u32) -> u64 {
        (part.0 >> (self.shift + half)) & ((1 << self.bits()) - 1)
    }
}

/// Equal tiles that cover all indices.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tiling {
    rank: usize,
    axes: [Axis; MAX_RANK],
    /// The spare bit of each field of a [`Part`].
    spare_bits: u64,
    /// The largest margin in each field.
    widest: u64,
}

/// The default is no tiling: it has the rank of no region.
impl Default for Tiling {
    fn default() -> Self {
        let axis = Axis {
            size: NonZeroU32::MIN,
            offset: 0,
            shift: 0,
        };
        Self {
            rank: usize::MAX,
            axes: [axis; MAX_RANK],
            spare_bits: 0,
            widest: 0,
        }
    }
}

/// The bits that each axis has in a [`TileKey`].
#[inline(always)]
fn key_bits(rank: usize) -> u32 {
    63 / rank.max(1) as u32
}

impl Tiling {
    /// The tiling of which `tile` is a tile, unless a [`Part`] is too small for its margins.
    pub fn with_tile(tile: &[Span]) -> Option<Self> {
        let mut tiling = Self {
            rank: tile.len(),
            ..Self::default()
        };
        let mut shift = 0;
        for (axis, span) in tiling.axes.iter_mut().zip(tile) {
            let size = NonZeroU32::new(span.len().try_into().ok()?)?;
            let offset = (span.start.next_multiple_of(span.len()) - span.start) as u32;
            *axis = Axis {
                size,
                offset,
                shift,
            };
            shift += axis.bits() + 1;
            if shift > 32 {
                return None;
            }
            tiling.spare_bits |= 1 << (shift - 1);
            tiling.widest |= u64::from(size.get() - 1) << axis.shift;
        }
        tiling.spare_bits |= tiling.spare_bits << 32;
        tiling.widest |= tiling.widest << 32;
        Some(tiling)
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The tile that holds all of `region`, if one does, and the part of it that `region` is.
    #[inline(always)]
    pub fn locate(&self, region: &[Span]) -> Option<(TileKey, Part)> {
        if region.len() != self.rank {
            return None;
        }
        // Arrays of known length unroll the loop.
        match *region {
            [span] if self.widest == 0 => {
                (span.len() == 1).then_some((span.start as u64, Part::WHOLE))
            }
            [a, b] => self.locate_axes(&[a, b]),
            [] => Some((0, Part::WHOLE)),
            [a] => self.locate_axes(&[a]),
            _ => self.locate_axes(region),
        }
    }

    #[inline(always)]
    fn locate_axes(&self, region: &[Span]) -> Option<(TileKey, Part)> {
        let (bits, mut key, mut part) = (key_bits(region.len()), 0, 0);
        for (axis, span) in self.axes.iter().zip(region) {
            let (tile, before) = axis.locate(span.start);
            if tile >> bits != 0 {
                return None;
            }
            key = key << bits | tile;
            if before != 0 || span.len() != axis.size() {
                let after = axis.size().checked_sub(before + span.len())?;
                part |= (before as u64 | (after as u64) << 32) << axis.shift;
            }
        }
        Some((key, Part(part)))
    }

    /// The tiles that `region` touches, unless a key is too small for their indices.
    #[inline]
    pub fn cover(&self, region: &[Span]) -> Option<Cover> {
        let mut cover = Cover {
            rank: region.len().max(1),
            ..Cover::default()
        };
        for ((axis, span), range) in self.axes.iter().zip(region).zip(&mut cover.axes) {
            let (first, before) = axis.locate(span.start);
            let (last, end) = axis.locate(span.end - 1);
            if last >> key_bits(region.len()) != 0 {
                return None;
            }
            let first_margin = (before as u64) << axis.shift;
            let last_margin = ((axis.size() - 1 - end) as u64) << (axis.shift + 32);
            *range = TileRange {
                first,
                last,
                first_margin,
                last_margin,
            };
        }
        Some(cover)
    }

    /// The elements of `part` of a tile.
    pub fn region(&self, key: TileKey, part: Part) -> Region {
        let bits = key_bits(self.rank);
        let spans = self.axes[..self.rank]
            .iter()
            .enumerate()
            .map(|(index, axis)| {
                let tile = (key >> (bits * (self.rank - 1 - index) as u32)) & ((1 << bits) - 1);
                let at = |place| tile as usize * axis.size() + place - axis.offset as usize;
                let [before, after] = [0, 32].map(|half| axis.margin(part, half) as usize);
                Span::new(at(before), at(axis.size() - after))
            });
        spans.collect()
    }

    #[inline(always)]
    pub fn contains(&self, outer: Part, inner: Part) -> bool {
        ((inner.0 | self.spare_bits) - outer.0) & self.spare_bits == self.spare_bits
    }

    #[inline(always)]
    pub fn overlap(&self, a: Part, b: Part) -> bool {
        // No margin of `a` may reach past the last element of `b` in that direction.
        a == Part::WHOLE || self.contains(a, Part(self.widest - b.0.rotate_left(32)))
    }

    /// The overlap of `part` with `cut`. Passes the rest of `part` to `outside` as disjoint boxes.
    pub fn intersect(&self, mut part: Part, cut: Part, mut outside: impl FnMut(Part)) -> Part {
        for axis in &self.axes[..self.rank] {
            for (half, opposite) in [(0, 32), (32, 0)] {
                let (own, wanted) = (axis.margin(part, half), axis.margin(cut, half));
                if own < wanted {
                    let growth = axis.size() as u64 - wanted - axis.margin(part, opposite);
                    outside(Part(part.0 + (growth << (axis.shift + opposite))));
                    part.0 += (wanted - own) << (axis.shift + half);
                }
            }
        }
        part
    }
}

/// The tiles that a span touches, and its margins in the outer two, as bits of a [`Part`].
#[derive(Clone, Copy, Default)]
struct TileRange {
    first: u64,
    last: u64,
    first_margin: u64,
    last_margin: u64,
}

/// The tiles that a region touches.
#[derive(Default)]
pub(super) struct Cover {
    rank: usize,
    axes: [TileRange; MAX_RANK],
}

impl Cover {
    /// By how many the tiles exceed twice those of a halo: a tile and its nearest neighbours, along
    /// the axes on which the region is in several tiles.
    #[inline]
    pub fn excess(&self) -> usize {
        let (mut tiles, mut halo) = (1_u64, 1);
        for range in self.axes[..self.rank]
            .iter()
            .filter(|range| range.first != range.last)
        {
            tiles *= range.last - range.first + 1;
            halo *= 3;
        }
        tiles
            .saturating_sub(2 * halo)
            .try_into()
            .unwrap_or(usize::MAX)
    }

    /// Visits each tile, with the part of it that the region takes.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(TileKey, Part)) {
        walk(
            &self.axes[..self.rank],
            key_bits(self.rank),
            0,
            0,
            &mut visit,
        );
    }
}

fn walk(axes: &[TileRange], bits: u32, key: u64, part: u64, visit: &mut impl FnMut(TileKey, Part)) {
    let Some((range, inner)) = axes.split_first() else {
        return;
    };
    let (mut key, last) = (key << bits | range.first, key << bits | range.last);
    let mut margins = part | range.first_margin;
    while key <= last {
        if key == last {
            margins |= range.last_margin;
        }
        if inner.is_empty() {
            visit(key, Part(margins));
        } else {
            walk(inner, bits, key, margins, visit);
        }
        (key, margins) = (key + 1, part);
    }
}
