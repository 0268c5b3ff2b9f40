//! Adding tasks and edges, and freezing them.

use std::fmt;
use std::panic::Location;

use ndarray::{Array, Dimension};

use super::edges::{Edge, MOST_CELLS, MOST_TASKS};
use super::nodes::Sparse;
use super::{Graph, cycle};
use crate::data::{self, Claims, Memory, Owned, commutes};
use crate::front_end::FrontEnd;
use crate::infer::{Fate, Inference, deduplicate};
use crate::reduce::Groups;
use crate::task::TaskRef;
use crate::work::{Draft, Writes};
use crate::{
    Args, CoreType, Error, ErrorKind, KernelOutput, Lend, Task, TaskId, Tensor, Value, ViewsOf,
};

/// Collects the tasks of a [`Graph`]. They are ordered by their arguments, as in a
/// [`Stream`](crate::Stream), and by [explicit edges](Self::edge).
///
/// [`Submit`](crate::Submit) adds loops, values, subgraphs and tasks for devices.
pub struct GraphBuilder<'env> {
    pub(super) graph: Graph<'env>,
    /// Only an edge to an earlier task can close a cycle.
    has_backward_edge: bool,
    /// Whether it builds a subgraph, and so knows memory that only its host may hand out.
    pub(super) is_nested: bool,
    /// For the last task of each use of a subgraph, the first, which is where edges to it go.
    pub(super) beginnings: Sparse<u32>,
    pub(super) inference: Inference,
    pub(super) groups: Groups,
    pub(super) claims: Claims,
    earlier: Vec<TaskRef>,
    pub(super) writes: Writes,
    /// How many of the graph's claims `writes` has seen.
    pub(super) claims_counted: usize,
}

impl<'env> GraphBuilder<'env> {
    pub(super) fn new(graph: Graph<'env>) -> Self {
        Self {
            graph,
            has_backward_edge: false,
            is_nested: false,
            beginnings: Sparse::default(),
            inference: Inference::default(),
            groups: Groups::default(),
            claims: Claims::default(),
            earlier: Vec::new(),
            writes: Writes::default(),
            claims_counted: 0,
        }
    }

