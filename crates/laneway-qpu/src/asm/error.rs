//! A mistake in the source, before it is turned into a [`Diagnostic`].

use crate::source_map::{Origin, SourceMap, Span};
use crate::{Diagnostic, Location, Severity};

pub(super) type Result<T> = std::result::Result<T, Error>;

/// Boxed, so that the results of the evaluator's hot paths stay small.
pub(super) struct Error(pub(super) Box<Details>);

pub(super) struct Details {
    pub(super) kind: Kind,
    pub(super) span: Span,
    pub(super) message: String,
    related: Option<(Span, &'static str)>,
    help: Option<String>,
    /// The innermost expansion at the time, once that has been looked up.
    pub(super) expansion: Option<Option<u32>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Assembly goes on with the next line.
    Ordinary,
    /// It follows from an error that has been reported.
    Echo,
    /// Assembly stops.
    Fatal,
}

impl Error {
    #[cold]
    pub(super) fn new(span: Span, message: impl Into<String>) -> Self {
        let (kind, message) = (Kind::Ordinary, message.into());
        Self(Box::new(Details {
            kind,
            span,
            message,
            related: None,
            help: None,
            expansion: None,
        }))
    }

    pub(super) fn echo(span: Span) -> Self {
        let mut error = Self::new(span, "");
        error.0.kind = Kind::Echo;
        error
    }

    pub(super) fn fatal(mut self) -> Self {
        self.0.kind = Kind::Fatal;
        self
    }

    pub(super) fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Also shows `span`.
    pub(super) fn related(mut self, span: Span, label: &'static str) -> Self {
        self.0.related = Some((span, label)).filter(|_| span != self.0.span);
        self
    }

    pub(super) fn into_diagnostic(self, severity: Severity, map: &SourceMap) -> Diagnostic {
        let Details {
            span,
            message,
            related,
            help,
            expansion,
            ..
        } = *self.0;
        let location = |span| {
            Location::new(
                map,
                Origin {
                    span,
                    expansion: expansion.flatten(),
                },
            )
        };
        let mut diagnostic = Diagnostic::new(severity, message).mark(location(span), "");
        if let Some((span, label)) = related {
            diagnostic = diagnostic.mark(location(span), label);
        }
        diagnostic.mark_expansions(location(span)).with_help(help)
    }
}

pub(super) fn did_you_mean<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    crate::text::closest(name, known).map(|best| format!("did you mean `{best}`?"))
}
