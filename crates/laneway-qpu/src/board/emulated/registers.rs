//! V3D's registers.

use std::collections::BTreeMap;

use super::EmulatedBoard;
use super::counters::Counters;
use crate::board::{Error, v3d};
use crate::emu::Progress;

/// Instructions to run for one look at a status register, unless a program ends sooner.
const INSTRUCTIONS_PER_POLL: u64 = 1 << 20;
/// 3 slices of 4 QPUs and 2 TMUs, 16 semaphores and 12 KiB of VPM.
const IDENT1_VALUE: u32 = 0xc110_2431;
const IDENT2: u32 = 0x008;
/// The sizes of the tile buffer and of the varyings' memory.
const IDENT2_VALUE: u32 = 0x121;
/// All of the VPM that a user program can reach.
const FULL_VPMBASE: u32 = 16;
/// Writing either of these starts the binner or the renderer on a control list.
const CONTROL_LIST_ENDS: [u32; 2] = [0x108, 0x10c];

#[derive(Debug, Default)]
pub(super) struct Registers {
    /// Those that only keep what is written to them.
    plain: BTreeMap<u32, u32>,
    requested: u8,
    /// How many programs had ended when that count was last reset.
    ended_before: u64,
    overflow: bool,
    counters: Counters,
}

impl EmulatedBoard {
    pub(crate) fn load(&mut self, offset: u32) -> Result<u32, Error> {
        let ended = |board: &Self| board.emulator.queue_counts().1;
        if matches!(offset, v3d::SRQCS | v3d::DBQITC) {
            let before = (ended(self), self.emulator.interrupts());
            let progress = self.emulator.advance(INSTRUCTIONS_PER_POLL);
            // The host must first hear any news, which may make it launch what the rest wait for.
            if progress.map_err(Error::Fault)? == Progress::Stalled
                && before == (ended(self), self.emulator.interrupts())
            {
                return Err(Error::Fault(self.emulator.deadlock()));
            }
        }
        Ok(self.peek(offset))
    }

    /// A V3D register's value, without running any QPU.
    pub fn peek(&self, offset: u32) -> u32 {
        let registers = &self.registers;
        let written = registers.plain.get(&offset).copied();
        match offset {
            v3d::IDENT0 => v3d::IDENT0_VALUE,
            v3d::IDENT1 => IDENT1_VALUE,
            IDENT2 => IDENT2_VALUE,
            v3d::SRQCS => {
                let (queued, ended) = self.emulator.queue_counts();
                let completed = (ended - registers.ended_before) as u8;
                let low = queued as u8 | u8::from(registers.overflow) << 7;
                u32::from_le_bytes([low, registers.requested, completed, 0])
            }
            v3d::DBQITC => self.emulator.interrupts().into(),
            v3d::VPMBASE => written.unwrap_or(FULL_VPMBASE),
            _ if Counters::owns(offset) => registers.counters.read(&self.emulator, offset),
            _ => written.unwrap_or(0),
        }
    }

    pub(crate) fn store(&mut self, offset: u32, value: u32) -> Result<(), Error> {
        match offset {
            v3d::SRQPC => self.request(value),
            v3d::SRQCS => self.reset_counts(value),
            v3d::DBQITC => self.emulator.acknowledge_interrupts(value as u16),
            v3d::L2CACTL if value & v3d::L2_CLEAR == 0 => {}
            v3d::L2CACTL => self.emulator.clear_some_caches(true, 0),
            v3d::SLCACTL => self.emulator.clear_some_caches(false, value),
            _ if CONTROL_LIST_ENDS.contains(&offset) => {
                return Err(Error::Unmodelled("control lists"));
            }
            _ if Counters::owns(offset) => {
                (self.registers.counters).write(&self.emulator, offset, value);
            }
            _ => {
                if offset == v3d::VPMBASE {
                    self.emulator.reserve_vpm(4 * (value as usize & 31));
                }
                self.registers.plain.insert(offset, value);
            }
        }
        Ok(())
    }

    /// Call it before a launch. The counters need the timing model, whether or not that was asked for.
    pub(super) fn feed_counters(&mut self) {
        if self.registers.counters.are_on() {
            self.emulator.start_timing();
        }
    }

    fn request(&mut self, code: u32) {
        if self.emulator.queue_counts().0 >= v3d::QUEUE_DEPTH {
            self.registers.overflow = true;
        } else {
            self.registers.requested = self.registers.requested.wrapping_add(1);
            self.feed_counters();
            self.emulator.host_takes(|model| model.register_launch);
            self.emulator.launch(code, self.peek(v3d::SRQUA));
        }
    }

    fn reset_counts(&mut self, bits: u32) {
        if bits & v3d::SRQCS_CLEAR_QUEUE != 0 {
            self.emulator.clear_queue();
        }
        if bits & v3d::SRQCS_OVERFLOW != 0 {
            self.registers.overflow = false;
        }
        if bits & v3d::SRQCS_RESET_REQUESTED != 0 {
            self.registers.requested = 0;
        }
        if bits & v3d::SRQCS_RESET_COMPLETED != 0 {
            self.registers.ended_before = self.emulator.queue_counts().1;
        }
    }

    pub(super) fn reset_registers(&mut self) {
        self.registers = Registers::default();
        self.reset_counts(v3d::SRQCS_RESET_COMPLETED);
        self.emulator.reserve_vpm(usize::MAX);
    }
}
