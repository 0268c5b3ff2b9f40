//! A worker's part in a loop that it runs [by itself](Solo).

use super::Worker;
use crate::graph::Solo;
use crate::profile::clock;
use crate::sched::{Fault, Ready, Tasks};

impl<T: Tasks> Worker<'_, T> {
    /// Runs the loop's tasks until it ends, the scheduler is needed, or it has done `enough`.
    /// Returns the last task, for [`end_solo`](Self::end_solo), and its fault.
    ///
    /// Less happens between two tasks than in a reading of the clock, so one reading serves as the
    /// end of the first and the start of the second.
    #[inline(never)]
    pub(super) fn run_solo(
        &mut self,
        solo: Solo<'_>,
        enough: &mut impl FnMut() -> bool,
    ) -> (Ready, Option<Fault>) {
        let (run, pulse, desk) = (self.run, &self.seat.pulse, &mut *self.desk);
        let (mut solo, mut start, mut ended) = (solo, clock::now(), desk.ended);
        let fault = loop {
            pulse.beat(ended, Some(solo.index()));
            let (token, kernel) = (solo.token(), solo.kernel());
            // SAFETY: this is the one call in its turn.
            if let fault @ Some(_) = Fault::catch(|| unsafe { solo.call() }) {
                desk.recorder
                    .kernel(token, kernel, start, clock::now(), true);
                break fault;
            }
            let end = clock::now();
            let took_buffer = desk.recorder.is_due_a_buffer();
            desk.recorder.kernel(token, kernel, start, end, false);
            if enough() || run.is_stopped() || run.ranked.is_urgent() || !solo.advance(end) {
                break None;
            }
            desk.recorder.finish_at(token, end);
            (start, ended) = (end, ended + 1);
            if took_buffer || solo.is_logged() {
                start = clock::now();
                solo.excuse(start.saturating_sub(end));
            }
        };
        desk.ended = ended;
        (solo.hand_back(|other| self.share(other)), fault)
    }

    /// Returns the successor that it kept. This may free the loop, so the `Solo` must be gone.
    #[inline(never)]
    pub(super) fn end_solo(&mut self, task: Ready, fault: Option<Fault>) -> Option<Ready> {
        let (run, token) = (self.run, self.run.tasks.token(task.index()));
        let successor = match fault {
            None => self.complete(run.tasks, task, false),
            Some(fault) => self.fail(task, fault),
        };
        self.desk.recorder.finish(token);
        successor
    }
}
