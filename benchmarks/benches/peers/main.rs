//! Measures laneway and its peers, interleaved, on the same work. docs/performance.md gives each
//! section's method.

mod contenders;
mod memory;
mod options;
mod probe;
mod sample;
mod sections;

use std::io::{self, Write};
use std::process::ExitCode;
use std::{env, thread};

use anyhow::{Result, ensure};
use benchmarks::machine::round_trip_ns;

use options::Options;
use sections::Section;

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let result = match args.as_slice() {
        [flag, name] if flag == contenders::CHILD_FLAG => contenders::serve(name),
        [flag, tasks, workers] if flag == sections::LONG_STREAM_FLAG => {
            sections::serve_long_stream(tasks, workers)
        }
        [flag, request @ ..] if flag == probe::FLAG => probe::serve(sections::PROBES, request),
        // `cargo test --all-targets` starts benchmarks too, unoptimised and with no arguments.
        [] if cfg!(debug_assertions) => print(&options::usage()),
        _ => match Options::parse(args) {
            Ok(Some(options)) => report(&options),
            Ok(None) => print(&options::usage()),
            Err(error) => {
                eprintln!("error: {error}\n\n{}", options::usage());
                return ExitCode::from(2);
            }
        },
    };
    let closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match result {
        Err(error) if !error.downcast_ref().is_some_and(closed_pipe) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn report(options: &Options) -> Result<()> {
    if options.scale != 1.0 {
        let scale = options.scale;
        print(&format!("Task counts are scaled by {scale}.\n"))?;
    }
    let cores = thread::available_parallelism()?.get();
    ensure!(cores > 1, "the benchmark needs two cores");
    // A virtual machine's cores move about, and every figure moves with the distance between them.
    let mut before = round_trip_ns();
    for Section {
        name,
        title,
        measure,
    } in &options.sections
    {
        let body = measure(options)?;
        let after = round_trip_ns();
        print(&format!("### {name}: {title}\n\n{body}"))?;
        print(&format!(
            "- Cache-line round trip: {before:.0} ns before, {after:.0} ns after\n"
        ))?;
        before = after;
    }
    Ok(())
}

fn print(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}
