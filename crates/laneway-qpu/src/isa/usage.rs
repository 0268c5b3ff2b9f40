//! Which parts of a word have an effect. The checker and the emulator's hazards both go by this.

use super::{
    AddOp, Alu, Cond, File, Instruction, MulOp, Mux, Output, Pack, Reg, Rotation, SmallImm, Unpack,
    addr,
};

const ADD: usize = 0;
const MUL: usize = 1;

impl Output {
    /// The destination and the condition of the add output, and of the mul output.
    pub(crate) fn writes(&self) -> [(Reg, Cond); 2] {
        [
            (self.add_dest(), self.add_cond),
            (self.mul_dest(), self.mul_cond),
        ]
    }

    /// The same output with a fixed value in each field that has no effect. `flags` is the unit that
    /// would set them.
    fn canonical(mut self, flags: usize) -> Self {
        self.set_flags &= self.writes()[flags].1 != Cond::Never;
        let units = [
            (&mut self.add_addr, &mut self.add_cond),
            (&mut self.mul_addr, &mut self.mul_cond),
        ];
        for (unit, (address, cond)) in units.into_iter().enumerate() {
            if *cond == Cond::Never || *address == addr::NONE && !(self.set_flags && unit == flags)
            {
                (*address, *cond) = (addr::NONE, Cond::Never);
            }
        }
        let packed = if self.pm { MUL } else { usize::from(self.swap) };
        if self.writes()[packed].0.addr == addr::NONE {
            self.pack = Pack::None;
        }
        self.swap &= depends_on_file(self.add_addr)
            || depends_on_file(self.mul_addr)
            || !self.pm && self.pack != Pack::None;
        self
    }
}

/// Whether a write to `address` does one thing in A space and another in B space.
fn depends_on_file(address: u8) -> bool {
    matches!(
        address,
        ..32 | addr::R5
            | addr::UNIFORM_ADDRESS
            | addr::COORD
            | addr::MS_REV_FLAGS
            | addr::VPM_SETUP
            | addr::DMA_ADDRESS
    )
}

impl Alu {
    /// The operands of the add ALU (0) or the mul ALU (1).
    pub(crate) fn operands(&self, unit: usize) -> &[Mux] {
        match (unit, self.add_op, self.mul_op) {
            (ADD, AddOp::Nop, _) | (MUL, _, MulOp::Nop) => &[],
            (ADD, op, _) if op.is_unary() => &self.add_args[..1],
            (ADD, ..) => &self.add_args,
            _ => &self.mul_args,
        }
    }

    fn flags_unit(&self) -> usize {
        if self.add_op == AddOp::Nop { MUL } else { ADD }
    }

    /// Whether an ALU's result sets the flags.
    pub(crate) fn sets_flags(&self, unit: usize) -> bool {
        self.output.set_flags
            && unit == self.flags_unit()
            && self.output.writes()[unit].1 != Cond::Never
    }

    pub(crate) fn rotation(&self) -> Option<Rotation> {
        self.small_imm().and_then(SmallImm::rotation)
    }

    /// The operand whose value an ALU passes on as it is.
    pub(crate) fn copied(&self, unit: usize) -> Option<Mux> {
        let (is_move, [a, b]) = match unit {
            ADD => (matches!(self.add_op, AddOp::Or | AddOp::And), self.add_args),
            _ => (
                matches!(self.mul_op, MulOp::V8min | MulOp::V8max) && self.rotation().is_none(),
                self.mul_args,
            ),
        };
        (is_move && a == b && self.output.pack == Pack::None).then_some(a)
    }

