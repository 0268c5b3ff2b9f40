//! The disassembler. Its text assembles to the very words that it came from.
//!
//! ```
//! use laneway_qpu::{Program, assemble, dis};
//!
//! assert_eq!(dis::instruction(0x1002_0227_1582_7d80, 0), "mov ra8, unif");
//!
//! let program = Program::from_words([0xf0f8_09e7_ffff_ffe0, 0x1234_5678_9abc_def0]);
//! assert_eq!(assemble(&dis::disassemble(&program))?.words(), program.words());
//! # Ok::<(), laneway_qpu::Diagnostics>(())
//! ```

pub(crate) mod setup;
mod spelling;

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use crate::asm::{Assembler, LineAssembler};
use crate::isa::{Branch, INSTRUCTION_BYTES, Instruction};
use crate::{Label, Program};
use setup::Constants;
use spelling::Style;

/// One word as text, with a relative branch's target in a comment.
pub fn instruction(word: u64, address: u32) -> String {
    let options = Assembler::new();
    match spell(word, &mut LineAssembler::new(&options)) {
        Ok(spelling) => {
            let text = spelling.text(None);
            match fixed_target(&spelling.instruction, address) {
                Some(target) => format!("{text}  # to {target:#x}"),
                None => text,
            }
        }
        Err(_) => data(word),
    }
}

/// A whole program as text, with labels. Comments give addresses, words and the meaning of setups.
pub fn disassemble(program: &Program) -> String {
    let options = Assembler::new();
    let mut assembler = LineAssembler::new(&options);
    let labels = labels(program);
    let mut constants = Constants::default();
    let mut out = String::new();
    let define = |out: &mut String, address| {
        for label in labels.get(&address).into_iter().flatten() {
            let _ = writeln!(
                out,
                "{}:{}",
                if label.exported { ":" } else { "" },
                label.name
            );
        }
    };

    for (address, word) in program.addressed_words() {
        define(&mut out, address);
        if labels.contains_key(&address) {
            constants = Constants::default();
        }
        let (text, remark) = match spell(word, &mut assembler) {
            Ok(spelling) => {
                let instruction = spelling.instruction;
                let target =
                    fixed_target(&instruction, address).and_then(|target| labels.get(&target));
                let label = target.map(|labels| labels[0].name.as_str());
                (spelling.text(label), constants.step(&instruction))
            }
            Err(why) => {
                constants = Constants::default();
                (data(word), Some(why))
            }
        };
        let remark = remark.map_or_else(String::new, |remark| format!("  {remark}"));
        let _ = writeln!(out, "    {text:<52} # {address:04x}: {word:016x}{remark}");
    }
    define(&mut out, program.words.len() as u32 * INSTRUCTION_BYTES);
    out
}

/// A way to write a word.
struct Spelling {
    instruction: Instruction,
    style: Style,
    /// The bits, all without effect, in which the word differs from what the text alone gives.
    unused: u64,
}

impl Spelling {
    fn text(&self, label: Option<&str>) -> String {
        let text = spelling::text(&self.instruction, self.style, label);
        match self.unused {
            0 => text,
            bits => format!("{text}; unused {bits:#x}"),
        }
    }
}

/// The plainest spelling that gives `word` back, or else a remark on why it is data.
fn spell(word: u64, assembler: &mut LineAssembler<'_>) -> Result<Spelling, String> {
    let exact = Instruction::decode(word).map_err(|reserved| reserved.to_string())?;
    let mut nearest = None;
    for instruction in [exact.canonical(), exact] {
        for style in Style::ALL {
            let found = assembler.word(&spelling::text(&instruction, style, None));
            if let Some(found) = found.filter(|&found| Instruction::are_equivalent(found, word)) {
                let spelling = Spelling {
                    instruction,
                    style,
                    unused: found ^ word,
                };
                if found == word {
                    return Ok(spelling);
                }
                nearest.get_or_insert(spelling);
            }
        }
    }
    nearest.ok_or_else(|| {
        format!(
            "no exact spelling; about `{}`",
            spelling::text(&exact, Style::ALL[0], None)
        )
    })
}

fn data(word: u64) -> String {
    format!(".long {word:#018x}")
}

fn fixed_target(instruction: &Instruction, address: u32) -> Option<u32> {
    match instruction {
        Instruction::Branch(
            branch @ Branch {
                relative: true,
                adds_register: false,
                ..
            },
        ) => Some(branch.target(address)),
        _ => None,
    }
}

/// The program's own labels, and a new one for each other target.
fn labels(program: &Program) -> BTreeMap<u32, Vec<Label>> {
    let between_words = |address: u32| {
        address.is_multiple_of(INSTRUCTION_BYTES)
            && (address / INSTRUCTION_BYTES) as usize <= program.words.len()
    };
    let mut labels: BTreeMap<u32, Vec<Label>> = BTreeMap::new();
    let mut names = HashSet::new();
    for label in program.labels() {
        if between_words(label.address) && names.insert(label.name.as_str()) {
            labels.entry(label.address).or_default().push(label.clone());
        }
    }
    let targets = (program.addressed_words())
        .filter_map(|(address, word)| fixed_target(&Instruction::decode(word).ok()?, address));
    for address in targets.filter(|&target| between_words(target)) {
        labels.entry(address).or_insert_with(|| {
            let mut name = format!("L{address:04x}");
            while names.contains(name.as_str()) {
                name.push('_');
            }
            vec![Label {
                name,
                address,
                exported: false,
            }]
        });
    }
    labels
}
