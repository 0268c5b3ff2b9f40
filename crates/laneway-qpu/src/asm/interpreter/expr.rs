//! Evaluates expressions straight from their tokens.

use std::rc::Rc;

use super::{Interpreter, PRELUDE_FILE};
use crate::Severity;
use crate::asm::arithmetic;
use crate::asm::error::{Error, Result, did_you_mean};
use crate::asm::expansions::Reason;
use crate::asm::image::is_numbered;
use crate::asm::scope::{Body, Meaning, Routine};
use crate::asm::syntax::{Cursor, Operator, Suffix, Symbol, TokenKind};
use crate::asm::value::expected;
use crate::asm::value::{Lanes, Register, Value};
use crate::asm::{Dialect, limits};
use crate::isa::{Cond, LANES, Reg};
use crate::source_map::Span;

/// Above every operator between two values.
const PREFIX: u8 = u8::MAX;

impl Interpreter<'_> {
    pub(super) fn expression(&mut self, cursor: &mut Cursor<'_>) -> Result<Value> {
        self.operators_above(cursor, 0)
    }

    pub(super) fn operand(&mut self, cursor: &mut Cursor<'_>) -> Result<(Value, Span)> {
        let start = cursor.span();
        Ok((self.expression(cursor)?, cursor.span_from(start)))
    }

    pub(super) fn integer(&mut self, cursor: &mut Cursor<'_>) -> Result<(i64, Span)> {
        match self.operand(cursor)? {
            (Value::Int(value), span) => Ok((value, span)),
            (other, span) => Err(expected("an integer", other, span)),
        }
    }

    /// One or more expressions with commas between them.
    pub(super) fn list(&mut self, cursor: &mut Cursor<'_>) -> Result<Vec<Value>> {
        let mut values = vec![self.expression(cursor)?];
        while cursor.eat(TokenKind::Comma) {
            values.push(self.expression(cursor)?);
        }
        Ok(values)
    }

    fn operators_above(&mut self, cursor: &mut Cursor<'_>, floor: u8) -> Result<Value> {
        if self.expression_depth == limits::EXPRESSION_DEPTH {
            return Err(Error::new(cursor.span(), "this expression is nested too deeply").fatal());
        }
        self.expression_depth += 1;
        let value = self.chain(cursor, floor);
        self.expression_depth -= 1;
        value
    }

    fn chain(&mut self, cursor: &mut Cursor<'_>, floor: u8) -> Result<Value> {
        let start = cursor.span();
        let mut left = self.term(cursor)?;
        loop {
            match (cursor.peek(), left) {
                (TokenKind::Operator(operator), _) if operator.precedence() > floor => {
                    cursor.advance();
                    left = match (operator, left) {
                        (Operator::LogicalAnd, Value::Int(0)) => skip(cursor, operator, false),
                        (Operator::LogicalOr, Value::Int(int)) if int != 0 => {
                            skip(cursor, operator, true)
                        }
                        _ => {
                            let right = self.operators_above(cursor, operator.precedence())?;
                            self.apply(operator, left, right, cursor.span_from(start))?
                        }
                    };
                }
                (TokenKind::Dotted(name), Value::Register(register)) => {
                    left = Value::Register(self.attach(register, name, cursor.span())?);
                    cursor.advance();
                }
                _ => return Ok(left),
            }
        }
    }

    fn apply(
        &mut self,
        operator: Operator,
        left: Value,
        right: Value,
        span: Span,
    ) -> Result<Value> {
        let (mut left, mut right) = (left, right);
        if matches!((left, right), (Value::Label { .. }, Value::Label { .. }))
            && operator != Operator::Add
        {
            (left, right) = (self.label_to_int(left), self.label_to_int(right));
        }
        arithmetic::binary(operator, left, right, self.options.dialect)
            .map_err(|message| Error::new(span, message))
    }

    /// A label as its address; any other value as it is.
    pub(super) fn label_to_int(&mut self, value: Value) -> Value {
        match value {
            Value::Label { id, offset } => {
                Value::Int(i64::from(self.image.assume_address(id)) + i64::from(offset))
            }
            _ => value,
        }
    }

    fn term(&mut self, cursor: &mut Cursor<'_>) -> Result<Value> {
        let (token, span) = (cursor.peek(), cursor.span());
        if !starts_term(token) {
            return Err(cursor.expected("a value"));
        }
        cursor.advance();
        match token {
            TokenKind::Name(name) => self.named(cursor, name, span),
            TokenKind::Number(index) => Ok(cursor.number(index)),
            TokenKind::LeadingZero(index) => {
                self.warn_of_octal(span);
                Ok(cursor.number(index))
            }
            TokenKind::Reference { name, forward } => self.reference(name, forward, span),
            TokenKind::Open => {
                let value = self.expression(cursor)?;
                cursor.expect(TokenKind::Close, "`)`")?;
                Ok(value)
            }
            TokenKind::OpenList => self.lanes(cursor, span),
            TokenKind::Operator(Operator::Subtract) if !starts_term(cursor.peek()) => {
                Ok(Value::Register(Register::NONE))
            }
            _ => {
                let value = self.operators_above(cursor, PREFIX)?;
                prefix(token, value)
                    .ok_or_else(|| expected("a number", value, cursor.span_from(span)))
            }
        }
    }

    fn warn_of_octal(&mut self, span: Span) {
        let warning = Error::new(span, "a leading zero makes this number octal");
        self.warn(warning.help("vc4asm reads it as decimal; write `0o`, or drop the zero"));
    }

    pub(super) fn reference(&mut self, name: Symbol, forward: bool, span: Span) -> Result<Value> {
        let text = self.symbols.name(name);
        match self.image.refer(name, is_numbered(text), forward) {
            Some((id, first)) => {
                if first {
                    let origin = self.origin(span);
                    self.image.note_first_use(id, origin);
                }
                Ok(Value::Label { id, offset: 0 })
            }
            None => Err(
                Error::new(span, format!("no label `:{text}` comes before this line"))
                    .help(format!("write `r:{text}f` for the next one")),
            ),
        }
    }

    fn named(&mut self, cursor: &mut Cursor<'_>, name: Symbol, span: Span) -> Result<Value> {
        match self.scopes.get(name) {
            Some(Meaning::Value(value)) => return Ok(*value),
            Some(Meaning::Function(function)) if cursor.peek() == TokenKind::Open => {
                let function = function.clone();
                return self.call(cursor, name, &function, span);
            }
            Some(Meaning::Broken) => return Err(Error::echo(span)),
            Some(Meaning::Function(_)) | None => {}
        }
        let keyword = self.symbols.keyword(name);
        match (keyword.builtin, keyword.value) {
            // `exp` and `log` are registers too.
            (Some(builtin), _) if starts_term(cursor.peek()) => {
                let argument = self.operators_above(cursor, PREFIX)?;
                builtin
                    .apply(argument)
                    .map_err(|message| Error::new(cursor.span_from(span), message))
            }
            (_, Some(value)) => Ok(value),
            _ if self.options.dialect == Dialect::Qpuasm => self.bare_label(cursor, name, span),
            _ => Err(self.undefined(name, span)),
        }
    }

    fn bare_label(&mut self, cursor: &Cursor<'_>, name: Symbol, span: Span) -> Result<Value> {
        if &**self.symbols.name(name) == "function" {
            return Err(Error::new(span, "JavaScript functions are not supported")
                .help("write `.set name(a, b) expression`"));
        }
        if cursor.peek() == TokenKind::Open {
            return Err(self.undefined(name, span));
        }
        let label = self.reference(name, false, span)?;
        Ok(self.label_to_int(label))
    }

    fn undefined(&self, name: Symbol, span: Span) -> Error {
        let text = self.symbols.name(name);
        if self.scopes.get(name).is_some() || self.symbols.keyword(name).builtin.is_some() {
            return Error::new(span, format!("the function `{text}` needs its arguments"));
        }
        let error = Error::new(span, format!("`{text}` is not defined"));
        if self.image.knows_label(name) {
            return error.help(format!("the label is written `r:{text}`"));
        }
        if self.reports.has(Severity::Error, span) {
            return error;
        }
        let own = self
            .symbols
            .iter()
            .filter(|&(name, _)| self.scopes.get(name).is_some());
        let registers = Reg::NAMED.iter().flat_map(|named| named.names).copied();
        match did_you_mean(text, own.map(|(_, text)| text).chain(registers)) {
            Some(help) => error.help(help),
            None => error.help(format!(
                "define it with `.set`, or write `r:{text}` for a label"
            )),
        }
    }

    fn call(
        &mut self,
        cursor: &mut Cursor<'_>,
        name: Symbol,
        function: &Rc<Routine>,
        start: Span,
    ) -> Result<Value> {
        cursor.advance();
        let mut arguments = if cursor.peek() == TokenKind::Close {
            Vec::new()
        } else {
            self.list(cursor)?
        };
        cursor.expect(TokenKind::Close, "`,` or `)`")?;
        // Published sources give `h32` a column of 0, as they must for `v32`.
        if function.span.file == PRELUDE_FILE
            && **self.symbols.name(name) == *"h32"
            && matches!(arguments[..], [_, Value::Int(0)])
        {
            arguments.pop();
        }
        let span = cursor.span_from(start);
        self.check_arity(name, function, arguments.len(), span)?;

        let outer = self.function_result.replace(None);
        let result = self.expand(Reason::Function(name), span, |this| {
            this.bind(&function.parameters, &arguments);
            this.function_body(function)
        });
        self.function_result = outer;
        result.map_err(|mut error| {
            // The user can change only the call.
            if error.0.span.file == PRELUDE_FILE && span.file != PRELUDE_FILE {
                error.0.message = format!("`{}`: {}", self.symbols.name(name), error.0.message);
                (error.0.span, error.0.expansion) = (span, None);
            }
            error
        })
    }

    fn function_body(&mut self, function: &Routine) -> Result<Value> {
        match &function.body {
            Body::Expression(tokens) => {
                let mut cursor = Cursor::new(&function.unit, tokens.clone());
                self.spend(&cursor)?;
                let value = self.expression(&mut cursor)?;
                cursor.expect_end().map(|()| value)
            }
            Body::Lines(lines) => {
                self.run(&function.unit, lines.clone())?;
                (self.function_result.flatten())
                    .ok_or_else(|| Error::new(function.span, "this function gave no result"))
            }
        }
    }

    fn lanes(&mut self, cursor: &mut Cursor<'_>, start: Span) -> Result<Value> {
        let values = self.list(cursor)?;
        cursor.expect(TokenKind::CloseList, "`,` or `]`")?;
        lanes(&values, cursor.span_from(start))
    }

    /// Puts a suffix such as `.16a` or `.nz` on a register.
    fn attach(&mut self, mut register: Register, name: Symbol, span: Span) -> Result<Register> {
        let repeated = match self.suffix(name, span)? {
            Suffix::SetFlags => std::mem::replace(&mut register.set_flags, true),
            Suffix::Cond(cond) => register.cond.replace(cond).is_some(),
            Suffix::Packing(packing) => register.packing.replace(packing).is_some(),
            Suffix::Branch(_) => {
                return Err(Error::new(span, "only a branch takes this condition"));
            }
        };
        if repeated {
            return Err(Error::new(span, "this register already has such a suffix"));
        }
        Ok(register)
    }

    pub(super) fn suffix(&mut self, name: Symbol, span: Span) -> Result<Suffix> {
        let text = self.symbols.name(name);
        match self.symbols.keyword(name).suffix {
            Some(Suffix::Cond(Cond::NegativeClear)) if text.ends_with("nc") => {
                match self.options.dialect {
                    Dialect::Broadcom => return Ok(Suffix::Cond(Cond::CarryClear)),
                    Dialect::Vc4asm => self.warn(
                        Error::new(
                            span,
                            format!("`{text}` means N clear here, not carry clear"),
                        )
                        .help(
                            "write `.ifnn` or `.ifcc`; in the `broadcom` dialect it is carry clear",
                        ),
                    ),
                    Dialect::Qpuasm => {}
                }
                Ok(Suffix::Cond(Cond::NegativeClear))
            }
            Some(suffix) => Ok(suffix),
            None => Err(Error::new(
                span,
                format!("`{text}` is no condition, pack mode or `.setf`"),
            )),
        }
    }
}

