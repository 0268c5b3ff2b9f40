//! An assembler for the few x86-64 instructions that translation needs.

mod double;
mod scalar;
mod vector;

use rustc_hash::FxHashMap;

use crate::emu::math::Vector;
pub(super) use scalar::{Arith, Cc, Shift};
pub(super) use vector::{Compare, Lanes, Opcode, VReg, op};

/// A general register, by its number in encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Gpr(pub u8);

pub(super) const RAX: Gpr = Gpr(0);
pub(super) const RCX: Gpr = Gpr(1);
pub(super) const RDX: Gpr = Gpr(2);
/// Holds the address of the [`Constants`].
pub(super) const CONSTANTS: Gpr = Gpr(14);

/// The memory at `base + (index << scale) + disp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mem {
    base: Gpr,
    index: Option<(Gpr, u8)>,
    disp: i32,
}

impl Mem {
    pub const fn at(base: Gpr, disp: usize) -> Self {
        Self {
            base,
            index: None,
            disp: disp as i32,
        }
    }

    pub const fn indexed(self, index: Gpr, scale: u8) -> Self {
        Self {
            index: Some((index, scale)),
            ..self
        }
    }

    pub const fn plus(self, bytes: usize) -> Self {
        Self {
            disp: self.disp + bytes as i32,
            ..self
        }
    }
}

/// The operand that a ModRM byte names.
#[derive(Clone, Copy, Debug)]
pub(super) enum Rm {
    Reg(u8),
    Mem(Mem),
}

impl From<Gpr> for Rm {
    fn from(reg: Gpr) -> Self {
        Self::Reg(reg.0)
    }
}

impl From<Mem> for Rm {
    fn from(mem: Mem) -> Self {
        Self::Mem(mem)
    }
}

impl Rm {
    /// The R, X and B bits that extend register numbers in every kind of prefix.
    fn extensions(self, reg: u8) -> u8 {
        let (index, base) = match self {
            Self::Reg(number) => (0, number),
            Self::Mem(mem) => (mem.index.map_or(0, |(index, _)| index.0), mem.base.0),
        };
        (reg >> 3 & 1) << 2 | (index >> 3 | base >> 4) << 1 | base >> 3 & 1
    }
}

/// The vectors that generated code uses as operands.
#[derive(Debug, Default)]
pub(super) struct Constants {
    values: Vec<Vector>,
    places: FxHashMap<[u32; 16], usize>,
}

impl Constants {
    pub fn as_ptr(&self) -> *const Vector {
        self.values.as_ptr()
    }

    fn place(&mut self, value: Vector) -> Mem {
        let place = self.places.entry(value.0).or_insert_with(|| {
            self.values.push(value);
            self.values.len() - 1
        });
        Mem::at(CONSTANTS, *place * size_of::<Vector>())
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Label(usize);

pub(super) struct Assembler<'a> {
    /// Whether a vector is one AVX-512 register, not two of AVX2.
    pub wide: bool,
    constants: &'a mut Constants,
    /// Where the code will lie. Labels count from the same start.
    origin: usize,
    code: Vec<u8>,
    labels: Vec<Option<usize>>,
    /// Where each 32-bit jump distance ends, and what it leads to.
    jumps: Vec<(usize, Label)>,
}

impl<'a> Assembler<'a> {
    pub fn new(wide: bool, origin: usize, constants: &'a mut Constants) -> Self {
        Self {
            wide,
            constants,
            origin,
            code: Vec::with_capacity(1 << 12),
            labels: Vec::new(),
            jumps: Vec::new(),
        }
    }

    pub fn here(&self) -> usize {
        self.origin + self.code.len()
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() - 1)
    }

    /// A label for code that is already in place.
    pub fn label_at(&mut self, place: usize) -> Label {
        self.labels.push(Some(place));
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = Some(self.here());
    }

    pub fn finish(mut self) -> Vec<u8> {
        for &(end, label) in &self.jumps {
            let target = self.labels[label.0].expect("every label is bound");
            let distance = target.wrapping_sub(self.origin + end) as u32;
            self.code[end - 4..end].copy_from_slice(&distance.to_le_bytes());
        }
        self.code
    }

    fn distance_to(&mut self, label: Label) {
        self.word(0);
        self.jumps.push((self.code.len(), label));
    }

    fn word(&mut self, word: u32) {
        self.code.extend(word.to_le_bytes());
    }

    /// A one-byte displacement counts in `unit` bytes.
    fn modrm(&mut self, reg: u8, rm: Rm, unit: i32) {
        let reg = (reg & 7) << 3;
        let mem = match rm {
            Rm::Reg(number) => return self.code.push(0xc0 | reg | number & 7),
            Rm::Mem(mem) => mem,
        };
        let short = i8::try_from(mem.disp / unit)
            .ok()
            .filter(|_| mem.disp % unit == 0);
        let mode = if short.is_some() { 0x40 } else { 0x80 };
        let base = mem.base.0 & 7;
        match mem.index {
            Some((index, scale)) => {
                let sib = scale << 6 | (index.0 & 7) << 3 | base;
                self.code.extend([mode | reg | 4, sib]);
            }
            None if base == 4 => self.code.extend([mode | reg | 4, 0x24]),
            None => self.code.push(mode | reg | base),
        }
        match short {
            Some(disp) => self.code.push(disp as u8),
            None => self.word(mem.disp as u32),
        }
    }
}
