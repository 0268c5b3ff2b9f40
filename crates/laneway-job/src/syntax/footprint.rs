//! The memory that a job file will take once it is parsed.
//!
//! The parsers cannot report a failed allocation, so this is worked out first, by counting tokens.
//! A test holds it against the memory really taken.

use toml_parser::lexer::TokenKind;

/// What a character in a string adds: an operator in an expression, or a bound of a slice or a loop.
fn of_character(byte: u8) -> u64 {
    match byte {
        b'+' | b'-' | b'*' | b'/' | b'%' | b'(' => 80,
        b':' | b',' => 40,
        _ => 0,
    }
}

/// Bytes of memory for each of the things that a text is made of.
pub struct Costs {
    byte: u64,
    token: u64,
    /// A key or a value.
    value: u64,
    table: u64,
}

/// The TOML parser sets room aside for a token at every byte, and keeps a table as a B-tree.
pub const TOML: Costs = Costs {
    byte: 26,
    token: 40,
    value: 100,
    table: 1100,
};

pub const JSON: Costs = Costs {
    byte: 3,
    token: 0,
    value: 120,
    table: 350,
};

impl Costs {
    /// Once the cost has passed `most`, the rest of the text is taken to be like the start.
    pub fn of(&self, text: &str, most: u64) -> u64 {
        let base = text.len() as u64 * self.byte;
        let (mut cost, mut previous, mut has_dot) = (0, TokenKind::Newline, false);
        // JSON's strings and brackets are TOML's too.
        for token in toml_parser::Source::new(text).lex() {
            let (kind, span) = (token.kind(), token.span());
            cost += self.token;
            cost += match (previous, kind) {
                (_, TokenKind::Whitespace | TokenKind::Comment) => continue,
                (TokenKind::Newline, TokenKind::LeftSquareBracket)
                | (_, TokenKind::LeftCurlyBracket) => self.table,
                // A number has one dot, before a digit. Any other makes a table of the key before it.
                (_, TokenKind::Dot)
                    if has_dot || !text[span.end()..].starts_with(char::is_numeric) =>
                {
                    self.table
                }
                (_, TokenKind::LeftSquareBracket) => 3 * self.value,
                (_, TokenKind::Newline) => 16,
                (_, TokenKind::Atom) => self.value,
                (_, TokenKind::BasicString | TokenKind::LiteralString)
                | (_, TokenKind::MlBasicString | TokenKind::MlLiteralString) => {
                    let characters = text[span.start()..span.end()].bytes();
                    self.value + characters.map(of_character).sum::<u64>()
                }
                _ => 0,
            };
            has_dot = kind == TokenKind::Dot || has_dot && kind == TokenKind::Atom;
            previous = kind;
            if base + cost > most {
                return base + (cost as f64 * text.len() as f64 / span.end().max(1) as f64) as u64;
            }
        }
        base + cost
    }
}
