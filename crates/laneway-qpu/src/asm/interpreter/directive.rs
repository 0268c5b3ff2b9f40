//! The lines that start with a dot.

use std::ops::Range;
use std::rc::Rc;

use super::Interpreter;
use crate::asm::error::{Error, Result, did_you_mean};
use crate::asm::expansions::Reason;
use crate::asm::image::{Fixup, FixupKind};
use crate::asm::limits;
use crate::asm::parse::ProbeParser;
use crate::asm::scope::{Binding, Body, Meaning, Routine};
use crate::asm::syntax::{Cursor, Directive, Number, Symbol, TokenKind, Unit};
use crate::asm::value::Value;
use crate::asm::value::expected;
use crate::isa::{INSTRUCTION_BYTES, NOP};
use crate::source_map::Span;

impl Interpreter<'_> {
    /// Runs the directive `name` at `line`, and sets `next` if it skips lines.
    pub(super) fn directive(
        &mut self,
        unit: &Rc<Unit>,
        line: u32,
        name: Symbol,
        next: &mut u32,
    ) -> Result<()> {
        let cursor = &mut unit.cursor(line);
        let Some(directive) = self.symbols.keyword(name).directive else {
            return Err(self.unknown_directive(name, cursor.span()));
        };
        let span = cursor.rest_span();
        cursor.advance();
        let body = line + 1..unit.lines[line as usize].partner;
        match directive {
            Directive::If | Directive::IfSet => {
                // A condition with an error skips every arm.
                *next = end_of_conditional(unit, line) + 1;
                *next = self.choose_arm(unit, line)? + 1;
                Ok(())
            }
            // The arm before it has run.
            Directive::ElseIf | Directive::Else => {
                *next = end_of_conditional(unit, line) + 1;
                Ok(())
            }
            Directive::Macro | Directive::Function => {
                *next = body.end;
                self.define_routine(cursor, unit, directive, body, span)
            }
            Directive::Repeat | Directive::ForEach => {
                *next = body.end;
                self.repeat(cursor, unit, directive, body, span)
            }
            Directive::Local => {
                *next = body.end;
                cursor.expect_end()?;
                self.expand(Reason::Local, span, |this| this.run(unit, body))
            }
            Directive::Include => self.include(cursor),
            Directive::Set { local, constant } => self.set(cursor, unit, local, constant),
            _ => self.simple_directive(cursor, directive, span),
        }
    }

    /// The directives that read no other lines.
    fn simple_directive(
        &mut self,
        cursor: &mut Cursor<'_>,
        directive: Directive,
        span: Span,
    ) -> Result<()> {
        match directive {
            Directive::Unset { local } => {
                let name = cursor.name()?;
                self.assign(name, local, None, span)?;
            }
            Directive::Assert => self.assert(cursor)?,
            Directive::Error => return Err(Error::new(span, self.text(cursor)?)),
            Directive::Warning => {
                let warning = Error::new(span, self.text(cursor)?);
                self.warn(warning);
            }
            Directive::Global => self.global(cursor)?,
            _ if directive.ends_block() => {}
            _ if self.function_result.is_some() => {
                return Err(Error::new(span, "a function cannot make or move code"));
            }
            // These leave an open word open, so that adding one never changes the code.
            Directive::Print => {
                let probes = ProbeParser(self).print(cursor, span)?;
                probes
                    .into_iter()
                    .try_for_each(|probe| self.image.add_probe(probe))?;
            }
            Directive::Expect => {
                let probe = ProbeParser(self).expect(cursor, span)?;
                self.image.add_probe(probe)?;
            }
            _ => {
                self.open_word = None;
                self.layout_directive(cursor, directive, span)?;
            }
        }
        cursor.expect_end()
    }

    fn layout_directive(
        &mut self,
        cursor: &mut Cursor<'_>,
        directive: Directive,
        span: Span,
    ) -> Result<()> {
        match directive {
            Directive::Back => {
                let count = self.word_count(cursor)?;
                self.image
                    .begin_back(count as usize, span)
                    .map_err(Error::fatal)
            }
            Directive::EndBack => self.image.end_back(span),
            Directive::Clone => self.clone_words(cursor, span),
            Directive::Data { number, bytes } => loop {
                let (value, at) = self.operand(cursor)?;
                let bits =
                    datum(value, number, bytes).map_err(|message| Error::new(at, message))?;
                let provenance = self.provenance(span, true);
                self.image
                    .push_bytes(&bits.to_le_bytes()[..bytes.into()], provenance)?;
                if !cursor.eat(TokenKind::Comma) {
                    return Ok(());
                }
            },
            Directive::Align => {
                let (bytes, at) = self.integer(cursor)?;
                let Some(bytes) = u32::try_from(bytes)
                    .ok()
                    .filter(|&b| b.is_power_of_two() && b <= 1 << 20)
                else {
                    return Err(Error::new(
                        at,
                        "an alignment is a power of two, up to 1 MiB",
                    ));
                };
                let provenance = self.provenance(span, false);
                self.image.align(bytes, provenance)
            }
            Directive::Section { data } => {
                self.section_is_data = Some(data);
                Ok(())
            }
            _ => unreachable!("the other directives leave the layout alone"),
        }
    }

    pub(super) fn include(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let span = cursor.span();
        let (name, beside_first) = match cursor.peek() {
            TokenKind::Text(name) => (name, true),
            TokenKind::SearchPath(name) => (name, false),
            _ => return Err(cursor.expected("a file name in quotes or angle brackets")),
        };
        cursor.advance();
        cursor.expect_end()?;

        let Some(unit) = self
            .files
            .include(name, beside_first, span, &mut self.symbols)?
        else {
            return Ok(());
        };

        // A guard made of `.ifset` ends a cycle on its second round.
        if self.expansions.rounds_of_include(span) == 2 {
            let path = self.files.source(unit.file).path().display();
            return Err(Error::new(span, format!("include cycle: {path} includes itself")).fatal());
        }
        self.expand(Reason::Include, span, |this| {
            this.run(&unit, 0..unit.lines.len() as u32)
        })
    }

    fn unknown_directive(&self, name: Symbol, span: Span) -> Error {
        let name = self.symbols.name(name);
        let error = Error::new(span, format!("unknown directive `{name}`"));
        match did_you_mean(&name[1..], Directive::names()) {
            Some(help) => error.help(help.replacen('`', "`.", 1)),
            None => error,
        }
    }

    /// The line that opens the first arm whose condition holds, or else the `.endif`.
    fn choose_arm(&mut self, unit: &Unit, mut line: u32) -> Result<u32> {
        loop {
            let cursor = &mut unit.cursor(line);
            self.spend(cursor)?;
            let TokenKind::Dotted(name) = cursor.peek() else {
                return Ok(line);
            };
            cursor.advance();
            let holds = match self.symbols.keyword(name).directive {
                Some(Directive::If | Directive::ElseIf) => self.integer(cursor)?.0 != 0,
                Some(Directive::IfSet) => self.scopes.get(cursor.name()?).is_some(),
                _ => true,
            };
            cursor.expect_end()?;
            if holds {
                return Ok(line);
            }
            line = unit.lines[line as usize].partner;
        }
    }

    fn repeat(
        &mut self,
        cursor: &mut Cursor<'_>,
        unit: &Rc<Unit>,
        directive: Directive,
        body: Range<u32>,
        span: Span,
    ) -> Result<()> {
        let variable = cursor.name()?;
        cursor.expect(TokenKind::Comma, "`,`")?;
        let (count, values) = if directive == Directive::Repeat {
            let (count, at) = self.integer(cursor)?;
            let negative = |_| Error::new(at, format!("cannot repeat {count} times"));
            (u64::try_from(count).map_err(negative)?, None)
        } else {
            let values = self.list(cursor)?;
            (values.len() as u64, Some(values))
        };
        cursor.expect_end()?;

        let outer = self.repeats;
        self.repeats = outer.saturating_mul(count);
        if self.repeats > limits::REPEATS {
            return Err(too_many_repeats(self.repeats, span));
        }
        let result = self.expand(Reason::Repeat(0), span, |this| {
            (0..count as u32).try_for_each(|pass| {
                this.spend(cursor)?;
                this.expansions.begin_pass(pass);
                let value = values
                    .as_ref()
                    .map_or(Value::Int(pass.into()), |all| all[pass as usize]);
                this.bind(&[variable], &[value]);
                this.run(unit, body.clone())
            })
        });
        self.repeats = outer;
        result
    }

    fn define_routine(
        &mut self,
        cursor: &mut Cursor<'_>,
        unit: &Rc<Unit>,
        directive: Directive,
        body: Range<u32>,
        span: Span,
    ) -> Result<()> {
        let name = cursor.name()?;
        let parameters = if cursor.peek() == TokenKind::Open {
            bracketed_parameters(cursor)?
        } else {
            cursor.eat(TokenKind::Comma);
            parameters(cursor)?
        };
        cursor.expect_end()?;
        let routine = Routine {
            unit: unit.clone(),
            span,
            parameters,
            body: Body::Lines(body),
        };
        if directive == Directive::Macro {
            self.scopes.set_macro(name, routine);
            return Ok(());
        }
        let binding = Binding {
            meaning: Meaning::Function(Rc::new(routine)),
            made_constant: None,
        };
        self.assign(name, false, Some(binding), span)
    }

    fn set(
        &mut self,
        cursor: &mut Cursor<'_>,
        unit: &Rc<Unit>,
        local: bool,
        constant: bool,
    ) -> Result<()> {
        let span = cursor.span();
        let name = cursor.name()?;
        let meaning = self.definition(cursor, unit, span);
        let binding = Binding {
            meaning: meaning.as_ref().map_or(Meaning::Broken, Meaning::clone),
            made_constant: constant.then_some(span),
        };
        let assigned = self.assign(name, local, Some(binding), span);
        meaning.and(assigned)
    }

    /// What follows the name in `.set name, value` or `.set name(a, b) expression`.
    fn definition(
        &mut self,
        cursor: &mut Cursor<'_>,
        unit: &Rc<Unit>,
        name: Span,
    ) -> Result<Meaning> {
        if cursor.peek() == TokenKind::Open && cursor.touches_previous() {
            let parameters = bracketed_parameters(cursor)?;
            let span = cursor.span_from(name);
            cursor.eat(TokenKind::Comma);
            let body = Body::Expression(cursor.remaining());
            return Ok(Meaning::Function(Rc::new(Routine {
                unit: unit.clone(),
                span,
                parameters,
                body,
            })));
        }
        cursor.eat(TokenKind::Comma);
        let value = self.expression(cursor)?;
        cursor.expect_end().map(|()| Meaning::Value(value))
    }

    fn assign(
        &mut self,
        name: Symbol,
        local: bool,
        new: Option<Binding>,
        span: Span,
    ) -> Result<()> {
        let binding = self.scopes.binding(name, local);
        if let Some(Binding {
            meaning,
            made_constant: Some(first),
        }) = binding
        {
            let same_value = matches!((&*meaning, &new), (Meaning::Value(old), Some(Binding { meaning: Meaning::Value(new), .. })) if old == new);
            if same_value {
                return Ok(());
            }
            // A loop makes its local constants anew in each pass, and a file may be included twice.
            if *first != span || !(local || matches!(meaning, Meaning::Function(_))) {
                let message = format!("`{}` is a constant", self.symbols.name(name));
                return Err(Error::new(span, message).related(*first, "defined here"));
            }
        }
        *binding = new;
        Ok(())
    }

    fn text(&self, cursor: &mut Cursor<'_>) -> Result<String> {
        let TokenKind::Text(text) = cursor.peek() else {
            return Err(cursor.expected("a message in quotes"));
        };
        cursor.advance();
        Ok(self.symbols.name(text).to_string())
    }

    fn assert(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let (value, span) = self.integer(cursor)?;
        let explained = cursor.eat(TokenKind::Comma);
        match (value, explained) {
            (0, true) => Err(Error::new(span, self.text(cursor)?)),
            (0, false) => Err(Error::new(span, "assertion failed")),
            (_, true) => {
                cursor.advance();
                Ok(())
            }
            (_, false) => Ok(()),
        }
    }

    /// `.global label`, or `.global name, value`, which exports the value if it is a label.
    fn global(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let span = cursor.span();
        let mut value = match cursor.peek() {
            TokenKind::Name(name) | TokenKind::Reference { name, .. } => {
                cursor.advance();
                match self.scopes.get(name) {
                    Some(Meaning::Value(value)) => *value,
                    _ if cursor.peek() == TokenKind::Comma => Value::Int(0),
                    _ => self.reference(name, false, span)?,
                }
            }
            _ => return Err(cursor.expected("a label")),
        };
        if cursor.eat(TokenKind::Comma) {
            value = self.expression(cursor)?;
        }
        if let Value::Label { id, .. } = value {
            self.image.export(id);
        }
        Ok(())
    }

    fn word_count(&mut self, cursor: &mut Cursor<'_>) -> Result<i32> {
        match self.integer(cursor)? {
            (count @ 0..=limits::MOVED_WORDS, _) => Ok(count as i32),
            (_, span) => Err(Error::new(
                span,
                format!("expected 0 to {} words", limits::MOVED_WORDS),
            )),
        }
    }

    fn clone_words(&mut self, cursor: &mut Cursor<'_>, span: Span) -> Result<()> {
        let (label, first) = match self.operand(cursor)? {
            (Value::Label { id, offset }, _) => (id, offset),
            (other, at) => return Err(expected("a label", other, at)),
        };
        cursor.expect(TokenKind::Comma, "`,`")?;
        for index in 0..self.word_count(cursor)? {
            let provenance = self.provenance(span, false);
            self.image.push(NOP, provenance)?;
            let offset = first.wrapping_add(index * INSTRUCTION_BYTES as i32);
            self.image.fix_last(Fixup {
                label,
                offset,
                kind: FixupKind::Copy,
            });
        }
        Ok(())
    }
}

