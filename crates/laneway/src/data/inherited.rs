//! What a subgraph knows of the buffers outside it.
//!
//! It sees all of them while it is built, and keeps those that it asked for. So a subgraph costs
//! the same, however many tensors its host has.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::buffers::{Buffer, Buffers};

/// A host's table, while a subgraph is built.
pub(crate) struct Estate {
    pub(super) table: Buffers,
    /// Copies of the buffers that were asked for, by index.
    taken: Mutex<BTreeMap<u32, Buffer>>,
}

impl Estate {
    pub(super) fn new(table: Buffers) -> Self {
        let taken = Mutex::default();
        Self { table, taken }
    }

    fn taken(&self) -> std::sync::MutexGuard<'_, BTreeMap<u32, Buffer>> {
        self.taken
            .lock()
            .unwrap_or_else(|poison| poison.into_inner())
    }
}

#[derive(Clone)]
pub(super) enum Inherited {
    Open(Arc<Estate>),
    /// In the order of their indices.
    Settled(Box<[(u32, Buffer)]>),
}

impl Inherited {
    pub fn nothing() -> Self {
        Self::Settled(Box::default())
    }

    #[inline(never)]
    pub fn get(&self, index: u32) -> Option<&Buffer> {
        match self {
            Self::Settled(kept) => {
                let position = kept.binary_search_by_key(&index, |(index, _)| *index);
                Some(&kept[position.ok()?].1)
            }
            Self::Open(estate) => {
                let buffer = estate.table.find(index)?;
                estate
                    .taken()
                    .entry(index)
                    .or_insert_with(|| buffer.clone());
                Some(buffer)
            }
        }
    }

    /// Lets go of the host's table.
    pub fn settle(&mut self) {
        if let Self::Open(estate) = self {
            let taken = std::mem::take(&mut *estate.taken());
            *self = Self::Settled(taken.into_iter().collect());
        }
    }

    pub fn settled_mut(&mut self) -> impl Iterator<Item = &mut Buffer> {
        let kept = match self {
            Self::Settled(kept) => &mut **kept,
            Self::Open(_) => &mut [],
        };
        kept.iter_mut().map(|(_, buffer)| buffer)
    }
}

/// Puts a table back in its `place`, also if a subgraph's builder panics.
pub(super) struct Restore<'a> {
    pub place: &'a mut Buffers,
    pub estate: Option<Arc<Estate>>,
}

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        if let Some(estate) = self.estate.take() {
            // Only a builder that was smuggled out still has a share.
            *self.place =
                Arc::try_unwrap(estate).map_or_else(|kept| kept.table.clone(), |e| e.table);
        }
    }
}
