//! Starting a run's recording.

use std::io;
use std::sync::{Arc, Mutex, OnceLock};

use laneway_format::Mode;

use super::buffer::BufferPool;
use super::environment::Environment;
use super::file::TraceFile;
use super::level::Level;
use super::profile::Reader;
use super::recording::{Files, Recording};
use super::run::Run;
use super::settings::{Destination, Settings};
use super::stream::Stream;
use super::thread::ThreadRecorder;
use super::writer::FileWriter;
use crate::sys::clock;
use crate::sys::sync::atomic::AtomicUsize;

/// What the recordings of one thread pool share: empty buffers, and the thread that writes files.
#[derive(Default)]
pub struct Recorder {
    /// Read at the first run.
    environment: OnceLock<Option<Environment>>,
    pool: Arc<BufferPool>,
    writer: Arc<FileWriter>,
}

impl Recorder {
    /// Begins to record a run, if the `settings`, `LANEWAY_PROFILE` or `LANEWAY_TRACE` ask for
    /// anything. `thread` is the caller's.
    ///
    /// # Errors
    /// If the settings' trace file cannot be created, or no thread can be started to write it.
    #[inline(always)]
    pub fn start(
        &self,
        thread: &ThreadRecorder,
        settings: &Settings,
        mode: Mode,
        workers: usize,
    ) -> io::Result<Option<Recording>> {
        let environment = self.environment.get_or_init(Environment::read).as_ref();
        if environment.is_none()
            && matches!(settings.destination, Destination::Memory)
            && settings.level.unwrap_or_default() == Level::Off
            && !settings.dependencies
        {
            return Ok(None);
        }
        let plan = Plan {
            thread,
            settings,
            environment,
            mode,
            workers: workers as u32,
        };
        self.record(&plan).map(Some)
    }

    fn record(&self, plan: &Plan<'_>) -> io::Result<Recording> {
        if plan.environment.is_some() || matches!(plan.settings.destination, Destination::File(_)) {
            return self.record_with_files(plan);
        }
        let run = plan.begin(&self.pool, false);
        Ok(Recording { run, files: None })
    }

    #[inline(never)]
    fn record_with_files(&self, plan: &Plan<'_>) -> io::Result<Recording> {
        let (mut file, mut copy, mut warning) = (None, None, None);
        let destination = &plan.settings.destination;
        if let Destination::File(path) = destination {
            let name = path.display();
            let opened = TraceFile::open(path, self.writer.swap_idle_file(None));
            let context =
                |e: io::Error| io::Error::new(e.kind(), format!("cannot create {name}: {e}"));
            file = opened.map_err(context)?.map(|file| (file, path.clone()));
            let taken = || format!("another run is writing {name}, so this trace stays in memory");
            warning = file.is_none().then(taken);
        }
        let is_for_environment = matches!(destination, Destination::Memory);
        match plan.environment.and_then(Environment::create_file) {
            Some((created, path)) if is_for_environment => {
                file = Some((TraceFile::new(created)?, path))
            }
            created => copy = created,
        }

        let run = plan.begin(&self.pool, file.is_some());
        if let Some(warning) = warning {
            run.lock().details().warnings.push(warning);
        }
        let stream = file.map(|(file, path)| Stream::new(run.clone(), file, path));
        let stream = Arc::new(Mutex::new(stream));
        if run.is_streamed {
            self.writer.add(&stream)?;
        }
        let files = Some(Arc::new(Files {
            stream,
            writer: self.writer.clone(),
            is_for_environment,
            copy: Mutex::new(copy),
        }));
        Ok(Recording { run, files })
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.writer.stop();
    }
}

/// What a run is started with.
struct Plan<'a> {
    thread: &'a ThreadRecorder,
    settings: &'a Settings,
    environment: Option<&'a Environment>,
    mode: Mode,
    workers: u32,
}

impl Plan<'_> {
    #[inline]
    fn level(&self) -> Level {
        let level = self
            .settings
            .level
            .unwrap_or(match self.settings.destination {
                Destination::Memory => Level::Off,
                _ => Level::Kernels,
            });
        (self.environment).map_or(level, |environment| environment.level.max(level))
    }

    /// Sets up a run: one that the thread started earlier, if nobody uses that any more.
    #[inline(always)]
    fn begin(&self, pool: &Arc<BufferPool>, is_streamed: bool) -> Arc<Run> {
        let unused = self.thread.reuse(|run| {
            let is_ours = run.pool.as_ptr() == Arc::as_ptr(pool);
            if is_ours {
                self.configure(run, is_streamed);
            }
            is_ours
        });
        let run = unused.unwrap_or_else(|| self.allocate(pool, is_streamed));
        if let Destination::Flight(flight) = &self.settings.destination {
            flight.follow(Reader(run.clone()));
        }
        run
    }

    #[cold]
    fn allocate(&self, pool: &Arc<BufferPool>, is_streamed: bool) -> Arc<Run> {
        let mut run = Run::new(Arc::downgrade(pool));
        self.configure(&mut run, is_streamed);
        let run = Arc::new(run);
        self.thread.keep(run.clone());
        run
    }

    #[inline(always)]
    fn configure(&self, run: &mut Run, is_streamed: bool) {
        let settings = self.settings;
        run.renew();
        (run.level, run.mode, run.workers) = (self.level(), self.mode, self.workers);
        run.dependencies = settings.dependencies || self.environment.is_some();
        run.is_streamed = is_streamed;
        run.title.clear();
        if !settings.title.is_empty() {
            run.title.push_str(&settings.title);
        }
        if is_streamed || run.level >= Level::Scheduler {
            run.started = clock::now();
        }
        if let Destination::Flight(flight) = &settings.destination {
            (run.limit, run.readers) = (flight.bytes, AtomicUsize::new(2));
            if !(run.flight_path.as_ref()).is_some_and(|path| Arc::ptr_eq(path, &flight.path)) {
                run.flight_path = Some(flight.path.clone());
            }
        } else {
            (run.limit, run.readers) = (settings.memory, AtomicUsize::new(1));
            run.flight_path = None;
        }
    }
}
