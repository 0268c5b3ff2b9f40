//! Reads the operands of `bra` and `brr`.

use super::Context;
use super::Operand;
use crate::asm::Dialect;
use crate::asm::arithmetic::word_bits;
use crate::asm::encode::{self, Dest, Jump};
use crate::asm::error::{Error, Result};
use crate::asm::syntax::{Cursor, Operator, TokenKind};
use crate::asm::value::expected;
use crate::asm::value::{Place, Register, Value};
use crate::isa::{Branch, BranchCond, File};
use crate::source_map::Span;

pub(super) struct BranchParser<'a, C>(pub &'a mut C);

impl<C: Context> BranchParser<'_, C> {
    /// `link, target`, `link, raN, offset` or `link, link, raN|-, offset`.
    pub(super) fn branch(
        &mut self,
        cursor: &mut Cursor<'_>,
        relative: bool,
        cond: Option<BranchCond>,
        set_flags: bool,
        start: Span,
    ) -> Result<Jump> {
        let none = (Value::Register(Register::NONE), start);
        let zero = (Value::Int(0), start);
        let mut operands = [none; 4];
        let count = if self.0.dialect() == Dialect::Qpuasm {
            self.qpuasm_branch_operands(cursor, relative, &mut operands)?
        } else {
            self.0.operands(cursor, &mut operands)?
        };
        let span = cursor.span_from(start);
        let (links, base, offset) = match operands[..count] {
            [link, base @ (Value::Register(_), _)] => ([link, none], base, zero),
            [link, offset] => ([link, none], none, offset),
            [link, offset, base @ (Value::Register(_), _)]
                if !matches!(offset.0, Value::Register(_)) =>
            {
                ([link, none], base, offset)
            }
            [link, base, offset] => ([link, none], base, offset),
            [first, second, base, offset] => ([first, second], base, offset),
            _ => {
                return Err(Error::new(
                    span,
                    "a branch takes a link register, or `-`, and a target",
                )
                .help("for example `brr.anyz -, r:again` or `bra -, ra0`"));
            }
        };

        let register = match base.0 {
            Value::Register(Register::NONE) => None,
            Value::Register(Register {
                place:
                    Place::Address {
                        addr: addr @ ..32,
                        file: Some(File::A),
                        ..
                    },
                packing: None,
                rotation: None,
                ..
            }) => Some(addr),
            _ => {
                return Err(Error::new(
                    base.1,
                    "a branch can add only one of ra0 to ra31",
                ));
            }
        };
        let raddr = register.unwrap_or(set_flags.into());
        if set_flags && raddr & 1 == 0 {
            return Err(Error::new(
                span,
                "a branch sets flags only through an odd register",
            ));
        }
        let (label, offset) = match offset.0 {
            Value::Label { id, offset } => (Some((id, offset)), 0),
            Value::Int(_) => (
                None,
                word_bits(offset.0).map_err(|message| Error::new(offset.1, message))?,
            ),
            other => return Err(expected("a label or a number of bytes", other, offset.1)),
        };
        if label.is_some() && !relative && register.is_none() {
            let warning = Error::new(
                span,
                "`bra` to a label works only in a program loaded at address 0",
            );
            self.0.warn(warning.help("use `brr`"));
        }
        let output = encode::links([link(links[0])?, link(links[1])?])?;
        let branch = Branch {
            cond: cond.unwrap_or(BranchCond::Always),
            relative,
            adds_register: register.is_some(),
            raddr,
            offset: offset as i32,
            add_addr: output.add_addr,
            mul_addr: output.mul_addr,
            swap: output.swap,
        };
        Ok(Jump {
            branch,
            label,
            span,
        })
    }

    /// qpuasm.js writes `link, raN+offset`, and a target is an offset if it has a sign, else an address.
    fn qpuasm_branch_operands(
        &mut self,
        cursor: &mut Cursor<'_>,
        relative: bool,
        operands: &mut [Operand; 4],
    ) -> Result<usize> {
        let link = self.0.operand(cursor)?;
        let in_file_a = matches!(
            link.0,
            Value::Register(Register {
                place: Place::Address {
                    file: Some(File::A),
                    ..
                },
                ..
            })
        );
        operands[usize::from(!(relative || in_file_a))] = link;
        cursor.expect(TokenKind::Comma, "`,` and a target")?;

        let signed = matches!(
            cursor.peek(),
            TokenKind::Operator(Operator::Add | Operator::Subtract)
        );
        let start = cursor.span();
        if let TokenKind::Name(name) = cursor.peek()
            && let Some(register @ Value::Register(_)) = self.0.value_of(name)
        {
            operands[2] = (register, start);
            cursor.advance();
        }
        let ended = matches!(cursor.peek(), TokenKind::End | TokenKind::Semicolon);
        operands[3] = if ended {
            (Value::Int(0), start)
        } else {
            self.0.operand(cursor)?
        };
        if let Value::Int(target) = &mut operands[3].0
            && relative != signed
        {
            let link = Branch::link(self.0.next_word_address()).into();
            *target = if signed {
                target.wrapping_add(link)
            } else {
                target.wrapping_sub(link)
            };
        }
        Ok(4)
    }
}

fn link((value, span): Operand) -> Result<Dest> {
    match value {
        Value::Register(
            register @ Register {
                packing: None,
                rotation: None,
                cond: None,
                set_flags: false,
                ..
            },
        ) => Dest::new(register, span),
        Value::Register(_) => Err(Error::new(
            span,
            "a link register takes no suffix or rotation",
        )),
        _ => Err(expected("a link register or `-`", value, span)),
    }
}
