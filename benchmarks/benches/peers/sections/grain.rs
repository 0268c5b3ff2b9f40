//! How short tasks may be when every step needs both threads to meet.

use std::time::Duration;

use anyhow::Result;
use benchmarks::stats::length_for_efficiency;
use benchmarks::table::{Table, figure, note};
use laneway_kernels::shapes::{Body, Pattern};

use super::render;
use crate::contenders::Contender::{LanewayGraph, Rayon, Serial};
use crate::options::Options;
use crate::sample::{Request, interleave};

const LENGTHS_NS: [u64; 9] = [125, 250, 500, 750, 1000, 2000, 4000, 8000, 16_000];
/// The work in one run.
const WORK_NS: u64 = 10_000_000;

pub fn efficiency(options: &Options) -> Result<String> {
    let mut table = Table::new("body, ns", ["serial, ns", "laneway", "rayon"]);
    for ns in LENGTHS_NS {
        let request = Request {
            workers: 2,
            body: Body::lasting(Duration::from_nanos(ns)),
            ..Request::new(options)
        };
        let pattern = Pattern::stencil(2, options.scaled((WORK_NS / ns / 2) as usize) as u32);
        let entries = [Serial, LanewayGraph, Rayon].map(|contender| (contender, request));
        let [serial, ours, rayon] = interleave(options, &pattern, entries)?.map(|c| c.run_ns);
        let percent = |per_task: f64| 100.0 * serial / (2.0 * per_task);
        table.row(ns, [serial, percent(ours), percent(rayon)]);
    }
    let [ours, rayon] = ["laneway", "rayon"].map(|heading| {
        let lengths = table.column("serial, ns").into_iter();
        length_for_efficiency(
            &lengths.zip(table.column(heading)).collect::<Vec<_>>(),
            80.0,
        )
    });
    let notes = [
        format!(
            "- Task length for 80%, in ns: laneway {}, rayon {}",
            figure(ours),
            figure(rayon)
        ),
        note("rayon's length over laneway's", rayon / ours),
    ];
    Ok(render(&table, &notes))
}
