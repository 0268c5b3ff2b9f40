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
pub(super) const fn key_bits(rank: usize) -> u32 {
    [63, 63, 31, 21, 15, 12, 10][rank]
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
    #[inline]
    pub fn locate(&self, region: &[Span]) -> Option<(TileKey, Part)> {
        if region.len() != self.rank {
            return None;
        }
        let (bits, mut key, mut part) = (key_bits(region.len()), 0, 0);
        for (axis, span) in self.axes.iter().zip(region) {
            let (tile, before) = axis.locate(span.start);
            if tile >> bits != 0 {
                return None;
            }
            key = key << bits | tile;
            let after = axis.size().checked_sub(before + span.len())?;
            part |= (before as u64 | (after as u64) << 32) << axis.shift;
        }
        Some((key, Part(part)))
    }

    /// The tiles that `region` touches, unless a key is too small for their indices.
    #[inline(always)]
    pub fn cover(&self, region: &[Span]) -> Option<Cover> {
        let (bits, mut cover) = (key_bits(region.len()), Cover::default());
        let mut shift = 0;
        for (axis, span) in self.axes.iter().zip(region).rev() {
            let ((first, before), (last, end)) =
                (axis.locate(span.start), axis.locate(span.end - 1));
            if last >> bits != 0 {
                return None;
            }
            cover.key |= first << shift;
            let first_margin = (before as u64) << axis.shift;
            let last_margin = ((axis.size() - 1 - end) as u64) << (axis.shift + 32);
            if first == last {
                cover.margins |= first_margin | last_margin;
            } else {
                let (tiles, step) = ((last - first) as usize + 1, 1 << shift);
                cover.ranges[cover.split_axes] = TileRange {
                    tiles,
                    step,
                    first_margin,
                    last_margin,
                };
                cover.split_axes += 1;
            }
            shift += bits;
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

/// Recognises the whole tiles of a value, a vector or a matrix, with no division.
#[derive(Clone, Copy, Default)]
#[repr(u8)]
pub(super) enum TileFinder {
    /// Finds no tile.
    #[default]
    Off,
    Value,
    Elements,
    Vector(ExactAxis),
    Matrix([ExactAxis; 2]),
}

impl TileFinder {
    pub fn new(tiling: &Tiling) -> Self {
        match tiling.axes.get(..tiling.rank) {
            Some([]) => Self::Value,
            Some([axis]) if axis.size() == 1 => Self::Elements,
            Some([axis]) => Self::Vector(ExactAxis::new(axis)),
            Some([a, b]) => Self::Matrix([a, b].map(ExactAxis::new)),
            _ => Self::Off,
        }
    }

    /// The tile that `region` is, if it is one.
    #[inline(always)]
    pub fn find(&self, region: &[Span]) -> Option<TileKey> {
        match (self, region) {
            (Self::Value, []) => Some(0),
            (Self::Elements, [span]) if span.len() == 1 => Some(span.start as u64),
            (Self::Vector(axis), [span]) => axis.find(span),
            (Self::Matrix([a, b]), [rows, columns]) => {
                Some(a.find(rows)? << key_bits(2) | b.find(columns)?)
            }
            _ => None,
        }
    }
}

/// An axis, with what is needed to divide multiples of its size exactly.
#[derive(Clone, Copy)]
pub(super) struct ExactAxis {
    size: usize,
    offset: usize,
    /// The inverse of the odd factor of the size, modulo 2^64.
    inverse: u64,
    trailing_zeros: u32,
}

impl ExactAxis {
    fn new(axis: &Axis) -> Self {
        let trailing_zeros = axis.size.trailing_zeros();
        let odd = u64::from(axis.size.get() >> trailing_zeros);
        // Each of Newton's steps doubles the correct bits, of which there are 3 at first.
        let step = |x: u64, _| x.wrapping_mul(2_u64.wrapping_sub(odd.wrapping_mul(x)));
        Self {
            size: axis.size(),
            offset: axis.offset as usize,
            inverse: (0..5).fold(odd, step),
            trailing_zeros,
        }
    }

    #[inline(always)]
    fn find(&self, span: &Span) -> Option<u64> {
        if span.len() != self.size {
            return None;
        }
        // An index that is no multiple of the size gives more than 2^64 / size.
        let product = ((span.start + self.offset) as u64).wrapping_mul(self.inverse);
        Some(product.rotate_right(self.trailing_zeros)).filter(|&tile| tile < 1 << key_bits(2))
    }
}

/// Several tiles along one axis, and the margins in the outer two, as bits of a [`Part`].
#[derive(Clone, Copy, Default)]
struct TileRange {
    tiles: usize,
    /// The difference between the keys of neighbours.
    step: u64,
    first_margin: u64,
    last_margin: u64,
}

/// The tiles that a region touches.
#[derive(Default)]
pub(super) struct Cover {
    /// The first tile.
    key: TileKey,
    /// The margins along the axes on which the region is in one tile.
    margins: u64,
    /// The number of other axes.
    split_axes: usize,
    /// The other axes, from the last to the first.
    ranges: [TileRange; MAX_RANK],
}

impl Cover {
    /// By how many the tiles exceed twice those of a halo: a tile and its nearest neighbours, along
    /// the axes on which the region is in several tiles.
    #[inline]
    pub fn excess(&self) -> usize {
        let (mut tiles, mut halo) = (1_usize, 1);
        for range in &self.ranges[..self.split_axes] {
            (tiles, halo) = (tiles.saturating_mul(range.tiles), 3 * halo);
        }
        tiles.saturating_sub(2 * halo)
    }

    /// Visits each tile, with the part of it that the region takes.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(TileKey, Part)) {
        let (row, outer) = (self.ranges[0], &self.ranges[1..self.split_axes.max(1)]);
        let mut indices = [0; MAX_RANK];
        let mut start = self.key;
        let mut margins = outer
            .iter()
            .fold(self.margins, |all, range| all | range.first_margin);
        'rows: loop {
            let (mut key, mut part) = (start, margins | row.first_margin);
            for left in (0..row.tiles.max(1)).rev() {
                visit(
                    key,
                    Part(if left == 0 {
                        part | row.last_margin
                    } else {
                        part
                    }),
                );
                (key, part) = (key + row.step, margins);
            }
            for (range, index) in outer.iter().zip(&mut indices) {
                *index += 1;
                if *index < range.tiles {
                    start += range.step;
                    margins &= !range.first_margin;
                    if *index + 1 == range.tiles {
                        margins |= range.last_margin;
                    }
                    continue 'rows;
                }
                start -= range.step * (std::mem::take(index) - 1) as u64;
                margins = margins & !range.last_margin | range.first_margin;
            }
            return;
        }
    }
}
