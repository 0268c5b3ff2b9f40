//! Hazards that only a run can show: what the emulator gets right and a board may not.

mod order;
mod registers;
mod vpm;

use rustc_hash::FxHashMap;

use super::notes::Notes;
use crate::emu::machine::Event;
use crate::emu::machine::dma::{Direction, Transfer};
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::vpm::lane_offset;
use crate::emu::memory::PHYSICAL;
use crate::emu::{Concern, QPUS};
use crate::isa::LANES;
use order::Order;
use registers::Registers;
use vpm::{Use, VpmUses};

/// Lookups that one TMU can reliably have in flight for one QPU.
const RELIABLE_LOOKUPS: u32 = 4;
const CACHE_LINE: u32 = 64;

#[derive(Clone, Debug, Default)]
pub(crate) struct Hazards {
    registers: [Registers; QPUS],
    order: Order,
    vpm: VpmUses,
    /// For each cache line, a bit for each word that DMA has stored since the caches were cleared.
    stored: FxHashMap<u32, u16>,
}

impl Hazards {
    pub fn observe(&mut self, qpu: &Qpu, event: &Event<'_>, notes: &mut Notes) {
        let me = usize::from(qpu.number);
        let mut report = |concern| notes.add(qpu, concern);
        match *event {
            Event::Start => {
                self.registers[me] = Registers::default();
                self.order.start(me);
            }
            Event::End => {
                self.vpm.finish_all(me, &self.order);
                self.order.end(me);
            }
            Event::Instruction(op) => self.registers[me].run(qpu, op, &mut report),
            Event::Uniform(address) => self.read_cached(address, &mut report),
            Event::Lookup { tmu, addresses } => {
                if qpu.lookups[usize::from(tmu)].len() > RELIABLE_LOOKUPS {
                    report(Concern::TooManyLookups { tmu });
                }
                for address in addresses.0 {
                    self.read_cached(address, &mut report);
                }
            }

            Event::VpmRead(access) | Event::VpmWrite(access) => {
                let how = match event {
                    Event::VpmRead(_) => Use::Read,
                    _ => Use::Write,
                };
                let offsets = (0..LANES).map(|lane| lane_offset(access, lane));
                self.vpm.access(me, how, offsets, &self.order, &mut report);
            }
            Event::Dma(transfer) => {
                self.vpm.start(me, transfer, &self.order, &mut report);
                if transfer.direction() == Direction::Store {
                    self.store(transfer);
                }
            }
            Event::DmaWait(direction) => self.vpm.finish(me, direction, &self.order),
            Event::Acquire(lock) => self.order.acquire(me, lock),
            Event::Release(lock) => self.order.release(me, lock),
            Event::LookupLoaded | Event::VpmReadSetup => {}
        }
    }

    fn store(&mut self, transfer: &Transfer) {
        for row in 0..transfer.rows {
            let start = transfer.row_address(row) & PHYSICAL;
            for address in (start & !3..start + transfer.row_bytes() as u32).step_by(4) {
                *self.stored.entry(address / CACHE_LINE).or_default() |= word_bit(address);
            }
        }
    }

    fn read_cached(&self, address: u32, report: &mut impl FnMut(Concern)) {
        let line = self.stored.get(&((address & PHYSICAL) / CACHE_LINE));
        if line.is_some_and(|words| words & word_bit(address) != 0) {
            report(Concern::MaybeStale { address });
        }
    }

    pub fn caches_cleared(&mut self) {
        self.stored.clear();
    }

    pub fn ends_seen(&mut self) {
        self.order.ends_seen();
    }

    pub fn host_synchronised(&mut self) {
        for qpu in 0..QPUS {
            self.vpm.finish_all(qpu, &self.order);
        }
        self.order.join_all();
    }

    pub fn vpm_filled(&mut self, rows: usize) {
        self.vpm = VpmUses::with_rows_filled(rows);
    }
}

fn word_bit(address: u32) -> u16 {
    1 << (address % CACHE_LINE / 4)
}
