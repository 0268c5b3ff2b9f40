//! Registers and flags that a program reads before they hold anything of its own.

use crate::emu::Concern;
use crate::emu::machine::op::{Op, Target};
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::reg;
use crate::emu::machine::thread::{Threads, W, Z};
use crate::emu::math::Vector;
use crate::isa::{File, Instruction, Mux, Reg};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Registers {
    /// A bit for each register that has been written, in any lane.
    written: u128,
    /// The bits of each lane that the last instruction wrote in each file.
    last_writes: [Option<Vector>; 2],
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
        // `isa::usage` numbers registers as a QPU indexes them.
        let read = op.instruction.registers_read();
        let unwritten = read & !self.written;
        for index in (0..=reg::R5)
            .take_while(|index| unwritten >> index != 0)
            .filter(|index| unwritten >> index & 1 != 0)
        {
            report(match index.checked_sub(reg::R0) {
                Some(number) => Concern::UninitialisedAccumulator { number },
                None => Concern::UninitialisedRegister(file_register(index)),
            });
        }
        for (file, index) in [File::A, File::B].into_iter().zip(qpu.just_written) {
            if index != reg::NONE && read >> index & 1 != 0 && self.reads_last_write(qpu, op, file)
            {
                report(Concern::ReadTooSoon(file_register(index)));
            }
        }
        if qpu.sfu.len() > 0 && read >> reg::R4 & 1 != 0 {
            report(Concern::SfuBusy);
        }
        if !self.flags_set && op.instruction.reads_flags() {
            report(Concern::UninitialisedFlags);
        }

        self.flags_set |= op.flags.is_some();
        self.written |= op.instruction.registers_written();
        for write in op.writes {
            match write.target {
                Target::Register(index @ ..reg::R0) => {
                    let bits = write.pack.map_or(u32::MAX, |(mode, _)| mode.mask());
                    let lanes = qpu.flags.mask(write.cond).map(|lane| lane & bits);
                    self.last_writes[usize::from(index >= reg::FILE_B)] = Some(lanes);
                }
                Target::Setup(File::B) => self.vpm_write_set_up = true,
                Target::Vpm if !self.vpm_write_set_up => report(Concern::WriteWithoutSetup),
                _ => {}
            }
        }
    }

    /// Whether `op` uses a lane and a byte that the last instruction wrote in `file`.
    fn reads_last_write(&self, qpu: &Qpu, op: &Op, file: File) -> bool {
        let (Instruction::Alu(alu), Some(written)) =
            (&op.instruction, self.last_writes[file as usize])
        else {
            return true;
        };
        let port = if file == File::A { Mux::A } else { Mux::B };
        (0..2)
            .filter(|&unit| alu.inputs(unit).contains(&port))
            .any(|unit| {
                let used = qpu.flags.mask(alu.lanes_read(unit));
                written.zip(&used, |written, used| written & used & alu.bits_read(file))
                    != Vector::ZERO
            })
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
}

fn file_register(index: u8) -> Reg {
    index.checked_sub(reg::FILE_B).map_or(Reg::a(index), Reg::b)
}
