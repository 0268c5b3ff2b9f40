//! Arithmetic by way of 64-bit floats.

use super::vector::{INSERT_QUAD, LOAD};
use super::{Assembler, Opcode, Rm, VReg};
use crate::emu::math::Vector;

const WIDEN: Opcode = Opcode(0, 1, 0x5a);
const NARROW: Opcode = Opcode(0x81, 1, 0x5a);
const SQUARE_ROOT: Opcode = Opcode(0x81, 1, 0x51);
const DIVIDE: Opcode = Opcode(0x81, 1, 0x5e);
const ADD_INTEGERS: Opcode = Opcode(0x81, 1, 0xd4);
const EXTRACT_QUAD: Opcode = Opcode(1, 3, 0x19);
const EXTRACT_EIGHT: Opcode = Opcode(1, 3, 0x1b);
const INSERT_EIGHT: Opcode = Opcode(1, 3, 0x1a);

/// Half of an `f32`'s last place, in the bits of an `f64`.
const HALF_A_PLACE: u64 = 1 << 28;

impl Assembler<'_> {
    /// Replaces each float by its reciprocal or that of its root, rounded to nearest although the
    /// host rounds toward zero. With AVX-512 it spoils register 31 as well as `spare`.
    pub fn invert(&mut self, value: VReg, of_root: bool, spare: VReg) {
        let (one, half) = (self.pairs(1f64.to_bits()), self.pairs(HALF_A_PLACE));
        let (wholes, halves, extract, insert) = match self.wide {
            true => (
                value.0..value.0 + 1,
                [spare.0, 31],
                EXTRACT_EIGHT,
                INSERT_EIGHT,
            ),
            false => (
                2 * value.0..2 * value.0 + 2,
                [2 * spare.0, 2 * spare.0 + 1],
                EXTRACT_QUAD,
                INSERT_QUAD,
            ),
        };
        let [low, high] = halves;
        for whole in wholes {
            self.whole(extract, whole, 0, Rm::Reg(high));
            self.code.push(1);
            self.whole(WIDEN, low, 0, Rm::Reg(whole));
            self.whole(WIDEN, high, 0, Rm::Reg(high));
            self.whole(LOAD, whole, 0, one);
            for part in halves {
                if of_root {
                    self.whole(SQUARE_ROOT, part, 0, Rm::Reg(part));
                }
                self.whole(DIVIDE, part, whole, Rm::Reg(part));
                self.whole(ADD_INTEGERS, part, part, half);
                self.whole(NARROW, part, 0, Rm::Reg(part));
            }
            self.whole(insert, whole, low, Rm::Reg(high));
            self.code.push(1);
        }
    }

    /// An instruction on one whole host register.
    fn whole(&mut self, op: Opcode, reg: u8, first: u8, rm: Rm) {
        match self.wide {
            true => self.evex(op, 0, reg, first, rm),
            false => self.vex(op, true, reg, first, rm),
        }
    }

    fn pairs(&mut self, bits: u64) -> Rm {
        let lanes = self.constant(Vector::from_fn(|lane| (bits >> (lane % 2 * 32)) as u32));
        self.part(lanes, 0)
    }
}
