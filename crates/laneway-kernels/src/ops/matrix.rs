//! Matrix kernels, named as in BLAS and LAPACK.

use std::fmt;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, ShapeBuilder, s};

use super::dense::Part;
use super::element::{Element, Real};

/// `c = c + alpha a b`.
pub fn gemm<T: Element>(a: ArrayView2<T>, b: ArrayView2<T>, c: ArrayViewMut2<T>, alpha: T) {
    assert_eq!(a.ncols(), b.nrows(), "the inner sizes differ");
    assert_eq!(
        c.dim(),
        (a.nrows(), b.ncols()),
        "c does not fit the product"
    );
    T::multiply(a, b, c, alpha, Part::All);
}

/// `c = c + alpha a bᵀ`.
pub fn gemm_nt<T: Element>(a: ArrayView2<T>, b: ArrayView2<T>, c: ArrayViewMut2<T>, alpha: T) {
    gemm(a, b.t(), c, alpha);
}

/// `c = c - a aᵀ` on the lower triangle of `c`. The rest is left as it is.
pub fn syrk<T: Element>(a: ArrayView2<T>, c: ArrayViewMut2<T>) {
    assert_eq!(
        c.dim(),
        (a.nrows(), a.nrows()),
        "c does not fit the product"
    );
    T::multiply(a, a.t(), c, T::MINUS_ONE, Part::Lower);
}

/// `b = b l⁻ᵀ`, reading only the lower triangle of `l`.
///
/// # Errors
///
/// If `l` is singular. `b` is then left as it was.
pub fn trsm<T: Real>(l: ArrayView2<T>, mut b: ArrayViewMut2<T>) -> Result<(), Singular> {
    /// The height of faer's widest register tile of `f64`.
    const STRIP: usize = 48;

    assert_eq!(l.dim(), (b.ncols(), b.ncols()), "l does not fit b");
    if let Some(row) = l
        .diag()
        .iter()
        .position(|pivot| pivot.recip().is_infinite())
    {
        return Err(Singular { row });
    }
    if b.ncols() < STRIP || b.stride_of(Axis(0)) == 1 {
        T::solve(l, b);
        return Ok(());
    }
    // The solve is vectorised down the columns. A strip of rows, copied into column order, stays
    // in cache and is solved so much faster that the copies pay for themselves.
    let mut scratch = Array2::zeros((b.nrows().min(STRIP), b.ncols()).f());
    for mut rows in b.axis_chunks_iter_mut(Axis(0), STRIP) {
        let mut strip = scratch.slice_mut(s![..rows.nrows(), ..]);
        copy_by_rows(rows.view(), strip.view_mut());
        T::solve(l, strip.view_mut());
        copy_by_rows(strip.view(), rows.view_mut());
    }
    Ok(())
}

fn copy_by_rows<T: Element>(from: ArrayView2<T>, mut to: ArrayViewMut2<T>) {
    for (from, mut to) in from.rows().into_iter().zip(to.rows_mut()) {
        to.assign(&from);
    }
}

/// Replaces `a` by its lower Cholesky factor, with zeros above the diagonal.
///
/// Only the lower triangle is read.
///
/// # Errors
///
/// If `a` is not positive definite. It is then left partly factored.
pub fn potrf<T: Real>(mut a: ArrayViewMut2<T>) -> Result<(), NotPositiveDefinite> {
    assert!(a.is_square(), "a is not square");
    T::cholesky(a.view_mut()).map_err(|row| NotPositiveDefinite { row })?;
    for (i, mut row) in a.rows_mut().into_iter().enumerate() {
        row.slice_mut(s![i + 1..]).fill(T::zero());
    }
    Ok(())
}

/// The error of [`potrf`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NotPositiveDefinite {
    /// The first row, from 0, whose pivot is not a positive number.
    pub row: usize,
}

impl fmt::Display for NotPositiveDefinite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the matrix is not positive definite: the pivot in row {} is not a positive number",
            self.row
        )
    }
}

impl std::error::Error for NotPositiveDefinite {}

/// The error of [`trsm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Singular {
    /// The first row, from 0, whose element on the diagonal is zero or too small to divide by.
    pub row: usize,
}

impl fmt::Display for Singular {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the matrix is singular: element [{0}, {0}] is zero, or too small to divide by",
            self.row
        )
    }
}

impl std::error::Error for Singular {}
