//! One word that a busy worker watches, for all the reasons that it may have to look up from its work.

use crossbeam_utils::CachePadded;

use crate::sys::sync::atomic::{AtomicIsize, Ordering::Relaxed};

/// Counts urgent shards, further callers, and a surplus of spare threads. It is only a hint.
#[derive(Default)]
pub struct Alerts(CachePadded<AtomicIsize>);

impl Alerts {
    /// Whether there is any such reason.
    #[inline(always)]
    pub fn are_raised(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// Notes whether one reason held `before` some change, and holds `after` it.
    #[inline]
    pub(super) fn change(&self, before: bool, after: bool) {
        if before != after {
            self.0.fetch_add(if after { 1 } else { -1 }, Relaxed);
        }
    }
}
