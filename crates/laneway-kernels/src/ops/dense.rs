//! The matrix routines behind the kernels: faer's for floats, on one thread.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::traits::RealField;
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{ArrayView2, ArrayViewMut2};

/// The part of a product that is wanted.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    All,
    Lower,
}

pub fn multiply<T: RealField>(
    a: ArrayView2<T>,
    b: ArrayView2<T>,
    c: ArrayViewMut2<T>,
    alpha: T,
    part: Part,
) {
    use BlockStructure::{Rectangular, TriangularLower};
    let (a, b, c) = (shared(a), shared(b), exclusive(c));
    match part {
        Part::All => matmul(c, Accum::Add, a, b, alpha, Par::Seq),
        Part::Lower => triangular::matmul(
            c,
            TriangularLower,
            Accum::Add,
            a,
            Rectangular,
            b,
            Rectangular,
            alpha,
            Par::Seq,
        ),
    }
}

/// Factors the lower triangle in place, or gives the row whose pivot is not positive.
pub fn cholesky<T: RealField>(a: ArrayViewMut2<T>) -> Result<(), usize> {
    let scratch = cholesky_in_place_scratch::<T>(a.nrows(), Par::Seq, Default::default());
    let mut scratch = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut scratch);
    cholesky_in_place(
        exclusive(a),
        Default::default(),
        Par::Seq,
        stack,
        Default::default(),
    )
    .map(drop)
    .map_err(|LltError::NonPositivePivot { index }| index)
}

/// `b = b l⁻ᵀ`, which is `l x = bᵀ` solved for `x = bᵀ`.
pub fn solve<T: RealField>(l: ArrayView2<T>, b: ArrayViewMut2<T>) {
    solve_lower_triangular_in_place(shared(l), exclusive(b).transpose_mut(), Par::Seq);
}

fn shared<T>(view: ArrayView2<'_, T>) -> MatRef<'_, T> {
    let ((rows, columns), strides) = (view.dim(), view.strides());
    // SAFETY: the same elements, shared for the same lifetime, as the view that is consumed.
    unsafe { MatRef::from_raw_parts(view.as_ptr(), rows, columns, strides[0], strides[1]) }
}

fn exclusive<T>(mut view: ArrayViewMut2<'_, T>) -> MatMut<'_, T> {
    let first = view.as_mut_ptr();
    let ((rows, columns), strides) = (view.dim(), view.strides());
    // SAFETY: the same elements, exclusive for the same lifetime, as the view that is consumed.
    // A mutable view reaches no element twice.
    unsafe { MatMut::from_raw_parts_mut(first, rows, columns, strides[0], strides[1]) }
}
