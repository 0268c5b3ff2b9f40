//! One traced run, watched over: its folder, progress, stall reports and Ctrl-C.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use laneway::{CancelToken, Error, Graph, Lend, Level, RunOptions, Submit, Tensor};

use super::device::Device;
use super::options::{Mode, Options, seconds};
use super::outcome::Outcome;
use super::progress::Progress;
use super::qpus::QpuOptions;
use crate::files::{Files, Output, RunFolder};
use crate::memory;
use crate::npy::{self, Dtype};
use crate::output::note;
use crate::signal::Deferral;

/// How often progress is drawn.
const TICK: Duration = Duration::from_millis(50);
/// A graph holds all its tasks at once, each with its closure and arguments.
const GRAPH_BYTES_PER_TASK: u64 = 256;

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
    out: PathBuf,

    #[command(flatten)]
    options: Options,

    /// Report a stall when no task has ended for this long; nothing is killed
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    stall_after: Duration,

    #[command(flatten)]
    qpu: QpuOptions,
}

/// A session whose folder is ready for its results.
pub struct Prepared<'a> {
    session: &'a Session,
    folder: RunFolder,
    results: Vec<Output>,
}

impl Session {
    /// Takes the folder, and makes room in it for each result: a name, a type and a shape.
    pub fn prepare<'a>(
        &self,
        mut files: Files,
        results: impl IntoIterator<Item = (&'a str, Dtype, &'a [usize])>,
    ) -> Result<Prepared<'_>> {
        let (mut outputs, mut sizes) = (Vec::new(), Vec::new());
        for (name, dtype, shape) in results {
            outputs.push(files.output(&self.out.join(format!("{name}.npy"))));
            sizes.push(npy::file_len(dtype, shape)?);
        }
        let mut folder = files.check_run(&self.out)?;
        for (&output, bytes) in outputs.iter().zip(sizes) {
            folder.reserve(output, bytes)?;
        }
        Ok(Prepared {
            session: self,
            folder,
            results: outputs,
        })
    }

    /// The options of a run, which the first signal cancels for as long as the deferral lives.
    fn supervise(
        &self,
        title: &str,
        trace: &Path,
        progress: &Arc<Progress>,
    ) -> Result<(RunOptions, Deferral)> {
        let token = CancelToken::new();
        let [on_tick, on_stall, on_signal] = [(); 3].map(|()| Arc::clone(progress));
        let options = RunOptions::new()
            .title(title)
            .profile(self.options.level(Level::Kernels))
            .dependencies(!self.options.no_deps)
            .trace_file(trace)
            .cancel_token(token.clone())
            .watchdog(self.stall_after, move |stall| {
                on_stall.clear();
                note!("warning: {stall}");
            })
            .progress(TICK, move |ended| on_tick.show(ended));
        let trace = trace.display().to_string();
        let deferral = Deferral::new(move || {
            token.cancel();
            on_signal.end();
            note!(
                "stopping when the running tasks end; press Ctrl-C again to quit now, and keep \
                 only {trace}"
            );
        })?;
        Ok((options, deferral))
    }
}

impl Prepared<'_> {
    /// Runs the workload. An error means that it could not start, and leaves the folder as it was.
    pub fn execute(self, title: &str, workload: &mut impl Workload) -> Result<Outcome> {
        let Self {
            session,
            mut folder,
            results,
        } = self;
        let (options, tasks) = (&session.options, workload.tasks());
        if options.mode == Mode::Graph {
            let what = format_args!("a graph of {tasks} tasks");
            memory::check(what, tasks.saturating_mul(GRAPH_BYTES_PER_TASK))
                .context("use `--mode stream`")?;
        }
        let (device, named) = (options.device, workload.named_devices());
        let qpu = (session.qpu).open(device == Device::Qpu || named.contains(&Device::Qpu))?;
        let runtime = options.runtime(&named, qpu.as_ref().map(|run| run.qpus.clone()))?;
        let progress = Arc::new(Progress::new(tasks));
        let start = || session.supervise(title, folder.start_trace()?, &progress);

        let (result, deferral) = match options.mode {
            Mode::Stream => {
                let (options, deferral) = start()?;
                let runtime = runtime.with_options(options);
                (runtime.stream(|s| workload.submit(s, device)), deferral)
            }
            Mode::Graph => {
                // Until the graph is built there is nothing to save, and a signal ends the process.
                let mut builder = Graph::builder();
                workload.submit(&mut builder, device)?;
                let mut graph = builder.build()?;
                let (options, deferral) = start()?;
                (runtime.with_options(options).run(&mut graph), deferral)
            }
        };
        drop(runtime);
        progress.end();
        folder.begin_saving()?;
        match result {
            Err(error) if error.run().is_none() => Err(error.into()),
            result => Ok(Outcome {
                result,
                folder,
                results,
                deferral,
                recorded: options.level(Level::Kernels) != Level::Off,
                qpu,
                left_on_cpu: workload.left_on_cpu(),
            }),
        }
    }
}
