//! Reads instructions and probes from tokens. What names mean is the [`Context`]'s business.

mod branch;
mod instruction;
mod probe;

use super::Dialect;
use super::error::{Error, Result};
use super::syntax::{Cursor, Suffix, Symbol, Symbols, TokenKind};
use super::value::Value;
use crate::source_map::{Origin, Span};
pub(super) use instruction::InstructionParser;
pub(super) use probe::ProbeParser;

pub(super) type Operand = (Value, Span);

/// The state of the assembly at the line that is being read.
pub(super) trait Context {
    fn dialect(&self) -> Dialect;

    fn symbols(&self) -> &Symbols;

    /// Evaluates one expression.
    fn operand(&mut self, cursor: &mut Cursor<'_>) -> Result<Operand>;

    fn suffix(&mut self, name: Symbol, span: Span) -> Result<Suffix>;

    /// The value that `name` alone stands for.
    fn value_of(&self, name: Symbol) -> Option<Value>;

    fn next_word_address(&self) -> u32;

    /// The source text of `span`.
    fn text(&self, span: Span) -> &str;

    /// `span` with the macro calls that led to it.
    fn origin(&mut self, span: Span) -> Origin;

    fn warn(&mut self, warning: Error);

    /// The error for a line that starts with `name`, which is no mnemonic.
    fn unknown_instruction(&self, name: Symbol, span: Span) -> Error;

    /// Evaluates a list of expressions into `operands`, and gives their count.
    fn operands(&mut self, cursor: &mut Cursor<'_>, operands: &mut [Operand]) -> Result<usize> {
        if matches!(cursor.peek(), TokenKind::End | TokenKind::Semicolon) {
            return Ok(0);
        }
        for (index, operand) in operands.iter_mut().enumerate() {
            *operand = self.operand(cursor)?;
            if !cursor.eat(TokenKind::Comma) {
                return Ok(index + 1);
            }
        }
        Err(Error::new(cursor.span(), "too many operands"))
    }
}
