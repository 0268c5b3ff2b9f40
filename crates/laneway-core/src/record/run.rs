//! One run's state: where cores hand records over, and where the limit on memory is kept.
//!
//! A core never waits for the store's lock. If the lock is taken, the core leaves its item in the
//! inbox, and whoever locks next empties the inbox first. So a reader finds all that was handed
//! over before the reader locked, and each thread's items keep their order.

use std::path::Path;
use std::sync::{Arc, Weak};

use laneway_format::{Mode, Phase, PhaseRecord, RecordKind};

use super::buffer::{BUFFER_BYTES, BufferPool};
use super::inbox::Inbox;
use super::lanes::LaneState;
use super::level::Level;
use super::log::LogPiece;
use super::store::{Batch, Share, Store};
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed};
use crate::sys::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sys::sync::{Mutex, MutexGuard, lock};

/// The trace lane of the first spare thread, far above those of any device.
pub(super) const FIRST_SPARE_LANE: u32 = 1 << 16;
/// In place of a lane's `idle_since`: the lane's thread is not looking for tasks.
pub(super) const PAUSED: u64 = u64::MAX;

pub(super) enum Item {
    Share(Share),
    Log(Arc<LogPiece>),
    Phase(u32, PhaseRecord),
}

/// The thread that started a run reuses this for a later one, once nobody else refers to it.
pub(super) struct Run {
    /// Unique in the process, and greater for a later run.
    pub id: u64,
    pub level: Level,
    pub mode: Mode,
    pub workers: u32,
    pub dependencies: bool,
    pub title: String,
    /// In ticks. Only level 3 and files need it.
    pub started: u64,
    /// Whether a file takes the records. If so the newest give way to the limit, else the oldest.
    pub is_streamed: bool,
    pub flight_path: Option<Arc<Path>>,
    pub limit: usize,
    pub pool: Weak<BufferPool>,
    pub is_over: AtomicBool,
    /// Whether the store has more than open shares, or the run will not be reused. If neither,
    /// the run's end leaves the store as it is.
    pub needs_closing: AtomicBool,
    /// Whether the run ended without closing, so that nothing is worth freeing before its reuse.
    pub is_small: AtomicBool,
    /// How many of the profile and the flight recorder still want the store.
    pub readers: AtomicUsize,
    pub lanes: LaneState,
    held: AtomicUsize,
    store: Mutex<Store>,
    inbox: Inbox<Item>,
}

impl Run {
    pub fn new(pool: Weak<BufferPool>) -> Self {
        Self {
            id: 0,
            level: Level::Off,
            mode: Mode::External,
            workers: 0,
            dependencies: false,
            title: String::new(),
            started: 0,
            is_streamed: false,
            flight_path: None,
            limit: 0,
            pool,
            is_over: AtomicBool::new(false),
            needs_closing: AtomicBool::new(false),
            is_small: AtomicBool::new(false),
            readers: AtomicUsize::new(0),
            lanes: LaneState::default(),
            held: AtomicUsize::new(0),
            store: Mutex::default(),
            inbox: Inbox::default(),
        }
    }

    /// Takes a new id, and forgets the last run's records.
    #[inline(always)]
    pub fn renew(&mut self) {
        static NEXT_ID: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
        if self.needs_closing.load(Relaxed) {
            self.clear();
        }
        let store = self.store.get_mut().unwrap_or_else(|e| e.into_inner());
        while let Some(Share { buffer, .. }) = store.open.pop() {
            if buffer.is_retired()
                && let Some(pool) = self.pool.upgrade()
            {
                pool.give(std::iter::once(buffer));
            }
        }
        self.id = NEXT_ID.fetch_add(1, Relaxed);
        (self.is_over, self.needs_closing, self.is_small, self.held) = Default::default();
    }

    /// Says that the run will not be reused, so it must let go of buffers that it has little in.
    pub fn detach(&self) {
        self.needs_closing.store(true, Relaxed);
        if self.is_over.load(Acquire)
            && !self.is_streamed
            && let Ok(mut store) = self.store.try_lock()
        {
            self.close_all(&mut store);
        }
    }

    /// The trace lane of the scheduler's lane number.
    #[inline]
    pub fn trace_lane(&self, lane: u32) -> u32 {
        match lane < self.workers {
            true => lane,
            false => lane + FIRST_SPARE_LANE,
        }
    }

    /// Reserves memory for an item, unless a file has yet to make room.
    #[inline]
    pub fn reserve(&self, bytes: usize) -> bool {
        if !self.is_streamed {
            self.held.fetch_add(bytes, Relaxed);
            return true;
        }
        let add = |held: usize| Some(held + bytes).filter(|&sum| sum <= self.limit);
        self.held.fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    /// Adds a share, whose memory has been reserved, without waiting.
    #[inline(always)]
    pub fn add_share(&self, share: Share) {
        if !self.needs_closing.load(Relaxed)
            && let Ok(mut store) = self.store.try_lock()
            && store.open.iter().all(|open| !open.buffer.is_retired())
        {
            return store.open.push(share);
        }
        self.hand_over(Item::Share(share));
    }

    /// Adds an item without waiting.
    #[inline(never)]
    pub fn hand_over(&self, item: Item) {
        self.expect_closing();
        let Ok(mut store) = self.store.try_lock() else {
            return self.inbox.push(item);
        };
        self.empty_inbox(&mut store);
        self.accept(&mut store, item);
    }

    /// The store, with all that has been handed over.
    pub fn lock(&self) -> MutexGuard<'_, Store> {
        self.expect_closing();
        let mut store = lock(&self.store);
        self.empty_inbox(&mut store);
        store
    }

