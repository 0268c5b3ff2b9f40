//! `.print` and `.expect`, which ride along with a program and take up no word.

use std::fmt;

use crate::isa::{LANES, Reg};
use crate::source_map::Origin;

/// A register that keeps a value, so that looking at it changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DataReg {
    /// `r0` to `r5`.
    Accumulator(u8),
    File(Reg),
}

impl DataReg {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let files = (0..32).map(Reg::a).chain((0..32).map(Reg::b));
        (0..6).map(Self::Accumulator).chain(files.map(Self::File))
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::all().find(|register| register.to_string() == name)
    }
}

impl fmt::Display for DataReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Accumulator(number) => write!(f, "r{number}"),
            Self::File(register) => f.write_str(&register.numbered_name()),
        }
    }
}

/// How to show a 32-bit word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notation {
    /// As a signed integer.
    Int,
    /// As an unsigned integer.
    Unsigned,
    /// As a float.
    Float,
    /// As `0x` and eight digits.
    Hex,
}

impl Notation {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Int => "int",
            Self::Unsigned => "unsigned",
            Self::Float => "float",
            Self::Hex => "hex",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        let all = [Self::Int, Self::Unsigned, Self::Float, Self::Hex];
        all.into_iter().find(|notation| notation.name() == name)
    }

    pub(crate) fn show(self, word: u32) -> String {
        match self {
            Self::Int => (word as i32).to_string(),
            Self::Unsigned => word.to_string(),
            Self::Float => format!("{:?}", f32::from_bits(word)),
            Self::Hex => format!("{word:#010x}"),
        }
    }

    pub(crate) fn show_all(self, words: &[u32]) -> String {
        let shown: Vec<_> = words.iter().map(|&word| self.show(word)).collect();
        shown.join(" ")
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Probe {
    /// It runs as the instruction here starts.
    pub(crate) address: u32,
    /// A label stands between it and that instruction, so a jump there passes it by.
    pub(crate) before_label: bool,
    pub(crate) origin: Origin,
    /// What to call the register.
    pub(crate) caption: String,
    pub(crate) register: DataReg,
    pub(crate) notation: Notation,
    /// `None` for a `.print`.
    pub(crate) expected: Option<Expected>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Expected {
    pub(crate) value: Wanted,
    /// How far apart two floats may be.
    pub(crate) tolerance: f32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Wanted {
    Lanes([u32; LANES]),
    SameAs(DataReg),
}
