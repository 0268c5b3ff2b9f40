//! `laneway diff`: which kernels account for the change between two runs.

use std::path::PathBuf;

use anyhow::Result;
use laneway_trace::export;

use crate::files::Files;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The trace of the first run
    before: PathBuf,

    /// The trace of the second run
    after: PathBuf,

    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let mut files = Files::default();
    let (before, after) = (files.trace(&args.before)?, files.trace(&args.after)?);
    let diff = before.analyze().diff(&after.analyze());
    output::print(|out| {
        if args.json {
            export::diff_json(&diff, out)
        } else {
            write!(out, "{diff}")
        }
    })
}
