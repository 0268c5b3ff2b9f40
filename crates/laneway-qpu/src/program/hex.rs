//! The `.hex` format: 32-bit numbers, the low half of each word first, as in a C array.

use std::path::Path;
use std::sync::Arc;

use crate::source_map::{Origin, SourceMap, Span};
use crate::{Diagnostic, Location, Severity, SourceFile};

pub(super) fn line(word: u64) -> String {
    format!("{:#010x}, {:#010x},", word as u32, word >> 32)
}

pub(crate) fn parse(path: &Path, text: String) -> Result<Vec<u64>, Diagnostic> {
    words(&text).map_err(|(start, length, message)| {
        let file = Arc::new(SourceFile::new(path, text));
        let map = SourceMap {
            files: vec![file],
            expansions: Vec::new(),
        };
        let span = Span {
            file: 0,
            start: start as u32,
            end: (start + length) as u32,
        };
        let location = Location::new(
            &map,
            Origin {
                span,
                expansion: None,
            },
        );
        Diagnostic::new(Severity::Error, message).mark(location, "")
    })
}

/// The `Err` is the start and length of the text at fault, and what is wrong with it.
fn words(text: &str) -> Result<Vec<u64>, (usize, usize, &'static str)> {
    let is_gap = |c: char| c.is_whitespace() || matches!(c, ',' | '\u{feff}' | '\x1a');
    let mut words = Vec::new();
    let mut low_half: Option<(u32, usize, usize)> = None;
    let mut rest = text.trim_start_matches(is_gap);
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let length = if rest.starts_with("//") || rest.starts_with('#') {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment
                .find("*/")
                .ok_or((start, 2, "this comment is never closed"))?
                + 4
        } else {
            let length = rest
                .find(|c| is_gap(c) || c == '/' || c == '#')
                .unwrap_or(rest.len())
                .max(1);
            let half =
                half(&rest[..length], length == rest.len()).map_err(|why| (start, length, why))?;
            match low_half.take() {
                Some((low, ..)) => words.push(u64::from(half) << 32 | u64::from(low)),
                None => low_half = Some((half, start, length)),
            }
            length
        };
        rest = rest[length..].trim_start_matches(is_gap);
    }
    match low_half {
        Some((_, start, length)) => Err((
            start,
            length,
            "the file is cut short: this word has no high half",
        )),
        None => Ok(words),
    }
}

fn half(number: &str, ends_file: bool) -> Result<u32, &'static str> {
    let prefixed = number
        .strip_prefix("0x")
        .or_else(|| number.strip_prefix("0X"));
    let digits = prefixed.unwrap_or(number);
    let is_hex = digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    match digits.len() {
        ..8 if is_hex && ends_file => Err("the file is cut short in this number"),
        length @ 1..=8 if is_hex && (prefixed.is_some() || length == 8) => {
            Ok(u32::from_str_radix(digits, 16).expect("up to eight hex digits"))
        }
        _ => Err("expected a 32-bit number such as 0x009e7000"),
    }
}
