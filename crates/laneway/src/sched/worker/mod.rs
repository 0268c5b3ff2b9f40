//! One thread's loop: take a task, run it, release its successors.

mod devices;
mod jobs;
mod solo;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crossbeam_deque::Steal;
use laneway_trace::Phase;

use super::execution::{Desk, Seat};
use super::faults::Fault;
use super::idle::Idle;
use super::pool::Visit;
use super::{Execution, Ready, Retired, Tasks};
use crate::device::Crew;
use crate::profile::clock;
use crate::sync::atomic::Ordering::Release;
use crate::sync::{MutexGuard, lock};

/// A cancel token wakes nobody, so a run that waits for outside events looks at it this often.
const CANCEL_POLL: Duration = Duration::from_millis(10);

/// A thread in a seat.
pub(crate) struct Worker<'a, T: Tasks> {
    pub run: &'a Execution<'a, T>,
    index: usize,
    seat: &'a Seat,
    desk: MutexGuard<'a, Desk>,
    /// Sinks are reported when the worker runs dry, which keeps a shared counter out of the loop.
    unreported_sinks: usize,
    idle: Idle,
    /// For a caller that drives the run's devices.
    crew: Option<Box<Crew<'a, T>>>,
}

impl<'a, T: Tasks> Worker<'a, T> {
    pub(super) fn new(run: &'a Execution<'a, T>, index: usize, desk: MutexGuard<'a, Desk>) -> Self {
        Self {
            run,
            index,
            seat: &run.seats[index],
            desk,
            unreported_sinks: 0,
            idle: Idle::default(),
            crew: None,
        }
    }

    pub(super) fn with_crew(self, crew: Option<Box<Crew<'a, T>>>) -> Self {
        Self { crew, ..self }
    }

    /// Queues a task for any worker.
    #[inline]
    fn share(&mut self, task: Ready) {
        match self.run.tasks.priority(task.index()) {
            0 => self.desk.deque.push(task),
            priority => return self.announce(self.run.queue(task, priority)),
        }
        self.announce(1);
    }

    /// Wakes sleepers for tasks that were just queued.
    #[inline]
    pub fn announce(&self, tasks: usize) {
        if self.run.seats.len() > 1 {
            self.run.launch.pool.announce(&self.run.caller, tasks);
        }
    }

    /// Finds a task, and runs it and whatever that leads to, until there is nothing left to do or
    /// it has done `enough`, which it may then ask again. Returns `false` if it found none.
    #[inline]
    pub fn help(&mut self, mut enough: impl FnMut() -> bool) -> bool {
        match self.crew {
            None => self.work(enough),
            Some(_) => self.drive(&mut enough),
        }
    }

    fn work(&mut self, mut enough: impl FnMut() -> bool) -> bool {
        let found = match self.next(None).or_else(|| self.steal()) {
            Some(task) => Some(Some(task)),
            None if self.run.ranked.is_empty() => None,
            None => self.run_jobs(&mut enough),
        };
        let Some(kept) = found else {
            self.desk.recorder.enter(Phase::Idle, || 0);
            return false;
        };
        let Some(task) = kept else { return true };
        let (desk, roots, ranked) = (&mut *self.desk, &self.seat.roots, &self.run.ranked);
        desk.recorder
            .begin_stretch(|| desk.deque.len() + roots.len() + ranked.len());
        match desk.recorder.is_on() {
            true => self.stretch::<true>(self.run.tasks, task, enough),
            false => self.stretch::<false>(self.run.tasks, task, enough),
        }
        self.end_stretch();
        true
    }

    /// The orchestrator has submitted a task, which is `ready` or has edges.
    #[inline]
    pub fn submitted(&mut self, ready: Option<Ready>) {
        self.seat.pulse.count_submission();
        ready.into_iter().for_each(|task| self.share(task));
    }

