//! The body of a task that waits for something outside the run.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::{Arguments, Body, Located};
use crate::data::{Buffers, Claims, Leaf, Portion, Returned};
use crate::sync::{Mutex, lock};
use crate::{Args, Block, Error, KernelError, Value, ViewsOf, Write};

pub(crate) trait Resumable {
    /// Calls the kernel unless its future is under way, and polls that.
    ///
    /// # Safety
    /// The caller holds the right to the task's one job. If this is not the first poll for it, the
    /// last was pending.
    unsafe fn poll(&self, context: &mut Context<'_>) -> Poll<Result<(), KernelError>>;
}

pub(super) struct Awaiting<A: Args, F, U, T: Send> {
    args: Located<A>,
    result: Located<Write<Value<Returned<T>>>>,
    /// Nobody waits for the lock, which only makes the body `Sync`.
    state: Mutex<(F, Option<Pin<Box<U>>>)>,
}

impl<A: Args, F, U, T: Send> Awaiting<A, F, U, T> {
    pub fn new(args: A, result: Value<Returned<T>>, kernel: F) -> Self {
        Self {
            args: Located::new(args),
            result: Located::new(result.write()),
            state: Mutex::new((kernel, None)),
        }
    }
}

impl<A, F, U, T> Resumable for Awaiting<A, F, U, T>
where
    A: Args,
    F: for<'v> FnMut(ViewsOf<'v, A>) -> U,
    U: Future<Output = Result<T, KernelError>>,
    T: Send,
{
    unsafe fn poll(&self, context: &mut Context<'_>) -> Poll<Result<(), KernelError>> {
        let (kernel, under_way) = &mut *lock(&self.state);
        // SAFETY: the job is ours, and this is its first poll.
        let start = || Box::pin(unsafe { self.args.call(&Portion::WHOLE, kernel) });
        let value = ready!(under_way.get_or_insert_with(start).as_mut().poll(context));
        *under_way = None;
        let value = value?;
        // SAFETY: the job is ours.
        unsafe { self.result.call(&Portion::WHOLE, |room| room.set(value)) };
        Poll::Ready(Ok(()))
    }
}

impl<A, F, U, T> Body for Awaiting<A, F, U, T>
where
    A: Args,
    F: for<'v> FnMut(ViewsOf<'v, A>) -> U + Send,
    U: Future<Output = Result<T, KernelError>> + Send,
    T: Send,
{
    fn arguments(&mut self) -> &mut dyn Arguments {
        self
    }

    unsafe fn run(&self, _: Block) -> Result<(), KernelError> {
        Err("its kernel returns a future, which only the workers can poll".into())
    }

    fn abandon(&self) {
        let future = lock(&self.state).1.take();
        drop(future);
    }

    fn as_resumable(&self) -> Option<&dyn Resumable> {
        Some(self)
    }
}

impl<A: Args, F, U, T: Send> Arguments for Awaiting<A, F, U, T> {
    fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
        self.args.claim(claims, buffers)?;
        self.result.claim(claims, buffers)
    }

    fn leaves(&mut self, visit: &mut dyn FnMut(Leaf<'_>)) {
        self.args.leaves(visit);
        self.result.leaves(visit);
    }

    fn locate(&mut self, buffers: &Buffers, blocks: u16) -> Result<(), Error> {
        self.args.locate(buffers, blocks)?;
        self.result.locate(buffers, blocks)
    }
}
