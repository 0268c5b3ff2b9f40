//! Errors and warnings that show their source lines.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use crate::Location;

/// Of a longer chain of expansions, only the two ends are shown.
const EXPANSIONS_SHOWN: usize = 6;
/// Of a longer line, only the part around the mark is shown.
const COLUMNS_SHOWN: usize = 160;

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

/// A line of text with part of it underlined.
#[derive(Clone, PartialEq, Eq)]
struct Mark {
    place: String,
    line: Option<u32>,
    text: String,
    columns: Range<usize>,
    label: String,
}

impl Mark {
    /// Tabs become spaces and control characters become visible, so that the underline lines up.
    fn new(place: String, line: Option<u32>, text: &str, bytes: Range<usize>, label: &str) -> Self {
        let shown = |text: &str| printable(&text.replace('\t', "    "));
        let before = shown(text.get(..bytes.start).unwrap_or(text))
            .chars()
            .count();
        let marked = shown(text.get(bytes).unwrap_or_default()).chars().count();
        let skipped = before.saturating_sub(COLUMNS_SHOWN / 2);
        let start = before - skipped;
        Self {
            place,
            line,
            text: shown(text)
                .chars()
                .skip(skipped)
                .take(COLUMNS_SHOWN)
                .collect(),
            columns: start..(start + marked.max(1)).min(COLUMNS_SHOWN),
            label: label.to_owned(),
        }
    }

    fn at(location: Location<'_>, label: &str) -> Self {
        let place = format!("{location}:{}", location.column());
        Self::new(
            place,
            Some(location.line()),
            location.text(),
            location.bytes_in_line(),
            label,
        )
    }
}

fn printable(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_control() {
                char::REPLACEMENT_CHARACTER
            } else {
                c
            }
        })
        .collect()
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
        self.marks
            .push(Mark::new(place, None, text, 0..text.len(), label));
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
        self.marks.first()?.line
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
        f.write_str(if self.severity == Severity::Error {
            "error"
        } else {
            "warning"
        })?;
        if let Some(rule) = self.rule() {
            write!(f, "[rule {rule}]")?;
        }
        write!(f, ": {}", printable(&self.message))?;

        let number = |mark: &Mark| mark.line.map_or_else(String::new, |line| line.to_string());
        let width = self
            .marks
            .iter()
            .map(|mark| number(mark).len())
            .max()
            .unwrap_or(0)
            .max(1);
        let gutter = " ".repeat(width);
        for (index, mark) in self.marks.iter().enumerate() {
            let (arrow, rule) = if index == 0 {
                ("-->", "^")
            } else {
                (":::", "-")
            };
            let indent = " ".repeat(mark.columns.start);
            let underline = format!("{indent}{} {}", rule.repeat(mark.columns.len()), mark.label);
            write!(
                f,
                "\n{gutter}{arrow} {}\n{gutter} |",
                printable(&mark.place)
            )?;
            write!(f, "\n{:>width$} | {}", number(mark), mark.text.trim_end())?;
            write!(f, "\n{gutter} | {}", underline.trim_end())?;
        }
        match &self.help {
            Some(help) => write!(f, "\n{gutter} = help: {help}"),
            None => Ok(()),
        }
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
