//! Ending tasks, and queueing the ones that follow, on a thread that has no seat.

use super::faults::drop_guarded;
use super::{Execution, Fault, Ready, Retired, Tasks};
use crate::sync::atomic::Ordering::{Relaxed, Release};
use crate::sync::lock;
use crate::work::{ROUTED, Work};

/// A thread's account of the tasks that it has ended. The run cannot end before it is
/// [reported](Self::report).
pub(crate) struct Remote<'a, T> {
    pub run: &'a Execution<'a, T>,
    ended: u64,
    reported: u64,
    unreported_sinks: usize,
}

impl<'a, T: Tasks> Remote<'a, T> {
    pub fn new(run: &'a Execution<'a, T>) -> Self {
        Self {
            run,
            ended: 0,
            reported: 0,
            unreported_sinks: 0,
        }
    }

    #[inline]
    pub fn ended(&self) -> u64 {
        self.ended
    }

    /// Ends a task. `keep` sees each successor that becomes ready, and returns those that it leaves
    /// to others.
    #[inline(always)]
    pub fn end(
        &mut self,
        task: Ready,
        spoiled: bool,
        mut keep: impl FnMut(Ready) -> Option<Ready>,
    ) {
        let (run, mut queued) = (self.run, 0);
        let retired = run.tasks.retire(task, spoiled, |ready| {
            if let Some(ready) = keep(ready) {
                let priority = run.tasks.priority(ready.index());
                queued += run.queue(ready, priority);
            }
        });
        if queued > 0 {
            run.launch.pool.announce(&run.caller, queued);
        }
        match retired {
            Retired::Unnoticed => {}
            Retired::Sink => self.unreported_sinks += 1,
            Retired::Awaited => run.caller.sleep.wake(1),
        }
        self.ended += 1;
    }

    #[inline]
    pub fn report(&mut self) {
        if self.reported == self.ended {
            return;
        }
        let news = self.ended - std::mem::replace(&mut self.reported, self.ended);
        self.run.ended_elsewhere.fetch_add(news, Relaxed);
        let sinks = std::mem::take(&mut self.unreported_sinks);
        if sinks > 0 && self.run.sinks_left.fetch_sub(sinks, Release) == sinks {
            self.run.caller.sleep.wake(1);
        }
    }
}

impl<T: Tasks> Execution<'_, T> {
    /// Queues a task where any thread can, and returns how many workers it has work for.
    #[cold]
    pub(super) fn queue(&self, task: Ready, priority: i32) -> usize {
        let token = self.tasks.token(task.index());
        if priority != ROUTED {
            self.ranked.push(task, priority, token);
            return 1;
        }
        // SAFETY: the task is ours, and its priority says that it has a work.
        let work = unsafe { &*self.tasks.work(task.index()) };
        let Some(device) = self.stations.find(work.class) else {
            if let Some(items) = work.parts[0].body.as_loop() {
                // SAFETY: the task is ours.
                work.set_jobs(unsafe { items.shares().deal(self.seats.len()) });
            }
            let (priority, jobs, skip) = (work.priority, work.jobs(), self.tasks.begin(&task));
            self.ranked.push_jobs(task, jobs, skip, priority, token);
            return jobs as usize;
        };
        // SAFETY: as above.
        self.stations
            .send(device, unsafe { self.tasks.waiting(task) });
        if self.stations.driven_by_caller {
            self.caller.sleep.wake(1);
        }
        0
    }

    /// A task has failed, if this is the first of its jobs to go wrong.
    #[cold]
    pub fn fail_job(&self, task: u32, kernel: u32, work: &Work, fault: Fault) {
        match work.spoil() {
            true => self.note_failed(task, kernel, fault),
            false => drop_guarded(fault),
        }
    }

    /// A task did not run, if this is the first of its jobs to go wrong.
    #[cold]
    pub fn skip_job(&self, task: u32, work: &Work) {
        if work.spoil() {
            lock(&self.faults).skip(self.tasks.token(task));
        }
    }

    /// Lets the front end drop the work of a task whose jobs have all ended. Returns `false` if a
    /// destructor panicked, which fails the task.
    #[inline(always)]
    pub fn release_work(&self, task: &Ready) -> bool {
        // SAFETY: this is the one call for the `Ready`, since jobs do not go through it.
        let fault = Fault::catch(|| unsafe { self.tasks.call(task, true) });
        let task = task.index();
        let fail = |fault| self.note_failed(task, self.tasks.kernel(task), fault);
        fault.map(fail).is_none()
    }

    #[cold]
    pub(super) fn note_failed(&self, task: u32, kernel: u32, fault: Fault) {
        let failure = fault.of(self.name_as(task, kernel));
        let surplus = lock(&self.faults).fail(failure);
        if self.launch.options.fail_fast {
            self.stop();
        }
        drop_guarded(surplus);
    }
}
