//! One run of the assembler: its passes, and the loop over lines.
//!
//! Lines, directives and expressions call each other, since a function's body is made of lines.

mod context;
mod directive;
mod expr;

use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::encode::{self, Bundle, Jump};
use super::error::{Error, Kind, Result};
use super::expansions::{Expansions, Reason};
use super::files::Files;
use super::image::{Fixup, FixupKind, Image, is_numbered};
use super::parse::InstructionParser;
use super::reports::Reports;
use super::scope::{Body, Meaning, Routine, Scopes};
use super::syntax::{Cursor, Symbol, Symbols, TokenKind, Unit};
use super::value::Value;
use super::{Assembler, STANDARD_INCLUDE, limits};
use crate::isa::NOP;
use crate::program::DataReg;
use crate::source_map::{Origin, Provenance, SourceMap, Span};
use crate::{Diagnostics, Program, Severity};

/// The built-in `vc4.qinc` is the file after the main one.
const PRELUDE_FILE: u32 = 1;

/// What a line costs of the work limit, besides its tokens.
const LINE_COST: u64 = 4;

struct Interpreter<'a> {
    options: &'a Assembler,
    symbols: Symbols,
    files: Files<'a>,
    scopes: Scopes,
    image: Image,
    expansions: Expansions,
    reports: Reports,
    expression_depth: u32,
    /// The passes of the loops under way, multiplied.
    repeats: u64,
    work_left: u64,
    /// Inside a function, the result so far.
    function_result: Option<Option<Value>>,
    /// The last word's parts, if its line ended in `;`.
    open_word: Option<Bundle>,
    /// After `.rodata` or `.code`, whether words are data.
    section_is_data: Option<bool>,
}

pub(super) fn assemble(
    options: &Assembler,
    path: &Path,
    text: String,
) -> std::result::Result<Program, Diagnostics> {
    let mut run = Interpreter::new(options);
    if let Err(error) = run.passes(path, text) {
        run.record(Severity::Error, error);
    }
    let register_names = run.register_names();
    let (files, inputs) = run.files.finish();
    let map = SourceMap {
        files,
        expansions: run.expansions.into_record(),
    };
    let diagnostics = run.reports.into_diagnostics(&map);
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    Ok(Program {
        path: Some(path.to_owned()),
        inputs,
        labels: run.image.named_labels(&run.symbols),
        probes: run.image.take_probes(),
        register_names,
        words: run.image.words,
        provenance: run.image.provenance,
        map,
        warnings: diagnostics,
    })
}

impl<'a> Interpreter<'a> {
    fn new(options: &'a Assembler) -> Self {
        Self {
            options,
            symbols: Symbols::default(),
            files: Files::new(options),
            scopes: Scopes::default(),
            image: Image::default(),
            expansions: Expansions::default(),
            reports: Reports::default(),
            expression_depth: 0,
            repeats: 1,
            work_left: options.work_limit,
            function_result: None,
            open_word: None,
            section_is_data: None,
        }
    }

    fn passes(&mut self, path: &Path, text: String) -> Result<()> {
        let main = self.files.add(path, text, &mut self.symbols)?;
        let prelude = self.files.add(
            Path::new("<vc4.qinc>"),
            STANDARD_INCLUDE.to_owned(),
            &mut self.symbols,
        )?;
        for pass in 1.. {
            self.scopes.open();
            self.run(&prelude, 0..prelude.lines.len() as u32)?;
            for (name, value) in &self.options.defines {
                let name = self.symbols.intern(name);
                *self.scopes.binding(name, false) = Some(Value::Int(*value).into());
            }
            self.run(&main, 0..main.lines.len() as u32)?;

            let Some(label) = self.image.misplaced_label() else {
                break;
            };
            if pass == limits::PASSES {
                return Err(Error::new(label, "the address of this label never settles")
                    .help("the size of the code before it depends on where it lies"));
            }
            self.image = std::mem::take(&mut self.image).for_next_pass();
            (self.scopes, self.open_word, self.section_is_data) = Default::default();
            (self.reports, self.expansions) = Default::default();
        }
        self.image
            .link(&self.symbols)
            .into_iter()
            .try_for_each(|error| self.recover(error))
    }

