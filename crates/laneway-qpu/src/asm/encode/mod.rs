//! Fits the parts of a line into 64 bits, or says why they do not fit.
//!
//! Several things are open to choice: which ALU does a `mov`, which port reads `unif`, whether a
//! constant is a load or a small immediate. The choices are tried in the order that gives the
//! words of other assemblers, and the first one's failure is the one reported.

mod alu;
mod constant;
mod output;
mod parts;
mod ports;

use super::Dialect;
use super::error::{Error, Result};
use super::syntax::Slot;
use crate::isa::{AddOp, Instruction, Load, LoadForm, SmallImm};
pub(super) use output::links;
pub(super) use parts::{Arg, Bundle, Dest, Jump, Op, OpKind, Source};

/// The operations of a word, each on its ALU.
#[derive(Clone, Copy)]
struct Placed<'a> {
    add: Option<&'a Op>,
    mul: Option<&'a Op>,
}

impl<'a> Placed<'a> {
    fn iter(self) -> impl Iterator<Item = (Slot, &'a Op)> {
        (self.add.map(|op| (Slot::Add, op)).into_iter()).chain(self.mul.map(|op| (Slot::Mul, op)))
    }
}

pub(super) fn word(bundle: &Bundle, dialect: Dialect) -> Result<u64> {
    let word = usual_word(bundle, dialect)?;
    match bundle.unused {
        None => Ok(word),
        Some((bits, _)) if Instruction::are_equivalent(word, word ^ bits) => Ok(word ^ bits),
        Some((_, span)) => Err(
            Error::new(span, "these bits have an effect in this instruction")
                .help("remove this part, or write the word with `.long`"),
        ),
    }
}

fn usual_word(bundle: &Bundle, dialect: Dialect) -> Result<u64> {
    if let Some(jump) = &bundle.jump {
        return match bundle.ops().map(|op| op.span).chain(bundle.extras()).next() {
            Some(other) => Err(Error::new(other, "a branch takes up its whole word")
                .related(jump.span, "the branch")
                .help("put this in one of the three delay slots after it")),
            None => Ok(Instruction::Branch(jump.branch).encode()),
        };
    }
    let as_alu = || {
        place(bundle, dialect, false, |placed| {
            alu::encode(bundle, placed, dialect).map(Instruction::Alu)
        })
    };
    let as_load = || load(bundle, dialect).map(Instruction::Load);
    let instruction = if bundle.ops().any(|op| matches!(op.kind, OpKind::Load(..))) {
        as_load()
    } else {
        match shared_constant(bundle, dialect) {
            Some(value) if prefers_load(bundle, value, dialect) => {
                as_load().or_else(|error| as_alu().map_err(|_| error))
            }
            Some(_) => as_alu().or_else(|_| as_load()),
            None => as_alu(),
        }
    };
    instruction.map(|instruction| instruction.encode())
}

/// What `op` would load.
fn loaded(op: &Op) -> Option<(LoadForm, u32)> {
    match (op.kind, op.args.map(|arg| arg.source)) {
        _ if op.rotation.is_some() => None,
        (OpKind::Load(form, immediate), _) => Some((form, immediate)),
        (OpKind::Move, [Source::Constant(value), _]) => Some((LoadForm::Word, value)),
        (OpKind::Alu(Some(AddOp::Xor | AddOp::Sub), _), [a @ Source::Accumulator(_), b])
            if a == b =>
        {
            op.args
                .iter()
                .all(|arg| arg.unpack.is_none())
                .then_some((LoadForm::Word, 0))
        }
        _ => None,
    }
}

/// The constant that a load could give every operation of the word.
fn shared_constant(bundle: &Bundle, dialect: Dialect) -> Option<u32> {
    let mut ops = bundle.ops();
    let (first, second) = (ops.next()?, ops.next());
    let (_, value) = loaded(first)?;
    let fits = match (first.kind, second) {
        (OpKind::Move, None) => true,
        (OpKind::Move, Some(op)) => op.kind == OpKind::Move && loaded(op) == loaded(first),
        (_, None) => dialect == Dialect::Vc4asm && !bundle.keeps_idle(Slot::Mul),
        (_, Some(_)) => false,
    };
    (fits && bundle.extras().next().is_none()).then_some(value)
}

