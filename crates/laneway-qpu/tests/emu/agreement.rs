//! The checker against the hazards that the emulator sees, on seeded random programs.

use std::collections::BTreeSet;

use laneway_qpu::check::{Coverage, RULES, check};
use laneway_qpu::emu::{Concern, Emulator, Warning};
use laneway_qpu::isa::{Instruction, NOP};
use laneway_qpu::{Diagnostic, Program, Severity, dis};

use crate::differential::seeds;
use crate::generate::Generator;

/// The checker shows at most 100 findings, so each rule is asked for alone.
fn findings(program: &Program, rule: u8) -> Vec<Diagnostic> {
    let others = Vec::from_iter(
        RULES
            .iter()
            .map(|rule| rule.number)
            .filter(|&other| other != rule),
    );
    let all = laneway_qpu::check::check_allowing(program, &others);
    all.iter()
        .filter(|found| found.rule() == Some(rule))
        .cloned()
        .collect()
}

/// A random program, and each warning of a run with the offset of its instruction.
fn run(seed: u64, keeps_branches: bool) -> (Program, Vec<(Concern, u32)>) {
    let mut emulator = Emulator::builder()
        .memory(1 << 20)
        .check_hazards(true)
        .build()
        .unwrap();
    let data = emulator.upload(&[0x3f80_0001u32; 1024]).unwrap();
    let mut words = Generator::program(seed, (data.address(), data.size() as u32), 3);
    for word in &mut words {
        if !keeps_branches && matches!(Instruction::decode(*word), Ok(Instruction::Branch(_))) {
            *word = NOP;
        }
    }
    let program = Program::from_words(words);
    let code = emulator.load(&program).unwrap();
    emulator.launch(code.address(), data.address());
    // What it has seen up to a fault still counts.
    let _ = emulator.wait();
    let offset = |warning: Warning| (warning.concern, warning.site.address - code.address());
    (
        program,
        emulator.take_warnings().into_iter().map(offset).collect(),
    )
}

#[test]
fn every_hazard_of_a_run_was_reported_or_is_left_to_the_emulator() {
    let mut matched = BTreeSet::new();
    for (seed, keeps_branches) in seeds(300).flat_map(|seed| [(seed, false), (seed, true)]) {
        let (program, concerns) = run(seed, keeps_branches);
        for (concern, offset) in concerns
            .into_iter()
            .filter(|(concern, _)| concern.is_hazard())
        {
            let rule = concern.rule().expect("each hazard has a rule");
            // What is unwritten is reported at its first use only.
            let is_it = |found: &Diagnostic| match concern {
                Concern::UninitialisedRegister(reg) => names(found, &reg.read_name()),
                Concern::UninitialisedAccumulator { number } => names(found, &format!("r{number}")),
                Concern::UninitialisedFlags => names(found, "flags"),
                Concern::WriteWithoutSetup => names(found, "`vw_setup`"),
                _ => found.address() == Some(offset),
            };
            let is_left = match RULES[usize::from(rule) - 1].coverage {
                Coverage::Emulator => true,
                // Only transfers of whole rows are followed, and only what holds on every path.
                Coverage::Partly => rule == 23 || keeps_branches,
                _ => false,
            };
            if findings(&program, rule).iter().any(is_it) {
                matched.insert(rule);
            } else {
                assert!(
                    is_left,
                    "seed {seed}: {concern} at {offset:#x}\n{}",
                    dis::disassemble(&program)
                );
            }
        }
    }
    assert!(matched.is_superset(&[1, 2, 34].into()), "{matched:?}");
}

fn names(found: &Diagnostic, name: &str) -> bool {
    found.message().split(' ').any(|word| word == name)
}

#[test]
fn without_branches_each_finding_of_the_rules_that_both_know_shows_in_a_run() {
    let mut matched = 0;
    for seed in seeds(300) {
        let (program, concerns) = run(seed, false);
        let is_shared = |found: &&Diagnostic| match found.rule() {
            Some(2 | 34) => true,
            // Whether a condition leaves any lane to go wrong is for the data to decide.
            Some(1) => found.severity() == Severity::Error && is_unconditional(&program, found),
            _ => false,
        };
        for found in check(&program).iter().filter(is_shared) {
            let is_it = |&(concern, offset): &(Concern, u32)| {
                (concern.rule(), Some(offset)) == (found.rule(), found.address())
            };
            assert!(
                concerns.iter().any(is_it),
                "seed {seed}: {found}\n{}",
                dis::disassemble(&program)
            );
            matched += 1;
        }
    }
    assert!(matched > 1000, "{matched}");
}

/// Whether the instruction at fault and the one before it write all their lanes or none.
fn is_unconditional(program: &Program, found: &Diagnostic) -> bool {
    let index = found.address().unwrap() as usize / 8;
    let conditions = |word: &u64| [word >> 49 & 7, word >> 46 & 7];
    program.words()[index - 1..=index]
        .iter()
        .flat_map(conditions)
        .all(|cond| cond < 2)
}
