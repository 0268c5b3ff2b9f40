//! The ways from text to vectors that are timed.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use laneway::{Level, RunOptions, Runtime};
use minilm::{Grain, Lines, Model, embed};

use crate::BUDGETS;
use crate::server::Server;

pub enum Contender {
    Laneway(Runtime),
    /// One worker on each half of the lines. They never meet, so this is what the machine's second
    /// core is worth.
    Halves([Runtime; 2]),
    /// Its name, servers that share the lines equally, and the most tokens in a batch.
    Peer(&'static str, Vec<Server>, usize),
}

impl Contender {
    /// The first is the one that all are compared with.
    pub fn laneways() -> Result<[Self; 3]> {
        let options = RunOptions::new().profile(Level::Kernels);
        let runtime = |workers| {
            let threads = Runtime::builder().workers(workers).build();
            threads.map(|threads| threads.with_options(options.clone()))
        };
        Ok([
            Self::Laneway(runtime(2)?),
            Self::Laneway(runtime(1)?),
            Self::Halves([runtime(1)?, runtime(1)?]),
        ])
    }

    /// Both ways to use two threads: within each operation, and on half of the lines each.
    pub fn peers(name: &'static str, program: &Path, args: &[&OsStr]) -> Result<[Self; 2]> {
        let start = |threads| Server::start(Command::new(program).args(args), threads);
        let ways = [vec![start(2)?], vec![start(1)?, start(1)?]];
        Ok(ways.map(|servers| Self::Peer(name, servers, BUDGETS[0])))
    }

    pub fn name(&self) -> String {
        match self {
            Self::Laneway(runtime) if runtime.workers() == 1 => "laneway, one worker".into(),
            Self::Laneway(_) => "laneway, two workers".into(),
            Self::Halves(_) => "laneway, one worker on each half".into(),
            Self::Peer(name, servers, budget) => {
                let way = ["two threads", "a process on each half"][servers.len() - 1];
                format!("{name}, {way}, batches of {budget}")
            }
        }
    }

    pub fn run(&mut self, model: &Model, text: &str) -> Result<Vec<f32>> {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        match self {
            Self::Laneway(runtime) => run_laneway(runtime, model, text),
            Self::Halves([one, other]) => std::thread::scope(|scope| {
                let (top, bottom) = lines.split_at(lines.len() / 2);
                let bottom = scope.spawn(|| run_laneway(other, model, &bottom.concat()));
                let top = run_laneway(one, model, &top.concat())?;
                Ok([top, bottom.join().expect("it does not panic")?].concat())
            }),
            Self::Peer(_, servers, budget) => {
                let share = lines.len().div_ceil(servers.len());
                for (server, lines) in servers.iter_mut().zip(lines.chunks(share)) {
                    server.ask(*budget, lines)?;
                }
                let mut vectors = vec![0.0; lines.len() * model.width()];
                let parts = vectors.chunks_mut(share * model.width());
                for (server, part) in servers.iter_mut().zip(parts) {
                    server.answer(part)?;
                }
                Ok(vectors)
            }
        }
    }
}

fn run_laneway(runtime: &Runtime, model: &Model, text: &str) -> Result<Vec<f32>> {
    let sentences = Lines::new(text.as_bytes()).map(|line| model.tokenize(&line?));
    let mut vectors = Vec::new();
    embed(runtime, model, Grain::default(), sentences, |rows| {
        vectors.extend(rows);
        Ok(())
    })?;
    Ok(vectors)
}
