//! A peer in a process of its own, where its threads can be counted.
//!
//! It answers each line of JSON, `[BUDGET, [LINE, ...]]`, with the vectors as raw floats. The budget
//! is the most tokens in a batch.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

pub struct Server(Child);

impl Server {
    pub fn start(command: &mut Command, threads: usize) -> Result<Self> {
        let threads = threads.to_string();
        command
            .arg(&threads)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        command
            .env("RAYON_NUM_THREADS", &threads)
            .env("OPENBLAS_NUM_THREADS", "1");
        // Otherwise glibc hands large tensors back to the system, and each new one faults in.
        command
            .env("MALLOC_MMAP_THRESHOLD_", "33554432")
            .env("MALLOC_TRIM_THRESHOLD_", "1073741824");
        Ok(Self(
            command.spawn().with_context(|| format!("{command:?}"))?,
        ))
    }

    pub fn ask(&mut self, budget: usize, lines: &[&str]) -> Result<()> {
        let request = serde_json::to_string(&(budget, lines))? + "\n";
        let input = self.0.stdin.as_mut().expect("it is piped");
        Ok(input.write_all(request.as_bytes())?)
    }

    pub fn answer(&mut self, vectors: &mut [f32]) -> Result<()> {
        let output = self.0.stdout.as_mut().expect("it is piped");
        let answer = output.read_exact(bytemuck::cast_slice_mut(vectors));
        answer.context("a peer gave no answer")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        let _ = self.0.wait();
    }
}
