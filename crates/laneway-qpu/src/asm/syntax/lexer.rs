//! Splits text into lines of tokens.

use super::number::{self, is_word_byte, run_end};
use super::token::Malformed;
use super::{Directive, Line, Operator, Symbols, Token, TokenKind, Unit};
use crate::asm::Dialect;
use crate::asm::error::{Error, Result};
use crate::source_map::Span;

struct Lexer<'a> {
    text: &'a str,
    at: usize,
    dialect: Dialect,
    symbols: &'a mut Symbols,
    unit: Unit,
    /// The first token of the line under way.
    line_start: usize,
}

pub(super) fn lex(file: u32, text: &str, dialect: Dialect, symbols: &mut Symbols) -> Result<Unit> {
    let tokens = Vec::with_capacity(text.len() / 4);
    let unit = Unit {
        file,
        lines: Vec::new(),
        tokens,
        numbers: Vec::new(),
    };
    let mut lexer = Lexer {
        text,
        at: 0,
        dialect,
        symbols,
        unit,
        line_start: 0,
    };
    loop {
        match lexer.rest() {
            [] => break,
            // An old editor ends a file with Ctrl-Z.
            [b' ' | b'\t' | b'\x0b' | b'\x0c' | b'\x1a', ..] => {
                lexer.at = run_end(text.as_bytes(), lexer.at + 1, |byte| byte == b' ');
            }
            [b'\n', ..] => {
                lexer.at += 1;
                lexer.end_line();
            }
            // `@` starts a note to Broadcom's own checker.
            [b'#' | b'@', ..] | [b'/', b'/', ..] => {
                lexer.at += text[lexer.at..].find('\n').unwrap_or(lexer.rest().len());
            }
            [b'/', b'*', ..] => lexer.block_comment()?,
            [0x80..=0xff, ..] => lexer.beyond_ascii(),
            _ => lexer.token(),
        }
    }
    lexer.end_line();
    Ok(lexer.unit)
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn previous(&self) -> Option<TokenKind> {
        self.unit.tokens[self.line_start..]
            .last()
            .map(|token| token.kind)
    }

    fn push(&mut self, start: usize, kind: TokenKind) {
        self.unit.tokens.push(Token {
            kind,
            start: start as u32,
            end: self.at as u32,
        });
        if matches!(kind, TokenKind::Label { .. } | TokenKind::Barrier) {
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        let end = self.unit.tokens.len();
        if end > self.line_start {
            self.unit.lines.push(Line {
                tokens: self.line_start as u32..end as u32,
                partner: 0,
            });
            self.line_start = end;
        }
    }

    fn block_comment(&mut self) -> Result<()> {
        let inside = &self.text[self.at + 2..];
        let Some(length) = inside.find("*/") else {
            let span = Span {
                file: self.unit.file,
                start: self.at as u32,
                end: self.at as u32 + 2,
            };
            return Err(Error::new(span, "this comment is never closed").fatal());
        };
        if inside[..length].contains('\n') {
            self.end_line();
        }
        self.at += length + 4;
        Ok(())
    }

    /// Text pasted from a web page has no-break spaces, and joined files have byte-order marks.
    fn beyond_ascii(&mut self) {
        let start = self.at;
        let character = self.text[start..].chars().next().unwrap_or_default();
        self.at += character.len_utf8();
        if !character.is_whitespace() && !matches!(character, '\u{feff}' | '\u{200b}') {
            self.push(start, TokenKind::Malformed(Malformed::Character));
        }
    }

    /// Skips `prefix` bytes and the word after them, and returns both.
    fn word(&mut self, prefix: usize) -> &'a str {
        let start = self.at;
        self.at = run_end(self.text.as_bytes(), start + prefix, is_word_byte);
        &self.text[start..self.at]
    }

    fn token(&mut self) {
        let start = self.at;
        let kind = match *self.rest() {
            [b':', ..] if self.previous().is_none() => self.leading_label(),
            [first, ..] if is_word_byte(first) => self.word_or_number(),
            [b':', next, ..] if is_word_byte(next) => self.reference(1),
            [b'.', b'0'..=b'9', ..] if self.expects_operand() => self.number(),
            [b'.', next, ..] if is_word_byte(next) => {
                let name = self.word(1);
                TokenKind::Dotted(self.symbols.intern(name))
            }
            [b'"', ..] => self.quoted('"', TokenKind::Text),
            [b'<', ..] if self.follows_include() => self.quoted('>', TokenKind::SearchPath),
            _ => self.punctuation(),
        };
        self.push(start, kind);
    }

    /// Tells the float `.5` from the suffix `.8888`.
    fn expects_operand(&self) -> bool {
        matches!(
            self.text.as_bytes()[..self.at].last(),
            Some(b' ' | b'\t' | b',' | b'(' | b'-' | b'+' | b'*' | b'/')
        ) && self.text.as_bytes()
            [self.at + 1..run_end(self.text.as_bytes(), self.at + 1, is_word_byte)]
            .iter()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'e'))
    }

    fn follows_include(&self) -> bool {
        matches!(self.previous(), Some(TokenKind::Dotted(name))
            if self.symbols.keyword(name).directive == Some(Directive::Include))
    }

    fn word_or_number(&mut self) -> TokenKind {
        let start = self.at;
        let word = self.word(0);
        match *self.rest() {
            [b':', ..] if self.previous().is_none() => {
                self.at += 1;
                TokenKind::Label {
                    name: self.symbols.intern(word),
                    exported: false,
                }
            }
            [b':', next, ..] if word == "r" && is_word_byte(next) => self.reference(1),
            _ if word.as_bytes()[0].is_ascii_digit() => {
                self.at = start;
                self.number()
            }
            _ => TokenKind::Name(self.symbols.intern(word)),
        }
    }

    fn leading_label(&mut self) -> TokenKind {
        let exported = self.rest().starts_with(b"::");
        let colons = 1 + usize::from(exported);
        match &self.word(colons)[colons..] {
            "" => TokenKind::Barrier,
            name => TokenKind::Label {
                name: self.symbols.intern(name),
                exported,
            },
        }
    }

    fn reference(&mut self, prefix: usize) -> TokenKind {
        let word = &self.word(prefix)[prefix..];
        let numbered = word.as_bytes()[0].is_ascii_digit();
        let name = word
            .strip_suffix(['f', 'b'])
            .filter(|_| numbered)
            .unwrap_or(word);
        let forward = numbered && word.ends_with('f');
        TokenKind::Reference {
            name: self.symbols.intern(name),
            forward,
        }
    }

    fn number(&mut self) -> TokenKind {
        let text = &self.text[self.at..];
        let (length, value) = number::scan(text);
        self.at += length.max(1);
        let index = self.unit.numbers.len() as u32;
        match value {
            Ok(value) => self.unit.numbers.push(value),
            Err(malformed) => return TokenKind::Malformed(malformed),
        }
        if self.dialect == Dialect::Vc4asm && number::is_bare_octal(&text[..length]) {
            TokenKind::LeadingZero(index)
        } else {
            TokenKind::Number(index)
        }
    }

    fn quoted(&mut self, close: char, kind: fn(super::Symbol) -> TokenKind) -> TokenKind {
        let inside = &self.text[self.at + 1..];
        let length = inside.find([close, '\n']).unwrap_or(inside.len());
        self.at += 1 + length;
        if !inside[length..].starts_with(close) {
            return TokenKind::Malformed(Malformed::OpenQuote);
        }
        self.at += 1;
        kind(self.symbols.intern(&inside[..length]))
    }

    fn punctuation(&mut self) -> TokenKind {
        let rest = self.rest();
        let kind = match rest[0] {
            b',' => TokenKind::Comma,
            b';' => TokenKind::Semicolon,
            b'(' => TokenKind::Open,
            b')' => TokenKind::Close,
            b'[' => TokenKind::OpenList,
            b']' => TokenKind::CloseList,
            b'~' => TokenKind::Complement,
            first => match Operator::starting(rest) {
                Some(operator) => {
                    self.at += operator.text().len();
                    return TokenKind::Operator(operator);
                }
                None if first == b'!' => TokenKind::Not,
                None => TokenKind::Malformed(Malformed::Character),
            },
        };
        self.at += 1;
        kind
    }
}
