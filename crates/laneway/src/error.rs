//! What can go wrong, and how it is told.

use std::fmt;

use crate::{KernelError, Run};

/// Why a task was refused, or a run did not complete.
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    cause: KernelError,
    failures: Vec<Failure>,
    run: Option<Run>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A kernel returned an error or panicked. See [`Error::failures`].
    TaskFailed,
    /// The run's [`CancelToken`](crate::CancelToken) was used.
    Cancelled,
    /// A graph's edges form a cycle.
    Cycle,
    /// A task's own arguments overlap, and one of them is written.
    Overlap,
    /// A tensor that was lent read-only was to be written.
    ReadOnly,
    /// A tensor or task belongs to another run or graph, or to a scope that has closed.
    InvalidHandle,
    /// A tensor does not have the shape or layout that was asked of it.
    Shape,
    /// A limit was passed: of the heap, of nesting, or of a graph's size.
    Limit,
    /// No core can run a task: the runtime has none of its type, or its program refuses it.
    NoCore,
    /// Two features do not go together, such as a reduced argument and a `wait`.
    Unsupported,
    /// A value was asked for before its task had returned it.
    Absent,
    /// A device could not be opened.
    Device,
    /// A thread could not be started, or a file could not be written or read.
    Io,
    /// The caller's own error, from [`Error::other`].
    Other,
}

impl Error {
    /// Wraps an error of your own, to return it from an orchestrator.
    pub fn other(error: impl Into<KernelError>) -> Self {
        Self::new(ErrorKind::Other, error)
    }

    /// What kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The tasks that failed, earliest first. At most 1,000 are kept.
    pub fn failures(&self) -> &[Failure] {
        &self.0.failures
    }

    /// The run that ended in this error, with its trace.
    pub fn run(&self) -> Option<&Run> {
        self.0.run.as_ref()
    }

    /// The error that [`Error::other`] wrapped, if it is an `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.cause.downcast_ref()
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<KernelError>) -> Self {
        Self(Box::new(Details {
            kind,
            cause: cause.into(),
            failures: Vec::new(),
            run: None,
        }))
    }

    /// Says what was being done.
    #[cold]
    pub(crate) fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.cause = format!("{context}: {}", self.0.cause).into();
        self
    }

    pub(crate) fn with_failures(mut self, failures: Vec<Failure>) -> Self {
        self.0.failures = failures;
        self
    }

    pub(crate) fn with_run(mut self, run: Run) -> Self {
        self.0.run = Some(run);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.cause.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.source()
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, error)
    }
}

impl From<laneway_trace::Error> for Error {
    fn from(error: laneway_trace::Error) -> Self {
        Self::new(ErrorKind::Io, error)
    }
}

/// A task as messages name it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskName {
    pub(crate) kernel: String,
    pub(crate) token: u64,
    pub(crate) label: Option<String>,
    /// The subgraphs that it is in, innermost first, each with its pass if it repeats.
    pub(crate) within: Vec<(String, Option<u64>)>,
}

impl TaskName {
    /// The name of the task's kernel.
    pub fn kernel(&self) -> &str {
        &self.kernel
    }

    /// The task's token, which is its id in the trace.
    pub fn token(&self) -> u64 {
        self.token
    }

    /// The task's [label](crate::Task::label).
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }
}

impl fmt::Display for TaskName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {} ", self.token)?;
        if let Some(label) = &self.label {
            write!(f, "{label:?} ")?;
        }
        write!(f, "(kernel `{}`", self.kernel)?;
        for (subgraph, pass) in &self.within {
            match pass {
                Some(pass) => write!(f, ", in pass {pass} of `{subgraph}`")?,
                None => write!(f, ", in `{subgraph}`")?,
            }
        }
        f.write_str(")")
    }
}

/// A task whose kernel returned an error or panicked.
#[derive(Clone, Debug)]
pub struct Failure {
    pub(crate) task: TaskName,
    pub(crate) message: String,
    pub(crate) error: Option<std::sync::Arc<dyn std::error::Error + Send + Sync>>,
}

impl Failure {
    /// The task.
    pub fn task(&self) -> &TaskName {
        &self.task
    }

    /// The text of the error or panic.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The error that the kernel returned, or `None` if it panicked.
    pub fn error(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.error.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = self.error.as_ref().map_or("panicked", |_| "failed");
        write!(f, "{} {how}: {}", self.task, self.message)
    }
}
