//! A graph's tasks in dense arrays, and how the scheduler runs them.

use std::cell::UnsafeCell;
use std::collections::HashMap;

use super::edges::{Cell, Edge, Link};
use super::nested::Guests;
use super::routed::Works;
use crate::data::Buffers;
use crate::profile::DependencyRecorder;
use crate::sched::{Ready, ReadyCount, Retired, Tasks};
use crate::task::{Closure, Invoke};
use crate::work::{ROUTED, Work};
use crate::{KernelError, prefetch};

/// In [`Node::kind`]: the task has a priority or a work.
const RANKED: u32 = 1 << 31;

/// A task. The body is reached only by the holder of the task's [`Ready`], or through `&mut`.
#[repr(C)]
pub(super) struct Node {
    pending: ReadyCount,
    pub predecessors: u32,
    successors: Link,
    /// An index into [`Nodes::kinds`].
    kind: u32,
    body: UnsafeCell<Closure<2>>,
}

const _: () = assert!(cfg!(laneway_loom) || size_of::<Node>() == 32);

// SAFETY: bodies are `Send`, and one thread at a time reaches each.
unsafe impl Sync for Node {}

impl Node {
    #[inline]
    pub fn is_ranked(&self) -> bool {
        self.kind & RANKED != 0
    }

    #[inline]
    pub fn is_sink(&self) -> bool {
        self.successors == Link::EMPTY
    }

    #[inline]
    fn kind(&self) -> usize {
        (self.kind & !RANKED) as usize
    }
}

/// What the tasks with one name and one type of closure share.
#[derive(Clone, Copy)]
struct Kind {
    invoke: Invoke<Buffers>,
    kernel: u32,
    /// For a gate, its place in [`Nodes::gates`].
    gate: u32,
}

const NO_GATE: u32 = u32::MAX;

impl Kind {
    /// Functions that share an address do the same.
    #[inline]
    fn key(self) -> (usize, u32) {
        (self.invoke as usize, self.kernel)
    }
}

/// Values that few tasks have, in the order of their tasks.
pub(super) struct Sparse<T>(pub Vec<(u32, T)>);

impl<T> Sparse<T> {
    #[cold]
    pub fn get(&self, task: u32) -> Option<&T> {
        let position = self.0.binary_search_by_key(&task, |(task, _)| *task);
        position.ok().map(|position| &self.0[position].1)
    }
}

impl<T> Default for Sparse<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

#[derive(Default)]
pub(super) struct Nodes {
    pub nodes: Vec<Node>,
    pub cells: Vec<Cell>,
    pub priorities: Sparse<i32>,
    pub labels: Sparse<Box<str>>,
    pub works: Works,
    /// The id of each gate's guest, and its first index among the guests of the run.
    gates: Vec<(u64, Option<u32>)>,
    kinds: Vec<Kind>,
    kind_indices: HashMap<(usize, u32), u32>,
    /// Per kernel, the kind of its last task.
    last_kinds: Vec<u32>,
}

impl Nodes {
    /// Adds a task. Whatever `body` borrows must outlive `self`.
    #[inline]
    pub fn push<F>(&mut self, kernel: u32, ranked: bool, body: F)
    where
        F: FnMut(&Buffers) -> Result<(), KernelError> + Send,
    {
        let mut closure = Closure::empty();
        let invoke = closure.set_repeating(body);
        let kind = Kind {
            invoke,
            kernel,
            gate: NO_GATE,
        };
        let index = match self.last_kinds.get(kernel as usize) {
            Some(&last) if self.kinds[last as usize].key() == kind.key() => last,
            _ => self.look_up(kind),
        };
        prefetch::push(
            &mut self.nodes,
            Node {
                pending: ReadyCount::new(0),
                predecessors: 0,
                successors: Link::EMPTY,
                kind: index | if ranked { RANKED } else { 0 },
                body: UnsafeCell::new(closure),
            },
        );
    }

    /// Adds a task that does nothing, and is the gate of a guest if given its id.
    pub fn push_gate(&mut self, kernel: u32, ranked: bool, guest: Option<u64>) {
        self.push(kernel, ranked, |_| Ok(()));
        if let (Some(guest), Some(node)) = (guest, self.nodes.last_mut()) {
            let gate = self.gates.len() as u32;
            self.gates.push((guest, None));
            self.kinds.push(Kind {
                gate,
                ..self.kinds[node.kind()]
            });
            node.kind = node.kind & RANKED | (self.kinds.len() as u32 - 1);
        }
    }

    /// Those that `guests` lacks are further out, and are found when the graph has moved there.
    pub fn find_guests(&mut self, guests: &Guests) {
        self.gates
            .iter_mut()
            .for_each(|(id, first)| *first = guests.first_of(*id));
    }

    /// Gives the kernels the ids that they have in another table of names.
    pub fn renumber_kernels(&mut self, new_ids: &[u32]) {
        let renumber = |kernel: &mut u32| *kernel = new_ids[*kernel as usize];
        self.kinds
            .iter_mut()
            .map(|kind| &mut kind.kernel)
            .for_each(renumber);
        self.works.kernels_mut().for_each(renumber);
    }

    pub fn log_task(&self, task: u32, token: u64, recorder: &mut DependencyRecorder) {
        match self.works.get(task) {
            Some(work) => recorder.work(token, work, None),
            None => recorder.task(token, self.kernel(task), self.priority(task), None),
        }
    }

