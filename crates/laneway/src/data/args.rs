//! Arguments, and the views that they become.

use laneway_trace::AccessMode;
use ndarray::{ArrayView, ArrayViewMut, Dimension, Ix0, Ix2};

use super::view::RawView;
use super::{Buffers, Claims, Cut, Leaf, Pieces, Portion};
use super::{Read, Split, Tensor, Tile, Tiles, Value, Write};
use crate::Error;
use crate::reduce::Loans;

/// A task's arguments: a [`Read`], [`Write`], [`Split`] or [`Reduce`](crate::reduce::Reduce), or a
/// tuple (of up to 12), array, `Vec` or `Option` of arguments. The kernel gets the same structure,
/// filled with views.
///
/// Only a `Vec` costs an allocation each time that the task runs.
pub trait Args: sealed::Open {}

impl<A: sealed::Open> Args for A {}

/// What a kernel gets for its [`Args`]. The second parameter only implies `Self: 'v`.
#[doc(hidden)]
pub trait Views<'v, Outlives = &'v Self> {
    /// The views, which last for `'v`.
    type Out;
}

/// The views that a kernel gets for the arguments `A`.
pub type ViewsOf<'v, A> = <A as Views<'v>>::Out;

mod sealed {
    use super::{Buffers, Claims, Error, Leaf, Loans, Portion, Views, ViewsOf};

    pub trait Open: for<'v> Views<'v> + Send {
        type Raw: Send;
        const REDUCES: bool = false;

        fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error>;

