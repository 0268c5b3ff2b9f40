//! A run's guests, and how the scheduler reaches their tasks beside the front end's own.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Solo;
use super::guest::Guest;
use super::ledger::Ledger;
use crate::data::Memory;
use crate::graph::nodes::Nodes;
use crate::profile::Recording;
use crate::sched::{Ready, Retired, Tasks};
use crate::sync::{Mutex, lock};
use crate::work::Work;
use crate::{Error, ErrorKind, KernelError};

/// Set in the index of a guest's task. The rest is a page, and a place in it.
const GUEST: u32 = 1 << 31;
const PAGE_TASKS: usize = 1 << 12;
/// The last page is left out, since schedulers give its last indices other meanings.
const MOST_PAGES: usize = GUEST as usize / PAGE_TASKS - 1;
/// The pages that a run reaches with one load.
const NEAR_PAGES: usize = 64;

/// A guest takes as many pages as its tasks need, and is known by the number of its first.
enum Page {
    First(Box<Guest>),
    Later { first: u32 },
}

/// The orchestrator adds to it while workers read it. A guest comes after those inside it.
#[derive(Default)]
pub struct Guests {
    pages: boxcar::Vec<Page>,
    numbers: Mutex<HashMap<u64, u32>>,
}

impl Guests {
    pub(crate) fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// The number of the guest with this id, if it is here.
    pub(crate) fn number(&self, id: u64) -> Option<u32> {
        lock(&self.numbers).get(&id).copied()
    }

    pub(super) fn add(&self, mut guest: Box<Guest>) -> Result<(), Error> {
        let (first, pages) = (
            self.pages.count(),
            guest.nodes.nodes.len().div_ceil(PAGE_TASKS).max(1),
        );
        if first + pages > MOST_PAGES {
            return Err(Error::new(
                ErrorKind::Limit,
                "a run has too many subgraphs: over 500,000",
            ));
        }
        guest.first = GUEST | (first * PAGE_TASKS) as u32;
        guest.nodes.number_gates(self);
        let first = first as u32;
        lock(&self.numbers).insert(guest.id, first);
        self.pages.push(Page::First(guest));
        (1..pages).for_each(|_| _ = self.pages.push(Page::Later { first }));
        Ok(())
    }

    pub(super) fn into_guests(self) -> impl Iterator<Item = Box<Guest>> {
        self.pages.into_iter().filter_map(|page| match page {
            Page::First(guest) => Some(guest),
            Page::Later { .. } => None,
        })
    }

    pub(in crate::graph) fn nodes(&self) -> impl Iterator<Item = &Nodes> {
        self.pages.iter().filter_map(|(_, page)| match page {
            Page::First(guest) => Some(&guest.nodes),
            Page::Later { .. } => None,
        })
    }

    /// Points every guest to these `memories`, which go by the ids of their buffers, or to the parts
    /// of them that its links name.
    pub(in crate::graph) fn locate(
        &mut self,
        mut memories: HashMap<u64, Memory>,
    ) -> Result<(), Error> {
        for page in (0..self.pages.count()).rev() {
            let Some(Page::First(guest)) = self.pages.get_mut(page) else {
                continue;
            };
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

    #[inline]
    fn get(&self, page: u32) -> &Guest {
        let mut page = &self.pages[page as usize];
        loop {
            match page {
                Page::First(guest) => return guest,
                Page::Later { first } => page = &self.pages[*first as usize],
            }
        }
    }
}

/// A front end's tasks, together with those of its guests.
pub(crate) struct Composed<'a, T> {
    host: &'a T,
    guests: &'a Guests,
    /// The guests of the first pages, as they are met.
    near: [AtomicPtr<Guest>; NEAR_PAGES],
    ledger: Ledger<'a>,
}

impl<'a, T: Tasks> Composed<'a, T> {
    pub fn new(host: &'a T, guests: &'a Guests, recording: Option<&'a Arc<Recording>>) -> Self {
        Self {
            host,
            guests,
            near: [const { AtomicPtr::new(std::ptr::null_mut()) }; NEAR_PAGES],
            ledger: Ledger::new(recording.map(|recording| &**recording)),
        }
    }

    #[inline(always)]
    fn guest(&self, page: u32) -> &'a Guest {
        let near = self.near.get(page as usize);
        // SAFETY: `meet` made the pointer of a `&'a Guest`.
        let known = near.and_then(|near| unsafe { near.load(Acquire).as_ref() });
        known.unwrap_or_else(|| self.meet(page))
    }

