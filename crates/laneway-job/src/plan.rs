//! Everything about a job but its data.

use laneway_npy::Array;

use crate::entry::{self, Entry};
use crate::kernel::{Code, Kernels};
use crate::loader::Loader;
use crate::syntax::{Fault, Node};
use crate::tensor::Tensors;

/// What a task takes in a graph, by itself and for each tensor, each axis and each edge. These
/// include the spare room in the graph's lists. A test holds them against the memory really taken.
const GRAPH_BYTES_PER_TASK: u64 = 700;
const GRAPH_BYTES_PER_TENSOR: u64 = 400;
const GRAPH_BYTES_PER_AXIS: u64 = 30;
const GRAPH_BYTES_PER_EDGE: u64 = 32;

/// From this many edges between two loops of tasks, an empty task stands between them instead.
pub const MAX_DIRECT_EDGES: u64 = 1 << 16;

pub struct Plan {
    pub tensors: Tensors,
    pub entries: Vec<Entry>,
}

impl Plan {
    /// Checks every task, and gives each tensor's first contents.
    ///
    /// Loops are never unrolled in memory: they are walked here, and again to submit their tasks.
    pub fn load(root: &Node, loader: &mut Loader) -> Result<(Self, Vec<Array>), Fault> {
        let [tensors, kernels, tasks] = root.fields(["tensors", "kernels", "tasks"])?;
        if tensors.or(tasks).is_none() {
            return Err(root.fault("this job has no tensors and no tasks"));
        }
        let tasks = tasks.map_or(&[][..], Node::items);
        // Counting comes before anything slow, so that too long a job is refused at once.
        let extents = entry::count_all(tasks)?;
        let (tensors, arrays) = Tensors::load(tensors, loader)?;
        let kernels = Kernels::load(kernels, loader)?;
        let entries = entry::parse_all(tasks, extents, &tensors, &kernels)?;
        Ok((Self { tensors, entries }, arrays))
    }

    pub fn check(&self) -> Result<(), Fault> {
        (self.entries.iter()).try_for_each(|entry| entry.check(&self.tensors))
    }

    pub fn tasks(&self) -> u64 {
        self.entries.iter().map(Entry::tasks).sum()
    }

    /// About the most memory that the tasks take as a graph.
    pub fn graph_bytes(&self) -> u64 {
        let of_entry = |entry: &Entry| {
            // These tasks keep room for several forms of each argument, and use one.
            let ways = match entry.kernel.code {
                Code::Native(_) => 5,
                _ => 1 + u64::from(entry.extent.blocks > 1),
            };
            let axes = |tensor: usize| self.tensors[tensor].shape.len() as u64;
            let tensors = entry
                .tensors()
                .map(|tensor| ways * GRAPH_BYTES_PER_TENSOR + GRAPH_BYTES_PER_AXIS * axes(tensor));
            let variables = 8 * entry.extent.loops.variables().len() as u64;
            let earlier = entry.after.iter().map(|&other| self.entries[other].tasks());
            let edges = (earlier.sum::<u64>() * entry.tasks()).min(MAX_DIRECT_EDGES);
            entry.tasks() * (GRAPH_BYTES_PER_TASK + variables + tensors.sum::<u64>())
                + edges * GRAPH_BYTES_PER_EDGE
        };
        self.entries.iter().map(of_entry).sum()
    }
}
