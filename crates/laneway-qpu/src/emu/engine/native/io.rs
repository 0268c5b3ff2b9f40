//! The common cases of uniforms, the VPM and locks. The rest leave.

use std::mem::offset_of;

use super::control::Translator;
use super::frame::{
    Home, LAST_STREAM, SHARED, SPILL, T0, T1, UNIFORM, UNIFORM_BASE, UNIFORM_END, in_qpu,
    open_uniforms,
};
use super::x86::{Arith, Cc, Gpr, Label, Lanes, Mem, RAX, RCX, Shift, VReg};
use crate::emu::machine::dma::Direction;
use crate::emu::machine::op::{Op, Source, Target};
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::reg;
use crate::emu::machine::vpm::{ROW_BYTES, ROWS};
use crate::emu::machine::{NOBODY, SEMAPHORE_MAX, Shared};
use crate::emu::math::Vector;
use crate::isa::{File, LANES, Semaphore};

const QPU_NUMBER: Mem = in_qpu(offset_of!(Qpu, number));
const READ_SETUP: Mem = in_qpu(offset_of!(Qpu, vpm.read));
const READS_LEFT: Mem = in_qpu(offset_of!(Qpu, vpm.reads_left));
const WRITE_SETUP: Mem = in_qpu(offset_of!(Qpu, vpm.write));
const MUTEX: Mem = Mem::at(SHARED, offset_of!(Shared, mutex_holder));

const STREAMS_AHEAD: u32 = 8;

/// Fields of a VPM setup word.
const SIZE: u32 = 3 << 8;
const SIZE_WORD: u32 = 2 << 8;
const HORIZONTAL: u32 = 1 << 11;

fn semaphore_count(semaphore: Semaphore) -> Mem {
    Mem::at(SHARED, offset_of!(Shared, semaphores)).plus(semaphore.number.into())
}

