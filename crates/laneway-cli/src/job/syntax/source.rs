//! A job file's text, and errors that point into it.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::memory::Bytes;

const MAX_LEN: u64 = 256 << 20;
/// How many characters of a long line are shown on each side of a fault.
const CONTEXT: usize = 70;

/// A byte offset into the text.
#[derive(Clone, Copy, Debug)]
pub struct Span(pub usize);

/// A mistake in a job file.
#[derive(Debug)]
pub struct Fault {
    pub span: Span,
    pub cause: String,
}

impl Span {
    pub fn fault(self, cause: impl Display) -> Fault {
        Fault {
            span: self,
            cause: format!("{cause:#}"),
        }
    }
}

/// The files that a job has named.
pub struct FileList(std::sync::Mutex<Vec<PathBuf>>);

impl FileList {
    pub fn push(&self, path: PathBuf) {
        self.0.lock().expect("no holder panics").push(path);
    }

    pub fn take(&self) -> Vec<PathBuf> {
        std::mem::take(&mut self.0.lock().expect("no holder panics"))
    }
}

pub struct Source {
    pub path: PathBuf,
    pub text: String,
    line_starts: Vec<usize>,
    pub files: FileList,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?
                .take(MAX_LEN + 1)
                .read_to_end(&mut bytes)?;
            ensure!(
                bytes.len() as u64 <= MAX_LEN,
                "a job file may have {} at most",
                Bytes(MAX_LEN)
            );
            let text = decode(&bytes);
            ensure!(
                !text.contains('\0'),
                "a job is a TOML or JSON file, and this is not text"
            );
            Ok(text)
        };
        let text = read().with_context(|| format!("cannot read {}", path.display()))?;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let after_breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = std::iter::once(0).chain(after_breaks).collect();
        Ok(Self {
            path: path.into(),
            text,
            line_starts,
            files: FileList(vec![path.into()].into()),
        })
    }

    /// A path that the job gives, which is relative to the job file.
    pub fn resolve(&self, path: &str) -> PathBuf {
        let path = self.path.with_file_name(path);
        self.files.push(path.clone());
        path
    }

    /// The place of a line and a byte in it, both counted from 1.
    pub fn span(&self, line: usize, column: usize) -> Span {
        let start = self.line_starts.get(line.saturating_sub(1));
        Span(start.map_or(self.text.len(), |start| start + column.saturating_sub(1)))
    }

    /// `FILE:LINE`.
    pub fn place(&self, span: Span) -> String {
        format!("{}:{}", self.path.display(), self.line(span.0))
    }

    /// The fault's place and cause, over its line with a mark under the place.
    pub fn explain(&self, Fault { span, cause }: Fault) -> anyhow::Error {
        let at = self.text.floor_char_boundary(span.0);
        let line = self.line(at);
        let before: Vec<_> = self.text[self.line_starts[line - 1]..at].chars().collect();
        let shown = &before[before.len().saturating_sub(CONTEXT)..];
        let after = self.text[at..]
            .chars()
            .take_while(|&c| c != '\n')
            .take(CONTEXT);
        let excerpt = shown.iter().copied().chain(after);
        let excerpt: String = excerpt
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        anyhow!(
            "{}:{}: {cause}\n{line:5} | {excerpt}\n      | {}^",
            self.place(Span(at)),
            before.len() + 1,
            " ".repeat(shown.len()),
        )
    }

    fn line(&self, at: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= at)
    }
}

/// Decodes text as editors save it: UTF-8, UTF-16 after a byte order mark, or else Latin-1.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => match str::from_utf8(rest) {
            Ok(text) => text.into(),
            Err(_) => rest.iter().copied().map(char::from).collect(),
        },
    }
}

/// Says that `name` is no known `kind` of thing, and suggests the nearest one or lists them.
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let name: String = name.chars().take(100).collect();
    let distance = |other: &str| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
    let nearest = known.iter().min_by_key(|other| distance(other));
    let len = name.chars().count();
    let hint = match nearest {
        None => "none is defined".into(),
        Some(other) if distance(other) <= len.div_ceil(3).min(len / 2) => {
            format!("did you mean `{other}`?")
        }
        Some(_) if known.len() > 20 => {
            format!("the choices are {} and more", known[..20].join(", "))
        }
        Some(_) => format!("the choices are {}", known.join(", ")),
    };
    format!("unknown {kind} `{}`; {hint}", name.escape_debug())
}
