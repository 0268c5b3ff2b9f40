//! The read half of an ALU word: opcodes, operands, the signal and the unpack mode.

use super::constant::Wanted;
use super::ports::Ports;
use super::{Arg, Bundle, Op, OpKind, Placed, Source, output};
use crate::asm::Dialect;
use crate::asm::error::{Error, Result};
use crate::asm::syntax::{Number, Slot};
use crate::isa::{AddOp, Alu, File, MulOp, Mux, Pack, Signal, SmallImm, Unpack};
use crate::source_map::Span;

pub(super) fn encode(bundle: &Bundle, placed: Placed<'_>, dialect: Dialect) -> Result<Alu> {
    let (output, packed) = output::encode(placed, dialect, false)?;
    let mut alu = Alu { output, ..Alu::NOP };
    alu.add_op = placed.add.map_or(AddOp::Nop, add_opcode);
    alu.mul_op = placed.mul.map_or(MulOp::Nop, mul_opcode);

    // Whatever has no choice of port goes first.
    let mut ports = Ports::default();
    if let Some(Op {
        rotation: Some(rotation),
        span,
        ..
    }) = placed.mul
    {
        ports.claim_immediate(SmallImm::from_rotation(*rotation), *span)?;
    }
    let args = || {
        let ops = bundle.ops().filter(|op| wanted(op).is_none());
        bundle
            .reads
            .iter()
            .flatten()
            .chain(ops.flat_map(|op| &op.args))
    };
    let either_port = |arg: &&Arg| matches!(arg.source, Source::Port { file: None, .. });
    for arg in args().filter(|arg| !either_port(arg)) {
        ports.select(arg)?;
    }
    if bundle.ops().any(|op| wanted(op).is_some()) {
        make_constants(&mut alu, placed, &mut ports, dialect)?;
    }
    for arg in args().filter(either_port) {
        ports.select(arg)?;
    }

    for (slot, op) in placed.iter() {
        let muxes = match wanted(op) {
            Some(_) => [Mux::B; 2],
            None => [ports.select(&op.args[0])?, ports.select(&op.args[1])?],
        };
        let is_float = if slot == Slot::Add {
            alu.add_args = muxes;
            alu.add_op.writes_float()
        } else {
            alu.mul_args = muxes;
            alu.mul_op.is_float()
        };
        output::check_pack_number(op, is_float)?;
    }
    (alu.raddr_a, alu.raddr_b) = (ports.raddr(File::A), ports.raddr(File::B));
    alu.signal = signal(bundle, &ports)?;
    if let Some(first) = args().find(|arg| arg.unpack.is_some()) {
        unpack(&mut alu, bundle, placed, first, packed)?;
    }
    Ok(alu)
}

fn add_opcode(op: &Op) -> AddOp {
    // Only a float operation makes the hardware convert to or from a 16-bit float.
    let unpacks_float = matches!(
        op.args[0],
        Arg {
            source: Source::Port { .. },
            unpack: Some((_, Some(Number::Float))),
            ..
        }
    );
    let packs_float = matches!(op.dest.pack, Some((_, Some(Number::Float))));
    match op.kind {
        OpKind::Alu(Some(opcode), _) => opcode,
        _ if unpacks_float || packs_float => AddOp::Fmin,
        _ => AddOp::Or,
    }
}

fn mul_opcode(op: &Op) -> MulOp {
    if let OpKind::Alu(_, Some(opcode)) = op.kind {
        opcode
    } else {
        MulOp::V8min
    }
}

/// The constant that `op` moves, if any operation that makes it will do.
fn wanted(op: &Op) -> Option<Wanted> {
    match (op.kind, op.args[0].source, op.dest.pack) {
        (.., Some((Pack::HalfA | Pack::HalfB, Some(Number::Float)))) => None,
        (OpKind::Move, Source::Constant(value), pack) => Some(Wanted {
            value,
            sets_flags: op.set_flags,
            packed: pack.is_some(),
        }),
        _ => None,
    }
}

