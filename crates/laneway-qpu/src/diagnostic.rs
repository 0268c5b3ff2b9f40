//! Errors and warnings that show their source lines.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::Location;
use crate::text::printable;

/// Of a longer chain of expansions, only the two ends are shown.
const EXPANSIONS_SHOWN: usize = 6;
/// Of a longer line, only the part around the mark is shown.
const COLUMNS_SHOWN: usize = 160;
/// The most bytes of a line that are kept on each side of its mark.
const CONTEXT_BYTES: usize = 1000;

/// How sure a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// It depends on data, or those who measured the hardware disagree.
    Warning,
    /// It is surely wrong.
    Error,
}

/// One error or warning. It prints like rustc's.
#[derive(Clone, PartialEq, Eq)]
pub struct Diagnostic {
    severity: Severity,
    message: String,
    hazard: Option<(Option<u8>, u32)>,
    marks: Vec<Mark>,
    help: Option<String>,
}

/// A place that a diagnostic points at.
#[derive(Clone, PartialEq, Eq)]
struct Mark {
    /// A file, or a description of an instruction that has no source.
    place: String,
    excerpt: Option<Excerpt>,
}

/// A line of text with part of it underlined.
#[derive(Clone, PartialEq, Eq)]
struct Excerpt {
    line: u32,
    column: u32,
    text: String,
    bytes: Range<usize>,
    /// Whether `text` starts where the line does.
    is_from_start: bool,
    label: String,
}

impl Mark {
    fn at(location: Location<'_>, label: &str) -> Self {
        let (text, bytes) = (location.text(), location.bytes_in_line());
        let cut = |at: usize| text.floor_char_boundary(at);
        let (start, end) = (
            cut(bytes.start),
            cut(bytes.end.min(bytes.start + CONTEXT_BYTES)),
        );
        let first = cut(start.saturating_sub(CONTEXT_BYTES));
        let parts = [first..start, start..end, end..cut(end + CONTEXT_BYTES)];
        let [before, marked, after] = parts.map(|part| printable(&text[part]));
        Self {
            place: printable(&location.file().path().to_string_lossy()),
            excerpt: Some(Excerpt {
                line: location.line(),
                column: location.column(),
                bytes: before.len()..before.len() + marked.len(),
                text: before + &marked + &after,
                is_from_start: first == 0,
                label: printable(label),
            }),
        }
    }

    fn add_to<'a>(&'a self, group: Group<'a>, kind: AnnotationKind) -> Group<'a> {
        let Some(excerpt) = &self.excerpt else {
            return group.element(Origin::path(&self.place));
        };
        let label = Some(excerpt.label.as_str()).filter(|label| !label.is_empty());
        let snippet = Snippet::source(&excerpt.text)
            .line_start(excerpt.line as usize)
            .annotation(kind.span(excerpt.bytes.clone()).label(label));
        if excerpt.is_from_start {
            return group.element(snippet.path(&self.place));
        }
        // A snippet would count its column from where the text was cut.
        let origin = Origin::path(&self.place).line(excerpt.line as usize);
        group
            .element(origin.char_column(excerpt.column as usize))
            .element(snippet)
    }
}

impl Diagnostic {
    pub(crate) fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self {
            severity,
            message: message.into(),
            hazard: None,
            marks: Vec::new(),
            help: None,
        }
    }

    /// An error about a file as a whole.
    pub(crate) fn in_file(path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(Severity::Error, format!("{}: {cause}", path.display()))
    }

    pub(crate) fn with_hazard(mut self, rule: Option<u8>, address: u32) -> Self {
        self.hazard = Some((rule, address));
        self
    }

    pub(crate) fn with_help(mut self, help: Option<impl Into<String>>) -> Self {
        self.help = help.map(Into::into);
        self
    }

    /// Shows a source line.
    pub(crate) fn mark(mut self, location: Location<'_>, label: &str) -> Self {
        self.marks.push(Mark::at(location, label));
        self
    }

    /// Shows the calls that led to `location`, except those already shown.
    pub(crate) fn mark_expansions(mut self, location: Location<'_>) -> Self {
        let count = location.expansions().count();
        let hidden = EXPANSIONS_SHOWN / 2..count.saturating_sub(EXPANSIONS_SHOWN / 2);
        for (index, (expansion, site)) in location.expansions().enumerate() {
            if !hidden.contains(&index) {
                let mark = Mark::at(site, &expansion.to_string());
                if !self.marks.contains(&mark) {
                    self.marks.push(mark);
                }
            }
        }
        self
    }

    /// Shows a line that stands in no source file, such as a disassembled word.
    pub(crate) fn mark_text(mut self, place: String, text: &str, label: &str) -> Self {
        let label = if label.is_empty() {
            String::new()
        } else {
            format!(" ({label})")
        };
        let place = printable(&format!("{place}: {text}{label}"));
        self.marks.push(Mark {
            place,
            excerpt: None,
        });
        self
    }

    /// Whether it is an error or a warning.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// What is wrong, in one line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The source line at fault, counted from 1.
    pub fn line(&self) -> Option<u32> {
        Some(self.marks.first()?.excerpt.as_ref()?.line)
    }

    /// For a hazard, the [number of its rule](crate::check::RULES).
    pub fn rule(&self) -> Option<u8> {
        self.hazard?.0
    }

    /// For what the checker found, the address of the instruction at fault.
    pub fn address(&self) -> Option<u32> {
        self.hazard.map(|(_, address)| address)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut title = level.primary_title(printable(&self.message));
        if let Some(rule) = self.rule() {
            title = title.id(format!("rule {rule}"));
        }
        let kinds = std::iter::once(AnnotationKind::Primary)
            .chain(std::iter::repeat(AnnotationKind::Context));
        let group = (self.marks.iter().zip(kinds))
            .fold(Group::with_title(title), |group, (mark, kind)| {
                mark.add_to(group, kind)
            });
        let help = self
            .help
            .iter()
            .map(|help| Level::HELP.message(printable(help)));
        f.write_str(
            &Renderer::plain()
                .term_width(COLUMNS_SHOWN)
                .render(&[group.elements(help)]),
        )
    }
}

/// Errors and warnings, in the order of the source.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Diagnostics(pub(crate) Vec<Diagnostic>);

impl Diagnostics {
    /// Each of them.
    pub fn iter(&self) -> std::slice::Iter<'_, Diagnostic> {
        self.0.iter()
    }

    /// Whether there is nothing to report.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.iter()
            .filter(|diagnostic| diagnostic.severity == severity)
            .count()
    }

    /// Whether any is an error.
    pub fn has_errors(&self) -> bool {
        self.count(Severity::Error) > 0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl<'a> IntoIterator for &'a Diagnostics {
    type Item = &'a Diagnostic;
    type IntoIter = std::slice::Iter<'a, Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, diagnostic) in self.iter().enumerate() {
            write!(f, "{}{diagnostic}", if index == 0 { "" } else { "\n\n" })?;
        }
        Ok(())
    }
}

// `unwrap` and a failing `main` print `Debug`, and should show the source lines too.
impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}\n")
    }
}

impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}\n")
    }
}

impl std::error::Error for Diagnostics {}
