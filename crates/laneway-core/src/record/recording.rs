//! A recording in progress, and its end.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use laneway_format::Lane;

use super::environment::warn;
use super::foreign_clock::{ForeignClock, Reading};
use super::level::Level;
use super::log::LogPiece;
use super::profile::{Profile, Reader, Source, snapshot};
use super::run::{Item, PAUSED, Run};
use super::store::Outcomes;
use super::writer::{FileWriter, StreamSlot};
use crate::sys::clock;
use crate::sys::sync::atomic::Ordering::{Relaxed, Release};

/// A handle to the recording of one run.
#[derive(Clone)]
pub struct Recording {
    pub(super) run: Arc<Run>,
    pub(super) files: Option<Arc<Files>>,
}

/// The files that a run's end completes.
pub(super) struct Files {
    pub stream: Arc<StreamSlot>,
    pub writer: Arc<FileWriter>,
    /// Whether the environment asked for the stream, so that the program expects no warning.
    pub is_for_environment: bool,
    /// The environment's file, where the program has a destination of its own.
    pub copy: Mutex<Option<(File, PathBuf)>>,
}

impl Recording {
    /// How much is recorded.
    #[inline]
    pub fn level(&self) -> Level {
        self.run.level
    }

    /// Whether the tasks' regions and edges are to be logged.
    #[inline]
    pub fn captures_dependencies(&self) -> bool {
        self.run.dependencies
    }

    /// Whether anybody may look at the trace before the run has ended.
    #[inline]
    pub fn is_live(&self) -> bool {
        self.run.is_streamed || self.run.flight_path.is_some()
    }

    /// Adds a piece of the dependency log, or counts it as dropped. It never waits.
    pub fn log(&self, piece: Arc<LogPiece>) {
        self.run.hand_over(Item::Log(piece));
    }

    /// Adds a remark for whoever reads the trace.
    pub fn note(&self, note: String) {
        self.run.lock().details().notes.push(note);
    }

    /// Describes lanes of devices, whose ids start at `workers + 1`.
    pub fn describe(&self, lanes: &[Lane]) {
        self.run.lock().details().device_lanes.extend(lanes);
    }

    /// Reads the device's clock `id` against the host's. Call it before the device's first record,
    /// after its last, and now and then in a [live](Self::is_live) run.
    pub fn calibrate(&self, id: u32, read: impl Fn() -> Option<u64>) {
        let Some(latest) = Reading::take(read) else {
            return;
        };
        let (mut store, first) = (self.run.lock(), latest);
        let clocks = &mut store.details().clocks;
        match clocks.iter_mut().find(|clock| clock.id == id) {
            Some(clock) => clock.latest = latest,
            None => clocks.push(ForeignClock { id, first, latest }),
        }
    }

    /// Notes a stall in place of any earlier one, and saves a flight recording.
    pub fn stalled(&self, report: String, outcomes: &Outcomes) {
        let mut store = self.run.lock();
        let details = store.details();
        (details.stall, details.outcomes) = (Some(report), outcomes.clone());
        drop(store);
        if let Some(warning) = self.save_flight() {
            let mut store = self.run.lock();
            store.details().warnings.retain(|known| *known != warning);
            store.details().warnings.push(warning);
        }
    }

    /// Level 3: the thread of `lane` stops looking for tasks, between visits. The time until it
    /// [resumes](Self::resume) is not idle time.
    #[inline]
    pub fn pause(&self, lane: u32) {
        if self.level() >= Level::Scheduler {
            let (run, lane) = (&*self.run, self.run.trace_lane(lane));
            let state = run.lanes.get(lane);
            run.end_idle(lane, state, clock::now());
            state.idle_since.set(run.id, PAUSED);
        }
    }

    /// Level 3: the thread of `lane` begins to look for tasks.
    #[inline]
    pub fn resume(&self, lane: u32) {
        if self.level() >= Level::Scheduler {
            let state = self.run.lanes.get(self.run.trace_lane(lane));
            state.idle_since.set(self.run.id, clock::now());
        }
    }

    /// Ends the recording, once every visit has ended and every track has been dropped. A file is
    /// whole when this returns, and a flight recording is saved if the run has `failed`. Also
    /// returns the warnings.
    #[inline]
    pub fn finish(self, outcomes: Outcomes, failed: bool) -> (Profile, Vec<String>) {
        let run = &*self.run;
        let is_plain = run.level < Level::Scheduler && self.files.is_none() && outcomes.is_empty();
        if !is_plain || failed || run.needs_closing.load(Relaxed) {
            return self.close(outcomes, failed);
        }
        run.is_small.store(true, Relaxed);
        run.is_over.store(true, Release);
        (Profile(Source::Memory(Reader(self.run))), Vec::new())
    }

    fn close(self, outcomes: Outcomes, failed: bool) -> (Profile, Vec<String>) {
        let (run, mut warnings) = (&*self.run, Vec::new());
        if run.level >= Level::Scheduler {
            self.end_idle_workers();
        }
        let mut store = run.lock();
        if store.details.is_some() || !outcomes.is_empty() {
            store.details().outcomes = outcomes;
            warnings = std::mem::take(&mut store.details().warnings);
        }
        if !run.is_streamed {
            run.close_all(&mut store);
        }
        drop(store);
        run.is_over.store(true, Release);
        if failed {
            warnings.extend(self.save_flight());
        }
        let profile = match self.files {
            None => Profile(Source::Memory(Reader(self.run))),
            Some(files) => files.finish(self.run, &mut warnings),
        };
        (profile, warnings)
    }

    fn end_idle_workers(&self) {
        let (run, now) = (&*self.run, clock::now());
        run.lanes.for_each(0, &mut |lane, state| {
            if lane < run.workers {
                run.end_idle(lane, state, now);
            }
        });
    }

    /// Returns a warning if the save fails.
    fn save_flight(&self) -> Option<String> {
        let path = self.run.flight_path.as_ref()?;
        let error = snapshot(&self.run).save(path).err()?;
        Some(format!("the flight recording was not saved: {error}"))
    }
}

impl Files {
    fn finish(&self, run: Arc<Run>, warnings: &mut Vec<String>) -> Profile {
        let stream = self.stream.lock().ok().and_then(|mut slot| slot.take());
        let profile = Profile(match stream {
            None => Source::Memory(Reader(run)),
            Some(stream) => {
                let (file, path, warning) = stream.finish();
                let origin = file.is_regular.then_some(run.started);
                match self.is_for_environment {
                    true => warning.iter().for_each(|warning| warn(warning)),
                    false => drop(self.writer.swap_idle_file(file.unlock())),
                }
                warnings.extend(warning);
                Source::File(path, origin)
            }
        });
        if let Some((file, path)) = self.copy.lock().ok().and_then(|mut copy| copy.take()) {
            let copy = || -> io::Result<()> { profile.contents()?.write_to(BufWriter::new(file)) };
            if let Err(error) = copy() {
                let path = path.display();
                warn(&format!("LANEWAY_TRACE: cannot write {path}: {error}"));
            }
        }
        profile
    }
}