    /// Runs `lines`, going on after an error unless it is fatal or inside a function.
    fn run(&mut self, unit: &Rc<Unit>, lines: Range<u32>) -> Result<()> {
        let mut line = lines.start;
        while line < lines.end {
            let mut next = line + 1;
            if let Err(error) = self.line(unit, line, &mut next) {
                self.recover(error)?;
            }
            line = next;
        }
        Ok(())
    }

    fn line(&mut self, unit: &Rc<Unit>, line: u32, next: &mut u32) -> Result<()> {
        let mut cursor = unit.cursor(line);
        self.spend(&cursor)?;
        match cursor.peek() {
            TokenKind::Dotted(name) => self.directive(unit, line, name, next),
            _ if self.function_result.is_some() => self.result_line(&mut cursor),
            TokenKind::Label { name, exported } => self.label(name, exported, cursor.span()),
            TokenKind::Barrier => {
                self.open_word = None;
                Ok(())
            }
            _ => {
                let merges = cursor.eat(TokenKind::Semicolon);
                if let TokenKind::Name(name) = cursor.peek()
                    && let Some(routine) = self.scopes.get_macro(name).cloned()
                {
                    return self.call_macro(&mut cursor, name, &routine);
                }
                self.instruction(&mut cursor, merges)
            }
        }
    }

    /// Assembles a line. If it `merges`, it joins the word before it where both fit.
    fn instruction(&mut self, cursor: &mut Cursor<'_>, merges: bool) -> Result<()> {
        if cursor.peek() == TokenKind::End {
            return Ok(());
        }
        let start = cursor.span();
        let before = self.open_word.take().filter(|_| merges);
        let mut bundle = Bundle::default();
        let parsed = InstructionParser(self).parts(cursor, &mut bundle);
        let stays_open = matches!(parsed, Ok(true));

        if parsed.is_ok()
            && let Some(joined) = before.and_then(|before| before.join(&bundle))
            && let Ok(word) = encode::word(&joined, self.options.dialect)
            && let Some(last) = self.image.words.last_mut()
        {
            *last = word;
            self.open_word = stays_open.then_some(joined);
            return Ok(());
        }

        // A faulty line still takes up its word, so that later labels lie where they should.
        let word = parsed.and_then(|_| encode::word(&bundle, self.options.dialect));
        let provenance = self.provenance(cursor.span_from(start), false);
        self.image
            .push(*word.as_ref().unwrap_or(&NOP), provenance)?;
        word?;
        if let Some(Jump {
            branch,
            label: Some((label, offset)),
            ..
        }) = bundle.jump
        {
            let kind = FixupKind::Branch {
                relative: branch.relative,
            };
            self.image.fix_last(Fixup {
                label,
                offset,
                kind,
            });
        }
        if stays_open {
            self.open_word = Some(bundle);
        }
        Ok(())
    }

    /// The global names that stand for registers at the end of the source.
    fn register_names(&self) -> Vec<(Arc<str>, DataReg)> {
        let named = |(symbol, _)| match self.scopes.get(symbol)? {
            Meaning::Value(Value::Register(register)) => {
                Some((self.symbols.name(symbol).clone(), register.as_data()?))
            }
            _ => None,
        };
        self.symbols.iter().filter_map(named).collect()
    }

    fn result_line(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let (value, span) = self.operand(cursor)?;
        cursor.expect_end()?;
        match self.function_result.replace(Some(value)) {
            Some(Some(_)) => Err(Error::new(span, "this function already has a result")),
            _ => Ok(()),
        }
    }

    fn label(&mut self, name: Symbol, exported: bool, span: Span) -> Result<()> {
        self.open_word = None;
        let text = self.symbols.name(name);
        let id = self
            .image
            .define(name, is_numbered(text), span)
            .map_err(|earlier| {
                Error::new(span, format!("the label `{text}` is defined twice"))
                    .related(earlier, "first here")
                    .help("a numbered label such as `:1` may repeat, so it suits a macro or a loop")
            })?;
        if exported {
            self.image.export(id);
        }
        Ok(())
    }

