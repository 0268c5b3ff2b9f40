//! The contents of a run's trace, while they are in memory.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use laneway_format::{Lane, RecordKind};

use super::buffer::{BUFFER_BYTES, Buffer, CAPACITY, words_in};
use super::foreign_clock::ForeignClock;
use super::log::LogPiece;

/// The tasks of a run that did not succeed.
#[derive(Clone, Debug, Default)]
pub struct Outcomes {
    /// The token and the message of each task that failed.
    pub failures: Vec<(u64, String)>,
    /// Some or all of the tasks that never ran.
    pub skipped_tokens: Vec<u64>,
    /// How many tasks never ran.
    pub skipped: u64,
}

impl Outcomes {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.failures.is_empty() && self.skipped_tokens.is_empty() && self.skipped == 0
    }
}

/// A run's part of a thread's buffer.
#[derive(Clone)]
pub(super) struct Share {
    pub buffer: Arc<Buffer>,
    pub kind: RecordKind,
    pub first_span: usize,
    /// Earlier records belong to other runs, or are in the run's file already.
    pub start: usize,
}

impl Share {
    /// Visits the spans of `run` that lie before `end`, a length that the buffer has had.
    #[inline(always)]
    pub fn spans(&self, run: u64, end: usize, visit: impl FnMut(u32, Range<usize>)) {
        (self.buffer).spans_of(run, self.first_span, self.start..end, visit);
    }

    /// Whether `run` has too few records here to keep the whole buffer alive for.
    #[inline]
    pub fn is_sparse(&self, run: u64) -> bool {
        let (end, mut count) = (self.buffer.len(), 0);
        if end - self.start >= CAPACITY / 2 {
            self.spans(run, end, |_, records| count += records.len());
        }
        count < CAPACITY / 2
    }
}

/// Records outside any buffer. Each span is a word with its lane, length and kind, and its records.
#[derive(Clone, Default)]
pub(super) struct Packed(pub Vec<u64>);

impl Packed {
    #[inline]
    pub fn begin_span(&mut self, lane: u32, kind: RecordKind, count: usize) {
        self.0.reserve(1 + count * words_in(kind));
        (self.0).push(u64::from(lane) << 32 | (count as u64) << 8 | kind as u64);
    }

    #[inline]
    pub fn append(&mut self, run: u64, share: &Share) {
        share.spans(run, share.buffer.len(), |lane, records| {
            self.begin_span(lane, share.kind, records.len());
            share.buffer.copy(records, share.kind, &mut self.0);
        });
    }

    pub fn spans(&self) -> impl Iterator<Item = (u32, RecordKind, &[u64])> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let head = *rest.split_off_first()?;
            let kind = RecordKind::ALL[usize::from(head as u8)];
            let words = rest.split_off(..(head as u32 >> 8) as usize * words_in(kind))?;
            Some(((head >> 32) as u32, kind, words))
        })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

/// What is kept or dropped as a whole.
#[derive(Clone)]
pub(super) enum Batch {
    Shared(Share),
    Packed(Arc<Packed>),
    Log(Arc<LogPiece>),
}

impl Batch {
    /// What the batch counts for against the run's limit.
    pub fn cost(&self) -> usize {
        match self {
            Self::Shared(_) => BUFFER_BYTES,
            Self::Packed(packed) => packed.bytes(),
            Self::Log(piece) => piece.cost,
        }
    }
}

/// What the trace of a plain, short run does without.
#[derive(Clone, Default)]
pub(super) struct Details {
    pub outcomes: Outcomes,
    pub notes: Vec<String>,
    pub stall: Option<String>,
    pub warnings: Vec<String>,
    pub device_lanes: Vec<Lane>,
    pub clocks: Vec<ForeignClock>,
    /// By lane and kind, the records that gave way to the limit.
    pub evicted: BTreeMap<(u32, usize), u64>,
    pub log_dropped: u64,
}

#[derive(Clone, Default)]
pub(super) struct Store {
    /// Pieces of the log that a graph owns. Dropping them would free nothing.
    pub graph_log: Vec<Arc<LogPiece>>,
    /// Oldest first.
    pub closed: VecDeque<Batch>,
    /// Records that are newer than `closed`, and too few for a batch.
    pub tail: Packed,
    /// Buffers that their threads may still add to.
    pub open: Vec<Share>,
    pub details: Option<Box<Details>>,
}

impl Store {
    pub fn details(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    /// Counts the contents of a batch of `run` as dropped.
    pub fn count_dropped(&mut self, run: u64, batch: &Batch) {
        let details = self.details();
        let mut count = |lane, kind: RecordKind, records: usize| {
            *details.evicted.entry((lane, kind as usize)).or_default() += records as u64;
        };
        match batch {
            Batch::Shared(share) => share.spans(run, share.buffer.len(), |lane, records| {
                count(lane, share.kind, records.len());
            }),
            Batch::Packed(packed) => (packed.spans())
                .for_each(|(lane, kind, words)| count(lane, kind, words.len() / words_in(kind))),
            Batch::Log(piece) => details.log_dropped += piece.entries,
        }
    }
}
