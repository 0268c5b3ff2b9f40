//! Who kept a commuting task out of its region, and for how long.

use super::cores::covered;
use crate::Nanos;
use crate::analysis::{Analysis, Task};
use crate::dependencies::Holds;
use crate::index::Groups;
use crate::text::Printable;

/// A wait with more turns in it than this is measured on its most contested region alone.
const MOST_TURNS: usize = 256;

pub(crate) struct Turns {
    pub holds: Holds,
    /// For each hold, in the order of time.
    turns: Groups<Turn>,
}

#[derive(Clone, Copy)]
struct Turn {
    start: Nanos,
    end: Nanos,
    task: u32,
    /// The length of all the hold's turns before this one.
    earlier: Nanos,
}

/// The last task that kept another out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Holder {
    pub task: u32,
    pub hold: u32,
    pub until: Nanos,
}

impl Turns {
    fn new(analysis: &Analysis<'_>, holds: Holds) -> Self {
        let mut taken = Vec::new();
        for task in analysis.tasks() {
            for &hold in holds.of(task.index()) {
                let first = task.spans().next();
                taken.extend(first.map(|(_, span)| (hold, span.start, span.end, span.task)));
            }
        }
        taken.sort_unstable();
        let turns = taken.chunk_by(|a, b| a.0 == b.0).flat_map(|same| {
            let turns = same.iter();
            turns.scan(Nanos::ZERO, |total, &(hold, start, end, task)| {
                let earlier = std::mem::replace(total, *total + (end - start));
                let turn = Turn {
                    start,
                    end,
                    task,
                    earlier,
                };
                Some((hold, turn))
            })
        });
        Self {
            turns: Groups::collect(turns, holds.accesses.len()),
            holds,
        }
    }

    /// For each hold in the way of `task`, the turns that ended between `ready` and its start.
    fn in_the_way(&self, task: Task<'_>, ready: Nanos) -> impl Iterator<Item = (u32, &[Turn])> {
        let (index, start) = (task.index(), task.start().unwrap_or_default());
        let own = self.holds.of(index).iter();
        own.flat_map(|&hold| self.holds.overlapping(hold))
            .filter_map(move |&hold| {
                let turns = self.turns.get(hold as usize);
                let turns = &turns[turns.partition_point(|turn| turn.end <= ready)..];
                let before = |turn: &Turn| turn.start < start && turn.end <= start;
                let turns = &turns[..turns.partition_point(before)];
                (!turns.is_empty()).then_some((hold, turns))
            })
    }

    pub fn last_holder(&self, task: Task<'_>, ready: Nanos) -> Option<Holder> {
        let holders = self.in_the_way(task, ready).map(|(hold, turns)| {
            let Turn { task, end, .. } = turns[turns.len() - 1];
            Holder {
                task,
                hold,
                until: end,
            }
        });
        holders.max_by_key(|holder| holder.until)
    }

    /// For how much of the time from `ready` to its start others held what `task` needed.
    pub fn kept_out(&self, task: Task<'_>, ready: Nanos) -> Nanos {
        let all = || self.in_the_way(task, ready).map(|(_, turns)| turns);
        if all().map(<[_]>::len).sum::<usize>() > MOST_TURNS {
            let held = |turns: &[Turn]| length(turns) - (ready - turns[0].start);
            return all().map(held).max().unwrap_or_default();
        }
        let turns = all().flatten();
        let mut turns: Vec<_> = turns.map(|it| (it.start.max(ready), it.end)).collect();
        turns.sort_unstable();
        covered(turns.into_iter())
    }

    /// The hold that was held for longest.
    pub fn most_contested(&self) -> Option<u32> {
        let holds = 0..self.holds.accesses.len() as u32;
        holds.max_by_key(|&hold| length(self.turns.get(hold as usize)))
    }
}

/// Of consecutive turns on one hold.
fn length(turns: &[Turn]) -> Nanos {
    let ends = turns.first().zip(turns.last());
    ends.map_or(Nanos::ZERO, |(first, last)| {
        last.earlier + (last.end - last.start) - first.earlier
    })
}

impl Analysis<'_> {
    /// `None` if no task commutes.
    #[inline]
    pub(crate) fn turns(&self) -> Option<&Turns> {
        let turns = self.derived.turns.get_or_init(|| {
            let holds = Holds::new(
                self.trace.data().dependency_log(),
                &self.survey,
                self.times.len(),
            );
            holds.map(|holds| Turns::new(self, holds))
        });
        turns.as_ref()
    }

    /// For each task, when it was [ready](Self::ready_times) and no other kept it out any more.
    #[inline]
    pub(crate) fn runnable_times(&self) -> &[Nanos] {
        let Some(turns) = self.turns() else {
            return self.ready_times();
        };
        self.derived.runnable_times.get_or_init(|| {
            let times = self.tasks().zip(self.ready_times()).map(|(task, &ready)| {
                let holder = turns.last_holder(task, ready);
                holder.map_or(ready, |holder| holder.until)
            });
            times.collect()
        })
    }

    /// A hold's tensor and region, as in `force[0:64]`.
    pub(super) fn hold_name(&self, turns: &Turns, hold: u32) -> String {
        let access = &turns.holds.accesses[hold as usize];
        let tensor = self.tensor_name(access.tensor);
        format!("{}{}", Printable(&tensor), access.region)
    }
}
