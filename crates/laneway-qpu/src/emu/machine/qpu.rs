//! The state of one QPU.

use super::dma::DmaSetups;
use super::fifo::Fifo;
use super::op::{Op, Source};
use super::reg;
use super::thread::Threads;
use super::trail::Trail;
use super::vpm::VpmPorts;
use crate::emu::Wait;
use crate::emu::math::{Flags, Vector};
use crate::emu::tmu::Request;

/// Translated code works on these fields in place.
#[derive(Clone, Debug)]
#[repr(C)]
pub(crate) struct Qpu {
    pub regs: [Vector; reg::COUNT],
    pub flags: Flags,
    pub lookups: [Fifo; 2],
    pub sfu: Fifo,
    /// The files have no forwarding: the next instruction still sees `overwritten` in the
    /// register of each file that the last one wrote.
    pub overwritten: [Vector; 2],
    pub just_written: [u8; 2],
    pub number: u8,
    pub pc: u32,
    /// One byte of [`due`](super::due) bits for the end of this instruction and of each of the next three.
    pub due: u32,
    pub branch_target: u32,
    pub uniform_address: u32,
    pub vpm: VpmPorts,
    pub dma: DmaSetups,
    /// Instructions since the emulator was made.
    pub executed: u64,
    /// Why its last instruction could not run.
    pub waiting: Option<Wait>,
    /// Each TMU's texture lookup in the making.
    pub requests: [Request; 2],
    /// Present while it runs a fragment program.
    pub fragment: Option<Box<Threads>>,
    pub trail: Trail,
}

impl Qpu {
    pub fn new(number: u8) -> Self {
        Self {
            regs: [Vector::ZERO; reg::COUNT],
            flags: Flags::CLEAR,
            lookups: [Fifo::EMPTY; 2],
            sfu: Fifo::EMPTY,
            overwritten: [Vector::ZERO; 2],
            just_written: [reg::NONE; 2],
            number,
            pc: 0,
            due: 0,
            branch_target: 0,
            uniform_address: 0,
            vpm: VpmPorts::default(),
            dma: DmaSetups::default(),
            executed: 0,
            waiting: None,
            requests: [Request::NONE; 2],
            fragment: None,
            trail: Trail::new(),
        }
    }

    /// Registers and flags keep what the last program left, as on the hardware.
    pub fn start(&mut self, code: u32, uniforms: u32) {
        for fifo in self.lookups.iter_mut().chain([&mut self.sfu]) {
            fifo.clear();
        }
        self.just_written = [reg::NONE; 2];
        (self.pc, self.uniform_address) = (code & !7, uniforms & !3);
        (self.vpm, self.dma) = Default::default();
        (self.due, self.waiting) = (0, None);
        (self.requests, self.fragment) = ([Request::NONE; 2], None);
    }

    /// Whether it is in a fragment program or a texture lookup, which have rules of their own.
    #[inline(always)]
    pub fn is_in_graphics(&self) -> bool {
        self.fragment.is_some() | self.requests[0].is_open() | self.requests[1].is_open()
    }

    #[inline(always)]
    pub fn reg(&self, index: u8) -> &Vector {
        &self.regs[usize::from(index)]
    }

    #[inline(always)]
    pub fn reg_mut(&mut self, index: u8) -> &mut Vector {
        &mut self.regs[usize::from(index)]
    }

    /// A register that the current instruction is about to write.
    #[inline(always)]
    pub fn overwrite(&mut self, index: u8) -> &mut Vector {
        if index < reg::R0 {
            let file = usize::from(index >= reg::FILE_B);
            (self.just_written[file], self.overwritten[file]) = (index, *self.reg(index));
        }
        self.reg_mut(index)
    }

    /// A file register as the current instruction sees it through `port`.
    #[inline(always)]
    pub fn read_file(&self, port: usize, index: u8) -> &Vector {
        if self.just_written[port] == index {
            &self.overwritten[port]
        } else {
            self.reg(index)
        }
    }

    /// The file register that `op` would read before its last write has landed.
    #[inline(always)]
    pub fn read_too_soon(&self, op: &Op) -> Option<u8> {
        let mut written = self.just_written.into_iter();
        written.find(|&index| op.sources.contains(&Source::Register(index)))
    }
}
