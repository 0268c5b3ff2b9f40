//! Tuples, options, arrays and vectors of arguments.

use std::mem::MaybeUninit;

use super::{Buffers, Claims, Leaf, Open, Portion, Views, ViewsOf};
use crate::Error;
use crate::reduce::Loans;

macro_rules! tuple_arguments {
    ($(($($A:ident $index:tt),*))*) => {$(
        impl<'v, $($A: Views<'v>),*> Views<'v> for ($($A,)*) {
            type Out = ($($A::Out,)*);
        }

        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($A: Open),*> Open for ($($A,)*) {
            type Raw = ($($A::Raw,)*);
            const REDUCES: bool = false $(|| $A::REDUCES)*;

            #[inline(always)]
            fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
                $(self.$index.claim(claims, buffers)?;)*
                Ok(())
            }

            #[inline(always)]
            fn locate(&self, buffers: &Buffers) -> Self::Raw {
                ($(self.$index.locate(buffers),)*)
            }

            #[inline]
            fn part(raw: &Self::Raw, portion: &Portion) -> Self::Raw {
                ($($A::part(&raw.$index, portion),)*)
            }

            #[inline(always)]
            fn leaves(&mut self, visit: &mut impl FnMut(Leaf<'_>)) {
                $(self.$index.leaves(visit);)*
            }

            #[inline(always)]
            unsafe fn open<'v>(raw: Self::Raw, loans: &mut Loans) -> ViewsOf<'v, Self> {
                // SAFETY: the caller's promise covers every member.
                ($(unsafe { $A::open(raw.$index, loans) },)*)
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

impl<'v, A: Views<'v>> Views<'v> for Option<A> {
    type Out = Option<A::Out>;
}

impl<A: Open> Open for Option<A> {
    type Raw = Option<A::Raw>;
    const REDUCES: bool = A::REDUCES;

    #[inline(always)]
    fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
        claim_each(self.as_slice(), claims, buffers)
    }

    #[inline(always)]
    fn locate(&self, buffers: &Buffers) -> Self::Raw {
        self.as_ref().map(|member| member.locate(buffers))
    }

    #[inline]
    fn part(raw: &Self::Raw, portion: &Portion) -> Self::Raw {
        raw.as_ref().map(|member| A::part(member, portion))
    }

    #[inline(always)]
    fn leaves(&mut self, visit: &mut impl FnMut(Leaf<'_>)) {
        leaves_of_each(self.as_mut_slice(), visit);
    }

    #[inline(always)]
    unsafe fn open<'v>(raw: Self::Raw, loans: &mut Loans) -> ViewsOf<'v, Self> {
        // SAFETY: the caller's promise covers every member.
        let open = |member| unsafe { A::open(member, loans) };
        raw.map(open)
    }
}

impl<'v, A: Views<'v>, const N: usize> Views<'v> for [A; N] {
    type Out = [A::Out; N];
}

impl<A: Open, const N: usize> Open for [A; N] {
    type Raw = [A::Raw; N];
    const REDUCES: bool = A::REDUCES;

    #[inline(always)]
    fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
        claim_each(self.as_slice(), claims, buffers)
    }

    #[inline(always)]
    fn locate(&self, buffers: &Buffers) -> Self::Raw {
        // The compiler will not inline `map` here, which would cost as much again.
        let mut raw = MaybeUninit::<Self::Raw>::uninit();
        // SAFETY: each of the `N` elements is written.
        unsafe {
            for (index, member) in self.iter().enumerate() {
                raw.as_mut_ptr()
                    .cast::<A::Raw>()
                    .add(index)
                    .write(member.locate(buffers));
            }
            raw.assume_init()
        }
    }

    #[inline]
    fn part(raw: &Self::Raw, portion: &Portion) -> Self::Raw {
        raw.each_ref().map(|member| A::part(member, portion))
    }

    #[inline(always)]
    fn leaves(&mut self, visit: &mut impl FnMut(Leaf<'_>)) {
        leaves_of_each(self.as_mut_slice(), visit);
    }

    #[inline(always)]
    unsafe fn open<'v>(raw: Self::Raw, loans: &mut Loans) -> ViewsOf<'v, Self> {
        // SAFETY: the caller's promise covers every member.
        let open = |member| unsafe { A::open(member, loans) };
        raw.map(open)
    }
}

impl<'v, A: Views<'v>> Views<'v> for Vec<A> {
    type Out = Vec<A::Out>;
}

impl<A: Open> Open for Vec<A> {
    type Raw = Vec<A::Raw>;
    const REDUCES: bool = A::REDUCES;

    #[inline(always)]
    fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
        claim_each(self.as_slice(), claims, buffers)
    }

    #[inline(always)]
    fn locate(&self, buffers: &Buffers) -> Self::Raw {
        self.iter().map(|member| member.locate(buffers)).collect()
    }

    #[inline]
    fn part(raw: &Self::Raw, portion: &Portion) -> Self::Raw {
        raw.iter().map(|member| A::part(member, portion)).collect()
    }

    #[inline(always)]
    fn leaves(&mut self, visit: &mut impl FnMut(Leaf<'_>)) {
        leaves_of_each(self.as_mut_slice(), visit);
    }

    #[inline(always)]
    unsafe fn open<'v>(raw: Self::Raw, loans: &mut Loans) -> ViewsOf<'v, Self> {
        // SAFETY: the caller's promise covers every member.
        let open = |member| unsafe { A::open(member, loans) };
        raw.into_iter().map(open).collect()
    }
}

#[inline(always)]
fn claim_each(list: &[impl Open], claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
    for member in list {
        member.claim(claims, buffers)?;
    }
    Ok(())
}

#[inline(always)]
fn leaves_of_each(list: &mut [impl Open], visit: &mut impl FnMut(Leaf<'_>)) {
    for member in list {
        member.leaves(visit);
    }
}
