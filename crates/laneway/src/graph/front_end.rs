//! A graph builder as a [`FrontEnd`], and as the builder of a subgraph.

use ndarray::Dimension;

use super::nested::{Guests, Tenancy};
use super::{Graph, GraphBuilder};
use crate::data::{Buffers, Owned};
use crate::device::Call;
use crate::front_end::{FrontEnd, Permit};
use crate::infer::Inference;
use crate::task::{Interner, TaskRef};
use crate::work::{Class, Draft};
use crate::{Error, Subgraph, Task, TaskId, Tensor};

impl GraphBuilder<'_> {
    /// A builder with `buffers` that were [bequeathed](Buffers::bequeath). It can only become a
    /// guest of their host.
    pub(super) fn within(buffers: Buffers) -> Self {
        let mut builder = Graph::builder();
        builder.inference = Inference::starting_at(buffers.first());
        (builder.graph.buffers, builder.is_nested) = (buffers, true);
        builder
    }

    /// The tasks that no other follows so far.
    pub(super) fn sinks(&self) -> Vec<TaskId> {
        let sinks = (0..)
            .zip(&self.graph.nodes.nodes)
            .filter(|(_, node)| node.is_sink());
        let id = |(slot, _): (u32, _)| {
            TaskId::new(
                TaskRef {
                    token: slot.into(),
                    slot,
                },
                self.graph.buffers.owner,
            )
        };
        sinks.map(id).collect()
    }
}

impl<'env> FrontEnd<'env> for GraphBuilder<'env> {
    fn parts(&mut self, _: Permit) -> (&mut Buffers, &mut Interner, &Guests) {
        (
            &mut self.graph.buffers,
            &mut self.graph.kernels,
            &self.graph.guests,
        )
    }

    #[track_caller]
    fn keep<T, D: Dimension>(&mut self, Owned { memory, keeper }: Owned<'env>) -> Tensor<T, D> {
        self.graph.owned.push(keeper);
        self.add_buffer(memory)
    }

    fn route(&mut self, task: Task<'_>, draft: Draft<'env>) -> Result<TaskId, Error> {
        self.add_draft(task, draft)
    }

    fn route_call(&mut self, _: Permit, task: Task<'_>, call: Call) -> Result<TaskId, Error> {
        self.add_call(task, call)
    }

    fn require(&self, _: Class) -> Result<(), Error> {
        Ok(())
    }

    fn house(&mut self, _: Tenancy) {}

    fn gate(
        &mut self,
        _: Permit,
        task: Task<'_>,
        end: &str,
        first: Option<TaskId>,
        subgraph: &Subgraph,
    ) -> Result<TaskId, Error> {
        let claimed = subgraph.claim(&mut self.claims, &self.graph.buffers);
        claimed.map_err(|error| task.refused(error))?;
        if self.groups.has_any() {
            self.follow_merges().map_err(|error| task.refused(error))?;
        }
        if self.is_nested {
            // It may be a stream's, which frees those that have no handle.
            self.graph.owned.push(Box::new(subgraph.clone()));
        }
        let mut add = |task: Task<'_>, gate| {
            let id = self.admit(&task).map_err(|error| task.refused(error))?;
            let name = self.graph.kernels.id(task.kernel);
            self.graph.nodes.push_gate(name, task.priority != 0, gate);
            self.connect(&task, id.task());
            Ok::<_, Error>(id)
        };
        let gate = add(task, Some(subgraph.id))?;
        let after = (!subgraph.writes()).then_some(gate);
        let end = Task::new(end).priority(task.priority);
        let end = add(end.after(after.as_slice()), None)?;
        self.beginnings
            .0
            .push((end.task().slot, first.unwrap_or(gate).task().slot));
        Ok(end)
    }
}
