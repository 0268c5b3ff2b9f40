//! The write half of a word: destinations, conditions, flags and the pack mode.

use super::{Dest, Op, OpKind, Placed};
use crate::asm::Dialect;
use crate::asm::error::{Error, Result};
use crate::asm::syntax::{Number, Slot};
use crate::isa::{AddOp, Cond, File, Output, Pack, addr};
use crate::source_map::Span;

/// Also returns the destination that asked for the pack mode.
pub(super) fn encode(
    placed: Placed<'_>,
    dialect: Dialect,
    is_load: bool,
) -> Result<(Output, Option<Span>)> {
    let mut output = destinations(placed.add.map(|op| &op.dest), placed.mul.map(|op| &op.dest))?;
    output.add_cond = placed.add.map_or(Cond::Never, |op| cond(op, dialect));
    output.mul_cond = placed.mul.map_or(Cond::Never, |op| cond(op, dialect));
    output.set_flags = placed.iter().any(|(_, op)| op.set_flags);

    if let Some(mul) = placed.mul.filter(|op| op.set_flags) {
        match placed.add {
            Some(add) if is_load && add.set_flags => {}
            Some(Op {
                kind: OpKind::Alu(Some(AddOp::Nop), _),
                ..
            }) => {}
            Some(add) => {
                return Err(Error::new(
                    mul.span,
                    "the mul ALU sets flags only while the add ALU is idle",
                )
                .related(add.span, "the flags would come from this"));
            }
            None if dialect == Dialect::Vc4asm => output.add_cond = Cond::Always,
            None => {}
        }
    }

    let mut packed = None;
    for (slot, op) in placed.iter() {
        let Some((pack, number)) = op.dest.pack else {
            continue;
        };
        if let Some(first) = packed.replace(op.dest.span) {
            return Err(
                Error::new(op.dest.span, "a word packs one result").related(first, "the other one")
            );
        }
        (output.pm, output.pack) = pack_mode(&op.dest, pack, number, slot, dialect)?;
    }
    Ok((output, packed))
}

/// The write addresses of a branch, which may take its two links in either order.
pub(in crate::asm) fn links([first, second]: [Dest; 2]) -> Result<Output> {
    destinations(Some(&first), Some(&second))
}

fn destinations(add: Option<&Dest>, mul: Option<&Dest>) -> Result<Output> {
    if let (Some(add), Some(mul)) = (add, mul)
        && let Some(file) = add.file.filter(|&file| mul.file == Some(file))
    {
        let (later, earlier) = if add.span.start > mul.span.start {
            (add, mul)
        } else {
            (mul, add)
        };
        return Err(Error::new(
            later.span,
            format!("two writes to file {file:?} in one word"),
        )
        .related(earlier.span, "the other one")
        .help("one result goes to file A and one to file B; either can go to an accumulator"));
    }
    let file = |dest: Option<&Dest>| dest?.file;
    Ok(Output {
        add_addr: add.map_or(addr::NONE, |dest| dest.addr),
        mul_addr: mul.map_or(addr::NONE, |dest| dest.addr),
        swap: file(add) == Some(File::B) || file(mul) == Some(File::A),
        ..Output::NONE
    })
}

fn cond(op: &Op, dialect: Dialect) -> Cond {
    let discarded = op.dest.addr == addr::NONE && !op.set_flags && dialect != Dialect::Qpuasm;
    match op.cond {
        Some(Cond::Always) => Cond::Always,
        _ if discarded => Cond::Never,
        cond => cond.unwrap_or(Cond::Always),
    }
}

fn is_byte_pack(pack: Pack) -> bool {
    pack.code() & 7 >= Pack::Bytes.code()
}

/// The `pm` bit and the pack field.
fn pack_mode(
    dest: &Dest,
    pack: Pack,
    number: Option<Number>,
    slot: Slot,
    dialect: Dialect,
) -> Result<(bool, Pack)> {
    let colour_by_default =
        dest.file != Some(File::A) || (dialect == Dialect::Qpuasm && slot == Slot::Mul);
    let colour =
        is_byte_pack(pack) && number.map_or(colour_by_default, |number| number == Number::Float);
    match (colour, slot) {
        // A colour always saturates, so `.8as` and `.8a` are one mode.
        (true, Slot::Mul) => Ok((true, Pack::ALL[usize::from(pack.code() & 7)])),
        (false, _) if dest.file == Some(File::A) => Ok((false, pack)),
        (true, Slot::Add) if number.is_some() => Err(Error::new(
            dest.span,
            "only the mul ALU packs a float into a colour byte",
        )),
        _ => Err(
            Error::new(dest.span, "this pack mode works only on a write to file A")
                .help("elsewhere, only the mul ALU packs, and only floats into colour bytes"),
        ),
    }
}

/// Holds a final `i` or `f` to what the hardware will do with a result that `is_float` or not.
pub(super) fn check_pack_number(op: &Op, is_float: bool) -> Result<()> {
    match op.dest.pack {
        Some((pack, Some(Number::Float))) if !is_float && !is_byte_pack(pack) => Err(Error::new(
            op.dest.span,
            "`f` asks for a 16-bit float, but this result is packed as an integer",
        )),
        Some((_, Some(Number::Int))) if is_float => Err(Error::new(
            op.dest.span,
            "`i` asks for an integer pack, but this result is a float",
        )),
        _ => Ok(()),
    }
}
