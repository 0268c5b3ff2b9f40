//! A front end's groups that still take members, and those whose merge is due.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};

use laneway_trace::AccessMode;

use super::Reducing;
use super::argument::CopiesAt;
use crate::CoreType;
use crate::data::{Buffers, Claim, Layout, Leaf};
use crate::infer::{Fate, Inference, deduplicate};
use crate::task::TaskRef;
use crate::work::{Body, Draft};

/// Past this many the oldest is merged, which keeps a stream's memory flat.
const MOST_OPEN: usize = 4096;
/// Stands for no group.
const NOBODY: u64 = u64::MAX;

pub struct Group {
    pub(super) layout: Layout,
    /// That of the merge's kernel.
    pub(super) name: String,
    pub(super) reducer: Box<dyn Any + Send>,
    pub(super) copies: CopiesAt,
    /// Not really `'static`: the front end keeps the type of the elements alive.
    pub(super) merge: Box<dyn Body>,
}

#[derive(Default)]
pub(crate) struct Groups {
    /// By their numbers, which count up.
    open: BTreeMap<u64, Group>,
    founded: u64,
    due: VecDeque<Group>,
    /// Each open group as a reader of its region, so that it can be found from any that overlaps.
    places: Inference,
    /// Whether `open` and `due` may have anything.
    has_any: bool,
}

impl Groups {
    #[inline(always)]
    pub fn has_any(&self) -> bool {
        self.has_any
    }

    /// Makes due the merges that a task with these `claims` must follow, and has its reduced
    /// arguments, which `leaves` shows, join groups. `kernel` is its name.
    ///
    /// # Safety
    /// The claims are those of the arguments, on `buffers`, and the front end's `'env` outlives
    /// them. It submits what is [due](Self::next_due) before the task.
    #[cold]
    pub unsafe fn admit(
        &mut self,
        kernel: &str,
        claims: &[Claim],
        buffers: &Buffers,
        leaves: impl FnOnce(&mut dyn FnMut(Leaf<'_>)),
    ) {
        self.has_any = true;
        while self.open.len() >= MOST_OPEN {
            self.due
                .extend(self.open.pop_first().map(|(_, group)| group));
        }
        self.close_overlapping(claims);
        let mut reduced = claims
            .iter()
            .filter(|claim| claim.mode == AccessMode::Reduce);
        leaves(&mut |leaf| {
            if let Leaf::Copy(argument) = leaf
                && let Some(layout) = argument.layout(buffers)
            {
                let claim = reduced.next().expect("each argument has its claim");
                // SAFETY: the caller's promise.
                unsafe { self.enrol(argument, layout, claim, kernel) };
            }
        });
    }

    /// Makes due the merges that those of `claims` which do not reduce must follow.
    pub fn close_overlapping(&mut self, claims: &[Claim]) {
        for claim in claims
            .iter()
            .filter(|claim| claim.mode != AccessMode::Reduce)
        {
            let overlapping = self.overlapping(claim);
            overlapping.into_iter().for_each(|group| self.close(group));
        }
    }

    /// Makes due the merges into a buffer that is about to close.
    pub fn close_buffer(&mut self, buffer: u32) {
        let mut groups = Vec::new();
        self.places.close(buffer, &mut groups);
        groups.sort_unstable();
        groups.iter().for_each(|group| self.close(group.token));
    }

    pub fn close_all(&mut self) {
        self.due
            .extend(std::mem::take(&mut self.open).into_values());
    }

    /// The kernel's name and the draft of a merge, which must now be submitted.
    pub fn next_due<'env>(&mut self) -> Option<(String, Draft<'env>)> {
        let Some(Group { name, merge, .. }) = self.due.pop_front() else {
            self.has_any = !self.open.is_empty();
            return None;
        };
        Some((name, Draft::of(CoreType::Cpu, 1, merge)))
    }

    /// How many merges are due.
    pub fn due(&self) -> usize {
        self.due.len()
    }

    /// A task's claims do not clash, so no argument closes a group that another has joined.
    ///
    /// # Safety
    /// As for [`admit`](Self::admit).
    unsafe fn enrol(
        &mut self,
        argument: &mut dyn Reducing,
        layout: Layout,
        claim: &Claim,
        kernel: &str,
    ) {
        let (mut own, mut is_alone) = (None, true);
        for number in self.overlapping(claim) {
            let group = &self.open[&number];
            if !argument.agrees_with(&*group.reducer) {
                self.close(number);
            } else if group.layout == layout {
                own = Some(number);
            } else {
                is_alone = false;
            }
        }
        let number = own.unwrap_or_else(|| {
            // SAFETY: the front end drops its groups and tasks within `'env`.
            let group = unsafe { argument.found_group(layout, format!("{kernel} (merge)")) };
            self.found(group, claim, is_alone)
        });
        // SAFETY: it was chosen or made so.
        unsafe { argument.join(&self.open[&number]) };
    }

    fn found(&mut self, group: Group, claim: &Claim, is_alone: bool) -> u64 {
        let number = self.founded;
        self.founded += 1;
        self.open.insert(number, group);
        let fate = |group: TaskRef| match self.open.contains_key(&{ group.token }) {
            true => Fate::Pending,
            false => Fate::Done,
        };
        let mut note = |token, mode| {
            let group = TaskRef { token, slot: 0 };
            self.places
                .record(group, &[claim.with_mode(mode)], &fate, &mut Vec::new());
        };
        if is_alone {
            // Wipes out the closed groups that searches would otherwise wade through.
            note(NOBODY, AccessMode::Write);
        }
        note(number, AccessMode::Read);
        number
    }

    /// The open groups that share an element with `claim`, oldest first.
    fn overlapping(&mut self, claim: &Claim) -> Vec<u64> {
        let mut groups = Vec::new();
        if claim.contended {
            let search = claim.with_mode(AccessMode::Write);
            self.places.conflicts(&[search], &mut groups);
        }
        deduplicate(&mut groups);
        groups.sort_unstable();
        let numbers = groups.into_iter().map(|group| group.token);
        numbers.filter(|n| self.open.contains_key(n)).collect()
    }

    fn close(&mut self, number: u64) {
        self.due.extend(self.open.remove(&number));
    }
}
