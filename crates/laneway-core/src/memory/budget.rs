//! A stream's one budget: for its temporaries, and for what its closed scopes still own.
//!
//! Each temporary is a chunk of its own, recycled by size. Unlike a circular heap, this has no wrap
//! point and no order of release: a request is granted whenever the bytes in use leave room for it,
//! and one long task holds back only what it uses.

use std::collections::{BTreeMap, VecDeque};

use crate::region::Node;

/// A temporary starts on a cache line, and shares none with another.
pub const ALIGN: usize = 64;

/// The memory of one temporary.
pub struct Chunk {
    bytes: Vec<u8>,
    /// The size that was asked for.
    used: usize,
}

impl Chunk {
    /// The temporary's first byte.
    pub fn start(&mut self) -> *mut u8 {
        let start = self.bytes.as_mut_ptr();
        start.wrapping_add(start.addr().wrapping_neg() % ALIGN)
    }
}

/// Chunks come in eight sizes per power of two, so that similar requests share them.
fn chunk_size(bytes: usize) -> Option<usize> {
    let step = (bytes.checked_next_power_of_two()? / 16).max(ALIGN);
    bytes.checked_next_multiple_of(step)?.checked_add(ALIGN)
}

/// Memory whose scope has closed, and the tasks that may still use it.
struct Draining {
    /// `None` for what the scope owned, which a task drops.
    chunk: Option<Chunk>,
    bytes: usize,
    users: Vec<Node>,
}

/// The bytes in use, and the chunks that are free.
#[derive(Default)]
pub struct Budget {
    /// The bytes of temporaries whose scope is open.
    pub open_bytes: usize,
    /// The bytes that closed scopes hold.
    pub draining_bytes: usize,
    /// How many of those scopes own arrays or values.
    pub draining_owners: usize,
    draining: VecDeque<Draining>,
    /// By size, the last one freed last.
    free: BTreeMap<usize, Vec<Chunk>>,
    free_bytes: usize,
    /// The most that was in use at once.
    peak_bytes: usize,
}

impl Budget {
    /// Whether a temporary of that size would take no fresh memory.
    pub fn has_free(&self, bytes: usize) -> bool {
        let free = chunk_size(bytes).and_then(|size| self.free.get(&size));
        free.is_some_and(|free| !free.is_empty())
    }

    /// A chunk of initialised bytes, or `None` if the system has no memory for it.
    pub fn take(&mut self, bytes: usize, zeroed: bool, limit: usize) -> Option<Chunk> {
        let size = chunk_size(bytes)?;
        let mut chunk = match self.free.get_mut(&size).and_then(Vec::pop) {
            Some(mut chunk) => {
                self.free_bytes -= chunk.used;
                if zeroed {
                    chunk.bytes[..bytes + ALIGN].fill(0);
                }
                chunk
            }
            None => {
                let room = limit.saturating_sub(self.open_bytes + self.draining_bytes + bytes);
                self.trim_to(room.min(self.peak_bytes));
                let bytes = bytemuck::try_zeroed_vec(size).ok()?;
                Chunk { bytes, used: 0 }
            }
        };
        chunk.used = bytes;
        self.open_bytes += bytes;
        self.peak_bytes = self.peak_bytes.max(self.open_bytes + self.draining_bytes);
        Some(chunk)
    }

    /// Takes a chunk back, for reuse once all of `users` have ended.
    pub fn close(&mut self, chunk: Chunk, users: Vec<Node>) {
        self.open_bytes -= chunk.used;
        self.drain(chunk.used, Some(chunk), users);
    }

    /// Counts `bytes` that a closed scope owns, until the task that drops them has ended.
    pub fn count_until(&mut self, bytes: usize, dropper: Node) {
        self.draining_owners += 1;
        self.drain(bytes, None, vec![dropper]);
    }

    /// Frees what has no users left, oldest first, and gives up after passing so many that are `busy`.
    pub fn recycle(&mut self, mut busy: usize, has_ended: impl Fn(Node) -> bool) {
        let mut index = 0;
        while let Some(Draining { users, .. }) = self.draining.get_mut(index) {
            while users.pop_if(|user| has_ended(*user)).is_some() {}
            if users.is_empty() {
                let Draining { chunk, bytes, .. } =
                    self.draining.remove(index).expect("it was seen");
                self.draining_bytes -= bytes;
                self.draining_owners -= usize::from(chunk.is_none());
                if let Some(chunk) = chunk {
                    self.free_bytes += bytes;
                    self.free.entry(chunk.bytes.len()).or_default().push(chunk);
                }
            } else if busy == 0 {
                break;
            } else {
                (busy, index) = (busy - 1, index + 1);
            }
        }
    }

    /// How many pieces closed scopes hold.
    pub fn draining_count(&self) -> usize {
        self.draining.len()
    }

    fn drain(&mut self, bytes: usize, chunk: Option<Chunk>, users: Vec<Node>) {
        self.draining_bytes += bytes;
        self.draining.push_back(Draining {
            chunk,
            bytes,
            users,
        });
    }

    /// Returns free chunks to the system, the largest first.
    fn trim_to(&mut self, bytes: usize) {
        while self.free_bytes > bytes
            && let Some(mut largest) = self.free.last_entry()
        {
            match largest.get_mut().pop() {
                Some(chunk) => self.free_bytes -= chunk.used,
                None => drop(largest.remove()),
            }
        }
    }
}
