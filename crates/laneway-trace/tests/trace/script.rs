//! Makes up a run, task by task. Times are nanoseconds.

use laneway_trace::format::*;
use laneway_trace::{AccessMode, CoreType, Lane, Mode, RunInfo, Trace};

pub const US: u64 = 1000;

pub struct Script {
    builder: TraceBuilder,
    pub log: DependencyLog,
    run: RunInfo,
    kernels: Vec<String>,
    tasks: u64,
    kernel: u32,
    flags: u8,
}

impl Script {
    /// A run on CPU lanes `0..workers`, with dependency capture.
    pub fn new(mode: Mode, workers: u32) -> Self {
        let mut builder = TraceBuilder::new();
        (0..workers).for_each(|id| builder.push(&Chunk::Lane(Lane::core(id, CoreType::Cpu))));
        let run = RunInfo::new(1, mode, workers).with_dependencies(true);
        Self {
            builder,
            log: DependencyLog::new(),
            run,
            kernels: Vec::new(),
            tasks: 0,
            kernel: 0,
            flags: 0,
        }
    }

    pub fn without_dependencies(mut self) -> Self {
        self.run.dependencies = false;
        self
    }

    pub fn at_level(mut self, level: u8) -> Self {
        self.run.level = level;
        self
    }

    pub fn push(&mut self, chunk: Chunk<'_>) -> &mut Self {
        self.builder.push(&chunk);
        self
    }

    /// Begins a task. Tokens count from zero.
    pub fn task(&mut self, kernel: &str, submitted: Option<u64>) -> &mut Self {
        let known = self.kernels.iter().position(|name| name == kernel);
        self.kernel = known.unwrap_or(self.kernels.len()) as u32;
        if known.is_none() {
            self.kernels.push(kernel.into());
            self.builder.push(&Chunk::KernelName {
                id: self.kernel,
                name: kernel,
            });
        }
        self.log
            .task(self.tasks, [self.kernel as i32, -1, -1], submitted);
        self.tasks += 1;
        self
    }

    pub fn after(&mut self, tokens: impl IntoIterator<Item = u64>) -> &mut Self {
        tokens.into_iter().for_each(|token| self.log.after(token));
        self
    }

    pub fn access(&mut self, mode: AccessMode, region: &[(usize, usize)]) -> &mut Self {
        self.log.access(0, mode, region.iter().copied());
        self
    }

    /// The current task ran on `lane`.
    pub fn ran(&mut self, lane: u32, start: u64, len: u64) -> &mut Self {
        self.part(lane, start, len, 0, 0)
    }

    /// One block or slot of it did.
    pub fn part(&mut self, lane: u32, start: u64, len: u64, block: u16, slot: u8) -> &mut Self {
        let (token, kernel) = (self.tasks - 1, self.kernel);
        let record = CoreRecord {
            token,
            start,
            end: start + len,
            kernel,
            block,
            slot,
            flags: self.flags,
        };
        self.push(Chunk::CoreRecords {
            lane,
            records: &[record],
        })
    }

    /// It ran once more: a block of a loop, or a later poll of a future.
    pub fn flagged(&mut self, flags: u8, lane: u32, start: u64, len: u64) -> &mut Self {
        self.flags = flags;
        self.part(lane, start, len, u16::MAX, 0).flags = 0;
        self
    }

    /// The next task has this token, and the later ones count on from it.
    pub fn at_token(&mut self, token: u64) -> &mut Self {
        self.tasks = token;
        self
    }

    pub fn finish(mut self) -> Trace {
        if self.run.dependencies {
            self.builder
                .push(&Chunk::Dependencies(&self.log.take(Vec::new())));
        }
        self.builder.push(&Chunk::Run(&self.run));
        self.builder.push(&Chunk::End);
        self.builder.finish()
    }
}
