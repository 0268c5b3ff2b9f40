//! `laneway qpu dis`.

use std::path::PathBuf;

use anyhow::Result;
use laneway_qpu::dis::disassemble;

use super::program::ProgramArgs;
use crate::files::Files;

/// Print a program as text that assembles to the same bytes
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    program: ProgramArgs,

    /// Write to this file, not to standard output
    #[arg(
        short,
        long,
        value_name = "OUT",
        default_value = "-",
        hide_default_value = true
    )]
    output: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let mut files = Files::default();
    let program = args.program.load(&mut files)?;
    let output = files.output(&args.output);
    let mut outputs = files.check()?;
    let text = disassemble(&program);
    outputs.write(output, |out| out.write_all(text.as_bytes()));
    outputs.commit()
}