    /// Lends an array, view, slice or `Vec` to the graph for as long as it exists. Until then,
    /// reach the data through [`Graph::view`] and [`Graph::view_mut`].
    #[track_caller]
    pub fn lend<L: Lend<'env>>(&mut self, data: L) -> Tensor<L::Elem, L::Dim> {
        self.add_buffer(data.into_memory())
    }

    /// Lends a value of any type, for tasks to take as a whole.
    #[track_caller]
    pub fn lend_value<T: Send>(&mut self, value: &'env mut T) -> Value<T> {
        Value(self.add_buffer(Memory::of_value(value)))
    }

    /// Gives the graph an array to keep, so that it need not borrow one.
    #[track_caller]
    pub fn own<T, D>(&mut self, array: Array<T, D>) -> Tensor<T, D>
    where
        T: Send + Sync + 'env,
        D: Dimension + 'env,
    {
        self.keep(Owned::array(array))
    }

    /// The same, for a value of any type.
    #[track_caller]
    pub fn own_value<T: Send + 'env>(&mut self, value: T) -> Value<T> {
        Value(self.keep(Owned::value(value)))
    }

    /// Names a tensor or a value in the traces of the graph's runs, as [a stream](crate::Stream::name)
    /// does.
    ///
    /// # Errors
    /// If it is not this graph's.
    pub fn name<T, D: Dimension>(
        &mut self,
        tensor: &impl AsRef<Tensor<T, D>>,
        name: &str,
    ) -> Result<(), Error> {
        let tensor = tensor.as_ref();
        self.graph.buffers.get(tensor.key)?;
        self.graph
            .declared
            .names
            .push((tensor.key.index, name.into()));
        Ok(())
    }

    /// Adds a task. In each run, `kernel` gets views of `args` once the earlier tasks that conflict
    /// with them have ended.
    ///
    /// # Errors
    /// As for [`Stream::task`](crate::Stream::task), or if the graph would reach 2^30 tasks.
    #[inline]
    pub fn task<'a, A, F, R>(
        &mut self,
        task: impl Into<Task<'a>>,
        mut args: A,
        mut kernel: F,
    ) -> Result<TaskId, Error>
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> R + Send + 'env,
        R: KernelOutput,
    {
        let task = task.into();
        if task.core_type != CoreType::Cpu || commutes(&mut args) {
            return self.add_draft(task, Draft::single(task.core_type, args, kernel));
        }
        let claimed = self.claims.gather(&args, &self.graph.buffers);
        claimed.map_err(|error| task.refused(error))?;
        if A::REDUCES {
            // SAFETY: the claims are those of the arguments.
            unsafe { self.admit_to_groups(&task, |mut visit| args.leaves(&mut visit)) }?;
        } else if !self.claims.list().is_empty() && self.groups.has_any() {
            self.follow_merges().map_err(|error| task.refused(error))?;
        }
        let id = self.admit(&task).map_err(|error| task.refused(error))?;
        let name = self.graph.kernels.id(task.kernel);
        self.graph
            .nodes
            .push(name, task.priority != 0, move |buffers| {
                // SAFETY: `connect` orders the task against every claim that conflicts with its own,
                // and a run keeps the buffers alive.
                unsafe { data::call::<A, R>(args.locate(buffers), &mut kernel) }.into_result()
            });
        self.connect(&task, id.task());
        Ok(id)
    }

    /// Makes `to` wait for `from`, whichever was added first.
    ///
    /// # Errors
    /// If either is not this graph's.
    #[inline]
    pub fn edge(&mut self, from: TaskId, to: TaskId) -> Result<(), Error> {
        let owner = self.graph.buffers.owner;
        let (from, mut to) = (owner.check(from)?.slot, owner.check(to)?.slot);
        if !self.beginnings.0.is_empty() {
            to = self.beginnings.get(to).copied().unwrap_or(to);
        }
        self.has_backward_edge |= to <= from;
        self.add_edge(from, to, false);
        Ok(())
    }

    /// Freezes the graph.
    ///
    /// # Errors
    /// If its edges form a cycle, whose tasks the message names, or if it has far over 2^30 edges.
    pub fn build(self) -> Result<Graph<'env>, Error> {
        if self.is_nested {
            let message = "a subgraph's builder cannot make a graph of its own";
            return Err(Error::new(ErrorKind::InvalidHandle, message));
        }
        let mut graph = self.freeze()?;
        graph.declared.find_needs();
        Ok(graph)
    }

    pub(super) fn freeze(mut self) -> Result<Graph<'env>, Error> {
        self.close_groups()?;
        let mut graph = self.graph;
        let frozen = &mut graph.nodes;
        frozen.find_guests(&graph.guests);
        // With one edge in each node, this keeps a task's count of predecessors below 2^31.
        if frozen.cells.len() + MOST_TASKS >= MOST_CELLS {
            return Err(Error::new(
                ErrorKind::Limit,
                "a graph has too many edges: over 2^30",
            ));
        }
        frozen.nodes.shrink_to_fit();
        frozen.cells.shrink_to_fit();
        for (index, node) in (0..).zip(&frozen.nodes) {
            graph.sinks += usize::from(node.is_sink());
            match (node.predecessors, node.is_ranked()) {
                (0, false) => graph.roots.push(index),
                (0, true) => graph.ranked_roots.push(index),
                _ => {}
            }
        }
        graph.roots.shrink_to_fit();
        graph.declared.claims.shrink_to_fit();

        if self.has_backward_edge {
            cycle::check(frozen, graph.kernels.names())?;
        }
        Ok(graph)
    }

    #[track_caller]
    pub(super) fn add_buffer<T, D: Dimension>(&mut self, memory: Memory) -> Tensor<T, D> {
        let tensor = self.graph.buffers.add(memory);
        let origin = (tensor.key.index, Location::caller());
        self.graph.declared.origins.push(origin);
        tensor
    }

    /// The id of the next task, if it can be added.
    #[inline]
    pub(super) fn admit(&self, task: &Task<'_>) -> Result<TaskId, Error> {
        let (owner, index) = (self.graph.buffers.owner, self.graph.len());
        task.after
            .iter()
            .try_for_each(|&id| owner.check(id).map(drop))?;
        self.check_room(1)?;
        let (token, slot) = (index as u64, index as u32);
        let task = TaskRef { token, slot };
        Ok(TaskId::new(task, owner))
    }

    #[inline]
    pub(super) fn check_room(&self, tasks: usize) -> Result<(), Error> {
        match self.graph.len() + tasks <= MOST_TASKS {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::Limit,
                "a graph has fewer than 2^30 tasks",
            )),
        }
    }

    #[inline]
    pub(super) fn connect(&mut self, task: &Task<'_>, new: TaskRef) {
        if !self.claims.list().is_empty() {
            self.infer_edges(new);
        }
        for earlier in task.after {
            self.add_edge(earlier.task().slot, new.slot, false);
        }
        if task.priority != 0 {
            self.graph
                .nodes
                .priorities
                .0
                .push((new.slot, task.priority));
        }
        if let Some(label) = task.label {
            self.graph.nodes.labels.0.push((new.slot, label.into()));
        }
    }

    fn infer_edges(&mut self, new: TaskRef) {
        let claims = self.claims.list();
        self.inference
            .record(new, claims, &|_| Fate::Pending, &mut self.earlier);
        self.graph.declared.add(new.slot, claims);
        deduplicate(&mut self.earlier);
        while let Some(earlier) = self.earlier.pop() {
            self.add_edge(earlier.slot, new.slot, true);
        }
    }

    #[inline]
    fn add_edge(&mut self, from: u32, to: u32, inferred: bool) {
        self.graph.nodes.add_edge(from, Edge::new(to, inferred));
    }
}

impl fmt::Debug for GraphBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("GraphBuilder");
        fields
            .field("tasks", &self.graph.len())
            .finish_non_exhaustive()
    }
}
