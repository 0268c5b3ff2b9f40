//! Registers and flags that a program reads before they hold anything of its own.

use crate::emu::Concern;
use crate::emu::machine::op::Input;
use crate::emu::machine::op::{ADD, MUL, Op, Source, Target};
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::reg;
use crate::emu::machine::thread::{Threads, W, Z};
use crate::isa::{AddOp, BranchCond, Cond, File, Instruction, MulOp, Reg, Rotation};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Registers {
    /// A bit for each register that has been written, in any lane.
    written: u128,
    flags_set: bool,
    vpm_write_set_up: bool,
    /// Which turn of which thread a fragment program was last seen in.
    turn: (u32, bool),
}

impl Registers {
    pub fn run(&mut self, qpu: &Qpu, op: &Op, report: &mut impl FnMut(Concern)) {
        if let Some(threads) = &qpu.fragment {
            self.follow(threads);
        }
        for index in inputs(op).filter(|index| self.written >> index & 1 == 0) {
            report(match index.checked_sub(reg::R0) {
                Some(number) => Concern::UninitialisedAccumulator { number },
                None => Concern::UninitialisedRegister(file_register(index)),
            });
        }
        if let Some(index) = qpu.read_too_soon(op)
            && inputs(op).any(|input| input == index)
        {
            report(Concern::ReadTooSoon(file_register(index)));
        }
        if qpu.sfu.len() > 0 && inputs(op).any(|input| input == reg::R4) {
            report(Concern::SfuBusy);
        }
        if !self.flags_set && reads_flags(op) {
            report(Concern::UninitialisedFlags);
        }

        self.flags_set |= op.flags.is_some();
        if op.sources.contains(&Source::Fragment(Input::Varying)) {
            self.written |= 1 << reg::R5;
        }
        if op.graphics && op.instruction.signal().loads_r4() {
            self.load_r4();
        }
        for target in op.targets() {
            match target {
                Target::Register(index) => self.written |= 1 << index,
                Target::R5Quads | Target::R5All => self.written |= 1 << reg::R5,
                Target::Sfu(_) => self.load_r4(),
                Target::Setup(File::B) => self.vpm_write_set_up = true,
                Target::Vpm if !self.vpm_write_set_up => report(Concern::WriteWithoutSetup),
                _ => {}
            }
        }
    }

    /// A thread keeps only its half of each file across a switch, and starts with W and Z.
    fn follow(&mut self, threads: &Threads) {
        const LOWER_HALVES: u128 = 0x0000_ffff_0000_ffff;
        if self.turn.0 != threads.turns {
            let (mut own, mut other) = (self.written, self.written >> 16);
            if self.turn.1 != threads.is_second {
                std::mem::swap(&mut own, &mut other);
            }
            self.written = own & LOWER_HALVES | (other & LOWER_HALVES) << 16;
            (self.turn, self.flags_set) = ((threads.turns, threads.is_second), false);
        }
        self.written |= 1 << W | 1 << Z;
    }

    pub fn load_r4(&mut self) {
        self.written |= 1 << reg::R4;
    }
}

fn file_register(index: u8) -> Reg {
    index.checked_sub(reg::FILE_B).map_or(Reg::a(index), Reg::b)
}

fn reads_flags(op: &Op) -> bool {
    match op.instruction {
        Instruction::Branch(branch) => branch.cond != BranchCond::Always,
        _ => (op.writes.iter()).any(|write| !matches!(write.cond, Cond::Never | Cond::Always)),
    }
}

/// The file registers and accumulators on whose values the instruction's effect depends.
fn inputs(op: &Op) -> impl Iterator<Item = u8> {
    let mut operands = [None; 5];
    match op.instruction {
        Instruction::Alu(alu) => {
            // x - x and its like are how programs make a zero.
            let cancels = [
                matches!(alu.add_op, AddOp::Sub | AddOp::Xor | AddOp::V8subs),
                alu.mul_op == MulOp::V8subs,
            ];
            let idle = [alu.add_op == AddOp::Nop, alu.mul_op == MulOp::Nop];
            for unit in [ADD, MUL] {
                let [a, b] = op.operands[unit];
                let kept = op.writes[unit].target != Target::None || op.flags == Some(unit as u8);
                if kept && !idle[unit] && !(cancels[unit] && a == b) {
                    (operands[2 * unit], operands[2 * unit + 1]) = (Some(a), Some(b));
                }
            }
            if matches!(op.rotation, Some((Rotation::ByR5, _))) && op.uses_mul_result() {
                operands[4] = Some(reg::R5);
            }
        }
        Instruction::Branch(_) => operands[0] = Some(reg::PORT_A),
        Instruction::Load(_) => {}
    }
    operands.into_iter().flatten().filter_map(|operand| {
        let operand = match op.unpack {
            Some((from, ..)) if operand == reg::UNPACKED => from,
            _ => operand,
        };
        match operand.checked_sub(reg::PORT_A) {
            None => Some(operand),
            Some(port) => match op.sources[usize::from(port)] {
                Source::Register(index) => Some(index),
                _ => None,
            },
        }
    })
}
