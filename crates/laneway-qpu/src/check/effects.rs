//! What one word touches, as bit sets that the rules can test at a glance.

use crate::isa::usage::accumulator_bit;
use crate::isa::{Alu, Cond, File, Instruction, Reg, Rotation, Signal, addr};

/// A set of addresses, 0 to 63, in either space.
pub(super) type Addresses = u64;

pub(super) const fn only(addr: u8) -> Addresses {
    1 << addr
}

const fn span(first: u8, last: u8) -> Addresses {
    (u64::MAX >> (63 - last)) & (u64::MAX << first)
}

pub(super) const SFU: Addresses = span(addr::SFU_RECIP, addr::SFU_LOG);
pub(super) const TMU: Addresses = span(addr::TMU0_S, addr::TMU1_B);
pub(super) const TMU_S: Addresses = only(addr::TMU0_S) | only(addr::TMU1_S);
/// t, r and b, which only a texture lookup writes.
pub(super) const TEXTURE: Addresses = TMU & !TMU_S;
pub(super) const TILE: Addresses = span(addr::TILE_STENCIL, addr::TILE_ALPHA_MASK);
pub(super) const VPM_AND_DMA: Addresses = span(addr::VPM, addr::DMA_ADDRESS);
/// Everything that is written and is neither a file register nor an accumulator.
pub(super) const UNITS: Addresses =
    span(addr::TMU_NOSWAP, 63) & !only(addr::R5) & !only(addr::NONE);

#[derive(Clone, Copy)]
pub(super) struct Effects {
    pub(super) instruction: Instruction,
    pub(super) signal: Signal,
    /// The add and the mul output, where they write something.
    pub(super) outputs: [Option<(Reg, Cond)>; 2],
    pub(super) writes: Addresses,
    /// The addresses on the two ports. Most have a side effect even if no operand uses them.
    pub(super) ports: [Option<Reg>; 2],
    pub(super) reads: Addresses,
    /// One bit for each [`file_bit`] that is written, and for each whose value is used.
    pub(super) file_writes: u64,
    pub(super) file_reads: u64,
    /// Every register whose value is used, as `isa::usage` numbers them.
    pub(super) registers_read: u128,
    pub(super) reads_r4: bool,
    pub(super) rotation: Option<Rotation>,
}

/// `ra0` to `ra31` are the low bits and `rb0` to `rb31` the high ones.
pub(super) fn file_bit(register: Reg) -> u64 {
    u64::from(register.is_file_register()) << (register.addr % 32 + 32 * register.file as u8)
}

pub(super) fn file_register(bits: u64) -> Reg {
    match bits.trailing_zeros() as u8 {
        addr @ ..32 => Reg::a(addr),
        bit => Reg::b(bit - 32),
    }
}

impl Effects {
    pub(super) fn of(instruction: Instruction) -> Self {
        let outputs = instruction.writes();
        let registers_read = instruction.registers_read();
        let mut effects = Self {
            instruction,
            signal: instruction.signal(),
            outputs,
            writes: outputs
                .iter()
                .flatten()
                .fold(0, |set, (dest, _)| set | only(dest.addr)),
            file_writes: outputs
                .iter()
                .flatten()
                .fold(0, |set, &(dest, _)| set | file_bit(dest)),
            ports: [None; 2],
            reads: 0,
            registers_read,
            file_reads: registers_read as u64,
            reads_r4: registers_read & accumulator_bit(4) != 0,
            rotation: None,
        };
        if let Instruction::Alu(alu) = &instruction {
            effects.add_reads(alu);
        }
        effects
    }

    fn add_reads(&mut self, alu: &Alu) {
        let b = alu.small_imm().is_none().then_some(Reg::b(alu.raddr_b));
        self.ports =
            [Some(Reg::a(alu.raddr_a)), b].map(|port| port.filter(|port| port.addr != addr::NONE));
        self.reads = self
            .ports
            .iter()
            .flatten()
            .fold(0, |set, port| set | only(port.addr));
        self.rotation = alu.rotation().filter(|_| !alu.inputs(1).is_empty());
    }

    pub(super) fn is_branch(&self) -> bool {
        matches!(self.instruction, Instruction::Branch(_))
    }

    pub(super) fn reads_from(&self, file: File, addr: u8) -> bool {
        self.ports[file as usize].is_some_and(|port| port.addr == addr)
    }

    pub(super) fn writes_to(&self, register: Reg) -> bool {
        self.outputs
            .iter()
            .flatten()
            .any(|&(dest, _)| dest == register)
    }

    /// The name of a destination among `set`.
    pub(super) fn written(&self, set: Addresses) -> String {
        let dest = self
            .outputs
            .iter()
            .flatten()
            .find(|(dest, _)| only(dest.addr) & set != 0);
        dest.map_or_else(String::new, |(dest, _)| dest.write_name().into_owned())
    }

    pub(super) fn loads_from_tile(&self) -> bool {
        self.signal.loads_r4() && !self.loads_from_tmu()
    }

    pub(super) fn loads_from_tmu(&self) -> bool {
        matches!(self.signal, Signal::LoadTmu0 | Signal::LoadTmu1)
    }

    /// The first tile access waits for the scoreboard without being told to.
    pub(super) fn waits_for_scoreboard(&self) -> bool {
        self.signal == Signal::ScoreboardWait || self.loads_from_tile() || self.writes & TILE != 0
    }
}
