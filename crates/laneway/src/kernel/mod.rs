//! Kernels and their arguments, as the engine runs them.

mod bodies;
mod call;
mod future;
mod mixed;
mod output;

pub(crate) use bodies::{Each, Single, Spread};
pub use call::{Argument, Call};
pub(crate) use future::Future;
pub use mixed::Mixed;
pub use output::KernelOutput;
