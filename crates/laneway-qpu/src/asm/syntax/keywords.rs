//! What a name means before the source defines anything. One name can be several things.

use crate::asm::arithmetic::Builtin;
use crate::asm::value::{Number, Packing, Register, Value};
use crate::isa::{AddOp, BranchCond, Cond, LoadForm, MulOp, Pack, Semaphore, Signal, Unpack};

#[derive(Default)]
pub(in crate::asm) struct Keyword {
    pub(in crate::asm) mnemonic: Option<Mnemonic>,
    pub(in crate::asm) value: Option<Value>,
    pub(in crate::asm) builtin: Option<Builtin>,
    pub(in crate::asm) directive: Option<Directive>,
    pub(in crate::asm) suffix: Option<Suffix>,
}

impl Keyword {
    pub(super) fn of(name: &str) -> Self {
        match name.strip_prefix('.') {
            Some(name) => Self {
                directive: Directive::of(name),
                suffix: Suffix::of(name),
                ..Self::default()
            },
            None => Self {
                mnemonic: Mnemonic::of(name),
                value: Register::named(name)
                    .map(Value::Register)
                    .or_else(|| semaphore(name)),
                builtin: Builtin::named(name),
                ..Self::default()
            },
        }
    }
}

/// `sacq7` or `srel7`.
fn semaphore(name: &str) -> Option<Value> {
    let (kind, number) = name.split_at_checked(4)?;
    let acquire = [("sacq", true), ("srel", false)]
        .iter()
        .find(|(name, _)| *name == kind)?
        .1;
    let number = number.parse().ok().filter(|&number| number < 16)?;
    Some(Value::Semaphore(Semaphore { number, acquire }))
}

/// One of the two ALUs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::asm) enum Slot {
    Add,
    Mul,
}

#[derive(Clone, Copy)]
pub(in crate::asm) enum Mnemonic {
    /// Its opcode on each ALU that has it.
    Alu(Option<AddOp>, Option<MulOp>),
    Move(Option<Slot>),
    Nop(Option<Slot>),
    Signal(Signal),
    Read,
    /// Bits to invert, which have no effect.
    Unused,
    Load(Option<LoadForm>),
    Semaphore {
        acquire: bool,
    },
    Branch {
        relative: bool,
    },
}

