//! The handle to a tensor, or to a part of one.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Range, RangeBounds};

use laneway_trace::AccessMode;
use ndarray::{Axis, Dimension, IntoDimension, Ix1, Ix2, Ix3, Ix4, IxDyn, RemoveAxis};

use super::buffers::Key;
use super::ranges::{Ranges, span_within};
use super::{Buffers, Memory, Read, Region, Span, Tiles, Write};
use crate::reduce::{Reduce, Reducer};
use crate::{Error, ErrorKind};

/// A handle to the elements of a lent array or a temporary, or to some of them.
///
/// A handle gives no access by itself. [`read`](Self::read), [`write`](Self::write) and
/// [`update`](Self::update) make it a task's argument, and the kernel then gets an `ndarray` view.
/// Two tasks wait for each other only if they share an element and one of them writes it.
///
/// ```
/// # use laneway::{Runtime, ndarray::Array2};
/// let mut grid = Array2::<f32>::zeros((4, 6));
/// Runtime::new()?.stream(|s| {
///     let grid = s.lend(&mut grid);
///     // These two run at once.
///     s.task("left", grid.slice((.., ..3)).write(), |mut left| left.fill(1.0))?;
///     s.task("right", grid.slice((.., 3..)).write(), |mut right| right.fill(2.0))?;
///     Ok(())
/// })?;
/// assert_eq!(grid.sum(), 36.0);
/// # Ok::<(), laneway::Error>(())
/// ```
pub struct Tensor<T, D> {
    pub(crate) key: Key,
    pub(crate) shape: D,
    /// Signed, in elements, and stored as `ndarray` stores them.
    pub(crate) strides: D,
    pub(crate) place: Place<D>,
    /// Invariant, since the handle can be written through.
    element: PhantomData<fn(T) -> T>,
}

/// A vector's handle.
pub type Tensor1<T> = Tensor<T, Ix1>;
/// A matrix's handle.
pub type Tensor2<T> = Tensor<T, Ix2>;
/// A handle with three axes.
pub type Tensor3<T> = Tensor<T, Ix3>;
/// A handle with four axes.
pub type Tensor4<T> = Tensor<T, Ix4>;
/// A handle whose number of axes is known only at run time.
pub type TensorD<T> = Tensor<T, IxDyn>;

/// Where in its buffer a handle lies.
#[derive(Clone, Copy)]
pub(crate) enum Place<D> {
    /// The handle has the buffer's axes, and starts at these indices.
    Aligned(D),
    /// It starts this many elements after the buffer's first. It is still a box of the buffer if
    /// axes were only reordered or fixed.
    Rearranged { offset: isize, boxed: bool },
}

/// Equal only for handles with the same elements in the same order.
#[derive(PartialEq)]
pub struct Layout {
    buffer: u64,
    offset: isize,
    shape: IxDyn,
    strides: IxDyn,
}

