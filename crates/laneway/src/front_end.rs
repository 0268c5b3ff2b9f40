//! What a stream and a graph builder each provide, for [`Submit`] to build on.

use ndarray::{Dimension, Ix0};

use crate::data::{Buffers, Owned, Returned};
use crate::device::Call;
use crate::graph::{Guests, Tenancy};
use crate::task::Interner;
use crate::work::{Class, Draft};
use crate::{CoreType, Error, ErrorKind, Subgraph, Task, TaskId, Tensor, Value};

#[cfg(doc)]
use crate::Submit;

/// A bound on [`Submit`] brings the methods of [`FrontEnd`] into scope. Nobody outside can make
/// this, and so nobody outside can call them.
pub struct Permit(pub(crate) ());

/// Being private, it also seals [`Submit`].
pub trait FrontEnd<'env> {
    fn parts(&mut self, _: Permit) -> (&mut Buffers, &mut Interner, &Guests);

    /// Takes over memory that holds `T`s along the axes of a `D`.
    fn keep<T, D: Dimension>(&mut self, owned: Owned<'env>) -> Tensor<T, D>;

    /// Adds a task that has a work.
    fn route(&mut self, task: Task<'_>, draft: Draft<'env>) -> Result<TaskId, Error>;

    /// The same, for a program, whose device must be told which tensors have changed.
    fn route_call(&mut self, _: Permit, task: Task<'_>, call: Call) -> Result<TaskId, Error>;

    /// Refuses a guest's task of this class, if it is known already that no core can run it.
    fn require(&self, class: Class) -> Result<(), Error>;

    /// Hears of a subgraph that it has just been given.
    fn house(&mut self, tenancy: Tenancy);

    /// Adds a gate and the task that follows it, named `end`, and returns the second. `first` is
    /// the task that decides whether the guest runs, which the gate follows in place of others.
    fn gate(
        &mut self,
        _: Permit,
        task: Task<'_>,
        end: &str,
        first: Option<TaskId>,
        subgraph: &Subgraph,
    ) -> Result<TaskId, Error>;
}

/// Has `submit` add the task that fills the room for a value, and returns the value's handle.
///
/// # Safety
/// If `submit` succeeds, its task writes the room, and succeeds only by filling it.
#[track_caller]
pub(crate) unsafe fn produce<'env, S: FrontEnd<'env> + ?Sized, T: Send + 'env>(
    to: &mut S,
    submit: impl FnOnce(&mut S, Value<Returned<T>>) -> Result<TaskId, Error>,
) -> Result<Value<T>, Error> {
    let room: Tensor<Returned<T>, Ix0> = to.keep(Owned::room_for::<T>());
    submit(to, Value(room))?;
    // SAFETY: a `Returned<T>` starts with its `T`, which is there for every later claim (rule 5).
    Ok(Value(unsafe { room.cast() }))
}

/// Refuses a task for that `reason`, unless the workers may run it.
pub(crate) fn require_workers(task: &Task<'_>, reason: &'static str) -> Result<(), Error> {
    if task.core_type == CoreType::Cpu || task.or_cpu {
        return Ok(());
    }
    Err(task.refused(Error::new(ErrorKind::Unsupported, reason)))
}
