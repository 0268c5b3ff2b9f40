//! Holding the orchestrator back when it is too far ahead: in tasks, in bytes, or in values.
//!
//! The tasks may be waiting for the orchestrator itself: for its lock, or for an event that a later
//! task brings. So every limit gives way if no task ends for long enough.

use std::time::{Duration, Instant};

use laneway_format::Phase;

use super::links::MOST_EDGES;
use super::store::{Scopes, Stream};
use crate::pool::{Filter, Relief, TICK};
use crate::region::State;
use crate::sys::clock;
use crate::task::{Run, RunWaiter};

/// The most tasks that may be unfinished, even in a stream that has stalled.
pub const LARGEST_WINDOW: usize = 1 << 20;
/// The default window for each worker.
const WINDOW_PER_WORKER: usize = 1024;
/// Slots are looked over, and so reused while they are in the cache, once so many are taken.
const FEWEST_RECLAIMED: usize = 256;
/// How many closed scopes for each worker may still hold memory before later ones are held back.
const SCOPES_AHEAD: usize = 8;
/// Once closed scopes hold this much for each worker, there is work enough, and the orchestrator
/// would rather wait for memory that is still in the cache than take more.
const BYTES_AHEAD: usize = 4 << 20;
pub(super) const STALL: Duration = Duration::from_millis(100);
const LONG_STALL: Duration = Duration::from_secs(10);

/// Why a blocked orchestrator looks at its tasks again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wakeup {
    /// It has just begun to wait, or as many tasks have ended as it asked for.
    Progress,
    /// Fewer have, in a while.
    Slow,
    /// None has for a [`STALL`] with the workers idle, or for a [`LONG_STALL`] with them busy.
    Stall,
    /// None has for a [`STALL`], and none is running.
    Standstill,
    /// None has for a [`LONG_STALL`], with the workers idle.
    LongStall,
}

pub(super) struct Window {
    /// How many slots may be taken, and how many now that stalls may have added some.
    size: usize,
    limit: usize,
    /// How many slots are worth waiting for.
    batch: usize,
    pub reclaim_at: usize,
    relief: Relief,
}

impl Window {
    #[inline]
    pub fn new(run: &Run<'_>) -> Self {
        let suited = WINDOW_PER_WORKER * run.registry.worker_count().max(2);
        let size = (run.options.window.unwrap_or(suited)).clamp(1, LARGEST_WINDOW);
        Self {
            size,
            limit: size,
            batch: size.div_ceil(4),
            reclaim_at: size.min(FEWEST_RECLAIMED),
            relief: Relief::default(),
        }
    }
}

/// What stalls have added to the limits on closed scopes, until those hold nothing.
#[derive(Default)]
pub(super) struct Leeway {
    bytes: usize,
    pieces: usize,
    owners: usize,
}

