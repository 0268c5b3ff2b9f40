//! What a timed run has counted.

use std::time::Duration;

use super::tally::Counted;
use super::timeline::Timeline;
use super::{Caches, Counts, Model};

/// Where the clocks of a timed emulator have gone.
#[derive(Clone, Debug)]
pub struct Profile {
    pub(super) model: Model,
    pub(super) clocks: u64,
    pub(super) total: Counts,
    pub(super) caches: Caches,
    pub(super) instructions: Vec<Counted>,
    #[cfg_attr(not(feature = "trace"), expect(dead_code))]
    pub(super) timeline: Option<Timeline>,
}

impl Profile {
    /// The model that counted.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The clocks that have passed.
    pub fn clocks(&self) -> u64 {
        self.clocks
    }

    /// The time that they take on the model's board.
    pub fn time(&self) -> Duration {
        self.model.time(self.clocks)
    }

    /// The counts of all instructions together.
    pub fn total(&self) -> Counts {
        self.total
    }

    /// Hits and misses.
    pub fn caches(&self) -> Caches {
        self.caches
    }

    /// The bus address and the counts of every instruction that ran.
    pub fn instructions(&self) -> impl Iterator<Item = (u32, Counts)> {
        (self.instructions.iter()).map(|counted| (counted.address, counted.counts()))
    }
}
