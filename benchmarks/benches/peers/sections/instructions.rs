//! The instructions that a stream spends on a task, from making its handles to building its views.
//!
//! callgrind counts all threads of a process with one worker. The figure is the difference between a
//! stream and one twice as long, which leaves out the set-up and the first use of each region.

use std::hint::black_box;
use std::ops::Range;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use benchmarks::table::Table;
use laneway::ndarray::{Array2, Array3};
use laneway::{Args, Error, Runtime, Stream};

use crate::options::Options;
use crate::probe::{Case, Probe};

pub const PROBE: Probe = Probe {
    name: "instructions",
    sample,
};

/// Those of the shorter stream: whole steps of every stencil, and several windows.
const TASKS: usize = 8192;
/// The tiles along each axis of a matrix product.
const TILES: usize = 10;
/// The interior of a stencil along each axis, and that of one block.
const SIDE: usize = 128;
const BLOCK: usize = 8;

type Work = fn(&Runtime, usize) -> Result<(), Error>;

const WORK: [(&str, Work); 7] = [
    ("three 16 x 16 tiles", |runtime, tasks| {
        tiles(runtime, tasks, 16)
    }),
    ("three 24 x 24 tiles", |runtime, tasks| {
        tiles(runtime, tasks, 24)
    }),
    ("three 100 x 100 tiles", |runtime, tasks| {
        tiles(runtime, tasks, 100)
    }),
    ("three rows", rows),
    ("2-D halo", squares),
    ("3-D halo, pencils", |runtime, tasks| {
        boxes(runtime, tasks, SIDE)
    }),
    ("3-D halo, cubes", |runtime, tasks| {
        boxes(runtime, tasks, BLOCK)
    }),
];

static RAN: AtomicUsize = AtomicUsize::new(0);

pub fn count(options: &Options) -> Result<String> {
    let mut table = Table::new("arguments", ["instructions", "over the first"]);
    let mut first = None;
    for (work, _) in WORK {
        let short = Case {
            workers: 1,
            ..Case::new(options, work, "laneway")
        };
        let long = Case {
            scale: 2.0 * short.scale,
            ..short
        };
        let tasks = long.scaled(TASKS) - short.scaled(TASKS);
        let each = (instructions(&long)? - instructions(&short)?) / tasks as f64;
        table.row(work, [each, each / *first.get_or_insert(each)]);
    }
    Ok(table.to_string())
}

fn instructions(case: &Case<'_>) -> Result<f64> {
    let probe = PROBE.command(case)?;
    let output = Command::new("valgrind")
        .args(["--tool=callgrind", "--callgrind-out-file=/dev/null"])
        .arg(probe.get_program())
        .args(probe.get_args())
        .output()
        .context("cannot run valgrind; benchmarks/setup.sh installs it")?;
    let log = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} failed:\n{log}", case.work);
    let collected = log.lines().find_map(|line| line.split_once("Collected : "));
    Ok(collected
        .context("callgrind gave no count")?
        .1
        .trim()
        .parse()?)
}

/// Returns the number of tasks.
fn sample(case: &Case<'_>) -> Result<f64> {
    let (_, work) = WORK
        .into_iter()
        .find(|&(name, _)| name == case.work)
        .ok_or_else(|| case.unknown())?;
    let tasks = case.scaled(TASKS);
    work(&case.runtime()?, tasks)?;
    let ran = RAN.load(Relaxed);
    ensure!(ran == tasks, "{ran} of {tasks} tasks ran");
    Ok(tasks as f64)
}

/// Submits a task whose kernel only makes sure that its views are built.
fn submit<'env>(s: &mut Stream<'_, 'env>, args: impl Args + 'env) -> Result<(), Error> {
    let submitted = s.task("touch", args, |views| {
        black_box(&views);
        RAN.fetch_add(1, Relaxed);
    });
    submitted.map(drop)
}

/// The indices of a task in a matrix product.
fn product_indices(task: usize) -> [usize; 3] {
    [task / (TILES * TILES), task / TILES, task].map(|index| index % TILES)
}

fn tiles(runtime: &Runtime, tasks: usize, side: usize) -> Result<(), Error> {
    let mut matrices = [(); 3].map(|()| Array2::<f32>::zeros((TILES * side, TILES * side)));
    let run = runtime.stream(|s| {
        let [a, b, c] = matrices.each_mut().map(|m| s.lend(m).tiles((side, side)));
        (0..tasks).map(product_indices).try_for_each(|[i, j, k]| {
            submit(
                s,
                (
                    a.tile(i, k).read(),
                    b.tile(k, j).read(),
                    c.tile(i, j).update(),
                ),
            )
        })
    });
    run.map(drop)
}

/// The same dependencies, with a row in place of each tile.
fn rows(runtime: &Runtime, tasks: usize) -> Result<(), Error> {
    let mut matrices = [(); 3].map(|()| Array2::<f32>::zeros((TILES * TILES, 256)));
    let run = runtime.stream(|s| {
        let [a, b, c] = matrices.each_mut().map(|m| s.lend(m));
        (0..tasks).map(product_indices).try_for_each(|[i, j, k]| {
            let (a, b) = (
                a.index_axis(0, i * TILES + k),
                b.index_axis(0, k * TILES + j),
            );
            submit(
                s,
                (a.read(), b.read(), c.index_axis(0, i * TILES + j).update()),
            )
        })
    });
    run.map(drop)
}

/// What a task reads along one axis, and what it writes, in a grid with a border.
fn halo_and_interior(block: usize, len: usize) -> (Range<usize>, Range<usize>) {
    let start = block * len;
    (start..start + len + 2, start + 1..start + len + 1)
}

fn squares(runtime: &Runtime, tasks: usize) -> Result<(), Error> {
    const BLOCKS: usize = SIDE / BLOCK;
    let mut grids = [(); 2].map(|()| Array2::<f32>::zeros([SIDE + 2; 2]));
    let run = runtime.stream(|s| {
        let grids = grids.each_mut().map(|grid| s.lend(grid));
        (0..tasks).try_for_each(|task| {
            let [y, x] =
                [task / BLOCKS, task].map(|index| halo_and_interior(index % BLOCKS, BLOCK));
            let step = task / (BLOCKS * BLOCKS);
            let (from, to) = (&grids[step % 2], &grids[1 - step % 2]);
            submit(
                s,
                (from.slice((y.0, x.0)).read(), to.slice((y.1, x.1)).write()),
            )
        })
    });
    run.map(drop)
}

/// Each block is `length` long on the last axis.
fn boxes(runtime: &Runtime, tasks: usize, length: usize) -> Result<(), Error> {
    const BLOCKS: usize = SIDE / BLOCK;
    let mut grids = [(); 2].map(|()| Array3::<f32>::zeros([SIDE + 2; 3]));
    let run = runtime.stream(|s| {
        let (grids, along) = (grids.each_mut().map(|grid| s.lend(grid)), SIDE / length);
        (0..tasks).try_for_each(|task| {
            let (row, x) = (task / along, halo_and_interior(task % along, length));
            let [z, y] = [row / BLOCKS, row].map(|index| halo_and_interior(index % BLOCKS, BLOCK));
            let step = row / (BLOCKS * BLOCKS);
            let (from, to) = (&grids[step % 2], &grids[1 - step % 2]);
            submit(
                s,
                (
                    from.slice((z.0, y.0, x.0)).read(),
                    to.slice((z.1, y.1, x.1)).write(),
                ),
            )
        })
    });
    run.map(drop)
}
