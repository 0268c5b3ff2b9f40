//! DMA of the usual shapes: whole rows both ways, and a store of a column of single words.

use std::mem::offset_of;

use super::control::Translator;
use super::frame::{DECODED, MEMORY, PAGES, SHARED, SPILL, T0, T1, in_qpu};
use super::lookup::{HIGHEST_DEFERRED, LOWEST_DEFERRED};
use super::x86::{Arith, Assembler, Cc, Compare, Label, Mem, RAX, RCX, RDX, Shift, VReg, op};
use crate::emu::machine::Shared;
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::vpm::{BYTES, ROW_BYTES, ROWS};
use crate::emu::memory::{PAGE, PHYSICAL};
use crate::isa::LANES;

const SETUP: Mem = in_qpu(offset_of!(Qpu, dma.store));
const LOAD_SETUP: Mem = in_qpu(offset_of!(Qpu, dma.load));
const LOAD_PITCH: Mem = in_qpu(offset_of!(Qpu, dma.load_pitch));
const STRIDE: Mem = in_qpu(offset_of!(Qpu, dma.store_stride));
/// There are too few general registers for these.
const PITCH: Mem = SPILL;
const FIRST: Mem = SPILL.plus(4);
const LAST: Mem = SPILL.plus(8);

/// The row that is being moved.
const IN_VPM: Mem = Mem::at(SHARED, offset_of!(Shared, vpm.rows)).indexed(RCX, 0);
const IN_MEMORY: Mem = Mem::at(MEMORY, 0).indexed(RAX, 0);

const LOAD_PITCH_BITS: u32 = 0x3fff;

/// The fields of a store's setup that give its kind, row length, direction and width.
const SHAPE: u32 = 0xc07f_4007;
const HORIZONTAL_WORDS: u32 = 0x8000_4000;

/// The fields of a load's setup that give its kind, width, row length, VPM pitch, direction and X.
const LOAD_SHAPE: u32 = 0xf0f0_f80f;
const WHOLE_ROWS: u32 = 0x8000_1000;