    /// For the run's caller, when [`help`](Self::help) found nothing: helps a nested run, or waits
    /// for a moment, or at last sleeps unless it has `reason` not to.
    pub fn rest(&mut self, reason: impl FnOnce() -> bool) {
        let (pool, caller) = (self.run.launch.pool, &*self.run.caller);
        let last_seat = self.run.seats.len() - 1;
        if pool.is_crowded() && pool.visit(Some(caller), last_seat, &mut self.idle) {
            return;
        }
        if !self.idle.snooze() {
            if self.run.abandon_events() {
                return self.idle.reset();
            }
            self.desk.recorder.enter(Phase::Sleep, || 0);
            let has_work = || self.run.has_work() || pool.has_work(Some(caller));
            if let Some(crew) = self.crew.as_mut().filter(|crew| crew.is_busy()) {
                // Only the devices and the clock end this nap, so the workers' news may wait for it.
                return crew.nap(|| reason() || has_work());
            }
            self.crew.iter_mut().for_each(|crew| crew.fall_asleep());
            let has_mail = || self.crew.as_ref().is_some_and(|crew| crew.is_busy());
            let reason = || reason() || has_work() || has_mail();
            if !self.run.awaits_events() {
                caller
                    .sleep
                    .sleep_unless(|| reason() || self.run.awaits_events());
            } else if !caller.sleep.doze_unless(CANCEL_POLL, reason) {
                return;
            }
            self.idle.reset();
        }
    }

    /// The caller goes back to submitting.
    pub fn pause(&mut self) {
        self.idle.reset();
        self.desk.recorder.pause();
    }

    /// A visitor goes to sleep, or to another run.
    pub(super) fn leave(mut self) {
        self.desk.recorder.enter(Phase::Sleep, || 0);
    }

    /// The inner loop. As a parameter, `tasks` is known not to change while a kernel runs.
    #[inline(never)]
    fn stretch<const PROFILED: bool>(
        &mut self,
        tasks: &T,
        mut task: Ready,
        mut enough: impl FnMut() -> bool,
    ) {
        loop {
            let successor = self.execute::<PROFILED>(tasks, task, &mut enough);
            if enough() {
                return successor.into_iter().for_each(|task| self.share(task));
            }
            match self.next(successor) {
                Some(next) => task = next,
                None => return,
            }
        }
    }

    /// Runs a task, and returns the successor that it kept for this worker.
    #[inline(always)]
    fn execute<const PROFILED: bool>(
        &mut self,
        tasks: &T,
        task: Ready,
        enough: &mut impl FnMut() -> bool,
    ) -> Option<Ready> {
        let index = task.index();
        self.seat.pulse.beat(self.desk.ended, Some(index));
        if tasks.begin(&task) | self.run.is_stopped() {
            return self.skip(task);
        }
        let task = match tasks.solo(task) {
            Ok(solo) => {
                let (last, fault) = self.run_solo(solo, enough);
                return self.end_solo(last, fault);
            }
            Err(task) => task,
        };

        let start = if PROFILED { clock::now() } else { 0 };
        // SAFETY: this is the one call for the `Ready`, which `retire` then takes.
        let outcome = catch_unwind(AssertUnwindSafe(|| unsafe { tasks.call(&task, false) }));
        let mut token = 0;
        if PROFILED {
            let (end, failed) = (clock::now(), !matches!(outcome, Ok(Ok(()))));
            token = tasks.token(index);
            self.desk
                .recorder
                .kernel(token, tasks.kernel(index), start, end, failed);
        }

        let successor = match outcome {
            Ok(Ok(())) => self.complete(tasks, task, false),
            Ok(Err(error)) => self.fail(task, Fault::Error(error)),
            Err(payload) => self.fail(task, Fault::Panic(payload)),
        };
        if PROFILED {
            self.desk.recorder.finish(token);
        }
        successor
    }

    /// The completion path. It knows nothing of the profiler.
    #[inline(always)]
    fn complete(&mut self, tasks: &T, task: Ready, spoiled: bool) -> Option<Ready> {
        let (mut kept, mut queued) = (None, 0);
        let retired = tasks.retire(
            task,
            spoiled,
            #[inline(always)]
            |ready| {
                match tasks.priority(ready.index()) {
                    0 => match kept.replace(ready) {
                        Some(other) => self.queue_successor(other),
                        None => return,
                    },
                    priority => return queued += self.run.queue(ready, priority),
                }
                queued += 1;
            },
        );
        if queued > 0 {
            self.announce(queued);
        }
        match retired {
            Retired::Unnoticed => {}
            Retired::Sink => self.unreported_sinks += 1,
            Retired::Awaited => self.run.caller.sleep.wake(1),
        }
        self.desk.ended += 1;
        kept
    }

