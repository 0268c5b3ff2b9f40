//! How long the run would take with unlimited cores, and what that time is made of.
//!
//! For plain tasks this is the critical path. But a loop would divide further than it did, outside
//! events take time on no core, and tasks that commute exclude each other without any edge.

use crate::Nanos;
use crate::analysis::{Analysis, LaneTimeline};
use crate::time::{covered, latest};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LowerBound {
    /// The kernel time on the longest chain.
    pub kernels: Nanos,
    /// That chain's waits for outside events.
    pub outside: Nanos,
    /// No less than their sum: it also runs the tasks that commute one at a time.
    pub total: Nanos,
}

impl Analysis<'_> {
    pub(crate) fn lower_bound(&self) -> LowerBound {
        *self.measures.lower_bound.get_or_init(|| {
            let (length, outside) = if self.shapes.by_task.is_empty() {
                (latest(self.chains()), Nanos::ZERO)
            } else {
                let ends = self.earliest_ends(|task, ready| ready + task.least_time());
                let outside = self.longest_chain(&ends).map(|task| task.outside());
                (latest(&ends), outside.sum())
            };
            LowerBound {
                kernels: length - outside,
                outside,
                total: length.max(self.with_exclusion().min(self.wall())),
            }
        })
    }

    /// Each region serves its tasks one after another. A task that waits for one region does not
    /// block its others meanwhile, since they could be used in any order.
    fn with_exclusion(&self) -> Nanos {
        let Some(contention) = self.contention() else {
            return Nanos::ZERO;
        };
        let mut free = vec![Nanos::ZERO; contention.locks.accesses.len()];
        latest(&self.earliest_ends(|task, ready| {
            let (mut start, time) = (ready, task.least_time());
            for &lock in contention.locks.of(task.index()) {
                let free = &mut free[lock as usize];
                start = start.max(*free);
                *free = ready.max(*free) + (time - task.outside());
            }
            start + time
        }))
    }

    /// The time in which some task waited for an outside event and no kernel ran.
    pub(crate) fn stalled_outside(&self) -> Nanos {
        let waits = &self.shapes.outside_waits;
        if waits.is_empty() {
            return Nanos::ZERO;
        }
        let spans = self.cores().flat_map(LaneTimeline::spans);
        let mut all: Vec<_> = spans.map(|span| (span.start, span.end)).collect();
        all.sort();
        let in_kernels = covered(all.iter().copied());
        all.extend(waits.iter().map(|wait| (wait.start, wait.end)));
        all.sort();
        covered(all.into_iter()) - in_kernels
    }
}
