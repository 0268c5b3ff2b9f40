//! Operations on one row at a time: layer normalisation, softmax and pooling.

use laneway::ndarray::{ArrayView2, ArrayViewMut1, ArrayViewMut2};
use pulp::{Arch, Simd, WithSimd};

use super::CONTIGUOUS;
use super::math::exp;

pub trait RowWise: Sized {
    fn apply_to_row<S: Simd>(&self, simd: S, row: &mut [f32]);

    fn apply(&self, x: ArrayViewMut2<f32>) {
        Arch::new().dispatch(EachRow(self, x));
    }
}

struct EachRow<'a, 'x, R>(&'a R, ArrayViewMut2<'x, f32>);

impl<R: RowWise> WithSimd for EachRow<'_, '_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        for row in self.1.outer_iter_mut() {
            self.0
                .apply_to_row(simd, row.into_slice().expect(CONTIGUOUS));
        }
    }
}

/// Gives a row a mean of zero and a variance of one, and then a learnt gain and bias.
pub struct Norm {
    pub gain: Vec<f32>,
    pub bias: Vec<f32>,
    pub epsilon: f32,
}

impl RowWise for Norm {
    #[inline(always)]
    fn apply_to_row<S: Simd>(&self, simd: S, row: &mut [f32]) {
        let len = row.len() as f32;
        let mean = sum(simd, row) / len;
        for x in &mut *row {
            *x -= mean;
        }
        let scale = (sum_of_squares(simd, row) / len + self.epsilon)
            .sqrt()
            .recip();
        for ((x, gain), bias) in row.iter_mut().zip(&self.gain).zip(&self.bias) {
            *x = *x * scale * gain + bias;
        }
    }
}

/// The softmax of a row times `scale`. The row's length is a multiple of [`Softmax::UNIT`].
pub struct Softmax {
    pub scale: f32,
}

impl Softmax {
    /// The floats in the widest vector.
    pub const UNIT: usize = 16;
}

impl RowWise for Softmax {
    #[inline(always)]
    fn apply_to_row<S: Simd>(&self, simd: S, row: &mut [f32]) {
        let mut max = simd.splat_f32s(f32::NEG_INFINITY);
        for &x in S::as_simd_f32s(row).0 {
            max = simd.max_f32s(max, x);
        }
        let (max, scale) = (simd.reduce_max_f32s(max), self.scale);
        for unit in row.as_chunks_mut::<{ Self::UNIT }>().0 {
            for x in unit {
                *x = exp((*x - max) * scale);
            }
        }
        let share = simd.splat_f32s(sum(simd, row).recip());
        for x in S::as_mut_simd_f32s(row).0 {
            *x = simd.mul_f32s(*x, share);
        }
    }
}

#[inline(always)]
fn sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (vectors, rest) = S::as_simd_f32s(values);
    let mut total = simd.partial_load_f32s(rest);
    for &x in vectors {
        total = simd.add_f32s(total, x);
    }
    simd.reduce_sum_f32s(total)
}

#[inline(always)]
fn sum_of_squares<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (vectors, rest) = S::as_simd_f32s(values);
    let rest = simd.partial_load_f32s(rest);
    let mut total = simd.mul_f32s(rest, rest);
    for &x in vectors {
        total = simd.mul_add_e_f32s(x, x, total);
    }
    simd.reduce_sum_f32s(total)
}

/// The mean of the rows, scaled to a length of one.
pub fn mean_direction(x: ArrayView2<f32>, mut out: ArrayViewMut1<f32>) {
    out.fill(0.0);
    for row in x.outer_iter() {
        out += &row;
    }
    out /= out.dot(&out).sqrt().max(f32::MIN_POSITIVE);
}

#[cfg(test)]
mod tests {
    use laneway::ndarray::{Array1, Axis};

    use super::*;
    use crate::kernels::instruction_sets;

    fn check(operation: impl RowWise, row: &Array1<f32>, want: Array1<f32>) {
        for arch in instruction_sets() {
            let mut got = row.clone();
            arch.dispatch(EachRow(&operation, got.view_mut().insert_axis(Axis(0))));
            let close = (&got - &want).iter().all(|error| error.abs() < 1e-5);
            assert!(close, "{arch:?} gives {got}, not {want}");
        }
    }

    #[test]
    fn norm_takes_rows_of_any_length() {
        for len in 2..40 {
            let row = Array1::from_shape_fn(len, |i| (i as f32).sin() + 1.0);
            let norm = Norm {
                gain: vec![2.0; len],
                bias: vec![-1.0; len],
                epsilon: 0.01,
            };
            let standard = (&row - row.mean().unwrap()) / (row.var(0.0) + 0.01).sqrt();
            check(norm, &row, standard * 2.0 - 1.0);
        }
    }

    #[test]
    fn softmax_takes_large_scores_and_padding() {
        let mut row = Array1::from_shape_fn(3 * Softmax::UNIT, |i| (i * 7 % 23) as f32 - 900.0);
        row[47] = f32::NEG_INFINITY;
        let weights = ((&row + 900.0) * 0.5).exp();
        check(Softmax { scale: 0.5 }, &row, &weights / weights.sum());
    }
}
