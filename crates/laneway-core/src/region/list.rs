//! A plain list of accesses.

use super::node::{Mode, Node, Nodes};
use super::span::Span;
use super::steps::count_steps;

/// The most accesses that an emptied list keeps room for.
const KEPT_ACCESSES: usize = 16;

/// Accesses of one rank, in the order in which they were added.
#[derive(Default)]
pub(super) struct AccessList {
    rank: usize,
    users: Vec<(Node, Mode)>,
    spans: Vec<Span>,
    /// The length at which [`push_reader`](Self::push_reader) sweeps.
    sweep_at: usize,
}

impl AccessList {
    #[inline]
    pub fn len(&self) -> usize {
        self.users.len()
    }

    #[inline]
    pub fn push(&mut self, node: Node, region: &[Span], mode: Mode) {
        self.rank = region.len();
        self.users.push((node, mode));
        self.spans.extend(region.iter().copied());
    }

    /// Adds to a list of readers, which is kept in proportion to those that have not ended.
    #[inline]
    pub fn push_reader(&mut self, node: Node, region: &[Span], nodes: &impl Nodes) {
        if self.len() >= self.sweep_at {
            self.sweep_readers(nodes);
        }
        self.push(node, region, Mode::Read);
    }

    pub fn iter(&self) -> impl Iterator<Item = (Node, &[Span], Mode)> {
        self.users.iter().enumerate().map(|(index, &(node, mode))| {
            count_steps(1);
            (node, &self.spans[index * self.rank..][..self.rank], mode)
        })
    }

    /// Forgets the readers that have ended.
    pub fn sweep_readers(&mut self, nodes: &impl Nodes) {
        let (rank, mut from, mut to) = (self.rank, 0, 0);
        self.users.retain(|&(node, _)| {
            let kept = node.matters(false, nodes);
            if kept && from != to {
                self.spans.copy_within(from..from + rank, to);
            }
            to += if kept { rank } else { 0 };
            from += rank;
            kept
        });
        self.spans.truncate(to);
        self.sweep_at = 2 * self.len() + KEPT_ACCESSES;
    }

    pub fn truncate(&mut self, len: usize) {
        self.users.truncate(len);
        self.spans.truncate(len * self.rank);
    }

    /// Empties the list, and frees its memory if that is more than a typical task needs.
    pub fn clear(&mut self) {
        if self.users.capacity() > KEPT_ACCESSES {
            *self = Self::default();
        }
        self.truncate(0);
    }
}
