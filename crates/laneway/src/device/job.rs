//! What a device holds while it runs a kernel.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::read_volatile;
use std::sync::Arc;

use laneway_trace::AccessMode;
use laneway_trace::format::CoreRecord;

use super::{Param, Program, TensorParam};
use crate::sched::Fault;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Mutex, lock};
use crate::work::{Body, Part};
use crate::{Block, CoreType, KernelError};

thread_local! {
    static IN_KERNEL: Cell<bool> = const { Cell::new(false) };
}

/// Calls a user's kernel on a device's thread, and catches its panic.
#[inline(always)]
pub(crate) fn call_kernel<R>(kernel: impl FnOnce() -> R) -> std::thread::Result<R> {
    let was_in_kernel = IN_KERNEL.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(kernel));
    IN_KERNEL.set(was_in_kernel);
    outcome
}

/// Whether this thread is inside [`call_kernel`].
pub(super) fn is_in_kernel() -> bool {
    IN_KERNEL.get()
}

/// Tells a job from the others of its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobId {
    pub(super) token: u64,
    pub(super) task: u32,
    pub(super) kernel: u32,
    block: u16,
    slot: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// A closure that has yet to be called.
    Due,
    Sound,
    /// Its fault is at its home.
    Failed,
}

/// One block of one of a task's kernels, and the right to its arguments.
///
/// The kernel is a closure to [`run`](Self::run), or a [`program`](Self::program) with
/// [`params`](Self::params). Either way the job ends when [`Port::poll`](super::Port::poll) hands
/// it back. One that is dropped instead fails its task.
#[must_use = "a job fails its task unless it is handed back"]
pub struct Job {
    // Both are alive until the job has been counted as ended.
    body: *const dyn Body,
    home: *const Home,
    token: u64,
    task: u32,
    kernel: u32,
    block: u16,
    slot: u8,
    blocks: u16,
    core_type: CoreType,
    state: State,
}

// SAFETY: a `Body` and a `Home` are `Sync`.
unsafe impl Send for Job {}

impl Job {
    /// # Safety
    /// The caller has the right to make this job, and hands it to the job. `home` stays alive until
    /// the job has been redeemed, or collected from it.
    #[inline]
    pub(super) unsafe fn new(
        part: &Part,
        (task, token): (u32, u64),
        block: Block,
        is_program: bool,
        home: &Arc<Home>,
    ) -> Self {
        Self {
            body: &raw const *part.body,
            home: Arc::as_ptr(home),
            token,
            task,
            kernel: part.kernel,
            block: block.index,
            slot: part.slot,
            blocks: block.count,
            core_type: part.core_type,
            state: if is_program { State::Sound } else { State::Due },
        }
    }

    /// [`Vec::push`], without the copy on the stack that a job needs if unwinding could drop it.
    #[inline(always)]
    pub(crate) fn push_onto(self, jobs: &mut Vec<Self>) {
        let job = ManuallyDrop::new(self);
        jobs.reserve(1);
        let count = jobs.len();
        // SAFETY: there is room for one more.
        unsafe {
            jobs.as_mut_ptr()
                .add(count)
                .write(ManuallyDrop::into_inner(job));
            jobs.set_len(count + 1);
        }
    }

    /// [`Vec::pop`], for a job that has only just been pushed.
    ///
    /// A plain move loads several fields at once, and such a load waits until their stores have
    /// reached the cache, behind a store to a core's mailbox that may take a round trip. A load of
    /// one field is served from the store buffer, and volatile loads are not merged.
    #[inline(always)]
    pub(crate) fn pop_fresh(jobs: &mut Vec<Self>) -> Option<Self> {
        let job = jobs.last()?;
        // SAFETY: the fields are `Copy`, and the vector forgets the job that they are copied from.
        unsafe {
            let moved = Self {
                body: read_volatile(&job.body),
                home: read_volatile(&job.home),
                token: read_volatile(&job.token),
                task: read_volatile(&job.task),
                kernel: read_volatile(&job.kernel),
                block: read_volatile(&job.block),
                slot: read_volatile(&job.slot),
                blocks: read_volatile(&job.blocks),
                core_type: read_volatile(&job.core_type),
                state: read_volatile(&job.state),
            };
            jobs.set_len(jobs.len() - 1);
            Some(moved)
        }
    }

    /// Its id, for [`Port::running`](super::Port::running).
    #[inline]
    pub fn id(&self) -> JobId {
        JobId {
            token: self.token,
            task: self.task,
            kernel: self.kernel,
            block: self.block,
            slot: self.slot,
        }
    }

    /// Its task's token.
    #[inline]
    pub fn token(&self) -> u64 {
        self.token
    }

    /// Which block of its task it is.
    #[inline]
    pub fn block(&self) -> Block {
        let (index, count) = (self.block, self.blocks);
        Block { index, count }
    }

    /// The type of core that it must run on.
    #[inline]
    pub fn core_type(&self) -> CoreType {
        self.core_type
    }

    /// Whether the kernel is a [`Program`], and not a closure.
    #[inline]
    pub fn is_program(&self) -> bool {
        self.state != State::Due && self.body().bound().is_some()
    }

    /// Calls the closure on this thread. If it returns an error or panics, or the kernel is a
    /// program, the job has failed. A second call does nothing.
    #[inline]
    pub fn run(&mut self) {
        if self.state != State::Due && !self.is_program() {
            return;
        }
        // SAFETY: the job is that right, and a closure is called only while it is due.
        let outcome = call_kernel(|| unsafe { self.body().run(self.block()) });
        match Fault::from_outcome(outcome) {
            None => self.state = State::Sound,
            Some(fault) => self.fault(fault),
        }
    }

