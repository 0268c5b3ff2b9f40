//! Choosing the instructions of a block.

use crate::emu::engine::decoded::Decoded;

use crate::emu::machine::op::{MUL, Op, Source, Target, Write};
use crate::emu::machine::{due, reg};
use crate::emu::math::pack::Kind;
use crate::emu::math::sfu::Function;
use crate::emu::memory::Memory;
use crate::isa::{
    AddOp, Alu, BRANCH_DELAY, Branch, BranchCond, Cond, File, INSTRUCTION_BYTES, Instruction, Load,
    LoadForm, MulOp, Output, Pack, Signal,
};

const MAX_BODY: usize = 256;
/// Entering and leaving costs about as much as interpreting this many instructions.
const MIN_BODY: usize = 2;

pub(super) struct Block {
    pub pc: u32,
    /// What earlier instructions have left pending when it starts.
    pub due: u32,
    pub body: Vec<Op>,
    pub end: End,
}

pub(super) enum End {
    /// The next instruction is the interpreter's.
    Interpret,
    /// Another block goes on from here.
    Continue,
    /// A branch, and as many of its delay slots as could be translated.
    Branch(Op, Branch, Vec<Op>),
    /// The body is the last delay slots of a branch that was taken before the block.
    Landing,
}

pub(super) fn nth(pc: u32, n: usize) -> u32 {
    pc.wrapping_add(n as u32 * INSTRUCTION_BYTES)
}

impl Block {
    pub fn at(decoded: &mut Decoded, memory: &Memory, pc: u32, due: u32) -> Option<Self> {
        // `next` is unknown after a branch through a register, which is checked when it runs.
        let mut take = |pc: u32, next: Option<u32>| {
            let op = Some(decoded.fetch(memory, pc).ok()?.op).filter(is_translatable)?;
            // Translated writes land at once, so nothing may be waiting to see the old value.
            if let Some(next) = next
                && files_written(&op).next().is_some()
            {
                let next = &decoded.fetch(memory, next).ok()?.op;
                if files_written(&op).any(|index| next.sources.contains(&Source::Register(index))) {
                    return None;
                }
            }
            Some(op)
        };
        if due & due::always(due::END | due::SWITCH) != 0 {
            return None;
        }
        if let Some(last) = due::first(due, due::BRANCH) {
            let slots = (0..=last).map(|slot| {
                take(nth(pc, slot), (slot < last).then(|| nth(pc, slot + 1)))
                    .filter(|op| !matches!(op.instruction, Instruction::Branch(_)))
            });
            let (body, end) = (slots.collect::<Option<_>>()?, End::Landing);
            return Some(Self { pc, due, body, end });
        }
        let mut body = Vec::new();
        let end = loop {
            let at = nth(pc, body.len());
            if body.len() == MAX_BODY {
                break End::Continue;
            }
            let Some(op) = take(at, Some(nth(at, 1))) else {
                break End::Interpret;
            };
            let Instruction::Branch(branch) = op.instruction else {
                body.push(op);
                continue;
            };
            let slots = (1..=BRANCH_DELAY as usize).map_while(|slot| {
                let next = match slot == BRANCH_DELAY as usize {
                    true => fixed_target(&branch, at),
                    false => Some(nth(at, slot + 1)),
                };
                take(nth(at, slot), next)
                    .filter(|op| !matches!(op.instruction, Instruction::Branch(_)))
            });
            break End::Branch(op, branch, slots.collect());
        };
        let pays = body.len() >= MIN_BODY || matches!(end, End::Branch(..));
        pays.then_some(Self { pc, due, body, end })
    }

