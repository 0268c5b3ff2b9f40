//! A group's copy for each thread.

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use crossbeam_utils::CachePadded;
use thread_local::ThreadLocal;

use super::Reducer;
use crate::sync::Apart;

pub(super) struct Copies<T: Send, R> {
    pub reducer: Arc<R>,
    len: usize,
    per_thread: ThreadLocal<Apart<Copy<T>>>,
}

struct Copy<T> {
    loan: Loan,
    /// Empty from a merge until the next loan.
    elements: UnsafeCell<Vec<T>>,
}

// SAFETY: one thread at a time reaches the elements (rule 3).
unsafe impl<T: Send> Sync for Copy<T> {}

impl<T> Copy<T> {
    fn with_room(len: usize) -> Self {
        // The spare room keeps two threads' small copies out of each other's cache lines.
        let spare = size_of::<CachePadded<u8>>().div_ceil(size_of::<T>().max(1));
        Self {
            loan: Loan::default(),
            elements: UnsafeCell::new(Vec::with_capacity(len.saturating_add(spare))),
        }
    }

    /// # Safety
    /// The result is not used once `loans` is dropped, and the copy outlives both.
    #[inline]
    unsafe fn lend<'a>(&self, loans: &mut Loans) -> &'a mut Vec<T> {
        // Only a device that runs one job inside the kernel of another could get here twice.
        assert!(
            !self.loan.is_out.swap(true, Acquire),
            "a copy is lent twice"
        );
        let earlier = std::mem::replace(&mut loans.0, &self.loan);
        self.loan.earlier.store(earlier.cast_mut(), Relaxed);
        // SAFETY: rule 3, and the caller's promise.
        unsafe { &mut *self.elements.get() }
    }
}

impl<T: Send, R: Reducer<T>> Copies<T, R> {
    pub fn new(reducer: Arc<R>, len: usize) -> Self {
        Self {
            reducer,
            len,
            per_thread: ThreadLocal::new(),
        }
    }

    /// This thread's copy.
    ///
    /// # Safety
    /// The result is not used once `loans` is dropped, and `self` outlives both.
    #[inline]
    pub unsafe fn lend<'a>(&self, loans: &mut Loans) -> &'a mut [T] {
        let copy = self.per_thread.get_or(|| Copy::with_room(self.len).into());
        // SAFETY: the caller's promise.
        let elements = unsafe { copy.lend(loans) };
        elements.resize_with(self.len, || self.reducer.identity());
        elements
    }

    /// Empties each copy into `take`. Their memory stays, for a graph's next run.
    pub fn drain(&self, mut take: impl FnMut(std::vec::Drain<'_, T>)) {
        for copy in &self.per_thread {
            let mut loans = Loans::default();
            // SAFETY: both end here, and the elements first.
            take(unsafe { copy.lend(&mut loans) }.drain(..));
        }
    }
}

#[derive(Default)]
struct Loan {
    is_out: AtomicBool,
    /// While it is, the one before it in its [`Loans`].
    earlier: AtomicPtr<Loan>,
}

/// The copies that a kernel is using. Dropping it gives them back. The list runs through the copies,
/// so that an empty one compiles to nothing.
#[derive(Default)]
pub struct Loans(*const Loan);

impl Drop for Loans {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `lend`'s caller keeps the copies alive.
        while let Some(loan) = unsafe { self.0.as_ref() } {
            self.0 = loan.earlier.load(Relaxed);
            loan.is_out.store(false, Release);
        }
    }
}
