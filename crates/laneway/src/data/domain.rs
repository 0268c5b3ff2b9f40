//! What a parallel loop goes over.

use std::ops::Range;

use super::{Division, Portion, Tile, Tiles};
use crate::KernelError;

/// What [`for_each`](crate::Submit::for_each) goes over: a `Range<usize>`, or [`Tiles`].
pub trait Domain: sealed::Items<Self::Part> + Send + Sync {
    /// What one call of the kernel covers: a stretch of the range, or one [`Tile`].
    type Part;
}

mod sealed {
    use super::{Division, KernelError, Portion, Range};

    pub trait Items<Part> {
        fn division(&self) -> Division;

        /// Makes the calls for some `items`, which count from zero.
        fn visit(
            &self,
            items: Range<usize>,
            call: impl FnMut(Part, Portion) -> Result<(), KernelError>,
        ) -> Result<(), KernelError>;
    }
}

impl Domain for Range<usize> {
    type Part = Self;
}

impl sealed::Items<Self> for Range<usize> {
    fn division(&self) -> Division {
        Division::Indices(self.len())
    }

    #[inline]
    fn visit(
        &self,
        items: Self,
        mut call: impl FnMut(Self, Portion) -> Result<(), KernelError>,
    ) -> Result<(), KernelError> {
        if items.is_empty() {
            return Ok(());
        }
        let indices = self.start + items.start..self.start + items.end;
        call(indices, Portion::Indices(items))
    }
}

impl<T> Domain for Tiles<T> {
    type Part = Tile;
}

impl<T> sealed::Items<Tile> for Tiles<T> {
    fn division(&self) -> Division {
        Division::Tiles(self.grid())
    }

    #[inline]
    fn visit(
        &self,
        items: Range<usize>,
        mut call: impl FnMut(Tile, Portion) -> Result<(), KernelError>,
    ) -> Result<(), KernelError> {
        items.into_iter().try_for_each(|item| {
            let tile = self.nth(item);
            let portion = Portion::Tile(tile.index);
            call(tile, portion)
        })
    }
}
