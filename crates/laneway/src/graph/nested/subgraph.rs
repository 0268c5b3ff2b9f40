//! The handle to a guest, and what it touches.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};

use crate::Error;
use crate::data::{Buffers, Claim, Claims, Key};

/// Tasks that were [recorded](crate::Submit::record) or [embedded](crate::Submit::embed) once, and
/// can be [replayed](crate::Submit::replay) any number of times.
///
/// A stream frees the tasks, and what they own, some time after the last clone has been dropped and
/// the last replay has ended. A graph keeps them for as long as it exists.
#[derive(Clone)]
pub struct Subgraph {
    /// The identity of its table of buffers, which no other guest has.
    pub(crate) id: u64,
    footprint: Arc<[(Key, Claim)]>,
}

/// What a subgraph takes up in its host.
pub struct Tenancy {
    handles: Weak<[(Key, Claim)]>,
    /// The buffer of its hidden value, which every use writes.
    pub(crate) hidden: u32,
    /// The first index of its guest, and of each guest inside it.
    pub(crate) guests: Vec<u32>,
}

impl Tenancy {
    pub(super) fn new(subgraph: &Subgraph, hidden: u32, guests: Vec<u32>) -> Self {
        let handles = Arc::downgrade(&subgraph.footprint);
        Self {
            handles,
            hidden,
            guests,
        }
    }

    /// Whether it can get more uses. A subgraph that replays it keeps a handle.
    pub(crate) fn has_handles(&self) -> bool {
        self.handles.strong_count() > 0
    }
}

impl Subgraph {
    /// Of `claims`, which are all on `buffers`, keeps one for each buffer that covers the others.
    pub(super) fn new(id: u64, claims: impl IntoIterator<Item = Claim>, buffers: &Buffers) -> Self {
        let mut covering = BTreeMap::new();
        for claim in claims {
            covering.entry(claim.buffer).or_insert(claim).cover(&claim);
        }
        let keyed = |(buffer, claim)| (buffers.key(buffer), claim);
        let footprint = covering.into_iter().map(keyed).collect();
        Self { id, footprint }
    }

    /// Whether its claims are enough to order two tasks that both hold them.
    pub(crate) fn writes(&self) -> bool {
        self.footprint.iter().any(|(_, claim)| claim.writes())
    }

    /// Replaces `claims` with the subgraph's, unless it or its tensors are out of place.
    pub(crate) fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
        self.footprint
            .iter()
            .try_for_each(|&(key, _)| buffers.get(key).map(drop))?;
        claims.set(self.footprint.iter().map(|&(_, claim)| claim));
        Ok(())
    }
}

impl fmt::Debug for Subgraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subgraph").finish_non_exhaustive()
    }
}
