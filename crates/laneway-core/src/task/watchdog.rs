//! Watching a run for stalls, and reporting its progress, from the timer's thread. It only looks.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use super::lanes::Lanes;
use super::options::Options;
use super::run::Run;
use super::stall::{Stall, StalledTask};
use super::store::TaskRef;
use crate::pool::Tick;
use crate::sys::sync::{Mutex, lock};

const EVENTS_SHOWN: usize = 8;
const SHORTEST_PERIOD: Duration = Duration::from_millis(1);

/// A lane's beat, and how long it has been the same.
#[derive(Clone, Copy)]
struct Observation {
    beat: u64,
    since: Instant,
    /// The age at which it was last reported.
    reported_at: Duration,
}

#[derive(Default)]
struct State {
    lanes: Vec<Option<Observation>>,
    /// The longest wait for an outside event that has been reported, while it lasts.
    event_reported_at: Duration,
    /// When progress was last reported, and how much.
    progress: Option<(Instant, u64)>,
}

pub struct Watchdog<'a> {
    run: &'a Run<'a>,
    lanes: &'a Lanes,
    state: Mutex<State>,
}

impl<'a> Watchdog<'a> {
    /// How often a run with these `options` is to be looked at, if at all.
    #[inline]
    pub fn period(options: &Options) -> Option<Duration> {
        let (stall, progress) = (options.stall_limit(), options.progress.as_ref());
        let periods = stall
            .map(|limit| limit / 8)
            .into_iter()
            .chain(progress.map(|it| it.0));
        Some(periods.min()?.max(SHORTEST_PERIOD))
    }

    #[inline]
    pub fn new(run: &'a Run<'a>, lanes: &'a Lanes) -> Self {
        let state = Mutex::default();
        Self { run, lanes, state }
    }

    /// Finds the tasks that are past the `limit`, when one has just passed it or doubled its age.
    fn find_stalls(&self, state: &mut State, limit: Duration) -> Vec<StalledTask> {
        for (number, lane) in self.lanes.iter() {
            state.lanes.resize(state.lanes.len().max(number + 1), None);
            let (seen, beat) = (&mut state.lanes[number], lane.beat());
            if seen.map(|seen| seen.beat) != beat {
                let (since, reported_at) = (Instant::now(), Duration::ZERO);
                *seen = beat.map(|beat| Observation {
                    beat,
                    since,
                    reported_at,
                });
            }
        }
        let is_due = |seen: &Observation| seen.since.elapsed() >= limit.max(seen.reported_at * 2);
        let mut tasks = Vec::new();
        if !(self.is_event_due(state, limit) | state.lanes.iter().flatten().any(is_due)) {
            return tasks;
        }
        for ((number, lane), seen) in self.lanes.iter().zip(&mut state.lanes) {
            if let Some(seen) = seen.as_mut().filter(|seen| seen.since.elapsed() >= limit) {
                seen.reported_at = seen.since.elapsed();
                tasks.extend(self.lanes.inspect(lane, seen.beat, |store, index| {
                    // SAFETY: the task cannot end while it is inspected.
                    unsafe {
                        TaskRef { store, index }.stalled(
                            None,
                            Some(number as u32),
                            seen.reported_at,
                        )
                    }
                }));
            }
        }
        let most = tasks.len() + EVENTS_SHOWN;
        self.inspect_events(|task, waited| {
            if waited >= limit && tasks.len() < most {
                // SAFETY: the task cannot end while it is inspected.
                tasks.push(unsafe { task.stalled(None, None, waited) });
            }
        });
        tasks
    }

    fn is_event_due(&self, state: &mut State, limit: Duration) -> bool {
        let mut longest = Duration::ZERO;
        self.inspect_events(|_, waited| longest = longest.max(waited));
        if longest < state.event_reported_at {
            state.event_reported_at = Duration::ZERO;
        }
        let is_due = longest >= limit.max(state.event_reported_at * 2) && !longest.is_zero();
        if is_due {
            state.event_reported_at = longest;
        }
        is_due
    }

    fn inspect_events(&self, mut look: impl FnMut(TaskRef, Duration)) {
        if let Some(futures) = self.run.futures.get() {
            futures.inspect(|job, waited| look(TaskRef::of(job), waited));
        }
    }
}

impl Tick for Watchdog<'_> {
    fn tick(&self) {
        let (options, mut state) = (self.run.options, lock(&self.state));
        let tasks = (options.stall_limit()).map(|limit| self.find_stalls(&mut state, limit));
        if let Some(tasks) = tasks.filter(|tasks| !tasks.is_empty()) {
            self.run.report_stall(&Stall { tasks });
        }
        if let Some((period, report)) = &options.progress
            && state.progress.is_none_or(|(at, _)| at.elapsed() >= *period)
        {
            let reported = self.run.counts.ended.load(Acquire);
            let in_visits: u64 = self
                .lanes
                .iter()
                .map(|(_, lane)| lane.ended.load(Relaxed))
                .sum();
            // A count that is on its way from a lane to the run is missed.
            let ended = (reported + in_visits).max(state.progress.map_or(0, |(_, ended)| ended));
            state.progress = Some((Instant::now(), ended));
            report(ended);
        }
    }
}
