//! Kernels for views of any number of axes.

use half::f16;
use ndarray::{ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Axis, Dimension, Zip};

use super::element::{Element, Real};

/// `out = value`.
pub fn fill<T: Element, D: Dimension>(mut out: ArrayViewMut<T, D>, value: T) {
    Zip::from(&mut out).for_each(|out| *out = value);
}

/// `out = x`.
pub fn copy<T: Element, D: Dimension>(x: ArrayView<T, D>, out: ArrayViewMut<T, D>) {
    Zip::from(out).and(x).for_each(|out, &x| *out = x);
}

/// `out = a + b`, element by element.
pub fn add<T: Element, D: Dimension>(
    a: ArrayView<T, D>,
    b: ArrayView<T, D>,
    out: ArrayViewMut<T, D>,
) {
    Zip::from(out)
        .and(a)
        .and(b)
        .for_each(|out, &a, &b| *out = a.plus(b));
}

/// `out = a * b`, element by element.
pub fn mul<T: Element, D: Dimension>(
    a: ArrayView<T, D>,
    b: ArrayView<T, D>,
    out: ArrayViewMut<T, D>,
) {
    Zip::from(out)
        .and(a)
        .and(b)
        .for_each(|out, &a, &b| *out = a.times(b));
}

/// `x = alpha x`.
pub fn scale<T: Element, D: Dimension>(x: ArrayViewMut<T, D>, alpha: T) {
    Zip::from(x).for_each(|x| *x = alpha.times(*x));
}

/// `y = y + alpha x`.
pub fn axpy<T: Element, D: Dimension>(x: ArrayView<T, D>, y: ArrayViewMut<T, D>, alpha: T) {
    Zip::from(y)
        .and(x)
        .for_each(|y, &x| *y = y.plus(alpha.times(x)));
}

/// `out = exp(x) / sum(exp(x))` along the last axis, without overflow for large `x`.
///
/// # Panics
///
/// If the views have no axis.
pub fn softmax<T: Real, D: Dimension>(x: ArrayView<T, D>, mut out: ArrayViewMut<T, D>) {
    let last = Axis(x.ndim().checked_sub(1).expect("softmax needs an axis"));
    Zip::from(out.lanes_mut(last))
        .and(x.lanes(last))
        .for_each(|mut out, x| {
            let max = x.fold(T::neg_infinity(), |max, &x| max.max(x));
            Zip::from(&mut out)
                .and(x)
                .for_each(|out, &x| *out = (x - max).exp());
            // A running `f32` sum loses digits over a long row.
            let sum = out.fold(0.0, |sum, out| sum + out.to_f64().unwrap_or(f64::NAN));
            out /= T::from(sum).unwrap_or_else(T::nan);
        });
}

/// [`softmax`] for `f16`, which is computed in `f32`.
pub fn softmax_f16(x: ArrayViewD<f16>, mut out: ArrayViewMutD<f16>) {
    let mut wide = ndarray::ArrayD::zeros(x.shape());
    softmax(x.mapv(f16::to_f32).view(), wide.view_mut());
    out.zip_mut_with(&wide, |out, &wide| *out = f16::from_f32(wide));
}
