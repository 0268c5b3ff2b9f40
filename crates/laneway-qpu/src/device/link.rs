//! Turns each thread end of a kernel into a jump to the epilogue that stores its record.
//!
//! A branch has three delay slots, and a thread end two. Where the word after those can run to no
//! effect, the branch takes the thread end's place and nothing moves. Elsewhere it goes in front of
//! the thread end, and the relative branches across it are corrected.

use super::reservation::{RECORD_ROW, SHARED_ROWS};
use crate::Program;
use crate::asm::Assembler;

use crate::isa::{
    BRANCH_DELAY, Branch, INSTRUCTION_BYTES, Instruction, NOP, Output, Signal, THREAD_DELAY,
};

/// `brr -, 0`.
const JUMP: u64 = 0xf0f8_09e7_0000_0000;
/// Addresses below this are the register files, the uniforms and r0 to r3.
const FIRST_UNIT: u8 = 36;
const NO_ADDRESS: u8 = 39;

/// How a copy of a kernel ends.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// It runs beside other tasks, and its first uniform is its slot.
    Beside,
    /// It runs beside other tasks and uses the shared rows. It ends with its first VPM row in r3.
    SharingRows,
    /// It has the QPUs to itself, but for its task's other copies, which it meets at a barrier.
    Alone {
        leads: bool,
        copies: u32,
        semaphores: [u32; 2],
    },
}

#[derive(Debug)]
struct End {
    at: usize,
    in_place: bool,
}

/// A program whose thread ends can all be replaced.
#[derive(Debug)]
pub(super) struct Linkable {
    program: Program,
    ends: Vec<End>,
}

impl Linkable {
    pub fn new(program: Program) -> Result<Self, String> {
        let len = program.words.len();
        let branch = |at| match decode(&program, at) {
            Some(Instruction::Branch(branch)) => Some(branch),
            _ => None,
        };
        let is_end = |&at: &usize| {
            decode(&program, at).is_some_and(|word| word.signal() == Signal::ThreadEnd)
        };
        // A computed jump goes some way on from its label, and may pass an inserted word.
        let computed_from = |at| {
            branch(at)
                .filter(|b| b.relative && b.adds_register)
                .map(|b| target(at, &b))
        };
        let first_computed = (0..len).filter_map(computed_from).min();
        let mut ends = Vec::new();
        for at in (0..len).filter(is_end) {
            let refuse = |reason| match program.location(at as u32 * INSTRUCTION_BYTES) {
                Some(location) => format!("{location}: {reason}"),
                None => format!("instruction {at}: {reason}"),
            };
            let after = at + 1 + THREAD_DELAY as usize;
            if after > len {
                return Err(refuse("two instructions must follow `thrend`"));
            }
            if (at.saturating_sub(BRANCH_DELAY as usize)..after).any(|at| branch(at).is_some()) {
                return Err(refuse(
                    "a task's `thrend` cannot share delay slots with a branch",
                ));
            }
            let in_place = without_signal(program.words[at]) == NOP
                && (after == len || decode(&program, after).is_some_and(is_inert));
            if !in_place && after < len && first_computed.is_some_and(|from| from <= at as i64) {
                return Err(refuse(
                    "a task with computed jumps must end with `thrend` alone on its line, and \
                     have a `nop` as the third instruction after it",
                ));
            }
            ends.push(End { at, in_place });
        }
        if ends.is_empty() {
            return Err("it has no `thrend`, so it would never end".into());
        }
        Ok(Self { program, ends })
    }

    /// A bit for each semaphore that the code names.
    pub fn semaphores(&self) -> u16 {
        let words = (0..self.program.words.len()).filter_map(|at| decode(&self.program, at));
        let used = words.filter_map(|word| match word {
            Instruction::Load(load) => load.semaphore(),
            _ => None,
        });
        used.fold(0, |bits, semaphore| bits | 1 << semaphore.number)
    }

