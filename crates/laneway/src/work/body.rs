//! A kernel and its arguments, with their types erased.

use std::cell::UnsafeCell;

use super::call::Bound;
use super::{Loop, Resumable};
use crate::data::{self, Buffers, Claims, Leaf, Portion};
use crate::{Args, Block, Error, KernelError, KernelOutput, ViewsOf};

pub(crate) trait Body: Send + Sync {
    fn arguments(&mut self) -> &mut dyn Arguments;

    /// # Safety
    /// The caller holds the right to this job (rule 2).
    unsafe fn run(&self, block: Block) -> Result<(), KernelError>;

    /// Drops what it holds for a task that has failed or was cancelled on the workers.
    fn abandon(&self) {}

    /// The program and its parameters, if it is not a closure.
    fn bound(&self) -> Option<&Bound> {
        None
    }

    /// If the workers are to divide it themselves, in place of calling `run`.
    fn as_loop(&self) -> Option<&dyn Loop> {
        None
    }

    /// If the workers are to poll it, in place of calling `run`.
    fn as_resumable(&self) -> Option<&dyn Resumable> {
        None
    }
}

pub(crate) trait Arguments {
    fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error>;

    fn leaves(&mut self, visit: &mut dyn FnMut(Leaf<'_>));

    /// Finds the memory of arguments whose claims were accepted.
    fn locate(&mut self, buffers: &Buffers, blocks: u16) -> Result<(), Error>;
}

/// A closure's arguments, and where they lie.
pub(crate) struct Located<A: Args> {
    args: A,
    raw: Option<A::Raw>,
}

// SAFETY: arguments are plain descriptions of memory, and jobs only read them.
unsafe impl<A: Args> Sync for Located<A> {}

impl<A: Args> Located<A> {
    pub fn new(args: A) -> Self {
        Self { args, raw: None }
    }

    /// # Safety
    /// The caller holds the right to a job, and no other that is running has any of this portion.
    #[inline]
    pub unsafe fn call<R>(
        &self,
        portion: &Portion,
        kernel: impl for<'v> FnOnce(ViewsOf<'v, A>) -> R,
    ) -> R {
        let whole = self.raw.as_ref().expect("accepted tasks are located");
        // SAFETY: other portions share no written element with this one (rule 1).
        unsafe { data::call::<A, R>(A::part(whole, portion), kernel) }
    }
}

impl<A: Args> Arguments for Located<A> {
    fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
        self.args.claim(claims, buffers)
    }

    fn leaves(&mut self, mut visit: &mut dyn FnMut(Leaf<'_>)) {
        self.args.leaves(&mut visit);
    }

    fn locate(&mut self, buffers: &Buffers, _: u16) -> Result<(), Error> {
        self.raw = Some(self.args.locate(buffers));
        Ok(())
    }
}

/// A kernel that any number of blocks run at once.
pub(super) struct Shared<A: Args, F>(pub Located<A>, pub F);

impl<A, F, R> Body for Shared<A, F>
where
    A: Args,
    F: for<'v> Fn(Block, ViewsOf<'v, A>) -> R + Send + Sync,
    R: KernelOutput,
{
    fn arguments(&mut self) -> &mut dyn Arguments {
        &mut self.0
    }

    unsafe fn run(&self, block: Block) -> Result<(), KernelError> {
        let Self(args, kernel) = self;
        // SAFETY: the job is ours, and so is its block.
        unsafe { args.call(&Portion::Block(block), |views| kernel(block, views)) }.into_result()
    }
}

/// A kernel that needs to be called by one thread at a time.
pub(super) struct Exclusive<A: Args, F>(Located<A>, UnsafeCell<F>);

// SAFETY: only the thread with the task's one job reaches the kernel.
unsafe impl<A: Args, F: Send> Sync for Exclusive<A, F> {}

impl<A: Args, F> Exclusive<A, F> {
    /// # Safety
    /// Its task has one block.
    pub unsafe fn new(args: A, kernel: F) -> Self {
        Self(Located::new(args), UnsafeCell::new(kernel))
    }
}

impl<A, F, R> Body for Exclusive<A, F>
where
    A: Args,
    F: for<'v> FnMut(ViewsOf<'v, A>) -> R + Send,
    R: KernelOutput,
{
    fn arguments(&mut self) -> &mut dyn Arguments {
        &mut self.0
    }

    unsafe fn run(&self, _: Block) -> Result<(), KernelError> {
        // SAFETY: the task's one job is ours.
        unsafe { self.0.call(&Portion::WHOLE, &mut *self.1.get()) }.into_result()
    }
}
