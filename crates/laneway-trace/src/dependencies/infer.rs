//! The second reading of the log: its explicit edges, and those that its accesses imply.

use super::history::{AnyHistory, Conflict, History, Use};
use super::{Edge, EdgeKind, Region, Survey};
use crate::AccessMode;
use crate::index::{DenseIndex, Groups};
use laneway_format::log::{Decoder, Entry};

/// `n` readers of a whole tensor and then `n` writers of its tiles make `n * n` edges. Inference
/// stops at this many, plus [`EDGES_PER_ACCESS`] for each access, before memory runs out.
const EDGE_ALLOWANCE: usize = 1 << 25;
const EDGES_PER_ACCESS: usize = 16;

pub(crate) struct Edges {
    /// Grouped by consumer.
    pub into: Groups<Edge>,
    /// For each of the survey's waits, the tasks that it waited for.
    pub awaited: Vec<Vec<u32>>,
    /// Whether inference stopped at its limit.
    pub truncated: bool,
}

/// Derives the edges between the survey's tasks.
pub(crate) fn infer(log: &[Box<[u8]>], survey: &Survey<'_>, tokens: &DenseIndex) -> Edges {
    let accesses: usize = survey
        .tensors
        .iter()
        .map(|tensor| tensor.layout.accesses)
        .sum();
    let mut try_grid = vec![true; survey.tensors.len()];
    loop {
        let mut pass = Pass {
            survey,
            tokens,
            histories: (survey.tensors.iter().zip(&try_grid))
                .map(|(tensor, &try_grid)| AnyHistory::new(&tensor.layout, try_grid))
                .collect(),
            edges: Vec::with_capacity(accesses),
            limit: accesses
                .saturating_mul(EDGES_PER_ACCESS)
                .saturating_add(EDGE_ALLOWANCE),
            awaited: Vec::new(),
        };
        pass.play(log);
        // Whether a grid suits a tensor shows only in use. If one did not, start again without it.
        if pass.histories.iter().any(AnyHistory::gave_up) {
            for (try_grid, history) in try_grid.iter_mut().zip(&pass.histories) {
                *try_grid &= !history.gave_up();
            }
            continue;
        }
        let truncated = pass.edges.len() > pass.limit;
        let mut into = Groups::new(pass.edges, survey.tasks.len(), |edge| edge.to);
        into.dedup(
            |edge| (edge.from, edge.tensor(), edge.kind),
            |a, b| (a.from, a.tensor()) == (b.from, b.tensor()),
        );
        return Edges {
            into,
            awaited: pass.awaited,
            truncated,
        };
    }
}

struct Pass<'a> {
    survey: &'a Survey<'a>,
    tokens: &'a DenseIndex,
    histories: Vec<AnyHistory>,
    edges: Vec<Edge>,
    limit: usize,
    awaited: Vec<Vec<u32>>,
}

impl Pass<'_> {
    fn play(&mut self, log: &[Box<[u8]>]) {
        let mut tasks = 0..;
        for bytes in log {
            let mut decoder = Decoder::new(bytes);
            let mut task = None;
            while let Some(entry) = decoder.next() {
                match entry {
                    Entry::Task { .. } => task = tasks.next(),
                    Entry::Access { tensor, mode } => {
                        if let Some(task) = task {
                            self.access(task, tensor, mode, decoder.region());
                        }
                    }
                    Entry::Waited { tensor, mode, .. } => self.wait(tensor, mode, decoder.region()),
                    Entry::After(token) => self.explicit(self.tokens.get(token), task),
                    Entry::Edge { from, to } => {
                        self.explicit(self.tokens.get(from), self.tokens.get(to));
                    }
                    _ => {}
                }
            }
        }
    }

    /// An end is unknown only if its part of the log was lost, which is reported anyway.
    #[inline]
    fn explicit(&mut self, from: Option<u32>, to: Option<u32>) {
        if let (Some(from), Some(to)) = (from, to)
            && from != to
        {
            self.edges.push(Edge {
                from,
                to,
                kind: EdgeKind::Explicit,
                tensor: 0,
            });
        }
    }

    #[inline]
    fn access(&mut self, to: u32, tensor: u32, mode: AccessMode, region: &Region) {
        let index = self.tensor_index(tensor);
        let Some(cells) = self.survey.tensors[index].layout.cells(region) else {
            return;
        };
        if self.edges.len() > self.limit {
            return;
        }
        let edges = &mut self.edges;
        self.histories[index].access(
            &cells,
            Use {
                task: Some(to),
                mode,
            },
            &mut |from, conflict| {
                let kind = match (conflict, mode) {
                    (Conflict::Reader, _) => EdgeKind::WriteAfterRead,
                    (Conflict::Writer, AccessMode::Write) => EdgeKind::WriteAfterWrite,
                    (Conflict::Writer, _) => EdgeKind::ReadAfterWrite,
                };
                let edge = Edge {
                    from,
                    to,
                    kind,
                    tensor,
                };
                if from != to && edges.last() != Some(&edge) {
                    edges.push(edge);
                }
            },
        );
    }

    fn wait(&mut self, tensor: u32, mode: AccessMode, region: &Region) {
        let index = self.tensor_index(tensor);
        let mut tasks = Vec::new();
        if let Some(cells) = self.survey.tensors[index].layout.cells(region) {
            let by = Use { task: None, mode };
            self.histories[index].access(&cells, by, &mut |task, _| tasks.push(task));
        }
        tasks.sort_unstable();
        tasks.dedup();
        self.awaited.push(tasks);
    }

    #[inline]
    fn tensor_index(&self, id: u32) -> usize {
        self.survey
            .tensor_index
            .get(id.into())
            .expect("the survey saw every tensor") as usize
    }
}
