//! The macro calls, loops and includes that are under way, and the record of them in the source map.

use super::error::{Error, Result};
use super::limits;
use super::syntax::{Symbol, Symbols};
use crate::source_map::{Expansion, Origin, Span};

/// Why lines are being read from somewhere else.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    Macro(Symbol),
    Function(Symbol),
    Repeat(u32),
    Include,
    /// `.local`, which is only a scope and is not shown.
    Local,
}

struct Frame {
    reason: Reason,
    site: Span,
    /// Its place in the source map, once a word or an error has needed one.
    recorded: Option<Option<u32>>,
}

#[derive(Default)]
pub(super) struct Expansions {
    frames: Vec<Frame>,
    recorded: Vec<(Expansion, Origin)>,
}

impl Expansions {
    /// Starts to read lines on behalf of the text at `site`.
    pub(super) fn enter(&mut self, reason: Reason, site: Span) -> Result<()> {
        if self.frames.len() == limits::EXPANSION_DEPTH {
            return Err(too_deep(site));
        }
        self.frames.push(Frame {
            reason,
            site,
            recorded: None,
        });
        Ok(())
    }

    pub(super) fn leave(&mut self) {
        self.frames.pop();
    }

    /// Moves the innermost expansion, a loop, on to its next pass.
    pub(super) fn begin_pass(&mut self, pass: u32) {
        if let Some(frame) = self.frames.last_mut() {
            (frame.reason, frame.recorded) = (Reason::Repeat(pass), None);
        }
    }

    /// How many times over the `.include` at `site` is under way.
    pub(super) fn rounds_of_include(&self, site: Span) -> usize {
        self.frames
            .iter()
            .filter(|frame| frame.site == site)
            .count()
    }

    /// `span` with the expansions under way, which this records.
    pub(super) fn origin(&mut self, span: Span, symbols: &Symbols) -> Origin {
        let known = self
            .frames
            .iter()
            .rposition(|frame| frame.recorded.is_some());
        let mut expansion = known.and_then(|index| self.frames[index].recorded?);
        for frame in &mut self.frames[known.map_or(0, |index| index + 1)..] {
            let kind = match frame.reason {
                Reason::Macro(name) => Some(Expansion::Macro(symbols.name(name).clone())),
                Reason::Function(name) => Some(Expansion::Function(symbols.name(name).clone())),
                Reason::Repeat(pass) => Some(Expansion::Repeat(pass)),
                Reason::Include => Some(Expansion::Include),
                Reason::Local => None,
            };
            if let Some(kind) = kind {
                let span = frame.site;
                self.recorded.push((kind, Origin { span, expansion }));
                expansion = Some(self.recorded.len() as u32 - 1);
            }
            frame.recorded = Some(expansion);
        }
        Origin { span, expansion }
    }

    /// Gives `error` the expansions under way, unless it has its own.
    pub(super) fn locate(&mut self, error: &mut Error, symbols: &Symbols) {
        if error.0.expansion.is_none() {
            error.0.expansion = Some(self.origin(error.0.span, symbols).expansion);
        }
    }

    pub(super) fn into_record(self) -> Vec<(Expansion, Origin)> {
        self.recorded
    }
}

fn too_deep(site: Span) -> Error {
    let depth = limits::EXPANSION_DEPTH;
    Error::new(
        site,
        format!("macros, functions, loops and includes nest more than {depth} deep"),
    )
    .help("a recursion needs an `.if` that ends it")
    .fatal()
}
