//! Tasks that are more than one call on a worker: for a device, spread, mixed, loops, futures, and
//! those that commute.
//!
//! Such a task keeps a [`Work`] where others keep their body. It runs as *jobs*, one for each of
//! its kernels in each of its blocks, or in a loop one for each worker. These are sound by the following rules:
//!
//! 1. The claims of all its kernels are gathered as one task's, so no two kernels share anything
//!    that one writes. With several blocks, every written argument is cut into disjoint parts.
//! 2. Whoever holds the task's [`Ready`](crate::sched::Ready) gives it up for the right to make
//!    each job once.
//! 3. Whoever counts the last job as [ended](Work::end) gets the `Ready` back. Until then the work
//!    and the task's memory stay alive.

mod body;
mod call;
mod class;
mod draft;
mod each;
mod future;
mod mixed;
mod writes;

use smallvec::SmallVec;

pub(crate) use body::{Arguments, Body, Located};
pub use call::{Argument, Call, Param, Program, Scalar, TensorParam};
pub(crate) use class::{Class, Classes};
pub(crate) use draft::Draft;
pub(crate) use each::Loop;
pub(crate) use future::Resumable;
pub use mixed::Mixed;
pub(crate) use writes::Writes;

use crate::data::Buffers;
use crate::sched::Hold;
use crate::sync::atomic::Ordering::{AcqRel, Relaxed};
use crate::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use crate::{Block, CoreType, Error};

/// The priority by which a front end says that a task has a [`Work`]. It sends the task down the
/// scheduler's slow path, so that plain tasks pay nothing for the others.
pub(crate) const ROUTED: i32 = i32::MIN;

/// One of a task's kernels.
pub(crate) struct Part {
    /// Not really `'static`: the front end keeps what it borrows alive.
    pub body: Box<dyn Body>,
    pub kernel: u32,
    pub slot: u8,
    pub core_type: CoreType,
}

pub(crate) struct Work {
    pub parts: SmallVec<[Part; 1]>,
    pub priority: i32,
    pub blocks: u16,
    pub class: Class,
    /// Whether the CPU will do, where no device can run it.
    pub or_cpu: bool,
    spoiled: AtomicBool,
    jobs: AtomicU32,
    jobs_ended: AtomicU32,
    /// When its first job was posted, from level 2.
    pub dispatched: AtomicU64,
    /// What it commutes on.
    pub holds: Box<[Hold]>,
}

impl Work {
    #[inline]
    pub fn jobs(&self) -> u32 {
        self.jobs.load(Relaxed)
    }

    /// For the holder of a loop's `Ready`.
    pub fn set_jobs(&self, jobs: u32) {
        self.jobs.store(jobs, Relaxed);
    }

    #[inline]
    pub fn block(&self, index: u16) -> Block {
        let count = self.blocks;
        Block { index, count }
    }

    /// The kernels as the dependency log lists them.
    pub fn kernel_ids(&self) -> [i32; 3] {
        let mut ids = [-1; 3];
        for part in &self.parts {
            ids[usize::from(part.slot)] = part.kernel as i32;
        }
        ids
    }

    /// Points the arguments to `buffers`, which stand for those that they were checked against.
    pub fn locate(&mut self, buffers: &Buffers) -> Result<(), Error> {
        let mut parts = self.parts.iter_mut();
        parts.try_for_each(|part| part.body.arguments().locate(buffers, self.blocks))
    }

    /// Notes that a job failed or was skipped, and tells whether it was the first.
    pub fn spoil(&self) -> bool {
        !self.spoiled.swap(true, Relaxed)
    }

    #[inline]
    pub fn is_spoiled(&self) -> bool {
        self.spoiled.load(Relaxed)
    }

    /// Counts `jobs` as ended. If they were the last, it readies the work for another run and tells
    /// whether the task is spoiled.
    ///
    /// # Safety
    /// They have not been counted. Unless they are the last, the work may be gone on return.
    #[inline]
    pub unsafe fn end(this: *const Self, jobs: u32) -> Option<bool> {
        // SAFETY: rule 3, since these jobs are not counted yet.
        let (all, ended) = unsafe { ((*this).jobs(), &(*this).jobs_ended) };
        // A task of one job leaves the work unwritten, and so in the cache of the core that ran it.
        if jobs != all {
            if ended.fetch_add(jobs, AcqRel) + jobs != all {
                return None;
            }
            ended.store(0, Relaxed);
        }
        // SAFETY: rule 3: the task is ours.
        let spoiled = unsafe { &(*this).spoiled };
        Some(spoiled.load(Relaxed) && spoiled.swap(false, Relaxed))
    }
}
