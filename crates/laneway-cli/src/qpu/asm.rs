//! `laneway qpu asm`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use laneway_qpu::Program;
use laneway_qpu::check::check;

use super::overwrite;
use super::program::{self, SourceArgs};
use crate::exit::{Silent, Usage};
use crate::files::Files;
use crate::output::{self, note};

const MAP_NEEDS_FILE: &str = "--map needs an output file to stand beside";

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

    fn recogniser(self) -> fn(&[u8]) -> bool {
        match self {
            Self::Binary => overwrite::is_binary,
            Self::Hex => overwrite::is_hex,
            Self::C => overwrite::is_c,
            Self::Rust => overwrite::is_rust,
        }
    }
}

/// One source's errors do not keep the others from being written.
pub fn run(args: Args) -> Result<()> {
    if args.output.is_some() && args.paths.len() > 1 {
        bail!(Usage("several sources need --out-dir, not -o".into()));
    }
    let (mut files, format, assembler) = (Files::default(), args.format(), args.source.assembler());
    let mut units = Vec::new();
    for path in &args.paths {
        let target = args.target(path);
        let code = match args.output {
            Some(_) => files.output(&target),
            None => files.derived_output(&target, format.recogniser()),
        };
        if args.map && target == Path::new("-") {
            bail!(Usage(MAP_NEEDS_FILE.into()));
        }
        let map = (args.map)
            .then(|| files.derived_output(&Program::map_path(&target), overwrite::is_map));
        units.push((path, files.source(path, &assembler), code, map));
    }
    let mut outputs = files.check()?;
    if args.map && output::is_stdout_reserved() {
        bail!(Usage(MAP_NEEDS_FILE.into()));
    }

    let mut outcome = Ok(());
    for (path, program, code, map) in units {
        let program = program::loaded(path, program);
        match program.and_then(|program| args.checked(program, outputs.path(code))) {
            Ok(program) => {
                outputs.write(code, |out| out.write_all(&args.encode(&program, path)));
                if let Some(map) = map {
                    outputs.write(map, |out| out.write_all(program.to_map().as_bytes()));
                }
            }
            Err(error) => {
                if !error.is::<Silent>() {
                    note!("error: {error:#}");
                }
                outcome = Err(Silent(1).into());
            }
        }
    }
    outputs.commit().and(outcome)
}

impl Args {
    fn format(&self) -> Format {
        let extension = self.output.as_deref().and_then(Path::extension);
        let is_hex = extension.is_some_and(|extension| extension.eq_ignore_ascii_case("hex"));
        (self.format).unwrap_or(if is_hex { Format::Hex } else { Format::Binary })
    }

    fn target(&self, source: &Path) -> PathBuf {
        self.output.clone().unwrap_or_else(|| {
            let folder = self.out_dir.clone().unwrap_or_default();
            let name = source.file_name().unwrap_or(source.as_os_str());
            folder.join(name).with_extension(self.format().extension())
        })
    }

    fn checked(&self, program: Program, target: &Path) -> Result<Program> {
        if !self.no_check {
            program::report(&check(&program)).inspect_err(|_| {
                let target = target.display();
                note!("{target} was not written; --no-check assembles it regardless.");
            })?;
        }
        Ok(program)
    }

    fn encode(&self, program: &Program, source: &Path) -> Vec<u8> {
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        let name = self.name.as_deref().unwrap_or(&stem);
        match self.format() {
            Format::Binary => program.to_bytes(),
            Format::Hex => program.to_hex().into(),
            Format::C => program.to_c(name).into(),
            Format::Rust => program.to_rust(name).into(),
        }
    }
}