    #[inline(always)]
    fn queue_successor(&self, task: Ready) {
        if let Some(task) = self.run.offer.give(task) {
            self.desk.deque.push(task);
        }
    }

    /// The next task that takes no stealing, unless the jobs of a spread task come first.
    #[inline(always)]
    fn next(&mut self, successor: Option<Ready>) -> Option<Ready> {
        if self.run.ranked.is_urgent()
            && let Some(urgent) = self.run.ranked.pop(0)
        {
            successor.into_iter().for_each(|task| self.share(task));
            return urgent;
        }
        if successor.is_some() {
            return successor;
        }
        let queued = (!self.desk.deque.is_empty()).then(|| self.desk.deque.pop());
        queued
            .flatten()
            .or_else(|| Some(self.root(self.seat.roots.take_first()?)))
    }

    fn steal(&mut self) -> Option<Ready> {
        let run = self.run;
        if run.ranked.is_urgent() {
            return None;
        }
        if let Some(task) = run.offer.take() {
            self.desk.recorder.stole(clock::now, 1);
            return Some(task);
        }
        let now = clock::now();
        if !self
            .desk
            .patience
            .may_steal(now, run.seats.len(), || run.steps())
        {
            return None;
        }
        let (before, after) = self.run.seats.split_at(self.index);
        let mut victims = after[1..].iter().chain(before);
        let Some(task) = victims.find_map(|victim| self.steal_from(victim)) else {
            if run.seats.len() > 1 {
                run.offer.request();
            }
            let ranked = &self.run.ranked;
            return (!ranked.is_empty()).then(|| ranked.pop(i32::MIN))??;
        };
        // The rest of the loot was out of sight while it moved, so somebody may have gone to sleep.
        let loot = self.desk.deque.len() + self.seat.roots.len();
        if loot > 0 {
            self.announce(loot);
        }
        self.desk.recorder.stole(|| now, loot + 1);
        Some(task)
    }

    fn steal_from(&self, victim: &Seat) -> Option<Ready> {
        // Roots first: work that starts from other roots shares the least data with the victim.
        // A worker that lost an urgent job to another comes here with roots of its own still left.
        if self.seat.roots.len() == 0
            && let Some(roots) = victim.roots.steal_half()
        {
            self.seat.roots.refill(roots.start + 1..roots.end);
            return Some(self.root(roots.start));
        }
        while !victim.stealer.is_empty() {
            if let Steal::Success(task) = victim.stealer.steal_batch_and_pop(&self.desk.deque) {
                return Some(task);
            }
        }
        None
    }

    /// The root at a `position` that this worker has just taken from a range.
    #[inline]
    fn root(&self, position: u32) -> Ready {
        // SAFETY: `seed`'s caller vouched for the roots, and each position is taken once.
        unsafe { Ready::new(self.run.roots[position as usize]) }
    }

    fn end_stretch(&mut self) {
        self.idle.reset();
        self.seat.pulse.beat(self.desk.ended, None);
        let sinks = std::mem::take(&mut self.unreported_sinks);
        if sinks > 0 && self.run.sinks_left.fetch_sub(sinks, Release) == sinks {
            self.run.caller.sleep.wake(1);
        }
    }

    /// Ends a task without running it.
    #[cold]
    fn skip(&mut self, task: Ready) -> Option<Ready> {
        let tasks = self.run.tasks;
        // SAFETY: this is the one call for the `Ready`. It may run a destructor, which may panic.
        match catch_unwind(AssertUnwindSafe(|| unsafe { tasks.call(&task, true) })) {
            Ok(_) => lock(&self.run.faults).skip(tasks.token(task.index())),
            Err(payload) => self.note_failed(task.index(), Fault::Panic(payload)),
        }
        self.complete(tasks, task, true)
    }

    #[cold]
    fn fail(&mut self, task: Ready, fault: Fault) -> Option<Ready> {
        self.note_failed(task.index(), fault);
        self.complete(self.run.tasks, task, true)
    }

    #[cold]
    fn note_failed(&self, task: u32, fault: Fault) {
        self.run
            .note_failed(task, self.run.tasks.kernel(task), fault);
    }
}
