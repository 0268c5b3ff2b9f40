//! One section for each target. A section returns Markdown: a table, then figures beside targets.

mod for_each;
mod grain;
mod long_stream;
mod machine;
mod overhead;
mod profile;
mod regions;
mod repeat;
mod scaling;

use anyhow::Result;
use benchmarks::table::Table;

pub use long_stream::{LONG_STREAM_FLAG, serve_long_stream};

use crate::options::Options;

pub struct Section {
    pub name: &'static str,
    pub title: &'static str,
    pub measure: fn(&Options) -> Result<String>,
}

pub const SECTIONS: &[Section] = &[
    Section {
        name: "machine",
        title: "what the hardware charges, in ns",
        measure: machine::costs,
    },
    Section {
        name: "scaling-graph",
        title: "a graph of 1-microsecond tasks, in ns per task",
        measure: scaling::graph,
    },
    Section {
        name: "scaling-stream",
        title: "a stream of 1-microsecond tasks, in ns per task",
        measure: scaling::stream,
    },
    Section {
        name: "rerun",
        title: "running a graph of empty tasks again, in ns per task",
        measure: overhead::rerun,
    },
    Section {
        name: "build",
        title: "building a graph, in ns and bytes per task",
        measure: overhead::build,
    },
    Section {
        name: "stream",
        title: "submitting and running empty tasks, in ns per task",
        measure: overhead::stream,
    },
    Section {
        name: "profile-graph",
        title: "what each level adds to a graph, in ns per task",
        measure: profile::graph,
    },
    Section {
        name: "profile-stream",
        title: "what each level adds to a stream, in ns per task",
        measure: profile::stream,
    },
    Section {
        name: "repeat",
        title: "a loop of empty tasks and a condition, in ns per iteration",
        measure: repeat::iteration,
    },
    Section {
        name: "for-each-even",
        title: "a parallel loop of equal items, in microseconds",
        measure: for_each::even,
    },
    Section {
        name: "for-each-skewed",
        title: "a parallel loop of unequal items, in microseconds",
        measure: for_each::skewed,
    },
    Section {
        name: "grain",
        title: "parallel efficiency of a stencil two tasks wide, in percent",
        measure: grain::efficiency,
    },
    Section {
        name: "memory",
        title: "peak memory of a long stream",
        measure: long_stream::peak_memory,
    },
    Section {
        name: "regions",
        title: "live, unaligned regions of one tensor, in ns per task",
        measure: regions::cost,
    },
    Section {
        name: "idle",
        title: "CPU use of an idle runtime",
        measure: machine::idle,
    },
];

fn render(table: &Table, verdicts: &[String]) -> String {
    format!("{table}\n{}", verdicts.join("\n"))
}
