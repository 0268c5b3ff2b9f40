//! Boxes of elements.

/// The axes that are compared. Along any further ones, regions count as overlapping.
pub(crate) const MAX_RANK: usize = 6;

/// The indices `start..end` of one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    #[inline]
    pub const fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    #[inline(always)]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// A box that holds at least one element. Axes that the tensor lacks are `0..1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Region<const N: usize = MAX_RANK>(pub [Span; N]);

impl<const N: usize> Region<N> {
    pub const POINT: Self = Self([Span::new(0, 1); N]);

    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a.overlaps(b))
    }

    /// The same box, with all the axes that are compared.
    pub fn widened(&self) -> Region {
        let mut wide = Region::POINT;
        wide.0[..N].copy_from_slice(&self.0);
        wide
    }

    /// What it shares with an overlapping box.
    pub fn intersection(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|axis| {
            let (a, b) = (self.0[axis], other.0[axis]);
            Span::new(a.start.max(b.start), a.end.min(b.end))
        }))
    }

    /// Cuts what lies outside all the overlapping `holes` into disjoint boxes.
    pub fn subtract_all(self, holes: Vec<Self>, mut piece: impl FnMut(Self)) {
        let mut left = vec![(self, holes)];
        while let Some((region, holes)) = left.pop() {
            // A hole from the middle tends to leave half of the others on each side.
            let Some(hole) = holes.get(holes.len() / 2) else {
                piece(region);
                continue;
            };
            region.subtract(hole, |rest| {
                let inside = holes.iter().filter(|hole| hole.overlaps(&rest));
                left.push((rest, inside.copied().collect()));
            });
        }
    }

    /// Cuts what lies outside the overlapping `hole` into disjoint boxes.
    #[inline]
    pub fn subtract(mut self, hole: &Self, mut piece: impl FnMut(Self)) {
        for (axis, cut) in hole.0.iter().enumerate() {
            let Span { start, end } = self.0[axis];
            for outside in [Span::new(start, cut.start), Span::new(cut.end, end)] {
                if outside.start < outside.end {
                    self.0[axis] = outside;
                    piece(self);
                }
            }
            self.0[axis] = Span::new(start.max(cut.start), end.min(cut.end));
        }
    }
}
