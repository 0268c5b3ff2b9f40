//! The regions on which tasks commute. No edges join those tasks, but they take turns.

use rustc_hash::FxHashMap;

use super::box_tree::{BoxTree, Item};
use super::{Access, Survey};
use crate::AccessMode;
use crate::index::Groups;
use laneway_format::log::MAX_RANK;

/// `n` regions can overlap in `n * n` ways. Beyond this many, a region only excludes itself.
const MOST_OVERLAPS: usize = 1 << 24;

/// A *hold* is the number of a distinct region.
pub(crate) struct Holds {
    /// For each hold, an access that names it.
    pub accesses: Vec<Access>,
    of_task: Groups<u32>,
    overlaps: Groups<u32>,
}

impl Holds {
    /// `None` if no task commutes. There are so many `tasks`, logged or not.
    pub fn new(log: &[Box<[u8]>], survey: &Survey<'_>, tasks: usize) -> Option<Self> {
        if !survey.commutes {
            return None;
        }
        let mut trees = FxHashMap::<u32, BoxTree<MAX_RANK>>::default();
        let mut numbers = FxHashMap::default();
        let (mut accesses, mut boxes, mut uses) = (Vec::new(), Vec::new(), Vec::new());
        for (task, logged) in (0..).zip(&survey.tasks) {
            let declared = logged.decode(log).1;
            for access in declared.filter(|access| access.mode == AccessMode::Commute) {
                let tensor = survey.tensor(access.tensor);
                let Some(cells) = tensor.and_then(|it| it.layout.cells(&access.region)) else {
                    continue;
                };
                let hold = numbers.entry((access.tensor, cells)).or_insert_with(|| {
                    let hold = accesses.len() as u32;
                    let tree = trees.entry(access.tensor).or_default();
                    tree.insert(Item { cells, task: hold });
                    accesses.push(access);
                    boxes.push(cells);
                    hold
                });
                uses.push((task, *hold));
            }
        }
        let mut pairs = Vec::new();
        for (hold, (access, cells)) in (0..).zip(accesses.iter().zip(&boxes)) {
            match pairs.len() < MOST_OVERLAPS {
                true => trees[&access.tensor].find(cells, &mut |other| pairs.push((hold, other))),
                false => pairs.push((hold, hold)),
            }
        }
        let mut of_task = Groups::collect(uses.iter().copied(), tasks);
        of_task.dedup(|&hold| hold, PartialEq::eq);
        Some(Self {
            of_task,
            overlaps: Groups::collect(pairs.iter().copied(), accesses.len()),
            accesses,
        })
    }

    /// The holds that a task needs.
    pub fn of(&self, task: u32) -> &[u32] {
        self.of_task.get(task as usize)
    }

    /// The holds that cannot be had together with `hold`, itself included.
    pub fn overlapping(&self, hold: u32) -> &[u32] {
        self.overlaps.get(hold as usize)
    }
}
