//! The argument through which a kernel gets its thread's copy.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use laneway_trace::AccessMode;
use ndarray::{ArrayViewMut, Dimension, Ix0};

use super::copies::Copies;
use super::groups::Group;
use super::merge::Merge;
use super::{Loans, Reducer};
use crate::data::{Buffers, Claims, Layout, Leaf, Open, Portion};
use crate::work::{Body, Located};
use crate::{Error, Tensor, Value, Views, ViewsOf};

/// An argument of which the kernel gets its worker's copy, to add to. `H` is a [`Tensor`] or a
/// [`Value`], and `R` a [`Reducer`]. It comes from [`Tensor::reduce`].
#[derive(Clone, Copy)]
#[must_use = "an argument does nothing until a task takes it"]
pub struct Reduce<H, R> {
    handle: H,
    reducer: R,
    copies: CopiesAt,
}

impl<H, R> Reduce<H, R> {
    #[inline]
    pub(crate) fn new(handle: H, reducer: R) -> Self {
        Self {
            handle,
            reducer,
            copies: CopiesAt(std::ptr::null()),
        }
    }
}

impl<H: fmt::Debug, R> fmt::Debug for Reduce<H, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reduce").field(&self.handle).finish()
    }
}

/// A group's [`Copies`]. It is null until the argument joins one, which an empty one never does.
#[derive(Clone, Copy)]
pub struct CopiesAt(*const ());

// SAFETY: `Copies` are `Sync`.
unsafe impl Send for CopiesAt {}
// SAFETY: as above.
unsafe impl Sync for CopiesAt {}

/// A [`Reduce`], with its types erased.
pub trait Reducing {
    /// Its elements in their order, unless it has none.
    fn layout(&self, buffers: &Buffers) -> Option<Layout>;

    /// Whether `reducer` is of the same type as its own, and equal.
    fn agrees_with(&self, reducer: &dyn Any) -> bool;

    /// # Safety
    /// The group is dropped while the type of the elements is alive.
    unsafe fn found_group(&self, layout: Layout, name: String) -> Group;

    /// # Safety
    /// The group has its layout, agrees with it, and is on the same buffer.
    unsafe fn join(&mut self, group: &Group);
}

macro_rules! reduced_argument {
    ($($handle:ty [$($param:ident)?], $dim:ty => $view:ty, $finish:expr;)*) => {$(
        impl<T, $($param: Dimension,)? R> Reducing for Reduce<$handle, R>
        where
            T: Send + Sync,
            R: Reducer<T>,
        {
            fn layout(&self, buffers: &Buffers) -> Option<Layout> {
                self.handle.as_ref().layout(buffers)
            }

            fn agrees_with(&self, reducer: &dyn Any) -> bool {
                reducer.downcast_ref() == Some(&self.reducer)
            }

            unsafe fn found_group(&self, layout: Layout, name: String) -> Group {
                // SAFETY: the caller's promise.
                unsafe { found_group(self.handle.as_ref(), &self.reducer, layout, name) }
            }

            unsafe fn join(&mut self, group: &Group) {
                self.copies = group.copies;
            }
        }

        impl<'v, T, $($param,)? R> Views<'v> for Reduce<$handle, R> {
            type Out = $view;
        }

        impl<T: Send + Sync, $($param: Dimension,)? R: Reducer<T>> Open for Reduce<$handle, R> {
            type Raw = (CopiesAt, $dim);
            const REDUCES: bool = true;

            #[inline]
            fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
                claims.add(self.handle.as_ref(), AccessMode::Reduce, buffers)
            }

            #[inline(always)]
            fn leaves(&mut self, visit: &mut impl FnMut(Leaf<'_>)) {
                visit(Leaf::Copy(self));
            }

            #[inline]
            fn locate(&self, _: &Buffers) -> Self::Raw {
                (self.copies, self.handle.as_ref().shape.clone())
            }

            #[inline]
            fn part(raw: &Self::Raw, _: &Portion) -> Self::Raw {
                raw.clone()
            }

            #[inline]
            unsafe fn open<'v>(raw: Self::Raw, loans: &mut Loans) -> ViewsOf<'v, Self> {
                // SAFETY: the caller's promise.
                $finish(unsafe { open::<T, $dim, R>(raw, loans) })
            }
        }
    )*};
}

reduced_argument! {
    Tensor<T, D> [D], D => ArrayViewMut<'v, T, D>, std::convert::identity;
    Value<T> [], Ix0 => &'v mut T, ArrayViewMut::into_scalar;
}

/// # Safety
/// As for [`Reducing::found_group`].
unsafe fn found_group<T: Send + Sync, D: Dimension, R: Reducer<T>>(
    tensor: &Tensor<T, D>,
    reducer: &R,
    layout: Layout,
    name: String,
) -> Group {
    let reducer = Arc::new(reducer.clone());
    let copies = Arc::new(Copies::new(reducer.clone(), tensor.shape.size()));
    let at = CopiesAt(Arc::as_ptr(&copies).cast());
    let target = Located::new(tensor.update());
    let merge: Box<dyn Body + '_> = Box::new(Merge { target, copies });
    Group {
        layout,
        name,
        reducer,
        joined_in: 0,
        copies: at,
        // SAFETY: only the lifetime changes, and the caller keeps to it.
        merge: unsafe { std::mem::transmute::<Box<dyn Body + '_>, Box<dyn Body>>(merge) },
    }
}

/// # Safety
/// As for [`Open::open`], of an argument with these types.
#[inline]
unsafe fn open<'v, T: Send, D: Dimension, R: Reducer<T>>(
    (CopiesAt(copies), shape): (CopiesAt, D),
    loans: &mut Loans,
) -> ArrayViewMut<'v, T, D> {
    // SAFETY: a group on the same buffer with an agreeing reducer has copies of this type, and they
    // outlive its members (rule 1).
    let elements = unsafe {
        copies
            .cast::<Copies<T, R>>()
            .as_ref()
            .map(|c| c.lend(loans))
    };
    ArrayViewMut::from_shape(shape, elements.unwrap_or_default()).expect("a copy has that shape")
}
