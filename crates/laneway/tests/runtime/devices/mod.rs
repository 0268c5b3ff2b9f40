//! Blocks, the control loop, the simulated chip, and devices from outside the crate.

mod blocks;
mod faults;
mod foreign;
mod lifetime;
mod profile;
mod replicas;
mod scheduling;

use laneway::chip::Chip;
use laneway::{CoreType, Error, Runtime, Submit, Task};

/// The caller, one control thread, and several.
const CONTROL_THREADS: [usize; 3] = [0, 1, 2];

fn with_chip(chip: Chip, control_threads: usize) -> Runtime {
    let builder = Runtime::builder().workers(2).device(chip);
    builder.control_threads(control_threads).build().unwrap()
}

fn matrix(kernel: &str) -> Task<'_> {
    Task::new(kernel).on(CoreType::Matrix)
}

fn vector(kernel: &str) -> Task<'_> {
    Task::new(kernel).on(CoreType::Vector)
}

/// Submits empty tasks for matrix cores.
fn empty_tasks<'env>(to: &mut impl Submit<'env>, tasks: u64) -> Result<(), Error> {
    (0..tasks).try_for_each(|_| to.task(matrix("empty"), (), |()| {}).map(drop))
}
