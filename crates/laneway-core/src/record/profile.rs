//! What is left of a recording when its run has ended.

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use laneway_format::{Chunk, Clock, Lane, Mode, RunInfo, TraceBuilder, TraceData};

use super::emit::{Emitter, Payload, Sink};
use super::run::Run;
use super::store::Share;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// A finished run's trace, wherever it is.
pub struct Profile(pub(super) Source);

pub(super) enum Source {
    Off(Mode, u32, Option<Arc<[Lane]>>),
    Memory(Reader),
    /// The origin of the host's clock tells the run's trace from a later one at the same path. It
    /// is `None` for a pipe or a device.
    File(PathBuf, Option<u64>),
}

impl Profile {
    /// The profile of a run that was not recorded: the lanes of its devices, and no records.
    #[inline]
    pub fn off(mode: Mode, workers: usize, device_lanes: Option<Arc<[Lane]>>) -> Self {
        Self(Source::Off(mode, workers as u32, device_lanes))
    }

    /// The trace.
    ///
    /// # Errors
    /// If the trace went to a file that cannot be read, or no longer holds it.
    pub fn contents(&self) -> io::Result<TraceData> {
        match &self.0 {
            Source::Off(mode, workers, device_lanes) => {
                let mut builder = TraceBuilder::new();
                builder.push(&Chunk::Run(&RunInfo::new(0, *mode, *workers)));
                for &lane in device_lanes.as_deref().unwrap_or_default() {
                    builder.push(&Chunk::Lane(lane));
                }
                builder.push(&Chunk::End);
                Ok(builder.finish())
            }
            Source::Memory(reader) => Ok(collect(&reader.0, Some(reader))),
            Source::File(path, origin) => {
                let gone = |problem| {
                    io::Error::other(format!("the trace went to {}, {problem}", path.display()))
                };
                let origin = origin.ok_or_else(|| gone("which cannot be read back"))?;
                let is_ours = |trace: &TraceData| {
                    (trace.clock(Clock::HOST)).is_some_and(|clock| clock.origin_ticks == origin)
                };
                let trace = path.is_file().then(|| TraceData::open(path));
                let trace = trace.transpose().map_err(io::Error::other)?;
                (trace.filter(is_ours))
                    .ok_or_else(|| gone("which has been replaced or removed since"))
            }
        }
    }
}

/// One of a run's `readers`. Threads keep a run for reuse, so the last reader frees its records.
pub(super) struct Reader(pub Arc<Run>);

impl Clone for Reader {
    fn clone(&self) -> Self {
        self.0.readers.fetch_add(1, Relaxed);
        Self(self.0.clone())
    }
}

impl Drop for Reader {
    #[inline]
    fn drop(&mut self) {
        let run = &*self.0;
        if !run.is_small.load(Relaxed) && run.readers.fetch_sub(1, AcqRel) == 1 {
            run.clear();
        }
    }
}

/// Records that a trace reads in their buffer.
struct InPlace {
    share: Share,
    records: Range<usize>,
    /// Dropped after the share, so that the last reader can hand all buffers back at once.
    _reader: Reader,
}

impl AsRef<[u64]> for InPlace {
    fn as_ref(&self) -> &[u64] {
        let view = self
            .share
            .buffer
            .view(self.records.clone(), self.share.kind);
        view.expect("they had been published")
    }
}

struct MemorySink<'a>(TraceBuilder, Option<&'a Reader>);

impl Sink for MemorySink<'_> {
    fn put(&mut self, chunk: &Chunk<'_>, _: Option<Payload>) {
        self.0.push(chunk);
    }

    fn keep(&mut self, lane: u32, share: &Share, records: Range<usize>) -> bool {
        let Some(reader) = self.1 else { return false };
        let in_place = InPlace {
            share: share.clone(),
            records,
            _reader: reader.clone(),
        };
        self.0.share(lane, share.kind, Arc::new(in_place));
        true
    }
}

/// A copy of what `run` has in memory now.
pub(super) fn snapshot(run: &Run) -> TraceData {
    collect(run, None)
}

/// Given a `reader` of the run, the trace leaves most records where they lie.
fn collect(run: &Run, reader: Option<&Reader>) -> TraceData {
    // Loaded first: if the run is over now, the store is complete.
    let is_over = run.is_over.load(Acquire);
    let mut store = run.lock().clone();
    let mut emitter = Emitter::new(MemorySink(TraceBuilder::new(), reader));
    emitter.header(run);
    emitter.records(run, &mut store);
    emitter.counts(run, store.details(), is_over);
    emitter.clocks(run, store.details());
    emitter.outcomes_and_notes(store.details());
    emitter.plain(&Chunk::End);
    emitter.sink.0.finish()
}
