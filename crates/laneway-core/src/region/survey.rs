//! Infers a tiling from the writes that the present layout is slow for.

use super::span::{MAX_RANK, Region, Span};
use super::tiling::Tiling;

/// The writes in the first round: few, since each is slow, but enough to outvote a ragged tile.
const FIRST_ROUND: usize = 8;
/// The length up to which rounds double even for a small layout, so that a tiling which keeps
/// failing is seldom tried.
const LONG_ROUND: usize = 1024;
/// The share, as one in this many, at which writes of one kind are taken to be the pattern.
const SIGNIFICANT: usize = 4;

/// The most entries that a change of tiling moves for each write of the round. A layout that only
/// grows must qualify: two rounds of writes, in several tiles each, in a table that is half full.
const MOVED_PER_WRITE: usize = 32;

/// Watches writes in rounds, and proposes a tiling at the end of each.
pub(super) struct Survey {
    round: usize,
    writes: usize,
    /// The count of all accesses when the round began.
    began: u64,
    /// The leader of a Boyer-Moore majority vote among tilings, as one of its tiles.
    leader: Region,
    lead: usize,
    total_lengths: [usize; MAX_RANK],
}

impl Default for Survey {
    fn default() -> Self {
        Self {
            round: FIRST_ROUND,
            writes: 0,
            began: 0,
            leader: Region::new(),
            lead: 0,
            total_lengths: [0; MAX_RANK],
        }
    }
}

impl Survey {
    /// Notes a write, and returns the length of the round if the write ends it. `accesses` counts
    /// all accesses to the present layout.
    #[inline]
    pub fn observe(&mut self, region: &[Span], accesses: u64) -> Option<usize> {
        if self.writes == 0 {
            self.began = accesses;
        }
        let aligned = |(a, b): (&Span, &Span)| {
            a.len() == b.len() && a.start.abs_diff(b.start).is_multiple_of(a.len())
        };
        if self.lead == 0 {
            (self.leader, self.lead) = (Region::from_slice(region), 1);
        } else if self.leader.iter().zip(region).all(aligned) {
            self.lead += 1;
        } else {
            self.lead -= 1;
        }
        for (total, span) in self.total_lengths.iter_mut().zip(region) {
            *total = total.saturating_add(span.len());
        }
        self.writes += 1;
        (self.writes == self.round).then_some(self.round)
    }

    /// Starts the next round, and returns a tiling for the writes of the last. Returns none if they
    /// were a small share of `accesses`, or too few to pay for moving a layout of `size`.
    pub fn propose(&mut self, accesses: u64, size: usize) -> Option<Tiling> {
        let round = (2 * self.round).min(LONG_ROUND.max(SIGNIFICANT * size));
        let mut last = std::mem::replace(
            self,
            Self {
                round,
                ..Self::default()
            },
        );
        let weight = last.writes * SIGNIFICANT;
        if (weight as u64) < accesses.saturating_sub(last.began)
            || last.writes * MOVED_PER_WRITE < size
        {
            return None;
        }
        if last.lead * SIGNIFICANT < last.writes {
            // Irregular boxes get tiles of a few times their size, so that each touches few tiles
            // and each tile holds few boxes. A power of two stays the same from round to round.
            for (span, total) in last.leader.iter_mut().zip(last.total_lengths) {
                let mean = total / last.writes;
                *span = Span::new(0, mean.saturating_mul(3).checked_next_power_of_two()?);
            }
        }
        Tiling::with_tile(&last.leader)
    }
}
