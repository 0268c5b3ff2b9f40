//! The order in which a worker looks for a job.
//!
//! 1. Jobs with a priority above zero.
//! 2. For a spare thread, the jobs that waiters have left to it. While there are several callers,
//!    those of the one whose turn it is.
//! 3. Its own deque, newest first.
//! 4. Other deques, oldest first, and injected jobs of priority zero, in either order.
//! 5. Jobs with a priority below zero.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

use super::deque::Deque;
use super::group::{Filter, Group};
use super::injector::Accept;
use super::job::Job;
use super::sleep::Role;
use super::worker::Worker;
use crate::sys::clock;

/// The most jobs that one steal moves.
const BATCH: usize = 64;
/// How long a worker serves one of several callers.
const TURN_NS: u64 = 1_000_000;

/// What a search may take.
pub(super) struct Wanted<'a> {
    pub filter: Filter,
    /// Decides on a job that has passed the filter, and cannot be done during the call.
    pub needs: Option<&'a mut dyn FnMut(&Job) -> bool>,
}

impl Wanted<'_> {
    pub const ANY: Self = Self {
        filter: Filter::ANY,
        needs: None,
    };

    #[inline]
    fn needs(&mut self, job: &Job) -> bool {
        self.needs.as_mut().is_none_or(|needs| needs(job))
    }
}

impl Accept for Wanted<'_> {
    fn group(&self, group: Group) -> bool {
        self.filter.accepts(group) || self.filter.fork_in == Some(group)
    }

    fn job(&mut self, job: &Job) -> bool {
        job.passes(self.filter) && self.needs(job)
    }
}

