//! A buffer of one thread's records of one kind, which can be read while it is being filled.
//!
//! The buffer only grows. Its index divides the records into spans, each of one run and lane, and
//! a span ends where the next begins. The one writer publishes an index entry before the span's
//! first record, and each record by a release store of the length. A reader loads the length and
//! then the number of spans. So the reader knows the span of every record below that length, and
//! ignores the rest. A buffer is emptied only through a unique reference.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use laneway_format::RecordKind;

use crate::sys::sync::Mutex;
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

/// Records per buffer.
pub(super) const CAPACITY: usize = if cfg!(laneway_loom) { 2 } else { 1024 };
const MAX_SPANS: usize = if cfg!(laneway_loom) { 2 } else { CAPACITY / 4 };
/// What a buffer counts for against a run's limit.
pub(super) const BUFFER_BYTES: usize = CAPACITY * 32;

/// The 64-bit words in a record.
pub(super) fn words_in(kind: RecordKind) -> usize {
    if kind == RecordKind::Core { 4 } else { 3 }
}

#[derive(Default)]
struct Span {
    run: AtomicU64,
    lane: AtomicU32,
    start: AtomicU32,
}

// The order keeps `is_retired`, which other threads poll, away from the writer's counts.
#[repr(C)]
pub(super) struct Buffer {
    is_retired: AtomicBool,
    /// The records, as they lie in a trace. Relaxed atomics cost what plain stores do.
    words: [AtomicU64; 4 * CAPACITY],
    len: AtomicUsize,
    span_count: AtomicUsize,
    spans: [Span; MAX_SPANS],
}

/// For the writer.
impl Buffer {
    #[inline(always)]
    pub fn put<R: Pod>(&self, at: usize, record: R) {
        let words: &[u64] = bytemuck::cast_slice(std::slice::from_ref(&record));
        for (cell, &word) in self.words[at * words.len()..][..words.len()]
            .iter()
            .zip(words)
        {
            cell.store(word, Relaxed);
        }
        self.len.store(at + 1, Release);
    }

    /// The positions of the next record and the next span, unless the buffer is full.
    #[inline]
    pub fn room(&self) -> Option<(usize, usize)> {
        let (len, spans) = (self.len.load(Relaxed), self.span_count.load(Relaxed));
        (len < CAPACITY && spans < MAX_SPANS).then_some((len, spans))
    }

    /// Begins a span where [`room`](Self::room) said.
    #[inline]
    pub fn begin_span(&self, (start, index): (usize, usize), run: u64, lane: u32) {
        let span = &self.spans[index];
        span.run.store(run, Relaxed);
        span.lane.store(lane, Relaxed);
        span.start.store(start as u32, Relaxed);
        self.span_count.store(index + 1, Release);
    }

    pub fn has_span_of(&self, run: u64) -> bool {
        let spans = &self.spans[..self.span_count.load(Relaxed)];
        spans.iter().rev().any(|span| span.run.load(Relaxed) == run)
    }

    /// Says that nothing more will be written.
    pub fn retire(&self) {
        self.is_retired.store(true, Release);
    }
}

/// For readers.
impl Buffer {
    #[inline]
    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Acquire)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.load(Acquire)
    }

    /// Visits the spans of `run`, from index `first` on, cut to `within`. That range must end no
    /// later than a length that the caller has loaded.
    #[inline(always)]
    pub fn spans_of(
        &self,
        run: u64,
        first: usize,
        within: Range<usize>,
        mut visit: impl FnMut(u32, Range<usize>),
    ) {
        let mut spans = &self.spans[first..self.span_count.load(Acquire)];
        let start_of = |span: &Span| span.start.load(Relaxed) as usize;
        while let [span, later @ ..] = spans {
            spans = later;
            if span.run.load(Relaxed) == run {
                let end = later.first().map_or(CAPACITY, start_of);
                let records = start_of(span).max(within.start)..end.min(within.end);
                if !records.is_empty() {
                    visit(span.lane.load(Relaxed), records);
                }
            }
        }
    }

    /// Appends the `records`, as they lie in a trace.
    #[inline]
    pub fn copy(&self, records: Range<usize>, kind: RecordKind, out: &mut Vec<u64>) {
        let words = &self.words[records.start * words_in(kind)..records.end * words_in(kind)];
        out.extend(words.iter().map(|word| word.load(Relaxed)));
    }

    /// The `records` in place, or `None` if they have not all been published, or under loom.
    pub fn view(&self, records: Range<usize>, kind: RecordKind) -> Option<&[u64]> {
        let words = &self.words[records.start * words_in(kind)..records.end * words_in(kind)];
        // SAFETY: an atomic is laid out as its integer. Published records are not written again until
        // the buffer has been emptied, which takes a unique reference.
        let plain = || unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), words.len()) };
        (!cfg!(laneway_loom) && records.end <= self.len()).then(plain)
    }
}

/// Empty buffers, which spare a long run the page faults of fresh memory. Nobody waits for the lock.
#[derive(Default)]
pub(super) struct BufferPool(Mutex<Vec<Arc<Buffer>>>);

impl BufferPool {
    /// However few buffers come back at once, the pool keeps up to 1 MiB, and never over 64.
    const KEPT: Range<usize> = 32..2048;

    pub fn take(&self) -> Option<Arc<Buffer>> {
        self.0.try_lock().ok()?.pop()
    }

    /// Keeps those `buffers` that nobody else uses. The pool grows no larger than this one batch,
    /// since the next is likely to need as many.
    pub fn give(&self, buffers: impl ExactSizeIterator<Item = Arc<Buffer>>) {
        let limit = buffers.len().clamp(Self::KEPT.start, Self::KEPT.end);
        for buffer in buffers.filter_map(emptied) {
            if let Ok(mut free) = self.0.try_lock()
                && free.len() < limit
            {
                free.push(buffer);
            }
        }
    }
}

/// The buffer with nothing in it, unless somebody else uses it.
pub(super) fn emptied(mut buffer: Arc<Buffer>) -> Option<Arc<Buffer>> {
    let unique = Arc::get_mut(&mut buffer)?;
    (unique.is_retired, unique.len, unique.span_count) = Default::default();
    Some(buffer)
}

#[cold]
#[inline(never)]
pub(super) fn allocate() -> Arc<Buffer> {
    Arc::new(Buffer {
        is_retired: AtomicBool::new(false),
        words: std::array::from_fn(|_| Default::default()),
        len: AtomicUsize::new(0),
        span_count: AtomicUsize::new(0),
        spans: std::array::from_fn(|_| Span::default()),
    })
}
