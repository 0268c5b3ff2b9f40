//! The disassembler, and seeded tests on random words and mangled text.

use fastrand::Rng;
use laneway_qpu::asm::{Assembler, Dialect};
use laneway_qpu::check::check;
use laneway_qpu::isa::{Instruction, NOP};
use laneway_qpu::{Program, assemble, dis};

use crate::{data, reference};

/// `LANEWAY_FUZZ_SCALE=100` makes the random tests that much longer.
fn rounds(usual: usize) -> usize {
    usual * std::env::var("LANEWAY_FUZZ_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

/// Few random words have a spelling, so most of these are reference words with fields mixed.
fn random_words(rng: &mut Rng, count: usize) -> Vec<u64> {
    let known: Vec<u64> = reference::encodings().map(|(_, word)| word).collect();
    let mut word = || {
        let [a, b] = [(); 2].map(|()| known[rng.usize(..known.len())]);
        let field = ((1 << rng.u32(1..12)) - 1) << rng.u32(..60);
        [
            rng.u64(..),
            a ^ 1 << rng.u32(..64),
            a & !field | b & field,
            a & !field | NOP & field,
        ][rng.usize(..4)]
    };
    (0..count).map(|_| word()).collect()
}

#[test]
fn any_words_disassemble_to_text_that_gives_them_back() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..rounds(20) {
        let program = Program::from_words(random_words(&mut rng, 500));
        let text = dis::disassemble(&program);
        assert_eq!(assemble(&text).unwrap().words(), program.words());
        assert!(
            text.matches(".long").count() < 300,
            "too few words have a spelling"
        );
    }
}

#[test]
fn encoding_undoes_decoding() {
    const UNUSED_IN_A_BRANCH: u64 = 0xf << 56;
    let mut rng = Rng::with_seed(2);
    for word in random_words(&mut rng, rounds(50_000)) {
        match Instruction::decode(word) {
            Ok(branch @ Instruction::Branch(_)) => {
                assert_eq!(branch.encode(), word & !UNUSED_IN_A_BRANCH)
            }
            Ok(other) => assert_eq!(other.encode(), word),
            Err(reserved) => assert!(reserved.to_string().ends_with("is reserved")),
        }
    }
}

#[test]
fn every_reference_word_has_a_spelling() {
    for (source, word) in reference::encodings() {
        assert!(!dis::instruction(word, 0).starts_with(".long"), "{source}");
    }
}

#[test]
fn bits_with_no_effect_keep_the_mnemonic() {
    for (word, text) in [
        (0x1002_0827_0c9e_7281, "add r0, r1, r2; unused 0x1"),
        (0x1002_0827_009e_7000, "anop r0"),
        (
            0xf5f8_09e7_0000_0000,
            "brr -, 0; unused 0x500000000000000  # to 0x20",
        ),
    ] {
        assert_eq!(dis::instruction(word, 0), text);
        assert_eq!(assemble(text).unwrap().words(), [word]);
    }
    let error = assemble("add r0, r1, r2; unused 0x40").unwrap_err();
    assert!(error.to_string().contains("have an effect"), "{error}");
}

#[test]
fn a_listing_has_labels_and_explains_setups() {
    let text = dis::disassemble(&Program::load(data("saxpy.hex")).unwrap());
    for part in [
        "\n:L0038\n",
        "brr.anynz -, r:L0038 ",
        "fmul r2, r4, rb0; ldtmu1 ",
        "VPM write: vpm_setup(0, 1, h32(0))\n",
        "DMA store: vdw_setup_0(4, 16, dma_h32(0, 0))\n",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    for setup in [
        "vpm_setup(3, 2, v16l(16, 3, 1))",
        "vdr_setup_0(3, 16, 2, vdr_v32(16, 5, 6))",
        "vdr_setup_1(12288)",
    ] {
        let text =
            dis::disassemble(&assemble(&format!("mov r1, {setup}\nmov vr_setup, r1")).unwrap());
        assert!(text.trim_end().ends_with(setup), "{text}");
    }
}

#[test]
fn the_checker_takes_any_words() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..rounds(150) {
        let mut words = random_words(&mut rng, 60);
        // Aim the branches at words of the program, so that there are loops and calls.
        for (at, word) in (0..).zip(&mut words).filter(|(_, word)| **word >> 60 == 15) {
            *word = *word >> 32 << 32 | 1 << 51 | u64::from((8 * (rng.i32(0..60) - at - 4)) as u32);
        }
        let found = check(&Program::from_words(words));
        assert!(
            found
                .iter()
                .all(|hazard| hazard.address().is_none_or(|address| address < 8 * 60))
        );
    }
}

const SCRAPS: &[&str] = &[
    "\n",
    ";",
    ":",
    ",",
    "(",
    ")",
    "[",
    "-",
    ".",
    "\"",
    "/*",
    "é",
    "\u{feff}",
    "0x",
    "1e",
    " r:1f ",
    "\n:1\n",
    "\n::a\n",
    " :a - :1 ",
    " -9223372036854775808 ",
    " / -1",
    " ** 99",
    " << -1",
    " >> r5",
    " && ",
    ".setf",
    ".8888sf",
    ".16af",
    ".unpack8a",
    "\n.back 1\n",
    "\n.endb\n",
    "\n.clone :a, 2\n",
    "\n.byte 1\n",
    "\n.align 16\n",
    "\n.half 1e9\n",
    "\n.lunset i\n",
    "\n.global a\n",
    "\n.rodata\n",
    "; mnop r0",
    "; anop",
    "; read 1",
    "; mov r0, 64",
    "; ldi r1, 3",
];

fn mangle(rng: &mut Rng, text: &str) -> String {
    let mut pieces: Vec<&str> = text.split_inclusive([' ', '\n', ',', '(', '.']).collect();
    for _ in 0..rng.usize(1..5) {
        let at = rng.usize(..pieces.len());
        match rng.u8(..4) {
            0 => pieces[at] = "",
            1 => pieces[at] = pieces[rng.usize(..pieces.len())],
            _ => pieces.insert(at + 1, SCRAPS[rng.usize(..SCRAPS.len())]),
        }
    }
    pieces.concat()
}

#[test]
fn mangled_sources_assemble_or_name_a_line() {
    let mut rng = Rng::with_seed(4);
    let lines: Vec<&str> = reference::encodings().map(|(source, _)| source).collect();
    let programs = reference::PROGRAMS
        .map(|name| std::fs::read_to_string(data(&format!("{name}.qasm"))).unwrap());
    for round in 0..rounds(1000) {
        let pair = format!(
            "{}; {}",
            lines[rng.usize(..lines.len())],
            lines[rng.usize(..lines.len())]
        );
        let source = mangle(&mut rng, programs.get(round % 5).unwrap_or(&pair));
        let dialect = [Dialect::Vc4asm, Dialect::Broadcom, Dialect::Qpuasm][rng.usize(..3)];
        let diagnostics = match Assembler::new()
            .dialect(dialect)
            .work_limit(100_000)
            .assemble("f", &source)
        {
            Ok(program) => check(&program),
            Err(errors) => errors,
        };
        assert!(
            diagnostics
                .iter()
                .all(|found| found.to_string().contains(" --> ")),
            "{source}\n{diagnostics}"
        );
    }
}

#[test]
fn mangled_hex_is_read_or_names_a_line() {
    let mut rng = Rng::with_seed(5);
    let clean = std::fs::read_to_string(data("saxpy.hex")).unwrap();
    for _ in 0..rounds(1000) {
        match Program::from_hex(&mangle(&mut rng, &clean)) {
            Ok(program) => assert_eq!(
                Program::from_hex(&program.to_hex()).unwrap().words(),
                program.words()
            ),
            Err(errors) => assert!(
                errors.iter().all(|error| error.line().is_some()),
                "{errors}"
            ),
        }
    }
}
