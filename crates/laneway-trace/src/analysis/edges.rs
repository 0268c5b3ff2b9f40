//! The edges between tasks, one by one. The answers work on the graph itself, which is smaller.

use std::sync::OnceLock;

use super::{Analysis, Edge, Task};
use crate::dependencies::edge_limit;

type EdgeList = OnceLock<Box<[Edge]>>;

/// The lists that callers borrow, each made when it is first asked for.
#[derive(Default)]
pub(super) struct EdgeLists {
    all: EdgeList,
    /// For each task, the edges in and the edges out.
    by_task: OnceLock<Vec<[EdgeList; 2]>>,
}

impl Analysis<'_> {
    /// How many edges there are. It does not go through them one by one.
    pub fn edge_count(&self) -> u64 {
        self.graph.edge_count(self.graph.links())
    }

    /// The edges, ordered by consumer and then by producer.
    ///
    /// Where `n` tasks follow `m` others there are `n * m`, so the list stops at 33 million plus 16
    /// for each access. [`edge_count`](Self::edge_count) and [`Task::producers`] have no limit, and
    /// make no list.
    pub fn edges(&self) -> &[Edge] {
        self.edge_lists.all.get_or_init(|| {
            let limit = edge_limit(&self.scan).max(self.graph.links().len());
            let mut edges = Vec::with_capacity(self.edge_count().min(limit as u64) as usize);
            edges.extend(self.tasks().flat_map(Task::producers).take(limit));
            edges.into()
        })
    }
}

impl<'a> Task<'a> {
    /// The edges from its producers, in the order of those.
    pub fn producers(self) -> impl ExactSizeIterator<Item = Edge> + use<'a> {
        self.analysis.graph.producers(self.index())
    }

    /// The edges to its consumers, in the order of those.
    pub fn consumers(self) -> impl ExactSizeIterator<Item = Edge> + use<'a> {
        self.analysis.graph.consumers(self.index())
    }

    /// The edges of [`producers`](Self::producers), in a list that the analysis keeps.
    pub fn edges_in(self) -> &'a [Edge] {
        self.edge_lists()[0].get_or_init(|| self.producers().collect())
    }

    /// The edges of [`consumers`](Self::consumers), from a list that the analysis keeps.
    pub fn edges_out(self) -> impl ExactSizeIterator<Item = &'a Edge> {
        let edges = self.edge_lists()[1].get_or_init(|| self.consumers().collect());
        edges.iter()
    }

    fn edge_lists(self) -> &'a [EdgeList; 2] {
        let empty = || vec![Default::default(); self.analysis.times.len()];
        &self.analysis.edge_lists.by_task.get_or_init(empty)[self.index() as usize]
    }
}
