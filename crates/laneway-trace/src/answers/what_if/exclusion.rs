//! Keeps a replay's commuting tasks from running at once on regions that overlap.

use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use crate::dependencies::CommuteLocks;

/// `T` is work that is set aside, of which the greatest goes first.
pub(super) struct Exclusion<'a, T> {
    locks: &'a CommuteLocks,
    holders: FxHashSet<u32>,
    /// For each lock, how many that overlap it are held.
    blocked: Vec<u32>,
    /// For each lock, the work that lacks it. While the lock is free, one of them is on its way back.
    waiting: Vec<BinaryHeap<T>>,
}

impl<'a, T: Ord> Exclusion<'a, T> {
    pub fn new(locks: &'a CommuteLocks) -> Self {
        Self {
            locks,
            holders: FxHashSet::default(),
            blocked: vec![0; locks.accesses.len()],
            waiting: locks.accesses.iter().map(|_| BinaryHeap::new()).collect(),
        }
    }

    /// Gives `work` back if `task` now has its locks. Otherwise it goes to a later call's `retry`.
    pub fn enter(&mut self, task: u32, work: T, retry: &mut Vec<T>) -> Option<T> {
        let own = self.locks.of(task);
        if own.is_empty() || self.holders.contains(&task) {
            return Some(work);
        }
        if let Some(&lacking) = own.iter().find(|&&lock| self.blocked[lock as usize] > 0) {
            self.waiting[lacking as usize].push(work);
            own.iter().for_each(|&lock| self.send_on(lock, retry));
            return None;
        }
        self.holders.insert(task);
        for &lock in own.iter().flat_map(|&lock| self.locks.overlapping(lock)) {
            self.blocked[lock as usize] += 1;
        }
        Some(work)
    }

    /// Frees what `task` locks, if anything.
    pub fn leave(&mut self, task: u32, retry: &mut Vec<T>) {
        if !self.holders.remove(&task) {
            return;
        }
        let locks = self.locks;
        for &lock in (locks.of(task).iter()).flat_map(|&lock| locks.overlapping(lock)) {
            self.blocked[lock as usize] -= 1;
            self.send_on(lock, retry);
        }
    }

    fn send_on(&mut self, lock: u32, retry: &mut Vec<T>) {
        if self.blocked[lock as usize] == 0 {
            retry.extend(self.waiting[lock as usize].pop());
        }
    }
}
