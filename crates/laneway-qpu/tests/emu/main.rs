//! The emulator, through its public interface.

mod agreement;
mod board;
mod debugger;
mod differential;
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod exec;
mod facts;
mod generate;
mod graphics;
mod probes;
mod reports;
mod samples;
mod timing;
