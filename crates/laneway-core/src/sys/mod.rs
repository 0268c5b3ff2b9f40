//! What the engine needs of the processor and the operating system.

pub mod clock;
pub mod fork;
mod parker;
pub mod prefetch;
pub mod sync;
pub mod topology;

pub use parker::Parker;
