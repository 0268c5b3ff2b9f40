//! The writing end of a buffer.

use std::sync::Arc;

use bytemuck::Pod;
use laneway_format::RecordKind;

use super::buffer::{self, BUFFER_BYTES, Buffer, CAPACITY};
use super::run::Run;
use super::store::Share;

/// In place of a position: no span is open.
const CLOSED: usize = usize::MAX;

/// Writes records of one kind, in spans. A span opens with its first record, and its owner must
/// [`close`](Self::close) it before writing for another run or lane.
pub(super) struct Cursor {
    /// The next record's position. Unless it is `CLOSED`, there is a buffer.
    next: usize,
    buffer: Option<Arc<Buffer>>,
    span_start: usize,
    /// The greatest id of a run with a span in the buffer, which spares a new run the search.
    newest_run: u64,
    /// The run and lane of the buffer's last span, which their next records extend.
    last_span: (u64, u32),
}

impl Default for Cursor {
    fn default() -> Self {
        Self {
            next: CLOSED,
            buffer: None,
            span_start: 0,
            newest_run: 0,
            last_span: (0, 0),
        }
    }
}

impl Cursor {
    /// Writes a record, or counts it as dropped. `owner` gives its run and lane, if a span must open.
    #[inline(always)]
    pub fn push<'a, R: Pod>(
        &mut self,
        record: R,
        kind: RecordKind,
        owner: impl Fn() -> Option<(&'a Run, u32)>,
    ) {
        // The slow path does not take the record. Passing it would put it on the stack, where
        // reading its narrow fields back as one word stalls for longer than all the rest takes.
        while self.next >= CAPACITY {
            if !owner().is_some_and(|(run, lane)| self.open(run, lane, kind)) {
                return;
            }
        }
        let at = self.next;
        self.next = at + 1;
        // SAFETY: only `open` moves `next` from `CLOSED`, when there is a buffer, and the buffer is
        // taken away only while `next` is `CLOSED`.
        unsafe { self.buffer.as_ref().unwrap_unchecked() }.put(at, record);
    }

    /// Ends the open span, if any, and adds its records to the lane's count.
    #[inline(always)]
    pub fn close(&mut self, run: &Run, lane: u32, kind: RecordKind) {
        if self.next != CLOSED {
            let count = std::mem::replace(&mut self.next, CLOSED) - self.span_start;
            run.lanes.get(lane).written[kind as usize].add(run.id, count as u64);
        }
    }

    /// Opens a span with room for a record, or counts one record as dropped.
    #[cold]
    fn open(&mut self, run: &Run, lane: u32, kind: RecordKind) -> bool {
        self.close(run, lane, kind);
        let (buffer, room) = loop {
            if let Some(buffer) = &self.buffer
                && let Some(room) = buffer.room()
            {
                break (buffer, room);
            }
            self.rotate(run);
        };
        if self.last_span != (run.id, lane) {
            if run.id > self.newest_run || !buffer.has_span_of(run.id) {
                if !run.reserve(BUFFER_BYTES) {
                    count_refused(run, lane, kind, 1);
                    return false;
                }
                self.newest_run = self.newest_run.max(run.id);
                run.add_share(Share {
                    buffer: buffer.clone(),
                    kind,
                    start: room.0,
                    first_span: room.1,
                });
            }
            buffer.begin_span(room, run.id, lane);
            self.last_span = (run.id, lane);
        }
        (self.next, self.span_start) = (room.0, room.0);
        true
    }

    /// Changes to an empty buffer: the same one, if no run needs its records any more.
    #[cold]
    fn rotate(&mut self, run: &Run) {
        let full = self.buffer.take().inspect(|full| full.retire());
        let empty = (full.and_then(buffer::emptied)).or_else(|| run.pool.upgrade()?.take());
        self.buffer = Some(empty.unwrap_or_else(buffer::allocate));
        (self.newest_run, self.last_span) = (0, (0, 0));
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        self.buffer.iter().for_each(|buffer| buffer.retire());
    }
}

/// Counts records that a lane wrote, and that reached no buffer.
#[cold]
pub(super) fn count_refused(run: &Run, lane: u32, kind: RecordKind, count: u64) {
    let state = run.lanes.get(lane);
    state.written[kind as usize].add(run.id, count);
    state.refused[kind as usize].add(run.id, count);
}
