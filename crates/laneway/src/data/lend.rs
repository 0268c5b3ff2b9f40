//! What can be lent to a run.

use ndarray::{ArrayBase, ArrayView, ArrayViewMut, Data, DataMut, Dimension, Ix1};

use super::Memory;

/// Data that a stream or graph can borrow for `'env` as a [`Tensor`](super::Tensor), with no
/// copy: a reference to an array, slice or `Vec`, or an `ndarray` view of any layout. What is
/// borrowed mutably may be written.
pub trait Lend<'env>: sealed::IntoMemory {
    /// The type of the elements.
    type Elem: Send + Sync + 'env;
    /// The number of axes.
    type Dim: Dimension;
}

mod sealed {
    pub trait IntoMemory {
        /// Ends the borrow as far as the compiler knows. The caller keeps it up.
        fn into_memory(self) -> super::Memory;
    }
}
pub(crate) use sealed::IntoMemory;

impl<T, D: Dimension> IntoMemory for ArrayView<'_, T, D> {
    fn into_memory(self) -> Memory {
        Memory::new(self.as_ptr(), self.shape(), self.strides(), false)
    }
}

impl<T, D: Dimension> IntoMemory for ArrayViewMut<'_, T, D> {
    fn into_memory(mut self) -> Memory {
        Memory::new(self.as_mut_ptr(), self.shape(), self.strides(), true)
    }
}

impl<'env, 'a: 'env, T: Send + Sync, D: Dimension> Lend<'env> for ArrayView<'a, T, D> {
    type Elem = T;
    type Dim = D;
}

impl<'env, 'a: 'env, T: Send + Sync, D: Dimension> Lend<'env> for ArrayViewMut<'a, T, D> {
    type Elem = T;
    type Dim = D;
}

impl Memory {
    /// A value, as an array with no axes. The caller keeps the borrow up.
    pub(crate) fn of_value<T>(value: &mut T) -> Self {
        Self::new(std::ptr::from_mut(value), &[], &[], true)
    }
}

macro_rules! lend_as_view {
    ($([$($generics:tt)*] $data:ty => $view:ident<$dim:ty>;)*) => {$(
        impl<'a, T: 'a, $($generics)*> IntoMemory for $data {
            fn into_memory(self) -> Memory {
                $view::<T, $dim>::from(self).into_memory()
            }
        }

        impl<'env, 'a: 'env, T: Send + Sync + 'a, $($generics)*> Lend<'env> for $data {
            type Elem = T;
            type Dim = $dim;
        }
    )*};
}

lend_as_view! {
    [S: Data<Elem = T>, D: Dimension] &'a ArrayBase<S, D> => ArrayView<D>;
    [S: DataMut<Elem = T>, D: Dimension] &'a mut ArrayBase<S, D> => ArrayViewMut<D>;
    [] &'a [T] => ArrayView<Ix1>;
    [] &'a mut [T] => ArrayViewMut<Ix1>;
    [] &'a Vec<T> => ArrayView<Ix1>;
    [] &'a mut Vec<T> => ArrayViewMut<Ix1>;
    [const N: usize] &'a [T; N] => ArrayView<Ix1>;
    [const N: usize] &'a mut [T; N] => ArrayViewMut<Ix1>;
}
