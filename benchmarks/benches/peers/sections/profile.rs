//! What profiling adds to a run of empty tasks, collection included and with nothing dropped.

use anyhow::Result;
use benchmarks::machine::record_ns;
use benchmarks::stats::{geometric_mean, median};
use benchmarks::table::{Table, figure, note};
use laneway_kernels::shapes::Shape;

use super::render;
use crate::contenders::Contender::{self, LanewayGraph, LanewayStream, Taskflow};
use crate::options::Options;
use crate::sample::{Request, interleave};

pub fn graph(options: &Options) -> Result<String> {
    let at = |contender, level| entry(options, contender, level, false);
    let headings = [
        "level 0",
        "+ level 1",
        "+ level 2",
        "+ level 4, deps",
        "taskflow",
        "+ its profiler",
    ];
    let mut table = Table::new("shape", headings);
    let (mut floors, mut on_chain) = (Vec::new(), f64::NAN);
    for (shape, pattern) in options.patterns() {
        let entries = [
            at(LanewayGraph, 0),
            at(LanewayGraph, 1),
            at(LanewayGraph, 2),
            entry(options, LanewayGraph, 4, true),
            at(Taskflow, 0),
            at(Taskflow, 1),
        ];
        let [off, one, two, four, theirs, profiled] =
            interleave(options, &pattern, entries)?.map(|c| c.run_ns);
        table.row(
            shape,
            [
                off,
                one - off,
                two - off,
                four - off,
                theirs,
                profiled - theirs,
            ],
        );
        floors.push(record_ns());
        if shape == Shape::Chain {
            on_chain = one - off;
        }
    }
    let floor = median(floors);
    let mut notes = compare_levels(&table, floor);
    notes.insert(1, note("The same, on the chain", on_chain / floor));
    let mean = |heading| geometric_mean(table.column(heading));
    notes.push(note(
        "Level 4 with dependency capture over Taskflow's profiler",
        mean("+ level 4, deps") / mean("+ its profiler"),
    ));
    Ok(render(&table.with_means(), &notes))
}

pub fn stream(options: &Options) -> Result<String> {
    let headings = ["level 0", "+ level 1", "+ level 2", "+ level 1, deps"];
    let mut table = Table::new("shape", headings);
    let mut floors = Vec::new();
    for (shape, pattern) in options.patterns() {
        let entries = [(0, false), (1, false), (2, false), (1, true)]
            .map(|(level, dependencies)| entry(options, LanewayStream, level, dependencies));
        let [off, one, two, captured] = interleave(options, &pattern, entries)?.map(|c| c.run_ns);
        table.row(shape, [off, one - off, two - off, captured - off]);
        floors.push(record_ns());
    }
    let notes = compare_levels(&table, median(floors));
    Ok(render(&table.with_means(), &notes))
}

fn entry(
    options: &Options,
    contender: Contender,
    level: u32,
    dependencies: bool,
) -> (Contender, Request) {
    let request = Request {
        level,
        dependencies,
        ..Request::new(options)
    };
    (contender, request)
}

fn compare_levels(table: &Table, floor: f64) -> Vec<String> {
    let [one, two] = ["+ level 1", "+ level 2"].map(|h| geometric_mean(table.column(h)));
    let what = format!(
        "Level 1 over two counter reads and a 32-byte store ({} ns)",
        figure(floor)
    );
    vec![
        note(&what, one / floor),
        note("Level 2 over level 1", two / one),
    ]
}
