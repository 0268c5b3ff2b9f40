//! What each option adds to a stream of one task. A trace file and a flight recorder imply level 1.

use std::path::Path;
use std::time::Duration;
use std::{fs, process};

use anyhow::{Result, ensure};
use benchmarks::table::Table;
use laneway::chip::Chip;
use laneway::trace::{RecordKind, Trace};
use laneway::{FlightRecorder, Level, RunOptions, Runtime};

use crate::options::Options;
use crate::probe::{Case, Probe, time};

pub const PROBE: Probe = Probe {
    name: "small-options",
    sample,
};

const OPTIONS: [&str; 6] = [
    "plain",
    "level 1",
    "watchdog",
    "flight recorder",
    "trace file",
    "unused device",
];

pub fn cost(options: &Options) -> Result<String> {
    let costs = PROBE.interleave(
        options,
        OPTIONS.map(|work| Case::new(options, work, "laneway")),
    )?;
    let mut table = Table::new("option", ["ns", "over plain"]);
    for (option, ns) in OPTIONS.into_iter().zip(costs) {
        table.row(option, [ns, ns / costs[0]]);
    }
    Ok(table.to_string())
}

fn sample(case: &Case<'_>) -> Result<f64> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("options-{}", process::id()));
    fs::create_dir_all(&folder)?;
    let ns = time_with_option(case, &folder.join("run.lane"));
    fs::remove_dir_all(folder)?;
    ns
}

fn time_with_option(case: &Case<'_>, path: &Path) -> Result<f64> {
    let (mut builder, mut options) = (Runtime::builder().workers(case.workers), RunOptions::new());
    let recorder = (case.work == "flight recorder").then(|| FlightRecorder::new(path, 1 << 20));
    match (case.work, &recorder) {
        (_, Some(recorder)) => options = options.flight_recorder(recorder.clone()),
        ("plain", _) => {}
        ("level 1", _) => options = options.profile(Level::Kernels),
        ("watchdog", _) => options = options.watchdog(Duration::from_secs(10), |_| {}),
        ("trace file", _) => options = options.trace_file(path),
        ("unused device", _) => builder = builder.device(Chip::new(1)),
        _ => return Err(case.unknown()),
    }
    let (runtime, mut count) = (builder.build()?.with_options(options), 0);
    let timing = time(|| {
        Ok(runtime
            .stream(|s| s.task("count", (), |()| count += 1))
            .map(drop)?)
    })?;
    ensure!(count == timing.runs, "{count} of {} tasks ran", timing.runs);

    // An option that recorded nothing would look cheap.
    recorder.as_ref().map(FlightRecorder::save).transpose()?;
    drop(runtime);
    if recorder.is_some() || case.work == "trace file" {
        let records = Trace::open(path)?.record_counts(RecordKind::Core);
        ensure!(records.collected > 0, "the file has {records:?}");
    }
    Ok(timing.ns)
}
