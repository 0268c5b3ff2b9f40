//! Deriving edges when regions follow no grid.

use std::time::Instant;

use anyhow::Result;
use benchmarks::stats::median;
use benchmarks::table::Table;
use laneway_trace::format::{Chunk, DependencyLog, TraceBuilder};
use laneway_trace::{AccessMode, Trace};

use crate::Options;

const SIZES: [usize; 3] = [1_000, 10_000, 100_000];

pub fn run(options: &Options) -> Result<()> {
    let mut table = Table::new("ns per region", SIZES);
    for rank in 1..=3 {
        let figures = SIZES.map(|regions| {
            let regions = (regions as f64 * options.scale).ceil();
            let trace = scattered(regions, rank);
            median((0..options.rounds).map(|_| {
                let start = Instant::now();
                assert!(!trace.analyze().edges().is_empty());
                start.elapsed().as_secs_f64() * 1e9 / regions
            }))
        });
        table.row(format!("{rank} axes"), figures);
    }
    println!("## Edges from unaligned regions of one tensor\n\n{table}");
    Ok(())
}

/// One task fills a tensor, and the others read or update random boxes that cover it about once.
fn scattered(regions: f64, rank: usize) -> Trace {
    const MEAN_SIDE: usize = 1000;
    let len = regions.powf(1.0 / rank as f64) as usize * MEAN_SIDE;
    let mut rng = fastrand::Rng::with_seed(0);
    let mut log = DependencyLog::new();
    log.task(0, [0, -1, -1], None);
    log.access(0, AccessMode::Write, []);
    for token in 1..=regions as u64 {
        log.task(token, [0, -1, -1], None);
        let mode = if rng.bool() {
            AccessMode::Read
        } else {
            AccessMode::Update
        };
        let axis = |_| {
            let start = rng.usize(..len);
            (start, start + rng.usize(1..2 * MEAN_SIDE))
        };
        log.access(0, mode, (0..rank).map(axis));
    }
    let mut builder = TraceBuilder::new();
    builder.push(&Chunk::Dependencies(&log.take(Vec::new())));
    builder.finish()
}