fn prefers_load(bundle: &Bundle, value: u32, dialect: Dialect) -> bool {
    let plain =
        |op: &Op| !op.set_flags && op.dest.pack.is_none_or(|(pack, _)| pack.mask() == u32::MAX);
    match (dialect, &bundle.ops) {
        (Dialect::Broadcom, _) => true,
        (Dialect::Qpuasm, _) => SmallImm::from_value(value).is_none(),
        _ if value == 0 => true,
        (_, [Some(op), None]) => plain(op),
        _ => SmallImm::from_value(value).is_none(),
    }
}

fn load(bundle: &Bundle, dialect: Dialect) -> Result<Load> {
    let is_load = |op: &&Op| matches!(op.kind, OpKind::Load(..));
    let semaphore = bundle
        .ops()
        .find(|op| matches!(op.kind, OpKind::Load(LoadForm::Semaphore, _)));
    let main = (semaphore
        .or_else(|| bundle.ops().find(is_load))
        .or_else(|| bundle.ops().next()))
    .expect("a load has an operation");
    let Some((form, immediate)) = loaded(main) else {
        return Err(Error::new(main.span, "a load cannot be rotated"));
    };
    let crowded = |span, what: &str| {
        Err(
            Error::new(span, format!("a load's 32 bits leave no room for {what}"))
                .related(main.span, "the load")
                .help("give each a line of its own"),
        )
    };
    if let Some(span) = bundle.extras().next() {
        return crowded(span, "a signal or a read");
    }
    for op in bundle.ops() {
        match loaded(op) {
            Some(same) if same == (form, immediate) => {}
            Some((LoadForm::Word, same)) if form == LoadForm::Semaphore && same == immediate => {}
            Some(_) => return crowded(op.span, "a second value"),
            None => return crowded(op.span, "an ALU operation"),
        }
    }
    place(bundle, dialect, true, |placed| {
        placed
            .iter()
            .try_for_each(|(_, op)| output::check_pack_number(op, false))?;
        Ok(Load {
            form,
            immediate,
            output: output::encode(placed, dialect, true)?.0,
        })
    })
}

/// Tries `encode` with the operations on the ALUs one way round, then the other.
fn place<T>(
    bundle: &Bundle,
    dialect: Dialect,
    is_load: bool,
    encode: impl Fn(Placed<'_>) -> Result<T>,
) -> Result<T> {
    let [first, second] = bundle.ops.each_ref().map(Option::as_ref);
    let mut ways = [
        Placed {
            add: first,
            mul: second,
        },
        Placed {
            add: second,
            mul: first,
        },
    ];
    if first.is_some_and(|op| op.prefers_mul(dialect, is_load)) {
        ways.reverse();
    }
    let possible = |way: &Placed<'_>| {
        way.iter().all(|(slot, op)| {
            !bundle.keeps_idle(slot) && (op.runs_on(slot) || is_load && op.slot.is_none())
        })
    };
    let mut failure = None;
    for way in ways.into_iter().filter(possible) {
        match encode(way) {
            Ok(encoded) => return Ok(encoded),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    Err(failure.unwrap_or_else(|| no_free_alu(bundle)))
}

fn no_free_alu(bundle: &Bundle) -> Error {
    let mut ops = bundle.ops();
    let first = ops.next().expect("a word without operations always fits");
    let last = ops.next().unwrap_or(first);
    if let Some(op) = bundle
        .ops()
        .find(|op| !op.runs_on(Slot::Add) && !op.runs_on(Slot::Mul))
    {
        return Error::new(op.span, "only the mul ALU can rotate")
            .help("rotate with `mov` first, and use the result in a later instruction");
    }
    let alu = if last.runs_on(Slot::Add) {
        "add"
    } else {
        "mul"
    };
    if first.span == last.span && bundle.ops().count() == 1 {
        return Error::new(
            last.span,
            format!("this needs the {alu} ALU, which the line keeps idle"),
        );
    }
    Error::new(last.span, format!("two operations need the {alu} ALU"))
        .related(first.span, "the other one")
        .help("a word has one add and one mul operation; give each a line of its own")
}
