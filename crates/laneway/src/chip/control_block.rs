//! A core's control block, through which its buffers of records rotate.
//!
//! Each cache line has one writer, which keeps this right where software manages the caches. Each
//! writer has a type of its own: the core's [`Writer`], the scheduler's [`Rotator`] and the
//! collector's [`Refiller`]. Buffers are numbered from zero, and a block lasts as long as its core.
//!
//! 1. The scheduler publishes buffer `n` in place `n % 2`, so it is there before the core needs it.
//! 2. The core picks the buffer by its own sequence number, which it raises on filling one. If that
//!    buffer is not published, the core counts a drop.
//! 3. The scheduler hands on every buffer below the sequence number, and only then reuses its place.
//! 4. An address in the free queue, or published and not handed on, is a box that the block owns.
//!    So the core's buffer lives as long as the core can reach it.
//! 5. The core stores a buffer's length after each record, with release, so the records below that
//!    length can be read while the buffer is being filled.

use std::ptr;
use std::sync::Arc;

use super::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use super::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use crate::bytemuck;
use crate::device::CoreRecord;

/// Records per buffer.
pub(super) const CAPACITY: usize = if cfg!(laneway_loom) { 2 } else { 1024 };
const PLACES: u64 = 2;
const QUEUE: u64 = if cfg!(laneway_loom) { 2 } else { 15 };

/// Records of 32 bytes, in the chip's memory.
pub(super) struct Buffer {
    /// Relaxed atomics cost what plain stores do.
    records: [[AtomicU64; 4]; CAPACITY],
    len: AtomicUsize,
}

impl Buffer {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            records: std::array::from_fn(|_| Default::default()),
            len: AtomicUsize::new(0),
        })
    }

    #[inline]
    fn put(&self, at: usize, record: CoreRecord) {
        let words: [u64; 4] = bytemuck::must_cast(record);
        (self.records[at].iter().zip(words)).for_each(|(cell, word)| cell.store(word, Relaxed));
        self.len.store(at + 1, Release);
    }
}

/// Eight bytes on every target.
#[repr(C, align(8))]
struct Address(AtomicPtr<Buffer>);

impl Default for Address {
    fn default() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }
}

#[derive(Default)]
#[repr(C, align(64))]
struct Head {
    places: [Address; PLACES as usize],
    published: AtomicU64,
    free_read: AtomicU64,
    handed_on: AtomicU64,
}

#[derive(Default)]
#[repr(C, align(64))]
struct Signal {
    sequence: AtomicU64,
    written: AtomicU64,
    dropped: AtomicU64,
}

#[derive(Default)]
#[repr(C, align(64))]
struct FreeQueue {
    write: AtomicU64,
    buffers: [Address; QUEUE as usize],
}

#[derive(Default)]
#[repr(C)]
struct ControlBlock {
    head: Head,
    signal: Signal,
    free: FreeQueue,
}

#[cfg(not(laneway_loom))]
const _: () = {
    use std::mem::offset_of;
    assert!(size_of::<ControlBlock>() == 256 && align_of::<ControlBlock>() == 64);
    assert!(offset_of!(ControlBlock, head.places) == 0);
    assert!(offset_of!(ControlBlock, head.published) == 16);
    assert!(offset_of!(ControlBlock, head.free_read) == 24);
    assert!(offset_of!(ControlBlock, head.handed_on) == 32);
    assert!(offset_of!(ControlBlock, signal.sequence) == 64);
    assert!(offset_of!(ControlBlock, signal.written) == 72);
    assert!(offset_of!(ControlBlock, signal.dropped) == 80);
    assert!(offset_of!(ControlBlock, free.write) == 128);
    assert!(offset_of!(ControlBlock, free.buffers) == 136);
};

impl ControlBlock {
    #[inline]
    fn place(&self, number: u64) -> &AtomicPtr<Buffer> {
        &self.head.places[(number % PLACES) as usize].0
    }

    fn queued(&self, index: u64) -> &AtomicPtr<Buffer> {
        &self.free.buffers[(index % QUEUE) as usize].0
    }
}

impl Drop for ControlBlock {
    fn drop(&mut self) {
        let (head, write) = (&self.head, self.free.write.load(Relaxed));
        let published = head.handed_on.load(Relaxed)..head.published.load(Relaxed);
        let queued = (head.free_read.load(Relaxed)..write).map(|index| self.queued(index));
        for address in published.map(|number| self.place(number)).chain(queued) {
            // SAFETY: rule 4.
            drop(unsafe { Box::from_raw(address.load(Relaxed)) });
        }
    }
}