impl Worker<'_> {
    /// Whether the worker should go back to searching, rather than go on with work of `priority`
    /// that it has in hand. Only if the pool's alerts are raised may it have to.
    #[inline(never)]
    pub fn should_yield(&self, priority: i32) -> bool {
        let scope = self.scope.get();
        // Inside a wait, the thread would only come back to the same work.
        let is_due_elsewhere =
            || self.is_surplus() || priority <= 0 && self.takes_turns() && !self.is_in_turn();
        scope == Filter::ANY && is_due_elsewhere()
            || self.registry.injector.outranks(priority.max(0), scope)
    }

    /// Notes that the worker has ended so many tasks, for it to judge their size.
    #[inline]
    pub fn count_tasks(&self, tasks: u64) {
        self.local.search.pace.count_tasks(tasks);
    }

    /// Whether this is a spare thread that should stop.
    #[inline]
    pub(super) fn is_surplus(&self) -> bool {
        self.shared.role == Role::Spare && self.registry.sleep.has_surplus()
    }

    /// The best job that is `wanted`.
    #[inline]
    pub(super) fn find(&self, wanted: &mut Wanted<'_>) -> Option<Job> {
        if self.registry.injector.is_urgent()
            && let urgent @ Some(_) = self.take_injected(1, wanted)
        {
            return urgent;
        }
        if wanted.filter == Filter::ANY
            && (self.shared.role == Role::Spare || self.takes_turns())
            && let favoured @ Some(_) = self.find_favoured()
        {
            return favoured;
        }
        self.take_own(wanted)
            .or_else(|| self.find_elsewhere(wanted))
    }

    #[inline(never)]
    fn find_elsewhere(&self, wanted: &mut Wanted<'_>) -> Option<Job> {
        let found = match self.random() % 2 {
            0 => (self.take_injected(0, wanted)).or_else(|| self.steal(wanted)),
            _ => (self.steal(wanted)).or_else(|| self.take_injected(0, wanted)),
        };
        found.or_else(|| self.take_injected(i32::MIN, wanted))
    }

    #[inline]
    fn take_own(&self, wanted: &mut Wanted<'_>) -> Option<Job> {
        let filter = wanted.filter;
        loop {
            // A lone worker has no thief to take the oldest jobs, so it does that itself.
            let is_alone = self.registry.config.workers == 1;
            let oldest = is_alone.then(|| self.shared.deque.steal(|job| job.passes(filter)));
            let job = (oldest.flatten()).or_else(|| self.pop(|job| job.passes(filter)))?;
            match wanted.needs(&job) {
                true => return Some(job),
                false => self.registry.inject(self.index, job, 0),
            }
        }
    }

    #[inline]
    fn take_injected(&self, lowest: i32, wanted: &mut Wanted<'_>) -> Option<Job> {
        let injector = &self.registry.injector;
        (!injector.is_empty()).then(|| injector.pop(self.random(), lowest, wanted))?
    }

    /// Tries the workers that share a cache with this one, and then all, each from a random start.
    fn steal(&self, wanted: &mut Wanted<'_>) -> Option<Job> {
        let (registry, pace, now) = (self.registry, &self.local.search.pace, clock::now());
        if pace.is_pausing(now) {
            return None;
        }
        let near = (registry.neighbours.get(self.index)).map_or(&[][..], Vec::as_slice);
        let (start, mut epochs) = (self.random(), 0_u32);
        let from_start =
            |count: usize| (start % count.max(1)..count).chain(0..start % count.max(1));
        let stolen = (from_start(near.len()).map(|position| near[position]))
            .chain(from_start(registry.workers.count()))
            .filter(|&victim| victim != self.index)
            .filter_map(|victim| registry.workers.get(victim))
            .inspect(|victim| epochs = epochs.wrapping_add(victim.deque.epoch()))
            .find_map(|victim| self.steal_from(&victim.deque, wanted));
        let Some((job, count)) = stolen else {
            pace.note_failure(epochs, now);
            return None;
        };
        pace.note_steal(now, clock::now(), count > BATCH / 2);
        self.local.search.stolen.set(Some((now, count)));
        Some(job)
    }

    /// Takes up to half of a deque, as far as its jobs are of the same stream or graph. Returns the
    /// first, and how many there were.
    fn steal_from(&self, victim: &Deque, wanted: &mut Wanted<'_>) -> Option<(Job, usize)> {
        let (filter, mut more) = (wanted.filter, [MaybeUninit::uninit(); BATCH]);
        let most = if wanted.needs.is_some() { 0 } else { BATCH };
        let (first, count) = victim.steal_batch(|job| job.passes(filter), &mut more[..most])?;
        if !wanted.needs(&first) {
            self.registry.inject(self.index, first, 0);
            return None;
        }
        // In reverse, so that the oldest runs first.
        for job in more[..count].iter().rev() {
            // SAFETY: so many have been written.
            self.push(unsafe { job.assume_init() });
        }
        if count > 0 {
            self.registry.notify(first.group);
        }
        Some((first, 1 + count))
    }

    /// Moves the jobs that pass `filter` to the injector, with all that lies on top of them. A
    /// thief sees only the top of a deque, whose owner may be stuck on the waiter's lock.
    pub(super) fn uncover(&self, filter: Filter) {
        for (_, worker) in &self.registry.workers {
            let jobs = worker.deque.peek().enumerate();
            let deepest = jobs.filter(|(_, job)| job.passes(filter)).last();
            let stolen = std::iter::from_fn(|| worker.deque.steal(|_| true));
            for job in stolen.take(deepest.map_or(0, |(depth, _)| depth + 1)) {
                self.registry.inject(self.index, job, 0);
            }
        }
    }

    /// Whether the worker divides its time among several callers.
    #[inline]
    fn takes_turns(&self) -> bool {
        self.shared.role != Role::Caller && self.registry.extra_callers.load(Relaxed) > 0
    }

    fn is_in_turn(&self) -> bool {
        clock::now() < self.local.search.turn.get().1
    }

    #[inline(never)]
    fn find_favoured(&self) -> Option<Job> {
        let delegated = (self.shared.role == Role::Spare).then(|| self.registry.sleep.delegated());
        let found = (delegated.into_iter().flatten()).find_map(|filter| self.find_within(filter));
        found.or_else(|| self.takes_turns().then(|| self.find_in_turn())?)
    }

    fn find_in_turn(&self) -> Option<Job> {
        let (registry, turn) = (self.registry, &self.local.search.turn);
        if !self.is_in_turn() {
            let (last, count) = (turn.get().0, registry.workers.count());
            let mut later = (1..=count).map(|step| (last + step) % count);
            let next = later.find(|&caller| registry.filter_of_caller(caller).is_some());
            turn.set((next.unwrap_or(last), clock::now() + clock::ticks(TURN_NS)));
        }
        self.find_within(registry.filter_of_caller(turn.get().0)?)
    }

    fn find_within(&self, filter: Filter) -> Option<Job> {
        let wanted = &mut Wanted {
            filter,
            needs: None,
        };
        let found = self
            .take_own(wanted)
            .or_else(|| self.take_injected(0, wanted));
        found.or_else(|| self.steal(wanted))
    }

    /// Marsaglia's xorshift.
    #[inline]
    fn random(&self) -> usize {
        let mut x = self.local.search.random.get();
        x ^= x << 13;
        x ^= x >> 17;
        x ^= x << 5;
        self.local.search.random.set(x);
        (x >> 8) as usize
    }
}
