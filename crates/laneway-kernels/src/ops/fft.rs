//! Fourier transforms.

use ndarray::{ArrayView2, ArrayViewD, ArrayViewMut2, ArrayViewMutD, Ix2};

/// `x` and `out` have the shape `[.., n, 2]`, and `twiddles` the shape `[n / 2, 2]`.
pub fn fft(x: ArrayViewD<f32>, twiddles: ArrayView2<f32>, mut out: ArrayViewMutD<f32>) {
    match (
        x.view().into_dimensionality::<Ix2>(),
        out.view_mut().into_dimensionality(),
    ) {
        (Ok(x), Ok(out)) => transform(x, twiddles, out),
        _ => (x.outer_iter().zip(out.outer_iter_mut())).for_each(|(x, out)| fft(x, twiddles, out)),
    }
}

/// Radix 2, decimated in time.
fn transform(x: ArrayView2<f32>, twiddles: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
    let (points, stages) = (x.nrows(), x.nrows().ilog2());
    for (at, number) in x.outer_iter().enumerate() {
        (out.row_mut(at.reverse_bits() >> (usize::BITS - stages))).assign(&number);
    }
    for half in (0..stages).map(|stage| 1 << stage) {
        for low in (0..points).filter(|at| at & half == 0) {
            let (high, k) = (low + half, low % half * (points / 2 / half));
            let [c, s, re, im] = [
                twiddles[[k, 0]],
                twiddles[[k, 1]],
                out[[high, 0]],
                out[[high, 1]],
            ];
            for (part, turned) in [c * re - s * im, c * im + s * re].into_iter().enumerate() {
                out[[high, part]] = out[[low, part]] - turned;
                out[[low, part]] += turned;
            }
        }
    }
}