impl Translator<'_> {
    pub fn leave_if_private(&mut self) {
        if !std::mem::replace(&mut self.is_shared, true) {
            self.x.imm64(Arith::Cmp, SHARED, 0);
            self.leave_if(Cc::Equal);
        }
    }

    pub fn leave_unless_can_count(&mut self, semaphore: Semaphore) {
        let limit = if semaphore.acquire { 0 } else { SEMAPHORE_MAX };
        (self.x).imm_byte(Arith::Cmp, semaphore_count(semaphore), limit);
        self.leave_if(Cc::Equal);
    }

    pub fn count(&mut self, semaphore: Semaphore) {
        let change = if semaphore.acquire { u8::MAX } else { 1 };
        (self.x).imm_byte(Arith::Add, semaphore_count(semaphore), change);
    }

    /// What a port reads, with the effects of reading it put off until [`consume`](Self::consume).
    pub fn peek(&mut self, source: Source, port: usize) -> Option<Lanes> {
        let home = self.home(Home::Port(port));
        let staged = match home {
            Lanes::Reg(reg) => reg,
            Lanes::Mem(_) => T0,
        };
        match source {
            Source::None => return None,
            Source::Register(index) => return Some(self.home(Home::Register(index))),
            Source::Immediate(word) => return Some(self.x.splat(word)),
            Source::LaneNumber => return Some(self.x.constant(Vector::LANE_NUMBERS)),
            Source::Dma(_) => return Some(self.x.splat(0)),
            Source::Mutex => {
                self.x.imm_byte(Arith::Cmp, MUTEX, NOBODY);
                self.leave_if(Cc::NotEqual);
                return self.peek([Source::LaneNumber, Source::QpuNumber][port], port);
            }
            Source::QpuNumber => {
                self.x.mov_byte(RAX, QPU_NUMBER);
                self.x.store(SPILL, RAX);
                self.x.broadcast(staged, SPILL);
            }
            Source::Uniform => {
                self.x.arith(Arith::Cmp, UNIFORM, UNIFORM_END);
                self.leave_if(Cc::AboveOrEqual);
                (self.x).broadcast(staged, Mem::at(UNIFORM_BASE, 0).indexed(UNIFORM, 0));
            }
            Source::Vpm => self.peek_vpm(staged),
            Source::Leftover | Source::Fragment(_) => unreachable!("left to the interpreter"),
        }
        self.x.save(home, staged);
        Some(home)
    }

    /// The effects of an instruction's reads and of its signal.
    pub fn consume(&mut self, instruction: &Op) {
        let reads = |source| instruction.sources.contains(&source);
        if reads(Source::Uniform) && !instruction.targets().contains(&Target::UniformAddress) {
            self.x.imm(Arith::Add, UNIFORM, 4);
        }
        if reads(Source::Vpm) {
            self.step_vpm(READ_SETUP);
            self.x.imm(Arith::Sub, READS_LEFT, 1);
        }
        if reads(Source::Mutex) {
            self.x.mov_byte(RAX, QPU_NUMBER);
            self.x.store_byte(MUTEX, RAX);
        }
        if let Some(tmu) = instruction.loads_tmu() {
            self.load_result(tmu);
        }
    }

    pub fn write_io(&mut self, target: Target, value: VReg) {
        match target {
            Target::Lookup(tmu) => self.look_up(tmu, value),
            Target::Vpm => self.write_vpm(value),
            Target::Setup(file) => self.set_up(file, value),
            Target::Mutex => self.x.imm_byte(Arith::Or, MUTEX, NOBODY),
            Target::UniformAddress => self.restart_uniforms(value),
            Target::Dma(Direction::Store) => self.dma_store(value),
            Target::Dma(Direction::Load) => self.dma_load(value),
            Target::Sfu(function) => self.start_sfu(function, value),
            _ => unreachable!("left to the interpreter"),
        }
    }

    /// Programs hop between streams in ways that the host cannot foresee, mostly by equal steps.
    fn restart_uniforms(&mut self, address: VReg) {
        let x = &mut self.x;
        x.first_lane(UNIFORM, address);
        open_uniforms(x);
        x.mov(RAX, UNIFORM);
        x.arith(Arith::Sub, RAX, LAST_STREAM);
        x.store(LAST_STREAM, UNIFORM);
        x.lea(
            RAX,
            Mem::at(UNIFORM, 0).indexed(RAX, STREAMS_AHEAD.ilog2() as u8),
        );
        for line in 0..4 {
            let line = Mem::at(UNIFORM_BASE, 64 * line);
            x.prefetch(line.indexed(UNIFORM, 0));
            x.prefetch_far(line.indexed(RAX, 0));
        }
    }

    /// Leaves unless `setup` is for whole words. Gives where its row is; but for a column jumps to
    /// `vertical`, where [`column`](Self::column) must follow.
    fn row(&mut self, setup: Mem, vertical: Label) -> Mem {
        self.x.mov(RAX, setup);
        self.leave_if_field(RAX, SIZE, SIZE_WORD, Cc::NotEqual);
        self.x.test(RAX, HORIZONTAL);
        self.x.jump_if(Cc::Equal, vertical);
        self.x.imm(Arith::And, RAX, ROWS as u32 - 1);
        self.x.shift(Shift::Left, RAX, ROW_BYTES.ilog2());
        Mem::at(SHARED, offset_of!(Shared, vpm.rows)).indexed(RAX, 0)
    }

    /// Where lane 0 of the column is.
    fn column(&mut self) -> Mem {
        self.x.mov(RCX, RAX);
        self.x.imm(Arith::And, RCX, 15);
        self.x.imm(Arith::And, RAX, 48);
        self.x.shift(Shift::Left, RAX, ROW_BYTES.ilog2());
        self.x.lea(RAX, Mem::at(RAX, 0).indexed(RCX, 2));
        Mem::at(SHARED, offset_of!(Shared, vpm.rows)).indexed(RAX, 0)
    }

    fn leave_unless_can_read_vpm(&mut self) {
        self.x.imm(Arith::Cmp, READS_LEFT, 0);
        self.leave_if(Cc::Equal);
        (self.x).imm(Arith::Cmp, in_qpu(offset_of!(Qpu, vpm.queued_count)), 0);
        self.leave_if(Cc::NotEqual);
    }

    /// A read through port A that only waits. All that can be seen of it is the latch's last quad.
    pub fn skim_vpm(&mut self) {
        self.leave_unless_can_read_vpm();
        let latch = Home::Register(reg::PORT_A).memory();
        let (vertical, done) = (self.x.label(), self.x.label());
        let row = self.row(READ_SETUP, vertical);
        self.x.copy(latch, row, T0);
        self.x.jump(done);
        self.x.bind(vertical);
        let column = self.column();
        for lane in LANES - 4..LANES {
            self.x.mov(RCX, column.plus(ROW_BYTES * lane));
            self.x.store(latch.plus(4 * lane), RCX);
        }
        self.x.bind(done);
    }

    fn peek_vpm(&mut self, to: VReg) {
        self.leave_unless_can_read_vpm();
        let (vertical, done) = (self.x.label(), self.x.label());
        let row = self.row(READ_SETUP, vertical);
        self.x.load(to, row);
        self.x.jump(done);
        self.x.bind(vertical);
        let column = self.column();
        self.x
            .gather(to, T1, |_, lane| column.plus(ROW_BYTES * lane));
        self.x.bind(done);
    }

    fn write_vpm(&mut self, value: VReg) {
        let (vertical, done) = (self.x.label(), self.x.label());
        let row = self.row(WRITE_SETUP, vertical);
        self.x.save(row, value);
        self.x.jump(done);
        self.x.bind(vertical);
        let column = self.column();
        self.x.save(SPILL, value);
        for lane in 0..LANES {
            self.x.mov(RCX, SPILL.plus(4 * lane));
            self.x.store(column.plus(ROW_BYTES * lane), RCX);
        }
        self.x.bind(done);
        self.step_vpm(WRITE_SETUP);
    }

    /// Adds the stride to the address. Whole words use only its low six bits.
    fn step_vpm(&mut self, setup: Mem) {
        self.x.mov(RAX, setup);
        self.x.mov(RCX, RAX);
        self.x.shift(Shift::Right, RCX, 12);
        self.x.add_low_bytes(RAX, RCX);
        self.x.store(setup, RAX);
    }

    /// Keeps the word in the place for its kind, as [`Setup`](crate::isa::setup::Setup) tells them.
    fn set_up(&mut self, file: File, value: VReg) {
        let (dma, extension, done) = (self.x.label(), self.x.label(), self.x.label());
        self.x.first_lane(RAX, value);
        self.x.test(RAX, !0);
        self.x.jump_if(Cc::Negative, dma);
        self.x.test(RAX, 1 << 30);
        self.leave_if(Cc::NotEqual);
        self.leave_if_field(RAX, SIZE, SIZE, Cc::Equal);
        if file == File::A {
            self.x.imm(Arith::Cmp, READS_LEFT, 0);
            self.leave_if(Cc::NotEqual);
            self.x.store(READ_SETUP, RAX);
            // A count of 0 means 16.
            self.x.shift(Shift::Right, RAX, 20);
            self.x.imm(Arith::Sub, RAX, 1);
            self.x.imm(Arith::And, RAX, 15);
            self.x.imm(Arith::Add, RAX, 1);
            self.x.store(READS_LEFT, RAX);
        } else {
            self.x.store(WRITE_SETUP, RAX);
        }
        self.x.jump(done);

        self.x.bind(dma);
        let (basic, extended) = if file == File::A {
            self.compare_field(RAX, 15 << 28, 9 << 28);
            self.x.jump_if(Cc::Equal, extension);
            (offset_of!(Qpu, dma.load), offset_of!(Qpu, dma.load_pitch))
        } else {
            self.x.test(RAX, 1 << 30);
            self.x.jump_if(Cc::NotEqual, extension);
            self.leave_if_field(RAX, 7, 1, Cc::Equal);
            let stride = offset_of!(Qpu, dma.store_stride);
            (offset_of!(Qpu, dma.store), stride)
        };
        self.x.store(in_qpu(basic), RAX);
        self.x.jump(done);
        self.x.bind(extension);
        self.x.store(in_qpu(extended), RAX);
        self.x.bind(done);
    }

    fn compare_field(&mut self, word: Gpr, field: u32, value: u32) {
        self.x.mov(RCX, word);
        self.x.imm(Arith::And, RCX, field);
        self.x.imm(Arith::Cmp, RCX, value);
    }

    fn leave_if_field(&mut self, word: Gpr, field: u32, value: u32, cc: Cc) {
        self.compare_field(word, field, value);
        self.leave_if(cc);
    }
}
