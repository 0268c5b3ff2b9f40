//! How well `laneway report --what-if workers=2` predicts a demo from its one-worker trace.
//!
//! Arguments choose demos; by default, `cholesky` and `stencil`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const ROUNDS: usize = 9;

fn main() -> Result<()> {
    let mut demos: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--bench")
        .collect();
    if demos.is_empty() {
        demos = vec!["cholesky".into(), "stencil".into()];
    }
    let folder = tempfile::tempdir()?;
    println!("| demo | mode | 1 worker, ms | 2 predicted | 2 measured | error |");
    println!("|---|---|--:|--:|--:|--:|");
    for demo in &demos {
        for mode in ["stream", "graph"] {
            let mut samples = [const { Vec::new() }; 3];
            for _ in 0..ROUNDS {
                let [one, predicted] = wall_times(demo, mode, "1", folder.path())?;
                let [measured, _] = wall_times(demo, mode, "2", folder.path())?;
                for (samples, time) in samples.iter_mut().zip([one, predicted, measured]) {
                    samples.push(time);
                }
            }
            let [one, predicted, measured] = samples.map(|mut times| {
                times.sort_by(f64::total_cmp);
                times[ROUNDS / 2]
            });
            let error = (predicted / measured - 1.0) * 100.0;
            println!(
                "| {demo} | {mode} | {one:.0} | {predicted:.0} | {measured:.0} | {error:+.1}% |"
            );
        }
    }
    Ok(())
}

/// Runs a demo, and returns its time and the time predicted for two workers, in milliseconds.
fn wall_times(demo: &str, mode: &str, workers: &str, folder: &Path) -> Result<[f64; 2]> {
    laneway(
        &["demo", demo, "--mode", mode, "--workers", workers, "--out"],
        folder,
    )?;
    let report = laneway(&["report", "--json", "--what-if", "workers=2"], folder)?;
    let report: Value = serde_json::from_slice(&report)?;
    let millis = |of: &Value| {
        of["wall_us"]
            .as_f64()
            .map(|us| us / 1e3)
            .context("no wall_us")
    };
    Ok([millis(&report)?, millis(&report["what_if"])?])
}

fn laneway(args: &[&str], folder: &Path) -> Result<Vec<u8>> {
    let output = Command::new(env!("CARGO_BIN_EXE_laneway"))
        .args(args)
        .arg(folder)
        .output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output.stdout)
}
