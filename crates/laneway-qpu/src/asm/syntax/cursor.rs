//! Reads the tokens of one line.

use std::ops::Range;

use super::{Symbol, Token, TokenKind, Unit};
use crate::asm::error::{Error, Result};
use crate::asm::value::Value;
use crate::source_map::Span;

#[derive(Clone)]
pub(in crate::asm) struct Cursor<'a> {
    unit: &'a Unit,
    /// The unit's tokens up to the end of the line.
    tokens: &'a [Token],
    at: usize,
}

impl<'a> Cursor<'a> {
    /// `tokens` is a whole line or the rest of one.
    pub(in crate::asm) fn new(unit: &'a Unit, tokens: Range<u32>) -> Self {
        Self {
            unit,
            tokens: &unit.tokens[..tokens.end as usize],
            at: tokens.start as usize,
        }
    }

    pub(in crate::asm) fn remaining(&self) -> Range<u32> {
        self.at as u32..self.tokens.len() as u32
    }

    pub(in crate::asm) fn peek(&self) -> TokenKind {
        self.tokens
            .get(self.at)
            .map_or(TokenKind::End, |token| token.kind)
    }

    pub(in crate::asm) fn advance(&mut self) {
        self.at = (self.at + 1).min(self.tokens.len());
    }

    pub(in crate::asm) fn eat(&mut self, kind: TokenKind) -> bool {
        let found = self.peek() == kind;
        if found {
            self.advance();
        }
        found
    }

    pub(in crate::asm) fn number(&self, index: u32) -> Value {
        self.unit.numbers[index as usize]
    }

    /// Whether no space lies between the last token and the next.
    pub(in crate::asm) fn touches_previous(&self) -> bool {
        self.span().start == self.tokens[self.at - 1].end
    }

    /// The next token, or the empty place after the last.
    pub(in crate::asm) fn span(&self) -> Span {
        match self.tokens.get(self.at) {
            Some(token) => self.unit.span(token),
            None => {
                let end = self.tokens[self.at - 1].end;
                Span {
                    file: self.unit.file,
                    start: end,
                    end,
                }
            }
        }
    }

    /// From `start` to the last token read.
    pub(in crate::asm) fn span_from(&self, start: Span) -> Span {
        Span {
            end: self.tokens[self.at.saturating_sub(1)].end.max(start.end),
            ..start
        }
    }

    /// From the next token to the end of the line.
    pub(in crate::asm) fn rest_span(&self) -> Span {
        Span {
            end: self.tokens[self.tokens.len() - 1].end,
            ..self.span()
        }
    }

    pub(in crate::asm) fn expected(&self, what: &str) -> Error {
        match self.peek() {
            TokenKind::Malformed(malformed) => Error::new(self.span(), malformed.describe()),
            _ => Error::new(self.span(), format!("expected {what}")),
        }
    }

    pub(in crate::asm) fn expect(&mut self, kind: TokenKind, what: &str) -> Result<()> {
        if self.eat(kind) {
            Ok(())
        } else {
            Err(self.expected(what))
        }
    }

    /// A `;` after a directive or a macro call means nothing, but people write one.
    pub(in crate::asm) fn expect_end(&mut self) -> Result<()> {
        self.eat(TokenKind::Semicolon);
        self.expect(TokenKind::End, "the end of the line")
    }

    pub(in crate::asm) fn name(&mut self) -> Result<Symbol> {
        let TokenKind::Name(name) = self.peek() else {
            return Err(self.expected("a name"));
        };
        self.advance();
        Ok(name)
    }
}
