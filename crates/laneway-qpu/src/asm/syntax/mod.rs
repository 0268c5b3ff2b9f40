//! From text to lines of tokens, with each block's end found in advance.

mod blocks;
mod cursor;
mod keywords;
mod lexer;
mod number;
mod symbols;
mod token;

use std::ops::Range;

use super::Dialect;
use super::error::Result;
pub(super) use super::operator::Operator;
use super::value::Value;
pub(super) use super::value::{Number, Packing};
use crate::source_map::Span;
pub(super) use cursor::Cursor;
pub(super) use keywords::{Directive, Mnemonic, Slot, Suffix};
pub(super) use symbols::{Symbol, Symbols};
pub(super) use token::{Token, TokenKind};

/// A source file as tokens.
pub(super) struct Unit {
    pub(super) file: u32,
    pub(super) lines: Vec<Line>,
    tokens: Vec<Token>,
    numbers: Vec<Value>,
}

/// A statement of at least one token. A label is a line to itself.
pub(super) struct Line {
    tokens: Range<u32>,
    /// If it opens or continues a block, the line that continues or ends it.
    pub(super) partner: u32,
}

impl Unit {
    pub(super) fn parse(
        file: u32,
        text: &str,
        dialect: Dialect,
        symbols: &mut Symbols,
    ) -> Result<Self> {
        let mut unit = lexer::lex(file, text, dialect, symbols)?;
        blocks::pair(&mut unit, symbols)?;
        Ok(unit)
    }

    pub(super) fn cursor(&self, line: u32) -> Cursor<'_> {
        Cursor::new(self, self.lines[line as usize].tokens.clone())
    }

    fn span(&self, token: &Token) -> Span {
        Span {
            file: self.file,
            start: token.start,
            end: token.end,
        }
    }
}
