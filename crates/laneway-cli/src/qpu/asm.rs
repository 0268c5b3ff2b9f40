//! `laneway qpu asm`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use laneway_qpu::Program;
use laneway_qpu::check::check;

use super::program::{self, SourceArgs};
use crate::exit::{Silent, Usage};
use crate::output::{self, note};

/// Assemble sources, and check them for hazards
#[derive(clap::Args)]
pub struct Args {
    /// The source file; with --out-dir, any number of them
    #[arg(value_name = "SOURCE", required = true)]
    paths: Vec<PathBuf>,

    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT", required_unless_present = "out_dir")]
    output: Option<PathBuf>,

    /// Write each NAME.qasm to DIR/NAME.bin, or to .hex, .c or .rs as --format says
    #[arg(long, value_name = "DIR", conflicts_with_all = ["output", "name"])]
    out_dir: Option<PathBuf>,

    /// What to write [default: hex for OUT.hex, otherwise binary]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// The name of a C or Rust array [default: the source's]
    #[arg(long)]
    name: Option<String>,

    /// Also write OUT.map, from which the other commands get labels and source lines
    #[arg(long)]
    map: bool,

    /// Do not check for hazards
    #[arg(long)]
    no_check: bool,

    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Little-endian 64-bit words
    Binary,
    /// A line "0xLOW, 0xHIGH," for each word
    Hex,
    /// A uint32_t array
    C,
    /// A u64 array
    Rust,
}

impl Format {
    fn extension(self) -> &'static str {
        match self {
            Self::Binary => "bin",
            Self::Hex => "hex",
            Self::C => "c",
            Self::Rust => "rs",
        }
    }
}

pub fn run(args: Args) -> Result<()> {
    match (&args.paths[..], &args.output, &args.out_dir) {
        ([path], Some(output), _) => assemble(&args, path, output),
        (.., Some(dir)) => assemble_into(&args, dir),
        _ => bail!(Usage("several sources need --out-dir, not -o".into())),
    }
}

/// One source's errors do not keep the others from being written.
fn assemble_into(args: &Args, dir: &Path) -> Result<()> {
    let extension = args.format.unwrap_or(Format::Binary).extension();
    let output = |path: &Path| {
        let name = path.file_name().unwrap_or(path.as_os_str());
        dir.join(name).with_extension(extension)
    };
    let mut taken = HashMap::new();
    for path in &args.paths {
        if let Some(other) = taken.insert(output(path), path) {
            let (first, second) = (other.display(), path.display());
            bail!(Usage(format!(
                "{first} and {second} would have the same output"
            )));
        }
    }
    let mut outcome = Ok(());
    for path in &args.paths {
        match assemble(args, path, &output(path)) {
            Err(reported) if reported.is::<Silent>() => outcome = Err(reported),
            result => result?,
        }
    }
    outcome
}

fn assemble(args: &Args, path: &Path, output: &Path) -> Result<()> {
    if args.map && output == Path::new("-") {
        bail!(Usage("--map needs an output file to stand beside".into()));
    }
    let program = program::loaded(args.source.assembler().assemble_file(path))?;
    refuse_to_replace_source(&program, output)?;
    if !args.no_check {
        program::report(&check(&program)).inspect_err(|_| {
            note!(
                "{} was not written; --no-check assembles it regardless.",
                output.display()
            )
        })?;
    }

    let is_hex = output
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("hex"));
    let name = args.name.clone().unwrap_or_else(|| {
        path.file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into()
    });
    let bytes = match args
        .format
        .unwrap_or(if is_hex { Format::Hex } else { Format::Binary })
    {
        Format::Binary => program.to_bytes(),
        Format::Hex => program.to_hex().into(),
        Format::C => program.to_c(&name).into(),
        Format::Rust => program.to_rust(&name).into(),
    };
    output::write_file(output, |out| out.write_all(&bytes))?;
    if args.map {
        output::write_file(&Program::map_path(output), |out| {
            out.write_all(program.to_map().as_bytes())
        })?;
    }
    Ok(())
}

fn refuse_to_replace_source(program: &Program, output: &Path) -> Result<()> {
    if let Ok(real) = output.canonicalize()
        && program.sources().any(|source| {
            source
                .path()
                .canonicalize()
                .is_ok_and(|source| source == real)
        })
    {
        bail!(
            "{} is one of the sources; choose another output",
            output.display()
        );
    }
    Ok(())
}
