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
    /// Whether nobody will cancel it any more.
    is_retired: AtomicBool,
    /// The tokens that this one stands for. They have none of their own.
    parents: Box<[CancelToken]>,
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
        self.0.is_cancelled.load(Relaxed)
            || !self.0.parents.is_empty() && self.has_cancelled_parent()
    }

    /// A token that is cancelled when this one or the `other` is.
    #[doc(hidden)]
    #[must_use]
    pub fn or(&self, other: Option<&Self>) -> Self {
        let Some(other) = other else {
            return self.clone();
        };
        let all = [self, other]
            .into_iter()
            .flat_map(|it| match &*it.0.parents {
                [] => std::slice::from_ref(it),
                parents => parents,
            });
        let mut parents = Vec::from_iter(all.filter(|it| !it.0.is_retired.load(Relaxed)).cloned());
        parents.sort_unstable_by_key(|it| Arc::as_ptr(&it.0));
        parents.dedup_by_key(|it| Arc::as_ptr(&it.0));
        Self(Arc::new(State {
            parents: parents.into(),
            ..State::default()
        }))
    }

    /// Promises not to cancel, so that later results of [`or`](Self::or) can leave this one out.
    #[doc(hidden)]
    pub fn retire(self) {
        self.0.is_retired.store(true, Relaxed);
    }

    #[inline(never)]
    fn has_cancelled_parent(&self) -> bool {
        self.0.parents.iter().any(Self::is_cancelled)
    }
}

#[cfg(test)]
mod tests {
    use super::CancelToken;

    #[test]
    fn a_line_of_tokens_keeps_each_live_ancestor_once() {
        let first = CancelToken::new();
        let last = (0..100).fold(first.clone(), |line, _| {
            let own = CancelToken::new();
            let longer = own.or(Some(&line)).or(Some(&line));
            own.retire();
            longer
        });
        assert_eq!((last.0.parents.len(), last.is_cancelled()), (2, false));
        first.cancel();
        assert!(last.is_cancelled());
    }
}
