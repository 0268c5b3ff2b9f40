//! Reads `.print` and `.expect`.

use crate::asm::arithmetic::word_bits;
use crate::asm::error::{Error, Result};
use crate::asm::value::expected;

use super::Context;
use super::Operand;
use crate::asm::syntax::{Cursor, TokenKind};
use crate::asm::value::{Register, Value};
use crate::isa::LANES;
use crate::program::{DataReg, Expected, Notation, Probe, Wanted};
use crate::source_map::Span;

pub(in crate::asm) struct ProbeParser<'a, C>(pub &'a mut C);

impl<C: Context> ProbeParser<'_, C> {
    /// `.print[.NOTATION] ["text",] register[, register]...`
    pub(in crate::asm) fn print(
        &mut self,
        cursor: &mut Cursor<'_>,
        span: Span,
    ) -> Result<Vec<Probe>> {
        let mut probes = Vec::new();
        let notation = self.notation(cursor)?.unwrap_or(Notation::Int);
        let mut text = None;
        if let TokenKind::Text(given) = cursor.peek() {
            text = Some(self.0.symbols().name(given).clone());
            cursor.advance();
            cursor.expect(TokenKind::Comma, "`,` and a register")?;
        }
        loop {
            let mut probe = self.probe(cursor, notation, span)?;
            if let Some(text) = &text {
                probe.caption = format!("{text}: {}", probe.caption);
            }
            probes.push(probe);
            if !cursor.eat(TokenKind::Comma) {
                return Ok(probes);
            }
        }
    }

    /// `.expect[.NOTATION] register, value[, tolerance]`
    pub(in crate::asm) fn expect(&mut self, cursor: &mut Cursor<'_>, span: Span) -> Result<Probe> {
        let stated = self.notation(cursor)?;
        let mut probe = self.probe(cursor, stated.unwrap_or(Notation::Int), span)?;
        cursor.expect(TokenKind::Comma, "`,` and the value to expect")?;
        let values = self.lane_values(cursor)?;
        let tolerance = match cursor.eat(TokenKind::Comma) {
            true => Some(tolerance(self.0.operand(cursor)?)?),
            false => None,
        };
        if tolerance.is_some() || values.iter().any(|(v, _)| matches!(v, Value::Float(_))) {
            if stated.is_some_and(|stated| stated != Notation::Float) {
                return Err(Error::new(
                    span,
                    "a float or a tolerance needs `.expect.float`",
                ));
            }
            probe.notation = Notation::Float;
        }
        probe.expected = Some(Expected {
            value: wanted(&values, probe.notation)?,
            tolerance: tolerance.unwrap_or(0.0),
        });
        Ok(probe)
    }

    fn notation(&self, cursor: &mut Cursor<'_>) -> Result<Option<Notation>> {
        let TokenKind::Dotted(name) = cursor.peek() else {
            return Ok(None);
        };
        let notation = Notation::named(&self.0.symbols().name(name)[1..])
            .ok_or_else(|| cursor.expected("`.int`, `.unsigned`, `.float` or `.hex`"))?;
        cursor.advance();
        Ok(Some(notation))
    }

    /// Reads a register, and makes a probe that prints it.
    fn probe(&mut self, cursor: &mut Cursor<'_>, notation: Notation, span: Span) -> Result<Probe> {
        let (value, at) = self.0.operand(cursor)?;
        let register = data_register(value, at)?;
        let written = self.0.text(at);
        let caption = match register.to_string() {
            name if name == written => name,
            name => format!("{written} ({name})"),
        };
        Ok(Probe {
            address: self.0.next_word_address(),
            before_label: false,
            origin: self.0.origin(span),
            caption,
            register,
            notation,
            expected: None,
        })
    }

    /// One value, or one for each lane in brackets. A load's lists hold only two bits a lane.
    fn lane_values(&mut self, cursor: &mut Cursor<'_>) -> Result<Vec<Operand>> {
        let start = cursor.span();
        let is_list = cursor.eat(TokenKind::OpenList);
        let mut values = vec![self.0.operand(cursor)?];
        if !is_list {
            return Ok(values);
        }
        while cursor.eat(TokenKind::Comma) {
            values.push(self.0.operand(cursor)?);
        }
        cursor.expect(TokenKind::CloseList, "`,` or `]`")?;
        match values.len() {
            LANES => Ok(values),
            count => {
                let message = format!("expected {LANES} values, found {count}");
                Err(Error::new(cursor.span_from(start), message))
            }
        }
    }
}

fn data_register(value: Value, span: Span) -> Result<DataReg> {
    let Value::Register(register) = value else {
        return Err(expected("a register", value, span));
    };
    register.as_data().ok_or_else(|| {
        Error::new(
            span,
            "expected an accumulator or a file register, with nothing attached",
        )
        .help("move the value to one first")
    })
}

fn tolerance((value, span): Operand) -> Result<f32> {
    match value.as_float() {
        Some(float) if (0.0..=f32::MAX.into()).contains(&float) => Ok(float as f32),
        _ => Err(Error::new(span, "a tolerance is a finite number from 0 up")),
    }
}

fn wanted(values: &[Operand], notation: Notation) -> Result<Wanted> {
    let each = |value: &dyn Fn(usize) -> i64, span| {
        Vec::from_iter((0..LANES).map(|lane| (Value::Int(value(lane)), span)))
    };
    let values = match *values {
        [(Value::Register(register), span)] if Some(register) == Register::named("elem_num") => {
            each(&|lane| lane as i64, span)
        }
        [(value @ Value::Register(_), span)] => {
            return data_register(value, span).map(Wanted::SameAs);
        }
        [(Value::Lanes(lanes), span)] => each(&|lane| lanes.get(lane), span),
        [same] => vec![same; LANES],
        _ => values.to_vec(),
    };
    let mut lanes = [0; LANES];
    for (lane, (value, span)) in lanes.iter_mut().zip(values) {
        let number = match value.as_float() {
            Some(float) if notation == Notation::Float => Value::Float(float),
            Some(_) => value,
            None => return Err(expected("a number", value, span)),
        };
        *lane = word_bits(number).map_err(|message| Error::new(span, message))?;
    }
    Ok(Wanted::Lanes(lanes))
}
