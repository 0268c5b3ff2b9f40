//! Running two closures, perhaps at once.
//!
//! The second closure waits in the caller's deque as a [`Fork`] on the caller's stack. Whoever takes
//! that job owns the closure and the result, until it sets `is_done`. The caller does not return,
//! even by unwinding, before it has taken the job back or seen the flag.

use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Acquire, Ordering::Release};
use std::thread;

use super::group::Filter;
use super::job::Job;
use super::worker::{Header, Worker};
use crate::sys::sync::abort_on_panic;

#[repr(C)]
struct Fork<F, R> {
    header: Header,
    body: UnsafeCell<Option<F>>,
    result: UnsafeCell<Option<thread::Result<R>>>,
    is_done: AtomicBool,
}

impl<F: FnOnce() -> R, R> Fork<F, R> {
    /// # Safety
    /// The caller owns the fork's job.
    #[inline(always)]
    unsafe fn call(&self) -> thread::Result<R> {
        // SAFETY: the caller's promise, and a job is done once.
        let body = unsafe { (*self.body.get()).take().unwrap_unchecked() };
        catch_unwind(AssertUnwindSafe(body))
    }

    /// Runs a fork that was stolen. The job's index is the worker that waits.
    unsafe fn execute(job: Job, worker: &Worker<'_>) {
        // SAFETY: the fork stays until the flag is set, and the job is the right to its cells.
        unsafe {
            let fork = &*job.target.cast::<Self>();
            let call = |group| worker.in_group(group, || fork.call());
            *fork.result.get() = Some(worker.with_new_group(job.target, call));
            fork.is_done.store(true, Release);
        }
        worker.registry.unpark(job.index);
    }
}

impl Worker<'_> {
    /// Calls both closures, the second on another thread if one is free. If either panics, so does
    /// this, once both have ended; the first closure's panic wins.
    #[inline]
    pub fn join<A, B: Send>(
        &self,
        first: impl FnOnce() -> A,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        self.with_stack(|| self.fork(first, second))
    }

    #[inline(always)]
    fn fork<A, B: Send, F: FnOnce() -> B + Send>(
        &self,
        first: impl FnOnce() -> A,
        second: F,
    ) -> (A, B) {
        let fork = Fork::<F, B> {
            header: Header {
                execute: Fork::<F, B>::execute,
            },
            body: UnsafeCell::new(Some(second)),
            result: UnsafeCell::new(None),
            is_done: AtomicBool::new(false),
        };
        let (target, group) = (std::ptr::from_ref(&fork).cast(), self.group());
        self.push(Job {
            target,
            index: self.index,
            part: Job::FORK,
            group,
        });
        self.registry.notify(group);
        let first = catch_unwind(AssertUnwindSafe(first));
        let second = match self.pop(|job| job.target == target) {
            // SAFETY: the job has been taken back.
            Some(_) => unsafe { fork.call() },
            None => {
                self.wait_for_fork(target, &fork.is_done);
                // SAFETY: the flag is set, so the thief has stored the result and is gone.
                unsafe { (*fork.result.get()).take().unwrap_unchecked() }
            }
        };
        match (first, second) {
            (Ok(first), Ok(second)) => (first, second),
            (Err(payload), _) | (_, Err(payload)) => resume_unwind(payload),
        }
    }

    #[cold]
    fn wait_for_fork(&self, target: *const (), is_done: &AtomicBool) {
        let mut filter = Filter::within(self.group(), target);
        filter.fork_in = Some(self.group());
        // The first closure may have submitted tasks, which then lie on top of the fork.
        if self.shared.deque.peek().any(|job| job.target == target) {
            self.uncover(filter);
        }
        abort_on_panic(|| self.wait(filter, &mut || is_done.load(Acquire)));
    }
}