    /// Where an ALU's result goes, and in which lanes, unless that changes nothing.
    pub(crate) fn write(&self, unit: usize) -> Option<(Reg, Cond)> {
        let (dest, cond) = self.output.writes()[unit];
        let is_own = |mux: Mux| mux.code() <= Mux::R3.code() && dest.addr == addr::R0 + mux.code();
        // An idle mul ALU still gives part of its last result, but an idle add ALU gives nothing.
        let is_idle = unit == ADD && self.add_op == AddOp::Nop;
        let changes = dest.addr != addr::NONE
            && cond != Cond::Never
            && !is_idle
            && !self.copied(unit).is_some_and(is_own);
        changes.then_some((dest, cond))
    }

    /// The operands on whose values an ALU's effect depends.
    pub(crate) fn inputs(&self, unit: usize) -> &[Mux] {
        // x - x and its like are how programs make a zero.
        let cancels = match unit {
            ADD => matches!(self.add_op, AddOp::Sub | AddOp::Xor | AddOp::V8subs),
            _ => self.mul_op == MulOp::V8subs,
        };
        match self.operands(unit) {
            _ if self.write(unit).is_none() && !self.sets_flags(unit) => &[],
            [a, b] if cancels && a == b => &[],
            operands => operands,
        }
    }

    /// The bits of a register of `file` that its operand depends on.
    pub(crate) fn bits_read(&self, file: File) -> u32 {
        match self.unpack {
            _ if file == File::B || self.output.pm => u32::MAX,
            Unpack::None => u32::MAX,
            Unpack::HalfA => 0x0000_ffff,
            Unpack::HalfB => 0xffff_0000,
            Unpack::ByteA => 0x0000_00ff,
            Unpack::ByteB => 0x0000_ff00,
            Unpack::ByteC => 0x00ff_0000,
            Unpack::ByteD | Unpack::ReplicateD => 0xff00_0000,
        }
    }

    /// The condition that picks the lanes in which an ALU's operands matter.
    pub(crate) fn lanes_read(&self, unit: usize) -> Cond {
        let (dest, cond) = self.output.writes()[unit];
        let stays_in_lane = dest.addr <= addr::R3 || dest.addr == addr::NONE;
        if stays_in_lane && (unit == ADD || self.rotation().is_none()) {
            cond
        } else {
            Cond::Always
        }
    }

    fn canonical(mut self) -> Self {
        let filled = |operands: &[Mux]| {
            [operands.first(), operands.last()].map(|mux| *mux.unwrap_or(&Mux::R0))
        };
        (self.add_args, self.mul_args) = (filled(self.operands(ADD)), filled(self.operands(MUL)));
        if self.add_op == AddOp::Nop {
            self.output.add_cond = Cond::Never;
        }
        self.output = self.output.canonical(self.flags_unit());
        let unpacked = if self.output.pm { Mux::R4 } else { Mux::A };
        if !(self.operands(ADD).contains(&unpacked) || self.operands(MUL).contains(&unpacked)) {
            self.unpack = Unpack::None;
        }
        self.output.pm &= self.unpack != Unpack::None || self.output.pack != Pack::None;
        self
    }
}

impl Instruction {
    /// The same instruction with a fixed value in each field that has no effect.
    pub(crate) fn canonical(self) -> Self {
        match self {
            Self::Alu(alu) => Self::Alu(alu.canonical()),
            Self::Load(mut load) => {
                load.output = load.output.canonical(ADD);
                load.output.pm &= load.output.pack != Pack::None;
                Self::Load(load)
            }
            Self::Branch(mut branch) => {
                branch.raddr &= if branch.adds_register { u8::MAX } else { 1 };
                branch.swap &= depends_on_file(branch.add_addr) || depends_on_file(branch.mul_addr);
                Self::Branch(branch)
            }
        }
    }

    /// Whether two words differ only in bits that have no effect.
    pub(crate) fn are_equivalent(a: u64, b: u64) -> bool {
        let canonical = |word| Self::decode(word).ok().map(Self::canonical);
        canonical(a).is_some_and(|a| Some(a) == canonical(b))
    }

