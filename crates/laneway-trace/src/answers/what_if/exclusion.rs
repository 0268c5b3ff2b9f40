//! Keeps a replay's commuting tasks from running at once on regions that overlap.

use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use crate::dependencies::Holds;

/// `T` is work that is set aside, of which the greatest goes first.
pub(super) struct Exclusion<'a, T> {
    holds: &'a Holds,
    holders: FxHashSet<u32>,
    /// For each hold, how many that overlap it are held.
    blocked: Vec<u32>,
    /// For each hold, the work that lacks it. While the hold is free, one of them is on its way back.
    waiting: Vec<BinaryHeap<T>>,
}

impl<'a, T: Ord> Exclusion<'a, T> {
    pub fn new(holds: &'a Holds) -> Self {
        Self {
            holds,
            holders: FxHashSet::default(),
            blocked: vec![0; holds.accesses.len()],
            waiting: holds.accesses.iter().map(|_| BinaryHeap::new()).collect(),
        }
    }

    /// Gives `work` back if `task` now has its holds. Otherwise it goes to a later call's `retry`.
    pub fn enter(&mut self, task: u32, work: T, retry: &mut Vec<T>) -> Option<T> {
        let own = self.holds.of(task);
        if own.is_empty() || self.holders.contains(&task) {
            return Some(work);
        }
        if let Some(&lacking) = own.iter().find(|&&hold| self.blocked[hold as usize] > 0) {
            self.waiting[lacking as usize].push(work);
            own.iter().for_each(|&hold| self.send_on(hold, retry));
            return None;
        }
        self.holders.insert(task);
        for &hold in own.iter().flat_map(|&hold| self.holds.overlapping(hold)) {
            self.blocked[hold as usize] += 1;
        }
        Some(work)
    }

    /// Frees what `task` holds, if anything.
    pub fn leave(&mut self, task: u32, retry: &mut Vec<T>) {
        if !self.holders.remove(&task) {
            return;
        }
        let holds = self.holds;
        for &hold in (holds.of(task).iter()).flat_map(|&hold| holds.overlapping(hold)) {
            self.blocked[hold as usize] -= 1;
            self.send_on(hold, retry);
        }
    }

    fn send_on(&mut self, hold: u32, retry: &mut Vec<T>) {
        if self.blocked[hold as usize] == 0 {
            retry.extend(self.waiting[hold as usize].pop());
        }
    }
}
