//! `laneway run` and `laneway demo`, as a user runs them.

mod cg;
mod chip;
mod demos;
mod failures;
mod mistakes;
#[cfg(unix)]
mod native;
mod qpu;
mod results;
#[cfg(unix)]
mod supervision;

use std::fs;
#[cfg(unix)]
use std::process::Command;

use serde_json::Value;

use crate::support::*;

const MODES: [&str; 2] = ["stream", "graph"];
const SETUPS: [&str; 4] = [
    "--mode stream",
    "--mode graph",
    "--mode stream --device chip",
    "--mode graph --device chip --clusters 2",
];

/// Compares an output with the file of the same name that NumPy computed.
#[track_caller]
fn assert_matches_numpy(folder: &Folder, name: &str) {
    let (header, found) = load(&folder.output(name));
    let (numpy_header, expected) = load(&data(&format!("expected/{name}.npy")));
    assert_eq!((&header, found.len()), (&numpy_header, expected.len()));
    let tolerance = if header.contains("<f8") { 1e-12 } else { 2e-5 };
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() < tolerance,
            "{name}[{at}] is {found}, not {expected}"
        );
    }
}
