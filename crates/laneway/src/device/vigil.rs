//! A control loop's watch over its cores: for stalls, and for the time limit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::{JobId, Share};
use crate::Stall;
use crate::profile::{clock, warn};
use crate::sched::{Execution, Fault, Launch, Tasks};

const SHORTEST_PERIOD: Duration = Duration::from_millis(1);
/// How stale a device's clock may be in a trace that is read during the run.
const CLOCK_PERIOD: Duration = Duration::from_millis(10);

/// A core's job, and since when it has been seen there.
#[derive(Clone, Copy)]
struct Observation {
    job: JobId,
    since: Instant,
    /// The age at which it was last reported.
    reported_at: Duration,
}

pub(super) struct Vigil {
    period_ns: u64,
    last_look: u64,
    stall_limit: Option<Duration>,
    time_limit: Option<Duration>,
    cores: Vec<Option<Observation>>,
    /// The jobs that passed the time limit, each with its core.
    overdue: Vec<(JobId, u32)>,
}

impl Vigil {
    /// A vigil, if the run calls for one.
    pub fn new(launch: Launch<'_>, share: &Share<'_>) -> Option<Self> {
        let options = launch.options;
        let (stall_limit, time_limit) = (options.stall_limit(), options.time_limit);
        let is_live = launch
            .recording
            .is_some_and(|recording| recording.is_live());
        let periods = [
            stall_limit.map(|limit| limit / 8),
            time_limit.map(|limit| limit / 8),
            options
                .watch
                .progress
                .as_ref()
                .map(|(period, _)| *period / 2),
            share.clock.filter(|_| is_live).map(|_| CLOCK_PERIOD),
        ];
        let period = periods.into_iter().flatten().min()?;
        Some(Self {
            period_ns: period
                .clamp(SHORTEST_PERIOD, Duration::from_secs(1))
                .as_nanos() as u64,
            last_look: clock::now(),
            stall_limit,
            time_limit,
            cores: vec![None; share.lanes.len()],
            overdue: Vec::new(),
        })
    }

    #[inline]
    pub fn is_due(&self) -> bool {
        clock::nanos(clock::now().wrapping_sub(self.last_look)) >= self.period_ns
    }

    #[inline]
    pub fn was_overdue(&self, job: JobId) -> bool {
        self.overdue.iter().any(|(overdue, _)| *overdue == job)
    }

    /// The fault of a job that has ended with `fault`.
    pub fn judge(&self, job: JobId, fault: Option<Fault>) -> Option<Fault> {
        let overdue = self.overdue.iter().find(|(overdue, _)| *overdue == job);
        let Some(((_, core), limit)) = overdue.zip(self.time_limit) else {
            return fault;
        };
        let mut message = format!("it passed the time limit of {limit:?} on core {core}");
        if let Some(fault) = fault {
            message = format!("{message}: {}", fault.into_message());
        }
        Some(Fault::Error(message.into()))
    }

    /// Reports a job when it passes a limit, and again each time its age has doubled.
    #[cold]
    pub fn watch<T: Tasks>(&mut self, run: &Execution<'_, T>, share: &mut Share<'_>) {
        self.last_look = clock::now();
        let Some(limit) = self.stall_limit.into_iter().chain(self.time_limit).min() else {
            return;
        };
        let (mut stalled, mut is_news, mut is_stuck) = (Vec::new(), false, false);
        for (position, lane) in share.lanes.clone().enumerate() {
            let Some(seen) = self.observe(position, share.port.running(position)) else {
                continue;
            };
            let (job, age) = (seen.job, seen.since.elapsed());
            if age < limit {
                continue;
            }
            is_news |= age >= seen.reported_at * 2;
            stalled.push((position, job, lane, age));
            if self.time_limit.is_some_and(|limit| age >= limit) && !self.was_overdue(job) {
                self.overdue.push((job, lane));
                run.stop();
                is_stuck |= !share.port.halt(position);
                is_news = true;
            }
        }
        if !is_news {
            return;
        }
        let describe = |(position, job, lane, age): (usize, JobId, _, _)| {
            self.cores[position]
                .iter_mut()
                .for_each(|seen| seen.reported_at = age);
            run.stalled(job.task, Some(job.kernel), Some(lane), age)
        };
        let stall = Stall {
            tasks: stalled.into_iter().filter_map(describe).collect(),
        };
        // A callback that panics has said so itself.
        std::mem::forget(catch_unwind(AssertUnwindSafe(|| run.report_stall(&stall))));
        if is_stuck && run.launch.options.watch.stall.is_none() {
            warn(&format!(
                "past the time limit, on a core that cannot be halted: {stall}"
            ));
        }
    }

    fn observe(&mut self, position: usize, running: Option<JobId>) -> Option<Observation> {
        let seen = &mut self.cores[position];
        if seen.map(|seen| seen.job) != running {
            *seen = running.map(|job| Observation {
                job,
                since: Instant::now(),
                reported_at: Duration::ZERO,
            });
        }
        *seen
    }
}
