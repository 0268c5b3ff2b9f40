//! Edges from regions: which earlier tasks a new one must wait for.

mod grid;
mod readers;
mod region_map;
#[cfg(test)]
mod tests;
mod turn_map;

use std::collections::BTreeMap;

use region_map::RegionMap;
use turn_map::{TurnMap, plain_mode};

use crate::data::{Claim, MAX_RANK};
use crate::task::TaskRef;

/// What became of a task, as far as is known without asking another thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// It may not have ended.
    Pending,
    /// It succeeded, so it can be forgotten.
    Done,
    /// It failed or was cancelled, and so is whatever comes to depend on it.
    Spoiled,
}

/// A map for one buffer. Small ranks are the common ones, and get smaller entries.
#[derive(Default)]
enum AnyMap {
    #[default]
    Unused,
    Vector(RegionMap<1>),
    Matrix(RegionMap<2>),
    Cube(RegionMap<3>),
    Larger(RegionMap<MAX_RANK>),
    /// From the first access that commutes or reduces.
    Turns(Box<TurnMap>),
}

macro_rules! with_map {
    ($any:expr, |$map:ident| $body:expr) => {
        with_map!($any, |$map| $body, |$map| $body)
    };
    ($any:expr, |$map:ident| $body:expr, |$turns:pat_param| $by_turns:expr) => {
        match $any {
            AnyMap::Unused => {}
            AnyMap::Vector($map) => $body,
            AnyMap::Matrix($map) => $body,
            AnyMap::Cube($map) => $body,
            AnyMap::Larger($map) => $body,
            AnyMap::Turns($turns) => $by_turns,
        }
    };
}

/// The region maps of all buffers of a stream or graph.
#[derive(Default)]
pub(crate) struct Inference {
    /// Those from the index `first` on. A subgraph uses few of its host's, which lie below.
    maps: Vec<AnyMap>,
    first: u32,
    inherited: BTreeMap<u32, AnyMap>,
}

impl Inference {
    pub fn starting_at(first: u32) -> Self {
        Self {
            first,
            ..Self::default()
        }
    }

    /// Notes the claims of `task`, and appends the tasks that they conflict with to `earlier`.
    #[inline(never)]
    pub fn record(
        &mut self,
        task: TaskRef,
        claims: &[Claim],
        fate: &impl Fn(TaskRef) -> Fate,
        earlier: &mut Vec<TaskRef>,
    ) {
        for claim in claims {
            if !claim.contended {
                continue;
            }
            // Vectors and matrices are tested for first, and with no other work, as most are.
            match self
                .maps
                .get_mut(claim.buffer.wrapping_sub(self.first) as usize)
            {
                Some(AnyMap::Vector(map)) if claim.is_ordered() => {
                    map.record(task, claim.region(), claim.writes(), fate, earlier)
                }
                Some(AnyMap::Matrix(map)) if claim.is_ordered() => {
                    map.record(task, claim.region(), claim.writes(), fate, earlier)
                }
                _ => self.record_rare(task, claim, fate, earlier),
            }
        }
    }

    #[inline(never)]
    fn record_rare(
        &mut self,
        task: TaskRef,
        claim: &Claim,
        fate: &impl Fn(TaskRef) -> Fate,
        earlier: &mut Vec<TaskRef>,
    ) {
        let map = self.map(claim);
        if !claim.is_ordered() && !matches!(map, AnyMap::Turns(_)) {
            let mut turns = Box::<TurnMap>::default();
            let mut note = |task, region, writes| {
                turns.record(task, region, plain_mode(writes), fate, &mut Vec::new());
            };
            with_map!(&*map, |map| map.retell(&mut note), |_| {});
            *map = AnyMap::Turns(turns);
        }
        with_map!(
            map,
            |map| map.record(task, claim.region(), claim.writes(), fate, earlier),
            |turns| turns.record(task, claim.region(), claim.mode, fate, earlier)
        );
    }

    /// Appends the tasks that `claims` conflict with to `earlier`, and notes nothing.
    pub fn conflicts(&mut self, claims: &[Claim], earlier: &mut Vec<TaskRef>) {
        for claim in claims {
            with_map!(self.map(claim), |map| {
                map.conflicts(claim.region(), claim.writes(), earlier)
            });
        }
    }

    /// Forgets a buffer. When the tasks appended to `last` have ended, all of its users have.
    pub fn close(&mut self, buffer: u32, last: &mut Vec<TaskRef>) {
        if let Some(map) = self.maps.get_mut((buffer - self.first) as usize) {
            with_map!(std::mem::take(map), |map| map.last_users(last));
        }
    }

    #[inline]
    fn map(&mut self, claim: &Claim) -> &mut AnyMap {
        let map = match claim.buffer.checked_sub(self.first).map(|own| own as usize) {
            None => self.inherited.entry(claim.buffer).or_default(),
            Some(index) => {
                if index >= self.maps.len() {
                    self.maps.resize_with(index + 1, AnyMap::default);
                }
                &mut self.maps[index]
            }
        };
        if matches!(map, AnyMap::Unused) {
            map.open(claim.rank);
        }
        map
    }
}

impl AnyMap {
    #[cold]
    fn open(&mut self, rank: u8) {
        *self = match rank {
            0 | 1 => AnyMap::Vector(RegionMap::new()),
            2 => AnyMap::Matrix(RegionMap::new()),
            3 => AnyMap::Cube(RegionMap::new()),
            _ => AnyMap::Larger(RegionMap::new()),
        };
    }
}

/// Leaves each task in the list once.
#[inline]
pub(crate) fn deduplicate(tasks: &mut Vec<TaskRef>) {
    // Most lists are short and have no repeats, which is quicker to see than to sort them.
    let repeats = |index: usize| {
        tasks[..index]
            .iter()
            .any(|task| task.token == { tasks[index].token })
    };
    if tasks.len() > 4 || (1..tasks.len()).any(repeats) {
        tasks.sort_unstable_by_key(|task| task.token);
        tasks.dedup();
    }
}
