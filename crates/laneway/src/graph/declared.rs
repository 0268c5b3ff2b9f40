//! What a graph's tasks declared, kept for dependency capture and for checking new bindings.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::Location;
use std::sync::Arc;

use super::nodes::Nodes;
use crate::data::{Buffers, Claim};
use crate::profile::{DependencyRecorder, LogPiece, name_of};

/// What the tasks need of a buffer, and so of any data that is bound in its place.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    pub writable: bool,
    pub same_strides: bool,
}

#[derive(Default)]
pub(super) struct Declared {
    /// Each with its task, in the order of the tasks.
    pub claims: Vec<(u32, Claim)>,
    pub origins: Vec<(u32, &'static Location<'static>)>,
    pub names: Vec<(u32, Box<str>)>,
    needs: Vec<Needs>,
    /// The log is the same for every run: without and with dependencies.
    logs: [Option<Vec<Arc<LogPiece>>>; 2],
}

impl Declared {
    pub fn add(&mut self, task: u32, claims: &[Claim]) {
        self.claims
            .extend(claims.iter().map(|&claim| (task, claim)));
    }

    /// For a finished graph. Nothing is bound to a subgraph but through its host.
    pub fn find_needs(&mut self) {
        for (_, claim) in &self.claims {
            let index = claim.buffer as usize;
            self.needs
                .resize(self.needs.len().max(index + 1), Needs::default());
            self.needs[index].writable |= claim.writes();
            self.needs[index].same_strides |= claim.rearranged;
        }
    }

    pub fn needs(&self, buffer: u32) -> Needs {
        self.needs.get(buffer as usize).copied().unwrap_or_default()
    }

    /// What those of the `buffers` are called that were made here.
    pub fn names_of(&self, buffers: impl Iterator<Item = u32>) -> BTreeMap<u32, String> {
        let wanted = BTreeSet::from_iter(buffers);
        let origins = self.origins.iter().filter(|(it, _)| wanted.contains(it));
        let mut names = BTreeMap::from_iter(origins.map(|&(it, origin)| (it, name_of(origin))));
        for (buffer, name) in &self.names {
            names.entry(*buffer).and_modify(|it| *it = name.to_string());
        }
        names
    }

    pub fn log(
        &mut self,
        graph: &Nodes,
        buffers: &Buffers,
        dependencies: bool,
    ) -> &[Arc<LogPiece>] {
        let cached = self.logs[usize::from(dependencies)].take();
        let log = cached.unwrap_or_else(|| self.encode(graph, buffers, dependencies));
        self.logs[usize::from(dependencies)].insert(log)
    }

    fn encode(&self, graph: &Nodes, buffers: &Buffers, dependencies: bool) -> Vec<Arc<LogPiece>> {
        let (mut recorder, mut pieces) = (DependencyRecorder::for_graph(), Vec::new());
        for (task, label) in &graph.labels.0 {
            recorder.label((*task).into(), label);
        }
        if dependencies {
            let mut origins = self.origins.iter().peekable();
            for buffer in 0..buffers.len() {
                let origin = origins.next_if(|(made, _)| *made == buffer);
                let name = origin.map(|(_, origin)| name_of(origin));
                recorder.tensor(buffer, &name.unwrap_or_default(), buffers);
            }
            for (buffer, name) in &self.names {
                recorder.tensor(*buffer, name, buffers);
            }
            let mut claims = self.claims.iter().peekable();
            for task in 0..graph.nodes.len() as u32 {
                graph.log_task(task, task.into(), &mut recorder);
                while let Some((_, claim)) = claims.next_if(|(owner, _)| *owner == task) {
                    recorder.claim(claim, buffers);
                }
                for edge in graph.edges_from(task).filter(|edge| !edge.is_inferred()) {
                    recorder.log.edge(task.into(), edge.to().into());
                }
                pieces.extend(recorder.take_if_full());
            }
        }
        pieces.extend(recorder.take());
        pieces
    }
}
