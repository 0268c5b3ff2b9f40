//! Telling a process from the children that it forks.
//!
//! A child has none of its parent's threads, and their locks may be held for ever. So whatever owns
//! threads notes its [`Process`], and in a child is abandoned rather than used or dropped.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// A process, as told apart from its forked children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u32);

impl Process {
    /// The calling process.
    pub fn current() -> Self {
        #[cfg(all(unix, not(miri)))]
        {
            use std::sync::atomic::AtomicBool;
            extern "C" fn count_fork() {
                FORKS.fetch_add(1, Relaxed);
            }
            // A `Once` could be left half done in a child. Counting a fork twice does no harm.
            static IS_COUNTING: AtomicBool = AtomicBool::new(false);
            if !IS_COUNTING.load(Relaxed) {
                // SAFETY: the handler only changes an atomic.
                unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
                IS_COUNTING.store(true, Relaxed);
            }
        }
        Self(FORKS.load(Relaxed))
    }

    /// Whether this is the calling process, and not an ancestor of it.
    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}
