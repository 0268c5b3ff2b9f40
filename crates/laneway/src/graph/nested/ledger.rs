//! Giving each pass of a guest its tokens, and its place in the trace.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::GUEST_RING;
use super::guest::Guest;
use crate::profile::Recording;
use crate::task::{next_token, token};

/// What the passes of all guests in one run share.
pub(super) struct Ledger<'a> {
    recording: Option<&'a Recording>,
    captures_dependencies: bool,
    /// How many tokens they have taken.
    serials: CachePadded<AtomicU64>,
}

impl<'a> Ledger<'a> {
    pub fn new(recording: Option<&'a Recording>) -> Self {
        Self {
            recording,
            captures_dependencies: recording.is_some_and(Recording::captures_dependencies),
            serials: CachePadded::default(),
        }
    }

    /// Consecutive tokens for so many of a guest's `passes`.
    #[inline]
    pub fn tokens(&self, guest: &Guest, passes: u64) -> Range<u64> {
        let count = guest.nodes.nodes.len() as u64 * passes;
        loop {
            let serial = self.serials.fetch_add(count, Relaxed);
            // A range in which the local id wraps is skipped.
            if serial >> 32 == (serial + count) >> 32 {
                let first = token(GUEST_RING, serial);
                return first..first + count;
            }
        }
    }

    /// Begins a pass with the token `first`. Its roots follow the task `after`.
    #[inline(always)]
    pub fn begin_pass(&self, guest: &Guest, first: u64, after: u64) {
        guest.first_token.store(first, Relaxed);
        guest.pass.store(guest.pass.load(Relaxed) + 1, Relaxed);
        if let Some(recording) = self.log_for(guest) {
            guest.log_pass(after, recording);
        }
    }

    /// Ends the last pass of a use, whose gate has this token.
    pub fn end_use(&self, guest: &Guest, gate: u64) {
        if let Some(recording) = self.log_for(guest) {
            guest.log_end(next_token(gate), recording);
        }
    }

    #[inline(always)]
    pub fn is_logged(&self, guest: &Guest) -> bool {
        self.log_for(guest).is_some()
    }

    #[inline(always)]
    fn log_for(&self, guest: &Guest) -> Option<&'a Recording> {
        self.recording
            .filter(|_| self.captures_dependencies || !guest.nodes.labels.0.is_empty())
    }
}
