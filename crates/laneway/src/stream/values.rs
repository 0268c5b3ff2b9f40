//! Data that a stream owns: what it was given, and what its tasks return.

use ndarray::{Array, Dimension};

use super::Stream;
use crate::data::Owned;
use crate::front_end::FrontEnd;
use crate::infer::deduplicate;
use crate::{Args, Error, KernelError, Submit, Task, TaskId, Tensor, Value, ViewsOf};

/// What keeps a buffer's memory alive until its scope closes.
pub(super) struct Kept<'env> {
    pub buffer: u32,
    #[expect(dead_code, reason = "it is only dropped")]
    pub keeper: Box<dyn Send + 'env>,
}

impl<'env> Stream<'_, 'env> {
    /// Gives the stream an array. It is dropped once the innermost [scope](Self::scope) has closed
    /// and the tasks that use that scope's own data have ended, or without one when the run ends.
    #[track_caller]
    pub fn own<T, D>(&mut self, array: Array<T, D>) -> Tensor<T, D>
    where
        T: Send + Sync + 'env,
        D: Dimension + 'env,
    {
        self.keep(Owned::array(array))
    }

    /// The same, for a value of any type.
    #[track_caller]
    pub fn own_value<T: Send + 'env>(&mut self, value: T) -> Value<T> {
        Value(self.keep(Owned::value(value)))
    }

    /// [`Submit::produce`], with a kernel that need only run once.
    ///
    /// # Errors
    /// As for [`task`](Self::task).
    #[track_caller]
    pub fn produce<'a, A, F, T>(
        &mut self,
        task: impl Into<Task<'a>>,
        args: A,
        kernel: F,
    ) -> Result<Value<T>, Error>
    where
        A: Args + 'env,
        F: for<'v> FnOnce(ViewsOf<'v, A>) -> Result<T, KernelError> + Send + 'env,
        T: Send + 'env,
    {
        Submit::produce(self, task, args, once::<A, _>(kernel))
    }

    /// [`Submit::produce_async`], with a kernel that need only run once.
    ///
    /// # Errors
    /// As for that.
    #[track_caller]
    pub fn produce_async<'a, A, F, U, T>(
        &mut self,
        task: impl Into<Task<'a>>,
        args: A,
        kernel: F,
    ) -> Result<Value<T>, Error>
    where
        A: Args + 'env,
        F: for<'v> FnOnce(ViewsOf<'v, A>) -> U + Send + 'env,
        U: Future<Output = Result<T, KernelError>> + Send + 'env,
        T: Send + 'env,
    {
        Submit::produce_async(self, task, args, once::<A, _>(kernel))
    }

    /// Closes the buffers that were kept after the first `outer`, and submits a task that drops
    /// them after their last users.
    pub(super) fn drop_kept(&mut self, outer: usize) {
        if self.kept.len() == outer {
            return;
        }
        let mut users = Vec::new();
        for position in outer..self.kept.len() {
            let buffer = self.kept[position].buffer;
            self.merge_into(buffer);
            self.buffers.close(buffer);
            self.inference.close(buffer, &mut users);
        }
        deduplicate(&mut users);
        let owner = self.buffers.owner;
        let users = Vec::from_iter(users.into_iter().map(|user| TaskId::new(user, owner)));
        let kept = self.kept.split_off(outer);
        self.claims.clear();
        // SAFETY: the task has no views. Run or cancelled, it drops the memory after its users.
        unsafe {
            self.launch_body(&Task::new("(drop)").after(&users), move || {
                drop(kept);
                Ok(())
            })
        };
    }
}

/// Passes a stream's kernel off as one that can run again.
pub(super) fn once<A: Args, R>(
    kernel: impl for<'v> FnOnce(ViewsOf<'v, A>) -> R,
) -> impl for<'v> FnMut(ViewsOf<'v, A>) -> R {
    let mut unused = Some(kernel);
    move |views| unused.take().expect("a stream's task runs once")(views)
}
