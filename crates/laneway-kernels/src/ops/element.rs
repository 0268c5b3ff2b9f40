//! The element types, and what each kernel needs of them.
//!
//! The matrix routines are reached through methods that are not generic, so that faer is compiled
//! once, in this crate, and not again in every crate that calls a kernel.

use std::fmt::Debug;
use std::ops::{Add, Mul};

use bytemuck::Pod;
use half::f16;
use ndarray::{ArrayView2, ArrayViewMut2, NdFloat, Zip, s};
use num_complex::Complex;

use super::dense::{self, Part};

/// An integer of 8 to 64 bits, `f16`, `f32`, `f64`, or a complex number of `f32` or `f64`.
pub trait Element: Arithmetic + Copy + Debug + Default + PartialEq + Send + Sync + 'static {}

/// `f32` or `f64`.
pub trait Real: Element + Factor + NdFloat {}

/// Out of reach of other crates, which seals [`Element`].
pub trait Arithmetic: Pod {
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

/// The types that faer does not multiply for us, each with its -1 and its three operations.
macro_rules! others {
    ($($($t:ty),+: $minus_one:expr, $plus:expr, $times:expr, $multiply:expr;)+) => {$($(
        impl Element for $t {}

        impl Arithmetic for $t {
            const MINUS_ONE: Self = $minus_one;

            #[inline]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            fn multiply(a: ArrayView2<Self>, b: ArrayView2<Self>, c: ArrayViewMut2<Self>, alpha: Self, part: Part) {
                $multiply(a, b, c, alpha, part);
            }
        }
    )+)+};
}

real!(f32, f64);
others! {
    i8, i16, i32, i64, u8, u16, u32, u64: !0, Self::wrapping_add, Self::wrapping_mul, multiply_by_rows;
    Complex<f32>, Complex<f64>: Complex::new(-1.0, 0.0), Add::add, Mul::mul, multiply_by_rows;
    f16: f16::NEG_ONE, Add::add, Mul::mul, multiply_in_f32;
}

fn multiply_by_rows<T: Element>(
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
            let factor = alpha.times(a);
            Zip::from(row.slice_mut(columns))
                .and(b.slice(columns))
                .for_each(|c, &b| *c = c.plus(factor.times(b)));
        }
    }
}

/// A sum in `f16` would stop growing after some two thousand terms.
fn multiply_in_f32(
    a: ArrayView2<f16>,
    b: ArrayView2<f16>,
    mut c: ArrayViewMut2<f16>,
    alpha: f16,
    part: Part,
) {
    let [a, b, mut wide] = [a.view(), b.view(), c.view()].map(|view| view.mapv(f16::to_f32));
    dense::multiply(a.view(), b.view(), wide.view_mut(), alpha.to_f32(), part);
    c.zip_mut_with(&wide, |c, &wide| *c = f16::from_f32(wide));
}
