//! The pieces that a trace is made of.

use super::{CoreRecord, PhaseRecord, SchedulerRecord, coded_enum};
use crate::RecordKind;

/// One piece of a trace. Where a chunk describes something with an id, the last one wins.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum Chunk<'a> {
    /// The run's settings.
    Run(&'a RunInfo),
    /// A clock, or a better estimate of one.
    Clock(Clock),
    /// A lane.
    Lane(Lane),
    /// The name of kernel `id`. It may follow the records that use it.
    KernelName { id: u32, name: &'a str },
    /// A `label` for the one task `token`.
    TaskLabel { token: u64, label: &'a str },
    /// Core `records` of a `lane`.
    CoreRecords {
        lane: u32,
        records: &'a [CoreRecord],
    },
    /// Scheduler `records` of a `lane`.
    SchedulerRecords {
        lane: u32,
        records: &'a [SchedulerRecord],
    },
    /// Phase `records` of a `lane`.
    PhaseRecords {
        lane: u32,
        records: &'a [PhaseRecord],
    },
    /// Bytes from a [`DependencyLog`](super::DependencyLog). These chunks keep their order.
    Dependencies(&'a [u8]),
    /// How many records of a `kind` a `lane` has `written` so far, and how many of those were
    /// `dropped`: for want of a buffer, by a failing disk, or by a flight recorder.
    Counts {
        lane: u32,
        kind: RecordKind,
        written: u64,
        dropped: u64,
    },
    /// How many entries of the dependency log were dropped so far.
    DependenciesDropped(u64),
    /// Task `token` failed with this `message`.
    Failed { token: u64, message: &'a str },
    /// These tasks never ran.
    Cancelled(&'a [u64]),
    /// A remark for whoever reads the trace. Reports show it.
    Note(&'a str),
    /// The trace is whole. A file without this chunk opens with a warning.
    End,
}

/// The settings of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunInfo {
    /// The profiling level, 0 to 4.
    pub level: u8,
    /// How the tasks were described.
    pub mode: Mode,
    /// The number of CPU workers, the calling thread included.
    pub workers: u32,
    /// Whether dependencies were captured.
    pub dependencies: bool,
    /// What was run, or nothing.
    pub title: String,
}

impl RunInfo {
    /// A run with no title and no dependency capture.
    pub fn new(level: u8, mode: Mode, workers: u32) -> Self {
        Self {
            level,
            mode,
            workers,
            dependencies: false,
            title: String::new(),
        }
    }

    /// Says whether dependencies are captured.
    pub fn with_dependencies(self, dependencies: bool) -> Self {
        Self {
            dependencies,
            ..self
        }
    }

    /// Sets the title.
    pub fn with_title(self, title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..self
        }
    }
}

coded_enum! {
    /// How a run's tasks were described.
    Mode {
        /// All at once, before the run.
        Graph = 0, "graph";
        /// One by one, while earlier ones ran.
        Stream = 1, "stream";
        /// By something other than the runtime, such as a program under the QPU emulator.
        External = 2, "external";
    }
}

/// A linear map from one clock's ticks to the host's nanoseconds:
/// `origin_ns + (ticks - origin_ticks) * ns_per_tick`.
///
/// A clock that no chunk describes counts nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Clock {
    /// The id by which lanes name this clock.
    pub id: u32,
    /// A reading of this clock.
    pub origin_ticks: u64,
    /// The host's time at that reading, from a zero that all of the trace's clocks share.
    pub origin_ns: i64,
    /// The length of a tick.
    pub ns_per_tick: f64,
}

impl Clock {
    /// The id of the host's clock, which also stamps the dependency log.
    pub const HOST: u32 = 0;

    /// A clock that read `origin_ticks` at the host's time `origin_ns`.
    pub fn new(id: u32, origin_ticks: u64, origin_ns: i64, ns_per_tick: f64) -> Self {
        Self {
            id,
            origin_ticks,
            origin_ns,
            ns_per_tick,
        }
    }
}

/// One row of the timeline: a core, a control thread or the orchestrator.
///
/// A CPU worker is its own scheduler, so its one lane holds records of all three kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lane {
    /// Unique in the trace. Exports call it `core_id`.
    pub id: u32,
    /// What the lane does.
    pub role: Role,
    /// The kind of core. Control threads and the orchestrator run on the CPU.
    pub core_type: CoreType,
    /// The cluster of a core that belongs to one.
    pub cluster: Option<u32>,
    /// The [`Clock`] of the lane's records.
    pub clock: u32,
    /// Who supplied their times.
    pub source: TimeSource,
}

impl Lane {
    /// A core that times itself on the host's clock.
    pub fn core(id: u32, core_type: CoreType) -> Self {
        Self {
            id,
            role: Role::Core,
            core_type,
            cluster: None,
            clock: Clock::HOST,
            source: TimeSource::Core,
        }
    }

    /// A device's control thread.
    pub fn scheduler(id: u32) -> Self {
        Self {
            role: Role::Scheduler,
            ..Self::core(id, CoreType::Cpu)
        }
    }

    /// The thread that submits tasks.
    pub fn orchestrator(id: u32) -> Self {
        Self {
            role: Role::Orchestrator,
            ..Self::core(id, CoreType::Cpu)
        }
    }

    /// Puts the core in a cluster.
    pub fn in_cluster(self, cluster: u32) -> Self {
        Self {
            cluster: Some(cluster),
            ..self
        }
    }

    /// Names the clock of the lane's records, and who read it.
    pub fn timed_by(self, clock: u32, source: TimeSource) -> Self {
        Self {
            clock,
            source,
            ..self
        }
    }
}

coded_enum! {
    /// What a lane does.
    Role {
        /// Runs kernels.
        Core = 0, "core";
        /// Feeds a device's cores.
        Scheduler = 1, "scheduler";
        /// Submits tasks.
        Orchestrator = 2, "orchestrator";
    }
}

coded_enum! {
    /// A kind of core.
    CoreType {
        /// A worker thread.
        Cpu = 0, "cpu";
        /// The matrix core of a cluster.
        Matrix = 1, "matrix";
        /// A vector core of a cluster.
        Vector = 2, "vector";
        /// A VideoCore IV QPU.
        Qpu = 3, "qpu";
        /// A DMA engine.
        Dma = 4, "dma";
        /// Any other, including those that a later laneway has a name for.
        Other = 255, "other";
    }
}

coded_enum! {
    /// Who supplied a lane's times.
    TimeSource {
        /// The core read a clock itself.
        Core = 0, "core";
        /// The host noted when it saw a task start and end.
        Host = 1, "host";
        /// An emulator noted when it ran the task.
        Emulator = 2, "emulator";
        /// A timing model predicted them.
        Model = 3, "model";
    }
}
