//! The tasks of a run that failed or never ran.

use std::any::Any;
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Error, ErrorKind, Failure, KernelError, Payload, TaskName};
use crate::record::Outcomes;
use crate::sys::sync::ignore_panic;

const MOST_FAILURES: usize = 1000;
const MOST_SKIPPED: usize = 1 << 20;

/// How a kernel went wrong.
pub enum Fault {
    /// It returned an error.
    Error(KernelError),
    /// It panicked.
    Panic(Box<dyn Any + Send>),
}

impl Fault {
    /// Calls the user's code, and tells how it went wrong if it did.
    #[inline(always)]
    pub fn catch(kernel: impl FnOnce() -> Result<(), KernelError>) -> Option<Self> {
        match catch_unwind(AssertUnwindSafe(kernel)) {
            Ok(result) => result.err().map(Self::Error),
            Err(payload) => Some(Self::Panic(payload)),
        }
    }

    /// The text of the error or panic.
    pub fn message(&self) -> String {
        // Formatting runs the user's code, which may panic in turn.
        let mut message = "(and so did the report of it)".to_owned();
        ignore_panic(|| {
            message = match self {
                Self::Error(error) => error.to_string(),
                Self::Panic(payload) => {
                    let text = payload.downcast_ref::<String>().map(String::as_str);
                    let text = text.or(payload.downcast_ref::<&str>().copied());
                    text.unwrap_or("(not with a string)").to_owned()
                }
            }
        });
        message
    }

    /// Drops the fault, whose destructor is the user's.
    pub fn discard(self) {
        ignore_panic(|| drop(self));
    }

    pub(super) fn of(self, task: TaskName) -> (Failure, Option<Payload>) {
        let message = self.message();
        let (error, payload) = match self {
            Self::Error(error) => (Some(error.into()), None),
            Self::Panic(payload) => (None, Some(Payload(payload))),
        };
        (
            Failure {
                task,
                message,
                error,
            },
            payload,
        )
    }
}

/// The lists are cut short, so that memory stays bounded. The counts are exact.
#[derive(Default)]
pub struct Faults {
    failures: Vec<Failure>,
    failed: u64,
    first_panic: Option<Payload>,
    skipped_tokens: Vec<u64>,
    skipped: u64,
}

impl Faults {
    /// Notes a failure, and returns what there is no room for, to be dropped outside the lock.
    pub fn fail(&mut self, failure: Failure, mut panic: Option<Payload>) -> impl Sized + use<> {
        self.failed += 1;
        if self.first_panic.is_none() {
            self.first_panic = panic.take();
        }
        let mut failure = Some(failure);
        let has_room = self.failures.len() < MOST_FAILURES;
        self.failures.extend(failure.take_if(|_| has_room));
        (failure, panic)
    }

    /// Notes a task that did not run. Only a trace needs its `token`.
    pub fn skip(&mut self, token: Option<u64>) {
        self.skipped += 1;
        let has_room = self.skipped_tokens.len() < MOST_SKIPPED;
        self.skipped_tokens.extend(token.filter(|_| has_room));
    }

    /// Whether every task so far has succeeded.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.failed + self.skipped == 0
    }

    /// The faults as a trace lists them.
    #[inline]
    pub fn outcomes(&self) -> Outcomes {
        let listed = |failure: &Failure| (failure.task.token, failure.message.clone());
        Outcomes {
            failures: self.failures.iter().map(listed).collect(),
            skipped_tokens: self.skipped_tokens.clone(),
            skipped: self.skipped,
        }
    }

    /// Why the run with that id cannot go on. Its final error also gets the first panic's payload.
    #[cold]
    pub fn explain(&mut self, run: u64, is_cancelled: bool, is_final: bool) -> Error {
        let (kind, mut message) = match self.failures.first() {
            Some(first) if !is_cancelled => (ErrorKind::TaskFailed, first.to_string()),
            Some(first) => (
                ErrorKind::Cancelled,
                format!("the run was cancelled; {first}"),
            ),
            None => (ErrorKind::Cancelled, "the run was cancelled".to_owned()),
        };
        let more = [
            (self.failed.saturating_sub(1), "more ", "failed"),
            (self.skipped, "", "did not run"),
        ];
        for (count, which, what) in more.into_iter().filter(|&(count, ..)| count > 0) {
            let tasks = if count == 1 { "task" } else { "tasks" };
            let _ = write!(message, "; {count} {which}{tasks} {what}");
        }
        let panic = self.first_panic.take_if(|_| is_final);
        Error::new(kind, message).of_run(run, self.failures.clone(), panic)
    }
}