impl<T, D: Dimension> Tensor<T, D> {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.shape.slice()
    }

    /// The shape as a number or a tuple, as in `ndarray`.
    pub fn dim(&self) -> D::Pattern {
        self.shape.clone().into_pattern()
    }

    /// An argument that the kernel reads, as an [`ArrayView`](ndarray::ArrayView).
    #[inline]
    pub fn read(&self) -> Read<Self> {
        Read(self.clone())
    }

    /// An argument that the kernel overwrites, as an [`ArrayViewMut`](ndarray::ArrayViewMut). It
    /// is ordered like [`update`](Self::update), and says that the old contents do not matter.
    #[inline]
    pub fn write(&self) -> Write<Self> {
        Write(self.clone(), AccessMode::Write)
    }

    /// An argument that the kernel reads and writes, as an
    /// [`ArrayViewMut`](ndarray::ArrayViewMut).
    #[inline]
    pub fn update(&self) -> Write<Self> {
        Write(self.clone(), AccessMode::Update)
    }

    /// An update that gives up its place in the order. Consecutive tasks that commute on an element
    /// run one at a time, whichever is ready first, so sums of floats may round differently from
    /// run to run. One that fails does not cancel the others.
    ///
    /// A task that is spread, is a loop, returns a future or runs on a device keeps its place, as
    /// for an update.
    #[inline]
    pub fn commute(&self) -> Write<Self> {
        Write(self.clone(), AccessMode::Commute)
    }

    /// An argument that the kernel adds to. It gets an [`ArrayViewMut`](ndarray::ArrayViewMut) of
    /// its worker's copy, which starts as the `reducer`'s identity and may hold other tasks' parts.
    /// So tasks that [reduce](crate::reduce) run at once, and floats may round differently from run
    /// to run.
    ///
    /// A task named `KERNEL (merge)` adds the copies to the tensor before its next other use, or
    /// else at the end. If one of the tasks fails, none of their parts is added.
    #[inline]
    pub fn reduce<R: Reducer<T>>(&self, reducer: R) -> Reduce<Self, R> {
        Reduce::new(self.clone(), reducer)
    }

    /// The box with one range per axis: `v.slice(2..4)`, `m.slice((0..8, ..))`.
    ///
    /// # Panics
    /// If a range is out of bounds.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn slice(&self, ranges: impl Ranges<D>) -> Self {
        let mut part = self.clone();
        ranges.narrow(&mut part);
        part
    }

    /// The elements whose index along `axis` is in `range`.
    ///
    /// # Panics
    /// If the axis or the range is out of bounds.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn slice_axis(&self, axis: usize, range: impl RangeBounds<usize>) -> Self {
        let mut part = self.clone();
        part.narrow(axis, range);
        part
    }

    /// Cuts `axis` into stretches of `size` indices, of which the last may be shorter. Each comes
    /// with its range, for cutting other data alike.
    ///
    /// ```
    /// # use laneway::{Graph, ndarray::Array2};
    /// let matrix = Graph::builder().own(Array2::<f32>::zeros((5, 3)));
    /// let bands = matrix.chunks(0, 2).map(|(rows, band)| (rows, band.dim()));
    /// assert_eq!(Vec::from_iter(bands), [(0..2, (2, 3)), (2..4, (2, 3)), (4..5, (1, 3))]);
    /// ```
    ///
    /// # Panics
    /// If the axis is out of bounds, or the size is zero.
    #[track_caller]
    pub fn chunks(
        &self,
        axis: usize,
        size: usize,
    ) -> impl ExactSizeIterator<Item = (Range<usize>, Self)> + Clone + use<T, D> {
        assert!(size > 0, "an axis cannot be cut into chunks of 0");
        let (whole, len) = (self.clone(), self.shape[axis]);
        (0..len).step_by(size).map(move |start| {
            let range = start..start + size.min(len - start);
            (range.clone(), whole.slice_axis(axis, range))
        })
    }

    /// The elements at `index` along `axis`, without that axis: a row, a column, a plane.
    ///
    /// # Panics
    /// If the axis or the index is out of bounds.
    #[track_caller]
    pub fn index_axis(&self, axis: usize, index: usize) -> Tensor<T, D::Smaller>
    where
        D: RemoveAxis,
    {
        let plane = self.slice_axis(axis, index..=index);
        let (shape, strides) = (&plane.shape, &plane.strides);
        plane.rearranged(
            shape.remove_axis(Axis(axis)),
            strides.remove_axis(Axis(axis)),
            true,
        )
    }

    /// The same elements with the axes in reverse order.
    #[must_use]
    pub fn t(&self) -> Self {
        let (mut shape, mut strides) = (self.shape.clone(), self.strides.clone());
        shape.slice_mut().reverse();
        strides.slice_mut().reverse();
        self.rearranged(shape, strides, true)
    }

    /// The same elements, with the axes in the order of `axes`.
    ///
    /// # Panics
    /// Unless that has each axis once.
    #[track_caller]
    #[must_use]
    pub fn permuted_axes(&self, axes: impl IntoDimension<Dim = D>) -> Self {
        let (axes, rank) = (axes.into_dimension(), self.shape.ndim());
        let axes = axes.slice();
        assert!(
            axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis)),
            "{axes:?} is not an order of {rank} axes"
        );
        let (mut shape, mut strides) = (self.shape.clone(), self.strides.clone());
        for (new, &old) in axes.iter().enumerate() {
            (shape[new], strides[new]) = (self.shape[old], self.strides[old]);
        }
        self.rearranged(shape, strides, true)
    }

    /// The same elements in another shape, in row-major order.
    ///
    /// A part of a reshaped tensor stands for everything between its first and last element, so
    /// tasks on it may wait for more than they need to.
    ///
    /// # Errors
    /// If the sizes differ, or the elements are not contiguous and in row-major order.
    pub fn reshape<S: IntoDimension>(&self, shape: S) -> Result<Tensor<T, S::Dim>, Error> {
        let (shape, dense) = (shape.into_dimension(), row_major(&self.shape));
        let in_order = |axis| self.shape[axis] == 1 || self.strides[axis] == dense[axis];
        let problem = if checked_size(&shape) != Some(self.shape.size()) {
            "the sizes differ"
        } else if !self.is_empty() && !(0..dense.ndim()).all(in_order) {
            "its elements are not contiguous and in row-major order"
        } else {
            return Ok(self.rearranged(shape.clone(), row_major(&shape), false));
        };
        let (from, to) = (self.shape(), shape.slice());
        let message = format!("cannot reshape a tensor of shape {from:?} to {to:?}: {problem}");
        Err(Error::new(ErrorKind::Shape, message))
    }

    /// The same handle, with its number of axes known only at run time.
    pub fn into_dyn(self) -> Tensor<T, IxDyn> {
        self.retyped().expect("IxDyn takes any number of axes")
    }

    /// The same handle, with its number of axes in its type.
    ///
    /// # Errors
    /// If an `E` has another number of axes.
    pub fn into_dimensionality<E: Dimension>(self) -> Result<Tensor<T, E>, Error> {
        self.retyped().ok_or_else(|| {
            let (shape, rank) = (self.shape(), E::NDIM.unwrap_or_default());
            let message = format!("a tensor of shape {shape:?} does not have {rank} axes");
            Error::new(ErrorKind::Shape, message)
        })
    }

    /// The same place, as that of `U`s.
    ///
    /// # Safety
    /// Views are made from the result only if that is what lies there.
    pub(crate) unsafe fn cast<U>(&self) -> Tensor<U, D> {
        let Self {
            key,
            shape,
            strides,
            place,
            ..
        } = self.clone();
        Tensor {
            key,
            shape,
            strides,
            place,
            element: PhantomData,
        }
    }

    /// Which elements it has and in what order, unless it has none.
    pub(crate) fn layout(&self, buffers: &Buffers) -> Option<Layout> {
        let (offset, strides) = self.layout_in(&buffers.at(self.key.index).memory);
        (!self.is_empty()).then(|| Layout {
            buffer: self.key.id(),
            offset,
            shape: self.shape.clone().into_dyn(),
            strides: strides.into_dyn(),
        })
    }

    /// The handle's elements, each of `size` bytes, as a buffer of their own.
    pub(crate) fn memory_in(&self, memory: &Memory, size: usize) -> Memory {
        let (offset, strides) = self.layout_in(memory);
        let first = memory.first.wrapping_offset(offset * size as isize);
        Memory::new(
            first,
            self.shape(),
            bytemuck::cast_slice(strides.slice()),
            memory.writable,
        )
    }

    /// The offset of the first element, and the strides.
    #[inline(always)]
    pub(super) fn layout_in(&self, memory: &Memory) -> (isize, D) {
        let mut strides = self.strides.clone();
        let offset = match &self.place {
            _ if self.is_empty() => 0,
            Place::Aligned(corner) => {
                // A graph may have been bound to memory of another layout.
                for (stride, &actual) in strides.slice_mut().iter_mut().zip(&memory.strides) {
                    *stride = actual as usize;
                }
                offset_of(corner.slice().iter().copied(), &strides)
            }
            &Place::Rearranged { offset, .. } => offset,
        };
        (offset, strides)
    }

    pub(super) fn whole(key: Key, memory: &Memory) -> Self {
        let origin = D::zeros(memory.shape.len());
        let (mut shape, mut strides) = (origin.clone(), origin.clone());
        for axis in 0..origin.ndim() {
            (shape[axis], strides[axis]) = (memory.shape[axis], memory.strides[axis] as usize);
        }
        Self {
            key,
            shape,
            strides,
            place: Place::Aligned(origin),
            element: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.shape.size() == 0
    }

    #[inline]
    #[track_caller]
    pub(super) fn narrow(&mut self, axis: usize, range: impl RangeBounds<usize>) {
        let Span { start, end } = span_within(range, axis, self.shape[axis]);
        self.shape[axis] = end - start;
        match &mut self.place {
            Place::Aligned(corner) => corner[axis] += start,
            Place::Rearranged { offset, .. } => {
                *offset = offset.wrapping_add(start.wrapping_mul(self.strides[axis]) as isize);
            }
        }
    }

    /// Finds a region of the buffer that holds all of the handle's elements, of which there are
    /// some. Returns the buffer's number of axes, and may leave further ones as they are.
    #[inline(always)]
    pub(super) fn write_region(&self, memory: &Memory, region: &mut Region) -> usize {
        match &self.place {
            Place::Aligned(corner) => {
                for (axis, span) in region.0.iter_mut().enumerate().take(corner.ndim()) {
                    *span = Span::new(corner[axis], corner[axis] + self.shape[axis]);
                }
                corner.ndim()
            }
            &Place::Rearranged { offset, boxed } => {
                let last = offset_of(self.shape().iter().map(|len| len - 1), &self.strides);
                *region = memory.region_between(offset, offset + last, boxed);
                memory.shape.len()
            }
        }
    }

    fn rearranged<E>(&self, shape: E, strides: E, keeps_box: bool) -> Tensor<T, E> {
        let (offset, boxed) = match &self.place {
            Place::Aligned(at) => (offset_of(at.slice().iter().copied(), &self.strides), true),
            &Place::Rearranged { offset, boxed } => (offset, boxed),
        };
        Tensor {
            key: self.key,
            shape,
            strides,
            place: Place::Rearranged {
                offset,
                boxed: boxed && keeps_box,
            },
            element: PhantomData,
        }
    }

    fn retyped<E: Dimension>(&self) -> Option<Tensor<T, E>> {
        Some(Tensor {
            key: self.key,
            shape: E::from_dimension(&self.shape)?,
            strides: E::from_dimension(&self.strides)?,
            place: match &self.place {
                Place::Aligned(corner) => Place::Aligned(E::from_dimension(corner)?),
                &Place::Rearranged { offset, boxed } => Place::Rearranged { offset, boxed },
            },
            element: PhantomData,
        })
    }
}

