//! A core's mailbox: two descriptors, so that the next is posted while one runs.
//!
//! A descriptor goes to the core and comes back in one cache line, whose state says whose it is:
//!
//! 1. The control loop writes a place that is not out, and marks it `POSTED`.
//! 2. The core moves the descriptor out of a `POSTED` place, later moves it back, and marks the
//!    place `DONE`.
//! 3. The control loop moves it out of a `DONE` place, once. Both ends take the places in turn.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::sync::UnsafeCell;
use super::sync::atomic::AtomicU32;
use super::sync::atomic::Ordering::{Acquire, Release};

pub(super) const PLACES: usize = 2;
const DONE: u32 = 0;
const POSTED: u32 = 1;

#[repr(C)]
pub(super) struct Place<T> {
    state: AtomicU32,
    descriptor: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: one end at a time reaches the descriptor, by the rules above.
unsafe impl<T: Send> Sync for Place<T> {}

impl<T> Place<T> {
    /// # Safety
    /// The place is the caller's.
    #[inline]
    unsafe fn hand_over(&self, descriptor: T, state: u32) {
        // SAFETY: the caller's promise.
        self.descriptor
            .with_mut(|cell| unsafe { cell.write(MaybeUninit::new(descriptor)) });
        self.state.store(state, Release);
    }

    /// # Safety
    /// In that `state` the place is the caller's, and holds a descriptor that has not been taken.
    #[inline]
    unsafe fn take_if(&self, state: u32) -> Option<T> {
        // SAFETY: the caller's promise.
        let take = |cell: *mut MaybeUninit<T>| unsafe { cell.read().assume_init() };
        (self.state.load(Acquire) == state).then(|| self.descriptor.with_mut(take))
    }
}

type Places<T> = Arc<[CachePadded<Place<T>>; PLACES]>;

/// Descriptors that are in it when both ends are dropped are leaked.
pub(super) fn mailbox<T>() -> (Poster<T>, Taker<T>) {
    let places: Places<T> = Arc::new(std::array::from_fn(|_| {
        CachePadded::new(Place {
            state: AtomicU32::new(DONE),
            descriptor: UnsafeCell::new(MaybeUninit::uninit()),
        })
    }));
    let poster = Poster {
        places: places.clone(),
        oldest: 0,
        out: 0,
    };
    (poster, Taker { places, next: 0 })
}

/// The control loop's end.
pub(super) struct Poster<T> {
    places: Places<T>,
    oldest: usize,
    out: usize,
}

impl<T> Poster<T> {
    /// How many descriptors have been posted and not collected.
    #[inline]
    pub fn out(&self) -> usize {
        self.out
    }

    /// # Panics
    /// If both places are out.
    #[inline(always)]
    pub fn post(&mut self, descriptor: T) {
        assert!(self.out < PLACES, "the mailbox is full");
        let place = &self.places[(self.oldest + self.out) % PLACES];
        // SAFETY: rule 1.
        unsafe { place.hand_over(descriptor, POSTED) };
        self.out += 1;
    }

    /// The oldest descriptor, if the core is done with it.
    #[inline]
    pub fn collect(&mut self) -> Option<T> {
        if self.out == 0 {
            return None;
        }
        // SAFETY: rule 3. We marked it `POSTED`, so a `DONE` is the core's.
        let descriptor = unsafe { self.places[self.oldest % PLACES].take_if(DONE) }?;
        (self.oldest, self.out) = ((self.oldest + 1) % PLACES, self.out - 1);
        Some(descriptor)
    }
}

/// The core's end.
pub(super) struct Taker<T> {
    places: Places<T>,
    next: usize,
}

impl<T> Taker<T> {
    #[inline]
    pub fn has_mail(&self) -> bool {
        self.places[self.next % PLACES].state.load(Acquire) == POSTED
    }

    /// Lets `work` have the next descriptor, if there is one, and then reports it as done.
    #[inline]
    pub fn serve<R>(&mut self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let place = &self.places[self.next % PLACES];
        // SAFETY: rule 2. A panic in `work` would leave the place `POSTED`, so it aborts.
        let mut descriptor = unsafe { place.take_if(POSTED) }?;
        let result = catch_unwind(AssertUnwindSafe(|| work(&mut descriptor)));
        let result = result.unwrap_or_else(|_| std::process::abort());
        // SAFETY: rule 2.
        unsafe { place.hand_over(descriptor, DONE) };
        self.next = (self.next + 1) % PLACES;
        Some(result)
    }
}
