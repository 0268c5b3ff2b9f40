//! Turns a run's buffers into chunks, each record once, and keeps the counts that reconcile them.

use std::sync::Arc;

use laneway_format::{Chunk, CoreRecord, PhaseRecord, SchedulerRecord, TraceBuilder};
use laneway_trace::{CoreType, Lane, RecordKind};

use super::buffer::Published;
use super::device::ForeignClock;
use super::exchange::{Batch, Holdings, Records};
use super::{Level, Recording, clock};
use crate::sched::Faults;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::lock;

/// Whose records or log entries a chunk holds, and how many.
#[derive(Clone, Copy)]
pub(super) enum Load {
    Nothing,
    Records { tally: usize, count: u64 },
    Log { entries: u64 },
}

/// Where chunks go.
pub(super) trait Sink {
    /// Returns `false` if the chunk was lost.
    fn put(&mut self, chunk: &Chunk<'_>, load: Load) -> bool;

    /// The sink, if it can keep whole buffers instead of copies.
    fn in_memory(&mut self) -> Option<&mut TraceBuilder> {
        None
    }
}

impl Sink for TraceBuilder {
    fn in_memory(&mut self) -> Option<&mut TraceBuilder> {
        Some(self)
    }

    fn put(&mut self, chunk: &Chunk<'_>, _: Load) -> bool {
        self.push(chunk);
        true
    }
}

#[derive(Clone, Copy, Default)]
struct Account {
    /// The position in the track up to which records have been dealt with.
    passed: u64,
    lost: u64,
    /// The counts that the sink was last told.
    told: Option<(u64, u64)>,
}

pub(super) struct Emitter<'a, S> {
    pub sink: S,
    recording: &'a Recording,
    accounts: Vec<Account>,
    log_lost: u64,
    names_told: usize,
    device_lanes_told: usize,
    clocks_told: Vec<ForeignClock>,
    scratch: Vec<u64>,
}

impl<'a, S: Sink> Emitter<'a, S> {
    pub fn new(recording: &'a Recording, sink: S) -> Self {
        let mut emitter = Self {
            sink,
            recording,
            accounts: Vec::new(),
            log_lost: 0,
            names_told: 0,
            device_lanes_told: 0,
            clocks_told: Vec::new(),
            scratch: Vec::new(),
        };
        emitter.header();
        emitter
    }

    pub fn header(&mut self) {
        let recording = self.recording;
        self.plain(&Chunk::Run(&recording.info));
        self.clocks();
        self.device_lanes_told = 0;
        self.device_lanes();
        for worker in 0..recording.info.workers {
            self.plain(&Chunk::Lane(Lane::core(worker, CoreType::Cpu)));
        }
        if recording.level >= Level::Orchestrator {
            self.plain(&Chunk::Lane(Lane::orchestrator(
                recording.orchestrator_lane(),
            )));
        }
    }

    /// Emits what is new in `holdings`, and hands each full batch to `done`.
    pub fn records(&mut self, holdings: &mut Holdings, mut done: impl FnMut(Batch)) {
        self.accounts
            .resize(holdings.tallies.len(), Account::default());
        self.device_lanes();
        self.kernel_names();
        for batch in holdings.full.drain(..) {
            match &batch {
                Batch::Records(records) => self.buffer(records),
                Batch::Log(piece) => {
                    let entries = piece.entries;
                    if entries > 0 {
                        self.put(&Chunk::Dependencies(&piece.bytes), Load::Log { entries });
                    }
                    for &(token, ref label) in &piece.labels {
                        self.plain(&Chunk::TaskLabel { token, label });
                    }
                }
            }
            done(batch);
        }
        holdings
            .open
            .iter()
            .flatten()
            .for_each(|records| self.buffer(records));
        self.kernel_names();
    }

    /// Emits the counts that have changed, or `all` of them. Returns whether the sink took them.
    pub fn counts(&mut self, holdings: &Holdings, all: bool) -> bool {
        let (mut whole, mut changed) = (true, all);
        for tally in &holdings.tallies {
            let Account { passed, lost, told } = self.accounts[tally.index];
            let starved = tally.dropped.load(Relaxed);
            // Until the core has stopped, it has written what has been seen of it.
            let written = tally
                .final_count()
                .filter(|_| all)
                .unwrap_or(passed + starved);
            let dropped = starved + holdings.evicted[tally.index] + lost;
            if all || told != Some((written, dropped)) {
                changed = true;
                self.accounts[tally.index].told = Some((written, dropped));
                whole &= self.plain(&Chunk::Counts {
                    lane: tally.lane,
                    kind: tally.kind,
                    written,
                    dropped,
                });
            }
        }
        if changed {
            whole &= self.plain(&Chunk::DependenciesDropped(
                holdings.log_dropped + self.log_lost,
            ));
        }
        if changed || self.clocks_told != *lock(&self.recording.foreign_clocks) {
            whole &= self.clocks();
        }
        whole
    }

