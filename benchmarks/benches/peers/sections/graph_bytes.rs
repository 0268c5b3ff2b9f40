//! What a graph keeps for a task of a tiled matrix product, which reads two tiles and updates one.
//!
//! The figures are the growth of the anonymous resident set over the build and one run, edges included.

use anyhow::{Result, ensure};
use benchmarks::table::Table;
use laneway::Graph;
use laneway::ndarray::Array2;

use crate::memory::Baseline;
use crate::options::Options;
use crate::probe::{Case, Probe};

pub const PROBE: Probe = Probe {
    name: "graph-bytes",
    sample,
};

const TASKS: usize = 200_000;
/// The tiles along each axis, and the elements along each axis of a tile.
const SIDE: usize = 8;
const FIGURES: [&str; 2] = ["retained", "peak"];

pub fn size(options: &Options) -> Result<String> {
    let mut table = Table::new("task", FIGURES);
    let cases = FIGURES.map(|work| Case::new(options, work, "laneway"));
    table.row(
        "two tiles read, one updated",
        PROBE.interleave(options, cases)?,
    );
    Ok(table.to_string())
}

fn sample(case: &Case<'_>) -> Result<f64> {
    let (runtime, tasks) = (case.runtime()?, case.scaled(TASKS));
    let [a, b, mut c] = [(); 3].map(|()| Array2::<u32>::ones((SIDE * SIDE, SIDE * SIDE)));

    let baseline = Baseline::now()?;
    let mut builder = Graph::builder();
    let [left, right, product] =
        [builder.lend(&a), builder.lend(&b), builder.lend(&mut c)].map(|m| m.tiles((SIDE, SIDE)));
    for task in 0..tasks {
        let [i, j, k] = [task / (SIDE * SIDE), task / SIDE, task].map(|index| index % SIDE);
        let args = (
            left.tile(i, k).read(),
            right.tile(k, j).read(),
            product.tile(i, j).update(),
        );
        builder.task("multiply", args, |(a, b, mut c)| {
            c[(0, 0)] += a[(0, 0)] * b[(0, 0)]
        })?;
    }
    let mut graph = builder.build()?;
    runtime.run(&mut graph)?;
    let bytes = match case.work {
        "retained" => baseline.retained_bytes()?,
        "peak" => baseline.peak_bytes()?,
        _ => return Err(case.unknown()),
    };

    drop(graph);
    let ran = c.sum() as usize - c.len();
    ensure!(ran == tasks, "{ran} of {tasks} tasks ran");
    Ok(bytes / tasks as f64)
}
