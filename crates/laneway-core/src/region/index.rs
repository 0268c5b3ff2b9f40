//! An index of boxes.

use super::span::{Span, overlap};

/// Boxes of one rank, which may overlap, each with a value.
pub struct BoxIndex<V> {
    entries: Vec<(Box<[Span]>, V)>,
}

impl<V> Default for BoxIndex<V> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
        }
    }
}

impl<V: Copy + PartialEq> BoxIndex<V> {
    /// Adds a box.
    pub fn insert(&mut self, region: &[Span], value: V) {
        self.entries.push((region.into(), value));
    }

    /// Removes one box with this region and value, if there is one.
    pub fn remove(&mut self, region: &[Span], value: V) {
        if let Some(at) = self
            .entries
            .iter()
            .position(|e| *e.0 == *region && e.1 == value)
        {
            self.entries.swap_remove(at);
        }
    }

    /// Visits the value of each box that overlaps `region`, once.
    pub fn for_each_overlapping(&mut self, region: &[Span], mut visit: impl FnMut(V)) {
        self.entries
            .iter()
            .filter(|e| overlap(&e.0, region))
            .for_each(|e| visit(e.1));
    }

    /// Whether there are no boxes.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}
