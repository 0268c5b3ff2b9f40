//! The thread that watches a run for stalls and reports its progress. It only ever looks.

use std::collections::HashSet;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{Builder, Scope};
use std::time::{Duration, Instant};

use super::{Execution, Stall, StalledTask, Tasks};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::lock;

const NEAREST_SHOWN: usize = 4;
const EVENTS_SHOWN: usize = 8;
const SHORTEST_PERIOD: Duration = Duration::from_millis(1);

/// The callbacks that a run's options ask for.
#[derive(Clone, Default)]
pub(crate) struct Watch {
    pub stall: Option<(Duration, Arc<OnStall>)>,
    pub progress: Option<(Duration, Arc<OnProgress>)>,
}

type OnStall = dyn Fn(&Stall) + Send + Sync;
type OnProgress = dyn Fn(u64) + Send + Sync;

/// A seat's pulse, and how long it has been the same.
#[derive(Clone)]
struct Observation {
    pulse: (u32, Option<u32>),
    chunks: u32,
    since: Instant,
    /// The age at which it was last reported.
    reported_at: Duration,
}

pub(super) struct Watchdog<'a, T> {
    run: &'a Execution<'a, T>,
    limit: Option<Duration>,
    period: Duration,
    seats: Vec<Observation>,
    ended: u64,
    /// The longest wait for an outside event that has been reported, while it lasts.
    event_reported_at: Duration,
}

impl<'a, T: Tasks> Watchdog<'a, T> {
    /// A watchdog, if the run's options call for one.
    pub fn new(run: &'a Execution<'a, T>) -> Option<Self> {
        let options = run.launch.options;
        let limit = options.stall_limit();
        let progress = options.watch.progress.as_ref().map(|(period, _)| *period);
        let period = limit
            .map(|limit| limit / 8)
            .into_iter()
            .chain(progress)
            .min()?;
        let unseen = Observation {
            pulse: (0, None),
            chunks: 0,
            since: Instant::now(),
            reported_at: Duration::ZERO,
        };
        Some(Self {
            run,
            limit,
            period: period.max(SHORTEST_PERIOD),
            seats: vec![unseen; run.seats.len()],
            ended: 0,
            event_reported_at: Duration::ZERO,
        })
    }

    /// Watches until the returned value is dropped.
    pub fn start<'scope>(mut self, scope: &'scope Scope<'scope, '_>) -> io::Result<Sender<()>>
    where
        'a: 'scope,
    {
        let (stop, stopped) = channel();
        let thread = Builder::new().name("laneway-watchdog".into());
        thread.spawn_scoped(scope, move || {
            // A callback that panics has said so itself, and ends the watch but not the run.
            let _ = catch_unwind(AssertUnwindSafe(|| {
                let mut last_progress = Instant::now();
                while stopped.recv_timeout(self.period) == Err(RecvTimeoutError::Timeout) {
                    self.observe();
                    self.report_stalls();
                    if let Some((period, report)) = &self.run.launch.options.watch.progress
                        && last_progress.elapsed() >= *period
                    {
                        last_progress = Instant::now();
                        report(self.ended + self.run.ended_elsewhere.load(Relaxed));
                    }
                }
            }));
        })?;
        Ok(stop)
    }

    fn observe(&mut self) {
        for (seat, seen) in self.run.seats.iter().zip(&mut self.seats) {
            let (pulse, chunks) = (seat.pulse.read(), seat.pulse.chunks());
            if (pulse, chunks) != (seen.pulse, seen.chunks) {
                self.ended += u64::from(pulse.0.wrapping_sub(seen.pulse.0));
                *seen = Observation {
                    pulse,
                    chunks,
                    since: Instant::now(),
                    reported_at: Duration::ZERO,
                };
            }
        }
    }

    /// Reports a task when it passes the limit, and again each time its age has doubled.
    fn report_stalls(&mut self) {
        let Some(limit) = self.limit else { return };
        let is_due = |seen: &Observation| {
            seen.pulse.1.is_some() && seen.since.elapsed() >= limit.max(seen.reported_at * 2)
        };
        let is_any_due = self.seats.iter().any(is_due);
        if !(self.is_event_due(limit) || is_any_due) {
            return;
        }
        let cores = 0..self.seats.len();
        let mut tasks: Vec<_> = cores.filter_map(|core| self.stalled(core, limit)).collect();
        let (run, most) = (self.run, tasks.len() + EVENTS_SHOWN);
        self.survey_events(|task, waited| {
            if waited >= limit && tasks.len() < most {
                tasks.extend(run.stalled(task, None, None, waited));
            }
        });
        if !tasks.is_empty() {
            self.run.report_stall(&Stall { tasks });
        }
    }

    fn is_event_due(&mut self, limit: Duration) -> bool {
        let mut longest = Duration::ZERO;
        self.survey_events(|_, waited| longest = longest.max(waited));
        if longest < self.event_reported_at {
            self.event_reported_at = Duration::ZERO;
        }
        let is_due = longest >= limit.max(self.event_reported_at * 2) && !longest.is_zero();
        if is_due {
            self.event_reported_at = longest;
        }
        is_due
    }

    fn survey_events(&self, see: impl FnMut(u32, Duration)) {
        if let Some(outside) = self.run.outside.get() {
            outside.survey(see);
        }
    }

    fn stalled(&mut self, core: usize, limit: Duration) -> Option<StalledTask> {
        let (run, seen) = (self.run, &mut self.seats[core]);
        let running_for = seen.since.elapsed();
        let task = seen.pulse.1.filter(|_| running_for >= limit)?;
        seen.reported_at = running_for;
        let stalled = run.stalled(task, None, Some(core as u32), running_for)?;
        // All of that holds only if the task was running throughout.
        (run.seats[core].pulse.read() == seen.pulse).then_some(stalled)
    }
}

impl<T: Tasks> Execution<'_, T> {
    /// Describes a task that is still running on `core`, or waiting on none, unless it is gone. A
    /// mixed task goes by the given `kernel`.
    pub fn stalled(
        &self,
        task: u32,
        kernel: Option<u32>,
        core: Option<u32>,
        running_for: Duration,
    ) -> Option<StalledTask> {
        let describe = || {
            let waiting = self.waiting_for(task);
            let nearest = waiting.iter().take(NEAREST_SHOWN);
            StalledTask {
                task: self.name_as(task, kernel.unwrap_or_else(|| self.tasks.kernel(task))),
                core,
                running_for,
                waiting: waiting.len(),
                nearest_waiting: nearest.map(|&task| self.name(task)).collect(),
            }
        };
        self.tasks.pinned(|| self.tasks.exists(task).then(describe))
    }

    /// The nearest first.
    fn waiting_for(&self, task: u32) -> Vec<u32> {
        let (mut reached, mut known, mut next) = (vec![task], HashSet::from([task]), 0);
        while let Some(&earlier) = reached.get(next) {
            let successors = self.tasks.successors(earlier).into_iter().rev();
            reached.extend(successors.filter(|&later| known.insert(later)));
            next += 1;
        }
        reached.split_off(1)
    }

    /// Saves the trace so far, and tells the user.
    pub fn report_stall(&self, stall: &Stall) {
        if let Some(recording) = self.launch.recording {
            recording.stalled(stall, &lock(&self.faults).clone());
        }
        if let Some((_, report)) = &self.launch.options.watch.stall {
            report(stall);
        }
    }
}
