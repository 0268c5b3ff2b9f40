//! Records, trace files, analyses and exports of the laneway profiler.
//!
//! A [`Trace`] is the profile of one run. [`Trace::report`] says where the time went, and
//! [`Trace::analyze`] gives the tasks and edges behind that, and further [answers]:
//!
//! ```
//! use laneway_trace::{Trace, answers::WhatIf};
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/format-1.lane");
//! let trace = Trace::open(path)?;
//! println!("{}", trace.report());
//!
//! let analysis = trace.analyze();
//! let last = analysis.tasks().max_by_key(|task| task.start()).unwrap();
//! println!("{}", analysis.explain(last));
//!
//! let prediction = analysis.what_if(&WhatIf::new().speed_up("gemm", 2.0))?;
//! assert!(prediction.wall < prediction.measured);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The runtime, or anything else that has timings, writes traces through [`mod@format`].
//!
//! # Features
//!
//! - `export`: the `export` module, for JSON, Chrome, Perfetto and DOT. Off by default.
//! - `viewer`: the `viewer` module, which writes the swimlane page. Off by default.

#![deny(unsafe_code)]
#![warn(missing_debug_implementations, unnameable_types)]

pub mod analysis;
pub mod answers;
mod dependencies;
mod error;
#[cfg(feature = "export")]
pub mod export;
pub mod format;
mod index;
mod parallel;
mod text;
mod time;
mod trace;
#[cfg(feature = "viewer")]
pub mod viewer;

pub use analysis::Analysis;
pub use answers::Report;
pub use error::Error;
pub use format::chunk::{CoreType, Lane, Mode, Role, RunInfo, TimeSource};
pub use format::log::AccessMode;
pub use format::records::{Phase, RecordKind};
pub use time::Nanos;
pub use trace::{RecordCounts, Trace, Warning};
