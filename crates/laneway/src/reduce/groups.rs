//! A front end's groups that still take members, and those whose merge is due.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use laneway_trace::AccessMode;

use super::Reducing;
use super::argument::CopiesAt;
use crate::data::{Buffers, Claim, Layout, Leaf};
use crate::infer::{Fate, Inference};
use crate::task::TaskRef;
use crate::work::Body;

/// Past this many the oldest is merged, which keeps a stream's memory flat.
const MOST_OPEN: usize = 4096;
/// Stands for no group.
const NOBODY: u64 = u64::MAX;

pub struct Group {
    pub(super) layout: Layout,
    /// That of the merge's kernel.
    pub(super) name: String,
    /// Shared with the merge, so that its destructor runs only once that has ended.
    pub(super) reducer: Arc<dyn Any + Send + Sync>,
    /// The last admission that made a task a member.
    pub(super) joined_in: u64,
    pub(super) copies: CopiesAt,
    /// Not really `'static`: the front end keeps the type of the elements alive.
    pub(super) merge: Box<dyn Body>,
}

/// Where the open groups of one buffer lie.
#[derive(Default)]
struct Places {
    count: usize,
    /// Until there is a second, the one. That is the usual case, and not worth a map.
    first: Option<(u64, Claim)>,
    /// Each as a reader of its region in buffer 0, so that it can be found from any that overlaps.
    regions: Inference,
}

#[derive(Default)]
pub(crate) struct Groups {
    /// By their numbers, which count up, each with its buffer.
    open: BTreeMap<u64, (u32, Group)>,
    founded: u64,
    admissions: u64,
    due: VecDeque<Group>,
    /// For each buffer that has an open group.
    places: BTreeMap<u32, Places>,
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
        self.admissions += 1;
        self.close_oldest(MOST_OPEN - 1);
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
            overlapping.iter().for_each(|&group| self.close(group));
            if !overlapping.is_empty() {
                self.wipe(claim);
            }
        }
    }

    /// Makes due the merges into a buffer that is about to close.
    pub fn close_buffer(&mut self, buffer: u32) {
        let mut groups = Vec::new();
        if let Some(places) = self.places.get_mut(&buffer) {
            if let Some((first, _)) = places.first {
                return self.close(first);
            }
            places.regions.close(0, &mut groups);
        }
        groups.sort_unstable();
        groups.iter().for_each(|group| self.close(group.token));
    }

    pub fn close_all(&mut self) {
        self.close_oldest(0);
    }

    /// The kernel's name and the body of a merge, which must now be submitted.
    pub fn next_due(&mut self) -> Option<(String, Box<dyn Body>)> {
        let Some(Group { name, merge, .. }) = self.due.pop_front() else {
            self.has_any = !self.open.is_empty();
            return None;
        };
        Some((name, merge))
    }

    /// How many merges are due.
    pub fn due(&self) -> usize {
        self.due.len()
    }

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
            let Some((_, group)) = self.open.get(&number) else {
                continue;
            };
            if group.joined_in == self.admissions {
                // It has another argument's elements, which are not these, and it must stay open.
                is_alone = false;
            } else if !argument.agrees_with(&*group.reducer) {
                self.close(number);
            } else if group.layout == layout {
                own = Some(number);
            } else {
                is_alone = false;
            }
        }
        let number = own.unwrap_or_else(|| {
            // SAFETY: the front end drops its groups and tasks within `'env`.
            let group = unsafe { argument.found_group(layout, [kernel, " (merge)"].concat()) };
            self.found(group, claim, is_alone)
        });
        let (_, group) = self.open.get_mut(&number).expect("it is open");
        group.joined_in = self.admissions;
        // SAFETY: it was chosen or made so.
        unsafe { argument.join(group) };
    }

    fn found(&mut self, group: Group, claim: &Claim, is_alone: bool) -> u64 {
        let number = self.founded;
        self.founded += 1;
        self.open.insert(number, (claim.buffer, group));
        let places = self.places.entry(claim.buffer).or_default();
        places.count += 1;
        if places.count == 1 {
            places.first = Some((number, *claim));
            return number;
        }
        if let Some((first, its_claim)) = places.first.take() {
            self.note(first, &its_claim, AccessMode::Read);
        }
        if is_alone {
            self.wipe(claim);
        }
        self.note(number, claim, AccessMode::Read);
        number
    }

    /// Clears a region that has only closed groups, which searches would otherwise wade through.
    fn wipe(&mut self, claim: &Claim) {
        self.note(NOBODY, claim, AccessMode::Write);
    }

    fn note(&mut self, token: u64, claim: &Claim, mode: AccessMode) {
        let fate = |group: TaskRef| match self.open.contains_key(&{ group.token }) {
            true => Fate::Pending,
            false => Fate::Done,
        };
        if let Some(Places { regions, .. }) = self.places.get_mut(&claim.buffer) {
            let group = TaskRef { token, slot: 0 };
            regions.record(group, &[local(claim, mode)], &fate, &mut Vec::new());
        }
    }

    /// The groups that share an element with `claim`, oldest first. Some may have been closed.
    fn overlapping(&mut self, claim: &Claim) -> Vec<u64> {
        let Some(Places { first, regions, .. }) = self.places.get_mut(&claim.buffer) else {
            return Vec::new();
        };
        if let Some((number, its_claim)) = first {
            return Vec::from_iter(its_claim.clashes(claim).then_some(*number));
        }
        let mut groups = Vec::new();
        regions.conflicts(&[local(claim, AccessMode::Write)], &mut groups);
        groups.sort_unstable();
        groups.dedup();
        let numbers = groups.into_iter().map(|group| group.token);
        numbers.filter(|&number| number != NOBODY).collect()
    }

    /// Leaves the newest so many open.
    fn close_oldest(&mut self, spared: usize) {
        while self.open.len() > spared
            && let Some(&oldest) = self.open.keys().next()
        {
            self.close(oldest);
        }
    }

    fn close(&mut self, number: u64) {
        let Some((buffer, group)) = self.open.remove(&number) else {
            return;
        };
        self.due.push_back(group);
        let places = self.places.get_mut(&buffer).expect("it had a group");
        places.count -= 1;
        if places.count == 0 {
            // The next buffer with this index may have other axes.
            self.places.remove(&buffer);
        }
    }
}

/// The region of `claim`, as [`Places`] knows it.
fn local(claim: &Claim, mode: AccessMode) -> Claim {
    let mut local = claim.with_mode(mode);
    local.buffer = 0;
    local
}
