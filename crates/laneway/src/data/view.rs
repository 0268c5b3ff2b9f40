//! From a handle to an `ndarray` view.

use std::ops::Range;

use ndarray::{ArrayBase, ArrayView, ArrayViewMut, Axis, Dimension, RawData};
use ndarray::{ShapeBuilder, StrideShape};

use super::{Buffers, Tensor};

/// A view that borrows nothing yet.
pub struct RawView<T, D> {
    first: *mut T,
    shape: D,
    strides: D,
}

// SAFETY: it becomes a `&mut T` on the receiving thread, or, if `T` is `Sync`, a `&T`.
unsafe impl<T: Send, D: Send> Send for RawView<T, D> {}

impl<T, D: Clone> Clone for RawView<T, D> {
    #[inline]
    fn clone(&self) -> Self {
        Self {
            first: self.first,
            shape: self.shape.clone(),
            strides: self.strides.clone(),
        }
    }
}

impl<T, D: Dimension> RawView<T, D> {
    /// Finds the elements of a `tensor` that has been checked against `buffers`.
    #[inline(always)]
    pub fn new(tensor: &Tensor<T, D>, buffers: &Buffers) -> Self {
        let memory = &buffers.at(tensor.key.index).memory;
        let (offset, strides) = tensor.layout_in(memory);
        Self {
            first: memory.first.cast::<T>().wrapping_offset(offset),
            shape: tensor.shape.clone(),
            strides,
        }
    }

    #[inline(always)]
    pub fn first(&self) -> *mut T {
        self.first
    }

    pub fn strides(&self) -> impl Iterator<Item = isize> {
        self.strides.slice().iter().map(|&stride| stride as isize)
    }

    #[inline]
    pub fn len_of(&self, axis: usize) -> usize {
        self.shape[axis]
    }

    /// The part with the indices `range` along `axis`, which has them.
    #[inline]
    pub fn narrowed(mut self, axis: usize, range: Range<usize>) -> Self {
        self.shape[axis] = range.len();
        if self.shape.size() > 0 {
            let offset = range.start as isize * self.strides[axis] as isize;
            self.first = self.first.wrapping_offset(offset);
        }
        self
    }

    /// # Safety
    /// The elements stay alive, and nobody writes them, for `'v`.
    #[inline(always)]
    pub unsafe fn shared<'v>(self) -> ArrayView<'v, T, D> {
        // SAFETY: the elements are some of a valid array's (rule 2); the rest is promised.
        self.into_ndarray(|shape, lowest| unsafe { ArrayView::from_shape_ptr(shape, lowest) })
    }

    /// # Safety
    /// The elements are writable and stay alive, and nobody else reaches them, for `'v`.
    #[inline(always)]
    pub unsafe fn exclusive<'v>(self) -> ArrayViewMut<'v, T, D> {
        // SAFETY: as in `shared`.
        self.into_ndarray(|shape, lowest| unsafe { ArrayViewMut::from_shape_ptr(shape, lowest) })
    }

    #[inline(always)]
    fn into_ndarray<S: RawData<Elem = T>>(
        self,
        build: impl FnOnce(StrideShape<D>, *mut T) -> ArrayBase<S, D>,
    ) -> ArrayBase<S, D> {
        if self.shape.slice().contains(&0) {
            // `ndarray` would take strides of zero for an overlap, unless it chose them itself.
            return build(self.shape.into(), self.first);
        }
        // `ndarray` builds views with positive strides only, so start from the lowest address.
        let backwards = |axis: &usize| (self.strides[*axis] as isize) < 0;
        let (mut lowest, mut steps) = (self.first, self.strides.clone());
        for axis in (0..steps.ndim()).filter(backwards) {
            steps[axis] = steps[axis].wrapping_neg();
            lowest = lowest.wrapping_sub(steps[axis] * (self.shape[axis] - 1));
        }
        let mut view = build(self.shape.clone().strides(steps), lowest);
        for axis in (0..view.ndim()).filter(backwards) {
            view.invert_axis(Axis(axis));
        }
        view
    }
}
