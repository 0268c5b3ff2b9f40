//! Splitting a command line, and reading its parts.

use super::{CommandError, Notation, Result};
use crate::text;

/// What follows a command's name.
#[derive(Clone, Copy)]
pub(super) struct Args<'a> {
    /// The letters after a `/`.
    pub format: &'a str,
    pub text: &'a str,
}

/// Splits `NAME[/FORMAT] TEXT`.
pub(super) fn split(line: &str) -> (&str, Args<'_>) {
    let line = line.trim();
    let end = line.find(|c: char| c.is_whitespace() || c == '/');
    let (name, rest) = line.split_at(end.unwrap_or(line.len()));
    let (format, text) = match rest.trim().strip_prefix('/') {
        Some(rest) => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        None => ("", rest),
    };
    (
        name,
        Args {
            format,
            text: text.trim(),
        },
    )
}

/// The entry that has `word` among its names, or else the only one that starts so.
pub(super) fn choose(
    what: &str,
    word: &str,
    entries: impl Iterator<Item = &'static [&'static str]> + Clone,
) -> Result<usize> {
    if let Some(index) = entries.clone().position(|names| names.contains(&word)) {
        return Ok(index);
    }
    let all = entries.map(|names| names[0]);
    let fitting = (0usize..)
        .zip(all.clone())
        .filter(|(_, name)| name.starts_with(word));
    let (indices, fitting): (Vec<_>, Vec<_>) = fitting.unzip();

    match indices[..] {
        [index] => Ok(index),
        [] => match text::closest(word, all) {
            Some(name) => refuse!("unknown {what} `{word}`; did you mean `{name}`?"),
            None => refuse!("unknown {what} `{word}`; try `help`"),
        },
        _ => refuse!("`{word}` could be {}", fitting.join(", ")),
    }
}

impl Args<'_> {
    pub fn notation(self) -> Result<Option<Notation>> {
        Ok(Some(match self.format {
            "" => return Ok(None),
            "d" => Notation::Int,
            "u" => Notation::Unsigned,
            "f" => Notation::Float,
            "x" => Notation::Hex,
            other => refuse!("`/{other}` is not a format; use /d, /u, /f or /x"),
        }))
    }

    /// How many times to do something.
    pub fn count(self) -> Result<u64> {
        match self.text.parse() {
            _ if self.text.is_empty() => Ok(1),
            Ok(count @ 1..) => Ok(count),
            _ => refuse!("`{}` is not a count from 1 up", self.text),
        }
    }
}