/// A new block, by its three writers.
pub(super) fn control_block() -> (Writer, Rotator, Refiller) {
    let block = Arc::<ControlBlock>::default();
    let writer = Writer {
        block: block.clone(),
        buffer: ptr::null(),
        len: 0,
        sequence: 0,
        written: 0,
        dropped: 0,
    };
    let rotator = Rotator {
        block: block.clone(),
        published: 0,
        handed_on: 0,
        read: 0,
    };
    (writer, rotator, Refiller { block })
}

/// The core's end. Dropping it stores the final counts.
pub(super) struct Writer {
    block: Arc<ControlBlock>,
    /// Buffer `sequence`, or null if it has not been seen published.
    buffer: *const Buffer,
    len: usize,
    sequence: u64,
    written: u64,
    dropped: u64,
}

// SAFETY: a `Buffer` is `Sync`, and this one is kept alive by the block.
unsafe impl Send for Writer {}

impl Writer {
    #[inline]
    pub fn write(&mut self, record: CoreRecord) {
        self.written += 1;
        if self.buffer.is_null() {
            if self.block.head.published.load(Acquire) <= self.sequence {
                self.dropped += 1;
                return;
            }
            self.buffer = self.block.place(self.sequence).load(Relaxed);
        }
        // SAFETY: it is published, and not handed on before we raise the sequence (rules 3 and 4).
        unsafe { &*self.buffer }.put(self.len, record);
        self.len += 1;
        if self.len == CAPACITY {
            (self.buffer, self.len, self.sequence) = (ptr::null(), 0, self.sequence + 1);
            self.signal();
        }
    }

    fn signal(&self) {
        let signal = &self.block.signal;
        signal.written.store(self.written, Relaxed);
        signal.dropped.store(self.dropped, Relaxed);
        signal.sequence.store(self.sequence, Release);
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.signal();
    }
}

/// The scheduler's end.
pub(super) struct Rotator {
    block: Arc<ControlBlock>,
    // Counts of buffers: `handed_on <= published <= handed_on + 2`.
    published: u64,
    handed_on: u64,
    /// The records of the oldest published buffer that have been collected.
    read: usize,
}

impl Rotator {
    /// Whether the signal has moved, or a place is empty. This is all that most turns do.
    #[inline]
    pub fn is_due(&self) -> bool {
        self.block.signal.sequence.load(Relaxed) + PLACES != self.published
    }

    /// Collects every buffer up to the signal, hands it to `emptied`, and refills the empty places.
    pub fn rotate(
        &mut self,
        records: &mut impl Extend<CoreRecord>,
        mut emptied: impl FnMut(Box<Buffer>),
    ) {
        let sequence = self.block.signal.sequence.load(Acquire);
        while self.handed_on < sequence {
            self.collect(records);
            // SAFETY: rule 4. The core is past this buffer, and the count below gives the box up.
            let buffer = unsafe { Box::from_raw(self.block.place(self.handed_on).load(Relaxed)) };
            (self.handed_on, self.read) = (self.handed_on + 1, 0);
            self.block.head.handed_on.store(self.handed_on, Relaxed);
            buffer.len.store(0, Relaxed);
            emptied(buffer);
        }
        let (block, head) = (&*self.block, &self.block.head);
        while self.published < self.handed_on + PLACES
            && let read = head.free_read.load(Relaxed)
            && read < block.free.write.load(Acquire)
        {
            (block.place(self.published)).store(block.queued(read).load(Relaxed), Relaxed);
            self.published += 1;
            head.published.store(self.published, Release);
            head.free_read.store(read + 1, Release);
        }
    }

    /// Collects what is new in the oldest buffer, which the core may be filling.
    pub fn collect(&mut self, records: &mut impl Extend<CoreRecord>) {
        if self.handed_on < self.published {
            // SAFETY: rule 4.
            let buffer = unsafe { &*self.block.place(self.handed_on).load(Relaxed) };
            let len = buffer.len.load(Acquire);
            let new = &buffer.records[std::mem::replace(&mut self.read, len)..len];
            let load = |cells: &[AtomicU64; 4]| cells.each_ref().map(|cell| cell.load(Relaxed));
            records.extend(new.iter().map(load).map(bytemuck::must_cast));
        }
    }

    /// The core's counts of records written and dropped, as it last stored them.
    pub fn counts(&self) -> (u64, u64) {
        let signal = &self.block.signal;
        (signal.written.load(Relaxed), signal.dropped.load(Relaxed))
    }
}

/// The collector's end.
pub(super) struct Refiller {
    block: Arc<ControlBlock>,
}

impl Refiller {
    /// Queues an empty buffer.
    ///
    /// # Panics
    /// If the queue is full.
    pub fn give(&mut self, buffer: Box<Buffer>) {
        let (block, write) = (&*self.block, self.block.free.write.load(Relaxed));
        assert!(write - block.head.free_read.load(Acquire) < QUEUE);
        block.queued(write).store(Box::into_raw(buffer), Relaxed);
        block.free.write.store(write + 1, Release);
    }
}
