//! A program's parameters, as a device gets them.

use std::any::TypeId;

use laneway_trace::AccessMode;
use smallvec::SmallVec;

use crate::Block;
use crate::data::{Cut, Portion};

/// One parameter of a [`Program`](super::Program).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Param {
    /// A number.
    Scalar(Scalar),
    /// Elements in the host's memory.
    Tensor(TensorParam),
}

macro_rules! scalars {
    ($($variant:ident($number:ty)),*) => {
        /// A number that is passed by value.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Scalar {
            $(#[doc = concat!("An `", stringify!($number), "`.")] $variant($number),)*
        }

        $(impl From<$number> for Scalar {
            fn from(number: $number) -> Self {
                Self::$variant(number)
            }
        })*
    };
}

scalars!(U32(u32), I32(i32), F32(f32), U64(u64), I64(i64), F64(f64));

/// Where a tensor parameter's elements lie. It gives no access to them: that takes
/// [`Job::read`](crate::device::Job::read) and [`Job::write`](crate::device::Job::write).
#[derive(Clone, Debug)]
pub struct TensorParam {
    pub(super) first: *mut u8,
    pub(super) shape: SmallVec<[usize; 4]>,
    pub(super) strides: SmallVec<[isize; 4]>,
    /// The type and its size.
    pub(super) element: (TypeId, usize),
    pub(super) mode: AccessMode,
    pub(super) tensor: u64,
    pub(super) version: u64,
}

// SAFETY: this only describes memory, and its elements are `Send + Sync`.
unsafe impl Send for TensorParam {}
// SAFETY: as above.
unsafe impl Sync for TensorParam {}

impl TensorParam {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The step along each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// Whether the elements are `T`s.
    pub fn is<T: 'static>(&self) -> bool {
        self.element.0 == TypeId::of::<T>()
    }

    /// The bytes of one element.
    pub fn element_size(&self) -> usize {
        self.element.1
    }

    /// The bytes of all elements, with no gaps between them.
    pub fn byte_len(&self) -> usize {
        let elements = self.shape.iter().product::<usize>();
        elements.saturating_mul(self.element_size())
    }

    /// What the task does with the elements. With [`AccessMode::Write`] they need no copying in.
    pub fn mode(&self) -> AccessMode {
        self.mode
    }

    /// The element whose indices are all zero. A device can tell by it that the user has lent
    /// memory of the device's own, which needs no staging.
    ///
    /// While a device holds the job it may use the elements as [`mode`](Self::mode) says, but not
    /// the gaps between them.
    pub fn as_ptr(&self) -> *mut u8 {
        self.first
    }

    /// An id, within this run, of the tensor that the elements are part of.
    pub fn tensor_id(&self) -> u64 {
        self.tensor
    }

    /// If two of a run's jobs have the same [id](Self::tensor_id) and version, nothing but
    /// programs for the same type of core wrote the elements that both take between them. So a
    /// device that keeps its copies in step with its own programs need not stage those again.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub(super) fn part(&self, cut: Cut, block: Block) -> Self {
        let (mut part, range) = (
            self.clone(),
            cut.range(&Portion::Block(block), self.shape[cut.axis]),
        );
        part.shape[cut.axis] = range.len();
        if !range.is_empty() {
            let offset = range.start as isize * self.strides[cut.axis];
            part.first = self
                .first
                .wrapping_offset(offset * self.element_size() as isize);
        }
        part
    }

    /// Calls `visit` with each stretch of adjacent elements, in row-major order: where it starts,
    /// and which bytes of a dense copy it stands for.
    pub(crate) fn for_each_run(&self, mut visit: impl FnMut(*mut u8, std::ops::Range<usize>)) {
        let (size, mut outer, mut elements) = (self.element_size(), self.shape.len(), 1);
        while let Some(axis) = outer.checked_sub(1)
            && (self.shape[axis] == 1 || self.strides[axis] == elements as isize)
        {
            (outer, elements) = (axis, elements * self.shape[axis]);
        }
        let (run, mut index) = (elements * size, SmallVec::<[usize; 4]>::from_elem(0, outer));
        for start in (0..self.byte_len()).step_by(run.max(1)) {
            let steps = index.iter().zip(&self.strides);
            let offset: isize = steps.map(|(&i, stride)| i as isize * stride).sum();
            visit(
                self.first.wrapping_offset(offset * size as isize),
                start..start + run,
            );
            for (i, &len) in index.iter_mut().zip(&self.shape[..outer]).rev() {
                *i = (*i + 1) % len;
                if *i != 0 {
                    break;
                }
            }
        }
    }
}
