//! Kernels for the VideoCore IV QPUs, as tasks for [`Qpus`](laneway_qpu::device::Qpus).
//!
//! A kernel reads and writes nothing outside its tensors, so neighbouring tiles of one matrix can
//! be worked on at once.
//!
//! ```
//! use laneway::Submit;
//! use laneway_kernels::qpu;
//! use laneway_qpu::device::Qpus;
//!
//! let runtime = laneway::Runtime::builder().device(Qpus::emulated()?).build()?;
//! let mut x = vec![1.0f32, 2.0, 3.0];
//! runtime.stream(|s| {
//!     let x = s.lend(&mut x);
//!     s.call("scale", qpu::SCALE_F32.call().arg(x.update()).arg(0.5f32))?;
//!     Ok(())
//! })?;
//! assert_eq!(x, [0.5, 1.0, 1.5]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod catalogue;
mod kernel;
mod sizes;
#[cfg(test)]
mod tests;
mod twiddles;

pub use catalogue::*;
pub use kernel::{Kernel, Number};
pub use sizes::ShapeError;
pub use twiddles::{Direction, twiddles};
