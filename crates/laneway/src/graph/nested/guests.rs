//! The table of a run's guests, which gives their tasks indices beside the front end's own.
//!
//! A guest takes as many pages of indices as its tasks need, and is known by its first index. The
//! orchestrator adds and removes guests while other threads look them up:
//!
//! 1. A guest is removed only when its last use has ended. So whoever has one of its tasks, or its
//!    gate, may reach it until that task has been retired.
//! 2. Any other thread must [pin](Guests::pinned) the table, and check that the task is there.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::guest::Guest;
use crate::data::Memory;
use crate::graph::nodes::Nodes;
use crate::sync::{Mutex, lock};
use crate::{Error, ErrorKind};

/// Set in the index of a guest's task. The rest is a page, and a place in it.
const GUEST: u32 = 1 << 31;
const PAGE_TASKS: usize = 1 << 12;
/// The last page is left out, since schedulers give its last indices other meanings.
const MOST_PAGES: usize = GUEST as usize / PAGE_TASKS - 1;
/// The pages that a run reaches with one load.
const NEAR_PAGES: usize = 64;

/// Until one is removed, a guest comes after those inside it.
pub struct Guests {
    /// Each page's guest, or null.
    near: [AtomicPtr<Guest>; NEAR_PAGES],
    far: boxcar::Vec<AtomicPtr<Guest>>,
    books: Mutex<Books>,
    owned: PhantomData<Guest>,
}

#[derive(Default)]
struct Books {
    /// The first index of each guest, by its id.
    firsts: HashMap<u64, u32>,
    pages: usize,
    /// The first pages of those that were removed, by how many they had.
    vacant: HashMap<usize, Vec<usize>>,
}

impl Default for Guests {
    fn default() -> Self {
        Self {
            near: [const { AtomicPtr::new(null_mut()) }; NEAR_PAGES],
            far: boxcar::Vec::new(),
            books: Mutex::default(),
            owned: PhantomData,
        }
    }
}

impl Guests {
    #[inline(always)]
    pub(super) fn is_guest(task: u32) -> bool {
        task & GUEST != 0
    }

    pub(crate) fn is_empty(&self) -> bool {
        lock(&self.books).firsts.is_empty()
    }

    /// The first index of the guest with this id, if it is here.
    pub(crate) fn first_of(&self, id: u64) -> Option<u32> {
        lock(&self.books).firsts.get(&id).copied()
    }

    /// Returns the guest's first index.
    pub(super) fn add(&self, mut guest: Guest) -> Result<u32, Error> {
        guest.nodes.find_guests(self);
        let (mut books, count) = (lock(&self.books), page_count(&guest));
        let start = match books.vacant.get_mut(&count).and_then(Vec::pop) {
            Some(start) => start,
            None if books.pages + count <= MOST_PAGES => {
                books.pages += count;
                while NEAR_PAGES + self.far.count() < books.pages {
                    self.far.push(AtomicPtr::default());
                }
                books.pages - count
            }
            None => {
                let message = "a run has too many subgraphs at once: over 500,000";
                return Err(Error::new(ErrorKind::Limit, message));
            }
        };
        let first = GUEST | (start * PAGE_TASKS) as u32;
        guest.first = first;
        books.firsts.insert(guest.id, first);
        let guest = Box::into_raw(Box::new(guest));
        (start..start + count).for_each(|page| self.page(page).store(guest, Release));
        Ok(first)
    }

    /// Takes a guest out, for the caller to drop.
    ///
    /// # Safety
    /// `first` is that of a guest, whose uses have all ended, and which gets no more.
    pub(crate) unsafe fn remove(&self, first: u32) -> Guest {
        let (mut books, start) = (lock(&self.books), page_of(first));
        // SAFETY: `add` made the pointer, and nobody else is using it (rules 1 and 2).
        let guest = unsafe { Box::from_raw(self.page(start).load(Acquire)) };
        let count = page_count(&guest);
        (start..start + count).for_each(|page| self.page(page).store(null_mut(), Release));
        books.vacant.entry(count).or_default().push(start);
        books.firsts.remove(&guest.id);
        *guest
    }

    /// Takes all the guests out, in their order.
    pub(super) fn take_all(&mut self) -> Vec<Guest> {
        // SAFETY: nothing runs while the table is borrowed exclusively.
        let remove = |first| unsafe { self.remove(first) };
        self.firsts().into_iter().map(remove).collect()
    }

    /// The guest that has this task.
    ///
    /// # Safety
    /// There is one, and the result is used only as rule 1 or rule 2 allows.
    #[inline(always)]
    pub(super) unsafe fn get(&self, task: u32) -> &Guest {
        // SAFETY: the caller's promise.
        unsafe { &*self.page(page_of(task)).load(Acquire) }
    }

    /// Whether some guest has a task with an index that was once given out.
    ///
    /// # Safety
    /// If one has, it cannot be removed during the call.
    pub(super) unsafe fn has(&self, task: u32) -> bool {
        let page = page_of(task);
        let is_known = page < NEAR_PAGES + self.far.count();
        // SAFETY: the caller's promise.
        let guest = is_known.then(|| unsafe { self.page(page).load(Acquire).as_ref() });
        (guest.flatten()).is_some_and(|it| ((task - it.first) as usize) < it.nodes.nodes.len())
    }

    /// Lets no guest come or go during `look`.
    pub(super) fn pinned<R>(&self, look: impl FnOnce() -> R) -> R {
        let _books = lock(&self.books);
        look()
    }

    /// For a graph's table, from which nothing is removed while it is shared.
    pub(in crate::graph) fn nodes(&self) -> impl Iterator<Item = &Nodes> {
        // SAFETY: so they stay.
        let nodes = |first| &unsafe { self.get(first) }.nodes;
        self.firsts().into_iter().map(nodes)
    }

    /// Points every guest to these `memories`, which go by the ids of their buffers, or to the parts
    /// of them that its links name.
    pub(in crate::graph) fn locate(
        &mut self,
        mut memories: HashMap<u64, Memory>,
    ) -> Result<(), Error> {
        for first in self.firsts().into_iter().rev() {
            // SAFETY: the table owns the guest, and is borrowed exclusively.
            let guest = unsafe { &mut *self.page(page_of(first)).load(Acquire) };
            for link in &guest.links {
                // A link to a buffer from further out waits until that is in sight.
                if let Some(memory) = memories.get(&link.outer.id()).map(&link.find) {
                    memories.insert(link.inner, memory);
                }
            }
            guest.buffers.refresh(&memories);
            memories.extend(guest.buffers.memories());
            guest.nodes.works.locate(&guest.buffers)?;
        }
        Ok(())
    }

    fn firsts(&self) -> Vec<u32> {
        let mut firsts = Vec::from_iter(lock(&self.books).firsts.values().copied());
        firsts.sort_unstable();
        firsts
    }

    #[inline(always)]
    fn page(&self, page: usize) -> &AtomicPtr<Guest> {
        self.near.get(page).unwrap_or_else(|| self.far_page(page))
    }

    #[inline(never)]
    fn far_page(&self, page: usize) -> &AtomicPtr<Guest> {
        &self.far[page - NEAR_PAGES]
    }
}

impl Drop for Guests {
    fn drop(&mut self) {
        self.take_all();
    }
}

#[inline(always)]
fn page_of(task: u32) -> usize {
    (task & !GUEST) as usize / PAGE_TASKS
}

fn page_count(guest: &Guest) -> usize {
    guest.nodes.nodes.len().div_ceil(PAGE_TASKS).max(1)
}
