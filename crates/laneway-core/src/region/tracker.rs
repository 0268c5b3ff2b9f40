//! Infers edges from the accesses to one buffer, and chooses the layout of its users.

use super::fallback::{FEWEST_BETWEEN_SWEEPS, Fallback};
use super::list::AccessList;
use super::node::{Edge, Mode, Node, Nodes};
use super::partition::Partition;
use super::span::Span;
use super::survey::Survey;
use super::tiling::Tiling;

/// Where the users are. The partition has no tiling while they are elsewhere.
#[derive(Default)]
enum Layout {
    /// In the partition, whose tiling no access has disagreed with.
    #[default]
    Regular,
    /// In the partition.
    Partition,
    /// In the list, since all are readers and only writes show which tiling is right.
    Readers { sweep_at: usize },
    /// In indexes of boxes.
    Fallback(Box<Fallback>),
}

/// The dependency tracker of one buffer. All of its accesses have the same rank.
///
/// For each element:
///
/// - Every access waits for the last writer. The edge carries failure unless the access discards.
/// - Every access but a read also waits for the readers since, by edges that carry no failure.
/// - Consecutive commuting accesses form a group, as do consecutive reducing ones. Members do not
///   wait for each other, and for the next access of another mode they are all the last writer.
///
/// A task waits for exactly the tasks that these rules put before it, though some of its edges may
/// come from join nodes or repeat a longer path. The accesses of one task must be recorded with no
/// other call between them. They take effect in that order, and never make it wait for itself.
#[derive(Default)]
pub struct Tracker {
    partition: Partition,
    layout: Layout,
    /// The users in the layout `Readers`, and on their way from one layout to another.
    list: AccessList,
    survey: Option<Box<Survey>>,
}

impl Tracker {
    /// Notes one access of `task`, and appends what it must wait for. The edges may have duplicates
    /// and come from nodes that have ended.
    #[inline(always)]
    pub fn record(
        &mut self,
        task: Node,
        region: &[Span],
        mode: Mode,
        nodes: &mut impl Nodes,
        edges: &mut Vec<Edge>,
    ) {
        if !self.partition.try_record(task, region, mode, nodes, edges) {
            self.record_irregular(task, region, mode, nodes, edges);
        }
    }

    /// Appends what such an access would wait for, and notes nothing.
    pub fn conflicts(
        &mut self,
        region: &[Span],
        mode: Mode,
        nodes: &mut impl Nodes,
        edges: &mut Vec<Edge>,
    ) {
        loop {
            match &mut self.layout {
                Layout::Regular | Layout::Partition => {
                    if self.partition.conflicts(region, mode, nodes, edges) {
                        return;
                    }
                    self.partition.list_users(&mut self.list, nodes);
                }
                Layout::Readers { .. } if mode == Mode::Read => return,
                Layout::Readers { .. } => {}
                Layout::Fallback(fallback) => {
                    return fallback.conflicts(region, mode, nodes, edges);
                }
            }
            self.move_list_to_fallback(Node::NONE);
        }
    }

    /// Appends edges, which carry no failure, from nodes whose end implies that of every user of
    /// the buffer. Then does as [`clear`](Self::clear).
    pub fn close(&mut self, nodes: &impl Nodes, edges: &mut Vec<Edge>) {
        if let Layout::Fallback(fallback) = &mut self.layout {
            fallback.list_users(Node::NONE, &mut self.list, nodes);
        }
        self.list
            .iter()
            .for_each(|(user, ..)| user.add_edge(false, nodes, edges));
        self.partition
            .for_each_user(|user, _| user.add_edge(false, nodes, edges));
        self.clear();
    }

    /// Forgets everything. The next access may have another rank. Frees large allocations, and
    /// keeps enough that a tiny stream needs no new ones.
    #[inline]
    pub fn clear(&mut self) {
        if let Layout::Regular = self.layout {
            return self.partition.clear();
        }
        self.partition.stop();
        self.layout = Layout::Regular;
        self.list.clear();
        if let Some(survey) = &mut self.survey {
            **survey = Survey::default();
        }
    }

    /// Whether every user is done, or is a reader that has ended in any way, so that
    /// [`clear`](Self::clear) would lose nothing.
    pub fn is_idle(&mut self, nodes: &impl Nodes) -> bool {
        match &mut self.layout {
            Layout::Regular | Layout::Partition => self.partition.is_idle(nodes),
            Layout::Readers { .. } => {
                self.list.retain(|reader| reader.matters(false, nodes));
                self.list.len() == 0
            }
            Layout::Fallback(fallback) => fallback.is_idle(nodes),
        }
    }

