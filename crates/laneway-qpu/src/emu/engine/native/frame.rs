//! Where translated code keeps things, and how it is entered and left.

use std::mem::{MaybeUninit, offset_of};

use super::x86::{
    Arith, Assembler, CONSTANTS, Compare, Constants, Gpr, Lanes, Mem, RAX, RCX, RDX, Shift, VReg,
};
use super::{Exit, Start};
use crate::emu::machine::Shared;
use crate::emu::machine::fifo::Fifo;
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::reg;
use crate::emu::math::Vector;
use crate::emu::memory::{Extent, PAGE, PHYSICAL};
use crate::isa::{Cond, INSTRUCTION_BYTES};

/// What the entry stub is given.
#[repr(C)]
pub(super) struct Frame<'a> {
    pub scratch: MaybeUninit<[Vector; 4]>,
    pub qpu: *mut Qpu,
    pub shared: Option<&'a mut Shared>,
    /// Where physical address 0 would be.
    pub memory: *const u8,
    pub pages: *const Extent,
    pub constants: *const Vector,
    pub links: *const Link,
    pub code: *const u8,
    /// Instructions left in the turn, counted down at the end of each block.
    pub fuel: i64,
    /// The physical addresses between which all decoded code lies.
    pub decoded: Extent,
    /// The caller's floating-point mode, and ours.
    pub mxcsr: [u32; 2],
    /// Where the last stream of uniforms began.
    pub last_stream: u32,
}

/// A place in the table by which blocks find each other.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub(super) struct Link {
    /// The block's address plus one, so that an empty place matches nothing.
    pub key: u32,
    pub offset: u32,
    pub reads: [u8; 2],
}

impl Link {
    pub const COUNT: usize = 1 << 12;

    pub fn new(pc: u32, start: Start) -> Self {
        Self {
            key: pc + 1,
            offset: start.offset,
            reads: start.reads,
        }
    }

    pub fn slot(pc: u32) -> usize {
        (pc / INSTRUCTION_BYTES) as usize % Self::COUNT
    }
}

// RAX, RCX and RDX are free for any use.
/// The bus address of the next uniform.
pub(super) const UNIFORM: Gpr = Gpr(3);
/// The bus address where the buffer of uniforms ends.
pub(super) const UNIFORM_END: Gpr = Gpr(5);
/// Null in a private turn.
pub(super) const SHARED: Gpr = Gpr(6);
const FRAME: Gpr = Gpr(7);
pub(super) const MEMORY: Gpr = Gpr(8);
pub(super) const PAGES: Gpr = Gpr(9);
pub(super) const LINKS: Gpr = Gpr(10);
pub(super) const FUEL: Gpr = Gpr(11);
const QPU: Gpr = Gpr(12);
/// What to add to [`UNIFORM`] for a host address.
pub(super) const UNIFORM_BASE: Gpr = Gpr(13);
pub(super) const CODE: Gpr = Gpr(15);
const CALLEE_SAVED: [Gpr; 6] = [UNIFORM, UNIFORM_END, QPU, UNIFORM_BASE, CONSTANTS, CODE];

/// The add ALU's result.
pub(super) const SUM: VReg = VReg(0);
/// The mul ALU's result.
pub(super) const PRODUCT: VReg = VReg(1);
pub(super) const T0: VReg = VReg(2);
pub(super) const T1: VReg = VReg(3);

/// Round toward zero, flush denormal inputs and results, and raise no exceptions. The flags for
/// exceptions start set, which spares some processors from stopping to set them.
const QPU_FLOAT_MODE: u32 = 0xffff;

pub(super) const EXITS: [Exit; 4] = [Exit::Interpret, Exit::GaveUp, Exit::Unlinked, Exit::Spent];

/// Where each of [`EXITS`] is in the arena.
pub(super) type Stubs = [usize; EXITS.len()];

pub(super) const fn in_qpu(offset: usize) -> Mem {
    Mem::at(QPU, offset)
}

pub(super) const DECODED: Mem = Mem::at(FRAME, offset_of!(Frame, decoded));

pub(super) const LAST_STREAM: Mem = Mem::at(FRAME, offset_of!(Frame, last_stream));

/// Memory for a vector on its way to or from the general registers.
pub(super) const SPILL: Mem = scratch(3);

const fn scratch(index: usize) -> Mem {
    Mem::at(
        FRAME,
        offset_of!(Frame, scratch) + index * size_of::<Vector>(),
    )
}

/// A vector that lives in a host register if there are enough of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// One of [`Qpu::regs`].
    Register(u8),
    FlagValue,
    FlagCarry,
    /// What a port has read in this instruction, if that is nowhere else.
    Port(usize),
    /// The carries that this instruction will set.
    NewCarry,
}

impl Home {
    /// Those that outlast a block, in the order in which they get host registers.
    const KEPT: [Self; 8] = [
        Self::Register(reg::R0),
        Self::Register(reg::R0 + 1),
        Self::Register(reg::R0 + 2),
        Self::Register(reg::R0 + 3),
        Self::Register(reg::R4),
        Self::Register(reg::R5),
        Self::FlagValue,
        Self::FlagCarry,
    ];
    const PASSING: [Self; 3] = [Self::Port(0), Self::Port(1), Self::NewCarry];

    /// The flag word that `cond` reads, if any.
    pub fn flag_of(cond: Cond) -> Option<Self> {
        match cond {
            Cond::Never | Cond::Always => None,
            Cond::CarrySet | Cond::CarryClear => Some(Self::FlagCarry),
            _ => Some(Self::FlagValue),
        }
    }

