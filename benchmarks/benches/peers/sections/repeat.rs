//! What one iteration of a repeating graph costs.

use anyhow::Result;
use benchmarks::stats::{geometric_mean, least};
use benchmarks::table::{Table, note};
use laneway_kernels::shapes::Pattern;

use super::render;
use crate::contenders::Contender::{LanewayGraph, Taskflow};
use crate::options::Options;
use crate::sample::{Request, interleave};

/// The tasks in one run, whatever the loop's body.
const TASKS: usize = 100_000;

pub fn iteration(options: &Options) -> Result<String> {
    let headings = ["level 0", "level 1", "taskflow", "vs level 0", "vs level 1"];
    let mut table = Table::new("body", headings);
    for (name, pattern) in bodies() {
        let passes = options.scaled(TASKS / pattern.tasks()) as u32;
        let request = |level| Request {
            level,
            passes,
            ..Request::new(options)
        };
        let entries = [(LanewayGraph, 0), (LanewayGraph, 1), (Taskflow, 0)]
            .map(|(contender, level)| (contender, request(level)));
        let [plain, profiled, theirs] = interleave(options, &pattern, entries)?
            .map(|costs| costs.run_ns * pattern.tasks() as f64 / f64::from(passes));
        let ratios = [theirs / plain, theirs / profiled];
        table.row(name, [plain, profiled, theirs].into_iter().chain(ratios));
    }
    let ratios = || table.column("vs level 1");
    let notes = [
        note("At level 1, against Taskflow", geometric_mean(ratios())),
        note("The same, on the worst body", least(ratios())),
    ];
    Ok(render(&table.with_means(), &notes))
}

fn bodies() -> [(&'static str, Pattern); 5] {
    let mut fork_join = Pattern::default();
    let fork = fork_join.push([]);
    let branches = [(); 3].map(|()| fork_join.push([fork]));
    fork_join.push(branches);

    let mut wavefront = Pattern::default();
    for task in 0..16_u32 {
        let left = (task % 4 > 0).then(|| task - 1);
        wavefront.push(task.checked_sub(4).into_iter().chain(left));
    }
    [
        ("one task", Pattern::stencil(1, 1)),
        ("chain of 4", Pattern::stencil(1, 4)),
        ("4 independent", Pattern::stencil(4, 1)),
        ("fork, 3, join", fork_join),
        ("4 x 4 wavefront", wavefront),
    ]
}
