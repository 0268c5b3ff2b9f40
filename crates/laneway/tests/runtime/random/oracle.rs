//! What a run of a program must have done, worked out cell by cell.

use std::collections::{BTreeSet, HashMap};

use laneway::trace::analysis::{EdgeKind, Outcome};
use laneway::trace::{RecordKind, Trace};
use laneway::{CoreType, Error, ErrorKind, Run, TaskId};

use super::program::*;

/// A job that ran.
#[derive(Clone, Copy, Debug)]
pub struct Visit {
    /// Readings of a counter that all jobs share.
    pub start: u64,
    pub end: u64,
    /// Of everything that the job read.
    pub digest: u64,
}

pub struct Observed<'a> {
    pub result: Result<Run, Error>,
    /// Per job that became a task.
    pub ids: &'a [Option<TaskId>],
    /// Per job.
    pub visits: Vec<Option<Visit>>,
    /// Whether the orchestrator's jobs were tried.
    pub has_waits: bool,
}

/// Panics if the run went wrong, and brings `memory` to the state that it must have left.
pub fn check(program: &Program, observed: &Observed<'_>, memory: &mut [Vec<u64>]) {
    let row = |later| (0..later).map(|job| program.conflict(job, later)).collect();
    let oracle = Oracle {
        program,
        observed,
        conflicts: (0..program.jobs.len()).map(row).collect(),
    };
    oracle.conflicting_jobs_ran_in_order();
    oracle.only_dependents_of_failures_were_cancelled();
    oracle.jobs_saw_what_they_would_one_by_one(memory);
    let trace = oracle.the_result_names_the_failures().trace().unwrap();
    oracle.the_trace_has_every_task(&trace);
    oracle.the_edges_are_the_conflicts(&trace);
}

struct Oracle<'a> {
    program: &'a Program,
    observed: &'a Observed<'a>,
    /// Per job, its conflict with each earlier one.
    conflicts: Vec<Vec<Conflict>>,
}

