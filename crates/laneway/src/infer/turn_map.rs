//! Whose turn it is with each element of a tensor that tasks commute on or reduce.
//!
//! Consecutive accesses of one mode, unless they write, share a turn: they wait for the turn before
//! and not for each other. Entries are disjoint, which makes this slower than a
//! [`RegionMap`](super::RegionMap).

use laneway_trace::AccessMode;

use super::Fate;
use super::grid::{self, Grid};
use super::readers::{LastKept, ReaderPool, Readers};
use super::region_map::SWEEP_SLACK;
use crate::data::{MAX_RANK, Region};
use crate::task::TaskRef;

#[derive(Clone, Copy, PartialEq)]
struct Turn {
    mode: AccessMode,
    members: Readers,
    before: Readers,
}

impl Turn {
    const NONE: Self = Self {
        mode: AccessMode::Write,
        members: Readers::NONE,
        before: Readers::NONE,
    };

    fn is_shared_with(&self, mode: AccessMode) -> bool {
        self.mode == mode && !is_exclusive(mode)
    }

    /// The tasks that a new access must wait for.
    fn awaited_by(&self, mode: AccessMode) -> Readers {
        match self.is_shared_with(mode) {
            true => self.before,
            false => self.members,
        }
    }

    fn after(mut self, task: TaskRef, mode: AccessMode, pool: &mut ReaderPool) -> Self {
        if !self.is_shared_with(mode) {
            let before = match is_exclusive(mode) {
                true => Readers::NONE,
                false => self.members,
            };
            (self.mode, self.members, self.before) = (mode, Readers::NONE, before);
        }
        self.members = pool.push_once(self.members, task);
        self
    }
}

fn is_exclusive(mode: AccessMode) -> bool {
    !matches!(
        mode,
        AccessMode::Read | AccessMode::Commute | AccessMode::Reduce
    )
}

pub(super) fn plain_mode(writes: bool) -> AccessMode {
    match writes {
        true => AccessMode::Write,
        false => AccessMode::Read,
    }
}

#[derive(Default)]
pub(super) struct TurnMap {
    grids: Vec<Grid<MAX_RANK, Turn>>,
    pool: ReaderPool,
    accesses: usize,
    sweep_after: usize,
}

impl TurnMap {
    /// Notes an access by `task`, and appends the tasks that it must wait for to `earlier`.
    pub fn record(
        &mut self,
        task: TaskRef,
        region: Region,
        mode: AccessMode,
        fate: &impl Fn(TaskRef) -> Fate,
        earlier: &mut Vec<TaskRef>,
    ) {
        let (mut cut, mut is_noted) = (Vec::new(), false);
        for grid in &mut self.grids {
            grid.retain_overlapping(&region, |known, turn| {
                earlier.extend(self.pool.iter(turn.awaited_by(mode)));
                match *known == region {
                    true => (*turn, is_noted) = (turn.after(task, mode, &mut self.pool), true),
                    false => cut.push((*known, *turn)),
                }
                *known == region
            });
        }
        if !is_noted {
            self.recut(task, region, mode, &cut);
        }
        self.accesses += 1 + cut.len();
        if self.accesses > self.sweep_after + SWEEP_SLACK {
            self.sweep(fate);
        }
    }

    /// Appends the tasks that a read or a write would have to wait for to `earlier`.
    pub fn conflicts(&mut self, region: Region, writes: bool, earlier: &mut Vec<TaskRef>) {
        let mode = plain_mode(writes);
        for grid in &mut self.grids {
            grid.retain_overlapping(&region, |_, turn| {
                earlier.extend(self.pool.iter(turn.awaited_by(mode)));
                true
            });
        }
    }

    /// Appends the tasks that a write of the whole tensor would have to wait for to `last`.
    pub fn last_users(&self, last: &mut Vec<TaskRef>) {
        for (_, turn) in self.grids.iter().flat_map(Grid::entries) {
            last.extend(self.pool.iter(turn.members));
        }
    }

    /// Puts back the entries that were `cut` by an access, and adds those for its own region.
    fn recut(&mut self, task: TaskRef, region: Region, mode: AccessMode, cut: &[(Region, Turn)]) {
        let mut insert = |region, turn| grid::insert(&mut self.grids, region, turn);
        for (known, turn) in cut {
            known.subtract(&region, |rest| insert(rest, *turn));
        }
        let first = Turn::NONE.after(task, mode, &mut self.pool);
        if is_exclusive(mode) {
            return insert(region, first);
        }
        let mut fresh = Vec::new();
        let covered = cut.iter().map(|&(known, _)| known).collect();
        region.subtract_all(covered, |piece| fresh.push(piece));
        // Pieces that have come to agree are joined, or each later access would visit them all.
        if let [(_, turn), others @ ..] = cut
            && fresh.is_empty()
            && others.iter().all(|(_, other)| other == turn)
        {
            return insert(region, turn.after(task, mode, &mut self.pool));
        }
        for (known, turn) in cut {
            let next = turn.after(task, mode, &mut self.pool);
            insert(known.intersection(&region), next);
        }
        fresh.into_iter().for_each(|piece| insert(piece, first));
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.grids.iter().flat_map(Grid::entries).count()
    }

    /// Forgets what has ended, at a constant cost per access.
    #[cold]
    fn sweep(&mut self, fate: &impl Fn(TaskRef) -> Fate) {
        // Entries that share their lists can be joined later.
        let (mut live, mut members, mut before) = (0, LastKept::NONE, LastKept::NONE);
        self.pool.begin_sweep();
        self.grids.retain_mut(|grid| {
            let left = grid.compact(|turn| {
                turn.members = self.pool.keep_once(turn.members, &mut members, fate);
                turn.before = self.pool.keep_once(turn.before, &mut before, fate);
                // Members that succeeded had nothing left to wait for.
                turn.members != Readers::NONE
            });
            live += left;
            left > 0
        });
        let work = live + members.copied + before.copied;
        (self.accesses, self.sweep_after) = (0, 3 * work);
    }
}
