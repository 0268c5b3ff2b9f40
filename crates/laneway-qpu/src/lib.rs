//! Assembler, hazard checker and emulator for the VideoCore IV QPU.
//!
//! | To | Use |
//! |---|---|
//! | turn source into a [`Program`] | [`assemble`], or [`asm`] for options; [`build`] in a build script |
//! | find its pipeline hazards | [`check`] |
//! | read machine code | [`dis`] as text, [`isa`] as fields |
//! | run, debug and time it | [`emu`] |
//! | drive a Raspberry Pi or the emulator through mailbox and registers | [`board`] |
//! | run an unmodified Raspberry Pi program on the emulator | `exec`, on Linux |
//!
//! # Features
//!
//! - `device`: the `device` module, which makes the QPUs cores of a laneway runtime.
//! - `trace`: `Profile::to_trace`, which turns a timed run into a laneway trace.
//!
//! Both are off by default, and the crate then needs no other part of laneway.

#![warn(missing_debug_implementations, unnameable_types)]

pub mod asm;
pub mod board;
pub mod build;
pub mod check;
#[cfg(feature = "device")]
pub mod device;
mod diagnostic;
pub mod dis;
pub mod emu;
#[cfg(target_os = "linux")]
pub mod exec;
pub mod isa;
mod program;

pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use program::{Expansion, Label, Location, Program, SourceFile};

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
