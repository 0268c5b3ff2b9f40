//! How the scheduler reaches the tasks of guests, beside the front end's own.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::guest::Guest;
use super::ledger::Ledger;
use super::{Guests, Solo};
use crate::KernelError;
use crate::profile::Recording;
use crate::sched::{Ready, Retired, Tasks};
use crate::work::Work;

/// A front end's tasks, together with those of its guests.
pub(crate) struct Composed<'a, T> {
    host: &'a T,
    guests: &'a Guests,
    ledger: Ledger<'a>,
}

impl<'a, T: Tasks> Composed<'a, T> {
    pub fn new(host: &'a T, guests: &'a Guests, recording: Option<&'a Arc<Recording>>) -> Self {
        Self {
            host,
            guests,
            ledger: Ledger::new(recording.map(|recording| &**recording)),
        }
    }

    /// The guest that a task belongs to, and the task's index there.
    #[inline(always)]
    fn find(&self, task: u32) -> Option<(&'a Guest, u32)> {
        // SAFETY: schedulers ask about tasks that have not ended, or that exist and are pinned.
        let guest = Guests::is_guest(task).then(|| unsafe { self.guests.get(task) })?;
        Some((guest, task - guest.first))
    }

    /// The gate of the guest's last use, unless that use has ended and the gate is gone.
    fn gate_of(&self, guest: &Guest) -> Option<u32> {
        Some(guest.gate.load(Relaxed)).filter(|&gate| self.exists(gate))
    }

    /// Retires a gate or a guest's task, and the gates that this closes in turn.
    ///
    /// Releasing a task, or counting a sink, may let the guest end elsewhere and be freed. So no
    /// function that does so may have a `&Guest` as an argument.
    #[inline(never)]
    fn retire_nested(
        &self,
        mut task: Ready,
        mut spoiled: bool,
        mut release: impl FnMut(Ready),
    ) -> Retired {
        // SAFETY: the gate is a use of its guest, and has not ended.
        let gated = (self.gate(task.index())).map(|first| unsafe { self.guests.get(first) });
        if let Some(guest) = gated.filter(|guest| !spoiled && guest.runs_at_all()) {
            guest.gate.store(task.index(), Relaxed);
            guest.pass.store(0, Relaxed);
            for root in self.begin_pass(guest, &task) {
                release(root);
            }
            return Retired::Unnoticed;
        }
        while let Some((guest, index)) = self.find(task.index()) {
            let (first, tasks, release) = (guest.first, guest.running(), &mut release);
            // SAFETY: these are the same tasks, by their other indices.
            let (local, outward) = unsafe {
                (Ready::new(index), |ready: Ready| {
                    release(Ready::new(first + ready.index()))
                })
            };
            if tasks.retire(local, spoiled, outward) != Retired::Sink
                || !guest.sinks_left.release(spoiled)
            {
                return Retired::Unnoticed;
            }
            let pass_is_spoiled = guest.sinks_left.fire(guest.sinks);
            if !pass_is_spoiled && guest.runs_again() {
                // A guest that repeats has one sink.
                for root in self.begin_pass(guest, &task) {
                    release(root);
                }
                return Retired::Unnoticed;
            }
            let gate = guest.gate.load(Relaxed);
            self.ledger.end_use(guest, self.token(gate));
            // SAFETY: the gate gave its right up for this pass, which has ended.
            (task, spoiled) = (unsafe { Ready::new(gate) }, pass_is_spoiled);
        }
        self.host.retire(task, spoiled, release)
    }

    /// Returns the roots of a pass that follows the task `after`.
    #[inline]
    fn begin_pass(
        &self,
        guest: &'a Guest,
        after: &Ready,
    ) -> impl Iterator<Item = Ready> + use<'a, T> {
        let (token, first) = (self.ledger.tokens(guest, 1).start, guest.first);
        self.ledger
            .begin_pass(guest, token, self.token(after.index()));
        // SAFETY: a root has no predecessors, and every task of the last pass has ended.
        (guest.roots.iter()).map(move |&root| unsafe { Ready::new(first + root) })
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

    fn enclosing(&self, task: u32) -> Option<(u32, Option<u64>)> {
        let (guest, _) = self.find(task)?;
        let pass = guest.repeats().then(|| guest.pass.load(Relaxed));
        Some((self.gate_of(guest)?, pass))
    }

    fn pinned<R>(&self, look: impl FnOnce() -> R) -> R {
        self.guests.pinned(look)
    }

    fn exists(&self, task: u32) -> bool {
        // SAFETY: as in `find`.
        !Guests::is_guest(task) || unsafe { self.guests.has(task) }
    }

    fn successors(&self, task: u32) -> Vec<u32> {
        let Some((guest, index)) = self.find(task) else {
            return self.host.successors(task);
        };
        match guest.running().successors(index) {
            inner if inner.is_empty() => (self.gate_of(guest))
                .map(|gate| self.successors(gate))
                .unwrap_or_default(),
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
        match !Guests::is_guest(task.index()) && self.host.gate(task.index()).is_none() {
            true => self.host.retire(task, spoiled, release),
            false => self.retire_nested(task, spoiled, release),
        }
    }
}
