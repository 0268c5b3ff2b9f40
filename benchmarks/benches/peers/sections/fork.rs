//! What a fork costs in a naive Fibonacci recursion, beside `rayon::join`.
//!
//! Every call that recurses forks, with no cut-off. rayon is called from outside its pool and from
//! inside `install`, and the faster is the peer.

use std::hint::black_box;

use anyhow::{Result, ensure};
use benchmarks::stats::least;
use benchmarks::table::Table;
use laneway::Runtime;

use crate::options::Options;
use crate::probe::{Case, Probe, time};

pub const PROBE: Probe = Probe {
    name: "fork",
    sample,
};

const RUNNERS: [&str; 4] = ["serial", "laneway", "rayon outside", "rayon inside"];

pub fn cost(options: &Options) -> Result<String> {
    let mut table = Table::new("recursion", RUNNERS.into_iter().chain(["vs rayon"]));
    for n in ["10", "20", "28"] {
        let costs =
            PROBE.interleave(options, RUNNERS.map(|runner| Case::new(options, n, runner)))?;
        let [_, ours, outside, inside] = costs;
        table.row(
            format!("fib({n})"),
            costs.into_iter().chain([least([outside, inside]) / ours]),
        );
    }
    Ok(table.to_string())
}

fn sample(case: &Case<'_>) -> Result<f64> {
    let n: u32 = case.work.parse()?;
    let (expected, next) = (0..n).fold((0, 1), |(a, b): (u64, u64), _| (b, a + b));
    let check = |result: u64| {
        ensure!(result == expected, "fib({n}) is not {result}");
        Ok(())
    };
    let rayon = || check(on_rayon(black_box(n)));
    let timing = match case.runner {
        "serial" => time(|| check(serially(black_box(n)))),
        "laneway" => {
            let runtime = case.runtime()?;
            time(|| check(on_laneway(&runtime, black_box(n))))
        }
        "rayon outside" => {
            let pool = case.pool()?;
            time(|| pool.install(rayon))
        }
        "rayon inside" => case.pool()?.install(|| time(rayon)),
        _ => Err(case.unknown()),
    };
    // The recursion has fib(n + 1) leaves.
    Ok(timing?.ns / (next - 1) as f64)
}

fn serially(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    serially(n - 1) + serially(n - 2)
}

fn on_laneway(runtime: &Runtime, n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = runtime.join(|| on_laneway(runtime, n - 1), || on_laneway(runtime, n - 2));
    a + b
}

fn on_rayon(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = rayon::join(|| on_rayon(n - 1), || on_rayon(n - 2));
    a + b
}
