//! Instructions on 16 lanes: one AVX-512 instruction, or one of AVX2 for each half.

use super::{Assembler, Cc, Gpr, Label, Mem, Rm};
use crate::emu::math::Vector;

/// Host registers for 16 lanes: 0 to 31 with AVX-512, and 0 to 7 with AVX2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VReg(pub u8);

/// Where 16 lanes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    Reg(VReg),
    Mem(Mem),
}

impl From<VReg> for Lanes {
    fn from(reg: VReg) -> Self {
        Self::Reg(reg)
    }
}

impl From<Mem> for Lanes {
    fn from(mem: Mem) -> Self {
        Self::Mem(mem)
    }
}

/// An implied prefix (none, 66 or F3), an opcode map (0F, 0F38 or 0F3A) and an opcode. The
/// prefix has its top bit set for lanes of 64 bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Opcode(pub(super) u8, pub(super) u8, pub(super) u8);

impl Opcode {
    pub fn commutes(self) -> bool {
        [
            op::FADD,
            op::FMUL,
            op::ADD,
            op::MUL,
            op::AND,
            op::OR,
            op::XOR,
        ]
        .contains(&self)
    }
}

/// Opcodes that are the same under both prefixes.
pub mod op {
    use super::Opcode;

    pub const FADD: Opcode = Opcode(0, 1, 0x58);
    pub const FMUL: Opcode = Opcode(0, 1, 0x59);
    pub const FSUB: Opcode = Opcode(0, 1, 0x5c);
    pub const TO_FLOAT: Opcode = Opcode(0, 1, 0x5b);
    pub const TO_INT: Opcode = Opcode(2, 1, 0x5b);
    pub const ADD: Opcode = Opcode(1, 1, 0xfe);
    pub const SUB: Opcode = Opcode(1, 1, 0xfa);
    pub const MUL: Opcode = Opcode(1, 2, 0x40);
    pub const MIN: Opcode = Opcode(1, 2, 0x39);
    pub const MAX: Opcode = Opcode(1, 2, 0x3d);
    pub const AND: Opcode = Opcode(1, 1, 0xdb);
    /// The second operand, and not the first.
    pub const AND_NOT: Opcode = Opcode(1, 1, 0xdf);
    pub const OR: Opcode = Opcode(1, 1, 0xeb);
    pub const XOR: Opcode = Opcode(1, 1, 0xef);
    /// Shifts by 32 or more leave nothing, or only the sign.
    pub const SHR: Opcode = Opcode(1, 2, 0x45);
    pub const ASR: Opcode = Opcode(1, 2, 0x46);
    pub const SHL: Opcode = Opcode(1, 2, 0x47);
    /// The first operand has the indices. Under AVX2 it stays inside each half.
    pub const PERMUTE: Opcode = Opcode(1, 2, 0x36);
    pub const BYTE_ADD: Opcode = Opcode(1, 1, 0xdc);
    pub const BYTE_SUB: Opcode = Opcode(1, 1, 0xd8);
    pub const BYTE_MIN: Opcode = Opcode(1, 1, 0xda);
    pub const BYTE_MAX: Opcode = Opcode(1, 1, 0xde);
    pub const HALF_MUL: Opcode = Opcode(1, 1, 0xd5);
    pub const HALF_MUL_HIGH: Opcode = Opcode(1, 1, 0xe4);
}

pub(super) const LOAD: Opcode = Opcode(0, 1, 0x10);
const STORE: Opcode = Opcode(0, 1, 0x11);
const BROADCAST: Opcode = Opcode(1, 2, 0x58);
const PERMUTE_TWO: Opcode = Opcode(1, 2, 0x76);
const LOAD_MASK: Opcode = Opcode(0, 1, 0x90);
const OR_MASKS: Opcode = Opcode(0, 1, 0x45);
const LOAD_WORD: Opcode = Opcode(1, 1, 0x6e);
const INSERT_WORD: Opcode = Opcode(1, 3, 0x22);
pub(super) const INSERT_QUAD: Opcode = Opcode(1, 3, 0x18);
const BLEND: Opcode = Opcode(1, 3, 0x4a);
const FLOAT_COMPARE: Opcode = Opcode(0, 1, 0xc2);
const EQUAL: Opcode = Opcode(1, 1, 0x76);
const GREATER: Opcode = Opcode(1, 1, 0x66);
const MASK_COMPARE: Opcode = Opcode(1, 3, 0x1f);
const MASK_TO_LANES: Opcode = Opcode(2, 2, 0x38);
const TEST_MASK: Opcode = Opcode(0, 1, 0x98);
const TEST_SIGNS: Opcode = Opcode(1, 2, 0x0e);
/// The mask register for passing uses. The others are the caller's.
const SPARE_MASK: u8 = 7;
/// Beside a mask register, it makes one word of memory the operand of every lane.
const ONE_WORD: u8 = 0x10;

