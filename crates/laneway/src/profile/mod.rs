//! Recording: from a core's stamps to a trace.
//!
//! A core writes records into its own [`Track`](track::Track), which rotates through buffers that
//! an [`Exchange`](exchange::Exchange) keeps account of. They stay there, or a
//! [collector](collector) streams them to a file. Nothing here can block a core.

mod buffer;
pub(crate) mod clock;
mod collector;
mod dependencies;
mod device;
mod emitter;
mod environment;
mod exchange;
mod flight;
mod level;
#[cfg(all(test, laneway_loom))]
mod models;
mod recorder;
mod recording;
mod trace_file;
mod track;

pub(crate) use buffer::{Buffer, CAPACITY, Spares};
pub(crate) use dependencies::{DependencyRecorder, LogPiece, name_of};
pub(crate) use device::ControlRecorder;
pub use device::Recorder;
pub(crate) use environment::{Environment, warn};
pub use flight::FlightRecorder;
pub use level::Level;
pub(crate) use recorder::{CoreRecorder, Phases};
pub(crate) use recording::{Recording, Session};
pub(crate) use trace_file::Written;
pub(crate) use track::Track;
