//! A run's records as they were collected. Everything else is derived from them on demand.

mod builder;
mod file;
mod lane_records;
mod segments;

use std::collections::BTreeMap;
use std::fmt;

pub use builder::TraceBuilder;
pub use lane_records::{LaneRecords, RecordCounts};

use crate::{Clock, Lane, Mode, RecordKind, RunInfo, Warning};

/// The contents of a trace, in memory. `laneway_trace::Trace::from` takes them over without a
/// copy, to analyse them.
#[derive(Clone)]
pub struct TraceData {
    run: RunInfo,
    clocks: BTreeMap<u32, Clock>,
    lanes: BTreeMap<u32, LaneRecords>,
    kernel_names: BTreeMap<u32, String>,
    labels: BTreeMap<u64, String>,
    /// One element for each chunk.
    dependency_log: Vec<Box<[u8]>>,
    dependencies_dropped: u64,
    failures: BTreeMap<u64, String>,
    cancelled: Vec<u64>,
    notes: Vec<String>,
    ended: bool,
    warnings: Vec<Warning>,
}

impl TraceData {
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

    /// Each lane with its records, in the order of their ids.
    pub fn lane_records(&self) -> impl ExactSizeIterator<Item = &LaneRecords> {
        self.lanes.values()
    }

    /// The clock with this id, if a chunk describes it.
    pub fn clock(&self, id: u32) -> Option<&Clock> {
        self.clocks.get(&id)
    }

    /// The kernels' names, by id.
    pub fn kernel_names(&self) -> &BTreeMap<u32, String> {
        &self.kernel_names
    }

    /// The tasks' labels, by token.
    pub fn labels(&self) -> &BTreeMap<u64, String> {
        &self.labels
    }

    /// The chunks of the dependency log, each to be read by a [`Decoder`](crate::log::Decoder).
    pub fn dependency_log(&self) -> &[Box<[u8]>] {
        &self.dependency_log
    }

    /// How many entries of the dependency log were dropped.
    pub fn dependencies_dropped(&self) -> u64 {
        self.dependencies_dropped
    }

    /// The messages of the tasks that failed, by token.
    pub fn failures(&self) -> &BTreeMap<u64, String> {
        &self.failures
    }

    /// The tokens of the tasks that never ran.
    pub fn cancelled(&self) -> &[u64] {
        &self.cancelled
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

impl fmt::Debug for TraceData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TraceData")
            .field("run", &self.run)
            .field("lanes", &self.lanes.len())
            .field("records", &self.record_counts(RecordKind::Core))
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}