/// A comparison of signed lanes, numbered as AVX-512 does; or a test of floats for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compare {
    Equal = 0,
    Less = 1,
    Unordered = 3,
    NotEqual = 4,
    NotLess = 5,
    NotGreater = 2,
    Greater = 6,
}

impl Compare {
    pub fn opposite(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::NotLess,
            Self::NotLess => Self::Less,
            Self::Greater => Self::NotGreater,
            Self::NotGreater => Self::Greater,
            Self::Unordered => unreachable!("no use has been found for `ordered`"),
        }
    }
}

impl Assembler<'_> {
    pub(super) fn vex(
        &mut self,
        Opcode(prefix, map, opcode): Opcode,
        long: bool,
        reg: u8,
        first: u8,
        rm: Rm,
    ) {
        let second = !rm.extensions(reg) << 5 | map;
        let third = (!first & 15) << 3 | u8::from(long) << 2 | prefix;
        self.code.extend([0xc4, second, third, opcode]);
        self.modrm(reg, rm, 1);
    }

    pub(super) fn evex(&mut self, op: Opcode, mask: u8, reg: u8, first: u8, rm: Rm) {
        let Opcode(prefix, map, opcode) = op;
        let second = !rm.extensions(reg) << 5 | !reg & 0x10 | map;
        let third = (!first & 15) << 3 | 4 | prefix;
        let fourth = 0x40 | (!first & 0x10) >> 1 | mask;
        self.code.extend([0x62, second, third, fourth, opcode]);
        self.modrm(
            reg,
            rm,
            if op == BROADCAST || mask & ONE_WORD != 0 {
                4
            } else {
                64
            },
        );
    }

    /// The whole of `lanes` with AVX-512, or one half with AVX2.
    pub(super) fn part(&self, lanes: impl Into<Lanes>, half: u8) -> Rm {
        match lanes.into() {
            Lanes::Reg(VReg(number)) if self.wide => Rm::Reg(number),
            Lanes::Reg(VReg(number)) => Rm::Reg(2 * number + half),
            Lanes::Mem(mem) => Rm::Mem(mem.plus(32 * usize::from(half))),
        }
    }

    fn each(&mut self, op: Opcode, reg: VReg, first: Option<VReg>, rm: Lanes, byte: Option<u8>) {
        if self.wide {
            self.evex(op, 0, reg.0, first.map_or(0, |r| r.0), self.part(rm, 0));
            return self.code.extend(byte);
        }
        for half in 0..2 {
            let first = first.map_or(0, |first| 2 * first.0 + half);
            self.vex(op, true, 2 * reg.0 + half, first, self.part(rm, half));
            self.code.extend(byte);
        }
    }

    pub fn constant(&mut self, value: Vector) -> Lanes {
        self.constants.place(value).into()
    }

    pub fn splat(&mut self, word: u32) -> Lanes {
        self.constant(Vector::splat(word))
    }

    pub fn load(&mut self, to: VReg, from: impl Into<Lanes>) {
        let from = from.into();
        if from != to.into() {
            self.each(LOAD, to, None, from, None);
        }
    }

    pub fn save(&mut self, to: impl Into<Lanes>, from: VReg) {
        match to.into() {
            Lanes::Reg(to) => self.load(to, from),
            to => self.each(STORE, from, None, to, None),
        }
    }

    /// A register that holds `lanes`: its own, or else `spare`.
    pub fn in_register(&mut self, lanes: impl Into<Lanes>, spare: VReg) -> VReg {
        match lanes.into() {
            Lanes::Reg(reg) => reg,
            lanes => {
                self.load(spare, lanes);
                spare
            }
        }
    }

    pub fn copy(&mut self, to: impl Into<Lanes>, from: impl Into<Lanes>, spare: VReg) {
        match to.into() {
            Lanes::Reg(to) => self.load(to, from),
            to => {
                let from = self.in_register(from, spare);
                self.save(to, from);
            }
        }
    }

    pub fn unary(&mut self, op: Opcode, to: VReg, from: impl Into<Lanes>) {
        self.each(op, to, None, from.into(), None);
    }

    /// If `a` is in memory, `b` must not be `to`.
    pub fn binary(&mut self, op: Opcode, to: VReg, a: impl Into<Lanes>, b: impl Into<Lanes>) {
        let a = self.in_register(a, to);
        self.each(op, to, Some(a), b.into(), None);
    }

    /// [`binary`](Self::binary) with the same `word` in every lane of the second operand.
    pub fn with(&mut self, op: Opcode, to: VReg, a: impl Into<Lanes>, word: u32) {
        let b = self.splat(word);
        self.binary(op, to, a, b);
    }

    /// Fills `to` with the first word of `from`.
    pub fn broadcast(&mut self, to: VReg, from: impl Into<Lanes>) {
        let from = self.part(from, 0);
        if self.wide {
            return self.evex(BROADCAST, 0, to.0, 0, from);
        }
        self.vex(BROADCAST, true, 2 * to.0 + 1, 0, from);
        self.vex(LOAD, true, 2 * to.0, 0, Rm::Reg(2 * to.0 + 1));
    }

    pub fn first_lane(&mut self, to: Gpr, from: VReg) {
        let number = if self.wide { from.0 } else { 2 * from.0 };
        self.vex(Opcode(1, 1, 0x7e), false, number, 0, to.into());
    }

    pub fn copy_word(&mut self, to: Mem, from: Mem, spare: VReg) {
        let number = if self.wide { spare.0 } else { 2 * spare.0 };
        self.vex(LOAD_WORD, false, number, 0, from.into());
        self.vex(Opcode(1, 1, 0x7e), false, number, 0, to.into());
    }

    /// Gives lane i of `value` what lane `indices[i] & 15` had. Lanes i and i + 8 must agree in
    /// their indices' low three bits. Spoils `indices` and `spare`.
    pub fn permute(&mut self, value: VReg, indices: VReg, spare: VReg) {
        if self.wide {
            return self.binary(op::PERMUTE, value, indices, value);
        }
        self.binary(op::PERMUTE, spare, indices, value);
        self.with(op::SHL, indices, indices, 28);
        for half in 0..2 {
            let high = self.part(spare, 1);
            self.vex(BLEND, true, 2 * value.0 + half, 2 * spare.0, high);
            self.code.push((2 * indices.0 + half) << 4);
        }
    }

    /// All ones where `a` > `b`, signed.
    pub fn greater(&mut self, to: VReg, a: impl Into<Lanes>, b: impl Into<Lanes>) {
        if !self.wide {
            return self.binary(GREATER, to, a, b);
        }
        let a = self.in_register(a, to);
        self.compare_to_mask(SPARE_MASK, Compare::Greater, a, b.into());
        self.evex(MASK_TO_LANES, 0, to.0, 0, Rm::Reg(SPARE_MASK));
    }

    /// Jumps if any lane of `a` compares so with that of `b`, which must not be `spare`.
    pub fn jump_if_any(
        &mut self,
        (a, how, b): (Lanes, Compare, Lanes),
        spare: VReg,
        target: Label,
    ) {
        if self.wide {
            let a = self.in_register(a, spare);
            self.compare_to_mask(SPARE_MASK, how, a, b);
            self.vex(TEST_MASK, false, SPARE_MASK, 0, Rm::Reg(SPARE_MASK));
        } else {
            if self.compare_to_signs(spare, (a, how, b)) {
                self.with(op::XOR, spare, spare, !0);
            }
            let low = 2 * spare.0;
            self.vex(op::OR, true, low, low, Rm::Reg(low + 1));
            self.vex(TEST_SIGNS, true, low, 0, Rm::Reg(low));
        }
        self.jump_if(Cc::NotEqual, target);
    }

    /// AVX-512 only.
    pub fn compare_to_mask(&mut self, mask: u8, how: Compare, a: VReg, b: Lanes) {
        let op = match how {
            Compare::Unordered => FLOAT_COMPARE,
            _ => MASK_COMPARE,
        };
        self.evex(op, 0, mask, a.0, self.part(b, 0));
        self.code.push(how as u8);
    }

    /// AVX-512 only: [`binary`](Self::binary) in the lanes of a mask register, or in all for 0.
    pub fn masked(&mut self, op: Opcode, (to, mask): (VReg, u8), a: VReg, b: Lanes) {
        self.evex(op, mask, to.0, a.0, self.part(b, 0));
    }

    /// The same, with the word at `b` in every lane of the second operand.
    pub fn masked_with_word(&mut self, op: Opcode, (to, mask): (VReg, u8), a: VReg, b: Mem) {
        self.evex(op, mask | ONE_WORD, to.0, a.0, b.into());
    }

    /// AVX-512 only.
    pub fn set_mask(&mut self, mask: u8, lanes: u16) {
        let lanes = self.splat(lanes.into());
        self.vex(LOAD_MASK, false, mask, 0, self.part(lanes, 0));
    }

    /// AVX-512 only: notes the lanes where either is NaN, with `also` beside those noted before.
    pub fn note_nans(&mut self, a: VReg, b: Lanes, also: bool) {
        // A comparison under a mask would have to wait for the last one.
        self.compare_to_mask(if also { 0 } else { SPARE_MASK }, Compare::Unordered, a, b);
        if also {
            self.vex(OR_MASKS, true, SPARE_MASK, SPARE_MASK, Rm::Reg(0));
        }
    }

    pub fn jump_if_nan_noted(&mut self, target: Label) {
        self.vex(TEST_MASK, false, SPARE_MASK, 0, Rm::Reg(SPARE_MASK));
        self.jump_if(Cc::NotEqual, target);
    }

    /// AVX-512 only: replaces each index by that one of the 32 words at `words`.
    pub fn pick(&mut self, indices: VReg, words: Mem, spare: VReg) {
        self.load(spare, words);
        self.evex(PERMUTE_TWO, 0, indices.0, spare.0, words.plus(64).into());
    }

    /// Fills each lane of `to` from where `place_of` says, which may emit code to find out.
    ///
    /// Plain loads are as fast as a gather instruction, and on some processors far faster.
    pub fn gather(&mut self, to: VReg, spare: VReg, place_of: impl Fn(&mut Self, usize) -> Mem) {
        let spare = if self.wide { spare.0 } else { 2 * spare.0 };
        for quad in 0..4 {
            let (whole, place) = match self.wide {
                true => (to.0, quad),
                false => (2 * to.0 + quad / 2, quad % 2),
            };
            let part = if place == 0 { whole } else { spare };
            for lane in 0..4 {
                let word = place_of(self, usize::from(4 * quad + lane)).into();
                if lane == 0 {
                    self.vex(LOAD_WORD, false, part, 0, word);
                } else {
                    self.vex(INSERT_WORD, false, part, part, word);
                    self.code.push(lane);
                }
            }
            if place > 0 {
                match self.wide {
                    true => self.evex(INSERT_QUAD, 0, whole, whole, Rm::Reg(part)),
                    false => self.vex(INSERT_QUAD, true, whole, whole, Rm::Reg(part)),
                }
                self.code.push(place);
            }
        }
    }

    /// AVX-512 only: writes the lanes that `mask` has.
    pub fn save_masked(&mut self, to: Lanes, from: VReg, mask: u8) {
        self.evex(STORE, mask, from.0, 0, self.part(to, 0));
    }

    /// AVX2 only: leaves the outcome in the signs of `to`, and says whether it is inverted there.
    /// `Less` and `NotLess` can only be with zero.
    pub fn compare_to_signs(&mut self, to: VReg, (a, how, b): (Lanes, Compare, Lanes)) -> bool {
        match how {
            Compare::Equal | Compare::NotEqual => self.binary(EQUAL, to, a, b),
            Compare::Greater | Compare::NotGreater => self.binary(GREATER, to, a, b),
            Compare::Less | Compare::NotLess => self.load(to, a),
            Compare::Unordered => {
                let a = self.in_register(a, to);
                self.each(FLOAT_COMPARE, to, Some(a), b, Some(how as u8));
            }
        }
        matches!(
            how,
            Compare::NotEqual | Compare::NotGreater | Compare::NotLess
        )
    }

    /// AVX2 only: `set` where `signs` is negative, and `clear` elsewhere.
    pub fn blend(&mut self, to: VReg, clear: VReg, set: VReg, signs: VReg) {
        for half in 0..2 {
            let set = self.part(set, half);
            self.vex(BLEND, true, 2 * to.0 + half, 2 * clear.0 + half, set);
            self.code.push((2 * signs.0 + half) << 4);
        }
    }

    pub fn save_float_mode(&mut self, to: Mem) {
        self.vex(Opcode(0, 1, 0xae), false, 3, 0, to.into());
    }

    pub fn load_float_mode(&mut self, from: Mem) {
        self.vex(Opcode(0, 1, 0xae), false, 2, 0, from.into());
    }

    pub fn zero_upper_halves(&mut self) {
        self.code.extend([0xc5, 0xf8, 0x77]);
    }
}