impl Oracle<'_> {
    /// The job and token of each task.
    fn tasks(&self) -> impl Iterator<Item = (usize, u64)> {
        let ids = self.observed.ids.iter().enumerate();
        ids.filter_map(|(job, id)| Some((job, (*id)?.token())))
    }

    fn ran(&self, job: usize) -> bool {
        self.observed.visits[job].is_some()
    }

    fn failed(&self, job: usize) -> bool {
        self.ran(job) && self.program.jobs[job].ending != Ending::Succeeds
    }

    fn conflicting_jobs_ran_in_order(&self) {
        let visits = &self.observed.visits;
        for (later, conflicts) in self.conflicts.iter().enumerate() {
            for earlier in (0..later).filter(|&job| conflicts[job] == Conflict::Yes) {
                if let (Some(first), Some(second)) = (visits[earlier], visits[later]) {
                    assert!(first.end < second.start, "{later} overtook {earlier}");
                }
            }
        }
    }

    /// This also shows any edge too many, since a failure would spread along it.
    fn only_dependents_of_failures_were_cancelled(&self) {
        let mut spoiled = Vec::<usize>::new();
        for (job, conflicts) in self.conflicts.iter().enumerate() {
            let is_task = self.observed.ids[job].is_some();
            if !is_task && !self.observed.has_waits {
                continue;
            }
            match spoiled.iter().map(|&earlier| conflicts[earlier]).max() {
                Some(Conflict::Yes) => assert!(!self.ran(job), "{job} ran after a failure"),
                Some(Conflict::Maybe) => {}
                _ => assert!(self.ran(job), "{job} was cancelled without cause"),
            }
            if is_task && (self.failed(job) || !self.ran(job)) {
                spoiled.push(job);
            }
        }
    }

    fn jobs_saw_what_they_would_one_by_one(&self, memory: &mut [Vec<u64>]) {
        for (id, job) in self.program.jobs.iter().enumerate() {
            let Some(visit) = self.observed.visits[id] else {
                continue;
            };
            let cells = |modes: &'static [Mode]| {
                let accesses = job.accesses.iter().filter(|a| modes.contains(&a.mode));
                accesses.flat_map(|a| a.cells.iter().map(|&cell| (a.buffer, cell)))
            };
            let read = cells(&[Mode::Read]).chain(cells(&[Mode::Update]));
            let values = read.map(|(buffer, cell)| memory[buffer][cell]);
            let digest = values.fold(id as u64, mix);
            assert_eq!(visit.digest, digest, "{id} read the wrong data");
            for (position, (buffer, cell)) in (0..).zip(cells(&[Mode::Write, Mode::Update])) {
                memory[buffer][cell] = mix(digest, position);
            }
        }
    }

    fn the_result_names_the_failures(&self) -> &Run {
        let failed = self.tasks().filter(|&(job, _)| self.failed(job));
        let expected: BTreeSet<_> = failed.map(|(job, t)| (t, job.to_string())).collect();
        let (run, failures) = match &self.observed.result {
            Ok(run) => (run, &[][..]),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::TaskFailed, "{error}");
                (error.run().unwrap(), error.failures())
            }
        };
        let named = failures.iter().map(|f| (f.token(), f.message().to_owned()));
        assert_eq!(named.collect::<BTreeSet<_>>(), expected);
        assert_eq!(run.tasks(), self.tasks().count() as u64);
        run
    }

    fn the_trace_has_every_task(&self, trace: &Trace) {
        let (mut pieces, mut dispatches) = (0, 0);
        for (job, _) in self.tasks().filter(|&(job, _)| self.ran(job)) {
            let Job {
                form, core_type, ..
            } = self.program.jobs[job];
            // A control loop has one record for a task, and a worker one for each block.
            let is_on_chip = core_type != CoreType::Cpu || form == Form::Mixed;
            pieces += form.pieces() as u64;
            dispatches += if is_on_chip { 1 } else { form.pieces() as u64 };
        }
        for (level, kind, ran) in [
            (1, RecordKind::Core, pieces),
            (2, RecordKind::Scheduler, dispatches),
        ] {
            let counts = trace.record_counts(kind);
            let expected = if trace.run_info().level >= level {
                ran
            } else {
                0
            };
            let counts = [counts.written, counts.collected, counts.dropped];
            assert_eq!(counts, [expected, expected, 0], "{kind:?}");
        }
        let analysis = trace.analyze();
        assert_eq!(analysis.tasks().len(), self.tasks().count());
        for (job, token) in self.tasks() {
            let task = analysis.find_task(token).unwrap();
            let outcome = task.outcome();
            assert_eq!(task.priority(), self.program.jobs[job].priority);
            assert_eq!(matches!(outcome, Outcome::Failed(_)), self.failed(job));
            assert_eq!(matches!(outcome, Outcome::Cancelled), !self.ran(job));
        }
    }

    fn the_edges_are_the_conflicts(&self, trace: &Trace) {
        let analysis = trace.analyze();
        let jobs: HashMap<_, _> = self.tasks().map(|(job, token)| (token, job)).collect();
        // Per job, those from which a path leads to it.
        let mut ancestors = vec![BTreeSet::new(); self.conflicts.len()];
        for (later, token) in self.tasks() {
            for edge in analysis.find_task(token).unwrap().edges_in() {
                let earlier = jobs[&analysis.task(edge.from).token()];
                let has_cause = match edge.kind {
                    EdgeKind::Explicit => self.program.jobs[later].after.contains(&earlier),
                    _ => self.conflicts[later][earlier] != Conflict::No,
                };
                assert!(has_cause, "{:?} from {earlier} to {later}", edge.kind);
                let mut inherited = ancestors[earlier].clone();
                ancestors[later].append(&mut inherited);
                ancestors[later].insert(earlier);
            }
            for (earlier, _) in self.tasks().take_while(|&(job, _)| job < later) {
                if self.conflicts[later][earlier] == Conflict::Yes {
                    let is_ordered = ancestors[later].contains(&earlier);
                    assert!(is_ordered, "no path from {earlier} to {later}");
                }
            }
        }
    }
}
