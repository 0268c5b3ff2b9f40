//! `laneway qpu doctor`.

use std::path::PathBuf;

use anyhow::Result;

/// Say whether this machine's own QPUs can be used, and if not, how to fix that.
#[derive(clap::Args)]
pub struct Args {
    /// Look for dev and proc in this folder
    #[arg(long, hide = true, value_name = "DIR", default_value = "/")]
    root: PathBuf,
}

#[cfg(target_os = "linux")]
pub fn run(args: Args) -> Result<()> {
    use crate::exit::Silent;
    use crate::output::outln;

    let findings = laneway_qpu::board::pi::diagnose(&args.root);
    for finding in &findings {
        let verdict = finding.remedy.map_or("ok", |_| "problem");
        outln!("{verdict:9}{:13}{}", finding.subject, finding.found)?;
        if let Some(remedy) = finding.remedy {
            outln!("{:9}{:13}{remedy}", "", "to fix it")?;
        }
    }
    if findings.iter().any(|finding| finding.remedy.is_some()) {
        outln!("`--device qpu` will use the emulator")?;
        return Err(Silent(1).into());
    }
    outln!("`--device qpu` will use this board")
}

#[cfg(not(target_os = "linux"))]
pub fn run(_: Args) -> Result<()> {
    anyhow::bail!("this is not a Raspberry Pi under Linux; `--device qpu` will use the emulator")
}