impl Translator<'_> {
    /// Leaves unless it loads whole rows, inside the VPM and from one buffer.
    pub fn dma_load(&mut self, address: VReg) {
        let (leave, x) = (self.leave(), &mut self.x);
        let field = |x: &mut Assembler<'_>, to, shift, mask| {
            x.mov(to, LOAD_SETUP);
            x.shift(Shift::Right, to, shift);
            x.imm(Arith::And, to, mask);
        };
        field(x, RAX, 0, LOAD_SHAPE);
        x.imm(Arith::Cmp, RAX, WHOLE_ROWS);
        x.jump_if(Cc::NotEqual, leave);
        // RDX: the rows after the first. A count of 0 means 16.
        field(x, RDX, 16, 15);
        x.imm(Arith::Sub, RDX, 1);
        x.imm(Arith::And, RDX, 15);
        field(x, RAX, 4, 127);
        x.lea(RCX, Mem::at(RAX, 0).indexed(RDX, 0));
        x.imm(Arith::Cmp, RCX, ROWS as u32);
        x.jump_if(Cc::AboveOrEqual, leave);
        x.shift(Shift::Left, RAX, ROW_BYTES.ilog2());
        x.store(FIRST, RAX);

        // The pitch is 8 times a power of two, or for a power of 0 has a setup of its own.
        let known = x.label();
        x.mov(RAX, LOAD_PITCH);
        x.imm(Arith::And, RAX, LOAD_PITCH_BITS);
        field(x, RCX, 24, 15);
        x.jump_if(Cc::Equal, known);
        x.set(RAX, 8);
        x.shift_by_rcx(Shift::Left, RAX);
        x.bind(known);
        x.store(PITCH, RAX);
        x.multiply(RAX, RDX);
        x.first_lane(RCX, address);
        x.imm(Arith::And, RCX, PHYSICAL & !3);
        x.store(LAST, RCX);
        x.lea(RAX, Mem::at(RAX, ROW_BYTES).indexed(RCX, 0));
        x.shift(Shift::Right, RCX, PAGE.ilog2());
        x.arith(Arith::Cmp, RAX, Mem::at(PAGES, 4).indexed(RCX, 3));
        x.jump_if(Cc::Above, leave);

        x.mov(RAX, LAST);
        x.mov(RCX, FIRST);
        let next_row = x.label_at(x.here());
        x.copy(IN_VPM, IN_MEMORY, T0);
        x.prefetch_far(IN_MEMORY.plus(2 * ROW_BYTES));
        step(x, next_row);
    }

    pub fn dma_store(&mut self, address: VReg) {
        let shape = |length: usize| HORIZONTAL_WORDS | (length as u32) << 16;
        let (column, done) = (self.x.label(), self.x.label());
        self.x.mov(RAX, SETUP);
        self.x.imm(Arith::And, RAX, SHAPE);
        self.x.imm(Arith::Cmp, RAX, shape(1));
        self.x.jump_if(Cc::Equal, column);
        self.x.imm(Arith::Cmp, RAX, shape(LANES));
        self.leave_if(Cc::NotEqual);
        self.store_rows(address, ROW_BYTES);
        self.x.jump(done);
        self.x.bind(column);
        self.store_rows(address, 4);
        self.x.bind(done);
    }

    /// Leaves unless the transfer stays inside the VPM, inside one buffer, and clear of all code.
    fn store_rows(&mut self, address: VReg, row_bytes: usize) {
        let (leave, x) = (self.leave(), &mut self.x);
        // RDX: the rows after the first. A count of 0 means 128.
        x.mov(RDX, SETUP);
        x.shift(Shift::Right, RDX, 23);
        x.imm(Arith::Sub, RDX, 1);
        x.imm(Arith::And, RDX, 127);
        // Y and X together count words from bit 3 up.
        x.mov(RAX, SETUP);
        x.shift(Shift::Right, RAX, 1);
        x.imm(Arith::And, RAX, 0x7ff << 2);
        x.store(FIRST, RAX);
        x.mov(RCX, RDX);
        x.shift(Shift::Left, RCX, ROW_BYTES.ilog2());
        x.arith(Arith::Add, RCX, RAX);
        x.imm(Arith::Cmp, RCX, (BYTES - row_bytes) as u32);
        x.jump_if(Cc::Above, leave);

        x.mov(RCX, STRIDE);
        x.imm(Arith::And, RCX, 0xffff);
        x.imm(Arith::Add, RCX, row_bytes as u32);
        x.store(PITCH, RCX);
        x.multiply(RCX, RDX);
        let start = |x: &mut Assembler<'_>| {
            x.first_lane(RAX, address);
            x.imm(Arith::And, RAX, PHYSICAL & !3);
        };
        start(x);
        // RCX: where the transfer ends in memory.
        x.lea(RCX, Mem::at(RCX, row_bytes).indexed(RAX, 0));
        let clear_of_code = x.label();
        x.arith(Arith::Cmp, RAX, DECODED.plus(4));
        x.jump_if(Cc::AboveOrEqual, clear_of_code);
        x.arith(Arith::Cmp, RCX, DECODED);
        x.jump_if(Cc::Above, leave);
        x.bind(clear_of_code);
        x.shift(Shift::Right, RAX, PAGE.ilog2());
        x.arith(Arith::Cmp, RCX, Mem::at(PAGES, 4).indexed(RAX, 3));
        x.jump_if(Cc::Above, leave);

        // A lookup that has yet to read these words must see what they were.
        x.imm(Arith::Sub, RCX, 4);
        x.store(LAST, RCX);
        x.broadcast(T1, LAST);
        x.binary(op::MIN, T1, T1, HIGHEST_DEFERRED);
        x.broadcast(T0, address);
        x.with(op::AND, T0, T0, PHYSICAL & !3);
        x.binary(op::MAX, T0, T0, LOWEST_DEFERRED);
        x.jump_if_any((T0.into(), Compare::NotGreater, T1.into()), T0, leave);

        start(x);
        x.mov(RCX, FIRST);
        let (from, to) = (IN_VPM, IN_MEMORY);
        let next_row = x.label_at(x.here());
        if row_bytes == ROW_BYTES {
            x.copy(to, from, T0);
            // Rows that lie far apart are more streams than the host can follow.
            x.prefetch_far(to.plus(2 * ROW_BYTES));
        } else {
            x.copy_word(to, from, T0);
        }
        step(x, next_row);
    }
}

/// Goes back to `next_row` while RDX counts any.
fn step(x: &mut Assembler<'_>, next_row: Label) {
    x.imm(Arith::Add, RCX, ROW_BYTES as u32);
    x.arith(Arith::Add, RAX, PITCH);
    x.imm(Arith::Sub, RDX, 1);
    x.jump_if(Cc::AboveOrEqual, next_row);
}
