//! One traced run, watched over: progress, stall reports, Ctrl-C, and the report at the end.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use laneway::{CancelToken, Error, Graph, Lend, Level, Run, RunOptions, Runtime, Submit, Tensor};

use super::progress::Progress;
use super::qpus::{QpuOptions, QpuRun};
use super::{Device, Mode, Options, interrupt};
use crate::exit::Silent;
use crate::memory;
use crate::output::{note, outln};

/// How often progress is drawn and Ctrl-C is looked for.
const TICK: Duration = Duration::from_millis(50);
/// A graph holds all its tasks at once, each with its closure and arguments.
const GRAPH_BYTES_PER_TASK: u64 = 256;
/// A report holds the whole trace in memory, so a longer run leaves it to `laneway report`.
const MAX_REPORTED_TASKS: u64 = 1_000_000;
const MAX_LISTED_FAILURES: usize = 5;

/// Tasks, and the data that they borrow.
pub trait Workload {
    /// Zero if only the run will tell.
    fn tasks(&self) -> u64;

    /// The devices that single tasks ask for, whatever `--device` says.
    fn named_devices(&self) -> Vec<Device> {
        Vec::new()
    }

    /// Once it has been submitted to QPUs, what had to stay on the CPU.
    fn left_on_cpu(&self) -> Vec<String> {
        vec!["every task, as its kernels have no QPU version".into()]
    }

    /// Submits the tasks to `device`, but for those that name their own.
    fn submit<'env>(&'env mut self, s: &mut impl Submit<'env>, device: Device)
    -> Result<(), Error>;
}

/// Lends data to a run, under the name that the trace will show.
pub fn lend_as<'env, L: Lend<'env>>(
    s: &mut impl Submit<'env>,
    name: &str,
    data: L,
) -> Result<Tensor<L::Elem, L::Dim>, Error> {
    let tensor = s.lend(data);
    s.name(&tensor, name)?;
    Ok(tensor)
}

#[derive(clap::Args)]
pub struct Session {
    /// The folder for trace.lane and the outputs
    #[arg(short, long, value_name = "DIR", default_value = "laneway-out")]
    pub out: PathBuf,

    #[command(flatten)]
    options: Options,

    /// Report a stall when no task has ended for this long; nothing is killed
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    stall_after: Duration,

    #[command(flatten)]
    qpu: QpuOptions,
}

pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.01..=1e9).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected a number of seconds, 0.01 or more")
}

/// How a run ended. Its trace is on disk either way.
#[must_use]
pub struct Outcome {
    result: Result<Run, Error>,
    trace: PathBuf,
    recorded: bool,
    qpu: Option<QpuRun>,
    left_on_cpu: Vec<String>,
}

impl Session {
    pub fn trace_path(&self) -> PathBuf {
        self.out.join("trace.lane")
    }

    /// Runs the workload. An error means that it could not start.
    pub fn execute(&self, title: &str, workload: &mut impl Workload) -> Result<Outcome> {
        let tasks = workload.tasks();
        if self.options.mode == Mode::Graph {
            let what = format_args!("a graph of {tasks} tasks");
            memory::check(what, tasks.saturating_mul(GRAPH_BYTES_PER_TASK))
                .context("use `--mode stream`")?;
        }
        fs::create_dir_all(&self.out)
            .with_context(|| format!("cannot create the folder {}", self.out.display()))?;
        let progress = Arc::new(Progress::new(tasks));
        let options = self.run_options(title, &progress);
        let (device, named) = (self.options.device, workload.named_devices());
        let qpu = (self.qpu).open(device == Device::Qpu || named.contains(&Device::Qpu))?;
        let qpus = qpu.as_ref().map(|run| run.qpus.clone());
        let runtime = self.options.runtime(options, &named, qpus)?;
        let result = match self.options.mode {
            Mode::Stream => {
                interrupt::catch()?;
                runtime.stream(|s| workload.submit(s, device))
            }
            Mode::Graph => run_as_graph(&runtime, workload, device),
        };
        progress.clear();
        interrupt::stop_catching();
        Ok(Outcome {
            result,
            trace: self.trace_path(),
            recorded: self.options.level(Level::Kernels) != Level::Off,
            qpu,
            left_on_cpu: workload.left_on_cpu(),
        })
    }

    fn run_options(&self, title: &str, progress: &Arc<Progress>) -> RunOptions {
        let token = CancelToken::new();
        let (on_tick, on_stall) = (Arc::clone(progress), Arc::clone(progress));
        RunOptions::new()
            .title(title)
            .profile(self.options.level(Level::Kernels))
            .dependencies(!self.options.no_deps)
            .trace_file(self.trace_path())
            .cancel_token(token.clone())
            .watchdog(self.stall_after, move |stall| {
                on_stall.clear();
                note!("warning: {stall}");
            })
            .progress(TICK, move |ended| {
                if !interrupt::requested() {
                    on_tick.show(ended);
                } else if interrupt::stop_catching() {
                    token.cancel();
                    on_tick.clear();
                    note!("stopping when the running tasks end; press Ctrl-C again to quit now");
                }
            })
    }
}

fn run_as_graph(
    runtime: &Runtime,
    workload: &mut impl Workload,
    device: Device,
) -> Result<Run, Error> {
    let mut builder = Graph::builder();
    workload.submit(&mut builder, device)?;
    let mut graph = builder.build()?;
    // Until here there was no trace to save, and Ctrl-C could simply end the process.
    interrupt::catch().map_err(Error::other)?;
    runtime.run(&mut graph)
}

impl Outcome {
    /// Prints where the time went, or turns a failed run into the command's error.
    pub fn report(self) -> Result<()> {
        let run = self.result.as_ref().map_or_else(Error::run, Some);
        for warning in run.into_iter().flat_map(Run::warnings) {
            note!("warning: {warning}");
        }
        if let Some(qpu) = &self.qpu {
            qpu.report()?;
            for what in &self.left_on_cpu {
                outln!("stayed on the CPU: {what}")?;
            }
        }
        match &self.result {
            Ok(run) => return summarise(run, &self.trace, self.recorded),
            Err(_) if interrupt::requested() => note!("interrupted"),
            Err(error) => {
                // The error itself tells of the first failure, and counts the others.
                note!("error: {error}");
                for failure in error.failures().iter().take(MAX_LISTED_FAILURES).skip(1) {
                    note!("error: {failure}");
                }
            }
        }
        if run.is_some() {
            note!("the trace so far is in {}", self.trace.display());
        }
        Err(Silent(if interrupt::requested() {
            interrupt::status()
        } else {
            1
        })
        .into())
    }
}

fn summarise(run: &Run, trace: &Path, recorded: bool) -> Result<()> {
    if recorded && run.task_count() <= MAX_REPORTED_TASKS {
        let report = run.trace()?.report();
        outln!("{report}")?;
    } else {
        outln!("{} tasks in {:.3?}", run.task_count(), run.elapsed())?;
    }
    outln!("wrote {}", trace.display())
}
