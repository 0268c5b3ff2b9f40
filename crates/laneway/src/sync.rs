//! The one door to atomics, cells and locks, so that loom explores the code that ships.

use std::mem::MaybeUninit;
use std::ops::Deref;

#[cfg(not(laneway_loom))]
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, atomic};

#[cfg(laneway_loom)]
pub(crate) use loom::{
    cell::UnsafeCell,
    sync::{Condvar, Mutex, MutexGuard, atomic},
};

/// `std`'s cell, with the interface of loom's.
#[cfg(not(laneway_loom))]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(laneway_loom))]
impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(value.into())
    }

    #[inline(always)]
    pub fn with_mut<R>(&self, with: impl FnOnce(*mut T) -> R) -> R {
        with(self.0.get())
    }
}

/// A value with cache lines to itself. `CachePadded` does that by alignment, which takes the
/// allocator several times as long, so this is for what is made anew for each task.
#[repr(C)]
pub(crate) struct Apart<T>(Gap, T, Gap);

type Gap = MaybeUninit<[u8; 64]>;

impl<T> From<T> for Apart<T> {
    #[inline]
    fn from(value: T) -> Self {
        Self(Gap::uninit(), value, Gap::uninit())
    }
}

impl<T> Deref for Apart<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.1
    }
}

/// Locks `mutex`. No user code runs under our locks, so poison says nothing about the data.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poison| poison.into_inner())
}

/// Stands between two `SeqCst` operations that must stay in order. They do by themselves, but
/// loom models that order for fences only.
#[inline(always)]
pub(crate) fn between_seq_cst() {
    #[cfg(laneway_loom)]
    atomic::fence(atomic::Ordering::SeqCst);
}

/// Runs a part of the runtime that must not unwind, because other threads would go on using
/// borrowed memory. Users' panics are caught before they get here.
#[inline(always)]
pub(crate) fn abort_on_panic<R>(body: impl FnOnce() -> R) -> R {
    struct Abort;
    impl Drop for Abort {
        fn drop(&mut self) {
            std::process::abort();
        }
    }
    let armed = Abort;
    let result = body();
    std::mem::forget(armed);
    result
}

/// What the loom models share.
#[cfg(all(test, laneway_loom))]
pub(crate) mod model {
    /// Runs `model` in every interleaving of up to so many `preemptions`, unless
    /// `LOOM_MAX_PREEMPTIONS` asks for another number.
    pub fn explore(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound.get_or_insert(preemptions);
        builder.check(model);
    }

    /// A task's data. loom fails a model in which two accesses to it are not ordered.
    #[derive(Default)]
    pub struct Plain(loom::cell::Cell<u32>);

    // SAFETY: loom runs one thread at a time.
    unsafe impl Sync for Plain {}

    impl Plain {
        pub fn get(&self) -> u32 {
            self.0.get()
        }

        pub fn set(&self, value: u32) {
            self.0.set(value);
        }
    }
}
