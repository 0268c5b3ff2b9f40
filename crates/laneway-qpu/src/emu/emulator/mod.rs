//! Starting programs and running them.

mod buffer;
mod builder;
mod clock;
mod inspect;

use std::time::{Duration, Instant};

use crate::emu::engine::{Executor, Halt, World};
use crate::emu::machine::Machine;
use crate::emu::memory::Memory;
use crate::emu::monitor::Monitor;
use crate::emu::report::Sources;
use crate::emu::schedule::Schedule;
use crate::emu::timing::Timing;
use crate::emu::{Error, Fault, Finished, Problem, QPUS, Site, Wait, Warning};
pub use buffer::Buffer;
pub use builder::Builder;
pub use inspect::QpuView;

/// Twelve QPUs and their memory. A clone is a snapshot that runs on exactly as the original does.
#[derive(Clone, Debug)]
pub struct Emulator {
    pub(in crate::emu) machine: Machine,
    pub(crate) memory: Memory,
    pub(in crate::emu) monitor: Monitor,
    pub(in crate::emu) sources: Sources,
    pub(in crate::emu) schedule: Schedule,
    executor: Executor,
    warnings: Vec<Warning>,
    pub(super) step_limit: u64,
    /// The instruction count when a program last started or ended.
    last_change: u64,
}

/// What a run cost.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Instructions run, summed over the QPUs.
    pub instructions: u64,
    /// Instructions run by each QPU.
    pub per_qpu: [u64; QPUS],
    /// The host's time, which says nothing about a Pi's.
    pub elapsed: Duration,
}

/// How the QPUs stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// No program is running or queued.
    Idle,
    /// Some program can go on.
    Running,
    /// Every running program waits. That is a deadlock, unless one launched later ends the wait;
    /// [`Emulator::wait`] gives the fault that says what each waits for.
    Stalled,
}

