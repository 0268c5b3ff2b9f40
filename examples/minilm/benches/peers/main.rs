//! Times laneway on one and two workers against candle and ONNX Runtime. The README has the method.

#[cfg(feature = "candle")]
mod candle;
mod server;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use laneway::{Level, RunOptions, Runtime};
use minilm::{DEFAULT_MODEL, Grain, Lines, Model, ModelFiles, embed};
use server::Server;

/// The sizes of batch, in tokens, that each peer may choose from.
const BUDGETS: [usize; 4] = [128, 256, 512, 1024];

#[derive(Parser)]
struct Cli {
    /// A Python that has onnx/requirements.txt installed. Without it, ONNX Runtime is left out
    #[arg(long)]
    python: Option<PathBuf>,
    /// The default model's name, or a folder that holds it
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: PathBuf,
    /// How many times sentences.txt is repeated
    #[arg(long, default_value_t = 8)]
    copies: usize,
    #[arg(long, default_value_t = 7)]
    rounds: usize,
    /// Serves as candle, on this many threads
    #[arg(long, hide = true)]
    candle: Option<usize>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

enum Contender {
    Laneway(Runtime),
    /// The servers share the lines equally.
    Peer(&'static str, Vec<Server>, usize),
}

impl Contender {
    fn laneway(workers: usize) -> Result<Self> {
        let options = RunOptions::new()
            .profile(Level::Kernels)
            .heap_limit(64 << 20);
        Ok(Self::Laneway(
            Runtime::builder()
                .workers(workers)
                .options(options)
                .build()?,
        ))
    }

    /// Both ways to use two threads: within each operation, and on half of the lines each.
    fn peers(name: &'static str, program: &Path, args: &[&OsStr]) -> Result<[Self; 2]> {
        let start = |threads| Server::start(Command::new(program).args(args), threads);
        let ways = [vec![start(2)?], vec![start(1)?, start(1)?]];
        Ok(ways.map(|servers| Self::Peer(name, servers, BUDGETS[0])))
    }

    fn name(&self) -> String {
        match self {
            Self::Laneway(runtime) => format!("laneway, workers: {}", runtime.workers()),
            Self::Peer(name, servers, budget) => {
                let way = ["two threads", "two processes"][servers.len() - 1];
                format!("{name}, {way}, batches of {budget}")
            }
        }
    }

    /// From text to vectors.
    fn run(&mut self, model: &Model, text: &str) -> Result<Vec<f32>> {
        let mut vectors = Vec::new();
        match self {
            Self::Laneway(runtime) => {
                let sentences = Lines::new(text.as_bytes()).map(|line| model.tokenize(&line?));
                embed(runtime, model, Grain::default(), sentences, |rows| {
                    vectors.extend(rows);
                    Ok(())
                })?;
            }
            Self::Peer(_, servers, budget) => {
                let lines: Vec<_> = text.lines().collect();
                let share = lines.len().div_ceil(servers.len());
                for (server, lines) in servers.iter_mut().zip(lines.chunks(share)) {
                    server.ask(*budget, lines)?;
                }
                vectors.resize(lines.len() * model.width(), 0.0);
                let parts = vectors.chunks_mut(share * model.width());
                for (server, part) in servers.iter_mut().zip(parts) {
                    server.answer(part)?;
                }
            }
        }
        Ok(vectors)
    }
}

struct Workload {
    model: Model,
    text: String,
    expected: Vec<f32>,
}

impl Workload {
    /// Seconds for one run, whose vectors must be right.
    fn time(&self, contender: &mut Contender) -> Result<f64> {
        // The threads of the one before may still be spinning.
        std::thread::sleep(Duration::from_millis(50));
        let start = Instant::now();
        let vectors = contender.run(&self.model, &self.text)?;
        let seconds = start.elapsed().as_secs_f64();

        let close = |(a, b): (&f32, &f32)| (a - b).abs() < 1e-4;
        let same =
            vectors.len() == self.expected.len() && vectors.iter().zip(&self.expected).all(close);
        ensure!(same, "{} gives other vectors", contender.name());
        Ok(seconds)
    }

    /// Warms a contender up, and leaves a peer with its best size of batch.
    fn tune(&self, contender: &mut Contender) -> Result<()> {
        self.time(contender)?;
        let mut best = (f64::INFINITY, 0);
        for size in BUDGETS {
            let Contender::Peer(.., budget) = contender else {
                return Ok(());
            };
            *budget = size;
            let seconds = self.time(contender)?;
            eprintln!("{}: {:.0} ms", contender.name(), seconds * 1e3);
            if seconds < best.0 {
                best = (seconds, size);
            }
        }
        if let Contender::Peer(.., budget) = contender {
            *budget = best.1;
        }
        Ok(())
    }
}

/// The least, the median and the greatest.
fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    [0, values.len() / 2, values.len() - 1].map(|i| values[i])
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    ensure!(cli.copies > 0 && cli.rounds > 0, "there is nothing to time");
    let files = ModelFiles::find(&cli.model)?;
    #[cfg(feature = "candle")]
    if cli.candle.is_some() {
        return candle::serve(&files);
    }

    let mut contenders = vec![Contender::laneway(2)?, Contender::laneway(1)?];
    if cfg!(feature = "candle") {
        let this = std::env::current_exe()?;
        let args = [
            "--model".as_ref(),
            cli.model.as_os_str(),
            "--candle".as_ref(),
        ];
        contenders.extend(Contender::peers("candle", this.as_ref(), &args)?);
    }
    if let Some(python) = &cli.python {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/onnx/serve.py");
        contenders.extend(Contender::peers("ONNX Runtime", || {
            command(python, script)
        })?);
    }

    let model = Model::load(&files)?;
    let text = include_str!("../../sentences.txt").repeat(cli.copies);
    let tokens = Lines::new(text.as_bytes()).map(|line| Ok(model.tokenize(&line?)?.len()));
    let tokens = tokens.sum::<Result<usize>>()?;
    let expected = contenders[0].run(&model, &text)?;
    println!("{} lines, {tokens} tokens\n", text.lines().count());
    let workload = Workload {
        model,
        text,
        expected,
    };
    for contender in &mut contenders {
        workload.tune(contender)?;
    }

    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..cli.rounds {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            times.push(workload.time(contender)?);
        }
    }
    println!("| Contender | Median, ms | Ratio to two workers | Range |\n|---|--:|--:|--:|");
    for (contender, own) in contenders.iter().zip(&times) {
        let [_, ms, _] = spread(own.iter().map(|seconds| seconds * 1e3));
        let [least, ratio, most] = spread(own.iter().zip(&times[0]).map(|(own, two)| own / two));
        let name = contender.name();
        println!("| {name} | {ms:.0} | {ratio:.2} | {least:.2} to {most:.2} |");
    }
    Ok(())
}
