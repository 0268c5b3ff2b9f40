//! The two ALUs. Operands are never in the four working registers. Floats may come out as −0.

use super::control::Translator;
use super::frame::{Home, PRODUCT, SUM, T0, T1};
use super::x86::{Compare, Lanes, VReg, op};
use crate::emu::machine::op::Op;
use crate::emu::machine::reg;
use crate::emu::math::float::EXPONENT;
use crate::emu::math::{SIGN, Vector};
use crate::isa::{AddOp, MulOp, Rotation};

impl Translator<'_> {
    /// Leaves the result in `SUM`, and says where the carries are, if they are wanted.
    pub fn add(&mut self, operation: AddOp, a: Lanes, b: Lanes, wants_carry: bool) -> Lanes {
        self.add_result(operation, a, b);
        if wants_carry && self.add_carry(operation, a, b) {
            let home = self.home(Home::NewCarry);
            self.x.save(home, T0);
            home
        } else {
            self.x.splat(0)
        }
    }

    fn add_result(&mut self, operation: AddOp, a: Lanes, b: Lanes) {
        let x = &mut self.x;
        match operation {
            AddOp::Nop => {}
            AddOp::Or if a == b => x.load(SUM, a),
            AddOp::Fadd => x.binary(op::FADD, SUM, a, b),
            AddOp::Fsub => x.binary(op::FSUB, SUM, a, b),
            AddOp::Fmin | AddOp::Fmax => {
                self.float_greater(a, b);
                self.x.binary(op::XOR, SUM, a, b);
                self.x.binary(op::AND, SUM, SUM, T0);
                let unless_greater = if operation == AddOp::Fmin { a } else { b };
                self.x.binary(op::XOR, SUM, SUM, unless_greater);
            }
            AddOp::Fminabs | AddOp::Fmaxabs => {
                x.with(op::AND, T0, a, !SIGN);
                x.with(op::AND, T1, b, !SIGN);
                let smaller = operation == AddOp::Fminabs;
                x.binary(if smaller { op::MIN } else { op::MAX }, SUM, T0, T1);
            }
            AddOp::Ftoi => {
                x.unary(op::TO_INT, SUM, a);
                let out_of_range = (SUM.into(), Compare::Equal, x.splat(SIGN));
                let leave = self.leave();
                self.x.jump_if_any(out_of_range, T0, leave);
            }
            AddOp::Itof => x.unary(op::TO_FLOAT, SUM, a),
            AddOp::Add => x.binary(op::ADD, SUM, a, b),
            AddOp::Sub => x.binary(op::SUB, SUM, a, b),
            AddOp::Shr | AddOp::Asr | AddOp::Shl | AddOp::Ror => self.shift(operation, a, b),
            AddOp::Min => x.binary(op::MIN, SUM, a, b),
            AddOp::Max => x.binary(op::MAX, SUM, a, b),
            AddOp::And => x.binary(op::AND, SUM, a, b),
            AddOp::Or => x.binary(op::OR, SUM, a, b),
            AddOp::Xor => x.binary(op::XOR, SUM, a, b),
            AddOp::Not => x.with(op::XOR, SUM, a, !0),
            AddOp::V8adds => x.binary(op::BYTE_ADD, SUM, a, b),
            AddOp::V8subs => x.binary(op::BYTE_SUB, SUM, a, b),
            AddOp::Clz => unreachable!("left to the interpreter"),
        }
    }

    /// Leaves the carries in `T0`, or gives `false` if they are all clear. It finds `T0` and `T1`
    /// as [`add_result`](Self::add_result) left them.
    fn add_carry(&mut self, operation: AddOp, a: Lanes, b: Lanes) -> bool {
        let x = &mut self.x;
        match operation {
            AddOp::Fadd | AddOp::Fsub => {
                let zero = x.splat(0);
                x.greater(T0, SUM, zero);
            }
            AddOp::Fmin | AddOp::Fmax => {}
            AddOp::Fminabs | AddOp::Fmaxabs => x.greater(T0, T0, T1),
            AddOp::Add => self.above(a, SUM.into()),
            AddOp::Sub => self.above(b, a),
            AddOp::Shr | AddOp::Asr => {
                let width = x.splat(32);
                x.load(T0, width);
                x.binary(op::SUB, T1, T0, T1);
                x.binary(op::SHL, T0, a, T1);
            }
            AddOp::Shl => {
                x.with(op::SUB, T1, T1, 1);
                x.binary(op::SHL, T0, a, T1);
            }
            AddOp::Min | AddOp::Max => x.greater(T0, a, b),
            _ => return false,
        }
        true
    }

    /// Sets `T0` where `a` > `b`, unsigned.
    fn above(&mut self, a: Lanes, b: Lanes) {
        self.x.with(op::XOR, T0, a, SIGN);
        self.x.with(op::XOR, T1, b, SIGN);
        self.x.greater(T0, T0, T1);
    }

    /// Leaves the count in `T1`.
    fn shift(&mut self, operation: AddOp, a: Lanes, b: Lanes) {
        let x = &mut self.x;
        x.with(op::AND, T1, b, 31);
        match operation {
            AddOp::Asr => x.binary(op::ASR, SUM, a, T1),
            AddOp::Shl => x.binary(op::SHL, SUM, a, T1),
            _ => x.binary(op::SHR, SUM, a, T1),
        }
        if operation == AddOp::Ror {
            let width = x.splat(32);
            x.load(T0, width);
            x.binary(op::SUB, T1, T0, T1);
            x.binary(op::SHL, T0, a, T1);
            x.binary(op::OR, SUM, SUM, T0);
        }
    }

    /// Sets `T0` as [`float::greater`](crate::emu::math::float::greater) would. Spoils the others.
    fn float_greater(&mut self, a: Lanes, b: Lanes) {
        let x = &mut self.x;
        // The sign bit, where neither has an exponent.
        x.binary(op::OR, SUM, a, b);
        x.with(op::AND, SUM, SUM, EXPONENT);
        x.with(op::SUB, SUM, SUM, 1);
        x.with(op::AND, SUM, SUM, SIGN);
        for (rank, value) in [(T0, a), (T1, b)] {
            x.binary(op::AND_NOT, rank, SUM, value);
            x.with(op::ASR, PRODUCT, rank, 31);
            x.with(op::AND, PRODUCT, PRODUCT, !SIGN);
            x.binary(op::XOR, rank, rank, PRODUCT);
        }
        x.greater(T0, T0, T1);
    }

    /// Leaves the result in `PRODUCT`.
    pub fn mul(&mut self, operation: MulOp, a: Lanes, b: Lanes) {
        let x = &mut self.x;
        match operation {
            MulOp::Nop => {}
            MulOp::V8min if a == b => x.load(PRODUCT, a),
            MulOp::Fmul => x.binary(op::FMUL, PRODUCT, a, b),
            MulOp::Mul24 => {
                x.with(op::AND, T0, b, 0x00ff_ffff);
                x.with(op::AND, PRODUCT, a, 0x00ff_ffff);
                x.binary(op::MUL, PRODUCT, PRODUCT, T0);
            }
            MulOp::V8muld => {
                self.multiply_fractions(PRODUCT, a, b, 0);
                self.multiply_fractions(T1, a, b, 8);
                self.x.binary(op::OR, PRODUCT, PRODUCT, T1);
            }
            MulOp::V8min => x.binary(op::BYTE_MIN, PRODUCT, a, b),
            MulOp::V8max => x.binary(op::BYTE_MAX, PRODUCT, a, b),
            MulOp::V8adds => x.binary(op::BYTE_ADD, PRODUCT, a, b),
            MulOp::V8subs => x.binary(op::BYTE_SUB, PRODUCT, a, b),
        }
    }

    /// `v8muld` of every other byte, from bit `shift` on.
    fn multiply_fractions(&mut self, to: VReg, a: Lanes, b: Lanes, shift: u32) {
        let x = &mut self.x;
        for (bytes, from) in [(to, a), (T0, b)] {
            x.with(op::SHR, bytes, from, shift);
            x.with(op::AND, bytes, bytes, 0x00ff_00ff);
        }
        // (p + 127) / 255 is (p + 128) * 257 >> 16 for every product of two bytes.
        x.binary(op::HALF_MUL, to, to, T0);
        x.with(op::ADD, to, to, 0x0080_0080);
        x.with(op::HALF_MUL_HIGH, to, to, 0x0101_0101);
        x.with(op::SHL, to, to, shift);
    }

    /// Rotates `PRODUCT`, if the instruction does.
    pub fn rotate(&mut self, instruction: &Op) {
        let Some((rotation, in_quads)) = instruction.rotation else {
            return;
        };
        let r5 = self.home(Home::Register(reg::R5));
        let (x, lanes) = (&mut self.x, Vector::LANE_NUMBERS);
        match rotation {
            Rotation::By(by) => {
                let indices = x.constant(match in_quads {
                    true => lanes.rotate_quads(by.into()),
                    false => lanes.rotate(by.into()),
                });
                x.load(T1, indices);
            }
            Rotation::ByR5 => {
                let (own, quad) = (x.constant(lanes), x.constant(lanes.spread_quad_leaders()));
                x.broadcast(T0, r5);
                x.binary(op::SUB, T1, own, T0);
                if in_quads {
                    x.with(op::AND, T1, T1, 3);
                    x.binary(op::OR, T1, T1, quad);
                }
            }
        }
        x.permute(PRODUCT, T1, T0);
    }
}
