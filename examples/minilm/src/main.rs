//! The command: from a text file to a `.npy`.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use laneway::{Level, RunOptions, Runtime};
use minilm::{DEFAULT_MODEL, Grain, Lines, Model, ModelFiles, NpyWriter, embed};

/// Embeds each line of a text file as a vector of length one.
#[derive(Parser)]
struct Cli {
    /// The text, a sentence on each line
    input: PathBuf,
    /// Where to write the vectors, a row of float32 for each line
    #[arg(short, long, default_value = "vectors.npy")]
    output: PathBuf,
    /// A model's name on Hugging Face, or its folder
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: PathBuf,
    /// The number of threads [default: one for each core]
    #[arg(long)]
    workers: Option<NonZeroUsize>,
    /// A batch takes lines until it has this many tokens
    #[arg(long, value_name = "TOKENS", default_value_t = Grain::default().batch)]
    batch: NonZeroUsize,
    /// The most tokens in one task of a matrix product
    #[arg(long, value_name = "TOKENS", default_value_t = Grain::default().tile)]
    tile: NonZeroUsize,
    /// A limit on the memory for activations
    #[arg(long, value_name = "MIB")]
    heap: Option<usize>,
    /// Profiles at this level, from 1 to 4, and prints the report
    #[arg(long, value_name = "LEVEL")]
    profile: Option<Level>,
    /// Writes a trace, for `laneway report` and `laneway view`
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl Cli {
    fn runtime(&self) -> Result<Runtime> {
        let mut options = RunOptions::new()
            .title("minilm")
            .fail_fast(true)
            .dependencies(self.profile.is_some() || self.trace.is_some());
        if let Some(mib) = self.heap {
            options = options.heap_limit(mib.saturating_mul(1 << 20));
        }
        if let Some(level) = self.profile {
            options = options.profile(level);
        }
        if let Some(path) = &self.trace {
            options = options.trace_file(path);
        }
        let mut builder = Runtime::builder();
        if let Some(workers) = self.workers {
            builder = builder.workers(workers.get());
        }
        Ok(builder.build()?.with_options(options))
    }
}

fn run(cli: &Cli) -> Result<()> {
    let (input, output) = (cli.input.display(), cli.output.display());
    let text = File::open(&cli.input).with_context(|| input.to_string())?;
    let paths = [&cli.input, &cli.output].into_iter().chain(&cli.trace);
    let mut seen = HashSet::new();
    for path in paths {
        let real = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        ensure!(
            seen.insert(real),
            "{} is named twice, and would be overwritten",
            path.display()
        );
    }
    let model = Model::load(&ModelFiles::find(&cli.model)?)?;
    let mut npy =
        NpyWriter::create(&cli.output, model.width()).with_context(|| output.to_string())?;

    let sentences = Lines::new(text).map(|line| {
        let ids = line.and_then(|line| model.tokenize(&line));
        ids.with_context(|| input.to_string())
    });
    let grain = Grain {
        batch: cli.batch,
        tile: cli.tile,
    };
    let run = embed(&cli.runtime()?, &model, grain, sentences, |rows| {
        npy.append(rows)
    })?;
    let lines = npy.finish().with_context(|| output.to_string())?;

    for warning in run.warnings() {
        eprintln!("warning: {warning}");
    }
    let (tokens, elapsed) = (run.output(), run.elapsed());
    eprintln!("{output}: {lines} lines, {tokens} tokens, {elapsed:.1?}");
    if cli.profile.is_some() {
        // A reader that has left, such as `head`, is no failure.
        let _ = write!(io::stdout(), "{}", run.report());
    }
    Ok(())
}

fn main() -> ExitCode {
    match run(&Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
