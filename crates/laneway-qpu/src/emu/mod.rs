//! An emulator of the twelve QPUs, their VPM and GPU memory.
//!
//! ```
//! use laneway_qpu::{assemble, emu::Emulator};
//!
//! let squares = assemble(
//!     "mov vw_setup, vpm_setup(0, 1, h32(0))
//!      mov r0, elem_num
//!      mul24 vpm, r0, r0
//!      mov vw_setup, vdw_setup_0(1, 16, dma_h32(0, 0))
//!      mov vw_addr, unif
//!      read vw_wait
//!      thrend
//!      nop
//!      nop",
//! )?;
//! let mut emulator = Emulator::builder().check_hazards(true).build()?;
//! let kernel = emulator.load(&squares)?;
//! let out = emulator.allocate(64)?;
//! emulator.run(&kernel, [[out.address()]])?;
//! assert_eq!(emulator.read::<u32>(&out)[..4], [0, 1, 4, 9]);
//! assert!(emulator.take_warnings().is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each layer imports only those before it: `math` and `memory`; `texel` and `report`; the hardware's
// state in `tmu`, `raster` and `machine`; `timing` and the `monitor`, which watch it; the
// `interpreter`, which defines what instructions do; the `engine`s and the `schedule`; the
// `emulator`; and what drives one: `texture`, `fragment`, `stream` and `debug`.
#[cfg(feature = "debugger")]
mod debug;
mod emulator;
mod engine;
pub mod fragment;
mod interpreter;
mod machine;
mod math;
pub(crate) mod memory;
mod monitor;
mod raster;
mod report;
mod schedule;
mod stream;
mod texel;
pub mod texture;
pub mod timing;
mod tmu;

pub use crate::program::Notation;
#[cfg(feature = "debugger")]
pub use debug::{CommandError, Debugger};
pub use emulator::{Buffer, Builder, Emulator, Progress, QpuView, Stats};
pub use engine::{Engine, Simd};
pub use machine::Finished;
pub use monitor::probes::Printed;
use report::Problem;
pub use report::{Concern, Error, Fault, FaultKind, Site, Wait, Warning};
pub use stream::VertexStream;

const _: () = assert!(
    cfg!(target_endian = "little"),
    "the emulator keeps GPU memory in the host's byte order"
);

/// QPUs in a VideoCore IV.
pub const QPUS: usize = 12;
