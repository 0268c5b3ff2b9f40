//! Times laneway on one and two workers against candle and ONNX Runtime. The README has the method.

#[cfg(feature = "candle")]
mod candle;
mod contender;
mod server;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use contender::Contender;
use minilm::{DEFAULT_MODEL, Lines, Model, ModelFiles};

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
    #[arg(long, default_value_t = 4)]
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
        for size in [BUDGETS; 2].concat() {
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

    let mut contenders = Vec::from(Contender::laneways()?);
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
        contenders.extend(Contender::peers(
            "ONNX Runtime",
            python,
            &[script.as_ref()],
        )?);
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
