//! One step of heat diffusion.

use ndarray::{ArrayView2, ArrayViewMut2, Zip, s};

use super::element::Real;

/// `old` has one more point than `new` on every side.
pub fn heat<T: Real>(old: ArrayView2<T>, new: ArrayViewMut2<T>) {
    let quarter = (T::one() + T::one()).powi(-2);
    let (rows, columns) = new.dim();
    let shifted = |top: usize, left: usize| old.slice(s![top..top + rows, left..left + columns]);
    Zip::from(new)
        .and(shifted(0, 1))
        .and(shifted(2, 1))
        .and(shifted(1, 0))
        .and(shifted(1, 2))
        .for_each(|new, &up, &down, &left, &right| *new = (up + down + left + right) * quarter);
}
