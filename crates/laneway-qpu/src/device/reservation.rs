//! Sharing out the QPUs, the VPM and the semaphores.

use std::ops::Range;

use crate::emu::QPUS;

pub(super) const VPM_ROWS: u32 = 64;
pub(super) const SEMAPHORES: u32 = 16;
/// The last rows of the VPM are the records', one for each QPU.
pub(super) const RECORD_ROW: u32 = VPM_ROWS - QPUS as u32;

/// The VPM rows that tasks [share](super::KernelBuilder::shares_rows) under the mutex. They start
/// at a multiple of 16, as a column of the VPM must.
pub const SHARED_ROWS: Range<u32> = 32..48;
/// Set in the uniform for a task's first VPM row when the task may use the [`SHARED_ROWS`].
pub const SHARED_ROWS_FLAG: u32 = 1 << 8;
/// The rows that a task owns besides the shared rows. Twelve such tasks and the shared rows fill
/// the VPM, so each record goes through its task's own rows, which also identify its slot.
pub(super) const OWN_ROWS: u32 = 4;

/// What a kernel takes while it runs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Needs {
    pub alone: bool,
    pub copies: u32,
    pub vpm_rows: u32,
    pub shares_rows: bool,
    pub semaphores: u32,
}

/// The resources that a running task holds.
#[derive(Clone, Debug)]
pub(super) struct Reservation {
    /// Its slots in the descriptor table. There are as many as QPUs, so a program with a slot never queues.
    pub slots: Vec<usize>,
    pub vpm_rows: Range<u32>,
    /// [`SHARED_ROWS`], or the records' rows. Other tasks may share them too, but none may own one.
    shared_rows: Range<u32>,
    pub semaphores: Range<u32>,
}

impl Reservation {
    /// Resources beside what is `taken`, if there is any.
    pub fn find<'a>(needs: Needs, taken: impl Iterator<Item = &'a Self> + Clone) -> Option<Self> {
        let (count, shared_rows) = match needs {
            Needs { alone: true, .. } => (QPUS, 0..0),
            _ if needs.shares_rows => (1, SHARED_ROWS),
            _ => (needs.copies as usize, RECORD_ROW..VPM_ROWS),
        };
        let is_clear = |of: fn(&Self) -> &Range<u32>, run: &Range<u32>| {
            taken
                .clone()
                .all(|reservation| are_apart(of(reservation), run))
        };
        let can_own = |rows: &Range<u32>| {
            are_apart(rows, &shared_rows)
                && is_clear(|reservation| &reservation.vpm_rows, rows)
                && is_clear(|reservation| &reservation.shared_rows, rows)
        };
        let is_free = |slot: &usize| {
            !taken
                .clone()
                .any(|reservation| reservation.slots.contains(slot))
        };
        let free = (0..QPUS).filter(is_free);

        let (slots, vpm_rows) = if needs.shares_rows {
            let own_rows = |slot| (vec![slot], own_rows_of(slot));
            free.map(own_rows).find(|(_, rows)| can_own(rows))?
        } else {
            let rows = runs(needs.vpm_rows, VPM_ROWS).find(can_own)?;
            (free.take(count).collect(), rows)
        };
        let semaphores = runs(needs.semaphores, SEMAPHORES)
            .find(|run| is_clear(|reservation| &reservation.semaphores, run))?;
        (slots.len() == count && is_clear(|reservation| &reservation.vpm_rows, &shared_rows))
            .then_some(Self {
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

fn own_rows_of(slot: usize) -> Range<u32> {
    let start = match slot as u32 * OWN_ROWS {
        below if below < SHARED_ROWS.start => below,
        above => above + SHARED_ROWS.len() as u32,
    };
    start..start + OWN_ROWS
}

fn are_apart(a: &Range<u32>, b: &Range<u32>) -> bool {
    a.start.max(b.start) >= a.end.min(b.end)
}

#[test]
fn no_task_owns_a_row_that_another_shares() {
    let needs = |shares_rows| Needs {
        alone: false,
        copies: 1,
        vpm_rows: 4,
        shares_rows,
        semaphores: 0,
    };
    let fill = |first, then| {
        let mut reservations = Vec::from_iter(Reservation::find(needs(first), [].iter()));
        while let Some(reservation) = Reservation::find(needs(then), reservations.iter()) {
            reservations.push(reservation);
        }
        reservations
    };
    let first_rows = |reservations: &[Reservation]| {
        Vec::from_iter(
            reservations
                .iter()
                .map(|reservation| reservation.vpm_rows.start),
        )
    };
    let (sharers, others) = (fill(true, true), fill(false, false));
    assert_eq!(
        first_rows(&sharers),
        [0, 4, 8, 12, 16, 20, 24, 28, 48, 52, 56, 60]
    );
    assert_eq!(first_rows(&others), Vec::from_iter((0..48).step_by(4)));
    for mixed in [fill(true, false), fill(false, true)] {
        assert_eq!(first_rows(&mixed), first_rows(&sharers)[..9]);
    }
    assert!(Reservation::find(needs(true), others[8..9].iter()).is_none());
    assert!(Reservation::find(needs(false), sharers[9..10].iter()).is_none());
}
