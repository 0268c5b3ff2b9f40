//! The threads, and the two ways to start a run on them.

use std::fmt;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Instant;

use laneway_trace::{Mode, RunInfo};

use crate::device::{Device, Devices};
use crate::profile::{Session, Spares};
use crate::run::Profile;
use crate::sched::{Ending, Faults, Launch, Threads};
use crate::stream::{self, SpareRings};
use crate::task::{Interner, KernelNames};
use crate::{BoundGraph, CancelToken, Error, ErrorKind, Run, RunOptions, Stream};

const MOST_WORKERS: usize = 4096;

/// Worker threads, and the [options](RunOptions) with which they run graphs and streams.
///
/// Any number of threads may start runs at once, and so may a kernel. The thread that starts a run
/// is one of its workers. Clones share the threads, which sleep when there is no work, and stop
/// when the last clone is dropped.
#[derive(Clone)]
pub struct Runtime {
    threads: Arc<Threads>,
    devices: Arc<Devices>,
    spare_buffers: Arc<Spares>,
    spare_rings: Arc<SpareRings>,
    options: Arc<RunOptions>,
    /// In a spawned job, what cancels its runs whatever their options.
    dropped: Option<CancelToken>,
}

/// Configures a [`Runtime`].
#[derive(Default)]
#[must_use]
pub struct RuntimeBuilder {
    devices: Vec<Box<dyn Device>>,
    control_threads: Option<usize>,
    workers: Option<usize>,
    pin: bool,
}

impl RuntimeBuilder {
    /// The number of workers, from 1 to 4,096, counting the thread that starts a run. The default
    /// is one per core that the process may use.
    pub fn workers(mut self, workers: usize) -> Self {
        self.workers = Some(workers);
        self
    }

    /// Whether to pin each of the runtime's threads to a core, where the system allows it. The
    /// calling thread is not the runtime's to pin; the first core is left for it. Off by default.
    pub fn pin(mut self, pin: bool) -> Self {
        self.pin = pin;
        self
    }

    /// Adds a device, whose cores run the tasks that are [on](crate::Task::on) their type. Of
    /// several with that type, the first does.
    ///
    /// Runs take turns on the devices: every stream, and every graph that has a task for one. A run
    /// that starts inside another, or is [spawned](Runtime::spawn) there, does not wait for its turn,
    /// and may have to do without them. So a task must not wait for any other run of this runtime.
    pub fn device(mut self, device: impl Device) -> Self {
        self.devices.push(Box::new(device));
        self
    }

    /// How many threads feed each device during a run, each with its own share of the cores. The
    /// default is 1.
    ///
    /// With 0 the thread that starts the run does it, whenever it submits to a device or waits. That
    /// saves a thread, but the device gets no new tasks while that thread is busy with anything else.
    pub fn control_threads(mut self, threads: usize) -> Self {
        self.control_threads = Some(threads);
        self
    }

    /// Starts the threads. The runtime has the default [options](Runtime::with_options).
    ///
    /// # Errors
    /// If the number of workers is out of range, or a thread cannot be started.
    pub fn build(self) -> Result<Runtime, Error> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let workers = self.workers.unwrap_or_else(|| cores().min(MOST_WORKERS));
        if !(1..=MOST_WORKERS).contains(&workers) {
            let message = format!("a runtime has from 1 to {MOST_WORKERS} workers, not {workers}");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let threads = Threads::start(workers, self.pin)
            .map_err(|error| Error::from(error).context("cannot start a worker thread"))?;
        Ok(Runtime {
            threads: Arc::new(threads),
            devices: Arc::new(Devices::new(
                self.devices,
                self.control_threads.unwrap_or(1),
            )),
            spare_buffers: Arc::default(),
            spare_rings: Arc::default(),
            options: Arc::default(),
            dropped: None,
        })
    }
}

impl Runtime {
    /// A runtime with a worker per core, and the default options.
    ///
    /// # Errors
    /// If a thread cannot be started.
    pub fn new() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// A builder, with the defaults.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    /// A runtime that shares these threads and devices, and has other options.
    #[must_use]
    pub fn with_options(&self, mut options: RunOptions) -> Self {
        if let Some(dropped) = &self.dropped {
            options.cancel = Some(dropped.or(options.cancel.as_ref()));
        }
        Self {
            options: Arc::new(options),
            ..self.clone()
        }
    }

    /// The same, but that `token` also cancels its runs, and those of the runtimes made from it.
    pub(crate) fn cancelled_by(&self, token: &CancelToken) -> Self {
        let mut runtime = self.clone();
        runtime.dropped = Some(token.or(self.dropped.as_ref()));
        runtime.with_options(self.options().clone())
    }

