//! Keeping tasks that commute on an element from running at once, with no worker waiting.
//!
//! A task takes all its holds or none, just before its kernel runs, so there is no deadlock and
//! there are no more holders than workers. One that cannot is set aside, in the queue of the hold
//! that it lacks. Every such queue is looked after by a holder or by a task on its way back, and
//! they send on one task at a time.

use std::collections::{HashMap, HashSet, VecDeque};

use smallvec::SmallVec;

use super::tickets::JobTicket;
use crate::data::Region;
use crate::sync::{Mutex, lock};

/// A region that a task needs to itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Hold {
    /// The buffer's id, which is the same in a subgraph.
    pub buffer: u64,
    pub region: Region,
}

impl Hold {
    fn overlaps(&self, other: &Self) -> bool {
        self.buffer == other.buffer && self.region.overlaps(&other.region)
    }
}

pub(super) type Holds = SmallVec<[Hold; 2]>;

struct Holder {
    task: u32,
    holds: Holds,
    /// The queues that it looks after, beside those of its own holds.
    blocked: HashSet<Hold>,
}

#[derive(Default)]
struct State {
    holders: Vec<Holder>,
    queues: HashMap<Hold, VecDeque<JobTicket>>,
}

#[derive(Default)]
pub(super) struct Exclusion(Mutex<State>);

impl Exclusion {
    /// Returns the ticket if its task now has the `holds`, and must [leave](Self::leave) in time.
    /// Otherwise the ticket goes to some later call's `retry`.
    pub fn enter(
        &self,
        ticket: JobTicket,
        holds: Holds,
        mut retry: impl FnMut(JobTicket),
    ) -> Option<JobTicket> {
        let mut state = lock(&self.0);
        let Some(&lacking) = holds.iter().find(|hold| state.holder_of(hold).is_some()) else {
            state.holders.push(Holder {
                task: ticket.task,
                holds,
                blocked: HashSet::new(),
            });
            return Some(ticket);
        };
        state.queues.entry(lacking).or_default().push_back(ticket);
        // It may have been sent on from the queue of any of them.
        holds.iter().for_each(|hold| state.tend(hold, &mut retry));
        None
    }

    pub fn leave(&self, task: u32, mut retry: impl FnMut(JobTicket)) {
        let mut state = lock(&self.0);
        let position = state.holders.iter().position(|holder| holder.task == task);
        let Holder { holds, blocked, .. } =
            state.holders.swap_remove(position.expect("it entered"));
        let others = blocked.iter().filter(|hold| !holds.contains(hold));
        for hold in holds.iter().chain(others) {
            state.tend(hold, &mut retry);
        }
    }
}

impl State {
    fn holder_of(&self, hold: &Hold) -> Option<usize> {
        let is_in_the_way = |holder: &Holder| holder.holds.iter().any(|held| held.overlaps(hold));
        self.holders.iter().position(is_in_the_way)
    }

    /// Leaves a queue to whoever is in its way, or else sends its first task on.
    fn tend(&mut self, hold: &Hold, retry: &mut impl FnMut(JobTicket)) {
        let holder = self.holder_of(hold);
        let Some(queue) = self.queues.get_mut(hold) else {
            return;
        };
        if let Some(holder) = holder {
            self.holders[holder].blocked.insert(*hold);
            return;
        }
        queue.pop_front().into_iter().for_each(retry);
        if queue.is_empty() {
            self.queues.remove(hold);
        }
    }
}
