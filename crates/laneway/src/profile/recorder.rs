//! What a worker and the orchestrator record, level by level.

use std::sync::Arc;

use laneway_trace::format::{CoreRecord, PhaseRecord, SchedulerRecord};
use laneway_trace::{Phase, RecordKind};

use super::track::Track;
use super::{Level, Recording, clock};

/// A CPU worker's recorder. Below a method's level, the method costs one branch.
#[derive(Default)]
pub(crate) struct CoreRecorder {
    kernels: Option<Track<CoreRecord>>,
    dispatches: Option<Track<SchedulerRecord>>,
    /// When the worker turned to the task at hand. Within a stretch that is when it had finished
    /// the one before, which saves reading the clock.
    dispatched: u64,
    phases: Phases,
}

impl CoreRecorder {
    pub fn new(recording: Option<&Arc<Recording>>, lane: u32) -> Self {
        let Some(recording) = recording else {
            return Self::default();
        };
        let mut phases = Phases::new(recording.track(Level::Scheduler, lane, RecordKind::Phase));
        if lane > 0 {
            phases.enter(Phase::Sleep, || 0);
        }
        Self {
            kernels: recording.track(Level::Kernels, lane, RecordKind::Core),
            dispatches: recording.track(Level::Dispatch, lane, RecordKind::Scheduler),
            dispatched: 0,
            phases,
        }
    }

    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.kernels.is_some()
    }

    /// Whether the next record of a kernel takes another buffer, which may be fresh memory.
    #[inline(always)]
    pub fn is_due_a_buffer(&self) -> bool {
        self.kernels.as_ref().is_some_and(Track::is_full)
    }

    /// Level 1.
    #[inline(always)]
    pub fn kernel(&mut self, token: u64, kernel: u32, start: u64, end: u64, failed: bool) {
        if let Some(track) = &mut self.kernels {
            track.push(CoreRecord {
                token,
                start,
                end,
                kernel,
                flags: if failed { CoreRecord::FAILED } else { 0 },
                ..CoreRecord::default()
            });
        }
    }

    /// Level 1, for a block or a slot.
    pub fn job(&mut self, record: CoreRecord) {
        self.kernels.iter_mut().for_each(|track| track.push(record));
    }

    /// Level 2: the task's successors have been released.
    #[inline(always)]
    pub fn finish(&mut self, token: u64) {
        if self.dispatches.is_some() {
            self.finish_at(token, clock::now());
        }
    }

    /// The same, for a worker that has just read the clock.
    #[inline(always)]
    pub fn finish_at(&mut self, token: u64, finish: u64) {
        if let Some(track) = &mut self.dispatches {
            track.push(SchedulerRecord {
                token,
                dispatch: std::mem::replace(&mut self.dispatched, finish),
                finish,
            });
        }
    }

    /// Levels 2 and 3: the worker has found a task, with `depth` more in its queue.
    #[inline]
    pub fn begin_stretch(&mut self, depth: impl FnOnce() -> usize) {
        if self.is_on() {
            self.phases.enter(Phase::Dispatch, depth);
            // In order, so that a stolen task's stamps come after those of its predecessors.
            self.dispatched = clock::now_in_order();
        }
    }

    /// Level 3.
    #[inline]
    pub fn enter(&mut self, phase: Phase, depth: impl FnOnce() -> usize) {
        self.phases.enter(phase, depth);
    }

    /// Level 3: the search that began at `since` has brought `tasks`.
    #[inline]
    pub fn stole(&mut self, since: impl FnOnce() -> u64, tasks: usize) {
        if self.phases.track.is_some() {
            self.phases.switch(Some((Phase::Steal, tasks)), since());
        }
    }

    /// Level 3: the thread stops being a worker for now.
    #[inline]
    pub fn pause(&mut self) {
        self.phases.pause();
    }
}

/// A lane's phases, each of which lasts until the next. Dropping it ends the last.
#[derive(Default)]
pub(crate) struct Phases {
    track: Option<Track<PhaseRecord>>,
    /// The phase and its depth.
    current: Option<(Phase, usize)>,
    since: u64,
}

impl Phases {
    pub(super) fn new(track: Option<Track<PhaseRecord>>) -> Self {
        Self {
            track,
            current: None,
            since: 0,
        }
    }

    /// Level 4.
    pub fn of_orchestrator(recording: Option<&Arc<Recording>>) -> Self {
        Self::new(recording.and_then(|recording| {
            recording.track(
                Level::Orchestrator,
                recording.orchestrator_lane(),
                RecordKind::Phase,
            )
        }))
    }

    #[inline]
    pub fn enter(&mut self, phase: Phase, depth: impl FnOnce() -> usize) {
        if self.track.is_some() && self.current.is_none_or(|(current, _)| current != phase) {
            self.switch(Some((phase, depth())), clock::now());
        }
    }

    /// Enters a phase that began `at` an earlier time.
    #[inline]
    pub(super) fn enter_at(&mut self, phase: Phase, depth: usize, at: u64) {
        if self.track.is_some() && self.current.is_none_or(|(current, _)| current != phase) {
            self.switch(Some((phase, depth)), at);
        }
    }

    #[inline]
    fn pause(&mut self) {
        if self.current.is_some() {
            self.switch(None, clock::now());
        }
    }

    fn switch(&mut self, next: Option<(Phase, usize)>, at: u64) {
        let start = std::mem::replace(&mut self.since, at);
        if let Some((phase, depth)) = std::mem::replace(&mut self.current, next)
            && let Some(track) = &mut self.track
        {
            track.push(PhaseRecord {
                start,
                end: at,
                phase: phase as u32,
                depth: depth.try_into().unwrap_or(u32::MAX),
            });
        }
    }
}

impl Drop for Phases {
    fn drop(&mut self) {
        self.pause();
    }
}
