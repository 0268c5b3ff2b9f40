//! Blocks, and the arguments that are divided among them.

use std::ops::Range;

use ndarray::Dimension;

use super::{Pieces, Portion, Read, Tensor, Write};

/// Which part of a [spread](crate::Submit::spread) task a kernel is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    pub(crate) index: u16,
    pub(crate) count: u16,
}

impl Block {
    pub(crate) const ONLY: Self = Self { index: 0, count: 1 };

    /// This block's number, from zero.
    #[inline]
    pub fn index(self) -> usize {
        self.index.into()
    }

    /// How many blocks the task has.
    #[inline]
    pub fn count(self) -> usize {
        self.count.into()
    }

    /// This block's part of `0..len`, as a [`Split`] argument gets it. The parts are in order, and
    /// the first ones are longer by one if they cannot all be equal.
    #[inline]
    pub fn range(self, len: usize) -> Range<usize> {
        let (each, extra) = (len / self.count(), len % self.count());
        let start = |index: usize| index * each + index.min(extra);
        start(self.index())..start(self.index() + 1)
    }
}

/// How an argument is divided.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub(crate) axis: usize,
    unit: usize,
}

impl Cut {
    /// The smallest parts of a tensor of that shape.
    #[inline]
    pub(crate) fn pieces(self, shape: &[usize]) -> Pieces {
        Pieces::Split(shape[self.axis].div_ceil(self.unit))
    }

    /// A portion of an axis. No two portions of a task that was accepted have an index in common.
    #[inline]
    pub(crate) fn range(self, portion: &Portion, len: usize) -> Range<usize> {
        let units = match portion {
            Portion::Block(block) => block.range(len.div_ceil(self.unit)),
            Portion::Indices(indices) => indices.clone(),
            Portion::Tile(_) => unreachable!("a loop over tiles has no split argument"),
        };
        let index = |units: usize| units.saturating_mul(self.unit).min(len);
        index(units.start)..index(units.end)
    }
}

/// An argument of which each [`Block`], or each stretch of a [loop](crate::Submit::for_each), gets
/// its own part. `A` is a [`Read`] or a [`Write`] of a tensor. Other tasks get all of it.
#[derive(Clone, Copy, Debug)]
#[must_use = "an argument does nothing until a task takes it"]
pub struct Split<A>(pub(crate) A, pub(crate) Cut);

impl<A> Split<A> {
    /// Cuts only at multiples of `unit` indices. The last part may end with less than a unit. In
    /// a loop, each index then stands for one unit.
    ///
    /// # Panics
    /// If it is zero.
    #[track_caller]
    pub fn in_units_of(self, unit: usize) -> Self {
        assert!(unit > 0, "an argument cannot be split in units of 0");
        Self(self.0, Cut { unit, ..self.1 })
    }
}

macro_rules! splittable {
    ($($access:ident),*) => {$(
        impl<T, D: Dimension> $access<Tensor<T, D>> {
            /// Gives each block of a spread task its [range](Block::range) of `axis`, and each call
            /// of a [loop](crate::Submit::for_each) the indices that it covers.
            ///
            /// # Panics
            /// If the tensor has no such axis.
            #[track_caller]
            pub fn split(self, axis: usize) -> Split<Self> {
                let shape = self.0.shape();
                assert!(axis < shape.len(), "a tensor of shape {shape:?} has no axis {axis}");
                Split(self, Cut { axis, unit: 1 })
            }
        }
    )*};
}

splittable!(Read, Write);
