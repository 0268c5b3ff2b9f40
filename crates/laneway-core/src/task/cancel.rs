//! Stopping a run from outside.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Stops the runs that were given it: kernels that have started finish, and no others start.
///
/// Clones share one state, which never resets. A long kernel can capture a clone and poll it.
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<State>);

#[derive(Debug, Default)]
struct State {
    is_cancelled: AtomicBool,
    /// Tokens that cancel this one too.
    parents: Option<[CancelToken; 2]>,
}

impl CancelToken {
    /// A token that has not been used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cancels. This only stores a flag, so a signal handler may call it.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Relaxed) || self.0.parents.is_some() && self.has_cancelled_parent()
    }

    /// A token that is cancelled when this one or the `other` is.
    #[doc(hidden)]
    #[must_use]
    pub fn or(&self, other: Option<&Self>) -> Self {
        let Some(other) = other else {
            return self.clone();
        };
        Self(Arc::new(State {
            is_cancelled: AtomicBool::new(false),
            parents: Some([self.clone(), other.clone()]),
        }))
    }

    #[inline(never)]
    fn has_cancelled_parent(&self) -> bool {
        self.0.parents.iter().flatten().any(Self::is_cancelled)
    }
}