/// Finds one small immediate from which each moved constant can be made.
fn make_constants(
    alu: &mut Alu,
    placed: Placed<'_>,
    ports: &mut Ports,
    dialect: Dialect,
) -> Result<()> {
    let (add, mul) = (placed.add.and_then(wanted), placed.mul.and_then(wanted));
    let values = || add.iter().chain(&mul).map(|wanted| wanted.value);
    // Anything less itself is zero, whatever port B holds.
    let takes_shortcut = match dialect {
        Dialect::Vc4asm => true,
        Dialect::Broadcom => ports.immediate().is_none(),
        Dialect::Qpuasm => false,
    };
    if takes_shortcut && values().all(|value| value == 0) {
        alu.add_op = add.map_or(alu.add_op, |_| AddOp::Xor);
        alu.mul_op = mul.map_or(alu.mul_op, |_| MulOp::V8subs);
        return Ok(());
    }

    let fixed = ports.immediate();
    let exact = values()
        .filter(|&value| value != 0)
        .filter_map(SmallImm::from_value);
    let free = exact
        .chain((0..48).map(SmallImm::from_code))
        .filter(|_| fixed.is_none());
    let found = fixed
        .map(|(immediate, _)| immediate)
        .into_iter()
        .chain(free)
        .find_map(|immediate| {
            let add_op = add.map_or(Some(alu.add_op), |wanted| wanted.on_add(immediate))?;
            let mul_op = mul.map_or(Some(alu.mul_op), |wanted| wanted.on_mul(immediate))?;
            Some((immediate, add_op, mul_op))
        });
    let moves = placed.iter().filter(|(_, op)| wanted(op).is_some());
    let span = moves
        .map(|(_, op)| op.args[0].span)
        .max_by_key(|span| span.start)
        .unwrap_or_default();
    let Some((immediate, add_op, mul_op)) = found else {
        let error = Error::new(
            span,
            "this constant needs a load, which takes up the whole word",
        );
        let error = error.related(
            fixed.map_or(span, |(_, span)| span),
            "this takes the small immediate",
        );
        return Err(error.help("give the `mov` a line of its own"));
    };
    (alu.add_op, alu.mul_op) = (add_op, mul_op);
    ports.claim_immediate(immediate, span)
}

fn signal(bundle: &Bundle, ports: &Ports) -> Result<Signal> {
    match (bundle.signal, ports.immediate()) {
        (Some((signal, span)), Some((immediate, other))) => {
            let what = if immediate.rotation().is_some() {
                "a rotation"
            } else {
                "a small immediate"
            };
            Err(Error::new(
                span,
                format!(
                    "the signal `{}` cannot share a word with {what}",
                    signal.name()
                ),
            )
            .related(other, "this takes the signal field")
            .help("move the signal to another line, or hold the constant in a register"))
        }
        (Some((signal, _)), None) => Ok(signal),
        (None, Some(_)) => Ok(Signal::SmallImm),
        (None, None) => Ok(Signal::None),
    }
}

/// Sets the word's one unpack mode, which `first` asks for, and checks that no reader is surprised.
fn unpack(
    alu: &mut Alu,
    bundle: &Bundle,
    placed: Placed<'_>,
    first: &Arg,
    packed: Option<Span>,
) -> Result<()> {
    let mode = |arg: &Arg| arg.unpack.map(|(mode, _)| mode);
    let of_r4 = first.source == Source::Accumulator(Mux::R4);
    if let Some(packed) = packed.filter(|_| alu.output.pm != of_r4) {
        return Err(
            Error::new(first.span, "this unpack cannot share a word with that pack")
                .related(packed, "the pack")
                .help("file A packs go with file A unpacks, and colour packs with r4 unpacks"),
        );
    }
    (alu.output.pm, alu.unpack) = (of_r4, mode(first).unwrap_or(Unpack::None));

    let all_args = bundle
        .reads
        .iter()
        .flatten()
        .chain(bundle.ops().flat_map(|op| &op.args));
    if let Some(other) = all_args
        .filter(|arg| arg.unpack.is_some())
        .find(|arg| arg.source != first.source)
    {
        return Err(Error::new(other.span, "a word unpacks one register")
            .related(first.span, "the other one"));
    }
    let unpacked = if of_r4 { Mux::R4 } else { Mux::A };
    let readers = || {
        placed.iter().flat_map(|(slot, op)| {
            let (muxes, is_float) = match slot {
                Slot::Add => (alu.add_args, alu.add_op.reads_float()),
                Slot::Mul => (alu.mul_args, alu.mul_op.is_float()),
            };
            op.args
                .iter()
                .zip(muxes)
                .filter(move |&(_, mux)| mux == unpacked)
                .map(move |(arg, _)| (arg, is_float))
        })
    };
    let gives_float = of_r4 || readers().any(|(_, is_float)| is_float);
    for (arg, is_float) in readers() {
        if mode(arg) != mode(first) {
            return Err(Error::new(
                arg.span,
                "an unpack applies to every use of its register in the word",
            )
            .related(first.span, "unpacked here")
            .help("write the same suffix on each use, or split the line"));
        }
        // Without a letter, a use of file A expects what its own operation would get alone.
        let stated = arg.unpack.and_then(|(_, number)| number);
        let expects_float = stated.map_or(is_float || of_r4, |number| number == Number::Float);
        if expects_float != gives_float && alu.unpack != Unpack::ReplicateD {
            return Err(Error::new(
                arg.span,
                match (gives_float, of_r4) {
                    (true, true) => "r4 always unpacks to a float",
                    (true, false) => {
                        "this unpacks to a float, because a float operation reads the register"
                    }
                    (false, _) => {
                        "this unpacks to an integer, because no float operation reads the register"
                    }
                },
            ));
        }
    }
    Ok(())
}