    pub fn faults(&mut self, faults: &Faults) {
        for failure in &faults.failures {
            let (token, message) = (failure.task().token(), failure.message());
            self.plain(&Chunk::Failed { token, message });
        }
        if faults.skipped > 0 {
            self.plain(&Chunk::Cancelled(&faults.skipped_tokens));
        }
        let (all, listed) = (faults.skipped, faults.skipped_tokens.len() as u64);
        if all > listed {
            self.plain(&Chunk::Note(&format!(
                "{all} tasks did not run; {listed} are listed"
            )));
        }
    }

    /// Emits a chunk that holds no records.
    pub fn plain(&mut self, chunk: &Chunk<'_>) -> bool {
        self.sink.put(chunk, Load::Nothing)
    }

    /// Counts what the sink has lost as dropped.
    pub fn lose(&mut self, load: Load) {
        match load {
            Load::Nothing => {}
            Load::Records { tally, count } => self.accounts[tally].lost += count,
            Load::Log { entries } => self.log_lost += entries,
        }
    }

    /// The records and log entries that are not in the sink.
    pub fn dropped(&self, holdings: &Holdings) -> u64 {
        let starved = holdings
            .tallies
            .iter()
            .map(|tally| tally.dropped.load(Relaxed));
        let lost = self.accounts.iter().map(|account| account.lost);
        starved.chain(lost).sum::<u64>() + holdings.log_dropped + self.log_lost
    }

    /// Tells every kernel's name again, in case the sink lost some.
    pub fn all_kernel_names(&mut self) {
        self.names_told = 0;
        self.kernel_names();
    }

    fn clocks(&mut self) -> bool {
        let (host, foreign) = (
            clock::estimate(),
            lock(&self.recording.foreign_clocks).clone(),
        );
        let mut whole = self.plain(&Chunk::Clock(host));
        for clock in &foreign {
            whole &= self.plain(&Chunk::Clock(clock.mapped_to(&host)));
        }
        self.clocks_told = foreign;
        whole
    }

    fn device_lanes(&mut self) {
        let untold = lock(&self.recording.device_lanes)[self.device_lanes_told..].to_vec();
        self.device_lanes_told += untold.len();
        for lane in untold {
            self.plain(&Chunk::Lane(lane));
        }
    }

    fn kernel_names(&mut self) {
        for name in self.recording.kernels.since(self.names_told) {
            let id = self.names_told as u32;
            self.plain(&Chunk::KernelName { id, name: &name });
            self.names_told += 1;
        }
    }

    fn buffer(
        &mut self,
        Records {
            tally,
            buffer,
            first,
        }: &Records,
    ) {
        // A trace in memory is made in one go, so it has seen none of the buffer yet.
        if let Some(builder) = self.sink.in_memory() {
            let record_bytes = match tally.kind {
                RecordKind::Core => size_of::<CoreRecord>(),
                RecordKind::Scheduler => size_of::<SchedulerRecord>(),
                _ => size_of::<PhaseRecord>(),
            };
            let (words, count) =
                Published::new(buffer, record_bytes, &self.recording.exchange.spares);
            builder.share(tally.lane, tally.kind, Arc::new(words));
            self.accounts[tally.index].passed = first + count as u64;
            return;
        }
        let (lane, mut scratch) = (tally.lane, std::mem::take(&mut self.scratch));
        let from = self.accounts[tally.index].passed.saturating_sub(*first) as usize;
        let (count, chunk) = match tally.kind {
            RecordKind::Core => {
                let records = buffer.read(from, &mut scratch);
                (records.len(), Chunk::CoreRecords { lane, records })
            }
            RecordKind::Scheduler => {
                let records = buffer.read(from, &mut scratch);
                (records.len(), Chunk::SchedulerRecords { lane, records })
            }
            _ => {
                let records = buffer.read(from, &mut scratch);
                (records.len(), Chunk::PhaseRecords { lane, records })
            }
        };
        self.accounts[tally.index].passed = first + (from + count) as u64;
        if count > 0 {
            let (tally, count) = (tally.index, count as u64);
            self.put(&chunk, Load::Records { tally, count });
        }
        self.scratch = scratch;
    }

    fn put(&mut self, chunk: &Chunk<'_>, load: Load) {
        if !self.sink.put(chunk, load) {
            self.lose(load);
        }
    }
}