impl Stream<'_> {
    /// Frees slots, and waits for more if the window is full.
    #[inline(never)]
    pub(super) fn make_room(&mut self) {
        self.run.add_units(std::mem::take(&mut self.units));
        let is_full = self.state.slab.taken() >= self.window.limit;
        if self.state.slab.reclaim() > 0 {
            self.window.limit = self.window.size;
        }
        if is_full && self.state.slab.taken() + self.window.batch > self.window.limit {
            self.wait_for_room(Self::check_window);
        }
        let doubled = (2 * self.state.slab.taken()).max(FEWEST_RECLAIMED);
        self.window.reclaim_at = doubled.min(self.window.limit);
    }

    fn check_window(&mut self, wakeup: Wakeup) -> Option<usize> {
        self.state.slab.reclaim();
        let (window, taken) = (&mut self.window, self.state.slab.taken());
        let free = window.limit.saturating_sub(taken);
        if free >= window.batch {
            window.batch = (2 * window.batch).min(window.size.div_ceil(4));
        } else if free > 0 && wakeup >= Wakeup::Slow {
            // Most of the window may be stuck behind a long task, so that a whole batch never comes.
            window.batch = free;
        } else if wakeup >= Wakeup::Stall && taken < LARGEST_WINDOW {
            window.limit = taken + window.size.max(MOST_EDGES);
        } else {
            return Some(taken + window.batch - window.limit);
        }
        None
    }

    /// Waits until closed scopes hold no more than `room` bytes, and are not far ahead of the workers.
    /// `bytes` are wanted, and memory that was recycled will do if it `is_temporary`.
    pub(super) fn wait_for_memory(&mut self, bytes: usize, room: usize, is_temporary: bool) {
        let (registry, limit) = (self.run.registry, self.window.limit);
        let workers = registry.worker_count();
        self.wait_for_scopes(|Scopes { budget, leeway, .. }, wakeup| {
            let (held, pieces) = (budget.draining_bytes, budget.draining_count());
            let has_bytes = held > BYTES_AHEAD * workers + leeway.bytes;
            let has_pieces = pieces > 2 * limit + leeway.pieces;
            let is_ahead = (has_bytes || has_pieces)
                && !(is_temporary && budget.has_free(bytes))
                && (pieces > SCOPES_AHEAD * workers || registry.has_jobs());
            let must_wait = match held > room {
                true => wakeup < Wakeup::LongStall,
                false => is_ahead && wakeup < Wakeup::Stall,
            };
            if is_ahead && !must_wait {
                leeway.bytes = if has_bytes { held } else { leeway.bytes };
                leeway.pieces = if has_pieces { pieces } else { leeway.pieces };
            }
            must_wait.then_some(1 + pieces / 16)
        });
    }

    /// Waits until few closed scopes have values left to drop. Quick producers would otherwise fill
    /// memory ahead of a slow consumer, which may well be asleep in its kernel.
    pub(super) fn wait_for_values(&mut self) {
        let ahead = SCOPES_AHEAD * self.run.registry.worker_count();
        self.wait_for_scopes(|Scopes { budget, leeway, .. }, wakeup| {
            let owners = budget.draining_owners;
            let is_ahead = owners >= ahead + leeway.owners;
            if is_ahead && wakeup >= Wakeup::Standstill {
                leeway.owners = 2 * owners;
                return None;
            }
            is_ahead.then_some(ahead / 2)
        });
    }

    fn wait_for_scopes(&mut self, check: impl Fn(&mut Scopes, Wakeup) -> Option<usize>) {
        let check = |stream: &mut Self, busy: usize, wakeup: Wakeup| {
            let (slab, scopes) = (&stream.state.slab, stream.scopes.get_or_insert_default());
            (scopes.budget).recycle(busy, |node| slab.state(node) != State::Pending);
            if scopes.budget.draining_count() == 0 {
                scopes.leeway = Leeway::default();
            }
            check(scopes, wakeup)
        };
        if check(self, SCOPES_AHEAD, Wakeup::Progress).is_some() {
            self.wait_for_room(|stream, wakeup| check(stream, usize::MAX, wakeup));
        }
    }

    /// Blocks, and runs no task, until `check` no longer says how many must end first.
    fn wait_for_room(&mut self, mut check: impl FnMut(&mut Self, Wakeup) -> Option<usize>) {
        let (run, worker, progress) = (self.run, self.worker, &self.slots.progress);
        let start = clock::now();
        self.begin_wait(Phase::WaitForRoom);
        let (mut looked_at, mut quiet) = (None::<Instant>, Quiet::new(usize::MAX));
        let is_done = |will_sleep: bool| {
            let is_slow = will_sleep && looked_at.is_some_and(|at| at.elapsed() >= TICK);
            if looked_at.is_some() && !is_slow && !progress.has_reached_count() {
                return false;
            }
            let count = progress.start_counting();
            if count != quiet.count {
                quiet = Quiet::new(count);
            }
            let wakeup = if is_slow {
                quiet.judge(run)
            } else {
                Wakeup::Progress
            };
            if wakeup >= Wakeup::Stall && run.visits() == 0 && run.registry.has_jobs() {
                self.window
                    .relief
                    .send(run.registry, Filter::of(run.group()));
            }
            looked_at = Some(Instant::now());
            let wanted = check(self, wakeup);
            wanted.inspect(|tasks| progress.await_count(count.wrapping_add(*tasks)));
            // The count may have got there before the workers knew of the threshold.
            if wanted.is_some() && will_sleep && progress.has_reached_count() {
                run.wake_caller();
            }
            wanted.is_none()
        };
        RunWaiter::new(run, is_done).block(worker);
        self.has_blocked = true;
        if let Some(log) = self.log.as_mut().filter(|log| log.has_dependencies) {
            log.writer.log.waited_for_room(start, clock::now());
        }
        self.end_wait();
    }
}

/// A time in which the count of ended tasks has stood.
struct Quiet {
    count: usize,
    since: Instant,
    /// The workers' time on cores, soon after it began.
    cpu_time: Option<Duration>,
}

impl Quiet {
    fn new(count: usize) -> Self {
        Self {
            count,
            since: Instant::now(),
            cpu_time: None,
        }
    }

    fn judge(&mut self, run: &Run<'_>) -> Wakeup {
        let (stood, cpu_time) = (self.since.elapsed(), run.registry.cpu_time());
        let is_idle = cpu_time.saturating_sub(*self.cpu_time.get_or_insert(cpu_time)) < stood / 4;
        match (stood >= STALL, stood >= LONG_STALL) {
            (_, true) if is_idle => Wakeup::LongStall,
            (true, _) if run.visits() == 0 => Wakeup::Standstill,
            (true, is_long) if is_idle || is_long => Wakeup::Stall,
            _ => Wakeup::Slow,
        }
    }
}
