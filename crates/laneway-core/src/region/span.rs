//! Ranges of indices, and the boxes that they make.

/// The most axes that a region may have.
pub const MAX_RANK: usize = 6;

/// A half-open range of indices along one axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first index.
    pub start: usize,
    /// One past the last index, and at most `isize::MAX`.
    pub end: usize,
}

impl Span {
    /// The indices `start..end`.
    #[inline]
    pub const fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    /// Whether two spans, neither of them empty, have an index in common.
    #[inline]
    pub const fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// Whether two regions have an element in common.
#[inline]
pub(super) fn overlap(a: &[Span], b: &[Span]) -> bool {
    a.iter().zip(b).all(|(a, b)| a.overlaps(b))
}
