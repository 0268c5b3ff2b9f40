//! Dependency capture: what each task declared. Edges are derived from it after the run.

use std::panic::Location;
use std::sync::Arc;

use laneway_trace::format::DependencyLog;

use crate::data::{Buffers, Claim};
use crate::work::{Class, Work};

const PIECE_BYTES: usize = 32 << 10;

/// A stretch of the log that can be decoded by itself, with the labels of its tasks.
pub(crate) struct LogPiece {
    pub(super) bytes: Vec<u8>,
    pub(super) entries: u64,
    pub(super) labels: Vec<(u64, Box<str>)>,
    /// A graph keeps its log from run to run, so a run holds it for free.
    owned_by_graph: bool,
}

impl LogPiece {
    /// The memory that a run spends on holding the piece.
    pub(super) fn charge(&self) -> usize {
        let label = |(_, text): &(u64, Box<str>)| size_of::<(u64, Box<str>)>() + text.len();
        match self.owned_by_graph {
            true => 0,
            false => self.bytes.capacity() + self.labels.iter().map(label).sum::<usize>(),
        }
    }
}

/// Cuts the log into pieces.
#[derive(Default)]
pub(crate) struct DependencyRecorder {
    pub log: DependencyLog,
    labels: Vec<(u64, Box<str>)>,
    owned_by_graph: bool,
}

impl DependencyRecorder {
    pub fn for_graph() -> Self {
        Self {
            owned_by_graph: true,
            ..Self::default()
        }
    }

    #[inline]
    pub fn task(&mut self, token: u64, kernel: u32, priority: i32, submitted: Option<u64>) {
        self.log.task(token, [kernel as i32, -1, -1], submitted);
        if priority != 0 {
            self.log.priority(priority);
        }
    }

    /// In place of [`task`](Self::task), for one that has a work.
    pub fn work(&mut self, token: u64, work: &Work, submitted: Option<u64>) {
        self.log.task(token, work.kernel_ids(), submitted);
        if work.priority != 0 {
            self.log.priority(work.priority);
        }
        if work.blocks > 1 {
            self.log.blocks(work.blocks.into());
        }
        if let [only] = &*work.parts
            && work.class != Class::CPU
        {
            self.log.core_type(only.core_type);
        }
    }

    #[inline]
    pub fn claim(&mut self, claim: &Claim, buffers: &Buffers) {
        self.log
            .access(buffers.at(claim.buffer).serial, claim.mode, claim.bounds());
    }

    pub fn tensor(&mut self, buffer: u32, name: &str, buffers: &Buffers) {
        let buffer = buffers.at(buffer);
        self.log.tensor(buffer.serial, name, &buffer.memory.shape);
    }

    pub fn label(&mut self, token: u64, label: &str) {
        self.labels.push((token, label.into()));
    }

    /// A piece, if there is enough for one. Call it between tasks.
    #[inline]
    pub fn take_if_full(&mut self) -> Option<Arc<LogPiece>> {
        (self.log.len() + self.labels.len() * 32 >= PIECE_BYTES).then(|| self.take())?
    }

    /// A piece, if there is anything.
    pub fn take(&mut self) -> Option<Arc<LogPiece>> {
        if self.log.is_empty() && self.labels.is_empty() {
            return None;
        }
        let entries = self.log.entries();
        // The log goes on in the memory that it has, and the piece gets no more than it needs.
        let memory = self.log.take(Vec::new());
        let bytes = memory.clone();
        self.log.take(memory);
        Some(Arc::new(LogPiece {
            bytes,
            entries,
            labels: std::mem::take(&mut self.labels),
            owned_by_graph: self.owned_by_graph,
        }))
    }
}

/// What a tensor that was made at `origin` is called, unless it is named.
pub(crate) fn name_of(origin: &Location<'_>) -> String {
    let file = origin.file().rsplit(['/', '\\']).next().unwrap_or_default();
    format!("{file}:{}", origin.line())
}
