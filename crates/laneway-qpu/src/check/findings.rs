//! Collects what the rules find, once for each place, and turns it into diagnostics.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::isa::INSTRUCTION_BYTES;
use crate::{Diagnostic, Diagnostics, Program, Severity, dis};

/// Findings beyond these are only counted.
const SHOWN: usize = 100;

pub(super) struct Finding {
    severity: Severity,
    /// `None` for a fault in the flow of control, which no pipeline rule names.
    rule: Option<u8>,
    message: String,
    /// The other instruction of the hazard.
    cause: Option<(u32, &'static str)>,
    help: Option<&'static str>,
}

impl Finding {
    pub(super) fn new(severity: Severity, rule: u8, message: impl Into<String>) -> Self {
        Self {
            severity,
            rule: Some(rule),
            message: message.into(),
            cause: None,
            help: None,
        }
    }

    pub(super) fn error(rule: u8, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, rule, message)
    }

    pub(super) fn warning(rule: u8, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, rule, message)
    }

    pub(super) fn flow(severity: Severity, message: impl Into<String>) -> Self {
        Self {
            rule: None,
            ..Self::new(severity, 0, message)
        }
    }

    pub(super) fn cause(mut self, word: impl Into<Option<u32>>, label: &'static str) -> Self {
        self.cause = word.into().map(|word| (word, label));
        self
    }

    pub(super) fn help(mut self, help: &'static str) -> Self {
        self.help = Some(help);
        self
    }
}

pub(super) fn error_if(certain: bool) -> Severity {
    if certain {
        Severity::Error
    } else {
        Severity::Warning
    }
}

#[derive(Default)]
pub(super) struct Findings {
    /// By word and rule.
    all: BTreeMap<(u32, Option<u8>), Finding>,
    /// While this is set, the code at hand may never run, so nothing in it is surely wrong.
    pub(super) in_doubt: bool,
}

impl Findings {
    pub(super) fn add(&mut self, word: u32, mut finding: Finding) {
        if self.in_doubt {
            finding.severity = Severity::Warning;
        }
        let key = (word, finding.rule);
        if self
            .all
            .get(&key)
            .is_none_or(|known| known.severity < finding.severity)
        {
            self.all.insert(key, finding);
        }
    }

    pub(super) fn into_diagnostics(self, program: &Program, allowed: &[u8]) -> Diagnostics {
        let is_allowed = |word: u32, rule: u8| {
            let location = program.location(word * INSTRUCTION_BYTES);
            allowed.contains(&rule) || location.is_some_and(|at| at.allows(rule))
        };
        // A fault in a macro or a loop is one fault, however often it is expanded.
        let mut places = FxHashSet::default();
        let span = |word: u32| {
            program
                .provenance
                .get(word as usize)
                .map(|word| word.origin.span)
        };
        let mut findings: Vec<(u32, Finding)> = (self.all.into_iter())
            .filter(|&((word, rule), _)| !rule.is_some_and(|rule| is_allowed(word, rule)))
            .map(|((word, _), finding)| (word, finding))
            .filter(|(word, finding)| {
                let cause = finding.cause.and_then(|(word, _)| span(word));
                span(*word)
                    .is_none_or(|span| places.insert((span, cause, finding.rule, finding.severity)))
            })
            .collect();

        let hidden = findings.len().saturating_sub(SHOWN);
        if hidden > 0 {
            findings.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.severity));
            findings.truncate(SHOWN);
            findings.sort_by_key(|&(word, _)| word);
        }
        let shown = findings
            .into_iter()
            .map(|(word, finding)| diagnostic(program, word, finding));
        let rest = (hidden > 0).then(|| {
            Diagnostic::new(
                Severity::Warning,
                format!("{hidden} more findings are not shown"),
            )
        });
        Diagnostics(shown.chain(rest).collect())
    }
}

fn diagnostic(program: &Program, word: u32, finding: Finding) -> Diagnostic {
    let mut diagnostic = Diagnostic::new(finding.severity, finding.message)
        .with_hazard(finding.rule, word * INSTRUCTION_BYTES)
        .with_help(finding.help);
    let cause = finding.cause.filter(|&(cause, _)| cause != word);
    for (word, label) in [(word, "")].into_iter().chain(cause) {
        let address = word * INSTRUCTION_BYTES;
        diagnostic = match program.location(address) {
            Some(location) => diagnostic.mark(location, label).mark_expansions(location),
            None => {
                let file = program
                    .path
                    .as_ref()
                    .map_or_else(String::new, |path| format!("{}, ", path.display()));
                let text = dis::instruction(program.words[word as usize], address);
                diagnostic.mark_text(format!("{file}address {address:#x}"), &text, label)
            }
        };
    }
    diagnostic
}
