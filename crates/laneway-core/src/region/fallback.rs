//! The users of a buffer, kept as boxes of any shape.
//!
//! A write removes only the users that lie inside it. The others stay whole, since an edge from a
//! user that has been overwritten repeats what a path through the overwriter says: rows that meet
//! columns are never cut into elements. There are two exceptions, both about failure. A discard
//! must hide the writers before it, and a read must close a group, whose failures then reach the
//! next group. Those cuts are put off while the boxes that ask for them add up to one box.

use super::index::BoxIndex;
use super::list::AccessList;
use super::node::{Edge, Mode, Node, Nodes, State};
use super::span::{Region, Span, extend, intersect};
use super::tree::{Bounds, Values};

/// The mode of the users in each index.
const INDEX_MODES: [Mode; 4] = [Mode::Read, Mode::Write, Mode::Commute, Mode::Reduce];
const WRITERS: usize = 1;
const GROUPS: usize = 2;

/// The fewest accesses between two sweeps, which spreads the fixed cost of one.
const FEWEST_BETWEEN_SWEEPS: usize = 64;

/// Readers, writers and the members of groups, each in an index of their own.
#[derive(Default)]
pub(super) struct Fallback {
    indexes: [BoxIndex<Node>; 4],
    /// The accesses of the latest task. They stay out of the indexes until another task comes, so
    /// that no edge or join node leads from a task to itself.
    latest: AccessList,
    /// The latest accesses, if they are discards that abut. They are not in the indexes either.
    discards: AccessList,
    /// The union of `discards`, which is yet to be cut out of the earlier writers.
    discarded: Option<Region>,
    /// A box that has been read, in which groups are yet to be closed.
    read: Option<Region>,
    until_sweep: usize,
}

impl Fallback {
    /// A measure of the work of moving all users elsewhere.
    pub fn size(&self) -> usize {
        self.indexes.iter().map(BoxIndex::size).sum::<usize>()
            + self.latest.len()
            + self.discards.len()
    }

    pub fn record(
        &mut self,
        task: Node,
        region: &[Span],
        mode: Mode,
        nodes: &mut impl Nodes,
        edges: &mut Vec<Edge>,
    ) {
        if self.until_sweep == 0 {
            self.settle(task);
            self.until_sweep = self.sweep(nodes).max(FEWEST_BETWEEN_SWEEPS);
        }
        self.until_sweep -= 1;

        self.index_latest(task);
        if mode != Mode::Discard
            || !self
                .discarded
                .as_mut()
                .is_some_and(|run| extend(run, region))
        {
            self.apply_discards(task);
        }
        self.wait(region, mode, nodes, edges);
        if mode.is_exclusive() {
            for (index, earlier) in self.indexes.iter_mut().zip(INDEX_MODES) {
                // The writers of the very same box are replaced when the access is indexed.
                index.edit(region, Bounds::may_lie_in, |inside, users| {
                    if earlier != Mode::Write || inside != region {
                        users.clear();
                    }
                });
            }
        }
        if mode == Mode::Discard {
            self.discarded
                .get_or_insert_with(|| Region::from_slice(region));
            self.discards.push(task, region, mode);
        } else {
            self.latest.push(task, region, mode);
        }
    }

    pub fn conflicts(
        &mut self,
        region: &[Span],
        mode: Mode,
        nodes: &mut impl Nodes,
        edges: &mut Vec<Edge>,
    ) {
        self.settle(Node::NONE);
        self.wait(region, mode, nodes, edges);
    }

    fn wait(&mut self, region: &[Span], mode: Mode, nodes: &mut impl Nodes, edges: &mut Vec<Edge>) {
        if mode.group().is_some() {
            self.close_groups();
        }
        for (index, earlier) in self.indexes.iter_mut().zip(INDEX_MODES) {
            if !index.is_empty() && (earlier != mode || mode.is_exclusive()) {
                let are_writers = earlier != Mode::Read;
                index.wait_for_overlapping(
                    region,
                    are_writers,
                    are_writers && mode != Mode::Discard,
                    nodes,
                    edges,
                );
            }
        }
    }

    /// Adds a user that has its edges already, while `task` is being recorded.
    pub fn insert(&mut self, task: Node, user: Node, region: &[Span], mode: Mode) {
        if user == task {
            return self.latest.push(user, region, mode);
        }
        let index = match mode.group() {
            Some(group) => GROUPS + group,
            None => usize::from(mode != Mode::Read),
        };
        self.indexes[index].insert(region, user);
    }