fn starts_term(token: TokenKind) -> bool {
    use TokenKind as T;
    matches!(
        token,
        T::Name(_) | T::Number(_) | T::LeadingZero(_) | T::Reference { .. } | T::Open | T::OpenList
    ) || matches!(
        token,
        T::Not | T::Complement | T::Operator(Operator::Add | Operator::Subtract)
    )
}

fn prefix(token: TokenKind, value: Value) -> Option<Value> {
    Some(match (token, value) {
        (TokenKind::Operator(Operator::Add), Value::Int(_) | Value::Float(_)) => value,
        (TokenKind::Operator(Operator::Subtract), Value::Int(int)) => {
            Value::Int(int.wrapping_neg())
        }
        (TokenKind::Operator(Operator::Subtract), Value::Float(float)) => Value::Float(-float),
        (TokenKind::Not, _) => (value.as_float()? == 0.0).into(),
        (TokenKind::Complement, Value::Int(int)) => Value::Int(!int),
        _ => return None,
    })
}

/// Passes over the right side of `&&` or `||` when the left has settled the `result`.
fn skip(cursor: &mut Cursor<'_>, after: Operator, result: bool) -> Value {
    let mut depth = 0;
    loop {
        match cursor.peek() {
            TokenKind::Open | TokenKind::OpenList => depth += 1,
            TokenKind::Close | TokenKind::CloseList if depth > 0 => depth -= 1,
            TokenKind::Comma if depth > 0 => {}
            TokenKind::Operator(next) if depth > 0 || next.precedence() > after.precedence() => {}
            TokenKind::Operator(_)
            | TokenKind::Close
            | TokenKind::CloseList
            | TokenKind::Comma
            | TokenKind::Semicolon
            | TokenKind::Malformed(_)
            | TokenKind::End => return result.into(),
            _ => {}
        }
        cursor.advance();
    }
}

fn lanes(values: &[Value], span: Span) -> Result<Value> {
    if values.len() != LANES {
        return Err(Error::new(
            span,
            format!("a list has 16 lanes, not {}", values.len()),
        ));
    }
    let mut integers = [0; LANES];
    for (integer, &value) in integers.iter_mut().zip(values) {
        let Value::Int(value) = value else {
            return Err(expected("integers", value, span));
        };
        *integer = value;
    }
    let lanes = Lanes::new(&integers).ok_or_else(|| {
        Error::new(
            span,
            "a lane has two bits: all values lie in 0 to 3, or all in -2 to 1",
        )
    });
    lanes.map(Value::Lanes)
}
