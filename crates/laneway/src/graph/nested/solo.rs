//! A loop whose passes are too short to share, in the hands of one worker.
//!
//! Whoever holds a loop's condition holds the whole loop, since all else in the pass has ended.
//! It can go on to run the tasks in the order in which they were added, and touch no count and no
//! queue. When it stops, wherever that is, it [brings the counts up to date](Solo::hand_back).

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::guest::Guest;
use super::ledger::Ledger;
use crate::KernelError;
use crate::graph::nodes::{Nodes, Running};
use crate::profile::clock;
use crate::sched::{Ready, Tasks};

/// Handing a task to another core and hearing back takes about this long.
const LONGEST_PASS_NS: u64 = if cfg!(debug_assertions) { 20_000 } else { 1000 };
/// No loop of more tasks fits in that.
const MOST_TASKS: usize = 64;
/// How far a loop may fall behind that pace, in passes. The first ones find their data elsewhere.
const MOST_ARREARS: u64 = 4;
/// A pass that fits takes at most this many times as long when it is shared.
const SHARING_FACTOR: u64 = 16;
/// A loop that falls further behind has kept tasks from other workers. So that this is a small share
/// of its time, it is then shared for this many times its arrears.
const PENALTY_FACTOR: u64 = 8;
/// How much of a penalty good behaviour can pay in advance. An interrupt looks like a long task.
const MOST_CREDIT_NS: u64 = 4_000_000;
/// The passes that one update of the shared counter finds tokens for.
const PASSES_AHEAD: u64 = 16;

/// When a loop may run solo, in ticks. Only the holder of its condition is here.
#[derive(Default)]
pub(super) struct Timing {
    last_condition: AtomicU64,
    not_before: AtomicU64,
}

impl Timing {
    /// For a loop of these `nodes`, if they are few, plain, and each after its predecessors.
    pub fn of(nodes: &Nodes) -> Option<Self> {
        let suits =
            |task: u32| nodes.is_plain(task) && nodes.edges_from(task).all(|e| e.to() > task);
        let tasks = nodes.nodes.len();
        (tasks <= MOST_TASKS && (0..tasks as u32).all(suits)).then(Self::default)
    }

    /// Notes that a shared pass has come to its condition, and tells whether to go on solo.
    fn allows(&self, now: u64) -> bool {
        let pass = now.wrapping_sub(self.last_condition.load(Relaxed));
        self.last_condition.store(now, Relaxed);
        pass <= clock::ticks(LONGEST_PASS_NS * SHARING_FACTOR)
            && now >= self.not_before.load(Relaxed)
    }

    #[cold]
    fn fell_behind(&self, now: u64, arrears: u64) {
        let earliest = now.saturating_sub(clock::ticks(MOST_CREDIT_NS));
        let since = self.not_before.load(Relaxed).max(earliest);
        let penalty = arrears.saturating_mul(PENALTY_FACTOR);
        self.not_before
            .store(since.saturating_add(penalty), Relaxed);
    }
}

/// The sole right to all of a loop's tasks, and the one whose turn it is.
pub(crate) struct Solo<'a> {
    guest: &'a Guest,
    timing: &'a Timing,
    ledger: &'a Ledger<'a>,
    tasks: Running<'a>,
    task: u32,
    condition: u32,
    token: u64,
    /// The first token that it has not reserved.
    tokens_end: u64,
    /// In ticks: what a pass may take, and when this one will have fallen too far behind.
    pace: u64,
    deadline: u64,
    is_logged: bool,
}

impl<'a> Solo<'a> {
    /// Takes over the guest, if `task` is the condition of a loop that is to run solo.
    #[inline(always)]
    pub(super) fn new(
        guest: &'a Guest,
        ledger: &'a Ledger<'a>,
        task: Ready,
    ) -> Result<Self, Ready> {
        let condition = task.index() - guest.first;
        let is_last = condition as usize + 1 == guest.nodes.nodes.len();
        let Some(timing) = guest.timing.as_ref().filter(|_| is_last) else {
            return Err(task);
        };
        let now = clock::now();
        if !timing.allows(now) {
            return Err(task);
        }
        let pace = clock::ticks(LONGEST_PASS_NS);
        Ok(Self {
            guest,
            timing,
            ledger,
            tasks: guest.running(),
            task: condition,
            condition,
            token: guest.first_token.load(Relaxed) + u64::from(condition),
            tokens_end: 0,
            pace,
            deadline: now + MOST_ARREARS * pace,
            is_logged: ledger.is_logged(guest),
        })
    }

