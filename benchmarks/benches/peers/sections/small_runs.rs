//! A whole run of four tasks, each of which adds one to its own counter, beside `rayon::scope`.
//!
//! rayon is called from outside its pool and from inside `install`, and the faster is the peer.

use anyhow::{Result, ensure};
use benchmarks::stats::least;
use benchmarks::table::Table;
use laneway::trace::RecordKind;
use laneway::{Graph, Level, RunOptions};

use crate::options::Options;
use crate::probe::{Case, Probe, Timing, time};

pub const PROBE: Probe = Probe {
    name: "small-runs",
    sample,
};

const TASKS: usize = 4;
const GRAPH: &str = "graph, run again";
const STREAM: &str = "stream with data";
const PROFILED: &str = "stream with data, level 1";
const RUNNERS: [&str; 3] = ["laneway", "rayon outside", "rayon inside"];

pub fn cost(options: &Options) -> Result<String> {
    let mut table = Table::new("run", RUNNERS.into_iter().chain(["vs rayon"]));
    for work in [GRAPH, STREAM, PROFILED] {
        let cases = RUNNERS.map(|runner| Case::new(options, work, runner));
        let [ours, outside, inside] = PROBE.interleave(options, cases)?;
        table.row(
            work,
            [ours, outside, inside, least([outside, inside]) / ours],
        );
    }
    Ok(table.to_string())
}

fn sample(case: &Case<'_>) -> Result<f64> {
    let mut counts = [0; TASKS];
    let Timing { ns, runs } = match (case.runner, case.work) {
        ("laneway", GRAPH) => graph(case, &mut counts)?,
        ("laneway", STREAM) => stream(case, &mut counts, Level::Off)?,
        ("laneway", PROFILED) => stream(case, &mut counts, Level::Kernels)?,
        ("rayon outside", _) => {
            let pool = case.pool()?;
            time(|| pool.scope(|scope| spawn_all(scope, &mut counts)))?
        }
        ("rayon inside", _) => {
            let run = || rayon::scope(|scope| spawn_all(scope, &mut counts));
            case.pool()?.install(|| time(run))?
        }
        _ => return Err(case.unknown()),
    };
    ensure!(counts == [runs; TASKS], "{runs} runs counted {counts:?}");
    Ok(ns)
}

fn spawn_all<'a>(scope: &rayon::Scope<'a>, counts: &'a mut [u64; TASKS]) -> Result<()> {
    for count in counts {
        scope.spawn(move |_| *count += 1);
    }
    Ok(())
}

fn graph(case: &Case<'_>, counts: &mut [u64; TASKS]) -> Result<Timing> {
    let (runtime, mut builder) = (case.runtime()?, Graph::builder());
    for count in counts {
        builder.task("count", (), move |()| *count += 1)?;
    }
    let mut graph = builder.build()?;
    time(|| Ok(runtime.run(&mut graph).map(drop)?))
}

fn stream(case: &Case<'_>, counts: &mut [u64; TASKS], level: Level) -> Result<Timing> {
    let runtime = case
        .runtime()?
        .with_options(RunOptions::new().profile(level));
    let mut run = || {
        runtime.stream(|s| {
            let counts = s.lend(&mut *counts);
            for i in 0..TASKS {
                s.task("count", counts.slice(i..=i).update(), |mut count| {
                    count[0] += 1
                })?;
            }
            Ok(())
        })
    };
    let Timing { ns, runs } = time(|| Ok(run().map(drop)?))?;
    // A profile that left records out would look cheap.
    let records = run()?.trace()?.record_counts(RecordKind::Core).collected;
    ensure!(
        level == Level::Off || records == TASKS as u64,
        "the trace has {records} records"
    );
    Ok(Timing { ns, runs: runs + 1 })
}
