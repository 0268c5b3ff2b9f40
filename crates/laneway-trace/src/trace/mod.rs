//! A run's records as they were collected. Everything else is derived from them on demand.

mod builder;
mod file;
mod segments;
mod warning;

use std::collections::BTreeMap;
use std::fmt;

pub use builder::TraceBuilder;
use segments::Segments;
pub use warning::Warning;

use crate::format::{Clock, CoreRecord, PhaseRecord, SchedulerRecord};
use crate::{CoreType, Lane, Mode, RecordKind, RunInfo};

/// The profile of one run.
#[derive(Clone)]
pub struct Trace {
    pub(crate) run: RunInfo,
    pub(crate) clocks: BTreeMap<u32, Clock>,
    pub(crate) lanes: BTreeMap<u32, LaneRecords>,
    pub(crate) kernel_names: BTreeMap<u32, String>,
    pub(crate) labels: BTreeMap<u64, String>,
    /// One element for each chunk.
    pub(crate) dependency_log: Vec<Box<[u8]>>,
    pub(crate) dependencies_dropped: u64,
    pub(crate) failures: BTreeMap<u64, String>,
    pub(crate) cancelled: Vec<u64>,
    pub(crate) notes: Vec<String>,
    pub(crate) ended: bool,
    pub(crate) warnings: Vec<Warning>,
}

#[derive(Clone)]
pub(crate) struct LaneRecords {
    pub lane: Lane,
    pub core: Segments<CoreRecord>,
    pub scheduler: Segments<SchedulerRecord>,
    pub phases: Segments<PhaseRecord>,
    /// Written and dropped, as last reported, for each [`RecordKind`].
    pub reported: [Option<(u64, u64)>; 3],
}

/// What became of the records of one kind.
///
/// In a whole trace, `written == collected + dropped`. The three are counted apart, so this is a
/// real check; a cut or damaged file may fail it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordCounts {
    /// Produced, by the count of whoever wrote them.
    pub written: u64,
    /// Present in the trace.
    pub collected: u64,
    /// Given up, so that the run would not have to wait.
    pub dropped: u64,
}

impl RecordCounts {
    /// The records that were written but are neither in the trace nor counted as dropped.
    pub fn missing(&self) -> u64 {
        self.written
            .saturating_sub(self.collected)
            .saturating_sub(self.dropped)
    }
}

impl Trace {
    fn empty() -> Self {
        Self {
            run: RunInfo::new(0, Mode::External, 0),
            clocks: BTreeMap::new(),
            lanes: BTreeMap::new(),
            kernel_names: BTreeMap::new(),
            labels: BTreeMap::new(),
            dependency_log: Vec::new(),
            dependencies_dropped: 0,
            failures: BTreeMap::new(),
            cancelled: Vec::new(),
            notes: Vec::new(),
            ended: false,
            warnings: Vec::new(),
        }
    }

    /// The run's settings.
    pub fn run_info(&self) -> &RunInfo {
        &self.run
    }

    /// The lanes, in the order of their ids.
    pub fn lanes(&self) -> impl ExactSizeIterator<Item = &Lane> {
        self.lanes.values().map(|records| &records.lane)
    }

    /// Remarks left by whoever recorded the trace.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What was wrong with the file that the trace was read from.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// What became of the records of one kind, over all lanes.
    pub fn record_counts(&self, kind: RecordKind) -> RecordCounts {
        let lanes = self
            .lanes
            .values()
            .map(|lane| lane.counts(kind, self.ended));
        lanes.fold(RecordCounts::default(), |sum, lane| RecordCounts {
            written: sum.written.saturating_add(lane.written),
            collected: sum.collected + lane.collected,
            dropped: sum.dropped.saturating_add(lane.dropped),
        })
    }

    /// What became of one lane's records of one kind.
    pub fn lane_record_counts(&self, lane: u32, kind: RecordKind) -> RecordCounts {
        self.lanes
            .get(&lane)
            .map(|lane| lane.counts(kind, self.ended))
            .unwrap_or_default()
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace")
            .field("run", &self.run)
            .field("lanes", &self.lanes.len())
            .field("records", &self.record_counts(RecordKind::Core))
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}

impl LaneRecords {
    /// A lane is taken for a CPU worker until a chunk describes it.
    fn new(id: u32) -> Self {
        Self {
            lane: Lane::core(id, CoreType::Cpu),
            core: Segments::default(),
            scheduler: Segments::default(),
            phases: Segments::default(),
            reported: [None; 3],
        }
    }

    fn counts(&self, kind: RecordKind, ended: bool) -> RecordCounts {
        let collected = match kind {
            RecordKind::Core => self.core.len(),
            RecordKind::Scheduler => self.scheduler.len(),
            RecordKind::Phase => self.phases.len(),
        } as u64;
        let (written, dropped) = match self.reported[kind as usize] {
            Some(reported) if ended => reported,
            // A cut file's counts are older than its records, so they are only a lower bound.
            Some((written, dropped)) => (written.max(collected.saturating_add(dropped)), dropped),
            None => (collected, 0),
        };
        RecordCounts {
            written,
            collected,
            dropped,
        }
    }
}
