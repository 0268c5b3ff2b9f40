//! What the interpreter lets the parsers of instructions and probes see.

use super::Interpreter;
use crate::Severity;
use crate::asm::Dialect;
use crate::asm::error::{Error, Result, did_you_mean};
use crate::asm::parse::{Context, Operand};
use crate::asm::scope::Meaning;
use crate::asm::syntax::{Cursor, Mnemonic, Suffix, Symbol, Symbols};
use crate::asm::value::Value;
use crate::source_map::{Origin, Span};

impl Context for Interpreter<'_> {
    fn dialect(&self) -> Dialect {
        self.options.dialect
    }

    fn symbols(&self) -> &Symbols {
        &self.symbols
    }

    fn operand(&mut self, cursor: &mut Cursor<'_>) -> Result<Operand> {
        Interpreter::operand(self, cursor)
    }

    fn suffix(&mut self, name: Symbol, span: Span) -> Result<Suffix> {
        Interpreter::suffix(self, name, span)
    }

    fn value_of(&self, name: Symbol) -> Option<Value> {
        match self.scopes.get(name) {
            Some(Meaning::Value(value)) => Some(*value),
            _ => self.symbols.keyword(name).value,
        }
    }

    fn next_word_address(&self) -> u32 {
        self.image.next_word_address()
    }

    fn text(&self, span: Span) -> &str {
        &self.files.source(span.file).text()[span.start as usize..span.end as usize]
    }

    fn origin(&mut self, span: Span) -> Origin {
        Interpreter::origin(self, span)
    }

    fn warn(&mut self, warning: Error) {
        Interpreter::warn(self, warning);
    }

    fn unknown_instruction(&self, name: Symbol, span: Span) -> Error {
        let text = self.symbols.name(name);
        if self.scopes.get_macro(name).is_some() {
            return Error::new(span, format!("the macro `{text}` must start its line"))
                .help("to share a word with it, end this line with `;` and start the macro's first with `;`");
        }
        let error = Error::new(span, format!("`{text}` is no instruction or macro"));
        if self.reports.has(Severity::Error, span) {
            return error;
        }
        let macros = self
            .symbols
            .iter()
            .filter(|&(name, _)| self.scopes.get_macro(name).is_some());
        match did_you_mean(text, Mnemonic::names().chain(macros.map(|(_, text)| text))) {
            Some(help) => error.help(help),
            None => error,
        }
    }
}
