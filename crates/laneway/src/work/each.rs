//! The body of a parallel loop.

use std::ops::Range;

use super::{Arguments, Body, Located};
use crate::sched::Shares;
use crate::{Args, Block, Domain, KernelError, KernelOutput, ViewsOf};

/// A kernel for items that the workers divide among them as they go.
pub(crate) trait Loop {
    fn shares(&self) -> &Shares;

    /// # Safety
    /// The caller holds the right to a job, and has taken these `items` from the shares.
    unsafe fn run_items(&self, items: Range<usize>) -> Result<(), KernelError>;
}

pub(super) struct Each<D, A: Args, F> {
    pub domain: D,
    pub args: Located<A>,
    pub kernel: F,
    pub shares: Shares,
    /// A device's cores cannot steal, and get equal blocks instead.
    pub is_for_workers: bool,
}

impl<D, A, F, R> Loop for Each<D, A, F>
where
    D: Domain,
    A: Args,
    F: for<'v> Fn(D::Part, ViewsOf<'v, A>) -> R,
    R: KernelOutput,
{
    fn shares(&self) -> &Shares {
        &self.shares
    }

    unsafe fn run_items(&self, items: Range<usize>) -> Result<(), KernelError> {
        let Self { args, kernel, .. } = self;
        self.domain.visit(items, |part, portion| {
            // SAFETY: nobody else has these items.
            unsafe { args.call(&portion, |views| kernel(part, views)) }.into_result()
        })
    }
}

impl<D, A, F, R> Body for Each<D, A, F>
where
    D: Domain,
    A: Args,
    F: for<'v> Fn(D::Part, ViewsOf<'v, A>) -> R + Send + Sync,
    R: KernelOutput,
{
    fn arguments(&mut self) -> &mut dyn Arguments {
        &mut self.args
    }

    unsafe fn run(&self, block: Block) -> Result<(), KernelError> {
        // SAFETY: the job is ours, and each block has items of its own.
        unsafe { self.run_items(block.range(self.domain.division().count())) }
    }

    fn as_loop(&self) -> Option<&dyn Loop> {
        self.is_for_workers.then_some(self)
    }
}
