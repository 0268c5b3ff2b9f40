//! A work-stealing deque that shows a job before it is taken.
//!
//! It is Chase and Lev's, with the orderings of Lê, Pop, Cohen and Zappa Nardelli. The owner pushes
//! and pops at the bottom, and thieves take from the top.
//!
//! 1. A job is published by the store of `bottom` that covers it.
//! 2. A thief owns the job at `top` if its compare-and-swap of `top` succeeds. The owner reuses an
//!    entry only once `top` has passed it, so what that thief read beforehand was whole. A thief
//!    that fails may have read parts of several jobs, and must have drawn no lasting conclusion.
//! 3. The owner lowers `bottom` and then reads `top`; a thief reads `top` and then `bottom`. With a
//!    fence between each pair, they can both want only the last job, and settle that on `top`.
//! 4. A full ring is replaced by a larger copy, and kept for thieves that are still reading it.

use std::ptr::null_mut;

use crossbeam_utils::CachePadded;

use super::group::{Group, GroupNode};
use super::job::Job;
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sys::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, fence};

const FIRST_CAPACITY: usize = if cfg!(laneway_loom) { 2 } else { 64 };

#[derive(Default)]
struct Entry {
    target: AtomicPtr<()>,
    index: AtomicUsize,
    part: AtomicU32,
    group: AtomicPtr<GroupNode>,
}

struct Ring {
    /// Their number is a power of two.
    entries: Box<[Entry]>,
    /// The ring that this one replaced, or null.
    outgrown: *mut Ring,
}

impl Ring {
    fn allocate(capacity: usize, outgrown: *mut Self) -> *mut Self {
        let entries = (0..capacity).map(|_| Entry::default()).collect();
        Box::into_raw(Box::new(Self { entries, outgrown }))
    }

    #[inline(always)]
    fn entry(&self, position: usize) -> &Entry {
        // SAFETY: the mask leaves less than the length.
        unsafe {
            self.entries
                .get_unchecked(position & (self.entries.len() - 1))
        }
    }

    #[inline(always)]
    fn read(&self, position: usize) -> Job {
        let entry = self.entry(position);
        Job {
            target: entry.target.load(Relaxed),
            index: entry.index.load(Relaxed),
            part: entry.part.load(Relaxed),
            // A thief follows this pointer before it knows that the job is published.
            group: Group(entry.group.load(Acquire)),
        }
    }

    #[inline(always)]
    fn write(&self, position: usize, job: Job) {
        let entry = self.entry(position);
        entry.target.store(job.target.cast_mut(), Relaxed);
        entry.index.store(job.index, Relaxed);
        entry.part.store(job.part, Relaxed);
        entry.group.store(job.group.0.cast_mut(), Release);
    }
}

/// Positions count up and wrap.
pub struct Deque {
    top: CachePadded<AtomicUsize>,
    bottom: CachePadded<AtomicUsize>,
    ring: AtomicPtr<Ring>,
    /// The owner's: where the ring was last known to be full, which spares a push reading `top`.
    full_at: AtomicUsize,
}

#[inline(always)]
fn distance(top: usize, bottom: usize) -> isize {
    bottom.wrapping_sub(top) as isize
}

impl Default for Deque {
    fn default() -> Self {
        Self {
            top: CachePadded::default(),
            bottom: CachePadded::default(),
            ring: AtomicPtr::new(Ring::allocate(FIRST_CAPACITY, null_mut())),
            full_at: AtomicUsize::new(FIRST_CAPACITY),
        }
    }
}

impl Deque {
    /// How many jobs there were a moment ago.
    #[inline]
    pub fn len(&self) -> usize {
        distance(self.top.load(Relaxed), self.bottom.load(Relaxed)).max(0) as usize
    }

    /// # Safety
    /// The caller is the deque's owner.
    #[inline(always)]
    pub unsafe fn push(&self, job: Job) {
        let bottom = self.bottom.load(Relaxed);
        if bottom == self.full_at.load(Relaxed) {
            self.make_room(bottom);
        }
        self.ring().write(bottom, job);
        self.bottom.store(bottom.wrapping_add(1), Release);
    }

    /// Takes the newest job, if `accept` does.
    ///
    /// # Safety
    /// The caller is the deque's owner.
    #[inline(always)]
    pub unsafe fn pop(&self, accept: impl FnOnce(&Job) -> bool) -> Option<Job> {
        let bottom = self.bottom.load(Relaxed);
        if distance(self.top.load(Relaxed), bottom) <= 0 {
            return None;
        }
        let last = bottom.wrapping_sub(1);
        let job = Some(self.ring().read(last)).filter(accept)?;
        self.bottom.store(last, Release);
        fence(SeqCst);
        let top = self.top.load(Relaxed);
        if distance(top, last) > 0 {
            return Some(job);
        }
        let is_ours = top == last && self.advance_top(top);
        self.bottom.store(bottom, Release);
        is_ours.then_some(job)
    }

    /// Takes the oldest job, if `accept` does. `accept` may be shown a torn job (rule 2).
    #[inline]
    pub fn steal(&self, accept: impl Fn(&Job) -> bool) -> Option<Job> {
        while self.len() > 0 {
            let top = self.top.load(Acquire);
            fence(SeqCst);
            if distance(top, self.bottom.load(Acquire)) <= 0 {
                break;
            }
            let job = self.ring().read(top);
            if !accept(&job) && self.top.load(Relaxed) == top {
                break;
            }
            if accept(&job) && self.advance_top(top) {
                return Some(job);
            }
        }
        None
    }

    /// The jobs, oldest first, as hints: any of them may be gone or torn.
    pub fn peek(&self) -> impl Iterator<Item = Job> {
        let top = self.top.load(Acquire);
        let len = distance(top, self.bottom.load(Acquire)).max(0) as usize;
        (0..len).map(move |offset| self.ring().read(top.wrapping_add(offset)))
    }

    #[inline(always)]
    fn advance_top(&self, top: usize) -> bool {
        let next = top.wrapping_add(1);
        self.top
            .compare_exchange(top, next, SeqCst, Relaxed)
            .is_ok()
    }

    #[inline(always)]
    fn ring(&self) -> &Ring {
        // SAFETY: rule 4.
        unsafe { &*self.ring.load(Acquire) }
    }

    #[cold]
    fn make_room(&self, bottom: usize) {
        let (top, old) = (self.top.load(Acquire), self.ring());
        let (len, mut capacity) = (bottom.wrapping_sub(top), old.entries.len());
        if len > capacity / 2 {
            capacity *= 2;
            let new = Ring::allocate(capacity, self.ring.load(Relaxed));
            for position in (0..len).map(|offset| top.wrapping_add(offset)) {
                // SAFETY: the ring has just been allocated.
                unsafe { &*new }.write(position, old.read(position));
            }
            self.ring.store(new, Release);
        }
        self.full_at.store(top.wrapping_add(capacity), Relaxed);
    }
}

impl Drop for Deque {
    fn drop(&mut self) {
        let mut ring = self.ring.load(Relaxed);
        while !ring.is_null() {
            // SAFETY: each ring came from `allocate`, and is in this chain once.
            ring = unsafe { Box::from_raw(ring) }.outgrown;
        }
    }
}
