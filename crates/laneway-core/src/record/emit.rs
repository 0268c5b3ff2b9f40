//! Turns a run's store into chunks, and keeps the counts that reconcile them.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::cast_slice;
use laneway_format::{Chunk, Clock, CoreRecord, CoreType, Lane, RecordKind, RunInfo};

use super::buffer::{CAPACITY, words_in};
use super::level::Level;
use super::log::LogPiece;
use super::names::{self, IdSet};
use super::run::{FIRST_SPARE_LANE, Run};
use super::store::{Batch, Details, Packed, Share, Store};
use crate::sys::clock;

/// The records or log entries in a chunk, which count as dropped if the chunk is lost.
#[derive(Clone, Copy)]
pub(super) enum Payload {
    Records(u32, RecordKind, u64),
    Log(u64),
}

/// Where chunks go.
pub(super) trait Sink {
    fn put(&mut self, chunk: &Chunk<'_>, payload: Option<Payload>);

    /// Keeps some `records` of a lane where they lie, or returns `false` if it wants a copy.
    fn keep(&mut self, _lane: u32, _share: &Share, _records: Range<usize>) -> bool {
        false
    }
}

/// Of one lane and kind.
#[derive(Default)]
struct Counts {
    emitted: u64,
    /// Emitted, but lost by the sink.
    lost: u64,
    /// The written and dropped records that the sink was last told of.
    told: (u64, u64),
}

pub(super) struct Emitter<S> {
    pub sink: S,
    counts: BTreeMap<(u32, usize), Counts>,
    log_lost: u64,
    kernels: IdSet,
    /// What the sink was last told of devices and of dropped log entries.
    told: Details,
    scratch: Vec<u64>,
}

impl<S: Sink> Emitter<S> {
    pub fn new(sink: S) -> Self {
        Self {
            sink,
            counts: BTreeMap::new(),
            log_lost: 0,
            kernels: IdSet::default(),
            told: Details::default(),
            scratch: Vec::with_capacity(64),
        }
    }

    /// Emits the settings and the host's lanes. Called again, it repeats all descriptions so far.
    pub fn header(&mut self, run: &Run) {
        let info = RunInfo::new(run.level as u8, run.mode, run.workers);
        let info = info.with_dependencies(run.dependencies);
        self.plain(&Chunk::Run(&info.with_title(&*run.title)));
        for worker in 0..run.workers {
            self.plain(&Chunk::Lane(Lane::core(worker, CoreType::Cpu)));
        }
        if run.level >= Level::Orchestrator {
            self.plain(&Chunk::Lane(Lane::orchestrator(run.workers)));
        }
        self.told = Details::default();
        (self.kernels.take().into_iter()).for_each(|id| self.name(id));
    }

    /// Emits all that `store` holds but its details. Moves the starts of its open shares on.
    pub fn records(&mut self, run: &Run, store: &mut Store) {
        store.graph_log.iter().for_each(|piece| self.log(piece));
        for batch in &mut store.closed {
            match batch {
                Batch::Shared(share) => self.share(run, share),
                Batch::Packed(packed) => self.packed(packed),
                Batch::Log(piece) => self.log(piece),
            }
        }
        self.packed(&store.tail);
        (store.open.iter_mut()).for_each(|share| self.share(run, share));
    }

    /// Emits the counts, device lanes and clocks that have changed, or all if they are final.
    /// Until then, a lane has written what has been seen of it.
    pub fn counts(&mut self, run: &Run, details: &Details, is_final: bool) {
        let mut has_changed = is_final || self.told.clocks != details.clocks;
        for &lane in &details.device_lanes[self.told.device_lanes.len()..] {
            self.plain(&Chunk::Lane(lane));
            self.told.device_lanes.push(lane);
        }
        run.lanes.for_each(0, &mut |lane, state| {
            for kind in RecordKind::ALL {
                let key = (lane, kind as usize);
                let missed = state.refused[key.1].get(run.id).unwrap_or(0)
                    + details.evicted.get(&key).unwrap_or(&0);
                let written = state.written[key.1].get(run.id);
                if written.is_none() && missed == 0 && !self.counts.contains_key(&key) {
                    continue;
                }
                let counts = self.counts.entry(key).or_default();
                let written = match is_final {
                    true => written.unwrap_or(0),
                    false => counts.emitted + missed,
                };
                let dropped = missed + counts.lost;
                let told = std::mem::replace(&mut counts.told, (written, dropped));
                if told != counts.told || is_final {
                    has_changed = true;
                    if lane >= FIRST_SPARE_LANE {
                        self.plain(&Chunk::Lane(Lane::core(lane, CoreType::Cpu)));
                    }
                    self.plain(&Chunk::Counts {
                        lane,
                        kind,
                        written,
                        dropped,
                    });
                }
            }
        });
        let log_dropped = details.log_dropped + self.log_lost;
        if std::mem::replace(&mut self.told.log_dropped, log_dropped) != log_dropped {
            self.plain(&Chunk::DependenciesDropped(log_dropped));
        }
        if has_changed {
            self.clocks(run, details);
        }
    }

