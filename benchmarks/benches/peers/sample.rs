//! Taking samples.
//!
//! Every sample, laneway's too, is a process of its own. So all contenders start from a fresh
//! heap, and none has a thread alive while another is measured.
//!
//! The process reads native-endian 32-bit words from standard input: the fields of [`Request`],
//! the number of tasks, and for each task its number of predecessors and three places for them.
//! It checks that every task ran once per pass, and prints lines of `NAME VALUE`, all per task:
//! `run_ns` for each timed run and, for a graph, `build_ns`, `peak_bytes` and `retained_bytes`.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use benchmarks::stats::median;
use laneway_kernels::shapes::{Body, Pattern};

use crate::contenders::Contender;
use crate::options::Options;

/// How a contender is to run a pattern.
#[derive(Clone, Copy)]
pub struct Request {
    pub workers: u32,
    pub body: Body,
    /// laneway's profile level. Any level above 0 turns on Taskflow's profiler.
    pub level: u32,
    pub dependencies: bool,
    /// Untimed runs that come first.
    pub warm_up: u32,
    /// Timed runs are repeated until they add up to this. There is always one.
    pub duration_ms: u32,
    /// Above 0, the pattern is the body of a loop that a condition ends after this many passes.
    pub passes: u32,
}

impl Request {
    /// Empty bodies and no profile.
    pub fn new(options: &Options) -> Self {
        Self {
            workers: options.workers,
            body: Body::EMPTY,
            level: 0,
            dependencies: false,
            warm_up: 1,
            duration_ms: 20,
            passes: 0,
        }
    }

    fn encode(&self, pattern: &Pattern) -> Vec<u8> {
        let header = [
            self.workers,
            self.body.steps(),
            self.level,
            self.dependencies.into(),
            self.warm_up,
            self.duration_ms,
            self.passes,
            pattern.tasks() as u32,
        ];
        let tasks = pattern.predecessors().flat_map(|from| {
            let mut words = [from.len() as u32, 0, 0, 0];
            words[1..=from.len()].copy_from_slice(from);
            words
        });
        let words = header.into_iter().chain(tasks);
        words.flat_map(u32::to_ne_bytes).collect()
    }

    /// Reads what the parent process sent.
    pub fn receive() -> Result<(Self, Pattern)> {
        let mut input = io::stdin().lock();
        let mut word = || {
            let mut bytes = [0; 4];
            let read = input.read_exact(&mut bytes);
            read.map(|()| u32::from_ne_bytes(bytes))
        };
        let request = Self {
            workers: word()?,
            body: Body::from_steps(word()?),
            level: word()?,
            dependencies: word()? != 0,
            warm_up: word()?,
            duration_ms: word()?,
            passes: word()?,
        };
        let mut pattern = Pattern::default();
        for _ in 0..word()? {
            let (count, from) = (word()?, [word()?, word()?, word()?]);
            pattern.push(from.into_iter().take(count as usize));
        }
        Ok((request, pattern))
    }
}

/// Costs per task. NaN where the contender was left out or has no such cost.
#[derive(Clone, Copy)]
pub struct Costs {
    pub run_ns: f64,
    pub build_ns: f64,
    pub peak_bytes: f64,
    pub retained_bytes: f64,
}

impl Costs {
    fn medians(replies: &[Reply]) -> Self {
        let of = |name| median(replies.iter().map(|reply| reply.median(name)));
        Self {
            run_ns: of("run_ns"),
            build_ns: of("build_ns"),
            peak_bytes: of("peak_bytes"),
            retained_bytes: of("retained_bytes"),
        }
    }
}

/// Samples each entry once a round, starting each round with the next, and takes the medians.
pub fn interleave<const N: usize>(
    options: &Options,
    pattern: &Pattern,
    entries: [(Contender, Request); N],
) -> Result<[Costs; N]> {
    let mut replies: [Vec<Reply>; N] = std::array::from_fn(|_| Vec::new());
    for round in 0..options.rounds {
        for index in (0..N).map(|turn| (round + turn) % N) {
            let (contender, request) = entries[index];
            if options.includes(contender) && contender.takes_part_in(round) {
                let reply = ask(contender.command()?, &request.encode(pattern));
                replies[index].push(reply.with_context(|| contender.name())?);
            }
        }
    }
    Ok(replies.map(|replies| Costs::medians(&replies)))
}

/// The figures that a process printed.
pub struct Reply(Vec<(String, f64)>);

impl Reply {
    pub fn median(&self, name: &str) -> f64 {
        let named = self.0.iter().filter(|(key, _)| key == name);
        median(named.map(|&(_, value)| value))
    }
}

/// Runs one process to its end.
pub fn ask(mut command: Command, input: &[u8]) -> Result<Reply> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().context("cannot start")?;
    let sent = child.stdin.take().expect("it is piped").write_all(input);
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "failed with {}", output.status);
    ensure!(sent.is_ok(), "did not read its request");

    let parse = |line: &str| match line.split_once(' ') {
        Some((name, value)) => Ok((name.to_owned(), value.parse()?)),
        None => bail!("printed {line:?}, which is no figure"),
    };
    let lines = str::from_utf8(&output.stdout)?.lines();
    lines.map(parse).collect::<Result<_>>().map(Reply)
}
