//! A graph's tasks that have a work, and the merges that tasks must follow.

use super::GraphBuilder;
use crate::data::{Buffers, Leaf};
use crate::device::{Call, Stations};
use crate::sync::abort_on_panic;
use crate::task::KernelNames;
use crate::work::{Class, Draft, Work};
use crate::{CoreType, Error, Task, TaskId};

#[derive(Default)]
pub(super) struct Works {
    /// Up to the last task that has one.
    by_task: Vec<Option<Box<Work>>>,
    /// Each class that the CPU cannot stand in for, with the kernel of its first task.
    required: Vec<(Class, u32)>,
    pub wants_device: bool,
}

impl Works {
    #[inline]
    pub fn get(&self, task: u32) -> Option<&Work> {
        self.by_task.get(task as usize)?.as_deref()
    }

    /// Points the arguments to this run's `buffers`, which may not be the graph's own.
    pub fn locate(&mut self, buffers: &Buffers) -> Result<(), Error> {
        let mut works = self.by_task.iter_mut().flatten();
        let located = works.try_for_each(|work| work.locate(buffers));
        located.map_err(|error| error.context("a task refuses the data that was bound"))
    }

    /// The classes that the CPU cannot stand in for.
    pub fn classes(&self) -> impl Iterator<Item = Class> {
        self.required.iter().map(|&(class, _)| class)
    }

    pub fn kernels_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        let parts = self
            .by_task
            .iter_mut()
            .flatten()
            .flat_map(|work| &mut work.parts);
        let required = self.required.iter_mut().map(|(_, kernel)| kernel);
        parts.map(|part| &mut part.kernel).chain(required)
    }

    /// Refuses a run in which some task would have no core.
    pub fn require(&self, stations: &Stations, names: &KernelNames) -> Result<(), Error> {
        self.required.iter().try_for_each(|&(class, kernel)| {
            let refuse = |error| Task::new(&names.get(kernel)).refused(error);
            stations.require(class).map_err(refuse)
        })
    }

    fn add(&mut self, task: u32, kernel: u32, work: Box<Work>) {
        self.wants_device |= work.class != Class::CPU;
        if !work.or_cpu && self.required.iter().all(|(class, _)| *class != work.class) {
            self.required.push((work.class, kernel));
        }
        self.by_task.resize_with(task as usize, || None);
        self.by_task.push(Some(work));
    }
}

/// A graph does not know its runtime, so a task that no core can run is refused by
/// [`Runtime::run`](crate::Runtime::run), before any task starts.
impl<'env> GraphBuilder<'env> {
    pub(super) fn add_call(&mut self, task: Task<'_>, call: Call) -> Result<TaskId, Error> {
        self.close_groups().map_err(|error| task.refused(error))?;
        // Only calls need versions, so other tasks' writes are counted here, and not as they come.
        let (core_type, uncounted) = (
            call.core_type(),
            &self.graph.declared.claims[self.claims_counted..],
        );
        self.writes
            .count(uncounted.iter().map(|(_, claim)| claim), None);
        self.claims_counted += uncounted.len();
        let id = self.add_draft(task, call.into_draft(core_type, &self.writes))?;
        self.writes.count(self.claims.list(), Some(core_type));
        self.claims_counted = self.graph.declared.claims.len();
        Ok(id)
    }

    pub(super) fn add_draft(
        &mut self,
        task: Task<'_>,
        mut draft: Draft<'env>,
    ) -> Result<TaskId, Error> {
        let claimed = draft.claim(&mut self.claims, &self.graph.buffers);
        claimed.map_err(|error| task.refused(error))?;
        if self.groups.has_any() || self.claims.reduce() {
            // SAFETY: the claims are the draft's.
            unsafe { self.admit_to_groups(&task, |visit| draft.leaves(visit)) }?;
        }
        // SAFETY: they still are, and it has joined its groups.
        unsafe { self.add_work(&task, draft) }.map_err(|error| task.refused(error))
    }

    /// Adds the merges that `task` must follow, and has it join its groups.
    ///
    /// # Safety
    /// `self.claims` are those of the arguments that `leaves` shows, which live for `'env`.
    #[cold]
    pub(super) unsafe fn admit_to_groups(
        &mut self,
        task: &Task<'_>,
        leaves: impl FnOnce(&mut dyn FnMut(Leaf<'_>)),
    ) -> Result<(), Error> {
        let (claims, buffers) = (self.claims.list(), &self.graph.buffers);
        // SAFETY: the caller's promise.
        unsafe { self.groups.admit(task.kernel, claims, buffers, leaves) };
        self.add_merges().map_err(|error| task.refused(error))
    }

    /// Adds the merges that `self.claims`, which do not reduce, must follow.
    #[cold]
    pub(super) fn follow_merges(&mut self) -> Result<(), Error> {
        self.groups.close_overlapping(self.claims.list());
        self.add_merges()
    }

    /// Merges every group, so that all their tasks are there.
    pub(super) fn close_groups(&mut self) -> Result<(), Error> {
        self.groups.close_all();
        self.add_merges()
    }

    /// Adds those that are due: all or none, since a member may not run without its merge.
    fn add_merges(&mut self) -> Result<(), Error> {
        self.check_room(self.groups.due())?;
        while let Some((name, merge)) = self.groups.next_due() {
            // As a work, it hears when it is cancelled, and can clear up for the next run.
            let mut draft = Draft::of(CoreType::Cpu, 1, merge);
            let claims = std::mem::take(&mut self.claims);
            abort_on_panic(|| {
                let claimed = draft.claim(&mut self.claims, &self.graph.buffers);
                // SAFETY: the claims are the draft's, and it reduces nothing.
                let added =
                    claimed.and_then(|()| unsafe { self.add_work(&Task::new(&name), draft) });
                added.expect("its members were accepted, and there is room");
            });
            self.claims = claims;
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Draft::accept`], with `self.claims`.
    unsafe fn add_work(&mut self, task: &Task<'_>, draft: Draft<'env>) -> Result<TaskId, Error> {
        let (id, graph) = (self.admit(task)?, &mut self.graph);
        // SAFETY: `connect` orders the task by its claims, and graphs drop before their borrows end.
        let work = unsafe { draft.accept(task, &self.claims, &graph.buffers, &mut graph.kernels) }?;
        let name = graph.kernels.id(task.kernel);
        graph.nodes.push(name, true, |_| Ok(()));
        graph.nodes.works.add(id.task().slot, name, work);
        self.connect(task, id.task());
        Ok(id)
    }
}
