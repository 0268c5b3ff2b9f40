//! Ready-made kernels and workloads for laneway.
//!
//! | Module | Holds | Feature |
//! |---|---|---|
//! | `builtin` | each kernel's definition, with its form for each device | either |
//! | `ops` | element-wise and dense kernels on `ndarray` views | `linalg` |
//! | `workloads` | whole algorithms as tasks | `linalg` |
//! | `qpu` | kernels for the VideoCore IV QPUs | `qpu` |
//!
//! Both features are on by default.

#![warn(missing_debug_implementations)]

#[cfg(any(feature = "linalg", feature = "qpu"))]
pub mod builtin;
#[cfg(any(feature = "linalg", feature = "qpu"))]
mod definition;
#[cfg(feature = "linalg")]
pub mod ops;
#[cfg(feature = "qpu")]
pub mod qpu;
// The scaffolding of `laneway bench` and the benchmarks, and no promise to anyone else.
#[doc(hidden)]
pub mod shapes;
#[cfg(feature = "linalg")]
pub mod workloads;
