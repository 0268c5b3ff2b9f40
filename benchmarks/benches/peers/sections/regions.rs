//! Whether inferring edges stays cheap when many regions are live at once.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use benchmarks::stats::median;
use benchmarks::table::{Table, note};
use laneway::ndarray::Array2;
use laneway::{Error, KernelError, RunOptions, Runtime, Task};

use super::render;
use crate::options::Options;

const LIVE: [usize; 3] = [1000, 10_000, 100_000];
/// The longest side of a region.
const SIDE: usize = 15;

/// A matrix and regions of it, at random places and of random sizes. The matrix grows with the
/// number of regions, so that each overlaps about one other however many there are.
struct Layout {
    shape: (usize, usize),
    regions: Vec<(Range<usize>, Range<usize>)>,
}

impl Layout {
    fn ranges(live: usize, random: &mut fastrand::Rng) -> Self {
        let length = 16 * live;
        Self::new((length, 1), live, || (span(length, random), 0..1))
    }

    fn column_strips(live: usize, random: &mut fastrand::Rng) -> Self {
        let width = 16 * live;
        Self::new((8, width), live, || (0..8, span(width, random)))
    }

    fn boxes(live: usize, random: &mut fastrand::Rng) -> Self {
        let side = 16 * live.isqrt();
        Self::new((side, side), live, || {
            (span(side, random), span(side, random))
        })
    }

    fn new(
        shape: (usize, usize),
        live: usize,
        region: impl FnMut() -> (Range<usize>, Range<usize>),
    ) -> Self {
        let regions = std::iter::repeat_with(region).take(live).collect();
        Self { shape, regions }
    }
}

fn span(axis: usize, random: &mut fastrand::Rng) -> Range<usize> {
    let length = random.usize(1..=SIDE);
    let start = random.usize(..=axis - length);
    start..start + length
}

pub fn cost(options: &Options) -> Result<String> {
    let runtime = Runtime::builder()
        .workers(options.workers as usize)
        .build()?;
    let counts = LIVE.map(|live| options.scaled(live));
    let headings = counts.map(|live| format!("{live} live")).into_iter();
    let mut table = Table::new("regions", headings.chain(["growth".to_owned()]));
    let random = &mut fastrand::Rng::with_seed(1);
    for (name, layouts) in [
        ("ranges", counts.map(|live| Layout::ranges(live, random))),
        (
            "column strips",
            counts.map(|live| Layout::column_strips(live, random)),
        ),
        ("boxes", counts.map(|live| Layout::boxes(live, random))),
    ] {
        let mut samples = LIVE.map(|_| Vec::new());
        for _ in 0..options.rounds {
            for (layout, samples) in layouts.iter().zip(&mut samples) {
                samples.push(ns_per_task(&runtime, layout)?);
            }
        }
        let [few, some, many] = samples.map(median);
        table.row(name, [few, some, many, many / few]);
    }
    let worst = table.column("growth").into_iter().fold(0.0, f64::max);
    let growth = note("Growth over a hundredfold, on the worst layout", worst);
    Ok(render(&table.with_means(), &[growth]))
}

/// Submits one task per region, all behind a gate that opens only after the last, and times them
/// from the first submission to the end of the run.
fn ns_per_task(runtime: &Runtime, layout: &Layout) -> Result<f64> {
    let live = layout.regions.len();
    let runtime = runtime.with_options(RunOptions::new().ring_size((live + 1).next_power_of_two()));
    let mut matrix = Array2::from_elem(layout.shape, 1_u8);
    let (open, opened) = mpsc::channel();
    let any_ran = &AtomicBool::new(false);
    let mut start = Instant::now();

    runtime.stream(|s| {
        let matrix = s.lend(&mut matrix);
        let gate = [s.task("gate", (), move |()| -> Result<(), KernelError> {
            Ok(opened.recv_timeout(Duration::from_secs(60))?)
        })?];
        start = Instant::now();
        for region in &layout.regions {
            let task = Task::new("count").after(&gate);
            s.task(
                task,
                matrix.slice(region.clone()).update(),
                move |mut region| {
                    region[(0, 0)] += 1;
                    if !any_ran.load(Relaxed) {
                        any_ran.store(true, Relaxed);
                    }
                },
            )?;
        }
        let held = !any_ran.load(Relaxed);
        let sent = open.send(());
        if held && sent.is_ok() {
            Ok(())
        } else {
            Err(Error::other("the gate did not hold every task back"))
        }
    })?;
    let ns = start.elapsed().as_nanos() as f64;

    let ran: usize = matrix.iter().map(|&count| usize::from(count - 1)).sum();
    ensure!(ran == live, "{ran} of {live} tasks ran");
    Ok(ns / live as f64)
}
