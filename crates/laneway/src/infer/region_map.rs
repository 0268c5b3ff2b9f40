//! Who last wrote each element of one tensor, and who has read it since.
//!
//! Entries may overlap, since reads do. A write cuts its region out of every other entry, so what
//! an entry says is true of each of its elements.

use super::Fate;
use super::grid::{self, Grid};
use super::readers::{ReaderPool, Readers};
use crate::data::Region;
use crate::task::TaskRef;

/// Even a small map takes this many accesses between sweeps.
pub(super) const SWEEP_SLACK: usize = if cfg!(any(test, debug_assertions)) {
    4
} else {
    256
};
const NOBODY: TaskRef = TaskRef {
    token: 0,
    slot: u32::MAX,
};

#[derive(Clone, Copy)]
struct Users {
    writer: TaskRef,
    readers: Readers,
}

impl Users {
    const NONE: Self = Self {
        writer: NOBODY,
        readers: Readers::NONE,
    };

    #[inline(always)]
    fn has_writer(&self) -> bool {
        self.writer.slot != NOBODY.slot
    }

    /// Appends the tasks that a new access must wait for to `earlier`.
    #[inline(always)]
    fn precede(&self, writes: bool, pool: &ReaderPool, earlier: &mut Vec<TaskRef>) {
        // Readers already wait for the writer.
        if writes && self.readers != Readers::NONE {
            pool.iter(self.readers).for_each(|task| earlier.push(task));
        } else if self.has_writer() {
            earlier.push(self.writer);
        }
    }

    #[inline(always)]
    fn add(&mut self, task: TaskRef, writes: bool, pool: &mut ReaderPool) {
        match writes {
            true => (self.writer, self.readers) = (task, Readers::NONE),
            false => self.readers = pool.push(self.readers, task),
        }
    }
}

pub(super) struct RegionMap<const N: usize> {
    grids: Vec<Grid<N, Users>>,
    readers: ReaderPool,
    /// The entries that the write being recorded overlaps.
    overwritten: Vec<(Region<N>, Users)>,
    until_sweep: usize,
}

impl<const N: usize> RegionMap<N> {
    pub fn new() -> Self {
        Self {
            grids: Vec::new(),
            readers: ReaderPool::default(),
            overwritten: Vec::new(),
            until_sweep: SWEEP_SLACK,
        }
    }

    /// Notes an access by `task`, and appends the tasks that it must wait for to `earlier`.
    #[inline(always)]
    pub fn record(
        &mut self,
        task: TaskRef,
        region: Region<N>,
        writes: bool,
        fate: &impl Fn(TaskRef) -> Fate,
        earlier: &mut Vec<TaskRef>,
    ) {
        // Tiles of one size that are on the grid come back whole, or are new: one look tells.
        let sole_entry = match &mut self.grids[..] {
            [grid] => grid.sole_entry(region, Users::NONE),
            _ => None,
        };
        match sole_entry {
            Some(users) => {
                users.precede(writes, &self.readers, earlier);
                users.add(task, writes, &mut self.readers);
            }
            None => self.record_anywhere(task, region, writes, fate, earlier),
        }
        self.until_sweep -= 1;
        if self.until_sweep == 0 {
            self.sweep(fate);
        }
    }

    #[inline(never)]
    fn record_anywhere(
        &mut self,
        task: TaskRef,
        region: Region<N>,
        writes: bool,
        fate: &impl Fn(TaskRef) -> Fate,
        earlier: &mut Vec<TaskRef>,
    ) {
        let mut noted = false;
        for grid in &mut self.grids {
            grid.retain_overlapping(&region, |known, users| {
                users.precede(writes, &self.readers, earlier);
                if *known == region && !std::mem::replace(&mut noted, true) {
                    users.add(task, writes, &mut self.readers);
                    return true;
                }
                if writes {
                    self.overwritten.push((*known, *users));
                }
                !writes
            });
        }
        while let Some((known, users)) = self.overwritten.pop() {
            if users.readers != Readers::NONE || fate(users.writer) != Fate::Done {
                known.subtract(&region, |rest| self.keep_remnant(rest, users));
            }
        }
        if !noted {
            let mut users = Users::NONE;
            users.add(task, writes, &mut self.readers);
            grid::insert(&mut self.grids, region, users);
        }
    }

    /// Appends the tasks that an access would have to wait for to `earlier`.
    pub fn conflicts(&mut self, region: Region<N>, writes: bool, earlier: &mut Vec<TaskRef>) {
        for grid in &mut self.grids {
            grid.retain_overlapping(&region, |_, users| {
                users.precede(writes, &self.readers, earlier);
                true
            });
        }
    }

    /// Appends the tasks that a write of the whole tensor would have to wait for to `last`.
    pub fn last_users(&self, last: &mut Vec<TaskRef>) {
        for (_, users) in self.grids.iter().flat_map(Grid::entries) {
            users.precede(true, &self.readers, last);
        }
    }

    /// Tells all that it knows as accesses, and whether each writes, in an order that would lead here.
    pub fn retell(&self, mut access: impl FnMut(TaskRef, Region, bool)) {
        let entries = || self.grids.iter().flat_map(Grid::entries);
        for (region, users) in entries().filter(|(_, users)| users.has_writer()) {
            access(users.writer, region.widened(), true);
        }
        for (region, users) in entries() {
            let readers = self.readers.iter(users.readers);
            readers.for_each(|reader| access(reader, region.widened(), false));
        }
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.grids.iter().flat_map(Grid::entries).count()
    }

    /// What is read in every step and never written, such as a stencil's border, is left over again
    /// and again. It must not take an entry each time.
    fn keep_remnant(&mut self, region: Region<N>, users: Users) {
        if !users.has_writer()
            && let Some(twin) = self.grids.iter_mut().find_map(|grid| grid.get_mut(&region))
        {
            twin.readers = self.readers.join(twin.readers, users.readers);
        } else {
            grid::insert(&mut self.grids, region, users);
        }
    }

    /// Forgets what has ended. Sweeps come further apart the more they leave, so their cost per
    /// access is constant.
    #[cold]
    fn sweep(&mut self, fate: &impl Fn(TaskRef) -> Fate) {
        let mut live = 0;
        self.readers.begin_sweep();
        self.grids.retain_mut(|grid| {
            let left = grid.compact(|users| {
                users.readers = self.readers.keep(users.readers, fate);
                if users.has_writer() && fate(users.writer) == Fate::Done {
                    users.writer = NOBODY;
                }
                users.has_writer() || users.readers != Readers::NONE
            });
            live += left;
            left > 0
        });
        self.until_sweep = 3 * (live + self.readers.len()) + SWEEP_SLACK;
    }
}
