//! The argument of [`Tensor::slice`].

use std::ops::RangeBounds;

use ndarray::{Dimension, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6};

use super::tensor::Tensor;

/// One range of indices for each axis of a `D`: a range for a vector, and otherwise a tuple of
/// ranges.
pub trait Ranges<D>: sealed::Narrow<D> {}

impl<D, R: sealed::Narrow<D>> Ranges<D> for R {}

mod sealed {
    pub trait Narrow<D> {
        fn narrow<T>(self, tensor: &mut super::Tensor<T, D>)
        where
            D: super::Dimension;
    }
}

impl<R: RangeBounds<usize>> sealed::Narrow<Ix1> for R {
    #[inline(always)]
    #[track_caller]
    fn narrow<T>(self, tensor: &mut Tensor<T, Ix1>) {
        tensor.narrow(0, self);
    }
}

macro_rules! tuple_ranges {
    ($($dim:ty: $($range:ident $axis:tt),*;)*) => {$(
        impl<$($range: RangeBounds<usize>),*> sealed::Narrow<$dim> for ($($range),*) {
            #[inline(always)]
            #[track_caller]
            fn narrow<T>(self, tensor: &mut Tensor<T, $dim>) {
                $(tensor.narrow($axis, self.$axis);)*
            }
        }
    )*};
}

tuple_ranges! {
    Ix2: A 0, B 1;
    Ix3: A 0, B 1, C 2;
    Ix4: A 0, B 1, C 2, D 3;
    Ix5: A 0, B 1, C 2, D 3, E 4;
    Ix6: A 0, B 1, C 2, D 3, E 4, F 5;
}

impl<T, D: Dimension> Tensor<T, D> {
    /// The box with one range per axis: `v.slice(2..4)`, `m.slice((0..8, ..))`.
    ///
    /// # Panics
    /// If a range is out of bounds.
    #[inline(always)]
    #[track_caller]
    #[must_use]
    pub fn slice(&self, ranges: impl Ranges<D>) -> Self {
        let mut part = self.clone();
        ranges.narrow(&mut part);
        part
    }
}
