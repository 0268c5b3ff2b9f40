//! Tuples, options, arrays and vectors of arguments. The promise that a caller makes for a list
//! covers every member.

use std::mem::MaybeUninit;

use laneway_core::error::Error;
use laneway_core::memory::Buffers;
use laneway_core::submit::Argument;

use super::args::{Call, Open, Views, ViewsOf};

macro_rules! tuple_arguments {
    ($(($($A:ident $index:tt),*))*) => {$(
        impl<'v, $($A: Views<'v>),*> Views<'v> for ($($A,)*) {
            type Out = ($($A::Out,)*);
        }

        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($A: Open),*> Open for ($($A,)*) {
            type Located = ($($A::Located,)*);
            type Scratch = ($($A::Scratch,)*);
            const REDUCES: bool = false $(|| $A::REDUCES)*;

            #[inline(always)]
            fn visit<V>(&mut self, visit: &mut V) -> Result<(), Error>
            where
                V: FnMut(Option<Argument<'_>>) -> Result<(), Error>,
            {
                $(self.$index.visit(visit)?;)*
                Ok(())
            }

            #[inline(always)]
            fn locate(&self, buffers: &mut Buffers) -> Self::Located {
                ($(self.$index.locate(buffers),)*)
            }

            #[inline(always)]
            fn scratch(located: &Self::Located) -> Self::Scratch {
                ($($A::scratch(&located.$index),)*)
            }

            #[inline(always)]
            unsafe fn open<'v>(located: &Self::Located, call: &Call<'_>, scratch: &mut Self::Scratch) -> ViewsOf<'v, Self> {
                // SAFETY: the caller's promise.
                ($(unsafe { $A::open(&located.$index, call, &mut scratch.$index) },)*)
            }

            #[inline(always)]
            unsafe fn commit(scratch: &mut Self::Scratch, is_last: bool) {
                // SAFETY: the caller's promise.
                $(unsafe { $A::commit(&mut scratch.$index, is_last) };)*
            }
        }
    )*};
}

tuple_arguments! {
    ()
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11)
}

/// `$map` makes the collection of what a closure returns for each member's position.
macro_rules! collection_arguments {
    ($([$($generics:tt)*] $list:ty, $out:ty, $located:ty, $scratch:ty, $map:ident;)*) => {$(
        impl<'v, A: Views<'v>, $($generics)*> Views<'v> for $list {
            type Out = $out;
        }

        impl<A: Open, $($generics)*> Open for $list {
            type Located = $located;
            type Scratch = $scratch;
            const REDUCES: bool = A::REDUCES;

            #[inline(always)]
            fn visit<V>(&mut self, visit: &mut V) -> Result<(), Error>
            where
                V: FnMut(Option<Argument<'_>>) -> Result<(), Error>,
            {
                for member in self.as_mut_slice() {
                    member.visit(visit)?;
                }
                Ok(())
            }

            #[inline(always)]
            fn locate(&self, buffers: &mut Buffers) -> Self::Located {
                $map(self.as_slice().iter(), #[inline(always)] |member| member.locate(buffers))
            }

            #[inline(always)]
            fn scratch(located: &Self::Located) -> Self::Scratch {
                $map(located.as_slice().iter(), A::scratch)
            }

            #[inline(always)]
            unsafe fn open<'v>(located: &Self::Located, call: &Call<'_>, scratch: &mut Self::Scratch) -> ViewsOf<'v, Self> {
                let members = located.as_slice().iter().zip(scratch.as_mut_slice());
                // SAFETY: the caller's promise.
                $map(members, #[inline(always)] |(located, scratch)| unsafe { A::open(located, call, scratch) })
            }

            #[inline(always)]
            unsafe fn commit(scratch: &mut Self::Scratch, is_last: bool) {
                // SAFETY: the caller's promise.
                scratch.as_mut_slice().iter_mut().for_each(|it| unsafe { A::commit(it, is_last) });
            }
        }
    )*};
}

collection_arguments! {
    [] Option<A>, Option<A::Out>, Option<A::Located>, Option<A::Scratch>, map_option;
    [const N: usize] [A; N], [A::Out; N], [A::Located; N], [A::Scratch; N], map_array;
    [] Vec<A>, Vec<A::Out>, Vec<A::Located>, Vec<A::Scratch>, map_vector;
}

#[inline(always)]
#[allow(clippy::manual_map, reason = "`Option::map` is not always inlined")]
fn map_option<T, U>(mut members: impl Iterator<Item = T>, map: impl FnOnce(T) -> U) -> Option<U> {
    match members.next() {
        Some(member) => Some(map(member)),
        None => None,
    }
}

#[inline(always)]
fn map_vector<T, U>(members: impl Iterator<Item = T>, map: impl FnMut(T) -> U) -> Vec<U> {
    members.map(map).collect()
}

/// The compiler will not inline the standard ways to do this, which would cost as much again.
#[inline(always)]
fn map_array<T, U, const N: usize>(
    mut members: impl Iterator<Item = T>,
    mut map: impl FnMut(T) -> U,
) -> [U; N] {
    let mut array = MaybeUninit::<[U; N]>::uninit();
    // SAFETY: each of the `N` elements is written.
    unsafe {
        for index in 0..N {
            let member = members.next().expect("the arrays have one length");
            array.as_mut_ptr().cast::<U>().add(index).write(map(member));
        }
        array.assume_init()
    }
}
