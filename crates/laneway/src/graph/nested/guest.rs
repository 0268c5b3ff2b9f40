//! One graph inside a run, and the pass of it that is under way.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use laneway_trace::AccessMode;

use super::links::Link;
use super::solo::Timing;
use crate::Graph;
use crate::data::{Buffers, Claim};
use crate::graph::nodes::{Nodes, Running};
use crate::profile::{DependencyRecorder, Recording};
use crate::sched::ReadyCount;
use crate::sync::{Mutex, lock};

/// What a condition's task last decided. Edges order its store before the loads.
pub(super) type Verdict = Arc<AtomicBool>;

/// How often a guest runs for one use.
pub(super) enum Passes {
    Once,
    If(Verdict),
    Until(Verdict),
}

pub struct Guest {
    pub(super) id: u64,
    pub(super) nodes: Nodes,
    pub(super) buffers: Buffers,
    pub(super) links: Vec<Link>,
    pub(super) roots: Vec<u32>,
    /// The index by which the run knows its first task.
    pub(super) first: u32,
    /// What its buffers' ids in the dependency log count from.
    pub(super) first_serial: u32,
    /// What its tasks commute on, in their order. No edge shows that they take turns.
    holds: Vec<(u32, Claim)>,
    /// The names of those buffers, if they are its own.
    held_names: BTreeMap<u32, String>,
    passes: Passes,
    /// For a loop that can run solo.
    pub(super) timing: Option<Timing>,
    /// Not really `'static`: the front end keeps what they borrow alive.
    _owned: Vec<Box<dyn Send>>,
    // Set by whoever begins a pass, before it releases the roots.
    pub(super) gate: AtomicU32,
    pub(super) first_token: AtomicU64,
    /// From 1 in each use.
    pub(super) pass: AtomicU64,
    pub(super) sinks: u32,
    pub(super) sinks_left: ReadyCount,
    log: Mutex<DependencyRecorder>,
}

// SAFETY: what is not `Sync`, the links and the owned arrays, is reached only through `&mut`.
unsafe impl Sync for Guest {}

impl Guest {
    /// # Safety
    /// The guest is dropped within `'env`.
    pub(super) unsafe fn new<'env>(
        id: u64,
        graph: Graph<'env>,
        links: Vec<Link>,
        passes: Passes,
    ) -> Self {
        let mut roots = [graph.roots, graph.ranked_roots].concat();
        // The root that is released last runs first.
        roots.reverse();
        let claims = graph.declared.claims.iter().copied();
        let holds = Vec::from_iter(claims.filter(|(_, claim)| claim.mode == AccessMode::Commute));
        Self {
            id,
            timing: matches!(passes, Passes::Until(_))
                .then(|| Timing::of(&graph.nodes))
                .flatten(),
            nodes: graph.nodes,
            buffers: graph.buffers,
            links,
            roots,
            first: 0,
            first_serial: 0,
            held_names: graph
                .declared
                .names_of(holds.iter().map(|(_, claim)| claim.buffer)),
            holds,
            passes,
            // SAFETY: only the lifetime changes, and the caller keeps to it.
            _owned: unsafe {
                std::mem::transmute::<Vec<Box<dyn Send + 'env>>, Vec<Box<dyn Send>>>(graph.owned)
            },
            // No task has this index.
            gate: AtomicU32::new(u32::MAX),
            first_token: AtomicU64::new(0),
            pass: AtomicU64::new(0),
            sinks: graph.sinks as u32,
            sinks_left: ReadyCount::new(graph.sinks as u32),
            log: Mutex::default(),
        }
    }

    #[inline(always)]
    pub(super) fn running(&self) -> Running<'_> {
        // SAFETY: passes never overlap, and run under the claims of their gate (rules 1 and 2).
        unsafe { Running::new(&self.nodes, &self.buffers) }
    }

    pub(super) fn runs_at_all(&self) -> bool {
        !self.roots.is_empty() && !matches!(&self.passes, Passes::If(holds) if !holds.load(Relaxed))
    }

    pub(super) fn repeats(&self) -> bool {
        matches!(self.passes, Passes::Until(_))
    }

    #[inline]
    pub(super) fn runs_again(&self) -> bool {
        matches!(&self.passes, Passes::Until(holds) if !holds.load(Relaxed))
    }

    /// Logs the pass that is about to begin, whose roots follow the task `after`.
    #[cold]
    pub(super) fn log_pass(&self, after: u64, recording: &Recording) {
        let (mut recorder, first) = (lock(&self.log), self.first_token.load(Relaxed));
        let token = |task: u32| first + u64::from(task);
        for (task, label) in &self.nodes.labels.0 {
            recorder.label(token(*task), label);
        }
        if recording.captures_dependencies() {
            self.roots
                .iter()
                .for_each(|&root| recorder.log.edge(after, token(root)));
            let serial = |buffer| {
                self.buffers
                    .at(buffer)
                    .serial
                    .wrapping_add(self.first_serial)
            };
            for (&buffer, name) in &self.held_names {
                let shape = &self.buffers.at(buffer).memory.shape;
                recorder.log.tensor(serial(buffer), name, shape);
            }
            let mut holds = self.holds.iter().peekable();
            for task in 0..self.nodes.nodes.len() as u32 {
                self.nodes.log_task(task, token(task), &mut recorder);
                while let Some((_, claim)) = holds.next_if(|(holder, _)| *holder == task) {
                    recorder.log.hold(serial(claim.buffer), claim.bounds());
                }
                for edge in self.nodes.edges_from(task) {
                    recorder.log.edge(token(task), token(edge.to()));
                }
                recorder
                    .take_if_full()
                    .into_iter()
                    .for_each(|piece| recording.log(piece));
            }
        }
        recorder
            .take_if_full()
            .into_iter()
            .for_each(|piece| recording.log(piece));
    }

    /// Logs that the task `next` follows the last pass.
    #[cold]
    pub(super) fn log_end(&self, next: u64, recording: &Recording) {
        let mut recorder = lock(&self.log);
        if recording.captures_dependencies() {
            let tokens = (self.first_token.load(Relaxed)..).zip(&self.nodes.nodes);
            for (sink, _) in tokens.filter(|(_, node)| node.is_sink()) {
                recorder.log.edge(sink, next);
            }
        }
        recorder
            .take()
            .into_iter()
            .for_each(|piece| recording.log(piece));
    }
}