    #[inline(never)]
    fn record_irregular(
        &mut self,
        task: Node,
        region: &[Span],
        mode: Mode,
        nodes: &mut impl Nodes,
        edges: &mut Vec<Edge>,
    ) {
        if let Layout::Regular = self.layout {
            self.choose_first_layout(region, nodes);
        }
        if mode != Mode::Read {
            self.review_layout(task, region, nodes);
        }
        loop {
            match &mut self.layout {
                Layout::Regular | Layout::Partition => {
                    if self.partition.record(task, region, mode, nodes, edges) {
                        return;
                    }
                    self.partition.list_users(&mut self.list, nodes);
                    self.move_list_to_fallback(task);
                }
                Layout::Readers { sweep_at } => {
                    if self.list.len() >= *sweep_at {
                        self.list.retain(|reader| reader.matters(false, nodes));
                        *sweep_at = 2 * self.list.len() + FEWEST_BETWEEN_SWEEPS;
                    }
                    return self.list.push(task, region, mode);
                }
                Layout::Fallback(fallback) => {
                    return fallback.record(task, region, mode, nodes, edges);
                }
            }
        }
    }

    /// Takes the first access for a tile. If another disagrees before there is a writer, leaves the
    /// choice of the tiling to the first writer.
    #[cold]
    fn choose_first_layout(&mut self, region: &[Span], nodes: &impl Nodes) {
        if self.partition.accesses() == 1
            && let Some(tiling) = Tiling::with_tile(region)
        {
            return self.partition.start(tiling);
        }
        let mut is_written = false;
        self.partition
            .for_each_user(|_, mode| is_written |= mode != Mode::Read);
        if is_written {
            self.layout = Layout::Partition;
        } else {
            self.partition.list_users(&mut self.list, nodes);
            self.partition.stop();
            self.layout = Layout::Readers { sweep_at: 0 };
        }
    }

    /// Changes to a better tiling, if a write of `region` shows one.
    #[inline(never)]
    fn review_layout(&mut self, task: Node, region: &[Span], nodes: &impl Nodes) {
        let fallback = match &mut self.layout {
            Layout::Regular => return,
            Layout::Readers { .. } => {
                match Tiling::with_tile(region) {
                    Some(tiling) if Partition::can_hold(&tiling, &self.list, 0) => {
                        self.move_list_to_partition(tiling, nodes)
                    }
                    _ => self.move_list_to_fallback(task),
                }
                return;
            }
            Layout::Partition => None,
            Layout::Fallback(fallback) => Some(fallback),
        };
        let (survey, accesses) = (
            self.survey.get_or_insert_default(),
            self.partition.accesses(),
        );
        let Some(writes) = survey.observe(region, accesses) else {
            return;
        };
        let size = fallback
            .as_ref()
            .map_or(self.partition.size(), |fallback| fallback.size());
        let Some(tiling) = survey
            .propose(accesses, size)
            .filter(|tiling| tiling != self.partition.tiling())
        else {
            return;
        };
        let mut is_current = true;
        if let Some(fallback) = fallback {
            fallback.list_users(task, &mut self.list, nodes);
            // A partition takes every member of a group for a last user, and the fallback does not.
            is_current = self.list.iter().all(|(.., mode)| mode.group().is_none());
        } else {
            self.partition.list_users(&mut self.list, nodes);
        }
        if is_current && Partition::can_hold(&tiling, &self.list, writes) {
            self.move_list_to_partition(tiling, nodes);
        }
        self.list.clear();
    }

    fn move_list_to_partition(&mut self, tiling: Tiling, nodes: &impl Nodes) {
        self.partition.clear();
        self.partition.start(tiling);
        self.partition.insert(&self.list, nodes);
        self.list.clear();
        self.layout = Layout::Partition;
    }

    #[cold]
    fn move_list_to_fallback(&mut self, task: Node) {
        let mut fallback = Box::<Fallback>::default();
        for (user, region, mode) in self.list.iter() {
            fallback.insert(task, user, region, mode);
        }
        self.list.clear();
        self.partition.stop();
        self.layout = Layout::Fallback(fallback);
    }

    /// The name of the layout, and about how many entries it has room for.
    #[cfg(test)]
    pub(super) fn footprint(&mut self) -> (&'static str, usize) {
        let mut entries = self.partition.size() + self.list.len();
        self.partition.for_each_user(|_, _| entries += 1);
        match &mut self.layout {
            Layout::Regular | Layout::Partition => ("partition", entries),
            Layout::Readers { .. } => ("readers", entries),
            Layout::Fallback(fallback) => ("fallback", entries + fallback.footprint()),
        }
    }
}