    /// Puts every access into the indexes, but for those of `task`.
    fn settle(&mut self, task: Node) {
        self.index_latest(task);
        self.apply_discards(task);
    }

    fn index_latest(&mut self, task: Node) {
        if self
            .latest
            .iter()
            .next()
            .is_none_or(|(latest, ..)| latest == task)
        {
            return;
        }
        let mut latest = std::mem::take(&mut self.latest);
        for (user, region, mode) in latest.iter() {
            if mode.group().is_some() {
                self.close_groups();
            } else if mode == Mode::Read
                && self.has_groups()
                && !self.read.as_mut().is_some_and(|run| extend(run, region))
            {
                self.close_groups();
                self.read = Some(Region::from_slice(region));
            }
            if mode.is_exclusive() {
                *self.indexes[WRITERS].entry(region) = Values::from_buf([user]);
            } else {
                self.insert(task, user, region, mode);
            }
        }
        latest.clear();
        self.latest = latest;
    }

    fn apply_discards(&mut self, task: Node) {
        let Some(discarded) = self.discarded.take() else {
            return;
        };
        for index in &mut self.indexes[WRITERS..] {
            cut(index, &discarded, |_, _| {});
        }
        let mut discards = std::mem::take(&mut self.discards);
        for (user, region, mode) in discards.iter() {
            self.insert(task, user, region, mode);
        }
        discards.clear();
        self.discards = discards;
    }

    /// Makes writers of the members of groups, where they have been read.
    fn close_groups(&mut self) {
        if let Some(read) = self.read.take() {
            let (others, groups) = self.indexes.split_at_mut(GROUPS);
            for group in groups {
                cut(group, &read, |region, member| {
                    others[WRITERS].insert(region, member)
                });
            }
        }
    }

    fn has_groups(&self) -> bool {
        self.indexes[GROUPS..].iter().any(|group| !group.is_empty())
    }

    /// Forgets the indexed users that no longer matter, and returns how many are left.
    fn sweep(&mut self, nodes: &impl Nodes) -> usize {
        let mut left = self.latest.len();
        for (index, mode) in self.indexes.iter_mut().zip(INDEX_MODES) {
            index.edit_all(|_, users| {
                // One poisoned writer of a box does all that several would.
                let mut keep_poisoned = mode != Mode::Read;
                users.retain(|&mut user| match nodes.state(user) {
                    State::Pending => true,
                    State::Done => false,
                    State::Poisoned => std::mem::take(&mut keep_poisoned),
                });
                left += users.len();
            });
        }
        left
    }

    /// Lists the users that still matter, while `task` is being recorded. A member of a group may
    /// have been overwritten since.
    pub fn list_users(&mut self, task: Node, list: &mut AccessList, nodes: &impl Nodes) {
        self.settle(task);
        self.close_groups();
        for (index, mode) in self.indexes.iter_mut().zip(INDEX_MODES) {
            index.edit_all(|leaf, users| {
                for &user in users
                    .iter()
                    .filter(|user| user.matters(mode != Mode::Read, nodes))
                {
                    list.push(user, leaf, mode);
                }
            });
        }
        self.latest
            .iter()
            .for_each(|(user, region, mode)| list.push(user, region, mode));
    }

    /// The number of entries.
    #[cfg(test)]
    pub fn footprint(&mut self) -> usize {
        let mut entries = self.latest.len() + self.discards.len();
        for index in &mut self.indexes {
            index.edit_all(|_, users| entries += users.len());
        }
        entries
    }

    pub fn is_idle(&mut self, nodes: &impl Nodes) -> bool {
        self.settle(Node::NONE);
        self.sweep(nodes) == 0
    }
}

/// Removes the elements of `region` from each box, and passes what it removes to `removed`.
fn cut(index: &mut BoxIndex<Node>, region: &[Span], mut removed: impl FnMut(&[Span], Node)) {
    let mut overlapping: Vec<(Region, Values<Node>)> = Vec::new();
    index.edit(region, Bounds::may_overlap, |leaf, users| {
        overlapping.push((Region::from_slice(leaf), std::mem::take(users)))
    });
    for (mut inside, users) in overlapping {
        intersect(&mut inside, region, |outside| {
            users.iter().for_each(|&user| index.insert(outside, user))
        });
        users.iter().for_each(|&user| removed(&inside, user));
    }
}
