//! One run's profile, from its options to its trace.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, JoinHandle};

use bytemuck::Pod;
use laneway_format::{Chunk, TraceBuilder};
use laneway_trace::{Lane, Mode, RecordKind, RunInfo, Trace};

use super::collector::collect;
use super::device::ForeignClock;
use super::emitter::Emitter;
use super::environment::warn;
use super::exchange::{Exchange, Overflow};
use super::track::Track;
use super::{Environment, Level, LogPiece, Spares, Written, trace_file};
use crate::run::Profile;
use crate::sched::Faults;
use crate::sync::{Mutex, lock};
use crate::task::KernelNames;
use crate::{Error, RunOptions, Stall};

/// What a trace says besides its records.
#[derive(Clone, Default)]
pub(super) struct Epilogue {
    pub faults: Faults,
    pub notes: Vec<String>,
    warnings: Vec<String>,
    pub is_over: bool,
}

/// All profiler state of one run.
pub(crate) struct Recording {
    pub(super) info: RunInfo,
    pub(super) level: Level,
    pub(super) kernels: KernelNames,
    pub(super) exchange: Arc<Exchange>,
    pub(super) epilogue: Mutex<Epilogue>,
    pub(super) device_lanes: Mutex<Vec<Lane>>,
    pub(super) foreign_clocks: Mutex<Vec<ForeignClock>>,
    /// Where a flight recorder saves it.
    flight_path: Option<PathBuf>,
    is_streamed: bool,
}

impl Recording {
    pub fn captures_dependencies(&self) -> bool {
        self.info.dependencies
    }

    /// Whether anybody may look at the trace before the run has ended.
    pub fn is_live(&self) -> bool {
        self.is_streamed || self.flight_path.is_some()
    }

    /// Whether a control loop has anything to put in a lane.
    pub fn records_schedulers(&self) -> bool {
        self.level >= Level::Dispatch
    }

    pub fn describe(&self, device_lanes: &[Lane]) {
        lock(&self.device_lanes).extend(device_lanes);
    }

    pub fn note(&self, note: String) {
        lock(&self.epilogue).notes.push(note);
    }

    pub fn log(&self, piece: Arc<LogPiece>) {
        self.exchange.log(piece);
    }

    pub fn stalled(&self, stall: &Stall, faults: &Faults) {
        let mut epilogue = lock(&self.epilogue);
        epilogue.faults = faults.clone();
        // The latest report is the one that tells how long it went on.
        epilogue.notes = vec![stall.to_string()];
        drop(epilogue);
        self.save_flight();
    }

    /// The trace of what is in memory now.
    pub fn snapshot(&self) -> Trace {
        let mut emitter = Emitter::new(self, TraceBuilder::new());
        // Looking at the tallies first: if they are closed now, the holdings will be complete.
        let closed = self
            .exchange
            .look()
            .tallies
            .iter()
            .all(|tally| tally.final_count().is_some());
        let mut holdings = self.exchange.look();
        emitter.records(&mut holdings, drop);
        emitter.counts(&holdings, closed);
        let epilogue = lock(&self.epilogue);
        emitter.faults(&epilogue.faults);
        for note in &epilogue.notes {
            emitter.plain(&Chunk::Note(note));
        }
        emitter.plain(&Chunk::End);
        emitter.sink.finish().into()
    }

    pub(super) fn orchestrator_lane(&self) -> u32 {
        self.info.workers
    }

    /// A track, if the run is profiled at `level` or above.
    pub(super) fn track<R: Pod>(
        &self,
        level: Level,
        lane: u32,
        kind: RecordKind,
    ) -> Option<Track<R>> {
        (self.level >= level).then(|| Track::new(&self.exchange, lane, kind))
    }

    fn save_flight(&self) {
        if let Some(path) = &self.flight_path
            && let Err(error) = self.snapshot().save(path)
        {
            let warning = format!("the flight recording was not saved: {error}");
            lock(&self.epilogue).warnings.push(warning);
        }
    }
}

/// A recording in progress.
pub(crate) struct Session {
    pub recording: Arc<Recording>,
    collector: Option<Collector>,
    /// The environment's file, where the program has a destination of its own.
    copy: Option<(File, PathBuf)>,
}

