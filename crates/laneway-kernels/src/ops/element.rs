//! The element types, and what each kernel needs of them.
//!
//! The matrix routines are reached through methods that are not generic, so that faer is compiled
//! once, in this crate, and not again in every crate that calls a kernel.

use std::fmt::Debug;

use ndarray::{ArrayView2, ArrayViewMut2, NdFloat, s};

use super::dense::{self, Part};

/// `f32`, `f64`, `i32` or `u32`.
pub trait Element: Arithmetic + Copy + Debug + Default + PartialEq + Send + Sync + 'static {}

/// `f32` or `f64`.
pub trait Real: Element + Factor + NdFloat {}

/// Out of reach of other crates, which seals [`Element`].
pub trait Arithmetic: Sized {
    const MINUS_ONE: Self;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// `c += alpha a b` on that part of `c`.
    fn multiply(
        a: ArrayView2<Self>,
        b: ArrayView2<Self>,
        c: ArrayViewMut2<Self>,
        alpha: Self,
        part: Part,
    );
}

/// Out of reach of other crates, which seals [`Real`].
pub trait Factor: Sized {
    fn cholesky(a: ArrayViewMut2<Self>) -> Result<(), usize>;
    fn solve(l: ArrayView2<Self>, b: ArrayViewMut2<Self>);
}

macro_rules! real {
    ($($t:ty),*) => {$(
        impl Element for $t {}
        impl Real for $t {}

        impl Arithmetic for $t {
            const MINUS_ONE: Self = -1.0;

            #[inline]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline]
            fn times(self, other: Self) -> Self {
                self * other
            }

            fn multiply(a: ArrayView2<Self>, b: ArrayView2<Self>, c: ArrayViewMut2<Self>, alpha: Self, part: Part) {
                dense::multiply(a, b, c, alpha, part);
            }
        }

        impl Factor for $t {
            fn cholesky(a: ArrayViewMut2<Self>) -> Result<(), usize> {
                dense::cholesky(a)
            }

            fn solve(l: ArrayView2<Self>, b: ArrayViewMut2<Self>) {
                dense::solve(l, b);
            }
        }
    )*};
}

macro_rules! integer {
    ($($t:ty),*) => {$(
        impl Element for $t {}

        impl Arithmetic for $t {
            const MINUS_ONE: Self = !0;

            #[inline]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            fn multiply(a: ArrayView2<Self>, b: ArrayView2<Self>, c: ArrayViewMut2<Self>, alpha: Self, part: Part) {
                multiply_integers(a, b, c, alpha, part);
            }
        }
    )*};
}

real!(f32, f64);
integer!(i32, u32);

fn multiply_integers<T: Element>(
    a: ArrayView2<T>,
    b: ArrayView2<T>,
    mut c: ArrayViewMut2<T>,
    alpha: T,
    part: Part,
) {
    // With contiguous rows the inner loop is vectorised.
    let b = b.as_standard_layout();
    for (i, mut row) in c.rows_mut().into_iter().enumerate() {
        let columns = match part {
            Part::All => s![..],
            Part::Lower => s![..=i],
        };
        for (&a, b) in a.row(i).iter().zip(b.rows()) {
            let scale = alpha.times(a);
            row.slice_mut(columns)
                .zip_mut_with(&b.slice(columns), |c, &b| *c = c.plus(scale.times(b)));
        }
    }
}
