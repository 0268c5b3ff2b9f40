//! Memory that a run or a graph owns: what it was given, and what its tasks return.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use ndarray::{Array, Dimension};

use super::{IntoMemory, Memory};

/// Where some elements lie, and what keeps them there until it is dropped.
pub struct Owned<'env> {
    pub(crate) memory: Memory,
    pub(crate) keeper: Box<dyn Send + 'env>,
}

impl<'env> Owned<'env> {
    pub(crate) fn array<T, D>(mut array: Array<T, D>) -> Self
    where
        T: Send + Sync + 'env,
        D: Dimension + 'env,
    {
        // The elements are on the heap, so they stay where they are.
        Self {
            memory: array.view_mut().into_memory(),
            keeper: Box::new(array),
        }
    }

    pub(crate) fn value<T: Send + 'env>(value: T) -> Self {
        let place = NonNull::from(Box::leak(Box::new(value)));
        Self {
            memory: Memory::new(place.as_ptr(), &[], &[], true),
            keeper: Box::new(Keeper(place)),
        }
    }

    /// A [`Returned<T>`] that is still empty. Once it is not, it can be taken for a `T`.
    pub(crate) fn room_for<T: Send + 'env>() -> Self {
        let mut owned = Self::value(Returned::<T> {
            value: MaybeUninit::uninit(),
            is_present: false,
        });
        let flag = std::mem::offset_of!(Returned<T>, is_present);
        owned.memory.presence = NonNull::new(owned.memory.first.wrapping_add(flag).cast());
        owned
    }
}

/// A `Box` whose contents others may point to while it moves.
struct Keeper<T>(NonNull<T>);

// SAFETY: it owns the `T`.
unsafe impl<T: Send> Send for Keeper<T> {}

impl<T> Drop for Keeper<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer is from a box, and the front end drops it after its last user.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// What a task has returned, if it ever has.
#[repr(C)]
pub(crate) struct Returned<T> {
    value: MaybeUninit<T>,
    is_present: bool,
}

impl<T> Returned<T> {
    pub fn set(&mut self, value: T) {
        let new = Self {
            value: MaybeUninit::new(value),
            is_present: true,
        };
        drop(std::mem::replace(self, new));
    }
}

impl<T> Drop for Returned<T> {
    fn drop(&mut self) {
        if self.is_present {
            // SAFETY: only `set` makes it present.
            unsafe { self.value.assume_init_drop() }
        }
    }
}