    /// Records that `lane` has had no task from when it ran out until `now`.
    pub fn end_idle(&self, lane: u32, state: &LaneState, now: u64) {
        if let Some(start) = state.idle_since.get(self.id).filter(|&start| start < now) {
            state.written[RecordKind::Phase as usize].add(self.id, 1);
            self.hand_over(Item::Phase(lane, phase(Phase::Idle, start, now, 0)));
        }
    }

    /// Lets go of the threads' buffers at the end of a run that stays in memory.
    pub fn close_all(&self, store: &mut Store) {
        while let Some(share) = store.open.pop() {
            self.close(store, share);
        }
        store.tail.0.shrink_to_fit();
    }

    /// Frees `batches`, which have left the store.
    pub fn release(&self, batches: impl IntoIterator<Item = Batch>) {
        let buffers = batches.into_iter().filter_map(|batch| {
            self.held.fetch_sub(batch.cost(), Relaxed);
            match batch {
                Batch::Shared(share) => Some(share.buffer),
                _ => None,
            }
        });
        let buffers: smallvec::SmallVec<[_; 1]> = buffers.collect();
        if let Some(pool) = self.pool.upgrade() {
            // In reverse, so that the next run takes the buffers in the same order.
            pool.give(buffers.into_iter().rev());
        }
    }

    /// Frees all that the store holds.
    #[cold]
    pub fn clear(&self) {
        let Store { closed, open, .. } = std::mem::take(&mut *self.lock());
        if !(closed.is_empty() && open.is_empty()) {
            self.release(
                closed
                    .into_iter()
                    .chain(open.into_iter().map(Batch::Shared)),
            );
        }
    }

    fn expect_closing(&self) {
        // Workers read the settings that lie beside the flag.
        if !self.needs_closing.load(Relaxed) {
            self.needs_closing.store(true, Relaxed);
        }
    }

    fn empty_inbox(&self, store: &mut Store) {
        if !self.inbox.is_empty() {
            (self.inbox.take().into_iter()).for_each(|item| self.accept(store, item));
        }
    }

    fn accept(&self, store: &mut Store, item: Item) {
        match item {
            Item::Share(share) => {
                self.make_room(store);
                store.open.push(share);
            }
            Item::Log(piece) if piece.cost == 0 => store.graph_log.push(piece),
            Item::Log(piece) => {
                self.admit(store, Batch::Log(piece));
                self.make_room(store);
            }
            Item::Phase(lane, record) => {
                store.tail.begin_span(lane, RecordKind::Phase, 1);
                store.tail.0.extend(bytemuck::cast::<_, [u64; 3]>(record));
                if store.tail.bytes() >= BUFFER_BYTES {
                    self.close_tail(store);
                    self.make_room(store);
                }
            }
        }
    }

    /// Closes the shares of retired buffers, and drops the oldest batches past the limit. For a run
    /// with a file, the writer makes room instead.
    fn make_room(&self, store: &mut Store) {
        if self.is_streamed {
            return;
        }
        while let Some(at) = (store.open.iter()).position(|share| share.buffer.is_retired()) {
            let share = store.open.remove(at);
            self.close(store, share);
        }
        while self.held.load(Relaxed) > self.limit
            && let Some(oldest) = store.closed.pop_front()
        {
            store.count_dropped(self.id, &oldest);
            self.release([oldest]);
        }
    }

    /// Keeps a share that will not grow: in its buffer if that is worth the memory, else as a copy.
    fn close(&self, store: &mut Store, share: Share) {
        if !share.is_sparse(self.id) {
            self.close_tail(store);
            return store.closed.push_back(Batch::Shared(share));
        }
        store.tail.append(self.id, &share);
        if store.tail.bytes() >= BUFFER_BYTES {
            self.close_tail(store);
        }
        match share.buffer.is_retired() {
            true => self.release([Batch::Shared(share)]),
            false => _ = self.held.fetch_sub(BUFFER_BYTES, Relaxed),
        }
    }

    fn close_tail(&self, store: &mut Store) {
        if store.tail.bytes() > 0 {
            let batch = Batch::Packed(Arc::new(store.tail.clone()));
            store.tail.0.clear();
            self.admit(store, batch);
        }
    }

    fn admit(&self, store: &mut Store, batch: Batch) {
        match self.reserve(batch.cost()) {
            true => store.closed.push_back(batch),
            false => store.count_dropped(self.id, &batch),
        }
    }
}

pub(super) fn phase(phase: Phase, start: u64, end: u64, depth: usize) -> PhaseRecord {
    PhaseRecord {
        start,
        end,
        phase: phase as u32,
        depth: depth.try_into().unwrap_or(u32::MAX),
    }
}
