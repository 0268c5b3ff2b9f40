//! A kernel's form for the QPUs.

mod host;
mod kernel;
pub(crate) mod sizes;

pub(crate) use kernel::{Form, Layout, qpu_form, source};
pub use kernel::{Kernel, Number};
