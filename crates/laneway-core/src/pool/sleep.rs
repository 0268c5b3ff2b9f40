//! Which threads rest, and which one new work wakes.
//!
//! A thread with no job *searches* for a while, and then *rests*. A waiter with nothing that it may
//! take *blocks*, which leaves a *vacancy* that a spare thread may fill. All callers from outside
//! the pool share one place, so together they leave at most one vacancy.
//!
//! No job is left queued while a thread that could take it sleeps:
//!
//! 1. Whoever queues a job then fences, and wakes a thread unless one is searching.
//! 2. Whoever stops searching, rests or blocks says so, then fences, and then looks at the queues.
//!    If there is a job, it does as in rule 1.
//!
//! By the fences, either the first sees the second's change or the second sees the job. A woken
//! thread is counted as searching by its waker, so a burst of jobs costs one system call, and
//! threads then wake each other one by one for as long as there is work.

use std::sync::Arc;

use crossbeam_utils::CachePadded;
use smallvec::SmallVec;

use super::alerts::Alerts;
use super::group::{Filter, Group};
use crate::sys::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sys::sync::atomic::{AtomicBool, AtomicUsize, fence};
use crate::sys::sync::{Mutex, lock};

/// The most spare threads of one pool. Past that, a blocked waiter's place stays empty.
pub const MOST_SPARES: usize = 256;

/// What kind of thread a worker is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A thread from outside, for the length of a call.
    Caller,
    /// One of the pool's own.
    Regular,
    /// A thread that serves only while a waiter is blocked.
    Spare,
}

/// Whom to wake. Both are counted as searching, unless the worker is a blocked waiter.
#[derive(Debug, PartialEq, Eq)]
pub enum Wake {
    Worker(usize),
    NewSpare,
}

/// What a blocked waiter does about jobs.
#[derive(Clone, Copy)]
pub enum Help {
    /// It is waiting in another pool.
    Nothing,
    /// It may be woken for those that pass.
    Takes(Filter),
    /// It takes none, but needs those that pass.
    Delegates(Filter),
}

struct Blocked {
    worker: usize,
    role: Role,
    help: Help,
}

#[derive(Default)]
struct State {
    resting: Vec<usize>,
    resting_spares: Vec<usize>,
    blocked: Vec<Blocked>,
    active_spares: usize,
    started_spares: usize,
}

impl State {
    /// Negative if spares are active whose waiters have gone on.
    fn vacancies(&self) -> isize {
        let is_caller = |waiter: &&Blocked| waiter.role == Role::Caller;
        let callers = self.blocked.iter().filter(is_caller).count();
        (self.blocked.len() - callers + callers.min(1)) as isize - self.active_spares as isize
    }

    fn can_fill_vacancy(&self) -> bool {
        let has_spare = !self.resting_spares.is_empty() || self.started_spares < MOST_SPARES;
        has_spare && self.vacancies() > 0
    }

    fn resting_list(&mut self, role: Role) -> &mut Vec<usize> {
        match role {
            Role::Spare => &mut self.resting_spares,
            _ => &mut self.resting,
        }
    }
}

#[derive(Default)]
pub struct Sleep {
    searching: CachePadded<AtomicUsize>,
    // These two follow from the state, and change only when a thread sleeps or wakes.
    can_wake: AtomicBool,
    has_surplus: AtomicBool,
    alerts: Arc<Alerts>,
    state: CachePadded<Mutex<State>>,
}

impl Sleep {
    pub fn new(alerts: Arc<Alerts>) -> Self {
        Self {
            alerts,
            ..Self::default()
        }
    }

    /// Whether a spare thread should stop, since the waiter that it stood in for has gone on.
    #[inline(always)]
    pub fn has_surplus(&self) -> bool {
        self.has_surplus.load(Relaxed)
    }

    /// Whether a job that was queued before this call needs a thread to be woken (rule 1).
    #[inline(always)]
    pub fn needs_waking(&self) -> bool {
        fence(SeqCst);
        self.can_wake.load(Relaxed) && self.searching.load(Relaxed) == 0
    }

    /// Chooses a thread for a job of `group`: a resting one, or else a blocked waiter that may take
    /// the job, or else a spare. With no `group`, waiters are passed over.
    #[cold]
    pub fn choose(&self, group: Option<Group>) -> Option<Wake> {
        self.change(|state| {
            if self.searching.load(Relaxed) > 0 {
                return None;
            }
            let wake = match state.resting.pop() {
                Some(worker) => Wake::Worker(worker),
                None if !state.can_fill_vacancy() => return None,
                None => match group.and_then(|group| take_waiter(state, group)) {
                    Some(waiter) => return Some(Wake::Worker(waiter)),
                    None => {
                        state.active_spares += 1;
                        state.started_spares += usize::from(state.resting_spares.is_empty());
                        (state.resting_spares.pop()).map_or(Wake::NewSpare, Wake::Worker)
                    }
                },
            };
            self.searching.fetch_add(1, Relaxed);
            Some(wake)
        })
    }

    /// Takes back a [`Wake::NewSpare`] whose thread could not be started.
    pub fn cancel_spare(&self) {
        self.change(|state| state.active_spares -= 1);
        self.stop_searching();
    }

    /// Counts a thread as searching, and returns how many others are.
    #[inline]
    pub fn start_searching(&self) -> usize {
        self.searching.fetch_add(1, Relaxed)
    }

    /// Rule 2 applies afterwards.
    #[inline]
    pub fn stop_searching(&self) {
        self.searching.fetch_sub(1, Relaxed);
    }

    /// Lists a thread that was searching as resting. Rule 2 applies afterwards.
    pub fn rest(&self, worker: usize, role: Role) {
        self.change(|state| {
            state.active_spares -= usize::from(role == Role::Spare);
            state.resting_list(role).push(worker);
            self.stop_searching();
        });
    }

    /// Whether a resting thread has yet to be chosen.
    pub fn is_resting(&self, worker: usize, role: Role) -> bool {
        lock(&self.state).resting_list(role).contains(&worker)
    }

    /// Lists a waiter as blocked. Rule 2 applies afterwards.
    pub fn block(&self, worker: usize, role: Role, help: Help) {
        self.change(|state| state.blocked.push(Blocked { worker, role, help }));
    }

    /// The jobs that waiters have left to spare threads, the latest waiter's first.
    pub fn delegated(&self) -> SmallVec<[Filter; 4]> {
        let delegated = |waiter: &Blocked| match waiter.help {
            Help::Delegates(filter) => Some(filter),
            _ => None,
        };
        let state = lock(&self.state);
        state.blocked.iter().rev().filter_map(delegated).collect()
    }

    /// Takes a waiter off the list, unless its waker has.
    pub fn unblock(&self, worker: usize) {
        self.change(|state| state.blocked.retain(|waiter| waiter.worker != worker));
    }

    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        let can_wake = !state.resting.is_empty() || state.can_fill_vacancy();
        self.can_wake.store(can_wake, Relaxed);
        let has_surplus = state.vacancies() < 0;
        self.alerts.change(self.has_surplus(), has_surplus);
        self.has_surplus.store(has_surplus, Relaxed);
        result
    }
}

/// Unblocks the latest waiter that may take a job of `group`.
fn take_waiter(state: &mut State, group: Group) -> Option<usize> {
    let accepts =
        |waiter: &Blocked| matches!(waiter.help, Help::Takes(filter) if filter.accepts(group));
    let position = state.blocked.iter().rposition(accepts)?;
    Some(state.blocked.remove(position).worker)
}