    /// The code to run, with the kernel's source lines. `descriptors` is their bus address.
    pub fn link(&self, role: Role, descriptors: u32) -> Program {
        let (prologue, epilogue) = surroundings(role, descriptors);
        let source = &self.program;
        let inserted = || self.ends.iter().filter(|end| !end.in_place);
        let moved = |at: i64| {
            at + (prologue.len() + inserted().filter(|end| (end.at as i64) < at).count()) as i64
        };
        // One `nop` comes between, as the last delay slot of a branch at the very end.
        let epilogue_at = moved(source.words.len() as i64) + 1;

        // Each word, and the kernel's word whose source line it has.
        let mut words: Vec<_> = prologue.iter().map(|&word| (word, 0)).collect();
        for (at, &word) in source.words.iter().enumerate() {
            let here = words.len() as i64;
            if let Some(end) = self.ends.iter().find(|end| end.at == at) {
                words.push((aimed(JUMP, here, epilogue_at), at));
                words.extend((!end.in_place).then_some((without_signal(word), at)));
            } else if let Some(Instruction::Branch(branch)) = decode(source, at)
                && branch.relative
            {
                words.push((aimed(word, here, moved(target(at, &branch))), at));
            } else {
                words.push((word, at));
            }
        }

        let mut linked = source.clone();
        let origin = |&(_, at): &(u64, usize)| source.provenance.get(at).cloned();
        linked.provenance = words.iter().filter_map(origin).collect();
        let body = words.into_iter().map(|(word, _)| word);
        linked.words = body.chain([NOP]).chain(epilogue).collect();
        for label in &mut linked.labels {
            let at = moved((label.address / INSTRUCTION_BYTES).into());
            label.address = at as u32 * INSTRUCTION_BYTES;
        }
        linked
    }
}

/// The words that go before and after a kernel.
fn surroundings(role: Role, descriptors: u32) -> (Vec<u64>, Vec<u64>) {
    let assembler = Assembler::new()
        .define("RECORD_ROW", RECORD_ROW.into())
        .define("DESCRIPTORS", descriptors.into())
        .define("SHARED_ROWS", SHARED_ROWS.start.into())
        .define("SHARES_ROWS", matches!(role, Role::SharingRows).into())
        .define("ALONE", matches!(role, Role::Alone { .. }).into());
    let (assembler, prologue) = match role {
        Role::Beside => (assembler, include_str!("prologue.qasm")),
        Role::SharingRows => (assembler, ""),
        Role::Alone {
            leads,
            copies,
            semaphores: [arrived, released],
        } => {
            let assembler = (assembler.define("LEADS", leads.into()))
                .define("COPIES", copies.into())
                .define("ARRIVED", arrived.into())
                .define("RELEASED", released.into());
            (assembler, "")
        }
    };
    let assemble = |text: &str| match text {
        "" => Vec::new(),
        _ => {
            (assembler.assemble("runtime", text))
                .expect("the runtime's code assembles")
                .words
        }
    };
    (assemble(prologue), assemble(include_str!("epilogue.qasm")))
}

fn decode(program: &Program, at: usize) -> Option<Instruction> {
    let word = program.words.get(at).filter(|_| !program.is_data(at))?;
    Instruction::decode(*word).ok()
}

fn without_signal(word: u64) -> u64 {
    word & !(0xf << 60) | 1 << 60
}

/// The word that the relative branch at word `at` goes to.
fn target(at: usize, branch: &Branch) -> i64 {
    (at + 1) as i64 + BRANCH_DELAY as i64 + i64::from(branch.offset) / i64::from(INSTRUCTION_BYTES)
}

/// The relative branch `word`, going from one word of the program to another.
fn aimed(word: u64, from: i64, to: i64) -> u64 {
    let offset = (to - from - 1 - BRANCH_DELAY as i64) * i64::from(INSTRUCTION_BYTES);
    word >> 32 << 32 | u64::from(offset as u32)
}

/// Whether it changes nothing but registers, which a kernel that has ended no longer needs.
fn is_inert(word: Instruction) -> bool {
    let is_plain = |address| address < FIRST_UNIT || address == NO_ADDRESS;
    let writes_registers = |output: Output| is_plain(output.add_addr) && is_plain(output.mul_addr);
    match word {
        Instruction::Alu(alu) => {
            let reads_register = |address| address < 32 || address == NO_ADDRESS;
            let is_immediate = alu.small_imm().is_some();
            (is_immediate || alu.signal == Signal::None && reads_register(alu.raddr_b))
                && reads_register(alu.raddr_a)
                && writes_registers(alu.output)
        }
        Instruction::Load(load) => load.semaphore().is_none() && writes_registers(load.output),
        Instruction::Branch(_) => false,
    }
}

#[test]
fn the_runtime_adds_no_hazards() {
    let alone = |leads| Role::Alone {
        leads,
        copies: 4,
        semaphores: [0, 1],
    };
    for end in ["thrend", "mov r0, r3; thrend"] {
        let source = format!("mov r3, 0\n{end}\nnop\nnop");
        let kernel = Linkable::new(crate::assemble(&source).unwrap()).unwrap();
        for role in [Role::Beside, Role::SharingRows, alone(true), alone(false)] {
            let findings = crate::check::check(&kernel.link(role, 0xc100_0000));
            assert!(findings.is_empty(), "{findings}");
        }
    }
}
