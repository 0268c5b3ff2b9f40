//! What a worker records, level by level.

use std::cell::{Cell, UnsafeCell};
use std::sync::Arc;

use laneway_format::{CoreRecord, Phase, RecordKind, SchedulerRecord};

use super::cursor::Cursor;
use super::level::Level;
use super::recording::Recording;
use super::run::{PAUSED, Run, phase};
use crate::sys::clock;

/// One thread's buffers, which serve every run that the thread works for.
#[derive(Default)]
pub struct ThreadRecorder {
    state: UnsafeCell<State>,
    /// The last runs that the thread started, for reuse. A flight recorder or a worker still holds
    /// the latest when the next starts.
    started: [Cell<Option<Arc<Run>>>; 3],
}

/// How a thread came to a run's task.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    /// How many more tasks are in the thread's queue.
    pub queued: usize,
    /// If the task was stolen: when the search began, in ticks, and how many tasks it brought.
    pub stolen: Option<(u64, usize)>,
    /// The start and end of the thread's last sleep, in ticks.
    pub slept: Option<(u64, u64)>,
}

/// A visit in progress, to be given to [`ThreadRecorder::leave`]. Visits end in the reverse order
/// of their starts.
#[must_use]
pub struct Entered {
    outer: Option<Visit>,
    /// Level 3: the start of the dispatch phase, and the depth of the queue.
    dispatch: Option<(u64, usize)>,
}

struct Visit {
    run: Arc<Run>,
    lane: u32,
    /// When the thread turned to the task at hand.
    dispatched: u64,
}

#[derive(Default)]
struct State {
    /// By kind of record. Any open span belongs to `visit`.
    cursors: [Cursor; 3],
    visit: Option<Visit>,
    /// Kept so that a worker's next visit to the same run leaves the shared reference count alone.
    last_run: Option<Arc<Run>>,
}

impl ThreadRecorder {
    /// Begins to record for a run, on a `lane` that no other thread uses in that run meanwhile.
    /// `arrival` is called from level 3.
    #[inline(always)]
    pub fn enter(
        &self,
        recording: &Recording,
        lane: u32,
        arrival: impl FnOnce() -> Arrival,
    ) -> Entered {
        let run = &recording.run;
        let arrival = (run.level >= Level::Scheduler).then(arrival);
        // A stolen task's stamps must come after those of its predecessors.
        clock::keep_order();
        let now = if run.level >= Level::Dispatch {
            clock::now()
        } else {
            0
        };
        self.with(
            #[inline(always)]
            |state| {
                state.close_spans();
                let last = state.last_run.take_if(|last| Arc::ptr_eq(last, run));
                let outer = state.visit.replace(Visit {
                    run: last.unwrap_or_else(|| run.clone()),
                    lane: run.trace_lane(lane),
                    dispatched: now,
                });
                let dispatch = arrival.and_then(|arrival| state.begin_dispatch(&outer, arrival));
                Entered { outer, dispatch }
            },
        )
    }

    /// Ends the latest visit, and goes back to the one that it interrupted.
    #[inline]
    pub fn leave(&self, entered: Entered) {
        self.with(
            #[inline(always)]
            |state| {
                if let Some((start, depth)) = entered.dispatch {
                    state.end_dispatch(start, depth);
                }
                state.close_spans();
                // The caller's reference would only keep the run from being reused.
                let left = std::mem::replace(&mut state.visit, entered.outer);
                if let Some(visit) = left.filter(|visit| visit.lane > 0) {
                    state.last_run = Some(visit.run);
                }
            },
        );
    }

    /// Level 1: a kernel of the current visit has ended.
    #[inline(always)]
    pub fn kernel(&self, record: CoreRecord) {
        self.with(|state| state.push(record, RecordKind::Core));
    }

    /// Level 2: the task's successors have been released. The task counts as dispatched when the
    /// visit began or the task before it finished, which saves reading the clock.
    #[inline]
    pub fn finish(&self, token: u64) {
        let finish = clock::now();
        self.with(|state| {
            let Some(visit) = &mut state.visit else {
                return;
            };
            let record = SchedulerRecord {
                token,
                dispatch: std::mem::replace(&mut visit.dispatched, finish),
                finish,
            };
            state.push(record, RecordKind::Scheduler);
        });
    }

