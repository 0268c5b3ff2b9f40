//! Sharing out the QPUs, the VPM and the semaphores.

use std::ops::Range;

use super::link::RECORD_ROW;
use crate::emu::QPUS;

pub(super) const VPM_ROWS: u32 = 64;
pub(super) const SEMAPHORES: u32 = 16;

/// The VPM rows that tasks can share under the mutex. A column of 16 must start at a multiple of
/// 16, and the last rows are the records'.
pub const BAND: Range<u32> = 32..48;
/// Added to the uniform for a task's first VPM row, this says that it may use the [`BAND`].
pub const BAND_IS_LENT: u32 = 1 << 8;

/// What a kernel takes while it runs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Needs {
    pub alone: bool,
    pub copies: u32,
    pub vpm_rows: u32,
    pub shares_band: bool,
    pub semaphores: u32,
}

/// What a running task has.
#[derive(Clone, Debug)]
pub(super) struct Room {
    /// Its slots on the desk. There are as many as QPUs, so a program with a slot never queues.
    pub slots: Vec<usize>,
    pub vpm_rows: Range<u32>,
    shares_band: bool,
    pub semaphores: Range<u32>,
}

impl Room {
    /// Room beside what is `taken`, if there is any.
    pub fn find<'a>(needs: Needs, taken: impl Iterator<Item = &'a Self> + Clone) -> Option<Self> {
        let (slots, rows) = match needs.alone {
            true => (QPUS, VPM_ROWS),
            false => (needs.copies as usize, RECORD_ROW),
        };
        let is_free = |slot: &usize| !taken.clone().any(|room| room.slots.contains(slot));
        let free: Vec<_> = (0..QPUS).filter(is_free).take(slots).collect();
        let owned_rows = taken.clone().map(|room| &room.vpm_rows);
        if needs.shares_band && owned_rows.clone().any(|rows| !are_apart(rows, &BAND)) {
            return None;
        }
        let is_lent = needs.shares_band || taken.clone().any(|room| room.shares_band);
        let used_rows = owned_rows.chain(is_lent.then_some(&BAND));
        let used_semaphores = taken.clone().map(|room| &room.semaphores);
        Some(Self {
            slots: (free.len() == slots).then_some(free)?,
            vpm_rows: first_fit(needs.vpm_rows, rows, used_rows)?,
            shares_band: needs.shares_band,
            semaphores: first_fit(needs.semaphores, SEMAPHORES, used_semaphores)?,
        })
    }
}

/// The first `count` neighbours out of `total` of which none is `used`.
fn first_fit<'a>(
    count: u32,
    total: u32,
    used: impl Iterator<Item = &'a Range<u32>> + Clone,
) -> Option<Range<u32>> {
    let mut runs = (0..=total - count).map(|start| start..start + count);
    runs.find(|run| used.clone().all(|used| are_apart(used, run)))
}

fn are_apart(a: &Range<u32>, b: &Range<u32>) -> bool {
    a.start.max(b.start) >= a.end.min(b.end)
}

#[test]
fn no_task_owns_a_row_of_the_band_while_another_shares_it() {
    let needs = |shares_band| Needs {
        alone: false,
        copies: 1,
        vpm_rows: 4,
        shares_band,
        semaphores: 0,
    };
    let fill = |first, then| {
        let mut rooms = Vec::from_iter(Room::find(needs(first), [].iter()));
        while let Some(room) = Room::find(needs(then), rooms.iter()) {
            rooms.push(room);
        }
        rooms
    };
    for (first, then) in [(true, true), (true, false), (false, true)] {
        let rows: Vec<_> = fill(first, then).iter().map(|r| r.vpm_rows.start).collect();
        assert_eq!(rows, [0, 4, 8, 12, 16, 20, 24, 28, 48]);
    }
    let owners = fill(false, false);
    assert_eq!(owners.len(), QPUS);
    assert!(Room::find(needs(true), owners[..8].iter()).is_some());
    assert!(Room::find(needs(true), owners[8..9].iter()).is_none());
}
