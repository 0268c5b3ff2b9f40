//! Whether work is really shared. Empty tasks alone would reward a runtime that never shares it.

use std::time::Duration;

use anyhow::Result;
use benchmarks::stats::least;
use benchmarks::table::{Table, note};
use laneway_kernels::shapes::{Body, Shape};

use super::render;
use crate::contenders::Contender::{self, *};
use crate::options::Options;
use crate::sample::{Request, interleave};

pub fn graph(options: &Options) -> Result<String> {
    compare(
        options,
        [LanewayGraph, LanewayGraph, Taskflow, OneTbb, Rayon],
    )
}

pub fn stream(options: &Options) -> Result<String> {
    compare(options, [LanewayStream, LanewayStream, OpenMp, StarPu])
}

/// The contenders are laneway on one worker, laneway, and its peers.
fn compare<const N: usize>(options: &Options, contenders: [Contender; N]) -> Result<String> {
    let request = Request {
        body: Body::lasting(Duration::from_micros(1)),
        // A run lasts long enough to warm itself up.
        warm_up: 0,
        duration_ms: 60,
        ..Request::new(options)
    };
    let mut entries = contenders.map(|contender| (contender, request));
    entries[0].1.workers = 1;

    let mut headings = contenders.map(Contender::name).to_vec();
    headings[0] = "one worker";
    headings.extend(["speed-up", "vs best peer"]);
    let mut table = Table::new("shape", headings);
    for (shape, pattern) in options
        .patterns()
        .filter(|(shape, _)| *shape != Shape::Chain)
    {
        let costs = interleave(options, &pattern, entries)?.map(|costs| costs.run_ns);
        let (alone, ours) = (costs[0], costs[1]);
        // `min` passes over the peers that were left out.
        let best = costs[2..].iter().copied().fold(f64::NAN, f64::min);
        table.row(shape, costs.into_iter().chain([alone / ours, best / ours]));
    }
    let worst = |heading| least(table.column(heading));
    let notes = [
        note(
            "Speed-up over one worker, on the worst shape",
            worst("speed-up"),
        ),
        note(
            "Against the best peer, on the worst shape",
            worst("vs best peer"),
        ),
    ];
    Ok(render(&table.with_means(), &notes))
}
