//! `check-imports ROOT [LAYER...]` fails if modules of the crate at `ROOT` (its `lib.rs` or
//! `main.rs`) import each other in a circle, at any level of folders.
//!
//! With layers, each top-level folder must be in one, and may import only from earlier ones. A layer
//! is a list of names with commas between them.
//!
//! An import is any path that leads into another module, through re-exports too. Tests do not count.
//! A module and those inside it are one unit, so only siblings can form a circle.

mod modules;
mod paths;
mod resolve;
mod rules;

use std::path::Path;
use std::process::ExitCode;

use modules::Crate;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let Some((root, layers)) = arguments.split_first() else {
        eprintln!("usage: check-imports ROOT [LAYER...]");
        return ExitCode::from(2);
    };
    let krate = match Crate::read(Path::new(root)) {
        Ok(krate) => krate,
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::from(2);
        }
    };
    let imports = resolve::imports(&krate);
    let mut faults = rules::circles(&krate, &imports);
    faults.extend(rules::layer_faults(&krate, &imports, layers));
    for fault in &faults {
        eprintln!("error: {root}: {fault}");
    }
    if !faults.is_empty() {
        return ExitCode::FAILURE;
    }
    println!("{root}: no circle among {} modules", krate.modules.len());
    ExitCode::SUCCESS
}
