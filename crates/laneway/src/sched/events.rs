//! What a run does about jobs that are set aside: for a hold, or for an outside event.

use super::outside::Resume;
use super::tickets::JobTicket;
use super::{Execution, Tasks};

impl<T: Tasks> Execution<'_, T> {
    /// Queues a job that had been taken.
    pub(super) fn requeue(&self, ticket: JobTicket) {
        // SAFETY: the ticket keeps its task from ending.
        let priority = unsafe { (*self.tasks.work(ticket.task)).priority };
        let token = self.tasks.token(ticket.task);
        self.ranked.push_job(ticket, priority, token);
        self.launch.pool.announce(&self.caller, 1);
    }

    /// Sets a job aside after a poll that was pending.
    pub(super) fn park(&self, mut ticket: JobTicket, token: u64) {
        ticket.number = ticket.number.saturating_add(1).min(u32::MAX - 1);
        let outside = self.outside.get().expect("it has been polled");
        // SAFETY: `run` keeps us in place until every task has ended, and then closes it.
        match unsafe { outside.park(token, ticket, self) } {
            // It may be yielding, so everything else goes first.
            Some(ticket) => {
                self.ranked.push_job_last(ticket);
                self.launch.pool.announce(&self.caller, 1);
            }
            // The caller must now watch for a cancellation.
            None => self.caller.sleep.wake(1),
        }
    }

    pub(super) fn awaits_events(&self) -> bool {
        self.outside.get().is_some_and(|events| events.has_parked())
    }

    /// If the run is stopped, queues the parked tasks to be skipped. Tells whether there were any.
    pub(super) fn abandon_events(&self) -> bool {
        let Some(outside) = self.outside.get().filter(|_| self.is_stopped()) else {
            return false;
        };
        let parked = outside.take_parked();
        let has_any = !parked.is_empty();
        for mut ticket in parked {
            ticket.skip = true;
            self.requeue(ticket);
        }
        has_any
    }
}

impl<T: Tasks> Resume for Execution<'_, T> {
    fn resume(&self, ticket: JobTicket) {
        self.requeue(ticket);
    }
}
