//! Shares out the two read ports. A small immediate or a rotation takes port B.

use super::{Arg, Source};
use crate::asm::error::{Error, Result};
use crate::isa::{File, Mux, Reg, SmallImm, addr};
use crate::source_map::Span;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Read(u8),
    Immediate(SmallImm),
}

#[derive(Default)]
pub(super) struct Ports {
    a: Option<(Use, Span)>,
    b: Option<(Use, Span)>,
}

impl Ports {
    pub(super) fn raddr(&self, file: File) -> u8 {
        match if file == File::A { self.a } else { self.b } {
            Some((Use::Read(addr), _)) => addr,
            Some((Use::Immediate(immediate), _)) => immediate.code(),
            None => addr::NONE,
        }
    }

    pub(super) fn immediate(&self) -> Option<(SmallImm, Span)> {
        match self.b? {
            (Use::Immediate(immediate), span) => Some((immediate, span)),
            (Use::Read(_), _) => None,
        }
    }

    pub(super) fn claim_immediate(&mut self, immediate: SmallImm, span: Span) -> Result<()> {
        self.claim(File::B, Use::Immediate(immediate), span)
            .map(drop)
    }

    /// Finds a way to read `arg`. Asking again gives the same answer.
    pub(super) fn select(&mut self, arg: &Arg) -> Result<Mux> {
        match arg.source {
            Source::Accumulator(mux) => Ok(mux),
            Source::Port {
                addr,
                file: Some(file),
            } => self.claim(file, Use::Read(addr), arg.span),
            Source::Port { addr, file: None } => {
                let holder = |port: Option<(Use, Span)>| port.map(|(holder, _)| holder);
                let file = match (holder(self.a), holder(self.b)) {
                    (Some(a), _) if a == Use::Read(addr) => File::A,
                    (_, Some(b)) if b == Use::Read(addr) => File::B,
                    (None, _) => File::A,
                    (_, None) => File::B,
                    _ => return Err(self.both_taken(arg.span)),
                };
                self.claim(file, Use::Read(addr), arg.span)
            }
            // A rotation's code is also a constant.
            Source::Constant(value)
                if self
                    .immediate()
                    .is_some_and(|(own, _)| own.value() == value) =>
            {
                Ok(Mux::B)
            }
            Source::Constant(value) => {
                let immediate = SmallImm::from_value(value).ok_or_else(|| not_small(arg.span))?;
                self.claim(File::B, Use::Immediate(immediate), arg.span)
            }
        }
    }

    fn claim(&mut self, file: File, wanted: Use, span: Span) -> Result<Mux> {
        let (port, mux) = if file == File::A {
            (&mut self.a, Mux::A)
        } else {
            (&mut self.b, Mux::B)
        };
        let (holder, first) = *port.get_or_insert((wanted, span));
        if holder == wanted {
            Ok(mux)
        } else {
            Err(clash(file, holder, wanted, span).related(first, "the other one"))
        }
    }

    fn both_taken(&self, span: Span) -> Error {
        Error::new(span, "both read ports are taken")
            .related(self.b.map_or(span, |(_, span)| span), "this takes port B")
            .help("a word reads one address in file A and one in file B; accumulators need no port")
    }
}

fn not_small(span: Span) -> Error {
    Error::new(span, "this constant is no small immediate")
        .help("those are -16 to 15, and the powers of two from 1/256.0 to 128.0; `mov` any other to a register first")
}

fn clash(file: File, holder: Use, wanted: Use, span: Span) -> Error {
    let kind = |immediate: SmallImm| {
        if immediate.rotation().is_some() {
            "a rotation"
        } else {
            "a small immediate"
        }
    };
    let name = |addr| Reg { file, addr }.read_name();
    match (holder, wanted) {
        (Use::Read(first), Use::Read(second)) => Error::new(
            span,
            format!(
                "two reads of file {file:?} in one word: {} and {}",
                name(first),
                name(second)
            ),
        )
        .help("each file has one read port; keep one value in an accumulator or in the other file"),
        (Use::Immediate(first), Use::Immediate(second)) => Error::new(
            span,
            format!(
                "{} cannot share a word with {} of another value",
                kind(second),
                kind(first)
            ),
        )
        .help("both are stored in file B's read address; hold one in a register"),
        (Use::Read(addr), Use::Immediate(immediate))
        | (Use::Immediate(immediate), Use::Read(addr)) => Error::new(
            span,
            format!(
                "{} cannot share a word with a read of {}",
                kind(immediate),
                name(addr)
            ),
        )
        .help("it is stored in file B's read address; keep the value in file A or an accumulator"),
    }
}
