//! The CPU scheduler: work stealing over the tasks of a graph or a stream.
//!
//! Each run has an [`Execution`] with one seat per worker. The caller takes seat 0, and the
//! [`Pool`]'s threads take the others for as long as the run has work for them. Queues and
//! profile buffers belong to the seat, so runs share nothing but threads.

mod cancel;
mod events;
mod exclusion;
mod execution;
mod faults;
mod idle;
#[cfg(all(test, laneway_loom))]
mod models;
mod offer;
mod outside;
mod pace;
mod patience;
mod pool;
mod pulse;
mod range;
mod ranked;
mod ready;
mod remote;
mod shares;
mod sleep;
mod stall;
mod tickets;
mod watchdog;
mod worker;

pub use cancel::CancelToken;
pub(crate) use exclusion::Hold;
pub(crate) use execution::{Ending, Execution, Launch};
pub(crate) use faults::{Fault, Faults};
pub(crate) use idle::Idle;
pub(crate) use pool::{Pool, STACK_BYTES, Threads, is_in_run};
pub(crate) use ready::{Ready, ReadyCount};
pub(crate) use remote::Remote;
pub(crate) use shares::Shares;
pub use stall::{Stall, StalledTask};
pub(crate) use watchdog::Watch;
pub(crate) use worker::Worker;

use crate::KernelError;
use crate::device::Waiting;
use crate::graph::Solo;
use crate::work::{Class, Work};

/// A front end's tasks, as a scheduler sees them. A task is known by its index or slot, and must
/// not end while it is asked about, except under [`pinned`](Self::pinned).
pub(crate) trait Tasks: Sync {
    fn token(&self, task: u32) -> u64;

    fn kernel(&self, task: u32) -> u32;

    fn label(&self, task: u32) -> Option<String>;

    /// [`ROUTED`](crate::work::ROUTED) for a task that has a work.
    fn priority(&self, task: u32) -> i32;

    /// The task's work, or null if it has a plain body.
    ///
    /// # Safety
    /// The task cannot end during the call.
    unsafe fn work(&self, task: u32) -> *const Work;

    #[inline(always)]
    fn class(&self, task: &Ready) -> Option<Class> {
        // SAFETY: the task cannot end while its `Ready` is borrowed.
        unsafe { self.work(task.index()).as_ref() }.map(|work| work.class)
    }

    /// Begins a task's turn in the queue of a device.
    ///
    /// # Safety
    /// It has a work.
    #[inline(always)]
    unsafe fn waiting(&self, task: Ready) -> Waiting {
        let (index, skip) = (task.index(), self.begin(&task));
        // SAFETY: the task is ours, and the caller promises the rest.
        unsafe { Waiting::new(task, self.work(index), skip) }
    }

    /// The first index of the guest that the task is the gate of, if it is one.
    fn gate(&self, task: u32) -> Option<u32>;

    /// For a guest's task: the gate of the use that it is in, and the pass if the guest repeats.
    fn enclosing(&self, _task: u32) -> Option<(u32, Option<u64>)> {
        None
    }

    /// Lets `look` ask about tasks that may have ended, provided that they [exist](Self::exists).
    fn pinned<R>(&self, look: impl FnOnce() -> R) -> R {
        look()
    }

    /// Whether an index that a task once had is still that of a task, if only of another.
    fn exists(&self, _task: u32) -> bool {
        true
    }

    /// The tasks that wait for one that has not ended. If it ends meanwhile, any tasks.
    fn successors(&self, task: u32) -> Vec<u32>;

    /// Begins a task's turn, and tells whether something that it depends on was spoiled.
    fn begin(&self, task: &Ready) -> bool;

    /// Trades a task that has been begun, and is not to be skipped, for the whole loop that it is
    /// the condition of, if that is best run by one worker.
    #[inline(always)]
    fn solo(&self, task: Ready) -> Result<Solo<'_>, Ready> {
        Err(task)
    }

    /// Runs the kernel, or gives it up if `skip`.
    ///
    /// # Safety
    /// Called once per [`Ready`].
    unsafe fn call(&self, task: &Ready, skip: bool) -> Result<(), KernelError>;

    /// Ends a task, and hands each successor that becomes ready to `release`. The last of them is
    /// the best one to run next.
    fn retire(&self, task: Ready, spoiled: bool, release: impl FnMut(Ready)) -> Retired;
}

/// What the end of a task means to the run's caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retired {
    Unnoticed,
    /// The task has no successors. A graph is done when all such tasks are.
    Sink,
    /// The caller may be asleep until this happens.
    Awaited,
}
