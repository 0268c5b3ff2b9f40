//! Submitting tasks that have a work, and the merges that tasks must follow.

use super::Stream;
use crate::data::Leaf;
use crate::sync::abort_on_panic;
use crate::work::{Draft, ROUTED};
use crate::{Block, Error, Task, TaskId};

impl<'env> Stream<'_, 'env> {
    pub(super) fn submit_draft(
        &mut self,
        task: Task<'_>,
        mut draft: Draft<'env>,
    ) -> Result<TaskId, Error> {
        let refuse = |error| task.refused(error);
        self.check_edges(&task)?;
        draft
            .claim(&mut self.claims, &self.buffers)
            .map_err(refuse)?;
        if self.groups.has_any() || self.claims.reduce() {
            // SAFETY: the claims are the draft's.
            unsafe { self.admit_to_groups(task.kernel, |visit| draft.leaves(visit)) };
        }
        // SAFETY: `launch` orders the task by its claims, and it ends within the run.
        let work = unsafe { draft.accept(&task, &self.claims, &self.buffers, &mut self.kernels) };
        let work = work.map_err(refuse)?;
        if !work.or_cpu {
            let stations = &self.worker.run.stations;
            stations.require(work.class).map_err(refuse)?;
        }
        let (name, priority) = (self.kernels.id(task.kernel), ROUTED);
        // A slot that is claimed and not launched would never end.
        abort_on_panic(|| {
            let (new, slot) = self.claim_slot();
            // SAFETY: the slot is free, and then it has just been filled.
            unsafe {
                slot.fill_with_work(new.token, name, work);
                self.launch(&Task { priority, ..task }, new, slot, name);
            }
            self.worker.feed_devices();
            Ok(TaskId::new(new, self.buffers.owner))
        })
    }

    /// Submits the merges that the task at hand must follow, and has it join its groups.
    ///
    /// # Safety
    /// `self.claims` are those of the arguments that `leaves` shows, which live for `'env`.
    #[cold]
    pub(super) unsafe fn admit_to_groups(
        &mut self,
        kernel: &str,
        leaves: impl FnOnce(&mut dyn FnMut(Leaf<'_>)),
    ) {
        let claims = self.claims.list();
        // SAFETY: the caller's promise.
        unsafe { self.groups.admit(kernel, claims, &self.buffers, leaves) };
        self.submit_merges();
    }

    /// Submits the merges that `self.claims`, which do not reduce, must follow.
    #[cold]
    pub(super) fn follow_merges(&mut self) {
        self.groups.close_overlapping(self.claims.list());
        self.submit_merges();
    }

    /// Submits those that are due, even in a run that has stopped: dropping one sooner would take
    /// the copies from under its members.
    pub(super) fn submit_merges(&mut self) {
        while let Some((name, mut merge)) = self.groups.next_due() {
            std::mem::swap(&mut self.claims, &mut self.claims_aside);
            abort_on_panic(|| {
                let target = merge.arguments();
                self.claims.clear();
                let claimed = target.claim(&mut self.claims, &self.buffers);
                let located = claimed.and_then(|()| target.locate(&self.buffers, 1));
                located.expect("its members were accepted");
                // SAFETY: the task's one call has what the claims cover.
                let body = move || unsafe { merge.run(Block::ONLY) };
                // SAFETY: as above, and the type of the elements lives for `'env`.
                unsafe { self.launch_body(&Task::new(&name), body) };
            });
            std::mem::swap(&mut self.claims, &mut self.claims_aside);
        }
    }
}
