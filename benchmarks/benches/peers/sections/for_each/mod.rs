//! `for_each` against rayon's parallel iterators, on even and on skewed work.

mod loops;
mod runners;

use std::iter::zip;
use std::panic::resume_unwind;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use benchmarks::stats::{geometric_mean, least, median};
use benchmarks::table::{Table, note};

use super::render;
use crate::options::Options;
use loops::Loop;
use runners::{Form, Runner, Runners};

const RUNNERS: [(&str, Runner); 6] = [
    ("serial", Runner::Serial),
    ("laneway", Runner::Laneway),
    ("par_iter", Runner::Rayon(Form::Items)),
    ("2 chunks", Runner::Rayon(Form::Chunks(2))),
    ("32 chunks", Runner::Rayon(Form::Chunks(32))),
    ("512 chunks", Runner::Rayon(Form::Chunks(512))),
];
/// The serial work in one sample. The host's speed changes within tens of milliseconds, so samples
/// are short and many, and each is compared with those beside it.
const SAMPLE: Duration = Duration::from_millis(3);
const SAMPLES_PER_ROUND: usize = 6;

pub fn even(options: &Options) -> Result<String> {
    on_own_thread(|| compare(options, loops::even(options)))
}

pub fn skewed(options: &Options) -> Result<String> {
    on_own_thread(|| compare(options, loops::skewed(options)))
}

/// So that later sections, and their processes, are not pinned.
fn on_own_thread(measure: impl FnOnce() -> Result<String> + Send) -> Result<String> {
    thread::scope(|scope| scope.spawn(measure).join()).unwrap_or_else(|panic| resume_unwind(panic))
}

fn compare(options: &Options, loops: impl Iterator<Item = Loop>) -> Result<String> {
    let runners = Runners::new(options.workers as usize)?;
    let headings = RUNNERS.map(|(name, _)| name).into_iter();
    let mut table = Table::new("loop", headings.chain(["vs par_iter", "vs best"]));
    for each in loops {
        let once = median(runners.time(Runner::Serial, &each, 1)?);
        let runs = options
            .scaled((SAMPLE.as_secs_f64() * 1e6 / once) as usize)
            .max(3);
        let mut samples = RUNNERS.map(|_| Vec::new());
        for round in 0..options.rounds * SAMPLES_PER_ROUND {
            for turn in (0..RUNNERS.len()).map(|turn| (round + turn) % RUNNERS.len()) {
                let (name, runner) = RUNNERS[turn];
                let times = runners.time(runner, &each, runs);
                samples[turn].push(median(
                    times.with_context(|| format!("{name} on {}", each.name))?,
                ));
                // The threads stop spinning before the next contender starts.
                thread::sleep(Duration::from_millis(1));
            }
        }
        let [_, ours, rayon @ ..] = &samples;
        let ratio = |theirs| median(zip(theirs, ours).map(|(theirs, ours)| theirs / ours));
        let ratios = rayon.each_ref().map(ratio);
        let (times, ratios) = (samples.map(median), [ratios[0], least(ratios)]);
        table.row(each.name, times.into_iter().chain(ratios));
    }
    let mean = |heading| geometric_mean(table.column(heading));
    let notes = [
        note("Against par_iter", mean("vs par_iter")),
        note("Against rayon's best form for each loop", mean("vs best")),
    ];
    Ok(render(&table.with_means(), &notes))
}

/// The microseconds of each of so many `runs`, which follow an untimed one.
fn timed(runs: usize, mut run: impl FnMut()) -> Vec<f64> {
    run();
    let time = |_| {
        let start = Instant::now();
        run();
        start.elapsed().as_secs_f64() * 1e6
    };
    (0..runs).map(time).collect()
}
