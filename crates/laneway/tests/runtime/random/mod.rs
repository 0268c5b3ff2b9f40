//! Random programs do what running their tasks one by one does.
//!
//! [`generate`] draws a [`program`] from a seed, [`execute`] submits it, [`witness`] notes what each
//! task saw, and [`oracle`] judges that. A new kind of task or access needs a field in the program,
//! a draw, a way to submit it, and its place in the [`rules`].
//!
//! `SEEDS=41..42` replays a seed, and `SEEDS=0..100000` searches for longer.

mod execute;
mod generate;
mod oracle;
mod program;
mod rules;
mod witness;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use laneway::chip::Chip;
use laneway::{Level, RunOptions, Runtime};
use program::Program;

use crate::support::seeds;

fn for_each_program(workers: usize, check: fn(&Runtime, &Program)) {
    let threads = Runtime::builder().workers(workers).build().unwrap();
    check_programs(&threads, |_, _| {}, check);
}

fn for_each_program_on_the_chip(
    workers: usize,
    control_threads: usize,
    check: fn(&Runtime, &Program),
) {
    let builder = Runtime::builder().workers(workers).device(Chip::new(2));
    check_programs(
        &builder.control_threads(control_threads).build().unwrap(),
        generate::scatter,
        check,
    );
}

fn check_programs(
    threads: &Runtime,
    place: fn(&mut Program, &mut fastrand::Rng),
    check: fn(&Runtime, &Program),
) {
    for seed in seeds(120) {
        let mut rng = fastrand::Rng::with_seed(seed << 8 | threads.workers() as u64);
        let mut program = generate::program(&mut rng);
        place(&mut program, &mut rng);
        let options = RunOptions::new()
            .ring_size(rng.choice([1, 2, 3, 8, 256]).unwrap())
            .heap_limit(program.heap_needed())
            .profile(Level::try_from(rng.u8(0..=4)).unwrap())
            .dependencies(true);
        let (runtime, program) = (threads.with_options(options), Arc::new(program));
        let checked = catch_unwind(AssertUnwindSafe(|| match rng.u8(..4) {
            0 => {
                let program = program.clone();
                let job = runtime.spawn(move |runtime| {
                    check(runtime, &program);
                    Ok(())
                });
                pollster::block_on(job).unwrap();
            }
            _ => check(&runtime, &program),
        }));
        assert!(checked.is_ok(), "seed {seed} on {runtime:?}:\n{program}");
    }
}

#[test]
fn streams_on_one_worker() {
    for_each_program(1, execute::as_stream);
}

#[test]
fn streams_on_two_workers() {
    for_each_program(2, execute::as_stream);
}

#[test]
fn streams_on_eight_workers() {
    for_each_program(8, execute::as_stream);
}

#[test]
fn graphs_on_one_worker() {
    for_each_program(1, execute::as_graph);
}

#[test]
fn graphs_on_two_workers() {
    for_each_program(2, execute::as_graph);
}

#[test]
fn graphs_on_eight_workers() {
    for_each_program(8, execute::as_graph);
}

#[test]
fn streams_on_workers_and_the_chip() {
    for (workers, control_threads) in [(1, 0), (2, 0), (1, 1), (3, 2)] {
        for_each_program_on_the_chip(workers, control_threads, execute::as_stream);
    }
}

#[test]
fn graphs_on_workers_and_the_chip() {
    for (workers, control_threads) in [(1, 0), (2, 0), (1, 1), (3, 2)] {
        for_each_program_on_the_chip(workers, control_threads, execute::as_graph);
    }
}
