//! Whether a stream's memory stays flat however long it runs.

use std::env;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use benchmarks::table::{Table, note};
use laneway::Runtime;

use super::render;
use crate::memory::Baseline;
use crate::options::Options;
use crate::sample::ask;

/// With this flag, a task count and a worker count, the benchmark's own binary runs one stream.
pub const LONG_STREAM_FLAG: &str = "--long-stream";

pub fn peak_memory(options: &Options) -> Result<String> {
    let mut table = Table::new("tasks", ["peak, KiB", "ns per task"]);
    for tasks in [1_000_000, 100_000_000].map(|tasks| options.scaled(tasks)) {
        let mut command = Command::new(env::current_exe()?);
        command.args([
            LONG_STREAM_FLAG,
            &tasks.to_string(),
            &options.workers.to_string(),
        ]);
        let reply = ask(command, &[])?;
        table.row(
            tasks,
            [reply.median("peak_bytes") / 1024.0, reply.median("run_ns")],
        );
    }
    let peaks = table.column("peak, KiB");
    // The kernel counts resident pages in batches.
    let what = "Growth in KiB, to within about 256";
    Ok(render(&table, &[note(what, peaks[1] - peaks[0])]))
}

/// Each task adds to the next element of a ring, and reads an earlier one. It also reads a
/// constant that nothing ever writes, whose readers the runtime must forget by itself.
pub fn serve_long_stream(tasks: &str, workers: &str) -> Result<()> {
    const RING: usize = 1 << 14;
    let tasks: usize = tasks.parse()?;
    let runtime = Runtime::builder().workers(workers.parse()?).build()?;
    let (mut counts, mut one) = (vec![1_u64; RING], vec![1_u64]);

    let baseline = Baseline::now()?;
    let start = Instant::now();
    runtime.stream(|s| {
        let (counts, one) = (s.lend(&mut counts), s.lend(&mut one));
        let count = |task: usize| counts.slice(task % RING..task % RING + 1);
        for task in 0..tasks {
            let args = (
                count(task).update(),
                count(task + RING - 64).read(),
                one.read(),
            );
            s.task("count", args, |(mut own, earlier, one)| {
                own[0] += one[0].min(earlier[0])
            })?;
        }
        Ok(())
    })?;
    println!(
        "run_ns {}",
        start.elapsed().as_nanos() as f64 / tasks as f64
    );
    println!("peak_bytes {}", baseline.peak_bytes()?);
    let ran = counts.iter().sum::<u64>() - RING as u64;
    ensure!(ran == tasks as u64, "{ran} of {tasks} tasks ran");
    Ok(())
}
