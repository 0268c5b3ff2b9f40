//! The machine's own costs, and what an idle runtime takes from it.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use benchmarks::machine::{record_ns, round_trip_ns};
use benchmarks::stats::median;
use benchmarks::table::{Table, note};
use laneway::{Level, RunOptions, Runtime};
use laneway_kernels::shapes::{self, Body, Shape, Slot};

use crate::options::Options;

pub fn costs(options: &Options) -> Result<String> {
    let sample = |measure: fn() -> f64| [median((0..options.rounds).map(|_| measure()))];
    let mut table = Table::new("operation", ["ns"]);
    table.row("cache-line round trip", sample(round_trip_ns));
    table.row("two counter reads and a 32-byte store", sample(record_ns));
    Ok(table.to_string())
}

/// Counts from the moment a profiled run returns, so the workers' last spin is included.
pub fn idle(options: &Options) -> Result<String> {
    let builder = Runtime::builder().workers(options.workers as usize);
    let runtime = builder
        .build()?
        .with_options(RunOptions::new().profile(Level::Kernels));
    let pattern = Shape::Stencil.scaled(0.01);
    let mut slots = vec![Slot::default(); pattern.tasks()];
    let mut shares = Vec::new();
    for _ in 0..options.rounds {
        shapes::stream(&runtime, &pattern, &mut slots, Body::from_steps(1000))?;
        let (start, used) = (Instant::now(), cpu_time());
        thread::sleep(Duration::from_millis(250));
        shares.push(100.0 * (cpu_time() - used).div_duration_f64(start.elapsed()));
    }
    Ok(note("Percent of one core", median(shares)))
}

/// The CPU time of all this process's threads.
fn cpu_time() -> Duration {
    let mut time = std::mem::MaybeUninit::uninit();
    // SAFETY: the pointer is valid for a write, and a call that succeeds has filled it in.
    let time = unsafe {
        let status = libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, time.as_mut_ptr());
        assert_eq!(status, 0, "there is no clock of CPU time");
        time.assume_init()
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