    #[inline]
    pub fn add_edge(&mut self, from: u32, edge: Edge) {
        self.nodes[from as usize]
            .successors
            .push(edge, &mut self.cells);
        let to = &mut self.nodes[edge.to() as usize];
        to.predecessors = to.predecessors.saturating_add(1);
        to.pending.arm(to.predecessors, false);
    }

    /// The last one added first.
    pub fn edges_from(&self, task: u32) -> impl Iterator<Item = Edge> {
        self.nodes[task as usize].successors.iter(&self.cells)
    }

    /// Whether the task is no gate, and has neither a priority nor a work.
    pub fn is_plain(&self, task: u32) -> bool {
        let node = &self.nodes[task as usize];
        !node.is_ranked() && self.kinds[node.kind()].gate == NO_GATE
    }

    pub fn kernel(&self, task: u32) -> u32 {
        self.kinds[self.nodes[task as usize].kind()].kernel
    }

    #[cold]
    pub fn priority(&self, task: u32) -> i32 {
        if self.works.get(task).is_some() {
            return ROUTED;
        }
        self.priorities.get(task).map_or(0, |&priority| priority)
    }

    pub fn label(&self, task: u32) -> Option<String> {
        self.labels.get(task).map(|label| label.to_string())
    }

    #[cold]
    fn look_up(&mut self, kind: Kind) -> u32 {
        let index = *self.kind_indices.entry(kind.key()).or_insert_with(|| {
            self.kinds.push(kind);
            self.kinds.len() as u32 - 1
        });
        let kernel = kind.kernel as usize;
        self.last_kinds
            .resize(self.last_kinds.len().max(kernel + 1), 0);
        self.last_kinds[kernel] = index;
        index
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        for node in &mut self.nodes {
            let invoke = self.kinds[node.kind()].invoke;
            // SAFETY: a repeating body is never used up, and graphs drop before their borrows end.
            unsafe { node.body.get_mut().discard(invoke) }
        }
    }
}

/// A graph during a run, which holds it exclusively.
pub(super) struct Running<'a> {
    graph: &'a Nodes,
    // Copies of the graph's slices, one load nearer.
    nodes: &'a [Node],
    cells: &'a [Cell],
    kinds: &'a [Kind],
    buffers: &'a Buffers,
}

impl<'a> Running<'a> {
    /// # Safety
    /// Nobody else runs the graph. The bodies' arguments were checked against buffers that these
    /// stand for, and all that the bodies and the buffers borrow is alive.
    #[inline(always)]
    pub unsafe fn new(graph: &'a Nodes, buffers: &'a Buffers) -> Self {
        Self {
            nodes: &graph.nodes,
            cells: &graph.cells,
            kinds: &graph.kinds,
            graph,
            buffers,
        }
    }

    #[inline(always)]
    fn node(&self, task: &Ready) -> &'a Node {
        debug_assert!((task.index() as usize) < self.nodes.len());
        // SAFETY: only this graph's tasks become ready in its run.
        unsafe { self.nodes.get_unchecked(task.index() as usize) }
    }
}

impl Tasks for Running<'_> {
    #[inline(always)]
    fn token(&self, task: u32) -> u64 {
        task.into()
    }

    #[inline(always)]
    fn kernel(&self, task: u32) -> u32 {
        self.kinds[self.nodes[task as usize].kind()].kernel
    }

    fn label(&self, task: u32) -> Option<String> {
        self.graph.label(task)
    }

    #[inline(always)]
    fn priority(&self, task: u32) -> i32 {
        match self.nodes[task as usize].is_ranked() {
            true => self.graph.priority(task),
            false => 0,
        }
    }

    #[inline(always)]
    unsafe fn work(&self, task: u32) -> *const Work {
        self.graph
            .works
            .get(task)
            .map_or(std::ptr::null(), std::ptr::from_ref)
    }

    #[inline(always)]
    fn gate(&self, task: u32) -> Option<u32> {
        let gate = self.kinds[self.nodes[task as usize].kind()].gate;
        self.graph.gates.get(gate as usize)?.1
    }

    fn successors(&self, task: u32) -> Vec<u32> {
        self.graph.edges_from(task).map(Edge::to).collect()
    }

    /// Also resets the count, so that the next run finds the graph as this one did.
    #[inline(always)]
    fn begin(&self, task: &Ready) -> bool {
        let node = self.node(task);
        node.successors.prefetch(self.cells, self.nodes);
        node.pending.fire(node.predecessors)
    }

    #[inline(always)]
    unsafe fn call(&self, task: &Ready, skip: bool) -> Result<(), KernelError> {
        if skip {
            return Ok(());
        }
        let node = self.node(task);
        // SAFETY: the `Ready` makes the body ours, and `new`'s caller keeps its borrows alive.
        unsafe { (*node.body.get()).call(self.kinds[node.kind()].invoke, self.buffers) }
    }

    #[inline(always)]
    fn retire(&self, task: Ready, spoiled: bool, mut release: impl FnMut(Ready)) -> Retired {
        let node = self.node(&task);
        if node.is_sink() {
            return Retired::Sink;
        }
        for edge in node.successors.iter(self.cells) {
            if self.nodes[edge.to() as usize].pending.release(spoiled) {
                // SAFETY: its count, which has one for each edge to it, has just run out.
                release(unsafe { Ready::new(edge.to()) });
            }
        }
        Retired::Unnoticed
    }
}
