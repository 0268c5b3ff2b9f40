//! Sharing out the QPUs, the VPM and the semaphores.

use std::ops::Range;

use super::link::RECORD_ROW;
use crate::emu::QPUS;

pub(super) const VPM_ROWS: u32 = 64;
pub(super) const SEMAPHORES: u32 = 16;

/// The VPM rows that tasks can share under the mutex. A column must start at a multiple of 16.
pub const BAND: Range<u32> = 32..48;
/// Added to the uniform for a task's first VPM row, this says that it may use the [`BAND`].
pub const BAND_IS_LENT: u32 = 1 << 8;
/// The rows that a task owns if it shares the band. Twelve such tasks and the band fill the VPM, so
/// their records go through their own rows, and the epilogue tells their slots from those.
const ROWS_BESIDE_BAND: u32 = 4;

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
    /// The band, or the records' rows. Other tasks may share them too, but none may own one.
    shared_rows: Range<u32>,
    pub semaphores: Range<u32>,
}

impl Room {
    /// Room beside what is `taken`, if there is any.
    pub fn find<'a>(needs: Needs, taken: impl Iterator<Item = &'a Self> + Clone) -> Option<Self> {
        let (count, shared_rows) = match needs {
            Needs { alone: true, .. } => (QPUS, 0..0),
            _ if needs.shares_band => (1, BAND),
            _ => (needs.copies as usize, RECORD_ROW..VPM_ROWS),
        };
        let is_clear = |of: fn(&Self) -> &Range<u32>, run: &Range<u32>| {
            taken.clone().all(|room| are_apart(of(room), run))
        };
        let can_own = |rows: &Range<u32>| {
            are_apart(rows, &shared_rows)
                && is_clear(|room| &room.vpm_rows, rows)
                && is_clear(|room| &room.shared_rows, rows)
        };
        let is_free = |slot: &usize| !taken.clone().any(|room| room.slots.contains(slot));
        let free = (0..QPUS).filter(is_free);

        let (slots, vpm_rows) = if needs.shares_band {
            let own_rows = |slot| (vec![slot], rows_beside_band(slot));
            free.map(own_rows).find(|(_, rows)| can_own(rows))?
        } else {
            let rows = runs(needs.vpm_rows, VPM_ROWS).find(can_own)?;
            (free.take(count).collect(), rows)
        };
        let semaphores = runs(needs.semaphores, SEMAPHORES)
            .find(|run| is_clear(|room| &room.semaphores, run))?;
        (slots.len() == count && is_clear(|room| &room.vpm_rows, &shared_rows)).then_some(Self {
            slots,
            vpm_rows,
            shared_rows,
            semaphores,
        })
    }
}

/// Every run of `count` out of `total`.
fn runs(count: u32, total: u32) -> impl Iterator<Item = Range<u32>> {
    (0..=total - count).map(move |start| start..start + count)
}

fn rows_beside_band(slot: usize) -> Range<u32> {
    let start = match slot as u32 * ROWS_BESIDE_BAND {
        below if below < BAND.start => below,
        above => above + BAND.len() as u32,
    };
    start..start + ROWS_BESIDE_BAND
}

fn are_apart(a: &Range<u32>, b: &Range<u32>) -> bool {
    a.start.max(b.start) >= a.end.min(b.end)
}

#[test]
fn no_task_owns_a_row_that_another_shares() {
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
    let first_rows = |rooms: &[Room]| Vec::from_iter(rooms.iter().map(|room| room.vpm_rows.start));
    let (sharers, others) = (fill(true, true), fill(false, false));
    assert_eq!(
        first_rows(&sharers),
        [0, 4, 8, 12, 16, 20, 24, 28, 48, 52, 56, 60]
    );
    assert_eq!(first_rows(&others), Vec::from_iter((0..48).step_by(4)));
    for mixed in [fill(true, false), fill(false, true)] {
        assert_eq!(first_rows(&mixed), first_rows(&sharers)[..9]);
    }
    assert!(Room::find(needs(true), others[8..9].iter()).is_none());
    assert!(Room::find(needs(false), sharers[9..10].iter()).is_none());
}
