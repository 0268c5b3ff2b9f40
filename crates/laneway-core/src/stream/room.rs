//! Holding the orchestrator back at its [limits](super::limits).

use std::time::Instant;

use laneway_format::Phase;

use super::limits::{BYTES_AHEAD, FEWEST_RECLAIMED, Leeway, Quiet, SCOPES_AHEAD, Wakeup};
use super::store::{Scopes, Stream};
use crate::pool::{Filter, TICK};
use crate::region::State;
use crate::sys::clock;
use crate::task::RunWaiter;

impl Stream<'_> {
    /// Frees slots, and waits for more if the window is full.
    #[inline(never)]
    pub(super) fn make_room(&mut self) {
        self.run.add_units(std::mem::take(&mut self.units));
        let is_full = self.state.slab.taken() >= self.window.limit;
        if self.state.slab.reclaim(FEWEST_RECLAIMED / 4) > 0 {
            self.window.limit = self.window.size;
        }
        if is_full && self.state.slab.taken() + self.window.batch > self.window.limit {
            self.wait_for_room(|stream, wakeup| {
                stream.state.slab.reclaim(usize::MAX);
                stream.window.check(stream.state.slab.taken(), wakeup)
            });
        }
        let doubled = (2 * self.state.slab.taken()).max(FEWEST_RECLAIMED);
        self.window.reclaim_at = doubled.min(self.window.limit);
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
