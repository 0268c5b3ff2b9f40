//! One core's stream of one kind of record.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use laneway_trace::RecordKind;

use super::buffer::{Buffer, CAPACITY};
use super::exchange::{Batch, Exchange, Records, Tally};
use crate::sync::atomic::Ordering::{Relaxed, Release};

/// Dropping it hands over what is left, with the final counts.
pub(crate) struct Track<R> {
    /// `None` before the first record, and while the exchange has none to give.
    buffer: Option<Arc<Buffer>>,
    len: usize,
    /// Counted apart from the buffers, so that it can be checked against them.
    written: u64,
    /// How many records the earlier buffers hold.
    stored: u64,
    unannounced: Vec<Records>,
    tally: Arc<Tally>,
    exchange: Arc<Exchange>,
    record: PhantomData<R>,
}

impl<R: Pod> Track<R> {
    pub(super) fn new(exchange: &Arc<Exchange>, lane: u32, kind: RecordKind) -> Self {
        Self {
            buffer: None,
            len: 0,
            written: 0,
            stored: 0,
            unannounced: Vec::new(),
            tally: exchange.open_tally(lane, kind),
            exchange: exchange.clone(),
            record: PhantomData,
        }
    }

    #[inline(always)]
    pub fn push(&mut self, record: R) {
        self.written += 1;
        loop {
            match &self.buffer {
                Some(buffer) if self.len < CAPACITY => {
                    buffer.put(self.len, record);
                    return self.len += 1;
                }
                // Passing the record on would put it on the stack, where reading its narrow fields
                // back as one word stalls for longer than all the rest takes.
                _ => self.rotate(),
            }
            if self.buffer.is_none() {
                return;
            }
        }
    }

    /// Whether the next record takes another buffer.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.buffer.is_none() || self.len >= CAPACITY
    }

    /// Begins a buffer for the next record, or counts that as dropped.
    #[cold]
    fn rotate(&mut self) {
        self.stored += std::mem::take(&mut self.len) as u64;
        self.buffer = self.exchange.grant();
        match &self.buffer {
            Some(buffer) => self.unannounced.push(self.records(buffer.clone())),
            None => self
                .tally
                .dropped
                .store(self.tally.dropped.load(Relaxed) + 1, Relaxed),
        }
        if !self.unannounced.is_empty() {
            self.exchange.announce(&mut self.unannounced, false);
        }
    }
}

/// For a core that fills the buffers itself, and so takes the place of [`push`](Self::push).
impl<R> Track<R> {
    /// An empty buffer, if the budget allows one.
    pub fn grant(&self) -> Option<Arc<Buffer>> {
        self.exchange.grant()
    }

    /// Takes back a buffer that was granted and never adopted.
    pub fn give_back(&self, buffer: Arc<Buffer>) {
        self.exchange.release(Batch::Records(self.records(buffer)));
    }

    /// Announces the buffer that the core fills next.
    pub fn adopt(&mut self, buffer: Arc<Buffer>) {
        self.unannounced.push(self.records(buffer.clone()));
        self.exchange.announce(&mut self.unannounced, true);
        self.buffer = Some(buffer);
    }

    /// Hands the adopted buffer to the collector.
    pub fn end_buffer(&mut self) {
        self.stored += self.buffer.take().map_or(0, |full| full.len() as u64);
        self.exchange.end_open(&self.tally);
    }

    pub fn set_dropped(&self, dropped: u64) {
        self.tally.dropped.store(dropped, Relaxed);
    }

    /// Takes the core's own count or, if it cannot be asked, what has been seen of it.
    pub fn set_written(&mut self, written: Option<u64>) {
        let open = self.buffer.as_ref().map_or(0, |open| open.len() as u64);
        self.written = written.unwrap_or(self.stored + open + self.tally.dropped.load(Relaxed));
    }

    fn records(&self, buffer: Arc<Buffer>) -> Records {
        Records {
            tally: self.tally.clone(),
            buffer,
            first: self.stored,
        }
    }
}

impl<R> Drop for Track<R> {
    fn drop(&mut self) {
        self.exchange.announce(&mut self.unannounced, true);
        self.tally.written.store(self.written, Relaxed);
        self.tally.closed.store(true, Release);
    }
}
