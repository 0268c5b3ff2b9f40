//! Instructions on general registers. They work on 32 bits unless their names say otherwise.

use super::{Assembler, Gpr, Label, Mem, Rm};

#[derive(Clone, Copy)]
pub enum Arith {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Cmp = 7,
}

#[derive(Clone, Copy)]
pub enum Shift {
    Left = 4,
    Right = 5,
}

/// When a jump is taken.
#[derive(Clone, Copy)]
pub enum Cc {
    Below = 2,
    AboveOrEqual = 3,
    Equal = 4,
    NotEqual = 5,
    Above = 7,
    Negative = 8,
    LessOrEqual = 14,
}

impl Assembler<'_> {
    fn legacy(&mut self, wide: bool, opcode: &[u8], reg: u8, rm: Rm) {
        let rex = u8::from(wide) << 3 | rm.extensions(reg);
        if rex != 0 {
            self.code.push(0x40 | rex);
        }
        self.code.extend(opcode);
        self.modrm(reg, rm, 1);
    }

    pub fn mov(&mut self, to: Gpr, from: impl Into<Rm>) {
        self.legacy(false, &[0x8b], to.0, from.into());
    }

    pub fn mov64(&mut self, to: Gpr, from: impl Into<Rm>) {
        self.legacy(true, &[0x8b], to.0, from.into());
    }

    pub fn mov_byte(&mut self, to: Gpr, from: Mem) {
        self.legacy(false, &[0x0f, 0xb6], to.0, from.into());
    }

    pub fn store(&mut self, to: Mem, from: Gpr) {
        self.legacy(false, &[0x89], from.0, to.into());
    }

    pub fn store64(&mut self, to: Mem, from: Gpr) {
        self.legacy(true, &[0x89], from.0, to.into());
    }

    /// `from` must be one of the first four registers.
    pub fn store_byte(&mut self, to: Mem, from: Gpr) {
        self.legacy(false, &[0x88], from.0, to.into());
    }

    pub fn set(&mut self, to: impl Into<Rm>, value: u32) {
        self.legacy(false, &[0xc7], 0, to.into());
        self.word(value);
    }

    pub fn lea(&mut self, to: Gpr, address: Mem) {
        self.legacy(false, &[0x8d], to.0, address.into());
    }

    pub fn arith(&mut self, op: Arith, to: Gpr, with: impl Into<Rm>) {
        self.legacy(false, &[(op as u8) << 3 | 3], to.0, with.into());
    }

    pub fn arith64(&mut self, op: Arith, to: Gpr, with: impl Into<Rm>) {
        self.legacy(true, &[(op as u8) << 3 | 3], to.0, with.into());
    }

    pub fn multiply(&mut self, to: Gpr, with: Gpr) {
        self.legacy(false, &[0x0f, 0xaf], to.0, with.into());
    }

    /// Harmless at any address.
    pub fn prefetch(&mut self, address: Mem) {
        self.legacy(false, &[0x0f, 0x18], 1, address.into());
    }

    /// The same, but only as far as the second cache, where it displaces nothing that is in use.
    pub fn prefetch_far(&mut self, address: Mem) {
        self.legacy(false, &[0x0f, 0x18], 2, address.into());
    }

    /// Both must be among the first four registers.
    pub fn add_low_bytes(&mut self, to: Gpr, with: Gpr) {
        self.legacy(false, &[0x02], to.0, with.into());
    }

    fn immediate(&mut self, wide: bool, op: Arith, to: Rm, value: u32) {
        if i8::try_from(value as i32).is_ok() {
            self.legacy(wide, &[0x83], op as u8, to);
            self.code.push(value as u8);
        } else {
            self.legacy(wide, &[0x81], op as u8, to);
            self.word(value);
        }
    }

    pub fn imm(&mut self, op: Arith, to: impl Into<Rm>, value: u32) {
        self.immediate(false, op, to.into(), value);
    }

    pub fn imm64(&mut self, op: Arith, to: Gpr, value: u32) {
        self.immediate(true, op, to.into(), value);
    }

    pub fn imm_byte(&mut self, op: Arith, to: Mem, value: u8) {
        self.legacy(false, &[0x80], op as u8, to.into());
        self.code.push(value);
    }

    pub fn test(&mut self, what: impl Into<Rm>, bits: u32) {
        self.legacy(false, &[0xf7], 0, what.into());
        self.word(bits);
    }

    pub fn shift(&mut self, way: Shift, what: Gpr, by: u32) {
        self.legacy(false, &[0xc1], way as u8, what.into());
        self.code.push(by as u8);
    }

    pub fn shift_by_rcx(&mut self, way: Shift, what: Gpr) {
        self.legacy(false, &[0xd3], way as u8, what.into());
    }

    pub fn push(&mut self, what: Gpr) {
        self.code.extend([0x40 | what.0 >> 3, 0x50 | what.0 & 7]);
    }

    pub fn pop(&mut self, what: Gpr) {
        self.code.extend([0x40 | what.0 >> 3, 0x58 | what.0 & 7]);
    }

    pub fn jump(&mut self, to: Label) {
        self.code.push(0xe9);
        self.distance_to(to);
    }

    pub fn jump_if(&mut self, cc: Cc, to: Label) {
        self.code.extend([0x0f, 0x80 | cc as u8]);
        self.distance_to(to);
    }

    pub fn jump_to(&mut self, address: Gpr) {
        self.legacy(false, &[0xff], 4, address.into());
    }

    pub fn ret(&mut self) {
        self.code.push(0xc3);
    }
}
