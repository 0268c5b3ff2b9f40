//! Passive cores under a control loop.

use std::sync::Arc;

use crate::error::{Error, ErrorKind};
use crate::task::{Class, Driver, Run, Work};

/// Refuses a class of task that no device of the run's can run.
///
/// # Errors
/// With the reason.
pub fn require(_run: &Run<'_>, class: Class) -> Result<(), Error> {
    let message = format!("it needs {class}, but the runtime has no device");
    Err(Error::new(ErrorKind::NoCore, message))
}

/// The driver of `work`, which goes to a device if the run has one for its `class`.
pub fn driver(work: Work, _class: Class) -> Arc<dyn Driver> {
    Arc::new(work)
}
