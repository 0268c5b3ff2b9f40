//! Whether many workers all get work. The kernels sleep for a millisecond, so few cores suffice.
//!
//! The figure is the time inside kernels over the run's time on all workers. Plain threads that
//! sleep in a loop show how much the machine allows.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use benchmarks::table::Table;
use laneway::{Error, Graph, RunOptions, Runtime, Submit};

use crate::options::Options;
use crate::probe::{Case, Probe};

pub const PROBE: Probe = Probe {
    name: "fed",
    sample,
};

const WORKERS: usize = 64;
const NAP: Duration = Duration::from_millis(1);
const SMALL_WINDOW: usize = 2048;
const CHAINS: usize = 4 * WORKERS;

const THREADS: &str = "plain threads";
const SCOPE: &str = "rayon::scope";
const STREAM: &str = "stream, default window";
const SLIDING: &str = "stream, window of 2,048";
const CHAINED: &str = "stream of 256 chains, window of 2,048";
const GRAPH: &str = "graph";
const LOOP: &str = "loop";
const CASES: [(&str, &str); 7] = [
    (THREADS, "threads"),
    (SCOPE, "rayon"),
    (STREAM, "laneway"),
    (SLIDING, "laneway"),
    (CHAINED, "laneway"),
    (GRAPH, "laneway"),
    (LOOP, "laneway"),
];

pub fn share(options: &Options) -> Result<String> {
    let cases = CASES.map(|(work, runner)| Case {
        workers: WORKERS,
        ..Case::new(options, work, runner)
    });
    let mut table = Table::new("work", ["fed"]);
    for (case, percent) in cases.iter().zip(PROBE.interleave(options, cases)?) {
        table.row(case.work, [percent]);
    }
    Ok(table.to_string())
}

#[derive(Default)]
struct Naps {
    count: AtomicU64,
    ns: AtomicU64,
}

impl Naps {
    fn take(&self) {
        let start = Instant::now();
        thread::sleep(NAP);
        self.ns
            .fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        self.count.fetch_add(1, Relaxed);
    }

    fn submit<'env>(&'env self, to: &mut impl Submit<'env>, tasks: usize) -> Result<(), Error> {
        (0..tasks).try_for_each(|_| to.task("nap", (), |()| self.take()).map(drop))
    }
}

fn sample(case: &Case<'_>) -> Result<f64> {
    // Each stream is several windows long.
    let each = case.scaled(if case.work == STREAM { 3000 } else { 300 });
    let (naps, tasks) = (&Naps::default(), each * case.workers);
    let small_window = || {
        Ok::<_, anyhow::Error>(
            case.runtime()?
                .with_options(RunOptions::new().ring_size(SMALL_WINDOW)),
        )
    };
    let elapsed = match case.work {
        THREADS => {
            let start = Instant::now();
            thread::scope(|scope| {
                for _ in 0..case.workers {
                    scope.spawn(|| (0..each).for_each(|_| naps.take()));
                }
            });
            start.elapsed()
        }
        SCOPE => {
            let (pool, start) = (case.pool()?, Instant::now());
            pool.scope(|scope| (0..tasks).for_each(|_| scope.spawn(|_| naps.take())));
            start.elapsed()
        }
        STREAM => time(&case.runtime()?, |runtime| {
            runtime.stream(|s| naps.submit(s, tasks))
        })?,
        SLIDING => time(&small_window()?, |runtime| {
            runtime.stream(|s| naps.submit(s, tasks))
        })?,
        CHAINED => time(&small_window()?, |runtime| {
            runtime.stream(|s| {
                let chains = [(); CHAINS].map(|()| s.own_value(0_u8));
                (0..tasks).try_for_each(|task| {
                    s.task("nap", chains[task % CHAINS].update(), |_| naps.take())
                        .map(drop)
                })
            })
        })?,
        GRAPH => {
            let mut builder = Graph::builder();
            naps.submit(&mut builder, tasks)?;
            let mut graph = builder.build()?;
            time(&case.runtime()?, |runtime| runtime.run(&mut graph))?
        }
        LOOP => time(&case.runtime()?, |runtime| {
            runtime.stream(|s| {
                s.for_each("naps", 0..tasks, (), |part, ()| {
                    part.for_each(|_| naps.take())
                })
            })
        })?,
        _ => return Err(case.unknown()),
    };
    let ran = naps.count.load(Relaxed);
    ensure!(ran == tasks as u64, "{ran} of {tasks} kernels ran");
    Ok(100.0 * naps.ns.load(Relaxed) as f64 / (elapsed.as_nanos() as f64 * case.workers as f64))
}

fn time<T>(runtime: &Runtime, run: impl FnOnce(&Runtime) -> Result<T, Error>) -> Result<Duration> {
    let start = Instant::now();
    run(runtime)?;
    Ok(start.elapsed())
}
