//! The orchestrator's own books: which task is in which slot, and what became of earlier ones.

use std::collections::HashMap;

use super::links::{Links, Predecessor};
use super::slots::{LOOK_AHEAD, Slot};
use crate::region::{Edge, Node, State};
use crate::submit::MOST_SLOTS;

/// No node has this id.
const VACANT: u64 = u64::MAX;
/// Pages double up to so many slots, so that a short stream takes little memory.
const LARGEST_PAGE: usize = 256;

#[derive(Clone, Copy)]
struct Entry {
    slot: *const Slot,
    /// The node in the slot, until it is seen to have ended.
    id: u64,
    /// Where the slot was last put in a list of predecessors.
    listed_at: usize,
}

/// Slots that grow by pages, and never move.
#[derive(Default)]
pub struct Slab {
    pages: Vec<Vec<Slot>>,
    entries: Vec<Entry>,
    /// The next one to use comes last.
    free: Vec<u32>,
    /// The slots that are not known to be free.
    taken: Vec<u32>,
    /// A bit for each poisoned node whose slot has been freed, in words of 64 ids.
    poisoned: HashMap<u64, u64>,
}

// SAFETY: the entries point into the pages.
unsafe impl Send for Slab {}

impl Slab {
    /// How many slots there are.
    pub fn capacity(&self) -> usize {
        self.entries.len()
    }

    /// How many are not known to be free.
    #[inline(always)]
    pub fn taken(&self) -> usize {
        self.taken.len()
    }

    #[inline(always)]
    pub fn slot(&self, number: u32) -> *const Slot {
        self.entries[number as usize].slot
    }

    /// Gives a new node a free slot.
    #[inline(always)]
    pub fn take(&mut self, id: u64) -> Node {
        let slot = self.free.pop().unwrap_or_else(|| self.grow());
        // Free slots were last written by whichever core ran their tasks.
        if let Some(&later) = self.free.get(self.free.len().wrapping_sub(LOOK_AHEAD)) {
            Slot::prefetch(self.slot(later));
        }
        self.entries[slot as usize].id = id;
        self.taken.push(slot);
        Node { id, slot }
    }

    /// Frees the slots of tasks that have ended, oldest first, and returns how many those are. It gives
    /// up after so many that are `pending`, whose lines a worker is about to write.
    pub fn reclaim(&mut self, pending: usize) -> usize {
        let (before, mut kept, mut index) = (self.free.len(), 0, 0);
        let (taken, entries) = (&mut self.taken[..], &mut self.entries[..]);
        while index < taken.len() && kept < pending {
            let (number, entry) = (taken[index], &mut entries[taken[index] as usize]);
            index += 1;
            // SAFETY: the slab owns the slot.
            match unsafe { &*entry.slot }.links.state() {
                State::Pending => {
                    (taken[kept], kept) = (number, kept + 1);
                    continue;
                }
                State::Done => {}
                State::Poisoned => note_poisoned(&mut self.poisoned, entry.id),
            }
            entry.id = VACANT;
            self.free.push(number);
        }
        self.taken.drain(kept..index);
        // In the order in which they were taken, which the processor's prefetcher can follow.
        self.free[before..].reverse();
        self.free.len() - before
    }

    /// Frees all slots, whose tasks have all ended, for another stream.
    #[inline]
    pub fn clear(&mut self) {
        while let Some(number) = self.taken.pop() {
            self.entries[number as usize].id = VACANT;
            self.free.push(number);
        }
        if !self.poisoned.is_empty() {
            self.poisoned = HashMap::new();
        }
    }

    /// A node's state by these books alone, which is quick but may be out of date.
    #[inline(always)]
    pub fn known_state(&self, Node { id, slot }: Node) -> State {
        if self.entries[slot as usize].id == id {
            State::Pending
        } else if !self.poisoned.is_empty() && self.was_poisoned(id) {
            State::Poisoned
        } else {
            State::Done
        }
    }

    /// A node's state now. If it has ended, what it wrote can be seen. The node has been armed.
    #[inline(always)]
    pub fn state(&self, node: Node) -> State {
        match self.known_state(node) {
            // SAFETY: the slab owns the slot.
            State::Pending => unsafe { &*self.slot(node.slot) }.links.state(),
            ended => ended,
        }
    }

    /// Lists the source of an edge once, unless it has ended. Returns whether it poisons the target.
    #[inline(always)]
    pub fn list(
        &mut self,
        Edge {
            from,
            carries_failure,
        }: Edge,
        list: &mut Vec<Predecessor>,
    ) -> bool {
        let entry = &mut self.entries[from.slot as usize];
        if entry.id != from.id {
            return carries_failure && self.known_state(from) == State::Poisoned;
        }
        let links = entry.slot.cast::<Links>();
        if let Some(known) = list.get_mut(entry.listed_at).filter(|it| it.links == links) {
            known.carries_failure |= carries_failure;
            return false;
        }
        // SAFETY: the slab owns the slot.
        let state = unsafe { &*links }.state();
        if state == State::Pending {
            entry.listed_at = list.len();
            list.push(Predecessor {
                links,
                carries_failure,
            });
        }
        carries_failure && state == State::Poisoned
    }

    #[cold]
    fn was_poisoned(&self, id: u64) -> bool {
        self.poisoned
            .get(&(id / 64))
            .is_some_and(|word| word >> (id % 64) & 1 != 0)
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        assert!(((self.entries.len() + LARGEST_PAGE) as u64) < MOST_SLOTS);
        let first = self.entries.len() as u32;
        let numbers = first..first + self.entries.len().clamp(LOOK_AHEAD, LARGEST_PAGE) as u32;
        self.pages.push(numbers.clone().map(Slot::new).collect());
        let page = self.pages.last().expect("it was just added");
        self.entries.extend(page.iter().map(|slot| Entry {
            slot,
            id: VACANT,
            listed_at: 0,
        }));
        self.free.extend(numbers.skip(1).rev());
        first
    }
}

#[cold]
fn note_poisoned(poisoned: &mut HashMap<u64, u64>, id: u64) {
    *poisoned.entry(id / 64).or_default() |= 1 << (id % 64);
}
