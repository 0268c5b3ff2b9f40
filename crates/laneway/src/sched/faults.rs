//! The tasks of a run that failed or never ran.

use std::any::Any;
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::error::TaskName;
use crate::{Error, ErrorKind, Failure, KernelError};

const MOST_FAILURES: usize = 1000;
const MOST_SKIPPED: usize = 1 << 20;

/// How a kernel went wrong.
pub(crate) enum Fault {
    Error(KernelError),
    Panic(Box<dyn Any + Send>),
}

impl Fault {
    /// Calls the user's code, and tells how it went wrong if it did.
    #[inline(always)]
    pub fn catch(kernel: impl FnOnce() -> Result<(), KernelError>) -> Option<Self> {
        Self::from_outcome(catch_unwind(AssertUnwindSafe(kernel)))
    }

    #[inline(always)]
    pub fn from_outcome(outcome: std::thread::Result<Result<(), KernelError>>) -> Option<Self> {
        match outcome {
            Ok(result) => result.err().map(Self::Error),
            Err(payload) => Some(Self::Panic(payload)),
        }
    }

    pub fn of(self, task: TaskName) -> Failure {
        let (message, error) = self.describe();
        Failure {
            task,
            message,
            error,
        }
    }

    pub fn into_message(self) -> String {
        let (message, error) = self.describe();
        drop_guarded(error);
        message
    }

    /// Formatting and dropping run the user's code, which may panic in turn.
    fn describe(self) -> (String, Option<Arc<dyn std::error::Error + Send + Sync>>) {
        let describe = AssertUnwindSafe(|| match self {
            Self::Error(error) => (error.to_string(), Some(error.into())),
            Self::Panic(payload) => {
                let text = payload.downcast_ref::<String>().map(String::as_str);
                let text = text.or(payload.downcast_ref::<&str>().copied());
                (text.unwrap_or("(not with a string)").to_owned(), None)
            }
        });
        catch_unwind(describe).unwrap_or_else(|payload| {
            std::mem::forget(payload);
            ("(and so did the report of it)".to_owned(), None)
        })
    }
}

/// An error is the user's, and so is its destructor.
pub(super) fn drop_guarded<E>(error: E) {
    std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(error))));
}

/// The lists are cut short, so that memory stays bounded. The counts are exact.
#[derive(Clone, Default)]
pub(crate) struct Faults {
    pub failures: Vec<Failure>,
    failed: u64,
    pub skipped_tokens: Vec<u64>,
    pub skipped: u64,
}

impl Faults {
    /// Returns the failure if there is no room for it.
    pub(super) fn fail(&mut self, failure: Failure) -> Option<Failure> {
        self.failed += 1;
        if self.failures.len() == MOST_FAILURES {
            return Some(failure);
        }
        self.failures.push(failure);
        None
    }

    pub(super) fn skip(&mut self, token: u64) {
        self.skipped += 1;
        if self.skipped_tokens.len() < MOST_SKIPPED {
            self.skipped_tokens.push(token);
        }
    }

    /// The error of the run so far, if any task failed or was skipped.
    pub fn error(&self, cancelled: bool) -> Option<Error> {
        (self.failed + self.skipped > 0).then(|| self.explain(cancelled))
    }

    /// Why the run cannot go on.
    pub fn explain(&self, cancelled: bool) -> Error {
        let (kind, mut message) = match self.failures.first() {
            Some(first) if !cancelled => (ErrorKind::TaskFailed, first.to_string()),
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
        Error::new(kind, message).with_failures(self.failures.clone())
    }
}