    /// A run that the thread started earlier and nobody uses any more, once `renew` has accepted it.
    #[inline(always)]
    pub(super) fn reuse(&self, renew: impl Fn(&mut Run) -> bool) -> Option<Arc<Run>> {
        for slot in &self.started {
            let mut run = slot.take()?;
            let is_unused = Arc::strong_count(&run) == 1;
            let reused = is_unused && Arc::get_mut(&mut run).is_some_and(&renew);
            let reused = reused.then(|| run.clone());
            // The slot is empty, so there is nothing to drop.
            std::mem::forget(slot.replace(Some(run)));
            if reused.is_some() {
                return reused;
            }
        }
        None
    }

    /// Keeps `run` for reuse, in place of the oldest.
    pub(super) fn keep(&self, run: Arc<Run>) {
        let mut newer = Some(run);
        for slot in &self.started {
            newer = slot.replace(newer);
        }
        newer.inspect(|oldest| oldest.detach());
    }

    #[inline(always)]
    fn with<R>(&self, body: impl FnOnce(&mut State) -> R) -> R {
        // SAFETY: the recorder is not `Sync`, and no `body` in this module calls the caller's code
        // or this method, so the reference is the only one.
        body(unsafe { &mut *self.state.get() })
    }
}

impl Drop for ThreadRecorder {
    fn drop(&mut self) {
        let started = self.started.iter().filter_map(Cell::take);
        started.for_each(|run| run.detach());
    }
}

impl State {
    #[inline(always)]
    fn push<R: bytemuck::Pod>(&mut self, record: R, kind: RecordKind) {
        let owner = || (self.visit.as_ref()).map(|visit| (&*visit.run, visit.lane));
        self.cursors[kind as usize].push(record, kind, owner);
    }

    #[inline(always)]
    fn close_spans(&mut self) {
        if let Some(Visit { run, lane, .. }) = &self.visit {
            for (cursor, kind) in self.cursors.iter_mut().zip(RecordKind::ALL) {
                cursor.close(run, *lane, kind);
            }
        }
    }

    /// Fills the gap since the lane's last visit with phases.
    fn begin_dispatch(&mut self, outer: &Option<Visit>, arrival: Arrival) -> Option<(u64, usize)> {
        let visit = self.visit.as_ref()?;
        let (run, lane, now) = (&visit.run, visit.lane, visit.dispatched);
        if (outer.as_ref()).is_some_and(|outer| outer.run.id == run.id && outer.lane == lane) {
            return None;
        }
        // The caller and spare threads did not look for tasks before they first came.
        let is_worker = (1..run.workers).contains(&lane);
        let idle_since = run.lanes.get(lane).idle_since.get(run.id);
        let mut at = idle_since.unwrap_or(if is_worker { run.started } else { now });

        let (searched, stolen) = arrival.stolen.unwrap_or((now, 0));
        let (slept, woke) = arrival.slept.unwrap_or_default();
        for (what, end, depth) in [
            (Phase::Idle, slept, 0),
            (Phase::Sleep, woke, 0),
            (Phase::Idle, searched, 0),
            (Phase::Steal, now, stolen),
        ] {
            let end = end.min(now);
            if at < end {
                self.push(phase(what, at, end, depth), RecordKind::Phase);
                at = end;
            }
        }
        Some((now, arrival.queued))
    }

    fn end_dispatch(&mut self, start: u64, depth: usize) {
        let now = clock::now();
        self.push(phase(Phase::Dispatch, start, now, depth), RecordKind::Phase);
        if let Some(Visit { run, lane, .. }) = &self.visit {
            let idle_since = &run.lanes.get(*lane).idle_since;
            if idle_since.get(run.id) != Some(PAUSED) {
                idle_since.set(run.id, now);
            }
        }
    }
}
