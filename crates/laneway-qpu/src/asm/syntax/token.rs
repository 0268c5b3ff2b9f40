//! The words of the language.

use super::Symbol;
use crate::asm::operator::Operator;

#[derive(Clone, Copy)]
pub(in crate::asm) struct Token {
    pub(in crate::asm) kind: TokenKind,
    pub(in crate::asm) start: u32,
    pub(in crate::asm) end: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::asm) enum TokenKind {
    Name(Symbol),
    /// A directive or a suffix. Its symbol includes the dot.
    Dotted(Symbol),
    /// An index into the unit's numbers.
    Number(u32),
    /// As `Number`, for one such as `010` that assemblers read differently.
    LeadingZero(u32),
    /// Text in quotes, without them.
    Text(Symbol),
    /// A file name in angle brackets, without them.
    SearchPath(Symbol),
    /// `:name` or `name:` at the start of a line.
    Label {
        name: Symbol,
        exported: bool,
    },
    /// A `:` alone, which keeps two lines from merging.
    Barrier,
    /// `r:name` or `:name`; `forward` is the `f` of `r:1f`.
    Reference {
        name: Symbol,
        forward: bool,
    },
    Operator(Operator),
    Not,
    Complement,
    Comma,
    Semicolon,
    Open,
    Close,
    OpenList,
    CloseList,
    /// It is an error only if it is reached.
    Malformed(Malformed),
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::asm) enum Malformed {
    Character,
    Number,
    HugeNumber,
    OpenQuote,
}

impl Malformed {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Character => "this character means nothing here",
            Self::Number => "this is not a number",
            Self::HugeNumber => "this number does not fit in 64 bits",
            Self::OpenQuote => "this quote is never closed",
        }
    }
}
