//! Looking at the machine between instructions.

use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::reg;
use crate::emu::machine::vpm;
use crate::emu::{Emulator, QPUS};
use crate::isa::{Cond, LANES, Reg};

/// One QPU's registers. They keep their values after its program ends.
#[derive(Clone, Copy, Debug)]
pub struct QpuView<'a>(&'a Qpu);

impl QpuView<'_> {
    /// The bus address of its next instruction.
    pub fn pc(&self) -> u32 {
        self.0.pc
    }

    /// One of r0 to r5.
    ///
    /// # Panics
    /// On any other number.
    pub fn accumulator(&self, number: usize) -> [u32; LANES] {
        self.0.regs[reg::R0.into()..=reg::R5.into()][number].0
    }

    /// One of `ra0` to `ra31` and `rb0` to `rb31`.
    ///
    /// # Panics
    /// On any other address.
    pub fn register(&self, register: Reg) -> [u32; LANES] {
        assert!(register.is_file_register(), "{register:?} holds no value");
        self.0.reg(reg::file(register)).0
    }

    /// The lanes whose flags meet `cond`, with lane 0 as bit 0.
    pub fn lanes_where(&self, cond: Cond) -> u16 {
        let lanes = self.0.flags.mask(cond).0.into_iter().enumerate();
        lanes.fold(0, |bits, (lane, mask)| bits | (mask as u16 & 1) << lane)
    }
}

impl Emulator {
    /// The registers of QPU `number`.
    ///
    /// # Panics
    /// If there is no such QPU.
    pub fn qpu(&self, number: usize) -> QpuView<'_> {
        QpuView(&self.machine.qpus[number])
    }

    /// One of the VPM's 64 rows.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn vpm_row(&self, row: usize) -> [u32; LANES] {
        self.machine.shared.vpm.rows[row].0
    }

    /// Instructions that each QPU has ever run.
    pub fn instructions(&self) -> [u64; QPUS] {
        std::array::from_fn(|qpu| self.machine.qpus[qpu].executed)
    }

    /// A bit for each QPU that has interrupted the host and not been acknowledged.
    pub fn interrupts(&self) -> u16 {
        self.machine.shared.interrupts
    }

    /// Clears the interrupts of the QPUs whose bits are set.
    pub fn acknowledge_interrupts(&mut self, qpus: u16) {
        self.machine.shared.interrupts &= !qpus;
    }

    /// How many programs are waiting for a QPU, and how many have ever ended.
    pub(crate) fn queue_counts(&self) -> (usize, u64) {
        (self.machine.queue.len(), self.machine.ended)
    }

    /// For each QPU that has a program, the uniforms' address that it was launched with.
    pub(crate) fn running_uniforms(&self) -> [Option<u32>; QPUS] {
        (self.machine.running).map(|running| running.map(|running| running.launch.uniforms))
    }

    pub(crate) fn clear_queue(&mut self) {
        self.machine.queue.clear();
    }

    /// Drops writes to all but the first `rows` of the VPM.
    pub(crate) fn reserve_vpm(&mut self, rows: usize) {
        self.machine.shared.vpm.reserved_rows = rows.min(vpm::ROWS);
    }
}
