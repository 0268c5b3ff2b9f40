//! The errors and warnings so far: one of each for a place, however often a loop meets it.

use rustc_hash::FxHashSet;

use super::error::Error;
use crate::source_map::{SourceMap, Span};
use crate::{Diagnostics, Severity};

#[derive(Default)]
pub(super) struct Reports {
    all: Vec<(Severity, Error)>,
    places: FxHashSet<(Severity, Span)>,
}

impl Reports {
    pub(super) fn has(&self, severity: Severity, span: Span) -> bool {
        self.places.contains(&(severity, span))
    }

    pub(super) fn count(&self, severity: Severity) -> usize {
        self.all.iter().filter(|(own, _)| *own == severity).count()
    }

    pub(super) fn add(&mut self, severity: Severity, report: Error) {
        self.places.insert((severity, report.0.span));
        self.all.push((severity, report));
    }

    pub(super) fn into_diagnostics(self, map: &SourceMap) -> Diagnostics {
        let all = self.all.into_iter();
        Diagnostics(
            all.map(|(severity, report)| report.into_diagnostic(severity, map))
                .collect(),
        )
    }
}
