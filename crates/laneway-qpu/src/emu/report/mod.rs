//! What the emulator tells its user: faults, which stop a run, and warnings, which do not.

mod fault;
mod site;
mod warning;

use std::{fmt, io};

pub(crate) use fault::Problem;
pub use fault::{Fault, FaultKind};
pub(crate) use site::{NOBODY, Sources};
pub use site::{Site, Wait};
pub use warning::{Concern, Warning};

/// Why the emulator could not do what it was asked.
#[non_exhaustive]
pub enum Error {
    /// A QPU program went wrong.
    Fault(Fault),
    /// GPU memory has no room for a buffer.
    OutOfMemory {
        /// The size of the buffer.
        needed: usize,
        /// The size of GPU memory.
        total: usize,
    },
    /// An argument is out of range.
    Invalid(String),
    /// The host would not give the address space for GPU memory.
    Host(io::Error),
}

impl Error {
    /// The fault, if a QPU program is to blame.
    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Fault(fault) => Some(fault),
            _ => None,
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fault(fault) => fault.fmt(f),
            Self::OutOfMemory { needed, total } => write!(
                f,
                "no room for {needed} more bytes in the {} MiB of GPU memory",
                total >> 20
            ),
            Self::Invalid(message) => f.write_str(message),
            Self::Host(error) => write!(f, "cannot map GPU memory: {error}"),
        }
    }
}

/// The same as `Display`, so that a failing test reads well.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
