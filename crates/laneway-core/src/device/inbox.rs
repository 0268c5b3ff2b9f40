//! How any thread sends ready tasks to a device.
//!
//! The inbox is under a lock, and a flag beside it saves looking. Whoever fills an empty inbox sets
//! the flag and then wakes every port, so a control thread that sleeps has seen no mail or has a
//! token. A thread that releases many tasks gathers them in a [`Batch`] first.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use crossbeam_utils::CachePadded;

use super::bell::Bell;
use super::port::Capacity;
use super::queues::{Queues, Waiting};
use crate::memory::MemoryNode;
use crate::sys::sync::{Mutex, lock};
use crate::task::{Classes, Run};

thread_local! {
    static BATCH: Cell<*mut Batch> = const { Cell::new(ptr::null_mut()) };
}

/// What the control loops of one device share.
#[derive(Default)]
pub(super) struct Inbox {
    /// Of all the ports.
    pub capacity: Capacity,
    /// One per control thread. If there are none, callers turn the loops.
    pub bells: Vec<Bell>,
    pub memory: Arc<MemoryNode>,
    mail: CachePadded<Mutex<Vec<Waiting>>>,
    has_mail: CachePadded<AtomicBool>,
    /// If there are several ports. A lone one keeps its own, and takes no lock.
    pub queues: CachePadded<Mutex<Queues>>,
    /// The classes that wait in those queues.
    queued: CachePadded<AtomicU32>,
}

impl Inbox {
    /// Sends one task of `run`, unless this thread is gathering a batch for the device.
    #[inline(always)]
    pub fn send(&self, task: Waiting, run: &Run<'_>) {
        // SAFETY: a batch is this thread's alone while it is set, and nothing refers to it meanwhile.
        if let Some(batch) = unsafe { BATCH.get().as_mut() }
            && (ptr::eq(batch.inbox, self) || batch.inbox.is_null())
        {
            batch.inbox = self;
            return batch.tasks.push(task);
        }
        self.deliver(|mail| mail.push(task), run);
    }

    #[inline(never)]
    fn deliver(&self, add: impl FnOnce(&mut Vec<Waiting>), run: &Run<'_>) {
        let mut mail = lock(&self.mail);
        // While the lock is held the run cannot end, since its task cannot be collected.
        if self.bells.is_empty() {
            run.wake_caller();
        }
        let was_empty = mail.is_empty();
        add(&mut mail);
        self.has_mail.store(true, Relaxed);
        drop(mail);
        if was_empty {
            self.wake();
        }
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Relaxed)
    }

    pub fn collect_mail(&self, into: &mut Vec<Waiting>) {
        let mut mail = lock(&self.mail);
        self.has_mail.store(false, Relaxed);
        move_all(&mut mail, into);
    }

    #[inline]
    pub fn queued(&self) -> Classes {
        Classes(self.queued.load(Relaxed))
    }

    /// For the holder of the queues' lock.
    pub fn set_queued(&self, classes: Classes) {
        if self.queued() != classes {
            self.queued.store(classes.0, Relaxed);
        }
    }

    pub fn wake(&self) {
        self.bells.iter().for_each(Bell::wake);
    }
}

fn move_all(from: &mut Vec<Waiting>, into: &mut Vec<Waiting>) {
    match into.is_empty() {
        true => std::mem::swap(into, from),
        false => into.append(from),
    }
}

/// Tasks for one device that a thread has released, and has not sent.
pub(super) struct Batch {
    /// If null, the device of the first task.
    inbox: *const Inbox,
    pub tasks: Vec<Waiting>,
}

// SAFETY: an `Inbox` is `Sync`.
unsafe impl Send for Batch {}

impl Batch {
    pub fn new(inbox: &Inbox) -> Self {
        let tasks = Vec::new();
        Self { inbox, tasks }
    }

    /// Gathers the tasks that `body` releases for the batch's device. `body` must not unwind.
    #[inline(always)]
    pub fn gather<R>(&mut self, body: impl FnOnce() -> R) -> R {
        let outer = BATCH.replace(self);
        let result = body();
        BATCH.set(outer);
        result
    }

    /// Sends the tasks that `body` releases together, so that the device sees all their priorities.
    /// They are all of `run`, and `body` must not unwind.
    pub fn send_together(run: &Run<'_>, body: impl FnOnce()) {
        let (inbox, tasks) = (ptr::null(), Vec::new());
        let mut batch = Self { inbox, tasks };
        batch.gather(body);
        // SAFETY: a device outlasts the runs that use it.
        if let Some(inbox) = unsafe { batch.inbox.as_ref() } {
            inbox.deliver(|mail| move_all(&mut batch.tasks, mail), run);
        }
    }
}
