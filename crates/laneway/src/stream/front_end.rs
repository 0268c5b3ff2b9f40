//! A stream as a [`FrontEnd`].

use ndarray::Dimension;

use super::Stream;
use super::values::Kept;
use crate::data::{Buffers, Owned};
use crate::device::Call;
use crate::front_end::{FrontEnd, Permit};
use crate::graph::{Guests, Tenancy};
use crate::sync::abort_on_panic;
use crate::task::Interner;
use crate::work::{Class, Draft, Writes};
use crate::{Error, Subgraph, Task, TaskId, Tensor};

impl<'env> FrontEnd<'env> for Stream<'_, 'env> {
    fn parts(&mut self, _: Permit) -> (&mut Buffers, &mut Interner, &Guests) {
        (&mut self.buffers, &mut self.kernels, self.guests)
    }

    #[track_caller]
    fn keep<T, D: Dimension>(&mut self, Owned { memory, keeper }: Owned<'env>) -> Tensor<T, D> {
        let tensor = self.add_buffer(memory);
        let buffer = tensor.key.index;
        self.kept.push(Kept { buffer, keeper });
        tensor
    }

    fn route(&mut self, task: Task<'_>, draft: Draft<'env>) -> Result<TaskId, Error> {
        self.submit_draft(task, draft)
    }

    fn route_call(&mut self, _: Permit, task: Task<'_>, call: Call) -> Result<TaskId, Error> {
        // The versions must count the writes of the merges.
        self.groups.close_all();
        self.submit_merges();
        let (core_type, none) = (call.core_type(), Writes::default());
        let draft = call.into_draft(core_type, self.writes.as_ref().unwrap_or(&none));
        self.submit_draft(task, draft)
    }

    fn require(&self, class: Class) -> Result<(), Error> {
        self.worker.run.stations.require(class)
    }

    fn house(&mut self, tenancy: Tenancy) {
        self.add_tenant(tenancy);
    }

    fn gate(
        &mut self,
        _: Permit,
        task: Task<'_>,
        end: &str,
        _: Option<TaskId>,
        subgraph: &Subgraph,
    ) -> Result<TaskId, Error> {
        self.check_edges(&task)?;
        let claimed = subgraph.claim(&mut self.claims, &self.buffers);
        claimed.map_err(|error| task.refused(error))?;
        if self.groups.has_any() {
            self.follow_merges();
        }
        let guest = self
            .guests
            .first_of(subgraph.id)
            .expect("it is new, or its hidden value is this run's");
        let mut submit = |task: Task<'_>, gate| {
            let name = self.kernels.id(task.kernel);
            // A slot that is claimed and not launched would never end.
            abort_on_panic(|| {
                let (new, slot) = self.claim_slot();
                // SAFETY: the slot is free, and then it has just been filled.
                unsafe {
                    slot.fill(new.token, name, task.priority, || Ok(()));
                    slot.set_gate(gate);
                    self.launch(&task, new, slot, name);
                }
                TaskId::new(new, self.buffers.owner)
            })
        };
        let gate = submit(task, Some(guest));
        let after = (!subgraph.writes()).then_some(gate);
        let end = Task::new(end).priority(task.priority);
        Ok(submit(end.after(after.as_slice()), None))
    }
}
