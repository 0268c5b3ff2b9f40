//! Tasks whose spans are not independent kernels: the blocks of a loop, and the polls of a future.

use rustc_hash::FxHashMap;

use crate::Nanos;

/// A loop is not taken to divide into shorter parts, since a worker takes about this long to join.
pub(crate) const LEAST_SHARE: Nanos = Nanos(10_000);

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Loop {
        /// Of all its blocks.
        work: Nanos,
        /// What it would take with unlimited workers.
        grain: Nanos,
    },
    Future {
        /// Of all its polls.
        work: Nanos,
        /// The time between them.
        outside: Nanos,
    },
}

/// A task waited for an outside event, on no core.
#[derive(Clone, Copy)]
pub(crate) struct OutsideWait {
    pub start: Nanos,
    pub end: Nanos,
    pub task: u32,
}

#[derive(Default)]
pub(crate) struct Shapes {
    pub by_task: FxHashMap<u32, Shape>,
    /// In the order of their starts.
    pub outside_waits: Vec<OutsideWait>,
}

impl Shape {
    /// The task's kernel time.
    pub fn work(self) -> Nanos {
        let (Self::Loop { work, .. } | Self::Future { work, .. }) = self;
        work
    }
}