    #[cold]
    fn meet(&self, page: u32) -> &'a Guest {
        let guest = self.guests.get(page);
        if let Some(near) = self.near.get(page as usize) {
            near.store(std::ptr::from_ref(guest).cast_mut(), Release);
        }
        guest
    }

    /// The guest that a task belongs to, and the task's index there.
    #[inline(always)]
    fn find(&self, task: u32) -> Option<(&'a Guest, u32)> {
        let guest = (task & GUEST != 0).then(|| self.guest((task & !GUEST) / PAGE_TASKS as u32))?;
        Some((guest, task - guest.first))
    }

    /// Retires a gate or a guest's task, and the gates that this closes in turn.
    #[inline(never)]
    fn retire_nested(
        &self,
        mut task: Ready,
        mut spoiled: bool,
        mut release: impl FnMut(Ready),
    ) -> Retired {
        let gated = self.gate(task.index()).map(|number| self.guest(number));
        if let Some(guest) = gated.filter(|guest| !spoiled && guest.runs_at_all()) {
            guest.gate.store(task.index(), Relaxed);
            self.begin_pass(guest, self.token(task.index()), release);
            return Retired::Unnoticed;
        }
        while let Some((guest, index)) = self.find(task.index()) {
            // SAFETY: these are the same tasks, by their other indices.
            let (local, mut outward) = unsafe {
                (Ready::new(index), |ready: Ready| {
                    release(Ready::new(guest.first + ready.index()))
                })
            };
            let is_sink = guest.running().retire(local, spoiled, &mut outward) == Retired::Sink;
            let Some(pass_is_spoiled) = is_sink.then(|| guest.end_sink(spoiled)).flatten() else {
                return Retired::Unnoticed;
            };
            if !pass_is_spoiled && guest.runs_again() {
                // A guest that repeats has one sink.
                self.begin_pass(guest, self.token(task.index()), release);
                return Retired::Unnoticed;
            }
            let gate = guest.gate.load(Relaxed);
            self.ledger.end_use(guest, self.token(gate));
            // SAFETY: the gate gave its right up for this pass, which has ended.
            (task, spoiled) = (unsafe { Ready::new(gate) }, pass_is_spoiled);
        }
        self.host.retire(task, spoiled, release)
    }

    #[inline]
    fn begin_pass(&self, guest: &Guest, after: u64, mut release: impl FnMut(Ready)) {
        let first = self.ledger.tokens(guest, 1).start;
        self.ledger.begin_pass(guest, first, after);
        for &root in &guest.roots {
            // SAFETY: a root has no predecessors, and every task of the last pass has ended.
            release(unsafe { Ready::new(guest.first + root) });
        }
    }
}

/// Calls a method of the tasks that `$task` is among, with its index there as `$index`.
macro_rules! delegate {
    ($self:ident, $task:expr, |$tasks:ident, $index:ident| $call:expr) => {
        match $self.find($task) {
            None => {
                let ($tasks, $index) = ($self.host, $task);
                $call
            }
            Some((guest, $index)) => {
                let $tasks = guest.running();
                $call
            }
        }
    };
}

impl<T: Tasks> Tasks for Composed<'_, T> {
    #[inline(always)]
    fn token(&self, task: u32) -> u64 {
        match self.find(task) {
            None => self.host.token(task),
            Some((guest, index)) => guest.first_token.load(Relaxed) + u64::from(index),
        }
    }

    #[inline(always)]
    fn kernel(&self, task: u32) -> u32 {
        delegate!(self, task, |tasks, index| tasks.kernel(index))
    }

    fn label(&self, task: u32) -> Option<String> {
        delegate!(self, task, |tasks, index| tasks.label(index))
    }

    #[inline(always)]
    fn priority(&self, task: u32) -> i32 {
        delegate!(self, task, |tasks, index| tasks.priority(index))
    }

    #[inline(always)]
    fn gate(&self, task: u32) -> Option<u32> {
        delegate!(self, task, |tasks, index| tasks.gate(index))
    }

    #[inline(always)]
    unsafe fn work(&self, task: u32) -> *const Work {
        // SAFETY: the caller's promise.
        delegate!(self, task, |tasks, index| unsafe { tasks.work(index) })
    }

    fn successors(&self, task: u32) -> Vec<u32> {
        let Some((guest, index)) = self.find(task) else {
            return self.host.successors(task);
        };
        match guest.running().successors(index) {
            inner if inner.is_empty() => self.successors(guest.gate.load(Relaxed)),
            inner => inner.into_iter().map(|index| guest.first + index).collect(),
        }
    }

    #[inline(always)]
    fn begin(&self, task: &Ready) -> bool {
        // SAFETY: it is the same task, for as long as the original is borrowed.
        delegate!(self, task.index(), |tasks, index| tasks
            .begin(&unsafe { Ready::new(index) }))
    }

    #[inline(always)]
    fn solo(&self, task: Ready) -> Result<Solo<'_>, Ready> {
        match self.find(task.index()) {
            Some((guest, _)) => Solo::new(guest, &self.ledger, task),
            None => Err(task),
        }
    }

    #[inline(always)]
    unsafe fn call(&self, task: &Ready, skip: bool) -> Result<(), KernelError> {
        // SAFETY: as in `begin`, and the caller's promise.
        delegate!(self, task.index(), |tasks, index| unsafe {
            tasks.call(&Ready::new(index), skip)
        })
    }

    #[inline(always)]
    fn retire(&self, task: Ready, spoiled: bool, release: impl FnMut(Ready)) -> Retired {
        match task.index() & GUEST == 0 && self.host.gate(task.index()).is_none() {
            true => self.host.retire(task, spoiled, release),
            false => self.retire_nested(task, spoiled, release),
        }
    }
}