fn too_many_repeats(total: u64, span: Span) -> Error {
    let message = format!(
        "this loop would run {total} times in all; the limit is {}",
        limits::REPEATS
    );
    Error::new(span, message).fatal()
}

fn end_of_conditional(unit: &Unit, mut line: u32) -> u32 {
    while unit.lines[line as usize].partner != 0 {
        line = unit.lines[line as usize].partner;
    }
    line
}

fn parameters(cursor: &mut Cursor<'_>) -> Result<Vec<Symbol>> {
    let mut names = Vec::new();
    let mut more = matches!(cursor.peek(), TokenKind::Name(_));
    while more {
        names.push(cursor.name()?);
        more = cursor.eat(TokenKind::Comma);
    }
    Ok(names)
}

fn bracketed_parameters(cursor: &mut Cursor<'_>) -> Result<Vec<Symbol>> {
    cursor.advance();
    let names = parameters(cursor)?;
    cursor
        .expect(TokenKind::Close, "a parameter's name or `)`")
        .map(|()| names)
}

/// The bits of `value` as a datum of `bytes` bytes.
fn datum(value: Value, number: Number, bytes: u8) -> std::result::Result<u64, String> {
    let bits = 8 * u32::from(bytes);
    match (number, value, value.as_float()) {
        (Number::Int, Value::Int(int), _)
            if bits == 64 || (-1 << (bits - 1)..1 << bits).contains(&int) =>
        {
            Ok(int as u64)
        }
        (Number::Int, Value::Int(int), _) => Err(format!("{int} does not fit in {bits} bits")),
        (Number::Float, _, Some(float)) => match bits {
            16 => half_bits(float)
                .map(u64::from)
                .ok_or(format!("{float} is too large for a 16-bit float")),
            32 => crate::asm::arithmetic::word_bits(Value::Float(float)).map(u64::from),
            _ => Ok(float.to_bits()),
        },
        (Number::Int, ..) => Err(format!("expected an integer, found {}", value.describe())),
        (Number::Float, ..) => Err(format!("expected a number, found {}", value.describe())),
    }
}

/// The nearest IEEE half-precision float, unless a finite `value` would become infinite.
fn half_bits(value: f64) -> Option<u16> {
    const INFINITY: u16 = 0x7c00;
    let sign = u16::from(value.is_sign_negative()) << 15;
    if !value.is_finite() {
        return Some(sign | INFINITY | u16::from(value.is_nan()) << 9);
    }
    // The leading 1 of a normal mantissa carries into the exponent field.
    let exponent = libm::ilogb(value).clamp(-14, 16);
    let mantissa = libm::scalbn(value.abs(), 10 - exponent).round_ties_even();
    let magnitude = f64::from((exponent + 14) << 10) + mantissa;
    (magnitude < INFINITY.into()).then_some(sign | magnitude as u16)
}
