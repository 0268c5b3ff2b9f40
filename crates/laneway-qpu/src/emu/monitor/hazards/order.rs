//! Which actions of different QPUs are ordered by the mutex, semaphores or the host: vector clocks.

use crate::emu::QPUS;
use crate::emu::machine::Lock;

/// For each QPU, how many of its releases are known to have happened.
type Clock = [u64; QPUS];

/// A stretch of one QPU's run between two of its releases. 0 is before everything.
pub(super) type Epoch = u64;

#[derive(Clone, Debug, Default)]
pub(super) struct Order {
    qpus: [Clock; QPUS],
    mutex: Clock,
    semaphores: [Clock; 16],
    /// Of the programs that have ended, and of those that the host has seen end.
    ended: Clock,
    seen: Clock,
}

fn join(into: &mut Clock, from: &Clock) {
    for (into, &from) in into.iter_mut().zip(from) {
        *into = from.max(*into);
    }
}

impl Order {
    pub fn now(&self, qpu: usize) -> Epoch {
        self.qpus[qpu][qpu] + 1
    }

    /// Whether what `other` did in `epoch` surely comes before what `qpu` does now.
    pub fn precedes(&self, other: usize, epoch: Epoch, qpu: usize) -> bool {
        other == qpu || epoch <= self.qpus[qpu][other]
    }

    pub fn acquire(&mut self, qpu: usize, lock: Lock) {
        let released = *self.lock(lock);
        join(&mut self.qpus[qpu], &released);
    }

    pub fn release(&mut self, qpu: usize, lock: Lock) {
        self.qpus[qpu][qpu] += 1;
        let known = self.qpus[qpu];
        join(self.lock(lock), &known);
    }

    pub fn start(&mut self, qpu: usize) {
        join(&mut self.qpus[qpu], &self.seen);
    }

    pub fn end(&mut self, qpu: usize) {
        self.qpus[qpu][qpu] += 1;
        join(&mut self.ended, &self.qpus[qpu]);
    }

    /// Orders the programs that have ended before those that will start.
    pub fn ends_seen(&mut self) {
        self.seen = self.ended;
    }

    /// Orders all that has happened before all that will.
    pub fn join_all(&mut self) {
        self.qpus = [std::array::from_fn(|qpu| self.now(qpu)); QPUS];
    }

    fn lock(&mut self, lock: Lock) -> &mut Clock {
        match lock {
            Lock::Mutex => &mut self.mutex,
            Lock::Semaphore(number) => &mut self.semaphores[usize::from(number)],
        }
    }
}
