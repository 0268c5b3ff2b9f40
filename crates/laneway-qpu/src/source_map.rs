//! From a word back to its source line, and to the macro calls that led there.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::text::printable;

/// The text of a source file, as the assembler read it.
#[derive(Debug)]
pub struct SourceFile {
    path: PathBuf,
    text: String,
    line_starts: OnceLock<Vec<u32>>,
}

impl SourceFile {
    pub(crate) fn new(path: &Path, text: String) -> Self {
        Self {
            path: path.to_owned(),
            text,
            line_starts: OnceLock::new(),
        }
    }

    /// Its path, as given or as found by an include.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Line `number`, counted from 1, without its line ending.
    pub fn line(&self, number: u32) -> Option<&str> {
        let start = *self.line_starts().get(number.checked_sub(1)? as usize)?;
        self.text[start as usize..].lines().next()
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let later = self.text.match_indices('\n').map(|(at, _)| at as u32 + 1);
            std::iter::once(0).chain(later).collect()
        })
    }
}

/// A range of bytes within one line of one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub(crate) file: u32,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

/// A span, and the innermost expansion under way when it was read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) span: Span,
    pub(crate) expansion: Option<u32>,
}

/// What is known of one word.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Provenance {
    pub(crate) origin: Origin,
    /// Whether the source calls it data, not code.
    pub(crate) is_data: bool,
}

/// Why a line was read from somewhere else.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Expansion {
    /// A call of the macro with this name.
    Macro(Arc<str>),
    /// A call of the function with this name.
    Function(Arc<str>),
    /// This pass, counted from 0, of a `.rep` or `.foreach`.
    Repeat(u32),
    /// An `.include`.
    Include,
}

impl fmt::Display for Expansion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Macro(name) => write!(f, "in macro `{name}`, called here"),
            Self::Function(name) => write!(f, "in function `{name}`, called here"),
            Self::Repeat(pass) => write!(f, "in pass {pass} of this loop"),
            Self::Include => write!(f, "included from here"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SourceMap {
    pub(crate) files: Vec<Arc<SourceFile>>,
    pub(crate) expansions: Vec<(Expansion, Origin)>,
}

/// A place in a source file. It prints as `FILE:LINE`.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    map: &'a SourceMap,
    origin: Origin,
}

impl<'a> Location<'a> {
    pub(crate) fn new(map: &'a SourceMap, origin: Origin) -> Self {
        Self { map, origin }
    }

    /// Its file.
    pub fn file(&self) -> &'a SourceFile {
        &self.map.files[self.origin.span.file as usize]
    }

    /// Its line, counted from 1.
    pub fn line(&self) -> u32 {
        let start = self.origin.span.start;
        self.file()
            .line_starts()
            .partition_point(|&line| line <= start) as u32
    }

    /// Its first character within the line, counted from 1.
    pub fn column(&self) -> u32 {
        let before = self
            .text()
            .get(..self.bytes_in_line().start)
            .unwrap_or_default();
        before.chars().count() as u32 + 1
    }

    pub(crate) fn bytes_in_line(&self) -> Range<usize> {
        let line_start = self.file().line_starts()[self.line() as usize - 1];
        let Span { start, end, .. } = self.origin.span;
        (start - line_start) as usize..(end - line_start) as usize
    }

    /// The text that it covers.
    pub(crate) fn excerpt(&self) -> &'a str {
        self.text().get(self.bytes_in_line()).unwrap_or_default()
    }

    /// The text of its whole line.
    pub fn text(&self) -> &'a str {
        self.file().line(self.line()).unwrap_or_default()
    }

    /// Whether a comment such as `# allow(1, 13)` waives a hazard's rule here: on this line, or on a
    /// macro call, a loop or an include that led to it.
    pub(crate) fn allows(&self, rule: u8) -> bool {
        let mut places = std::iter::once(*self).chain(self.expansions().map(|(_, site)| site));
        places.any(|place| {
            let after = place
                .text()
                .get(place.bytes_in_line().end..)
                .unwrap_or_default();
            let list = after
                .split_once("allow(")
                .and_then(|(_, rest)| rest.split_once(')'));
            list.is_some_and(|(rules, _)| {
                rules
                    .split(',')
                    .any(|number| number.trim().parse() == Ok(rule))
            })
        })
    }

    /// The macro calls, loops and includes that led here, innermost first.
    pub fn expansions(&self) -> impl Iterator<Item = (&'a Expansion, Location<'a>)> + use<'a> {
        let map = self.map;
        let frame = move |index: Option<u32>| Some(&map.expansions[index? as usize]);
        std::iter::successors(frame(self.origin.expansion), move |(_, at)| {
            frame(at.expansion)
        })
        .map(move |(expansion, at)| (expansion, Location::new(map, *at)))
    }
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = printable(&self.file().path.to_string_lossy());
        write!(f, "{path}:{}", self.line())
    }
}

impl fmt::Debug for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
