//! What an expression evaluates to.

use super::error::Error;
use crate::isa::{Cond, File, LANES, LoadForm, Pack, Reg, Rotation, Semaphore, Unpack, addr};
use crate::program::DataReg;
use crate::source_map::Span;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value {
    Int(i64),
    Float(f64),
    Register(Register),
    Lanes(Lanes),
    Semaphore(Semaphore),
    Label { id: LabelId, offset: i32 },
}

impl Value {
    pub(super) fn describe(&self) -> &'static str {
        match self {
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Register(_) => "a register",
            Self::Lanes(_) => "a list of lanes",
            Self::Semaphore(_) => "a semaphore",
            Self::Label { .. } => "a label",
        }
    }

    pub(super) fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Int(value) => Some(value as f64),
            Self::Float(value) => Some(value),
            _ => None,
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Int(value.into())
    }
}

/// Two bits for each lane, laid out as a load holds them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Lanes {
    pub(super) bits: u32,
    /// `None` if every lane is 0 or 1, which both forms can hold.
    pub(super) form: Option<LoadForm>,
}

impl Lanes {
    pub(super) fn get(self, lane: usize) -> i64 {
        let bit = |index| i64::from(self.bits >> index & 1);
        let high = if self.form == Some(LoadForm::LanesSigned) {
            -2
        } else {
            2
        };
        bit(lane) + high * bit(LANES + lane)
    }

    pub(super) fn new(values: &[i64; LANES]) -> Option<Self> {
        let within = |low, high| values.iter().all(|value| (low..=high).contains(value));
        let form = match (within(-2, 1), within(0, 3)) {
            (true, true) => None,
            (true, false) => Some(LoadForm::LanesSigned),
            (false, true) => Some(LoadForm::LanesUnsigned),
            (false, false) => return None,
        };
        let lane_bits = |(lane, &value): (usize, &i64)| ((value & 1) | (value & 2) << 15) << lane;
        Some(Self {
            bits: values.iter().enumerate().map(lane_bits).sum::<i64>() as u32,
            form,
        })
    }
}

/// A register, with whatever has been attached to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Register {
    pub(super) place: Place,
    pub(super) rotation: Option<Rotation>,
    pub(super) packing: Option<Packing>,
    pub(super) cond: Option<Cond>,
    pub(super) set_flags: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// `r0` to `r5`.
    Accumulator(u8),
    /// `file` is `None` for a name that either space can reach.
    Address {
        addr: u8,
        file: Option<File>,
        readable: bool,
        writable: bool,
    },
}

impl Register {
    /// `-`.
    pub(super) const NONE: Self = Self::at(Place::Address {
        addr: addr::NONE,
        file: None,
        readable: true,
        writable: true,
    });

    const fn at(place: Place) -> Self {
        Self {
            place,
            rotation: None,
            packing: None,
            cond: None,
            set_flags: false,
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        let numbered = |file, digits: &str| {
            let addr = digits.parse().ok().filter(|&addr| addr < 64)?;
            Some(Place::Address {
                addr,
                file: Some(file),
                readable: true,
                writable: true,
            })
        };
        let place = match name.as_bytes() {
            b"nop" => Self::NONE.place,
            [b'r', digit @ b'0'..=b'5'] => Place::Accumulator(digit - b'0'),
            [b'r', b'a', b'0'..=b'9', ..] => numbered(File::A, &name[2..])?,
            [b'r', b'b', b'0'..=b'9', ..] => numbered(File::B, &name[2..])?,
            _ => {
                let mut all = Reg::NAMED.iter();
                let named = all.find(|named| named.names.contains(&name))?;
                let (readable, writable) = (named.readable, named.writable);
                Place::Address {
                    addr: named.addr,
                    file: named.file,
                    readable,
                    writable,
                }
            }
        };
        Some(Self::at(place))
    }

    /// The accumulator or file register that this is, if nothing is attached to it.
    pub(super) fn as_data(self) -> Option<DataReg> {
        match self.place {
            _ if self != Self::at(self.place) => None,
            Place::Accumulator(number) => Some(DataReg::Accumulator(number)),
            Place::Address { addr, file, .. } => {
                let register = Reg { file: file?, addr };
                (register.is_file_register()).then_some(DataReg::File(register))
            }
        }
    }

    /// The register `steps` further on, if there is one.
    pub(super) fn offset(mut self, steps: i64) -> Option<Self> {
        let (number, count) = match &mut self.place {
            Place::Accumulator(number) => (number, 6),
            Place::Address { addr, .. } => (addr, 64),
        };
        *number = steps
            .checked_add((*number).into())
            .filter(|sum| (0..count).contains(sum))? as u8;
        Some(self)
    }

    /// Moves lane i a further `lanes` up, unless it is already rotated by r5.
    pub(super) fn rotate(mut self, lanes: i64) -> Option<Self> {
        self.rotation = add_rotation(self.rotation, lanes)?;
        Some(self)
    }
}

/// `rotation` and then `lanes` more. A rotation by r5 takes no more.
pub(super) fn add_rotation(rotation: Option<Rotation>, lanes: i64) -> Option<Option<Rotation>> {
    let so_far = match rotation {
        None => 0,
        Some(Rotation::By(so_far)) => so_far,
        Some(Rotation::ByR5) => return (lanes & 15 == 0).then_some(rotation),
    };
    let total = (so_far + (lanes & 15) as u8) & 15;
    Some((total != 0).then_some(Rotation::By(total)))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct LabelId(pub(super) u32);

/// A suffix such as `.16a`, which packs on a destination and unpacks on a source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Packing {
    pub(super) pack: Option<Pack>,
    pub(super) unpack: Option<Unpack>,
    /// What a final `i` or `f` states.
    pub(super) number: Option<Number>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Number {
    Int,
    Float,
}

pub(super) fn expected(what: &str, found: Value, span: Span) -> Error {
    Error::new(span, format!("expected {what}, found {}", found.describe()))
}