    /// The task's index in the run.
    #[inline(always)]
    pub fn index(&self) -> u32 {
        self.guest.first + self.task
    }

    #[inline(always)]
    pub fn token(&self) -> u64 {
        self.token
    }

    #[inline(always)]
    pub fn kernel(&self) -> u32 {
        self.tasks.kernel(self.task)
    }

    /// Whether its passes go into the dependency log, which takes long enough to show in a profile.
    #[inline(always)]
    pub fn is_logged(&self) -> bool {
        self.is_logged
    }

    /// # Safety
    /// Called once per turn.
    #[inline(always)]
    pub unsafe fn call(&self) -> Result<(), KernelError> {
        // SAFETY: the tasks before it have ended, and nobody else can get at it.
        unsafe { self.tasks.call(&Ready::new(self.task), false) }
    }

    /// Moves on from a task that has succeeded `now`, unless the loop has ended or is worth sharing.
    #[inline(always)]
    pub fn advance(&mut self, now: u64) -> bool {
        let slack = MOST_ARREARS * self.pace;
        if now > self.deadline {
            self.timing.fell_behind(now, now - self.deadline + slack);
            return false;
        }
        if self.task < self.condition {
            (self.task, self.token) = (self.task + 1, self.token + 1);
            return true;
        }
        if !self.guest.runs_again() {
            return false;
        }
        self.deadline = (self.deadline + self.pace).min(now + slack);
        let after = self.token;
        (self.task, self.token) = (0, after + 1);
        if self.token >= self.tokens_end {
            let tokens = self.ledger.tokens(self.guest, PASSES_AHEAD);
            (self.token, self.tokens_end) = (tokens.start, tokens.end);
        }
        self.ledger.begin_pass(self.guest, self.token, after);
        true
    }

    /// Does not hold so many `ticks` against the loop.
    #[inline(always)]
    pub fn excuse(&mut self, ticks: u64) {
        self.deadline += ticks;
    }

    /// Leaves the loop as if the pass had been shared so far. Returns the task whose turn it is,
    /// as one that has been begun, and gives the others that are ready to `release`.
    #[inline]
    pub fn hand_back(self, mut release: impl FnMut(Ready)) -> Ready {
        let (first, current, tasks) = (self.guest.first, self.task, &self.tasks);
        // SAFETY: each task gets its right in turn, and a later one when its count runs out.
        let ready = |task| unsafe { Ready::new(task) };
        // A whole pass leaves the counts as it found them.
        if current < self.condition {
            let mut release_if_later = |task| {
                if task > current {
                    release(ready(first + task));
                }
            };
            self.guest
                .roots
                .iter()
                .copied()
                .for_each(&mut release_if_later);
            for ended in (0..current).map(ready) {
                tasks.begin(&ended);
                tasks.retire(ended, false, |task| release_if_later(task.index()));
            }
            tasks.begin(&ready(current));
        }
        ready(first + current)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_goes_solo_after_a_short_pass_unless_it_fell_behind_of_late() {
        let [short, credit] = [LONGEST_PASS_NS, MOST_CREDIT_NS].map(clock::ticks);
        let timing = Timing::default();
        let allows_at = |now| !timing.allows(now - short) && timing.allows(now);
        let now = 100 * credit;
        assert!(allows_at(now), "after a long pass, and a short one");

        timing.fell_behind(now, credit / PENALTY_FACTOR / 2);
        assert!(timing.allows(now + short), "a hiccup is forgiven");
        timing.fell_behind(now, credit);
        assert!(!allows_at(now + (PENALTY_FACTOR - 1) * credit));
        assert!(allows_at(now + PENALTY_FACTOR * credit));
    }
}
