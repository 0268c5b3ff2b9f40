//! A caller that drives the run's devices between its own tasks.

use super::Worker;
use crate::sched::Tasks;
use crate::sched::pool::Visit;

impl<T: Tasks> Worker<'_, T> {
    /// The orchestrator has submitted a task for a device. If it drives them, they get a turn.
    pub fn feed_devices(&mut self) {
        self.crew.iter_mut().for_each(|crew| _ = crew.turn());
    }

    /// [`help`](Self::help), for a caller that drives the devices. It takes the CPU's tasks one at
    /// a time, with a turn or two between them.
    #[inline(never)]
    pub(super) fn drive(&mut self, enough: &mut dyn FnMut() -> bool) -> bool {
        let (run, mut is_enough) = (self.run, false);
        let Some(crew) = &mut self.crew else {
            return false;
        };
        self.desk.recorder.pause();
        // A task that others queue meanwhile waits for a lull, or for them.
        let (has_own_work, mut is_first_turn) = (run.has_work(), true);
        let progress = crew.work(|ended| {
            is_enough = (0..ended).any(|_| enough());
            // A core that has answered once may have a second answer.
            let looks_again = std::mem::take(&mut is_first_turn) && ended > 0;
            is_enough || !looks_again && (has_own_work || !run.ranked.is_empty())
        });
        if progress {
            self.idle.reset();
        }
        is_enough || self.work(|| enough() | true) || progress
    }
}