        /// Shows each single argument, in the order of their claims.
        fn leaves(&mut self, visit: &mut impl FnMut(Leaf<'_>));

        /// Finds the memory of arguments whose claims were accepted.
        fn locate(&self, buffers: &Buffers) -> Self::Raw;

        /// What one call of the kernel gets, in a division that the arguments were checked against.
        fn part(raw: &Self::Raw, portion: &Portion) -> Self::Raw;

        /// # Safety
        /// For `'v`, the memory and `loans` stay alive, and nobody acts on a claim that conflicts
        /// with these.
        unsafe fn open<'v>(raw: Self::Raw, loans: &mut Loans) -> ViewsOf<'v, Self>;
    }
}
pub(crate) use sealed::Open;

/// Calls a kernel on views of the arguments `A`.
///
/// # Safety
/// During the call, the memory stays alive and nobody acts on a claim that conflicts with theirs.
#[inline(always)]
pub(crate) unsafe fn call<A: Args, R>(
    raw: A::Raw,
    kernel: impl for<'v> FnOnce(ViewsOf<'v, A>) -> R,
) -> R {
    let mut loans = Loans::default();
    // SAFETY: the views cannot outlive the call, and the caller promises the rest.
    kernel(unsafe { A::open(raw, &mut loans) })
}

/// Whether some argument commutes. The answer is mostly known at compile time.
#[inline(always)]
pub(crate) fn commutes(args: &mut impl Args) -> bool {
    let mut found = false;
    args.leaves(&mut |leaf| found |= matches!(leaf, Leaf::View(AccessMode::Commute, _)));
    found
}

macro_rules! single_argument {
    ($($argument:ty [$($dim:ident)?] [$($sync:ident)?] => $view:ty, $raw:ty,
        |$this:ident| ($tensor:expr, $mode:expr), |$located:ident| $open:expr;)*) => {$(
        impl<'v, T, $($dim)?> Views<'v> for $argument {
            type Out = $view;
        }

        impl<T: Send $(+ $sync)?, $($dim: Dimension)?> Open for $argument {
            type Raw = $raw;

            #[inline(always)]
            fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
                let $this = self;
                claims.add($tensor, $mode, buffers)
            }

            #[inline(always)]
            #[allow(unused_variables, reason = "a read has no mode to look at")]
            fn leaves(&mut self, visit: &mut impl FnMut(Leaf<'_>)) {
                let $this = self;
                visit(Leaf::View($mode, Pieces::One));
            }

            #[inline(always)]
            fn locate(&self, buffers: &Buffers) -> Self::Raw {
                let $this = self;
                RawView::new($tensor, buffers)
            }

            #[inline]
            fn part(raw: &Self::Raw, _: &Portion) -> Self::Raw {
                raw.clone()
            }

            #[inline(always)]
            unsafe fn open<'v>($located: Self::Raw, _: &mut Loans) -> ViewsOf<'v, Self> {
                // SAFETY: the view allows what the claim's mode does, and the caller promises that
                // the claim holds.
                unsafe { $open }
            }
        }
    )*};
}

single_argument! {
    Read<Tensor<T, D>> [D] [Sync] => ArrayView<'v, T, D>, RawView<T, D>,
        |read| (&read.0, AccessMode::Read), |raw| raw.shared();
    Write<Tensor<T, D>> [D] [Sync] => ArrayViewMut<'v, T, D>, RawView<T, D>,
        |write| (&write.0, write.1), |raw| raw.exclusive();
    Read<Value<T>> [] [Sync] => &'v T, RawView<T, Ix0>,
        |read| (&read.0.0, AccessMode::Read), |raw| &*raw.first();
    Write<Value<T>> [] [] => &'v mut T, RawView<T, Ix0>,
        |write| (&write.0.0, write.1), |raw| &mut *raw.first();
}

/// `$how` tells how the tensor is cut, and the last expression makes that cut.
macro_rules! divided_argument {
    ($($argument:ty [$($param:ident)?], $dim:ty => $view:ident by $open:ident,
        |$this:ident| ($tensor:expr, $mode:expr, $pieces:expr), $how:ty = $cut:expr, $part:path;)*) => {$(
        impl<'v, T, $($param)?> Views<'v> for $argument {
            type Out = $view<'v, T, $dim>;
        }

        impl<T: Send + Sync, $($param: Dimension)?> Open for $argument {
            type Raw = (RawView<T, $dim>, $how);

            #[inline]
            fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
                let $this = self;
                claims.add($tensor, $mode, buffers)
            }

            #[inline(always)]
            fn leaves(&mut self, visit: &mut impl FnMut(Leaf<'_>)) {
                let $this = self;
                visit(Leaf::View($mode, $pieces));
            }

            #[inline]
            fn locate(&self, buffers: &Buffers) -> Self::Raw {
                let $this = self;
                (RawView::new($tensor, buffers), $cut)
            }

            #[inline]
            fn part((whole, cut): &Self::Raw, portion: &Portion) -> Self::Raw {
                ($part(whole.clone(), *cut, portion), *cut)
            }

            #[inline]
            unsafe fn open<'v>((raw, _): Self::Raw, _: &mut Loans) -> ViewsOf<'v, Self> {
                // SAFETY: as for the whole tensor.
                unsafe { raw.$open() }
            }
        }
    )*};
}

divided_argument! {
    Split<Read<Tensor<T, D>>> [D], D => ArrayView by shared,
        |s| (&s.0.0, AccessMode::Read, s.1.pieces(s.0.0.shape())), Cut = s.1, stretch;
    Split<Write<Tensor<T, D>>> [D], D => ArrayViewMut by exclusive,
        |s| (&s.0.0, s.0.1, s.1.pieces(s.0.0.shape())), Cut = s.1, stretch;
    Read<Tiles<T>> [], Ix2 => ArrayView by shared,
        |r| (&r.0.matrix, AccessMode::Read, Pieces::Tiles(r.0.grid())), TileSize = r.0.tile, tile;
    Write<Tiles<T>> [], Ix2 => ArrayViewMut by exclusive,
        |w| (&w.0.matrix, w.1, Pieces::Tiles(w.0.grid())), TileSize = w.0.tile, tile;
}

type TileSize = (usize, usize);

#[inline]
fn stretch<T, D: Dimension>(whole: RawView<T, D>, cut: Cut, portion: &Portion) -> RawView<T, D> {
    let range = cut.range(portion, whole.len_of(cut.axis));
    whole.narrowed(cut.axis, range)
}

#[inline]
fn tile<T>(whole: RawView<T, Ix2>, size: TileSize, portion: &Portion) -> RawView<T, Ix2> {
    let &Portion::Tile(index) = portion else {
        return whole;
    };
    let Tile { rows, cols, .. } = Tile::at(index, size, (whole.len_of(0), whole.len_of(1)));
    whole.narrowed(0, rows).narrowed(1, cols)
}
