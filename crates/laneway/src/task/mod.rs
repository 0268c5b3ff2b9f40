//! What a task is: its description, its id and its body.

mod closure;
mod names;
mod output;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub(crate) use closure::{Closure, Invoke};
pub(crate) use names::{Interner, KernelNames};
pub use output::{KernelError, KernelOutput};

use crate::work::ROUTED;
use crate::{CoreType, Error, ErrorKind};

/// A task's kernel name and options. Where there are no options, a `&str` will do.
///
/// ```
/// # use laneway::{Runtime, Task};
/// # Runtime::new()?.stream(|s| {
/// let first = s.task("load", (), |()| {})?;
/// s.task(Task::new("check").after(&[first]).priority(1), (), |()| {})?;
/// # Ok(()) })?;
/// # Ok::<(), laneway::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Task<'a> {
    pub(crate) kernel: &'a str,
    pub(crate) label: Option<&'a str>,
    pub(crate) after: &'a [TaskId],
    pub(crate) priority: i32,
    pub(crate) core_type: CoreType,
    pub(crate) or_cpu: bool,
}

impl<'a> Task<'a> {
    /// A task of the named kernel. Reports group tasks by this name, so use few of them, and a
    /// [`label`](Self::label) to tell tasks apart.
    #[inline]
    pub fn new(kernel: &'a str) -> Self {
        Self {
            kernel,
            label: None,
            after: &[],
            priority: 0,
            core_type: CoreType::Cpu,
            or_cpu: false,
        }
    }

    /// Names this one task in errors and traces.
    #[inline]
    pub fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// Runs the task after these, as well as after those that its arguments imply.
    #[inline]
    pub fn after(mut self, tasks: &'a [TaskId]) -> Self {
        self.after = tasks;
        self
    }

    /// Among the tasks that are ready, a free worker takes one of the highest priority. The
    /// default is 0. Other priorities go through a queue that all workers share, so keep them for
    /// tasks of a few microseconds or more.
    #[inline]
    pub fn priority(mut self, priority: i32) -> Self {
        self.priority = priority.max(ROUTED + 1);
        self
    }

    /// Runs the kernel on a [device](crate::RuntimeBuilder::device)'s core of this type. The default
    /// is [`CoreType::Cpu`], which is a worker. A task that no core can run is refused.
    ///
    /// The kernels of a mixed task, and programs, have their own types and ignore this.
    #[inline]
    pub fn on(mut self, core_type: CoreType) -> Self {
        self.core_type = core_type;
        self
    }

    /// Runs the task on the workers if no device can, so that one function serves runtimes with and
    /// without one. A program needs its device all the same.
    #[inline]
    pub fn or_cpu(mut self) -> Self {
        self.or_cpu = true;
        self
    }

    /// Says which task `error` refuses.
    #[cold]
    pub(crate) fn refused(&self, error: Error) -> Error {
        error.context(format_args!(
            "a task of kernel `{}` was refused",
            self.kernel
        ))
    }
}

impl<'a, S: AsRef<str> + ?Sized> From<&'a S> for Task<'a> {
    #[inline]
    fn from(kernel: &'a S) -> Self {
        Self::new(kernel.as_ref())
    }
}

/// A submitted task, for edges to start from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId {
    token: u64,
    slot: u32,
    owner: Owner,
}

impl TaskId {
    /// The task's id in traces and errors: its index in a graph, and in a stream
    /// `ring << 32 | local id`, where the ring is the depth of its scope.
    pub fn token(self) -> u64 {
        self.token
    }

    #[inline]
    pub(crate) fn new(TaskRef { token, slot }: TaskRef, owner: Owner) -> Self {
        Self { token, slot, owner }
    }

    #[inline]
    pub(crate) fn task(self) -> TaskRef {
        let Self { token, slot, .. } = self;
        TaskRef { token, slot }
    }
}

/// `ring << 32 | local id`, with the wraps of the local id above the ring's eight bits.
#[inline]
pub(crate) fn token(ring: usize, serial: u64) -> u64 {
    (serial >> 32) << 40 | (ring as u64) << 32 | serial & u64::from(u32::MAX)
}

/// The token that its ring gives out after `last`.
pub(crate) fn next_token(last: u64) -> u64 {
    let serial = (last >> 40) << 32 | last & u64::from(u32::MAX);
    token(usize::from((last >> 32) as u8), serial + 1)
}

/// A task and the slot that it was given. A stream reuses slots, but never tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(C, packed(4))]
pub(crate) struct TaskRef {
    pub token: u64,
    pub slot: u32,
}

/// The stream or graph that issued a handle. It serves to tell users of their mistakes; no
/// safety rests on it, so it may wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Owner(u32);

impl Owner {
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    #[inline]
    pub fn check(self, id: TaskId) -> Result<TaskRef, Error> {
        #[cold]
        fn foreign(token: u64) -> Error {
            let message = format!("task {token} belongs to another run or graph");
            Error::new(ErrorKind::InvalidHandle, message)
        }
        match id.owner == self {
            true => Ok(id.task()),
            false => Err(foreign(id.token())),
        }
    }
}
