//! `laneway run`, and the parts of it that `demo` and `bench` share.

mod device;
pub mod interrupt;
mod options;
mod progress;
mod qpus;
mod session;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

pub use device::Device;
pub use options::{Mode, Options};
pub use session::{Session, Workload, lend_as};

use crate::job::Job;
use crate::npy;
use crate::output::{note, outln};

#[derive(clap::Args)]
pub struct Args {
    /// A TOML or JSON file of tensors and tasks. The shared libraries and QPU kernels that it
    /// names are loaded and run, so trust it as you would a program
    job: PathBuf,

    #[command(flatten)]
    session: Session,
}

pub fn run(Args { job: path, session }: Args) -> Result<()> {
    let mut job = Job::load(&path)?;
    let target = |name: &str| session.out.join(format!("{name}.npy"));
    let inputs = job
        .tensors()
        .filter_map(|(tensor, _)| tensor.file.as_deref());
    let outputs = job.tensors().filter(|(tensor, _)| tensor.output);
    let outputs = outputs.map(|(tensor, _)| target(&tensor.name));
    protect(
        inputs.chain([&*path]),
        outputs.chain([session.trace_path()]),
    )?;

    let title = path.file_name().unwrap_or_default().to_string_lossy();
    let outcome = session.execute(&title, &mut job)?;

    // Results go to disk before anything is printed, and one that cannot does not stop the others.
    let outputs = job.tensors().filter(|(tensor, _)| tensor.output);
    let saved: Vec<_> = outputs
        .map(|(tensor, array)| {
            let path = target(&tensor.name);
            let saved = tensor.is_complete().then(|| npy::write(&path, array));
            (path, saved)
        })
        .collect();
    let mut result = outcome.report();
    for (path, saved) in saved {
        let name = path.display();
        match saved {
            Some(Ok(())) => outln!("wrote {name}")?,
            Some(Err(error)) if result.is_ok() => result = Err(error),
            Some(Err(error)) => note!("error: {error:#}"),
            None if path.exists() => {
                note!("did not write {name}: the file there is from before this run")
            }
            None => note!("did not write {name}: not all of its tasks succeeded"),
        }
    }
    result
}

/// Fails if writing one of the outputs would replace one of the inputs.
pub fn protect<'a>(
    inputs: impl IntoIterator<Item = &'a Path>,
    outputs: impl IntoIterator<Item = PathBuf>,
) -> Result<()> {
    let inputs: std::collections::HashSet<_> =
        inputs.into_iter().flat_map(Path::canonicalize).collect();
    for output in outputs {
        ensure!(
            !output
                .canonicalize()
                .is_ok_and(|output| inputs.contains(&output)),
            "{} is an input, and would be overwritten; choose another folder with --out",
            output.display()
        );
    }
    Ok(())
}
