//! What it costs to feed a device: in time on the simulated chip, and in instructions against a
//! device that completes at once.
//!
//! `cargo bench -p benchmarks --bench devices -- [time] [instructions]`. The second needs valgrind.

mod scripted;

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use benchmarks::machine::round_trip_ns;
use benchmarks::stats::median;
use benchmarks::table::{Table, note};
use laneway::chip::Chip;
use laneway::device::Device;
use laneway::{CoreType, Graph, Level, RunOptions, Runtime, Task};

const SHAPES: [&str; 2] = ["chain", "independent"];
const LEVELS: [&str; 3] = ["level 0", "level 1", "level 2"];
const TIMED_TASKS: usize = 200_000;
const COUNTED_TASKS: usize = 20_000;
const ROUNDS: usize = 9;
/// Makes this program the child whose instructions are counted.
const CHILD_FLAG: &str = "--scripted";

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--bench")
        .collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    match args[..] {
        [CHILD_FLAG, shape, level, runs] => run_scripted(shape, level.parse()?, runs.parse()?),
        [] => time().and_then(|()| instructions()),
        ["time"] => time(),
        ["instructions"] => instructions(),
        _ => bail!("usage: devices [time | instructions]"),
    }
}

/// Empty tasks, all for one matrix core.
fn graph(shape: &str, tasks: usize) -> Result<Graph<'static>> {
    let (mut builder, mut last) = (Graph::builder(), None);
    for _ in 0..tasks {
        let task = Task::new("empty")
            .on(CoreType::Matrix)
            .after(last.as_slice());
        last = Some(builder.task(task, (), |()| {})?).filter(|_| shape == "chain");
    }
    Ok(builder.build()?)
}

/// The caller is the control thread, and the only worker.
fn runtime(device: impl Device) -> Result<Runtime> {
    Ok(Runtime::builder()
        .workers(1)
        .device(device)
        .control_threads(0)
        .build()?)
}

fn at_level(runtime: &Runtime, level: u8) -> Result<Runtime> {
    Ok(runtime.with_options(RunOptions::new().profile(Level::try_from(level)?)))
}

fn time() -> Result<()> {
    let chip = runtime(Chip::new(1))?;
    let (mut table, mut notes) = (
        Table::new("shape", ["round trip"].iter().chain(&LEVELS)),
        Vec::new(),
    );
    for shape in SHAPES {
        let mut graph = graph(shape, TIMED_TASKS)?;
        chip.run(&mut graph)?;
        // The round trip drifts, so each round measures its own.
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let mut round = vec![round_trip_ns()];
            for level in 0..LEVELS.len() as u8 {
                let (runtime, start) = (at_level(&chip, level)?, Instant::now());
                ensure!(runtime.run(&mut graph)?.task_count() == TIMED_TASKS as u64);
                round.push(start.elapsed().as_nanos() as f64 / TIMED_TASKS as f64);
            }
            rounds.push(round);
        }
        let column = |column: usize| median(rounds.iter().map(|round| round[column]));
        table.row(shape, (0..=LEVELS.len()).map(column));
        let trips = median(rounds.iter().map(|round| round[1] / round[0]));
        notes.push(note(&format!("Round trips per task, {shape}"), trips));
    }
    println!(
        "### Empty tasks on one core of the chip, in ns per task\n\n{table}\n{}\n",
        notes.join("\n")
    );
    Ok(())
}

fn instructions() -> Result<()> {
    let (mut table, mut notes) = (Table::new("shape", LEVELS), Vec::new());
    for shape in SHAPES {
        // The difference of two processes leaves out building the graph, and the first run.
        let per_task =
            |level| Ok((count(shape, level, 2)? - count(shape, level, 1)?) / COUNTED_TASKS as f64);
        let counts = (0..LEVELS.len())
            .map(per_task)
            .collect::<Result<Vec<_>>>()?;
        let added = 100.0 * (counts[1] / counts[0] - 1.0);
        notes.push(note(&format!("Percent that level 1 adds, {shape}"), added));
        table.row(shape, counts);
    }
    println!(
        "### The control loop against a scripted device, in instructions per task\n\n{table}\n{}",
        notes.join("\n")
    );
    Ok(())
}

/// The instructions of a child, apart from those that stand for the device's core.
fn count(shape: &str, level: usize, runs: usize) -> Result<f64> {
    let output = Command::new("valgrind")
        .args(["--tool=callgrind", "--callgrind-out-file=/dev/null"])
        .args(["--toggle-collect=*play_the_core*", "--collect-atstart=yes"])
        .arg(std::env::current_exe()?)
        .args([CHILD_FLAG, shape, &level.to_string(), &runs.to_string()])
        .output()
        .context("cannot run valgrind")?;
    let log = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "the child failed:\n{log}");
    let collected = log.lines().find_map(|line| line.split_once("Collected : "));
    Ok(collected
        .context("callgrind gave no count")?
        .1
        .trim()
        .parse()?)
}

fn run_scripted(shape: &str, level: u8, runs: usize) -> Result<()> {
    let runtime = at_level(&runtime(scripted::Scripted)?, level)?;
    let mut graph = graph(shape, COUNTED_TASKS)?;
    for _ in 0..runs {
        ensure!(runtime.run(&mut graph)?.task_count() == COUNTED_TASKS as u64);
    }
    Ok(())
}