    /// How that word compares with zero where `cond` holds.
    pub fn test_of(cond: Cond) -> Compare {
        match cond {
            Cond::ZeroSet => Compare::Equal,
            Cond::ZeroClear => Compare::NotEqual,
            Cond::NegativeSet | Cond::CarrySet => Compare::Less,
            _ => Compare::NotLess,
        }
    }

    pub fn lanes(self, wide: bool) -> Lanes {
        let registers = T1.0 + 1..if wide { 16 } else { 8 };
        let mut pinned = Self::KEPT.into_iter().chain(Self::PASSING).zip(registers);
        match pinned.find(|&(home, _)| home == self) {
            Some((_, number)) => VReg(number).into(),
            None => self.memory().into(),
        }
    }

    pub fn memory(self) -> Mem {
        match self {
            Self::Register(index) => {
                in_qpu(offset_of!(Qpu, regs) + usize::from(index) * size_of::<Vector>())
            }
            Self::FlagValue => in_qpu(offset_of!(Qpu, flags.value)),
            Self::FlagCarry => in_qpu(offset_of!(Qpu, flags.carry)),
            Self::Port(port) => scratch(port),
            Self::NewCarry => scratch(2),
        }
    }
}

/// Points the uniform registers at the stream whose address is in [`UNIFORM`].
pub(super) fn open_uniforms(x: &mut Assembler<'_>) {
    x.imm(Arith::And, UNIFORM, !3);
    x.mov(RAX, UNIFORM);
    x.imm(Arith::And, RAX, PHYSICAL);
    x.shift(Shift::Right, RAX, PAGE.ilog2());
    x.mov(UNIFORM_END, Mem::at(PAGES, 4).indexed(RAX, 3));
    x.imm(Arith::And, UNIFORM_END, !3);
    x.mov(RAX, UNIFORM);
    x.imm(Arith::And, RAX, !PHYSICAL);
    x.arith(Arith::Or, UNIFORM_END, RAX);
    x.mov64(UNIFORM_BASE, MEMORY);
    x.arith64(Arith::Sub, UNIFORM_BASE, RAX);
}

/// The code at the start of the arena: `fn(frame, offset of a block) -> index into EXITS`.
pub(super) fn entry_and_exits(wide: bool, constants: &mut Constants) -> (Vec<u8>, Stubs) {
    let mut x = Assembler::new(wide, 0, constants);
    let field = |offset| Mem::at(FRAME, offset);
    let theirs = field(offset_of!(Frame, mxcsr));
    let ours = theirs.plus(4);
    let uniform_address = in_qpu(offset_of!(Qpu, uniform_address));
    let pinned = Home::KEPT
        .into_iter()
        .filter_map(|home| match home.lanes(wide) {
            Lanes::Reg(reg) => Some((reg, home.memory())),
            Lanes::Mem(_) => None,
        });

    CALLEE_SAVED.into_iter().for_each(|reg| x.push(reg));
    let second_argument = Gpr(6);
    x.mov64(RCX, second_argument);
    for (reg, offset) in [
        (QPU, offset_of!(Frame, qpu)),
        (SHARED, offset_of!(Frame, shared)),
        (MEMORY, offset_of!(Frame, memory)),
        (PAGES, offset_of!(Frame, pages)),
        (CONSTANTS, offset_of!(Frame, constants)),
        (LINKS, offset_of!(Frame, links)),
        (CODE, offset_of!(Frame, code)),
        (FUEL, offset_of!(Frame, fuel)),
    ] {
        x.mov64(reg, field(offset));
    }
    x.save_float_mode(theirs);
    x.set(ours, QPU_FLOAT_MODE);
    x.load_float_mode(ours);
    x.mov(UNIFORM, uniform_address);
    open_uniforms(&mut x);
    pinned.clone().for_each(|(reg, home)| x.load(reg, home));
    x.arith64(Arith::Add, RCX, CODE);
    x.jump_to(RCX);

    let leave = x.label();
    let stubs = std::array::from_fn(|exit| {
        let stub = x.here();
        x.set(RAX, exit as u32);
        x.jump(leave);
        stub
    });
    x.bind(leave);
    pinned.for_each(|(reg, home)| x.save(home, reg));
    x.store(uniform_address, UNIFORM);
    x.store64(field(offset_of!(Frame, fuel)), FUEL);
    x.load_float_mode(theirs);
    x.zero_upper_halves();
    CALLEE_SAVED.into_iter().rev().for_each(|reg| x.pop(reg));
    x.ret();
    (x.finish(), stubs)
}

/// One of a QPU's FIFOs, by its offset.
#[derive(Clone, Copy)]
pub(super) struct Queue(usize);

impl Queue {
    pub const SFU: Self = Self(offset_of!(Qpu, sfu));

    pub fn lookups(tmu: u8) -> Self {
        Self(offset_of!(Qpu, lookups) + usize::from(tmu) * size_of::<Fifo>())
    }

    pub fn pushed(self) -> Mem {
        in_qpu(self.0 + offset_of!(Fifo, pushed))
    }

    pub fn popped(self) -> Mem {
        in_qpu(self.0 + offset_of!(Fifo, popped))
    }

    /// The slot that one of its counters points at, and that slot's mark, by way of RDX.
    pub fn slot(self, x: &mut Assembler<'_>, counter: Mem) -> (Mem, Mem) {
        x.mov(RDX, counter);
        x.imm(Arith::And, RDX, Fifo::DEPTH - 1);
        x.shift(Shift::Left, RDX, size_of::<u64>().ilog2());
        let slot = in_qpu(self.0 + offset_of!(Fifo, slots)).indexed(RDX, 3);
        (
            slot,
            in_qpu(self.0 + offset_of!(Fifo, deferred)).indexed(RDX, 0),
        )
    }
}
