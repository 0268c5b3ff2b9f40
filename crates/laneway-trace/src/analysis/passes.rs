//! Which pass of which subgraph a task belongs to, read from the edges and the runtime's names.
//!
//! A use of a subgraph is a *launch* task `NAME`, whose next token is `NAME (end)`. The first tasks of
//! a pass follow only the launch, or in a repeat, only the `NAME (until)` of the pass before.

use rustc_hash::FxHashMap;

use super::{Analysis, Task};
use crate::Nanos;

/// The ring of every task inside a subgraph.
const RING: u8 = 255;
const NONE: u32 = u32::MAX;

/// One run through a subgraph's tasks.
#[derive(Clone, Copy)]
pub(crate) struct Pass {
    pub launch: u32,
    /// From 1.
    pub number: u32,
    /// Whether the subgraph is one that repeats.
    pub repeats: bool,
    /// The first start of its tasks, and their last end. They are the wrong way round until one
    /// is known to have run.
    pub start: Nanos,
    pub end: Nanos,
}

#[derive(Default)]
pub(crate) struct Passes {
    /// Those of which a task ran, in the order of their starts.
    pub in_order: Vec<Pass>,
    list: Vec<Pass>,
    /// For each task, a place in `list`. Empty if the run had no subgraphs.
    of_task: Vec<u32>,
}

impl Passes {
    fn new(analysis: &Analysis<'_>) -> Self {
        let mut passes = Self::default();
        if !analysis.kernel_names().any(|name| name.ends_with(" (end)")) {
            return passes;
        }
        passes.of_task = vec![NONE; analysis.times.len()];
        // For each launch and each `(until)`, the pass that it began.
        let mut begun = FxHashMap::default();
        let tasks = analysis.order().tasks().map(|index| analysis.task(index));
        for task in tasks.filter(|task| task.is_in_subgraph()) {
            let before = analysis.find_task(task.token() - 1);
            let launch = before.filter(|&launch| is_part_of(task, launch, " (end)"));
            let producer = task.producers().next().map(|edge| analysis.task(edge.from));
            let Some(peer) = launch.or(producer) else {
                continue;
            };
            let is_first = launch.is_none() && task.producers().len() == 1;
            let place = match is_first.then(|| passes.after(analysis, peer)).flatten() {
                Some(pass) => *begun.entry(peer.index()).or_insert_with(|| {
                    passes.list.push(pass);
                    passes.list.len() as u32 - 1
                }),
                None => passes.of_task[peer.index() as usize],
            };
            passes.of_task[task.index() as usize] = place;
            if let Some(pass) = passes.list.get_mut(place as usize) {
                pass.repeats |= is_part_of(task, analysis.task(pass.launch), " (until)");
                if let Some((start, end)) = task.start().zip(task.end()) {
                    (pass.start, pass.end) = (pass.start.min(start), pass.end.max(end));
                }
            }
        }
        let ran = passes.list.iter().filter(|pass| pass.start <= pass.end);
        passes.in_order = ran.copied().collect();
        passes.in_order.sort_by_key(|pass| pass.start);
        passes
    }

    /// The pass that `task` begins, if it is a launch or a repeat's condition.
    fn after(&self, analysis: &Analysis<'_>, task: Task<'_>) -> Option<Pass> {
        let next = analysis.find_task(task.token().wrapping_add(1));
        if next.is_some_and(|end| is_part_of(end, task, " (end)")) {
            return Some(Pass::new(task.index(), 1));
        }
        let own = self.of(task.index())?;
        is_part_of(task, analysis.task(own.launch), " (until)")
            .then(|| Pass::new(own.launch, own.number + 1))
    }

    pub fn of(&self, task: u32) -> Option<Pass> {
        let place = *self.of_task.get(task as usize)?;
        self.list.get(place as usize).copied()
    }
}

fn is_part_of(task: Task<'_>, launch: Task<'_>, suffix: &str) -> bool {
    let name = task.kernel_name().strip_suffix(suffix);
    name.is_some_and(|name| name == launch.kernel_name())
}

impl Pass {
    fn new(launch: u32, number: u32) -> Self {
        Self {
            launch,
            number,
            repeats: false,
            start: Nanos(u64::MAX),
            end: Nanos::ZERO,
        }
    }

    /// `cg, pass 3`, or only the name of a subgraph that does not repeat.
    pub fn title(&self, analysis: &Analysis<'_>) -> String {
        let name = analysis.task(self.launch).kernel_name();
        match self.repeats {
            true => format!("{name}, pass {}", self.number),
            false => name.into(),
        }
    }
}

impl Analysis<'_> {
    pub(crate) fn passes(&self) -> &Passes {
        self.passes.get_or_init(|| Passes::new(self))
    }
}

impl Task<'_> {
    /// Inside a subgraph: the task that stands for this use of it, and the number of the pass, from
    /// 1. Only a repeat has more than one. It needs dependencies.
    pub fn pass(self) -> Option<(Self, u32)> {
        let pass = self.analysis.passes().of(self.index())?;
        Some((self.analysis.task(pass.launch), pass.number))
    }

    /// Whether the workers start it by themselves, so that nobody submits it.
    pub(crate) fn is_in_subgraph(self) -> bool {
        self.ring() == RING && self.submitted().is_none()
    }
}