    /// The options of its runs.
    pub fn options(&self) -> &RunOptions {
        &self.options
    }

    /// The number of workers, counting the thread that starts a run.
    pub fn workers(&self) -> usize {
        self.threads.workers()
    }

    /// Runs tasks while `orchestrator` submits them. The result is that of running them one by one,
    /// in the order of submission.
    ///
    /// However the orchestrator ends, this returns only when every submitted task has ended too, so
    /// tasks may borrow whatever outlives the call. What it returns is the run's
    /// [`output`](Run::output).
    ///
    /// # Errors
    /// The orchestrator's own error, or else the first task that failed, or the cancellation.
    /// [`Error::run`] has the trace.
    ///
    /// # Panics
    /// If the orchestrator does. A kernel's panic is an error.
    pub fn stream<'env, T>(
        &self,
        orchestrator: impl for<'run> FnOnce(&mut Stream<'run, 'env>) -> Result<T, Error>,
    ) -> Result<Run<T>, Error> {
        let kernels = Interner::default();
        let (names, mut panic, mut output) = (kernels.names().clone(), None, None);
        let result = self.launch(Mode::Stream, &names, |launch| {
            let lead = |s: &mut Stream<'_, 'env>| orchestrator(s).map(|own| output = Some(own));
            let ending = stream::run(launch, &self.spare_rings, kernels, lead)?;
            Ok(ending.map(|outcome| {
                outcome.unwrap_or_else(|payload| {
                    panic = Some(payload);
                    Err(Error::other("the orchestrator panicked"))
                })
            }))
        });
        if let Some(payload) = panic {
            resume_unwind(payload);
        }
        Ok(result?.with_output(output.expect("the orchestrator succeeded")))
    }

    /// Runs every task of a graph once. Pass `&mut graph`, or [`graph.bind(..)`](crate::Graph::bind)
    /// to run it on other data.
    ///
    /// # Errors
    /// The first task that failed, or the cancellation. [`Error::run`] has the trace, and the graph
    /// can be run again.
    pub fn run<'a, 'env: 'a>(&self, graph: impl Into<BoundGraph<'a, 'env>>) -> Result<Run, Error> {
        let graph = graph.into();
        self.launch(Mode::Graph, &graph.kernel_names(), |launch| {
            Ok(graph.run(launch)?.map(Ok))
        })
    }

    /// Surrounds a front end's run with its recording, and words its result.
    fn launch(
        &self,
        mode: Mode,
        kernels: &KernelNames,
        run: impl FnOnce(Launch<'_>) -> Result<Ending<Result<(), Error>>, Error>,
    ) -> Result<Run, Error> {
        let (options, workers) = (&*self.options, self.workers());
        let session = Session::start(options, mode, workers, kernels, &self.spare_buffers)?;
        let started = Instant::now();
        let launch = Launch {
            pool: &self.threads.pool,
            devices: &self.devices,
            workers,
            options,
            kernels,
            recording: session.as_ref().map(|session| &session.recording),
        };
        let Ending {
            outcome,
            tasks,
            faults,
            lanes,
        } = run(launch).unwrap_or_else(|error| Ending {
            outcome: Err(error),
            tasks: 0,
            faults: Faults::default(),
            lanes: Vec::new(),
        });
        let elapsed = started.elapsed();

        let cancelled = options
            .cancel
            .as_ref()
            .is_some_and(CancelToken::is_cancelled);
        let error = match (outcome, faults.error(cancelled)) {
            (Ok(()), fault) => fault,
            (Err(own), None) => Some(own),
            // The orchestrator only passed on news of the fault, which is more complete now.
            (Err(own), fault)
                if matches!(own.kind(), ErrorKind::TaskFailed | ErrorKind::Cancelled) =>
            {
                fault
            }
            (Err(own), Some(_)) => Some(own.with_failures(faults.failures.clone())),
        };
        let (profile, warnings) = match session {
            Some(session) => session.finish(&faults, error.is_some()),
            None => (
                Profile::Off(RunInfo::new(0, mode, workers as u32), lanes),
                Vec::new(),
            ),
        };
        let run = Run {
            output: (),
            tasks,
            elapsed,
            profile,
            warnings,
        };
        match error {
            None => Ok(run),
            Some(error) => Err(error.with_run(run)),
        }
    }
}

impl fmt::Debug for RuntimeBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RuntimeBuilder")
            .field("workers", &self.workers)
            .field("pin", &self.pin)
            .field("devices", &self.devices.len())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Runtime");
        fields
            .field("workers", &self.workers())
            .field("options", &self.options)
            .finish()
    }
}
