//! The arrows of a timeline, each from the span with which a task ends to the span with which a
//! consumer starts. There is one for each pair of tasks that ran, however many edges join them.

use std::cmp::Reverse;

use crate::Analysis;
use crate::analysis::{Span, Task};
use crate::index::Groups;

/// A graph with more edges than both of these gets one arrow for each task, from its last producer.
const MOST_EDGES: u64 = 1_000_000;
const MOST_EDGES_PER_TASK: u64 = 64;

pub(super) struct Flows<'a> {
    analysis: &'a Analysis<'a>,
    /// For each task, the tasks from which arrows come, and those to which they go.
    producers: Groups<u32>,
    consumers: Groups<u32>,
}

impl<'a> Flows<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        let tasks = analysis.tasks().len();
        let is_dense = analysis.edge_count() > MOST_EDGES.max(MOST_EDGES_PER_TASK * tasks as u64);
        let mut pairs = Vec::new();
        for task in analysis.tasks().filter(|task| task.start().is_some()) {
            match is_dense {
                true => pairs.extend(
                    analysis
                        .last_producer(task)
                        .map(|edge| (edge.from, edge.to)),
                ),
                false => pairs.extend(task.producers().map(|edge| (edge.from, edge.to))),
            }
        }
        pairs.dedup();
        pairs.retain(|&(from, _)| analysis.task(from).start().is_some());
        Self {
            analysis,
            producers: Groups::collect(pairs.iter().map(|&(from, to)| (to, from)), tasks),
            consumers: Groups::collect(pairs.iter().copied(), tasks),
        }
    }

    /// The ids of the flows that end at `span`.
    pub fn ending_at(&self, span: &Span) -> impl Iterator<Item = u64> {
        let is_first = is_extreme(self.analysis.task(span.task), span, |span| {
            Reverse(span.start)
        });
        let producers = is_first.then(|| self.producers.get(span.task as usize));
        producers
            .into_iter()
            .flatten()
            .map(|&from| self.id(from, span.task))
    }

    /// The ids of the flows that start at `span`.
    pub fn starting_at(&self, span: &Span) -> impl Iterator<Item = u64> {
        let is_last = is_extreme(self.analysis.task(span.task), span, |span| span.end);
        let consumers = is_last.then(|| self.consumers.get(span.task as usize));
        consumers
            .into_iter()
            .flatten()
            .map(|&to| self.id(span.task, to))
    }

    fn id(&self, from: u32, to: u32) -> u64 {
        u64::from(from) * self.analysis.tasks().len() as u64 + u64::from(to)
    }
}

/// Whether `span` is the one span of its task that is largest by `key`.
fn is_extreme<K: Ord>(task: Task<'_>, span: &Span, key: impl Fn(&Span) -> K) -> bool {
    // Most spans of a widely spread task are ruled out without looking at the others.
    let is_candidate = task.start() == Some(span.start) || task.end() == Some(span.end);
    let extreme = || {
        task.spans()
            .map(|(_, span)| span)
            .max_by_key(|span| key(span))
    };
    is_candidate && extreme().is_some_and(|extreme| std::ptr::eq(extreme, span))
}
