//! Awaiting runs from async code.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, thread};

use futures_channel::oneshot;

use crate::sched::STACK_BYTES;
use crate::{CancelToken, Error, Runtime, device};

impl Runtime {
    /// Calls `job` on a new thread, so that async code can await its runs without blocking. The
    /// future works with any executor.
    ///
    /// `job` starts at once. It owns its data, and hands back what the caller wants. Dropping the
    /// future before then cancels the runs of the runtime that `job` was given.
    ///
    /// ```
    /// # use laneway::{Error, Runtime};
    /// async fn doubled(runtime: &Runtime, mut data: Vec<i32>) -> Result<Vec<i32>, Error> {
    ///     let job = runtime.spawn(move |runtime| {
    ///         runtime.stream(|s| {
    ///             let data = s.lend(&mut data);
    ///             s.task("double", data.update(), |mut data| data *= 2)
    ///         })?;
    ///         Ok(data)
    ///     });
    ///     job.await
    /// }
    /// assert_eq!(pollster::block_on(doubled(&Runtime::new()?, vec![1, 2]))?, [2, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// The future has those of `job`, or says that the thread could not be started.
    ///
    /// # Panics
    /// The future does, if `job` did.
    pub fn spawn<T, F>(&self, job: F) -> Spawned<T>
    where
        F: FnOnce(&Self) -> Result<T, Error> + Send + 'static,
        T: Send + 'static,
    {
        let (cancel, (sender, mut result)) = (CancelToken::new(), oneshot::channel());
        let (runtime, is_nested) = (self.cancelled_by(&cancel), device::is_nested());
        let thread = thread::Builder::new().name("laneway-spawned".into());
        let started = thread.stack_size(STACK_BYTES).spawn(move || {
            let _ = sender.send(match is_nested {
                // The run that spawned it may await it, so it must not wait for that run's devices.
                true => device::call_kernel(|| job(&runtime)),
                false => catch_unwind(AssertUnwindSafe(|| job(&runtime))),
            });
        });
        if let Err(error) = started {
            let sender;
            (sender, result) = oneshot::channel();
            let _ = sender.send(Ok(Err(Error::from(error).context("cannot start a thread"))));
        }
        let cancel = Some(cancel);
        Spawned { result, cancel }
    }
}

/// The future of a [spawned](Runtime::spawn) job.
#[must_use = "dropping it cancels the job's runs"]
pub struct Spawned<T> {
    result: oneshot::Receiver<thread::Result<Result<T, Error>>>,
    /// Until the job has ended.
    cancel: Option<CancelToken>,
}

impl<T> Future for Spawned<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let result = ready!(Pin::new(&mut self.result).poll(context));
        self.cancel = None;
        let outcome = result.expect("a future is not polled once it is ready");
        Poll::Ready(outcome.unwrap_or_else(|payload| resume_unwind(payload)))
    }
}

impl<T> Drop for Spawned<T> {
    fn drop(&mut self) {
        self.cancel.iter().for_each(CancelToken::cancel);
    }
}

impl<T> fmt::Debug for Spawned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spawned").finish_non_exhaustive()
    }
}
