//! Assembler, hazard checker and emulator for the VideoCore IV QPU.
//!
//! | To | Use |
//! |---|---|
//! | turn source into a [`Program`] | [`assemble`], or [`asm`] for options; [`build`] in a build script |
//! | find its pipeline hazards | [`check`] |
//! | read machine code | [`dis`] as text, [`isa`] as fields |
//! | run, debug and time it | `emu` |
//! | drive a Raspberry Pi or the emulator through mailbox and registers | `board` |
//! | run an unmodified Raspberry Pi program on the emulator | `exec`, on Linux |
//!
//! # Features
//!
//! | Feature | Adds | By default |
//! |---|---|---|
//! | `source-map` | `Program::to_map`, and the source lines of a binary that has a map | on |
//! | `emu` | the `emu` module | on |
//! | `debugger` | `emu::Debugger` | on |
//! | `board` | the `board` module | on |
//! | `exec` | the `exec` module | on |
//! | `device` | the `device` module, which makes the QPUs cores of a laneway runtime | off |
//! | `trace` | `Profile::to_trace`, which turns a timed run into a laneway trace | off |
//!
//! With `default-features = false` the crate only assembles, checks and disassembles. Only `device`
//! and `trace` need another part of laneway.

#![warn(missing_debug_implementations, unnameable_types)]
#![cfg_attr(
    not(all(feature = "debugger", feature = "exec")),
    allow(
        dead_code,
        reason = "the tools use more of each other when all are built"
    )
)]

pub mod asm;
#[cfg(feature = "board")]
pub mod board;
pub mod build;
pub mod check;
#[cfg(feature = "device")]
pub mod device;
mod diagnostic;
pub mod dis;
#[cfg(feature = "emu")]
pub mod emu;
#[cfg(all(feature = "exec", target_os = "linux"))]
pub mod exec;
pub mod isa;
mod load;
mod program;
mod source_map;
mod text;

pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use program::{Label, Program};
pub use source_map::{Expansion, Location, SourceFile};

/// Assembles `source` with the default options. It does not [check] for hazards.
///
/// ```
/// let program = laneway_qpu::assemble("add r0, r1, r2; fmul ra0, r2, r3; ldtmu0")?;
/// assert_eq!(program.words(), [0xa002_5800_2c9e_7293]);
/// # Ok::<(), laneway_qpu::Diagnostics>(())
/// ```
///
/// # Errors
///
/// Every mistake in the source, with its line.
pub fn assemble(source: &str) -> Result<Program, Diagnostics> {
    asm::Assembler::new().assemble("<source>", source)
}
