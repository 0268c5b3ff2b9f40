//! Lists of readers. They share one pool, so adding to one is a push and copying one is free.

use std::mem;

use super::Fate;
use crate::task::TaskRef;

/// A list in a [`ReaderPool`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Readers(u32);

impl Readers {
    pub const NONE: Self = Self(u32::MAX);
}

#[derive(Default)]
pub(super) struct ReaderPool {
    cells: Vec<(TaskRef, Readers)>,
    /// The cells before the sweep that is under way.
    old_cells: Vec<(TaskRef, Readers)>,
}

impl ReaderPool {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    #[inline(always)]
    pub fn push(&mut self, list: Readers, task: TaskRef) -> Readers {
        let head = Readers(u32::try_from(self.cells.len() + 1).expect("too many readers") - 1);
        self.cells.push((task, list));
        head
    }

    /// The same, but equal pushes in a row give the same list.
    pub fn push_once(&mut self, list: Readers, task: TaskRef) -> Readers {
        match self.cells.last() == Some(&(task, list)) {
            true => Readers(self.cells.len() as u32 - 1),
            false => self.push(list, task),
        }
    }

    #[inline(always)]
    pub fn iter(&self, mut list: Readers) -> impl Iterator<Item = TaskRef> {
        std::iter::from_fn(move || {
            let task;
            (task, list) = *self.cells.get(list.0 as usize)?;
            Some(task)
        })
    }

    /// The readers of both lists, at the cost of copying the second.
    pub fn join(&mut self, mut list: Readers, mut other: Readers) -> Readers {
        while let Some(&(task, rest)) = self.cells.get(other.0 as usize) {
            (list, other) = (self.push(list, task), rest);
        }
        list
    }

    /// Ends every list that is not then [kept](Self::keep).
    pub fn begin_sweep(&mut self) {
        mem::swap(&mut self.cells, &mut self.old_cells);
        self.cells.clear();
    }

    /// The list without the readers that succeeded. One spoiled reader does for all.
    #[inline(always)]
    pub fn keep(&mut self, mut list: Readers, fate: &impl Fn(TaskRef) -> Fate) -> Readers {
        let (mut kept, mut has_spoiled) = (Readers::NONE, false);
        while let Some(&(task, rest)) = self.old_cells.get(list.0 as usize) {
            list = rest;
            match fate(task) {
                Fate::Done => {}
                Fate::Spoiled if mem::replace(&mut has_spoiled, true) => {}
                _ => kept = self.push(kept, task),
            }
        }
        kept
    }

    /// The same, but a list that was or has become equal to the `last` one kept is not copied.
    pub fn keep_once(
        &mut self,
        list: Readers,
        last: &mut LastKept,
        fate: &impl Fn(TaskRef) -> Fate,
    ) -> Readers {
        if mem::replace(&mut last.old, list) != list {
            let (len, kept) = (self.len(), self.keep(list, fate));
            last.copied += self.len() - len;
            match self.iter(kept).eq(self.iter(last.new)) {
                true => self.cells.truncate(len),
                false => last.new = kept,
            }
        }
        last.new
    }
}

/// What [`ReaderPool::keep_once`] remembers during a sweep.
pub(super) struct LastKept {
    old: Readers,
    new: Readers,
    /// The work that it has taken so far.
    pub copied: usize,
}

impl LastKept {
    pub const NONE: Self = Self {
        old: Readers::NONE,
        new: Readers::NONE,
        copied: 0,
    };
}