impl Emulator {
    /// An emulator with the default settings.
    ///
    /// # Errors
    /// If the host has no room for GPU memory.
    pub fn new() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// Settings to change before making one.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(in crate::emu) fn assemble(builder: &Builder, memory: Memory, executor: Executor) -> Self {
        Self {
            machine: Machine::new(),
            memory,
            monitor: Monitor {
                stale: builder.stale_caches.then(Box::default),
                allows_stray_stores: builder.stray_stores,
                hazards: builder.check.then(Box::default),
                timing: (builder.model).map(|model| Box::new(Timing::new(model, builder.timeline))),
                ..Monitor::default()
            },
            sources: Sources::default(),
            schedule: Schedule::new(builder.seed),
            executor,
            warnings: Vec::new(),
            step_limit: builder.step_limit,
            last_change: 0,
        }
    }

    /// Runs `code` once for each list of uniforms, on QPUs 0, 1 and so on, until all have ended.
    ///
    /// Copies beyond the twelfth start as others end. What a fault left running is stopped first.
    ///
    /// # Errors
    /// If a program [faults](Fault), or GPU memory has no room for the uniforms.
    pub fn run<U: AsRef<[u32]>>(
        &mut self,
        code: &Buffer,
        uniforms: impl IntoIterator<Item = U>,
    ) -> Result<Stats, Error> {
        self.prepare_run();
        let mut buffers = Vec::new();
        let launched = uniforms.into_iter().try_for_each(|uniforms| {
            let buffer = self.upload(uniforms.as_ref())?;
            self.launch(code.address(), buffer.address());
            buffers.push(buffer);
            Ok(())
        });
        let result = launched.and_then(|()| Ok(self.wait()?));
        buffers.into_iter().for_each(|buffer| self.free(buffer));
        result
    }

    pub(in crate::emu) fn prepare_run(&mut self) {
        if self.progress() != Progress::Idle {
            self.reset();
        }
        self.clear_caches();
    }

    /// Starts a program on the first idle QPU, or queues it. Nothing runs until
    /// [`wait`](Self::wait), [`advance`](Self::advance) or [`step`](Self::step).
    pub fn launch(&mut self, code: u32, uniforms: u32) {
        if self.progress() == Progress::Idle {
            self.monitor.host_synchronised();
        }
        self.machine.launch(code, uniforms, &mut self.monitor);
        self.last_change = self.machine.executed();
    }

    /// Runs until every program has ended.
    ///
    /// # Errors
    /// If a program faults, which includes a deadlock and reaching the step limit.
    pub fn wait(&mut self) -> Result<Stats, Fault> {
        let (before, start) = (self.instructions(), Instant::now());
        loop {
            match self.advance(u64::MAX)? {
                Progress::Idle => break,
                Progress::Running => {}
                Progress::Stalled => return Err(self.deadlock()),
            }
        }
        Ok(self.stats_since(before, start))
    }

    pub(in crate::emu) fn stats_since(&self, before: [u64; QPUS], start: Instant) -> Stats {
        let after = self.instructions();
        let per_qpu: [u64; QPUS] = std::array::from_fn(|qpu| after[qpu] - before[qpu]);
        Stats {
            instructions: per_qpu.iter().sum(),
            per_qpu,
            elapsed: start.elapsed(),
        }
    }

    /// Runs until a program ends, or for at least `instructions`, or until no QPU can go on.
    ///
    /// Where a run is paused does not change its result.
    ///
    /// # Errors
    /// If a program faults. A deadlock is no error here, but [`Progress::Stalled`].
    pub fn advance(&mut self, instructions: u64) -> Result<Progress, Fault> {
        self.executor.revalidate(&self.memory);
        let outcome = self.run_rounds(instructions);
        self.machine.complete_lookups(&self.memory);
        outcome
    }

    fn run_rounds(&mut self, instructions: u64) -> Result<Progress, Fault> {
        let (start, ended) = (self.machine.executed(), self.machine.ended);
        let mut now = start;
        while self.progress() == Progress::Running {
            if now - self.last_change >= self.step_limit {
                return Err(Fault::step_limit(self.step_limit, self.busy_sites()));
            }
            let mut world = World {
                machine: &mut self.machine,
                memory: &mut self.memory,
                monitor: &mut self.monitor,
            };
            let outcome = self.schedule.round(&mut world, &mut self.executor);
            outcome.map_err(|halt| self.fault(halt))?;
            now = self.machine.executed();
            if self.machine.ended != ended {
                self.last_change = now;
                break;
            } else if now - start >= instructions {
                break;
            }
        }
        Ok(self.progress())
    }

    /// Runs one instruction of one QPU. Gives `false` if it is idle or must wait.
    ///
    /// # Panics
    /// If there is no such QPU.
    pub fn step(&mut self, qpu: usize) -> Result<bool, Fault> {
        let before = self.machine.qpus[qpu].executed;
        if self.machine.can_run(qpu) {
            let mut world = World {
                machine: &mut self.machine,
                memory: &mut self.memory,
                monitor: &mut self.monitor,
            };
            world.step(qpu).map_err(|halt| self.fault(halt))?;
        }
        Ok(self.machine.qpus[qpu].executed != before)
    }

    /// How the QPUs stand now.
    pub fn progress(&self) -> Progress {
        if (0..QPUS).any(|qpu| self.machine.can_run(qpu)) {
            Progress::Running
        } else if self.machine.busy().next().is_some() {
            Progress::Stalled
        } else {
            Progress::Idle
        }
    }

    /// The fault that says what each [stalled](Progress::Stalled) QPU waits for.
    pub(crate) fn deadlock(&self) -> Fault {
        Fault::deadlock(self.busy_sites())
    }

    /// Stops every program, empties the queue, and frees the mutex and the semaphores.
    pub fn reset(&mut self) {
        self.machine.reset();
        if let Some(timing) = &mut self.monitor.timing {
            timing.reset();
        }
    }

    /// Empties V3D's caches, as a host must before QPUs read what has changed.
    pub fn clear_caches(&mut self) {
        self.clear_some_caches(true, !0);
    }

    /// Only stale caches tell the L2 and the `slices`' caches apart.
    pub(crate) fn clear_some_caches(&mut self, l2: bool, slices: u32) {
        self.monitor.caches_cleared();
        if let Some(stale) = &mut self.monitor.stale {
            stale.clear(l2, slices);
        }
    }

    /// The warnings since the last call.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        self.describe_warnings();
        std::mem::take(&mut self.warnings)
    }

    /// The programs that have ended since the last call, in that order; at most the last 65,536.
    /// A program that is launched after this cannot [race](crate::emu::Concern::VpmRace) with them.
    pub fn take_finished(&mut self) -> Vec<Finished> {
        if let Some(hazards) = &mut self.monitor.hazards {
            hazards.ends_seen();
        }
        self.machine.finished.drain(..).collect()
    }

    /// Gives new notes their source lines, while their code is still in memory.
    pub(in crate::emu) fn describe_warnings(&mut self) {
        for (concern, qpu, pc) in self.monitor.notes.new.drain(..) {
            let location = self
                .sources
                .find(pc)
                .and_then(|(program, offset)| program.location(offset));
            if location
                .zip(concern.rule())
                .is_some_and(|(at, rule)| at.allows(rule))
            {
                continue;
            }
            let site = self.sources.site(&self.memory, qpu, pc);
            self.warnings.push(Warning { concern, site });
        }
    }

    fn fault(&self, Halt { qpu, problem }: Halt) -> Fault {
        if let (Problem::Expectation, Some(fault)) = (problem, self.monitor.probes.failure()) {
            return fault.clone();
        }
        let qpu = &self.machine.qpus[qpu];
        let site = self.sources.site(&self.memory, qpu.number, qpu.pc);
        Fault::new(problem, site, &self.memory)
    }

    pub(crate) fn busy_sites(&self) -> Vec<Site> {
        let shared = &self.machine.shared;
        let current = |wait| match wait {
            Wait::Mutex { .. } => Wait::Mutex {
                holder: shared.mutex_holder,
            },
            wait => wait,
        };
        let sites = self.machine.busy().map(|qpu| Site {
            waiting: qpu.waiting.filter(|&wait| shared.blocks(wait)).map(current),
            ..self.sources.site(&self.memory, qpu.number, qpu.pc)
        });
        sites.collect()
    }
}
