//! Reads a line of instructions into the parts of one word.

use crate::asm::Dialect;
use crate::asm::encode::{Arg, Bundle, Dest, Op, OpKind, Source};
use crate::asm::error::{Error, Result};
use crate::asm::value::expected;

use super::branch::BranchParser;
use super::{Context, Operand};
use crate::asm::arithmetic::word_bits;
use crate::asm::syntax::{Cursor, Mnemonic, Packing, Slot, Suffix, TokenKind};
use crate::asm::value::{Register, Value, add_rotation};
use crate::isa::{AddOp, BranchCond, Cond, LoadForm, MulOp, Rotation};
use crate::source_map::Span;

/// What follows a mnemonic's dots.
#[derive(Default)]
struct Modifiers {
    cond: Option<Cond>,
    branch_cond: Option<BranchCond>,
    set_flags: bool,
    packing: Option<Packing>,
    /// Whether the condition was written without `if`.
    short_cond: bool,
    any: bool,
}

pub(in crate::asm) struct InstructionParser<'a, C>(pub &'a mut C);

impl<C: Context> InstructionParser<'_, C> {
    /// Returns whether the line ends in `;`.
    pub(in crate::asm) fn parts(
        &mut self,
        cursor: &mut Cursor<'_>,
        bundle: &mut Bundle,
    ) -> Result<bool> {
        loop {
            self.part(cursor, bundle)?;
            if cursor.peek() == TokenKind::End {
                return Ok(false);
            }
            cursor.expect(TokenKind::Semicolon, "`,`, `;` or the end of the line")?;
            while cursor.eat(TokenKind::Semicolon) {}
            if cursor.peek() == TokenKind::End {
                return Ok(true);
            }
        }
    }

    fn part(&mut self, cursor: &mut Cursor<'_>, bundle: &mut Bundle) -> Result<()> {
        let start = cursor.span();
        let TokenKind::Name(name) = cursor.peek() else {
            return Err(cursor.expected("an instruction"));
        };
        let Some(mnemonic) = self.0.symbols().keyword(name).mnemonic else {
            return Err(self.0.unknown_instruction(name, start));
        };
        cursor.advance();
        let modifiers = self.modifiers(cursor, mnemonic)?;
        if let Mnemonic::Branch { relative } = mnemonic {
            let jump = BranchParser(self.0).branch(
                cursor,
                relative,
                modifiers.branch_cond,
                modifiers.set_flags,
                start,
            )?;
            return bundle.add_jump(jump);
        }

        let mut operands = [(Value::Int(0), start); 3];
        let count = self.0.operands(cursor, &mut operands)?;
        let span = cursor.span_from(start);
        let usage = |usage: &str| {
            Err(Error::new(
                span,
                format!("`{}` takes {usage}", self.0.symbols().name(name)),
            ))
        };
        let (kind, slot, dests, sources) = match (mnemonic, &operands[..count]) {
            (Mnemonic::Signal(signal), []) if !modifiers.any => {
                return bundle.add_signal(signal, span);
            }
            (Mnemonic::Signal(_), _) => return usage("no operand and no suffix"),
            (Mnemonic::Nop(slot), []) if !modifiers.any => {
                bundle.add_nop(slot);
                return Ok(());
            }
            (Mnemonic::Nop(slot), dest @ [_]) => {
                let slot = slot.unwrap_or(if bundle.add_is_spoken_for() {
                    Slot::Mul
                } else {
                    Slot::Add
                });
                (
                    OpKind::Alu(Some(AddOp::Nop), Some(MulOp::Nop)),
                    Some(slot),
                    dest,
                    &[][..],
                )
            }
            (Mnemonic::Nop(_), _) => return usage("nothing, or a destination"),
            (Mnemonic::Read, &[source]) if !modifiers.any => {
                return bundle.add_read(argument(source)?);
            }
            (Mnemonic::Unused, &[(Value::Int(bits), _)])
                if !modifiers.any && bundle.unused.is_none() =>
            {
                bundle.unused = Some((bits as u64, span));
                return Ok(());
            }
            (Mnemonic::Unused, _) => return usage("one integer and no suffix, once in a word"),
            (Mnemonic::Read, _) => return usage("one source and no suffix"),
            (Mnemonic::Alu(add, mul), all) => match (add.is_some_and(AddOp::is_unary), all.len()) {
                (true, 2) | (false, 3) => (OpKind::Alu(add, mul), None, &all[..1], &all[1..]),
                (true, _) => return usage("a destination and one source"),
                (false, _) => return usage("a destination and two sources"),
            },
            (Mnemonic::Move(_), [_, _, _]) if modifiers.short_cond => {
                return Err(Error::new(span, "a conditional `mov` has one source")
                    .help("to choose between two, write `mov.ifnz d, a; mov.ifz d, b`"));
            }
            (_, [dests @ .., source]) if !dests.is_empty() => {
                let slot = if let Mnemonic::Move(slot) = mnemonic {
                    slot
                } else {
                    None
                };
                match self.load(mnemonic, *source)? {
                    Some(load) => (load, slot, dests, &[][..]),
                    None => (OpKind::Move, slot, dests, std::slice::from_ref(source)),
                }
            }
            _ => return usage("one or two destinations and a value"),
        };
        for &dest in dests {
            let op = self.operation(kind, slot, dest, sources, &modifiers, span)?;
            bundle.add_op(op)?;
        }
        Ok(())
    }

    fn modifiers(&mut self, cursor: &mut Cursor<'_>, mnemonic: Mnemonic) -> Result<Modifiers> {
        let mut all = Modifiers::default();
        let is_branch = matches!(mnemonic, Mnemonic::Branch { .. });
        while let TokenKind::Dotted(name) = cursor.peek() {
            let span = cursor.span();
            let repeated = match (self.0.suffix(name, span)?, is_branch) {
                (Suffix::SetFlags, _) => std::mem::replace(&mut all.set_flags, true),
                (Suffix::Cond(cond), false) => {
                    all.short_cond = self.0.symbols().name(name).len() <= ".nz".len();
                    all.cond.replace(cond).is_some()
                }
                (Suffix::Packing(packing), false) => match &mut all.packing {
                    Some(first) if first.pack.is_some() != packing.pack.is_some() => {
                        (first.pack, first.unpack) =
                            (first.pack.or(packing.pack), first.unpack.or(packing.unpack));
                        false
                    }
                    first => first.replace(packing).is_some(),
                },
                (Suffix::Branch(cond), true) => all.branch_cond.replace(cond).is_some(),
                (Suffix::Cond(Cond::Always), true) => {
                    all.branch_cond.replace(BranchCond::Always).is_some()
                }
                (Suffix::Branch(_), false) => {
                    return Err(Error::new(span, "only a branch takes this condition").help(
                        "a write is conditional in each lane: `.ifz`, `.ifnz`, `.ifn` and so on",
                    ));
                }
                (_, true) => {
                    return Err(Error::new(span, "a branch does not take this suffix")
                        .help("a branch looks at all lanes: `.allz`, `.anynz` and so on"));
                }
            };
            if repeated {
                return Err(Error::new(
                    span,
                    "this instruction already has such a suffix",
                ));
            }
            all.any = true;
            cursor.advance();
        }
        Ok(all)
    }

    /// The load that gives `source`, unless this is a `mov` that an ALU might do.
    fn load(&self, mnemonic: Mnemonic, (value, span): Operand) -> Result<Option<OpKind>> {
        let bits = |value| word_bits(value).map_err(|message| Error::new(span, message));
        let (form, immediate) = match (mnemonic, value) {
            (Mnemonic::Semaphore { acquire }, _) => {
                // Higher bits only reach the destination, but bit 4 would reverse the direction.
                let number = bits(value)?;
                if !matches!(value, Value::Int(_)) || number & 16 != 0 {
                    return Err(Error::new(span, "a semaphore's number lies in 0 to 15"));
                }
                (LoadForm::Semaphore, number | u32::from(acquire) << 4)
            }
            (Mnemonic::Load(Some(form)), Value::Lanes(lanes)) => {
                if lanes.form.is_some_and(|own| own != form) {
                    return Err(Error::new(
                        span,
                        "`ldipeu` loads 0 to 3, and `ldipes` loads -2 to 1",
                    ));
                }
                (form, lanes.bits)
            }
            (Mnemonic::Load(Some(form)), _) => (form, bits(value)?),
            (_, Value::Lanes(lanes)) => (lanes.form.unwrap_or(LoadForm::LanesSigned), lanes.bits),
            (_, Value::Semaphore(semaphore)) => (
                LoadForm::Semaphore,
                u32::from(semaphore.number) | u32::from(semaphore.acquire) << 4,
            ),
            (_, Value::Label { .. }) => {
                return Err(Error::new(
                    span,
                    "a label's address is not known until the program is loaded",
                )
                .help("load the distance between two labels, or take the link of a `brr`"));
            }
            (Mnemonic::Move(_), _) => return Ok(None),
            (_, Value::Float(float)) if self.0.dialect() == Dialect::Qpuasm => {
                (LoadForm::Word, float as i64 as u32)
            }
            _ => (LoadForm::Word, bits(value)?),
        };
        Ok(Some(OpKind::Load(form, immediate)))
    }

    fn operation(
        &mut self,
        kind: OpKind,
        slot: Option<Slot>,
        (dest, dest_span): Operand,
        sources: &[Operand],
        modifiers: &Modifiers,
        span: Span,
    ) -> Result<Op> {
        let Value::Register(mut register) = dest else {
            return Err(expected("a destination register or `-`", dest, dest_span));
        };
        if register.cond.is_some() && modifiers.cond.is_some() {
            return Err(Error::new(span, "this operation has two conditions"));
        }
        if let Some(packing @ Packing { pack: Some(_), .. }) = modifiers.packing
            && register.packing.replace(packing).is_some()
        {
            return Err(Error::new(span, "this operation has two pack modes"));
        }
        let mut op = Op {
            kind,
            slot,
            after_nop: false,
            dest: Dest::new(register, dest_span)?,
            cond: register.cond.or(modifiers.cond),
            set_flags: register.set_flags || modifiers.set_flags,
            args: [Arg::unused(span); 2],
            rotation: self.rotation(register, sources, span)?,
            span,
        };
        if let (Some(&first), Some(&last)) = (sources.first(), sources.last()) {
            op.args = [argument(first)?, argument(last)?];
        }
        if let Some(Packing {
            pack,
            unpack: Some(mode),
            number,
        }) = modifiers.packing
        {
            // `.8a` alone on a mnemonic is a pack, and `.pack8a.unpack8b` is both.
            let is_also_pack = pack.is_some_and(|pack| pack.name() == mode.name());
            if !is_also_pack {
                op.unpack_sources(mode, number)?;
            }
        }
        if op.fit_constants() && op.set_flags {
            let warning = Error::new(
                span,
                "16 is no small immediate, so this uses -16 and inverts the carry",
            );
            self.0
                .warn(warning.help("if the carry matters, hold 16 in a register"));
        }
        Ok(op)
    }

    /// The rotation of the result. On the destination its sense is reversed.
    fn rotation(
        &mut self,
        dest: Register,
        sources: &[Operand],
        span: Span,
    ) -> Result<Option<Rotation>> {
        let mut rotations = sources.iter().filter_map(|(value, _)| match value {
            Value::Register(register) => Some(register.rotation),
            _ => None,
        });
        let first = rotations.next().flatten();
        let second = rotations.next().unwrap_or(first);
        let conflict = || {
            Error::new(
                span,
                "the mul ALU rotates its result, so there is only one rotation",
            )
        };
        if first != second {
            if first.is_some() && second.is_some() {
                return Err(conflict());
            }
            let warning = Error::new(
                span,
                "the rotation applies to the result, so to both sources",
            );
            self.0.warn(warning.help("write it on both"));
        }
        match (first.or(second), dest.rotation) {
            (rotation, None) | (None, rotation @ Some(Rotation::ByR5)) => Ok(rotation),
            (rotation, Some(Rotation::By(lanes))) => {
                add_rotation(rotation, -i64::from(lanes)).ok_or_else(conflict)
            }
            (Some(_), Some(Rotation::ByR5)) => Err(conflict()),
        }
    }
}

fn argument((value, span): Operand) -> Result<Arg> {
    match value {
        Value::Register(register) => Arg::register(register, span),
        Value::Int(_) | Value::Float(_) => {
            let bits = word_bits(value).map_err(|message| Error::new(span, message))?;
            Ok(Arg {
                source: Source::Constant(bits),
                unpack: None,
                span,
            })
        }
        _ => Err(expected("a register or a small immediate", value, span)),
    }
}
