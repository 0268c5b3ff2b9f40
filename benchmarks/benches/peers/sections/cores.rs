//! How the speed grows with 1, 2, 4 and more workers, up to all cores that the process may use.
//!
//! The first three columns are geometric means over the shapes other than `chain`, with tasks of a
//! microsecond. The others are the 3-D stencil, in pencils for laneway and in planes for rayon.

use std::iter;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use benchmarks::stats::geometric_mean;
use benchmarks::table::Table;
use laneway_kernels::shapes::{Body, Shape};

use super::stencil;
use crate::contenders::Contender::{LanewayGraph, LanewayStream, Rayon, Serial};
use crate::options::Options;
use crate::probe::Case;
use crate::sample::{Request, interleave};

pub fn speed_up(options: &Options) -> Result<String> {
    let cores = thread::available_parallelism()?.get();
    let powers = iter::successors(Some(1), |workers| Some(2 * workers))
        .take_while(|&workers| workers < cores);
    let headings = [
        "laneway graph",
        "laneway stream",
        "rayon graph",
        "laneway stencil",
        "rayon stencil",
    ];
    let mut table = Table::new("workers", headings);
    for workers in powers.chain([cores]) {
        let cases = ["serial", "laneway", "rayon planes"].map(|runner| Case {
            workers,
            ..Case::new(options, stencil::PENCILS, runner)
        });
        let [serial, ours, rayon] = stencil::PROBE.interleave(options, cases)?;
        table.row(
            workers,
            on_shapes(options, workers)?
                .into_iter()
                .chain([serial / ours, serial / rayon]),
        );
    }
    Ok(table.to_string())
}

/// The speed-ups of a graph, a stream and rayon.
fn on_shapes(options: &Options, workers: usize) -> Result<[f64; 3]> {
    let request = Request {
        workers: workers as u32,
        body: Body::lasting(Duration::from_micros(1)),
        // A run lasts long enough to warm itself up, or else is repeated.
        warm_up: 0,
        duration_ms: 60,
        ..Request::new(options)
    };
    let entries =
        [Serial, LanewayGraph, LanewayStream, Rayon].map(|contender| (contender, request));
    let mut speed_ups = Vec::new();
    for (_, pattern) in options
        .patterns()
        .filter(|(shape, _)| *shape != Shape::Chain)
    {
        let [serial, others @ ..] =
            interleave(options, &pattern, entries)?.map(|costs| costs.run_ns);
        speed_ups.push(others.map(|ns| serial / ns));
    }
    Ok([0, 1, 2].map(|column| geometric_mean(speed_ups.iter().map(|row| row[column]))))
}
