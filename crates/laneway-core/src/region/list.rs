//! A plain list of accesses.

use super::node::{Mode, Node};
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
        self.spans.extend_from_slice(region);
    }

    pub fn iter(&self) -> impl Iterator<Item = (Node, &[Span], Mode)> {
        self.users.iter().enumerate().map(|(index, &(node, mode))| {
            count_steps(1);
            (node, &self.spans[index * self.rank..][..self.rank], mode)
        })
    }

    pub fn retain(&mut self, mut keep: impl FnMut(Node) -> bool) {
        let (rank, mut from, mut to) = (self.rank, 0, 0);
        self.users.retain(|&(node, _)| {
            let kept = keep(node);
            if kept {
                self.spans.copy_within(from..from + rank, to);
                to += rank;
            }
            from += rank;
            kept
        });
        self.spans.truncate(to);
    }

    /// Empties the list, and frees its memory if that is more than a typical task needs.
    pub fn clear(&mut self) {
        if self.users.capacity() > KEPT_ACCESSES {
            *self = Self::default();
        }
        self.users.clear();
        self.spans.clear();
    }
}