    /// Whether its effect depends on the flags.
    pub(crate) fn reads_flags(&self) -> bool {
        let is_test = |cond| !matches!(cond, Cond::Always | Cond::Never);
        match self {
            Self::Alu(alu) => [ADD, MUL].into_iter().any(|unit| {
                (alu.write(unit).is_some() || alu.sets_flags(unit))
                    && is_test(alu.output.writes()[unit].1)
            }),
            Self::Load(load) => load
                .output
                .canonical(ADD)
                .writes()
                .into_iter()
                .any(|(_, cond)| is_test(cond)),
            Self::Branch(branch) => branch.cond != super::BranchCond::Always,
        }
    }

    /// Whether it sets the flags, if it is not a branch that is not taken.
    pub(crate) fn sets_flags(&self) -> bool {
        match self {
            Self::Alu(alu) => alu.sets_flags(alu.flags_unit()),
            Self::Load(load) => load.output.canonical(ADD).set_flags,
            Self::Branch(branch) => branch.sets_flags(),
        }
    }

    /// What its two outputs change, and in which lanes.
    pub(crate) fn writes(&self) -> [Option<(Reg, Cond)>; 2] {
        let changes = |write @ (dest, cond): (Reg, Cond)| {
            (dest.addr != addr::NONE && cond != Cond::Never).then_some(write)
        };
        match self {
            Self::Alu(alu) => [ADD, MUL].map(|unit| alu.write(unit)),
            Self::Load(load) => load.output.writes().map(changes),
            Self::Branch(branch) => branch
                .link_dests()
                .map(|dest| changes((dest, Cond::Always))),
        }
    }

    /// The registers on whose values its effect depends, as [`register_bit`]s.
    pub(crate) fn registers_read(&self) -> u128 {
        let alu = match self {
            Self::Alu(alu) => alu,
            Self::Branch(branch) if branch.adds_register => {
                return register_bit(Reg::a(branch.raddr));
            }
            _ => return 0,
        };
        let file = |register: Reg| {
            if register.is_file_register() {
                register_bit(register)
            } else {
                0
            }
        };
        let bit = |mux: &Mux| match mux {
            Mux::A => file(Reg::a(alu.raddr_a)),
            Mux::B if alu.small_imm().is_some() => 0,
            Mux::B => file(Reg::b(alu.raddr_b)),
            accumulator => accumulator_bit(accumulator.code()),
        };
        let by_r5 = alu.rotation() == Some(Rotation::ByR5) && !alu.inputs(MUL).is_empty();
        let inputs = alu.inputs(ADD).iter().chain(alu.inputs(MUL));
        inputs
            .chain(by_r5.then_some(&Mux::R5))
            .fold(0, |bits, mux| bits | bit(mux))
    }

    /// The registers to which it gives a value, now or soon, as [`register_bit`]s.
    pub(crate) fn registers_written(&self) -> u128 {
        let written = self.writes().into_iter().flatten();
        let varying = matches!(self, Self::Alu(alu) if alu.raddr_a == addr::VARYING || alu.small_imm().is_none() && alu.raddr_b == addr::VARYING);
        let loaded = (u128::from(self.signal().loads_r4()) * accumulator_bit(4))
            | (u128::from(varying) * accumulator_bit(5));
        written.fold(loaded, |bits, (dest, _)| bits | register_bit(dest))
    }
}

/// A bit for the register that a write to `dest` fills: file A from 0, file B from 32, and the
/// accumulators from 64.
pub(crate) fn register_bit(dest: Reg) -> u128 {
    match dest.addr {
        ..32 => 1 << (dest.addr + 32 * dest.file as u8),
        addr::R0..=addr::R3 => accumulator_bit(dest.addr - addr::R0),
        addr::SFU_RECIP..=addr::SFU_LOG => accumulator_bit(4),
        addr::R5 => accumulator_bit(5),
        _ => 0,
    }
}

pub(crate) const fn accumulator_bit(number: u8) -> u128 {
    1 << (64 + number)
}
