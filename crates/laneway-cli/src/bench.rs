//! `laneway bench`: what a task costs on this machine.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use laneway::trace::RecordKind;
use laneway::{CoreType, Level, Run, RunOptions, Task};
use laneway_kernels::shapes::{self, Body, Shape, Slot};
use serde::Serialize;

use crate::output::{note, outln};
use crate::run::{Device, Mode, Options};

const BUILDS: usize = 5;
/// Runs are repeated this often, or until they have taken `PATIENCE`.
const RUNS: usize = 21;
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// The task graph to run
    #[arg(value_parser = shape_parser())]
    shape: Shape,

    /// Nanoseconds of arithmetic in each task
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u64).range(..=1_000_000_000))]
    body_ns: u64,

    /// Capture the tasks' dependencies, as `run` does
    #[arg(long, conflicts_with = "no_deps")]
    deps: bool,

    /// Print the figures as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: Options,
}

fn shape_parser() -> impl TypedValueParser<Value = Shape> {
    PossibleValuesParser::new(Shape::ALL.iter().map(|shape| shape.name()))
        .map(|name| Shape::from_name(&name).expect("it is one of the names"))
}

#[derive(Serialize)]
struct Figures {
    shape: &'static str,
    mode: &'static str,
    workers: usize,
    /// Of the chip, if the tasks ran there.
    #[serde(skip_serializing_if = "Option::is_none")]
    clusters: Option<usize>,
    level: u8,
    body_ns: u64,
    tasks: usize,
    runs: usize,
    build_ns_per_task: f64,
    run_ns_per_task: f64,
}

pub fn run(args: Args) -> Result<()> {
    let figures = measure(&args).with_context(|| format!("cannot measure {}", args.shape))?;
    if args.json {
        return outln!("{}", serde_json::to_string(&figures)?);
    }
    let Figures {
        shape,
        mode,
        workers,
        level,
        body_ns,
        tasks,
        runs,
        ..
    } = figures;
    outln!("{shape} as a {mode}: {tasks} tasks of {body_ns} ns")?;
    outln!("workers: {workers}, profile level: {level}, runs: {runs}")?;
    if let Some(clusters) = figures.clusters {
        outln!("on the simulated chip's vector cores, clusters: {clusters}")?;
    }
    let (build, run) = (figures.build_ns_per_task, figures.run_ns_per_task);
    match args.options.mode {
        Mode::Graph => outln!("build: {build:.1} ns per task\nrun: {run:.1} ns per task"),
        Mode::Stream => outln!("submit and run: {run:.1} ns per task"),
    }
}

fn measure(args: &Args) -> Result<Figures> {
    let body = Body::lasting(Duration::from_nanos(args.body_ns));
    let level = args.options.level(Level::Off);
    let options = RunOptions::new().profile(level).dependencies(args.deps);
    let runtime = args.options.runtime(false, None)?.with_options(options);
    let pattern = args.shape.pattern();
    let slots = &mut vec![Slot::default(); pattern.tasks()];
    let (core_type, clusters) = match args.options.device {
        Device::Qpu => {
            let reason = "the shapes' tasks are closures, which a QPU cannot run";
            return Err(crate::exit::Usage(reason.into()).into());
        }
        Device::Cpu => (CoreType::Cpu, None),
        Device::Chip => (CoreType::Vector, Some(args.options.clusters())),
    };
    let task = Task::new("body").on(core_type);

    let (mode, builds, runs) = match args.options.mode {
        Mode::Stream => {
            let runs = repeat(level, || {
                shapes::stream_of(task, &runtime, &pattern, slots, body)
            })?;
            ("stream", vec![Duration::ZERO], runs)
        }
        Mode::Graph => {
            let build =
                |_| timed(|| shapes::graph_of(task, &pattern, slots, body)).map(|(_, time)| time);
            let builds = (0..BUILDS).map(build).collect::<Result<_>>()?;
            let mut graph = shapes::graph_of(task, &pattern, slots, body)?;
            ("graph", builds, repeat(level, || runtime.run(&mut graph))?)
        }
    };
    shapes::check(slots, runs.len() as u64)?;

    let tasks = pattern.tasks();
    Ok(Figures {
        shape: args.shape.name(),
        mode,
        workers: runtime.workers(),
        clusters,
        level: level as u8,
        body_ns: args.body_ns,
        tasks,
        runs: runs.len(),
        build_ns_per_task: median(builds).as_nanos() as f64 / tasks as f64,
        run_ns_per_task: median(runs).as_nanos() as f64 / tasks as f64,
    })
}

fn repeat(
    level: Level,
    mut run: impl FnMut() -> Result<Run, laneway::Error>,
) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    let mut dropped = 0;
    while times.len() < RUNS && times.iter().sum::<Duration>() < PATIENCE {
        let (run, time) = timed(&mut run)?;
        times.push(time);
        if level != Level::Off {
            dropped += run.trace()?.record_counts(RecordKind::Core).dropped;
        }
    }
    if dropped > 0 {
        note!("warning: {dropped} records were dropped, so the profile's cost is understated");
    }
    Ok(times)
}

fn timed<T>(work: impl FnOnce() -> Result<T, laneway::Error>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
}

/// The lower middle, so that of two runs the cold one does not count.
fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[(times.len() - 1) / 2]
}
