//! The built-in kernels, as plain functions on `ndarray` views of any strides.
//!
//! Each runs on the calling thread alone: the parallelism comes from the task graph. Integers wrap
//! on overflow, as NumPy's do. Like `ndarray` itself, a kernel panics if its shapes disagree.
//!
//! ```
//! use laneway_kernels::ops;
//! use ndarray::array;
//!
//! let mut a = array![[4.0, 2.0], [2.0, 10.0]];
//! ops::potrf(a.view_mut())?;
//! assert_eq!(a, array![[2.0, 0.0], [1.0, 3.0]]);
//! # Ok::<(), ops::NotPositiveDefinite>(())
//! ```

mod dense;
mod element;
mod elementwise;
mod fft;
mod heat;
mod matrix;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

pub use element::{Element, Real};
pub use elementwise::{add, axpy, copy, fill, mul, scale, softmax};
pub use matrix::{NotPositiveDefinite, Singular, gemm, gemm_nt, potrf, syrk, trsm};
pub(crate) use {elementwise::softmax_f16, fft::fft, heat::heat};

/// Keeps the core busy for `duration`: a stand-in for work of a known length.
pub fn spin(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        std::hint::spin_loop();
    }
}