    pub fn clocks(&mut self, run: &Run, details: &Details) {
        let (origin, ns_per_tick) = clock::estimate();
        let origin = if run.is_streamed { run.started } else { origin };
        let host = Clock::new(Clock::HOST, origin, 0, ns_per_tick);
        self.plain(&Chunk::Clock(host));
        for clock in &details.clocks {
            self.plain(&Chunk::Clock(clock.mapped_to(&host)));
        }
        self.told.clocks.clone_from(&details.clocks);
    }

    pub fn outcomes_and_notes(&mut self, details: &Details) {
        let outcomes = &details.outcomes;
        for &(token, ref message) in &outcomes.failures {
            self.plain(&Chunk::Failed { token, message });
        }
        let (all, listed) = (outcomes.skipped, outcomes.skipped_tokens.len() as u64);
        if listed > 0 {
            self.plain(&Chunk::Cancelled(&outcomes.skipped_tokens));
        }
        let unlisted =
            (all > listed).then(|| format!("{all} tasks did not run; {listed} are listed"));
        for note in unlisted.iter().chain(&details.stall).chain(&details.notes) {
            self.plain(&Chunk::Note(note));
        }
    }

    /// Emits a chunk that holds no records.
    pub fn plain(&mut self, chunk: &Chunk<'_>) {
        self.sink.put(chunk, None);
    }

    /// Counts what the sink has lost as dropped.
    pub fn lose(&mut self, payload: Payload) {
        match payload {
            Payload::Log(entries) => self.log_lost += entries,
            Payload::Records(lane, kind, count) => {
                self.counts.entry((lane, kind as usize)).or_default().lost += count;
            }
        }
    }

    /// The records and log entries that are not in the sink, as of the last [`counts`](Self::counts).
    pub fn dropped(&self) -> u64 {
        let records = self.counts.values().map(|counts| counts.told.1);
        records.sum::<u64>() + self.told.log_dropped
    }

    fn share(&mut self, run: &Run, share: &mut Share) {
        let (end, mut words) = (share.buffer.len(), std::mem::take(&mut self.scratch));
        // A lane's spans in one buffer go into one chunk, unless another lane's lie between.
        let mut current = 0;
        share.spans(run.id, end, |lane, records| {
            let is_long = records.len() >= CAPACITY / 2;
            if lane != current || is_long {
                self.span(current, share.kind, &words);
                words.clear();
                current = lane;
            }
            match share.buffer.view(records.clone(), share.kind) {
                Some(view) if is_long && self.sink.keep(lane, share, records.clone()) => {
                    self.note(lane, share.kind, view);
                }
                _ => share.buffer.copy(records, share.kind, &mut words),
            }
        });
        self.span(current, share.kind, &words);
        words.clear();
        (share.start, self.scratch) = (end, words);
    }

    fn packed(&mut self, packed: &Packed) {
        (packed.spans()).for_each(|(lane, kind, words)| self.span(lane, kind, words));
    }

    /// Counts records as emitted, and names their kernels. Returns how many there are.
    fn note(&mut self, lane: u32, kind: RecordKind, words: &[u64]) -> u64 {
        if kind == RecordKind::Core {
            let records: &[CoreRecord] = cast_slice(words);
            (records.chunk_by(|a, b| a.kernel == b.kernel))
                .for_each(|run| self.name(run[0].kernel));
        }
        let count = (words.len() / words_in(kind)) as u64;
        let counts = self.counts.entry((lane, kind as usize)).or_default();
        counts.emitted += count;
        count
    }

    fn span(&mut self, lane: u32, kind: RecordKind, words: &[u64]) {
        if words.is_empty() {
            return;
        }
        let count = self.note(lane, kind, words);
        let chunk = match kind {
            RecordKind::Core => {
                let records = cast_slice(words);
                Chunk::CoreRecords { lane, records }
            }
            RecordKind::Scheduler => {
                let records = cast_slice(words);
                Chunk::SchedulerRecords { lane, records }
            }
            _ => {
                let records = cast_slice(words);
                Chunk::PhaseRecords { lane, records }
            }
        };
        (self.sink).put(&chunk, Some(Payload::Records(lane, kind, count)));
    }

    fn log(&mut self, piece: &LogPiece) {
        piece.kernels.iter().for_each(|&id| self.name(id));
        if piece.entries > 0 {
            let payload = Some(Payload::Log(piece.entries));
            self.sink.put(&Chunk::Dependencies(&piece.bytes), payload);
        }
        for &(token, ref label) in &piece.labels {
            self.plain(&Chunk::TaskLabel { token, label });
        }
    }

    /// Names a kernel at its first use.
    #[inline]
    fn name(&mut self, id: u32) {
        if self.kernels.insert(id) {
            let name = names::name(id);
            self.plain(&Chunk::KernelName { id, name });
        }
    }
}
