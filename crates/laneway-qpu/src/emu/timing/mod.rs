//! Predicts how many clocks a run takes on a Raspberry Pi, and where they go.
//!
//! ```
//! use laneway_qpu::assemble;
//! use laneway_qpu::emu::Emulator;
//! use laneway_qpu::emu::timing::{Model, Stall};
//!
//! let mut emulator = Emulator::builder().timed(Model::PI_3).build()?;
//! let code = emulator.load(&assemble("mov t0s, unif \n ldtmu0 \n thrend \n nop \n nop")?)?;
//! let data = emulator.allocate(64)?;
//! emulator.run(&code, [[data.address()]])?;
//!
//! let profile = emulator.profile().expect("the emulator is timed");
//! assert!(profile.total().stalled(Stall::Tmu) > 0);
//! println!("{:?} on a Pi 3\n{}", profile.time(), profile.listing());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The model only watches the emulator's events, and decides nothing but whose turn it is. Each
//! QPU has a clock, and the one that is furthest behind runs next.

mod cache;
mod clocks;
mod counts;
mod dma;
mod listing;
mod memory;
mod model;
mod profile;
mod resource;
mod slice;
mod tally;
mod timeline;
#[cfg(feature = "trace")]
mod trace;

pub(crate) use clocks::{Departure, Timing};
pub use counts::{Accesses, Caches, Counts, Stall};
pub use listing::Listing;
pub use model::Model;
pub use profile::Profile;

/// Clocks in an instruction slot.
const SLOT: u64 = 4;
/// Bytes in a line of every cache.
const LINE: u32 = 64;