    fn call_macro(
        &mut self,
        cursor: &mut Cursor<'_>,
        name: Symbol,
        routine: &Routine,
    ) -> Result<()> {
        let span = cursor.rest_span();
        cursor.advance();
        let bare = matches!(cursor.peek(), TokenKind::End | TokenKind::Semicolon);
        let arguments = if bare { Vec::new() } else { self.list(cursor)? };
        cursor.expect_end()?;
        self.check_arity(name, routine, arguments.len(), span)?;
        let Body::Lines(lines) = &routine.body else {
            unreachable!("a macro is made of lines")
        };
        self.expand(Reason::Macro(name), span, |this| {
            this.bind(&routine.parameters, &arguments);
            this.run(&routine.unit, lines.clone())
        })
    }

    fn check_arity(&self, name: Symbol, routine: &Routine, given: usize, span: Span) -> Result<()> {
        let wanted = routine.parameters.len();
        if given == wanted {
            return Ok(());
        }
        let (name, plural) = (self.symbols.name(name), if wanted == 1 { "" } else { "s" });
        let message = format!("`{name}` takes {wanted} argument{plural}, not {given}");
        Err(Error::new(span, message).related(routine.span, "defined here"))
    }

    fn bind(&mut self, names: &[Symbol], values: &[Value]) {
        for (&name, &value) in names.iter().zip(values) {
            *self.scopes.binding(name, true) = Some(value.into());
        }
    }

    /// Counts what is left of a line against the work limit.
    fn spend(&mut self, cursor: &Cursor<'_>) -> Result<()> {
        let cost = cursor.remaining().len() as u64 + LINE_COST;
        self.work_left = self.work_left.checked_sub(cost).ok_or_else(|| {
            let limit = self.options.work_limit;
            Error::new(
                cursor.rest_span(),
                format!("the source expands to more than {limit} tokens"),
            )
            .fatal()
        })?;
        Ok(())
    }

    /// Runs `body` in a scope of its own, on behalf of the text at `site`.
    fn expand<T>(
        &mut self,
        reason: Reason,
        site: Span,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expansions.enter(reason, site)?;
        self.scopes.open();
        let mut result = body(self);
        if let Err(error) = &mut result {
            self.expansions.locate(error, &self.symbols);
        }
        self.scopes.close();
        self.expansions.leave();
        result
    }

    fn origin(&mut self, span: Span) -> Origin {
        self.expansions.origin(span, &self.symbols)
    }

    fn record(&mut self, severity: Severity, mut report: Error) {
        self.expansions.locate(&mut report, &self.symbols);
        self.reports.add(severity, report);
    }

    fn warn(&mut self, warning: Error) {
        if !self.reports.has(Severity::Warning, warning.0.span)
            && self.reports.count(Severity::Warning) < limits::REPORTS
        {
            self.record(Severity::Warning, warning);
        }
    }

    /// Reports `error`, if assembly can go on.
    fn recover(&mut self, error: Error) -> Result<()> {
        if error.0.kind == Kind::Fatal || self.function_result.is_some() {
            return Err(error);
        }
        // Failing is slow, so a loop that fails in each pass must reach the work limit sooner.
        self.work_left = self.work_left.saturating_sub(100 * LINE_COST);
        let span = error.0.span;
        if error.0.kind == Kind::Echo || self.reports.has(Severity::Error, span) {
            return Ok(());
        }
        if self.reports.count(Severity::Error) == limits::REPORTS {
            return Err(Error::new(span, "too many errors; stopping here").fatal());
        }
        self.record(Severity::Error, error);
        Ok(())
    }

    fn provenance(&mut self, span: Span, is_data: bool) -> Provenance {
        Provenance {
            origin: self.origin(span),
            is_data: self.section_is_data.unwrap_or(is_data),
        }
    }
}

/// Assembles lone instructions, so that the disassembler can prove each spelling it prints.
pub(crate) struct LineAssembler<'a>(Interpreter<'a>);

impl<'a> LineAssembler<'a> {
    pub(crate) fn new(options: &'a Assembler) -> Self {
        Self(Interpreter::new(options))
    }

    pub(crate) fn word(&mut self, text: &str) -> Option<u64> {
        let this = &mut self.0;
        let unit = Unit::parse(0, text, this.options.dialect, &mut this.symbols).ok()?;
        let result = this.instruction(&mut unit.cursor(0), false);
        this.image.provenance.clear();
        let word = this.image.words.pop();
        result.ok().and(word)
    }
}
