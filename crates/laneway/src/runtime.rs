//! The threads, and the ways to start work on them.

use std::fmt;
use std::panic::resume_unwind;
use std::sync::Arc;

use laneway_core::device::{Device, DeviceSet, is_on_device};
use laneway_core::error::ErrorKind;
use laneway_core::pool::Config;
use laneway_core::task::{CancelToken, Devices};
use laneway_core::{Engine, stream};

use crate::graph::BoundGraph;
use crate::options::RunOptions;
use crate::outcome::{Error, Run};
use crate::stream::Stream;

const MOST_WORKERS: usize = 4096;
/// As much as a main thread usually has.
const DEFAULT_STACK_SIZE: usize = 8 << 20;

/// Worker threads, and the [options](RunOptions) with which they run graphs and streams.
///
/// Any number of threads may start runs at once, and so may a kernel. The thread that starts a run
/// is one of its workers. Clones share the threads, which sleep when there is no work, and stop
/// when the last clone is dropped. In a forked child the runtime starts threads of its own, and has
/// only the devices that [allow it](Device::for_child).
#[derive(Clone)]
pub struct Runtime {
    pub(crate) engine: Arc<Engine>,
    options: Arc<RunOptions>,
    /// In a spawned job, what cancels its runs whatever their options.
    dropped: Option<CancelToken>,
}

/// Configures a [`Runtime`].
#[derive(Default)]
#[must_use]
pub struct RuntimeBuilder {
    workers: Option<usize>,
    stack_size: Option<usize>,
    pin: bool,
    devices: Vec<Box<dyn Device>>,
    control_threads: Option<usize>,
}

impl RuntimeBuilder {
    /// The number of workers, from 1 to 4,096, counting the thread that starts a run. The default
    /// is one per core that the process may use.
    pub fn workers(mut self, workers: usize) -> Self {
        self.workers = Some(workers);
        self
    }

    /// Whether to pin each of the runtime's threads to a core, where the system allows it. Physical
    /// cores are used before their second threads, and workers that share a cache steal from each
    /// other first. The calling thread is not the runtime's to pin; the first core is left for it.
    /// Off by default.
    pub fn pin(mut self, pin: bool) -> Self {
        self.pin = pin;
        self
    }

    /// The bytes of stack that every kernel has: on any worker, the calling thread included, and at
    /// any depth of nested runs. The default is 8 MiB, and the value is clamped to between 64 KiB and
    /// 1 GiB. Only the pages that are used take memory.
    ///
    /// That takes x86, or 64-bit ARM under Unix. Elsewhere it sizes only the runtime's own threads.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = Some(bytes.clamp(64 << 10, 1 << 30));
        self
    }

    /// Adds a device, whose cores run the tasks that are [on](crate::Task::on) their type. Of
    /// several with that type, the first does.
    ///
    /// A device is opened when a run first needs it, and then serves all runs at once.
    pub fn device(mut self, device: impl Device) -> Self {
        self.devices.push(Box::new(device));
        self
    }

    /// How many threads feed each device, each with its own share of the cores. The default is 1.
    ///
    /// With 0 the threads that start runs do it, whenever they submit to a device or wait. That
    /// saves a thread, but the device gets no new tasks while they are busy with anything else.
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
        let stack_size = self.stack_size.unwrap_or(DEFAULT_STACK_SIZE);
        let config = Config {
            workers,
            pin: self.pin,
            stack_size,
        };
        let devices = (!self.devices.is_empty()).then(|| -> Box<dyn Devices + Send> {
            Box::new(DeviceSet::new(
                self.devices,
                self.control_threads.unwrap_or(1),
            ))
        });
        Ok(Runtime {
            engine: Arc::new(Engine::new(config, devices)?),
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
            options.0.cancel = Some(dropped.or(options.0.cancel.as_ref()));
        }
        Self {
            options: Arc::new(options),
            ..self.clone()
        }
    }

    /// A runtime whose runs `token` also cancels, as it does those of the runtimes made from it.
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
        self.engine.workers()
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
    #[inline]
    pub fn stream<'env, T>(
        &self,
        orchestrator: impl for<'run> FnOnce(&mut Stream<'run, 'env>) -> Result<T, Error>,
    ) -> Result<Run<T>, Error> {
        let (ending, outcome) = self.engine.launch(&self.options.0, |launch| {
            // SAFETY: the run ends within this call, however the orchestrator does. The user never
            // owns the stream, so nothing that they do can skip that.
            stream::run(launch, |core| orchestrator(unsafe { Stream::wrap(core) }))
        })?;
        Run::conclude(
            ending,
            outcome.unwrap_or_else(|payload| resume_unwind(payload)),
        )
    }

    /// Runs every task of a graph once. Pass `&mut graph`, or [`graph.bind(..)`](crate::Graph::bind)
    /// to run it on other data.
    ///
    /// # Errors
    /// The first task that failed, or the cancellation. [`Error::run`] has the trace, and the graph
    /// can be run again.
    #[inline]
    pub fn run<'a, 'env: 'a>(&self, graph: impl Into<BoundGraph<'a, 'env>>) -> Result<Run, Error> {
        let graph = graph.into();
        Run::conclude(
            self.engine
                .launch(&self.options.0, |launch| graph.run(launch))?,
            Ok(()),
        )
    }

    /// Calls both closures, at once if a worker is free, and returns their results. They may borrow,
    /// recurse to any depth, and be called from anywhere, kernels included.
    ///
    /// While it waits, the caller runs only what `second` has started, so it may hold a lock. On a
    /// device's core, the closures run one after the other.
    ///
    /// ```
    /// # use laneway::Runtime;
    /// fn sum(runtime: &Runtime, numbers: &[u64]) -> u64 {
    ///     if numbers.len() <= 100 {
    ///         return numbers.iter().sum();
    ///     }
    ///     let (left, right) = numbers.split_at(numbers.len() / 2);
    ///     let (a, b) = runtime.join(|| sum(runtime, left), || sum(runtime, right));
    ///     a + b
    /// }
    /// assert_eq!(sum(&Runtime::new()?, &[1; 1000]), 1000);
    /// # Ok::<(), laneway::Error>(())
    /// ```
    ///
    /// # Panics
    /// If either closure does, once both have ended. If both do, with the payload of the first.
    #[inline]
    pub fn join<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        match self.engine.pool() {
            // On another thread, a run of the second closure could wait for this core.
            Ok(pool) if !is_on_device() => pool.enter(|worker| worker.join(first, second)),
            _ => (first(), second()),
        }
    }
}

impl fmt::Debug for RuntimeBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RuntimeBuilder")
            .field("workers", &self.workers)
            .field("pin", &self.pin)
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
