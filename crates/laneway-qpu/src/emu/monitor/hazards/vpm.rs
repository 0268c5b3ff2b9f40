//! Who has used each byte of the VPM, and which transfers may still be using it.

use super::order::{Epoch, Order};
use crate::emu::machine::dma::{Direction, Transfer};
use crate::emu::machine::vpm::{BYTES, ROW_BYTES};
use crate::emu::{Concern, QPUS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    Write,
}

/// The history of one element, kept at its first byte.
#[derive(Clone, Copy, Debug, Default)]
struct Cell {
    writer: (usize, Epoch),
    reads: [Epoch; QPUS],
    /// A bit for each QPU with a load, or a store, that it has not waited for.
    in_flight: [u16; 2],
}

#[derive(Clone, Debug)]
pub(super) struct VpmUses {
    cells: Vec<Cell>,
    /// Whether anything has been written to each word.
    filled: Vec<bool>,
    /// Each QPU's latest load and store, until it waits for them.
    transfers: [[Option<Transfer>; 2]; QPUS],
}

impl Default for VpmUses {
    fn default() -> Self {
        Self::with_rows_filled(0)
    }
}

impl VpmUses {
    pub fn with_rows_filled(rows: usize) -> Self {
        Self {
            cells: vec![Cell::default(); BYTES],
            filled: (0..BYTES / 4).map(|w| 4 * w < rows * ROW_BYTES).collect(),
            transfers: [[None; 2]; QPUS],
        }
    }

    pub fn access(
        &mut self,
        qpu: usize,
        how: Use,
        offsets: impl Iterator<Item = usize>,
        order: &Order,
        report: &mut impl FnMut(Concern),
    ) {
        // One report of each kind is enough, and there are a thousand elements in some transfers.
        let (mut unfilled, mut busy, mut race) = (None, None, None);
        for offset in offsets {
            let (cell, row) = (&mut self.cells[offset], (offset / ROW_BYTES) as u8);
            let [loading, storing] = cell.in_flight.map(|qpus| qpus != 0);
            let unordered = |&(other, epoch): &(usize, Epoch)| !order.precedes(other, epoch, qpu);
            let mut rival = Some(cell.writer).filter(unordered);
            if how == Use::Write {
                rival = rival.or(cell.reads.into_iter().enumerate().find(unordered));
                self.filled[offset / 4] = true;
            }
            if !self.filled[offset / 4] {
                unfilled.get_or_insert(Concern::UninitialisedVpm { row });
            }
            if let Some((other, _)) = rival {
                let other = other as u8;
                race.get_or_insert(Concern::VpmRace { row, other });
            } else if loading || storing && how == Use::Write {
                let store = !loading;
                busy.get_or_insert(Concern::VpmDuringDma { row, store });
            }
            cell.record(qpu, how, order);
        }
        [unfilled, busy, race]
            .into_iter()
            .flatten()
            .for_each(report);
    }

    pub fn start(
        &mut self,
        qpu: usize,
        transfer: &Transfer,
        order: &Order,
        report: &mut impl FnMut(Concern),
    ) {
        let direction = transfer.direction();
        // A second transfer waits for the first.
        self.finish(qpu, direction, order);
        self.access(qpu, use_of(direction), transfer.offsets(), order, report);
        for offset in transfer.offsets() {
            self.cells[offset].in_flight[direction as usize] |= 1 << qpu;
        }
        self.transfers[qpu][direction as usize] = Some(*transfer);
    }

    pub fn finish(&mut self, qpu: usize, direction: Direction, order: &Order) {
        let Some(transfer) = self.transfers[qpu][direction as usize].take() else {
            return;
        };
        for offset in transfer.offsets() {
            let cell = &mut self.cells[offset];
            cell.in_flight[direction as usize] &= !(1 << qpu);
            // For all that other QPUs know, the transfer went on until now.
            cell.record(qpu, use_of(direction), order);
        }
    }

    pub fn finish_all(&mut self, qpu: usize, order: &Order) {
        self.finish(qpu, Direction::Load, order);
        self.finish(qpu, Direction::Store, order);
    }
}

impl Cell {
    fn record(&mut self, qpu: usize, how: Use, order: &Order) {
        match how {
            Use::Read => self.reads[qpu] = order.now(qpu),
            Use::Write => self.writer = (qpu, order.now(qpu)),
        }
    }
}

fn use_of(direction: Direction) -> Use {
    match direction {
        Direction::Load => Use::Write,
        Direction::Store => Use::Read,
    }
}