    /// Makes the task fail when the job is handed back. The first error stands.
    pub fn fail(&mut self, error: impl Into<KernelError>) {
        self.fault(Fault::Error(error.into()));
    }

    /// The kernel, if it is a program of type `P`.
    pub fn program<P: Program>(&self) -> Option<Arc<P>> {
        let program: Arc<dyn Any + Send + Sync> = self.body().bound()?.program.clone();
        program.downcast().ok()
    }

    /// A program's parameters for this block, in order. A closure has none.
    pub fn params(&self) -> Vec<Param> {
        let bound = self.body().bound();
        bound.map_or(Vec::new(), |bound| bound.params(self.block()))
    }

    /// Copies the tensor parameter at `index` to `bytes`, in row-major order and with no gaps.
    ///
    /// # Panics
    /// If it is not a tensor, or its [size](TensorParam::byte_len) is another.
    pub fn read(&self, index: usize, bytes: &mut [u8]) {
        self.tensor(index, bytes.len())
            .for_each_run(|elements, run| {
                // SAFETY: the job's claim covers the elements, which have no padding.
                bytes[run.clone()]
                    .copy_from_slice(unsafe { std::slice::from_raw_parts(elements, run.len()) });
            });
    }

    /// The reverse of [`read`](Self::read).
    ///
    /// # Panics
    /// Also if the task only reads the parameter.
    pub fn write(&mut self, index: usize, bytes: &[u8]) {
        let tensor = self.tensor(index, bytes.len());
        assert!(
            tensor.mode() != AccessMode::Read,
            "parameter {index} is read-only"
        );
        tensor.for_each_run(|elements, run| {
            // SAFETY: the elements are this job's alone, and any bytes are a value of theirs.
            unsafe { std::slice::from_raw_parts_mut(elements, run.len()) }
                .copy_from_slice(&bytes[run]);
        });
    }

    /// The job's record, for the [`Recorder`](super::Recorder) of the core that ran it.
    #[inline]
    pub fn record(&self, start: u64, end: u64) -> CoreRecord {
        CoreRecord {
            token: self.token,
            start,
            end,
            kernel: self.kernel,
            block: self.block,
            slot: self.slot,
            flags: if self.state == State::Failed {
                CoreRecord::FAILED
            } else {
                0
            },
        }
    }

    #[cold]
    pub(crate) fn fault(&mut self, fault: Fault) {
        if std::mem::replace(&mut self.state, State::Failed) != State::Failed {
            // SAFETY: see the fields.
            lock(&unsafe { &*self.home }.faults).push((self.id(), fault));
        }
    }

    /// Whether the job is as it was posted, and so may be [withdrawn](Self::withdraw).
    #[inline]
    pub(super) fn is_untouched(&self, is_program: bool) -> bool {
        self.state == if is_program { State::Sound } else { State::Due }
    }

    /// Gives the right to make the job back to the caller.
    #[inline]
    pub(super) fn withdraw(self) {
        std::mem::forget(self);
    }

    /// Ends the job, and tells whether it succeeded. If not, [`Home::fault_of`] says why. A job of
    /// another home is dropped, which sends it there.
    #[inline]
    pub(super) fn redeem(self, home: &Arc<Home>) -> Option<(JobId, bool)> {
        if !self.is_from(home) {
            return None;
        }
        let job = ManuallyDrop::new(self);
        Some((job.id(), job.state == State::Sound))
    }

    #[inline]
    pub(super) fn is_from(&self, home: &Arc<Home>) -> bool {
        self.home == Arc::as_ptr(home)
    }

    #[inline]
    fn body(&self) -> &dyn Body {
        // SAFETY: see the fields.
        unsafe { &*self.body }
    }

    fn tensor(&self, index: usize, bytes: usize) -> TensorParam {
        let param = self
            .body()
            .bound()
            .map(|bound| bound.param(index, self.block()));
        let Some(Param::Tensor(tensor)) = param else {
            panic!("parameter {index} is not a tensor");
        };
        assert_eq!(tensor.byte_len(), bytes, "the size of parameter {index}");
        tensor
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // SAFETY: the pointer is from an `Arc` that is alive. The run may end as soon as the job is
        // on the list, so this thread takes a share of its own.
        let home = unsafe {
            Arc::increment_strong_count(self.home);
            Arc::from_raw(self.home)
        };
        self.fail("the device dropped its job");
        let mut dropped = lock(&home.dropped);
        dropped.push(self.id());
        home.has_dropped.store(true, Relaxed);
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("token", &self.token())
            .field("block", &self.block())
            .field("core_type", &self.core_type)
            .finish_non_exhaustive()
    }
}

/// Where one port's jobs leave bad news. It keeps them small enough for a cache line.
#[derive(Default)]
pub(super) struct Home {
    faults: Mutex<Vec<(JobId, Fault)>>,
    dropped: Mutex<Vec<JobId>>,
    has_dropped: AtomicBool,
}

impl Home {
    #[inline]
    pub fn has_dropped(&self) -> bool {
        self.has_dropped.load(Relaxed)
    }

    pub fn collect_dropped(&self) -> Vec<JobId> {
        let mut dropped = lock(&self.dropped);
        self.has_dropped.store(false, Relaxed);
        std::mem::take(&mut dropped)
    }

    /// Why a job did not succeed.
    pub fn fault_of(&self, job: JobId) -> Fault {
        let mut faults = lock(&self.faults);
        match faults.iter().position(|(id, _)| *id == job) {
            Some(position) => faults.swap_remove(position).1,
            None => Fault::Error("the device handed its job back without running it".into()),
        }
    }
}