struct Collector {
    path: PathBuf,
    for_environment: bool,
    running: Sender<()>,
    thread: JoinHandle<Option<String>>,
}

impl Session {
    /// Begins to record, if the options or the environment ask for anything.
    pub fn start(
        options: &RunOptions,
        mode: Mode,
        workers: usize,
        kernels: &KernelNames,
        spares: &Arc<Spares>,
    ) -> Result<Option<Self>, Error> {
        let (environment, flight) = (Environment::get(), options.flight_recorder.as_ref());
        let wants_trace = flight.is_some() || options.trace_file.is_some();
        let implied = if wants_trace {
            Level::Kernels
        } else {
            Level::Off
        };
        let level = options.level.unwrap_or(implied);
        let level = environment.map_or(level, |environment| environment.level.max(level));
        let dependencies = options.dependencies || environment.is_some();
        if level == Level::Off && !dependencies && !wants_trace {
            return Ok(None);
        }

        let (mut file, mut epilogue) = (None, Epilogue::default());
        if let Some(path) = &options.trace_file {
            file = trace_file::claim(path)?.map(|file| (file, path.clone()));
            let taken = || {
                format!(
                    "another run is writing {}, so this trace stays in memory",
                    path.display()
                )
            };
            epilogue.warnings.extend(file.is_none().then(taken));
        }
        let mut copy = environment.and_then(Environment::create_file);
        if !wants_trace {
            file = copy.take();
        }

        let budget = flight.map_or(options.trace_memory, |flight| flight.bytes);
        let overflow = if file.is_some() {
            Overflow::DropNewest
        } else {
            Overflow::DropOldest
        };
        let info = RunInfo::new(level.into(), mode, workers as u32);
        let recording = Arc::new(Recording {
            info: info
                .with_dependencies(dependencies)
                .with_title(&*options.title),
            level,
            kernels: kernels.clone(),
            exchange: Arc::new(Exchange::new(budget, overflow, spares.clone())),
            epilogue: Mutex::new(epilogue),
            device_lanes: Mutex::default(),
            foreign_clocks: Mutex::default(),
            flight_path: flight.map(|flight| flight.path.clone()),
            is_streamed: file.is_some(),
        });
        flight.inspect(|flight| flight.follow(&recording));
        let collector =
            file.map(|(file, path)| Collector::start(&recording, file, path, !wants_trace));
        Ok(Some(Self {
            collector: collector.transpose()?,
            recording,
            copy,
        }))
    }

    /// Ends the recording, when all of its tracks have been dropped. Returns its warnings too.
    pub fn finish(self, faults: &Faults, failed: bool) -> (Profile, Vec<String>) {
        let recording = self.recording;
        let mut epilogue = lock(&recording.epilogue);
        (epilogue.faults, epilogue.is_over) = (faults.clone(), true);
        drop(epilogue);
        if failed {
            recording.save_flight();
        }
        let mut warnings = std::mem::take(&mut lock(&recording.epilogue).warnings);
        let profile = match self.collector {
            None => Profile::InMemory(recording),
            Some(collector) => {
                drop(collector.running);
                let warning = collector
                    .thread
                    .join()
                    .expect("the collector runs no user code");
                warning
                    .iter()
                    .filter(|_| collector.for_environment)
                    .for_each(|text| warn(text));
                warnings.extend(warning);
                Profile::InFile(Written::new(collector.path))
            }
        };
        if let Some((file, path)) = self.copy {
            let mut out = BufWriter::new(file);
            let copied = profile
                .trace()
                .and_then(|trace| Ok(trace.write_to(&mut out).and(out.flush())?));
            if let Err(error) = copied {
                warn(&format!(
                    "LANEWAY_TRACE: cannot write {}: {error}",
                    path.display()
                ));
            }
        }
        (profile, warnings)
    }
}

impl Collector {
    fn start(
        recording: &Arc<Recording>,
        file: File,
        path: PathBuf,
        for_environment: bool,
    ) -> io::Result<Self> {
        let (running, receiver) = channel();
        let (recording, name) = (recording.clone(), path.clone());
        let thread = thread::Builder::new().name("laneway-collector".into());
        Ok(Self {
            thread: thread.spawn(move || collect(&recording, &file, &name, &receiver))?,
            path,
            for_environment,
            running,
        })
    }
}
