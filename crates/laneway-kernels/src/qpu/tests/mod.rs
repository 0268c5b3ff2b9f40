//! The QPU kernels against plain Rust, on the emulator.

mod catalogue;
mod elementwise;
#[cfg(feature = "linalg")]
mod extremes;
mod fft;
mod gemm;
mod heat;
mod rig;
mod softmax;
mod tasks;
