//! A Raspberry Pi Zero, 1, 2 or 3 under Linux, 32- or 64-bit.
//!
//! This has run only against the stand-ins of `laneway qpu exec`, never on silicon.

mod device;
mod doctor;
mod finding;
mod inherited;
mod machine;
mod model;
mod reaper;
mod vcio;

pub use device::PiBoard;
pub use doctor::diagnose;
pub use finding::Finding;
pub use machine::is_present;
