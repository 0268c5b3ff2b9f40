//! One run of a graph, on its own data or on other data.

use std::fmt;

use laneway_trace::Phase;
use ndarray::Dimension;

use super::declared::Needs;
use super::nodes::Running;
use super::{Composed, Graph};
use crate::data::{Buffers, Memory, Place};
use crate::device::{Lease, Share, Stations};
use crate::profile::Phases;
use crate::sched::{Ending, Execution, Launch, Tasks};
use crate::task::KernelNames;
use crate::{Error, ErrorKind, Lend, Tensor};

/// A graph, and the data that stands in for some of its tensors during one run. It comes from
/// [`Graph::bind`], and goes to [`Runtime::run`](crate::Runtime::run).
#[must_use = "a binding lasts for the run that it is passed to"]
pub struct BoundGraph<'a, 'env> {
    graph: &'a mut Graph<'env>,
    /// A changed copy of the graph's table, so that the graph never points to borrowed data.
    buffers: Option<Buffers>,
}

impl<'a, 'env> From<&'a mut Graph<'env>> for BoundGraph<'a, 'env> {
    fn from(graph: &'a mut Graph<'env>) -> Self {
        Self {
            graph,
            buffers: None,
        }
    }
}

impl<'a> BoundGraph<'a, '_> {
    /// Binds one more tensor.
    ///
    /// # Errors
    /// As for [`Graph::bind`].
    pub fn bind<T, D, L>(mut self, tensor: &Tensor<T, D>, data: L) -> Result<Self, Error>
    where
        D: Dimension,
        L: Lend<'a, Elem = T>,
    {
        let new = data.into_memory();
        self.graph.check_binding(tensor, &new)?;
        let buffers = self
            .buffers
            .get_or_insert_with(|| self.graph.buffers.clone());
        buffers.replace(tensor.key.index, new);
        Ok(self)
    }

    pub(crate) fn kernel_names(&self) -> KernelNames {
        self.graph.kernels.names().clone()
    }

    pub(crate) fn run(self, launch: Launch<'_>) -> Result<Ending<()>, Error> {
        let graph = self.graph;
        let mut phases = Phases::of_orchestrator(launch.recording);
        phases.enter(Phase::Build, || 0);
        if let Some(recording) = launch.recording {
            let log = graph.declared.log(
                &graph.nodes,
                &graph.buffers,
                recording.captures_dependencies(),
            );
            log.iter().for_each(|piece| recording.log(piece.clone()));
        }

        let buffers = self.buffers.as_ref().unwrap_or(&graph.buffers);
        let is_rebound = self.buffers.is_some();
        if is_rebound || graph.is_rebound {
            graph.is_rebound = true;
            graph.nodes.works.locate(buffers)?;
            if !graph.guests.is_empty() {
                graph.guests.locate(buffers.memories().collect())?;
            }
            graph.is_rebound = is_rebound;
        }

        let graph = &*graph;
        let works = || {
            graph
                .guests
                .nodes()
                .chain([&graph.nodes])
                .map(|nodes| &nodes.works)
        };
        let mut lease = match works().any(|works| works.wants_device) {
            true => launch.devices.lease(),
            false => Lease::Nothing,
        };
        let devices = lease.open(launch)?;
        works().try_for_each(|works| works.require(&devices.0, launch.kernels))?;

        // SAFETY: we hold the graph exclusively. `bind` admits only data that suits the tasks'
        // arguments, borrowed as long as `self`; the graph's own borrows last as long as it does.
        let tasks = unsafe { Running::new(&graph.nodes, buffers) };
        if graph.guests.is_empty() {
            return graph.execute(&tasks, launch, devices, phases);
        }
        let tasks = Composed::new(&tasks, &graph.guests, launch.recording);
        graph.execute(&tasks, launch, devices, phases)
    }
}

impl Graph<'_> {
    /// Checks that `new` can stand in for `tensor`, and returns what the tasks need of it.
    pub(super) fn check_binding<T, D: Dimension>(
        &self,
        tensor: &Tensor<T, D>,
        new: &Memory,
    ) -> Result<Needs, Error> {
        let (old, needs) = (
            &self.buffers.get(tensor.key)?.memory,
            self.declared.needs(tensor.key.index),
        );
        let refuse = |kind, problem: &str| {
            Err(Error::new(
                kind,
                format!("cannot bind the tensor: {problem}"),
            ))
        };
        if !matches!(tensor.place, Place::Aligned(_)) || *tensor.shape() != *old.shape {
            return refuse(
                ErrorKind::Shape,
                "only a whole tensor can be bound, not a part of one",
            );
        }
        if old.presence.is_some() {
            return refuse(ErrorKind::Unsupported, "it is a value that a task returns");
        }
        if new.shape != old.shape {
            let (old, new) = (&old.shape, &new.shape);
            return refuse(
                ErrorKind::Shape,
                &format!("its shape is {old:?}, and the data's {new:?}"),
            );
        }
        if needs.same_strides && new.strides != old.strides {
            let (old, new) = (&old.strides, &new.strides);
            let uses = "tasks use it transposed, reshaped or without an axis";
            let problem = format!("{uses}, so the data's strides must be {old:?}, not {new:?}");
            return refuse(ErrorKind::Shape, &problem);
        }
        if needs.writable && !new.writable {
            return refuse(
                ErrorKind::ReadOnly,
                "tasks write it, and the data is read-only",
            );
        }
        Ok(needs)
    }

    /// `tasks` are this graph's, and perhaps those of its guests.
    fn execute(
        &self,
        tasks: &impl Tasks,
        launch: Launch<'_>,
        (stations, ports): (Stations, Vec<Share<'_>>),
        mut phases: Phases,
    ) -> Result<Ending<()>, Error> {
        let mut execution = Execution::new(launch, tasks).with_stations(stations);
        // SAFETY: `build` listed each task that has no edge to it once.
        let roots = unsafe { execution.seed(&self.roots, &self.ranked_roots, self.sinks) };
        execution.run(ports, |mut worker| {
            phases.enter(Phase::WaitForData, || 0);
            if roots > 1 {
                worker.announce(roots - 1);
            }
            let run = worker.run;
            while !run.sinks_have_ended() {
                if !worker.help(|| false) {
                    worker.rest(|| run.sinks_have_ended());
                }
            }
        })
    }
}

impl fmt::Debug for BoundGraph<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoundGraph")
            .field("graph", &self.graph)
            .finish_non_exhaustive()
    }
}
