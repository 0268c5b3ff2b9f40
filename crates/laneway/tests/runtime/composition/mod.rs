//! The ways to put a program together, beyond plain tasks and subgraphs.

mod commute;
mod events;
mod loops;
mod reduce;
mod spawn;
mod traces;
mod values;

use laneway::Run;

/// The kernel of each of a run's tasks, in the order of submission.
fn kernels(run: &Run) -> Vec<String> {
    let trace = run.trace().unwrap();
    let analysis = trace.analyze();
    let names = analysis.tasks().map(|task| task.kernel_name().to_owned());
    names.collect()
}

fn traced(workers: usize) -> laneway::Runtime {
    let options = laneway::RunOptions::new().profile(laneway::Level::Kernels);
    crate::support::runtime_with(workers, options.dependencies(true))
}