    /// Its instructions with a load of the link in place of its branch, so that a segment can span
    /// that. The branch must always be taken, to a place that is known when the block starts.
    pub fn without_branch(&self) -> Option<Vec<Op>> {
        let End::Branch(op, branch, slots) = &self.end else {
            return None;
        };
        let is_whole = branch.cond == BranchCond::Always && slots.len() == BRANCH_DELAY as usize;
        let changes_target =
            |earlier| files_written(earlier).any(|index| op.sources[0] == Source::Register(index));
        // What the last slot writes would have to be compared with what the target reads.
        if !is_whole
            || self.body.iter().any(changes_target)
            || branch.adds_register
                && slots
                    .last()
                    .into_iter()
                    .flat_map(files_written)
                    .next()
                    .is_some()
        {
            return None;
        }
        let link = Load {
            form: LoadForm::Word,
            immediate: Branch::link(nth(self.pc, self.body.len())),
            output: Output::NONE,
        };
        let link = Op {
            instruction: Instruction::Load(link),
            sources: [Source::None; 2],
            ..*op
        };
        Some([&self.body[..], &[link], slots].concat())
    }

    /// The file register that each port reads in the first instruction.
    pub fn first_reads(&self) -> [u8; 2] {
        let first = match (self.body.first(), &self.end) {
            (Some(op), _) | (None, End::Branch(op, ..)) => op,
            _ => unreachable!("no block is empty"),
        };
        first.sources.map(|source| match source {
            Source::Register(index) => index,
            _ => reg::NONE,
        })
    }
}

pub(super) fn fixed_target(branch: &Branch, pc: u32) -> Option<u32> {
    (!branch.adds_register).then(|| branch.target(pc) & !7)
}

pub(super) fn files_written(op: &Op) -> impl Iterator<Item = u8> {
    op.targets().into_iter().filter_map(|target| match target {
        Target::Register(index) if index < reg::R0 => Some(index),
        _ => None,
    })
}

/// Whether a write goes outside the registers.
pub(super) fn is_io(target: Target) -> bool {
    !matches!(
        target,
        Target::None | Target::Register(_) | Target::R5Quads | Target::R5All
    )
}

fn is_translatable(op: &Op) -> bool {
    let io_writes = op.targets().into_iter().filter(|&t| is_io(t)).count();
    !op.graphics
        && op.writes.iter().all(|write| can_write(op, write))
        && match op.instruction {
            Instruction::Alu(alu) => io_writes <= 1 && !is_too_rare(op, &alu),
            Instruction::Load(_) => io_writes <= 1,
            Instruction::Branch(_) => io_writes == 0,
        }
}

fn is_too_rare(op: &Op, alu: &Alu) -> bool {
    let reads_and_writes =
        |source, target| op.sources.contains(&source) && op.targets().contains(&target);
    matches!(alu.signal, Signal::Breakpoint | Signal::ThreadEnd)
        || alu.add_op == AddOp::Clz
        || alu.mul_op == MulOp::Nop && op.uses_mul_result()
        || alu.mul_op == MulOp::Mul24 && op.flags == Some(MUL as u8)
        || op.sources.contains(&Source::Leftover)
        || op.unpack.is_some_and(|(.., kind)| kind != Kind::Integer)
        || reads_and_writes(Source::Vpm, Target::Setup(File::A))
        || reads_and_writes(Source::Mutex, Target::Mutex)
}

fn can_write(op: &Op, write: &Write) -> bool {
    match (write.target, write.pack) {
        (Target::Register(_), Some((mode, kind))) => can_pack(op, mode, kind),
        (Target::None | Target::Register(_) | Target::Vpm, None) => true,
        (Target::Lookup(_) | Target::Mutex, None) => true,
        (Target::Sfu(Function::Reciprocal | Function::ReciprocalSqrt), None) => true,
        (Target::R5Quads | Target::R5All | Target::UniformAddress, None)
        | (Target::Setup(_) | Target::Dma(_), None) => write.cond == Cond::Always,
        _ => false,
    }
}

/// Only packs that drop bits, and only of results that cannot have overflowed.
fn can_pack(op: &Op, mode: Pack, kind: Kind) -> bool {
    let may_overflow = matches!(op.instruction, Instruction::Alu(alu)
        if matches!(alu.add_op, AddOp::Add | AddOp::Sub));
    kind == Kind::Integer && mode.code() < Pack::Saturate.code() && !may_overflow
}
