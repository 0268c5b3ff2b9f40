//! Cholesky of a 4096 x 4096 `f64` matrix: laneway's tiles, profiled, against faer's parallel one.
//!
//! `cargo bench -p benchmarks --features faer --bench cholesky`
//!
//! Each library factors the same matrix in place, in its own default layout and on the same number
//! of threads. The contestants take turns, and every factor is compared with the first.

use std::time::{Duration, Instant};

use benchmarks::stats::{least, median};
use benchmarks::table::{Table, note};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{
    LltParams, cholesky_in_place, cholesky_in_place_scratch,
};
use faer::{Auto, Mat, Par};
use laneway::ndarray::Array2;
use laneway::{Graph, Level, RunOptions, Runtime};
use laneway_kernels::workloads;

const N: usize = 4096;
const THREADS: usize = 2;
const ROUNDS: usize = 7;
const TILE: usize = 384;

#[derive(Clone, Copy)]
enum Contestant {
    Stream,
    Graph,
    /// With this block size. 128 is the default, and larger ones are often faster.
    Faer(usize),
}

const CONTESTANTS: [Contestant; 6] = [
    Contestant::Stream,
    Contestant::Graph,
    Contestant::Faer(128),
    Contestant::Faer(256),
    Contestant::Faer(384),
    Contestant::Faer(512),
];

/// Symmetric, with a diagonal that outweighs the rest of each row.
fn entry(i: usize, j: usize) -> f64 {
    if i == j {
        N as f64
    } else {
        ((i * j + i + j) % 101) as f64 / 101.0 - 0.5
    }
}

struct Arena {
    runtime: Runtime,
    ours: Array2<f64>,
    theirs: Mat<f64>,
}

impl Arena {
    /// Returns the time taken and the factor's last row, which depends on all the others.
    fn factor(&mut self, contestant: Contestant) -> Result<(Duration, Vec<f64>), laneway::Error> {
        if let Contestant::Faer(block) = contestant {
            return Ok(self.factor_with_faer(block));
        }
        self.ours
            .indexed_iter_mut()
            .for_each(|((i, j), x)| *x = entry(i, j));
        let start = Instant::now();
        let run = if let Contestant::Stream = contestant {
            self.runtime.stream(|s| {
                let a = s.lend(&mut self.ours);
                workloads::cholesky(s, a, TILE, workloads::Target::Cpu)
            })?
        } else {
            let mut builder = Graph::builder();
            let a = builder.lend(&mut self.ours);
            workloads::cholesky(&mut builder, a, TILE, workloads::Target::Cpu)?;
            self.runtime.run(&mut builder.build()?)?
        };
        let time = start.elapsed();
        let records = run.trace()?.record_counts(laneway::trace::RecordKind::Core);
        assert_eq!(
            records.collected,
            run.task_count(),
            "the profile must be whole"
        );
        Ok((time, self.ours.row(N - 1).to_vec()))
    }

    fn factor_with_faer(&mut self, block: usize) -> (Duration, Vec<f64>) {
        for j in 0..N {
            let column = self.theirs.col_as_slice_mut(j).iter_mut();
            column.enumerate().for_each(|(i, x)| *x = entry(i, j));
        }
        let mut params = <LltParams as Auto<f64>>::auto();
        params.block_size = block;
        let par = Par::rayon(THREADS);
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(N, par, params.into()));
        let stack = MemStack::new(&mut scratch);
        let start = Instant::now();
        cholesky_in_place(
            self.theirs.as_mut(),
            Default::default(),
            par,
            stack,
            params.into(),
        )
        .expect("the matrix is positive definite");
        (
            start.elapsed(),
            self.theirs.row(N - 1).iter().copied().collect(),
        )
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(THREADS)
        .build_global()?;
    let options = RunOptions::new().profile(Level::Kernels);
    let mut arena = Arena {
        runtime: Runtime::builder()
            .workers(THREADS)
            .build()?
            .with_options(options),
        ours: Array2::zeros((N, N)),
        theirs: Mat::zeros(N, N),
    };
    let (_, reference) = arena.factor(Contestant::Faer(128))?;
    arena.factor(Contestant::Stream)?;

    let mut samples = CONTESTANTS.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (contestant, samples) in CONTESTANTS.into_iter().zip(&mut samples) {
            let (time, row) = arena.factor(contestant)?;
            assert!(
                row.iter()
                    .zip(&reference)
                    .all(|(a, b)| (a - b).abs() < 1e-10),
                "the factors differ"
            );
            samples.push(time.as_secs_f64() * 1e3);
        }
    }

    let medians = samples
        .each_ref()
        .map(|samples| median(samples.iter().copied()));
    let mut table = Table::new("contestant", ["median ms", "least ms", "GFLOP/s"]);
    for ((contestant, samples), median) in CONTESTANTS.into_iter().zip(samples).zip(medians) {
        let name = match contestant {
            Contestant::Stream => "laneway, stream".into(),
            Contestant::Graph => "laneway, graph (built and run)".into(),
            Contestant::Faer(block) => format!("faer, blocks of {block}"),
        };
        table.row(
            name,
            [median, least(samples), (N as f64).powi(3) / 3e6 / median],
        );
    }
    println!("Cholesky, {N} x {N} f64, {THREADS} threads, {ROUNDS} rounds\n\n{table}");
    let [stream, graph, faer @ ..] = medians;
    for (mode, time) in [("stream", stream), ("graph", graph)] {
        let what = format!("faer's best time over laneway's, {mode} mode");
        println!("{}", note(&what, least(faer) / time));
    }
    Ok(())
}