impl<T> Tensor<T, Ix2> {
    /// Cuts the matrix into tiles of `(rows, columns)` elements.
    ///
    /// # Panics
    /// If either is zero.
    #[track_caller]
    pub fn tiles(&self, tile: (usize, usize)) -> Tiles<T> {
        Tiles::new(*self, tile)
    }
}

/// Wraps only for an empty handle, whose offset is never used.
#[inline]
fn offset_of(index: impl Iterator<Item = usize>, strides: &impl Dimension) -> isize {
    let steps = index.zip(strides.slice());
    steps.fold(0usize, |sum, (i, &stride)| {
        sum.wrapping_add(i.wrapping_mul(stride))
    }) as isize
}

/// The number of elements, if `ndarray` can index that shape. It ignores axes of length zero.
pub(crate) fn checked_size(shape: &impl Dimension) -> Option<usize> {
    let mut lengths = shape.slice().iter().map(|&len| len.max(1));
    let extent = lengths.try_fold(1, usize::checked_mul)?;
    (extent <= isize::MAX as usize).then(|| shape.size())
}

pub(crate) fn row_major<D: Dimension>(shape: &D) -> D {
    let (mut strides, mut step) = (shape.clone(), 1);
    for stride in strides.slice_mut().iter_mut().rev() {
        step *= std::mem::replace(stride, step);
    }
    strides
}

impl<T, D: Clone> Clone for Tensor<T, D> {
    #[inline]
    fn clone(&self) -> Self {
        Self {
            shape: self.shape.clone(),
            strides: self.strides.clone(),
            place: self.place.clone(),
            ..*self
        }
    }
}

impl<T, D> AsRef<Self> for Tensor<T, D> {
    #[inline]
    fn as_ref(&self) -> &Self {
        self
    }
}

impl<T, D: Copy> Copy for Tensor<T, D> {}

impl<T, D: fmt::Debug> fmt::Debug for Tensor<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Tensor");
        fields.field("shape", &self.shape).finish_non_exhaustive()
    }
}
