//! The body of a task that waits for something outside the run.

use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, ready};

use laneway_core::error::KernelError;
use laneway_core::memory::{Bindings, Returned};
use laneway_core::task::Resumable;

use crate::data::{self, Args, Call, Open, Value, ViewsOf, Write};

type Room<T> = Write<Value<Returned<T>>>;

pub struct Future<A: Args, F, U, T: Send> {
    args: A::Located,
    room: <Room<T> as Open>::Located,
    /// The kernel, and the future that is under way. Nobody waits for the lock, which only makes the
    /// body `Sync`.
    state: Mutex<(F, Option<Pin<Box<U>>>)>,
}

impl<A: Args, F, U, T: Send> Future<A, F, U, T> {
    pub fn new(args: A::Located, room: <Room<T> as Open>::Located, kernel: F) -> Self {
        let state = Mutex::new((kernel, None));
        Self { args, room, state }
    }
}

impl<A, F, U, T> Resumable for Future<A, F, U, T>
where
    A: Args,
    F: for<'v> FnMut(ViewsOf<'v, A>) -> U + Send,
    U: std::future::Future<Output = Result<T, KernelError>> + Send,
    T: Send,
{
    unsafe fn poll(
        &self,
        bindings: &Bindings,
        context: &mut Context<'_>,
    ) -> Poll<Result<(), KernelError>> {
        let (kernel, under_way) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if under_way.is_none() {
            let start = |views: ViewsOf<'_, A>| {
                *under_way = Some(Box::pin(kernel(views)));
                Ok(())
            };
            // SAFETY: the caller has the right to the task.
            unsafe { data::call::<A>(&self.args, Call::whole(bindings), start) }?;
        }
        let value = ready!(
            under_way
                .as_mut()
                .expect("it has started")
                .as_mut()
                .poll(context)
        );
        *under_way = None;
        // SAFETY: as above.
        let room = unsafe { Room::<T>::open(&self.room, &Call::whole(bindings), &mut ()) };
        Poll::Ready(value.map(|value| room.set(value)))
    }

    fn abandon(&self) {
        let future = self
            .state
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .1
            .take();
        drop(future);
    }
}