impl Mnemonic {
    const OWN: [(&'static str, Self); 17] = [
        ("mov", Self::Move(None)),
        ("amov", Self::Move(Some(Slot::Add))),
        ("mmov", Self::Move(Some(Slot::Mul))),
        ("nop", Self::Nop(None)),
        ("anop", Self::Nop(Some(Slot::Add))),
        ("mnop", Self::Nop(Some(Slot::Mul))),
        (
            "v8adds",
            Self::Alu(Some(AddOp::V8adds), Some(MulOp::V8adds)),
        ),
        (
            "v8subs",
            Self::Alu(Some(AddOp::V8subs), Some(MulOp::V8subs)),
        ),
        ("read", Self::Read),
        ("unused", Self::Unused),
        ("ldi", Self::Load(None)),
        ("ldipes", Self::Load(Some(LoadForm::LanesSigned))),
        ("ldipeu", Self::Load(Some(LoadForm::LanesUnsigned))),
        ("sacq", Self::Semaphore { acquire: true }),
        ("srel", Self::Semaphore { acquire: false }),
        ("bra", Self::Branch { relative: false }),
        ("brr", Self::Branch { relative: true }),
    ];

    fn of(name: &str) -> Option<Self> {
        (Self::OWN
            .iter()
            .find(|(own, _)| *own == name)
            .map(|&(_, mnemonic)| mnemonic))
        .or_else(|| AddOp::from_name(name).map(|op| Self::Alu(Some(op), None)))
        .or_else(|| MulOp::from_name(name).map(|op| Self::Alu(None, Some(op))))
        .or_else(|| Signal::from_name(name).map(Self::Signal))
    }

    pub(in crate::asm) fn names<'a>() -> impl Iterator<Item = &'a str> {
        (Self::OWN.iter().map(|&(name, _)| name))
            .chain(AddOp::ALL.iter().map(|op| op.name()))
            .chain(MulOp::ALL.iter().map(|op| op.name()))
            .chain(Signal::ALL.iter().map(|signal| signal.name()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::asm) enum Directive {
    Set { local: bool, constant: bool },
    Unset { local: bool },
    Macro,
    EndMacro,
    Function,
    EndFunction,
    Repeat,
    ForEach,
    EndLoop,
    Local,
    EndLocal,
    If,
    IfSet,
    ElseIf,
    Else,
    EndIf,
    Assert,
    Error,
    Warning,
    Print,
    Expect,
    Include,
    Back,
    EndBack,
    Clone,
    Data { number: Number, bytes: u8 },
    Align,
    Global,
    Section { data: bool },
}

impl Directive {
    const NAMES: [(&'static str, Self); 44] = [
        (
            "set",
            Self::Set {
                local: false,
                constant: false,
            },
        ),
        (
            "equ",
            Self::Set {
                local: false,
                constant: false,
            },
        ),
        (
            "define",
            Self::Set {
                local: false,
                constant: false,
            },
        ),
        (
            "const",
            Self::Set {
                local: false,
                constant: true,
            },
        ),
        (
            "lset",
            Self::Set {
                local: true,
                constant: false,
            },
        ),
        (
            "lconst",
            Self::Set {
                local: true,
                constant: true,
            },
        ),
        ("unset", Self::Unset { local: false }),
        ("lunset", Self::Unset { local: true }),
        ("macro", Self::Macro),
        ("endm", Self::EndMacro),
        ("func", Self::Function),
        ("endf", Self::EndFunction),
        ("rep", Self::Repeat),
        ("endr", Self::EndLoop),
        ("foreach", Self::ForEach),
        ("endfor", Self::EndLoop),
        ("local", Self::Local),
        ("endloc", Self::EndLocal),
        ("if", Self::If),
        ("ifset", Self::IfSet),
        ("elseif", Self::ElseIf),
        ("elif", Self::ElseIf),
        ("else", Self::Else),
        ("endif", Self::EndIf),
        ("assert", Self::Assert),
        ("error", Self::Error),
        ("warn", Self::Warning),
        ("print", Self::Print),
        ("expect", Self::Expect),
        ("include", Self::Include),
        ("back", Self::Back),
        ("endb", Self::EndBack),
        ("clone", Self::Clone),
        (
            "byte",
            Self::Data {
                number: Number::Int,
                bytes: 1,
            },
        ),
        (
            "short",
            Self::Data {
                number: Number::Int,
                bytes: 2,
            },
        ),
        (
            "int",
            Self::Data {
                number: Number::Int,
                bytes: 4,
            },
        ),
        (
            "long",
            Self::Data {
                number: Number::Int,
                bytes: 8,
            },
        ),
        (
            "half",
            Self::Data {
                number: Number::Float,
                bytes: 2,
            },
        ),
        (
            "float",
            Self::Data {
                number: Number::Float,
                bytes: 4,
            },
        ),
        (
            "double",
            Self::Data {
                number: Number::Float,
                bytes: 8,
            },
        ),
        ("align", Self::Align),
        ("global", Self::Global),
        ("code", Self::Section { data: false }),
        ("rodata", Self::Section { data: true }),
    ];

    fn of(name: &str) -> Option<Self> {
        Self::NAMES
            .iter()
            .find(|(own, _)| *own == name)
            .map(|&(_, directive)| directive)
    }

    pub(in crate::asm) fn names<'a>() -> impl Iterator<Item = &'a str> {
        Self::NAMES.iter().map(|&(name, _)| name)
    }

    pub(in crate::asm) fn ends_block(self) -> bool {
        matches!(
            self,
            Self::EndMacro | Self::EndFunction | Self::EndLoop | Self::EndLocal | Self::EndIf
        )
    }
}

impl Packing {
    fn of(name: &str) -> Option<Self> {
        let (name, number) = match name.split_at_checked(name.len().checked_sub(1)?)? {
            (name, "i") => (name, Some(Number::Int)),
            (name, "f") => (name, Some(Number::Float)),
            _ => (name, None),
        };
        let pack = Pack::from_name(name.strip_prefix("pack").unwrap_or(name));
        let unpack = Unpack::from_name(name.strip_prefix("unpack").unwrap_or(name));
        (pack.is_some() || unpack.is_some()).then_some(Self {
            pack,
            unpack,
            number,
        })
    }
}

#[derive(Clone, Copy)]
pub(in crate::asm) enum Suffix {
    SetFlags,
    Cond(Cond),
    Branch(BranchCond),
    Packing(Packing),
}

impl Suffix {
    fn of(name: &str) -> Option<Self> {
        (matches!(name, "setf" | "sf").then_some(Self::SetFlags))
            .or_else(|| Cond::from_name(name).map(Self::Cond))
            .or_else(|| BranchCond::from_name(name).map(Self::Branch))
            .or_else(|| Packing::of(name).map(Self::Packing))
    }
}
