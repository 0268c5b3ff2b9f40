//! `laneway qpu exec`

use std::ffi::OsString;

use anyhow::Result;

use super::emulator::EmulatorArgs;
use super::timing::TimingArgs;

/// Run an unmodified Raspberry Pi program, with the emulator as its GPU.
#[derive(clap::Args)]
pub struct Args {
    /// A dynamically linked program, built for this machine, and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    /// Say afterwards how many QPU instructions ran, and how fast
    #[arg(long)]
    stats: bool,

    #[command(flatten)]
    emulator: EmulatorArgs,

    #[command(flatten)]
    timing: TimingArgs,
}

#[cfg(not(target_os = "linux"))]
pub fn run(_: Args) -> Result<()> {
    anyhow::bail!("`qpu exec` works only on Linux")
}

#[cfg(target_os = "linux")]
pub fn run(args: Args) -> Result<()> {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use laneway_qpu::exec::{Exec, Notice};

    use super::emulator::Warnings;
    use crate::exit::Silent;
    use crate::files::Files;
    use crate::output::{self, note};

    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    let mut files = Files::default();
    files.command(&command);
    let profile_outputs = args.timing.outputs(&mut files);
    let mut outputs = files.check()?;
    if output::is_stdout_reserved() {
        command.stdout(std::io::stderr());
    }
    let mut warnings = Warnings::default();
    let exec = Exec::new(args.timing.apply(args.emulator.builder())?).relay_signals(true);
    let outcome = exec.run(command, |notice| match notice {
        Notice::Warning(warning) => warnings.print(&warning),
        Notice::Hang(fault) => note!("error: {fault}"),
        notice => note!("warning: {notice}"),
    })?;
    if args.stats {
        let (count, seconds) = (outcome.instructions, outcome.emulating.as_secs_f64());
        let millions = count as f64 / seconds.max(f64::MIN_POSITIVE) / 1e6;
        note!("{count} instructions, emulated in {seconds:.6} s: {millions:.0} million a second");
    }
    if let Some(profile) = &outcome.profile {
        note!("{}", super::timing::summary(profile));
        let title = args.command.join(" ".as_ref());
        profile_outputs.write(&mut outputs, profile, &title.to_string_lossy());
    }
    outputs.commit()?;
    // A shell gives 128 plus the signal for a program that one has killed.
    match (outcome.status.code()).unwrap_or_else(|| 128 + outcome.status.signal().unwrap_or(0)) {
        0 => warnings.fail_on_hazards(),
        status => Err(Silent(status as u8).into()),
    }
}
