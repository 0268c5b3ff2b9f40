//! Passive cores under a control loop, and how to add your own.
//!
//! An accelerator's cores cannot schedule for themselves. The runtime's control loop
//! [posts](Port::post) them jobs, [polls](Port::poll) for those that have ended, and releases what
//! waited for them. A [`Device`] supplies only those two steps, and everything else is the
//! runtime's: readiness, priorities, blocks, failures, time limits and the trace.
//!
//! The [chip](crate::chip) is a full example, and [`conformance`] tests any device.
//!
//! # Safety without `unsafe`
//!
//! A [`Job`] is the right to a task's memory, and a run does not end until the device has handed
//! back or dropped every job. So a mistake in a device can fail a task or stall a run, but it cannot
//! reach memory that is gone. A port that panics aborts the process, as its cores could be running.

mod bell;
pub mod conformance;
mod control;
mod crew;
mod job;
mod lease;
mod queues;
mod setup;
mod station;
mod vigil;

pub use bell::Bell;
pub(crate) use crew::Crew;
pub(crate) use job::call_kernel;
pub use job::{Job, JobId};
pub(crate) use lease::{Devices, Lease, is_nested};
pub(crate) use queues::Waiting;
pub(crate) use setup::Share;
pub use setup::{Core, Setup};
pub(crate) use station::Stations;

use crate::KernelError;
pub use crate::profile::Recorder;
pub use crate::work::{Argument, Call, Param, Program, Scalar, TensorParam};

/// An accelerator, for [`RuntimeBuilder::device`](crate::RuntimeBuilder::device).
pub trait Device: Send + 'static {
    /// Readies the cores for one run, and [adds](Setup::add_port) a port for each share of them.
    /// Whatever belongs to the run belongs in the ports, which are dropped when it ends.
    ///
    /// # Errors
    /// Why the device cannot be used. The run fails with it, and the next run tries again.
    fn open<'d>(&'d mut self, setup: &mut Setup<'d>) -> Result<(), KernelError>;
}

/// The cores that one control loop owns during one run. No method should wait for a core.
pub trait Port: Send {
    /// Offers the jobs that must start together: one, or one for each kernel of a mixed task.
    ///
    /// Take them all, or leave them all if there is no room for them now. They are then offered
    /// again, and no later task that needs the same type of core is offered meanwhile. A port that
    /// holds no jobs must take them, if only to [fail](Job::fail) them.
    ///
    /// The task's producers have ended, so this is the time to stage data and to clear caches.
    fn post(&mut self, jobs: &mut Vec<Job>);

    /// Hands back the jobs that have ended, in any order, with their results in the host's memory.
    /// It is called once in each turn of the control loop.
    fn poll(&mut self, ended: &mut Vec<Job>);

    /// Reads the clock that the cores' records go by, at whatever rate and from whatever origin.
    /// With `None`, they go by [`host_ticks`].
    fn clock(&self) -> Option<u64> {
        None
    }

    /// The job that a core is running, by the core's position in this port. The
    /// [watchdog](crate::RunOptions::watchdog) and the [time limit](crate::RunOptions::time_limit)
    /// see only what this tells them.
    fn running(&self, core: usize) -> Option<JobId> {
        let _ = core;
        None
    }

    /// The core's job has passed the time limit, and the run will post no more. If the core can be
    /// stopped, or reaches nothing but the device's own memory, return `true` and hand the job back
    /// from [`poll`](Self::poll). Otherwise the run waits for it.
    fn halt(&mut self, core: usize) -> bool {
        let _ = core;
        false
    }
}

/// Reads the host's clock, for the records of a device that has none.
#[inline]
pub fn host_ticks() -> u64 {
    crate::profile::clock::now_in_order()
}
