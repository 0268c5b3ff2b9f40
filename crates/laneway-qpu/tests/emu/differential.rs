//! Every engine, on every SIMD path of this machine, against the reference interpreter.
//!
//! `LANEWAY_SEEDS=100000` runs that many random programs in place of the quick default.

use fastrand::Rng;
use laneway_qpu::emu::timing::{Caches, Counts, Model};
use laneway_qpu::emu::{Builder, Emulator, Engine, Finished, Progress, QPUS, Simd, Warning};
use laneway_qpu::isa::{Cond, Instruction, Reg};
use laneway_qpu::{Program, assemble, dis};

use crate::generate::{Generator, edgy_word};

const DATA_WORDS: usize = 1023;

/// All that a user can see of a run.
#[derive(Debug, PartialEq)]
struct Outcome {
    fault: Option<String>,
    warnings: Vec<Warning>,
    finished: Vec<Finished>,
    timing: Option<(Caches, Vec<(u32, Counts)>)>,
    /// Rows of registers, flags, the VPM and memory, each with its name.
    state: Vec<(String, Vec<u32>)>,
}

pub fn seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("LANEWAY_SEEDS").map_or(default, |count| count.parse().unwrap())
}

pub fn fast_engines(base: &Builder) -> impl Iterator<Item = Builder> {
    let on = |simd| [Engine::Predecoded, Engine::Fast].map(|e| base.clone().simd(simd).engine(e));
    Simd::available().flat_map(on)
}

/// `code` is given the address and size of the data. It is loaded after them.
fn run(builder: &Builder, qpus: usize, seed: u64, code: &dyn Fn((u32, u32)) -> Program) -> Outcome {
    let mut emulator = builder.clone().memory(1 << 20).build().unwrap();
    let mut rng = Rng::with_seed(seed);
    let data: Vec<_> = (0..DATA_WORDS).map(|_| edgy_word(&mut rng)).collect();
    let data = emulator.upload(&data).unwrap();
    let code = code((data.address(), data.size() as u32));
    let code = emulator.load(&code).unwrap();
    for qpu in 0..qpus {
        emulator.launch(code.address(), data.address() + 64 * qpu as u32);
    }
    let fault = emulator.wait().err().map(|fault| fault.to_string());

    let mut state = vec![("memory".into(), emulator.read(&data))];
    state.extend((0..64).map(|row| (format!("VPM row {row}"), emulator.vpm_row(row).into())));
    for number in 0..qpus.min(QPUS) {
        let qpu = emulator.qpu(number);
        let mut keep = |name: &str, lanes| state.push((format!("QPU {number} {name}"), lanes));
        let flags = Cond::ALL.iter().map(|&cond| qpu.lanes_where(cond).into());
        keep("pc", vec![qpu.pc(), emulator.instructions()[number] as u32]);
        keep("flags", flags.collect());
        (0..6).for_each(|r| keep(&format!("r{r}"), qpu.accumulator(r).into()));
        for reg in (0..32).flat_map(|n| [Reg::a(n), Reg::b(n)]) {
            keep(&reg.read_name(), qpu.register(reg).into());
        }
    }
    Outcome {
        fault,
        warnings: emulator.take_warnings(),
        finished: emulator.take_finished(),
        timing: (emulator.profile()).map(|it| (it.caches(), it.instructions().collect())),
        state,
    }
}

/// Gives the reference's outcome, which all others have matched.
fn compare(
    base: &Builder,
    qpus: usize,
    seed: u64,
    code: &dyn Fn((u32, u32)) -> Program,
) -> Outcome {
    let expected = run(&base.clone().engine(Engine::Reference), qpus, seed, code);
    for builder in fast_engines(base) {
        let found = run(&builder, qpus, seed, code);
        let context = || {
            let listing = dis::disassemble(&code((0xc100_0000, 4 * DATA_WORDS as u32)));
            format!("seed {seed}, {builder:?}\n{listing}")
        };
        for (found, expected) in found.state.iter().zip(&expected.state) {
            assert!(
                found == expected,
                "{found:08x?}\n{expected:08x?}\n{}",
                context()
            );
        }
        assert_eq!(found, expected, "{}", context());
    }
    expected
}

#[test]
fn random_programs_match_the_reference() {
    let mut completed = 0;
    for seed in seeds(200) {
        let qpus = [1, 1, 1, 2, 3][seed as usize % 5];
        let code = |data| Program::from_words(Generator::program(seed, data, 40));
        let outcome = compare(&Emulator::builder(), qpus, seed, &code);
        completed += u64::from(outcome.fault.is_none());
    }
    let total = seeds(200).end;
    assert!(
        completed * 10 >= total * 9,
        "only {completed} ran to the end"
    );
}

#[test]
fn random_programs_take_the_same_clocks_on_every_engine() {
    for seed in seeds(600).step_by(10) {
        let qpus = [1, 2, 5][seed as usize % 3];
        let code = |data| Program::from_words(Generator::program(seed, data, 40));
        compare(&Emulator::builder().timed(Model::PI_1), qpus, seed, &code);
    }
}

#[test]
fn racing_programs_match_across_turns_and_seeds() {
    for seed in seeds(600).step_by(200) {
        let code = |data| Program::from_words(Generator::program(seed, data, 150));
        compare(&Emulator::builder(), 13, seed, &code);
        compare(&Emulator::builder().seed(seed), 2, seed, &code);
    }
}

#[test]
fn long_private_turns_match_on_any_number_of_threads() {
    // Each QPU computes for long, and then stores into what the others are looking up.
    let source = "
        mov r3, 4
        mov r0, unif
    :outer
        mov r2, 1500
    :inner
        shl r1, elem_num, 2
        mov rb0, DATA
        sub.setf r2, r2, 1
        add t0s, r1, rb0
        brr.anynz -, r:inner
        ror r0, r0, 3; nop
        ldtmu0
        add r0, r0, r4
        mov vw_setup, vpm_setup(0, 1, h32(0))
        sub.setf r3, r3, 1
        brr.anynz -, r:outer
        mov vpm, r0
        mov vw_setup, vdw_setup_0(1, 16, dma_h32(0, 0))
        mov vw_addr, rb0
        thrend
        nop
        nop";
    let code = |(data, _)| assemble(&format!(".set DATA, {data}\n{source}")).unwrap();
    let expected = run(&Emulator::builder().engine(Engine::Reference), 12, 0, &code);
    assert_eq!(expected.fault, None);
    for threads in [1, 2, 12] {
        assert_eq!(
            run(&Emulator::builder().threads(threads), 12, 0, &code),
            expected
        );
    }
}

/// What `source` leaves in a buffer of `words` on every engine. Its uniform is that buffer's address.
fn same_everywhere(source: &str, qpus: usize, words: &[u32]) -> Vec<u32> {
    let run = |builder: &Builder| {
        let mut emulator = builder.build().unwrap();
        let code = emulator.load(&assemble(source).unwrap()).unwrap();
        let data = emulator.upload(words).unwrap();
        emulator.run(&code, vec![[data.address()]; qpus]).unwrap();
        emulator.read::<u32>(&data)
    };
    let expected = run(&Emulator::builder().engine(Engine::Reference));
    for builder in fast_engines(&Emulator::builder()) {
        assert!(run(&builder) == expected, "{builder:?}");
    }
    expected
}

#[test]
fn a_far_flung_lookup_gives_what_memory_held_when_it_was_asked_for() {
    // Each QPU waits, in a delay slot, between asking and loading, and the other stores meanwhile.
    let source = "
        mov rb0, unif
        shl r0, elem_num, 15
        add ra0, r0, rb0
        mov r2, 0
        mov r3, 100
        srel -, 0
    :again
        mov t0s, ra0
        mov.setf -, qpu_num
        brr.anynz -, r:second
        nop
        nop
        nop
        brr -, r:store
        srel -, 1
        sacq -, 0
        nop
    :second
        brr -, r:store
        srel -, 0
        sacq -, 1
        nop
    :store
        mov vw_setup, vpm_setup(0, 1, h32(0))
        add vpm, r2, r3
        mov vw_setup, vdw_setup_0(1, 16, dma_h32(0, 0))
        mov vw_addr, rb0
        sub.setf r3, r3, 1
        brr.anynz -, r:again
        ldtmu0
        ror r2, r2, 5
        xor r2, r2, r4
        thrend
        nop
        nop";
    let words = Vec::from_iter(0..1 << 17);
    assert_ne!(same_everywhere(source, 2, &words), words);
}

#[test]
fn each_operation_sets_the_same_flags_inside_a_run_of_arithmetic() {
    // A NaN would have the run translated step by step, so no word is infinite.
    let mut rng = Rng::with_seed(0);
    let finite =
        std::iter::repeat_with(|| edgy_word(&mut rng)).filter(|word| word >> 23 & 0xff != 0xff);
    let words = Vec::from_iter(finite.take(32 * 100));
    for operation in "fadd fsub add sub shr asr shl min max and or xor fmul".split(' ') {
        let source = format!(
            "
        mov ra0, unif
        mov ra1, 100
        mov rb0, 128
    :next
        mov vr_setup, vdr_setup_0(3, 16, 2, vdr_h32(1, 0, 0))
        mov vr_addr, ra0
        mov vr_setup, vpm_setup(2, 1, h32(0))
        mov r0, vpm
        mov r1, vpm
        {operation}.setf r2, r0, r1
        mov r3, 0
        or.ifc r3, r3, 1
        or.ifz r3, r3, 2
        or.ifn r3, r3, 4
        sub.setf ra1, ra1, 1
        mov vw_setup, vpm_setup(0, 1, h32(0))
        mov vpm, r2
        mov vpm, r3
        brr.anynz -, r:next
        mov vw_setup, vdw_setup_0(2, 16, dma_h32(0, 0))
        mov vw_addr, ra0
        add ra0, ra0, rb0
        thrend
        nop
        nop"
        );
        assert_ne!(same_everywhere(&source, 1, &words), words, "{operation}");
    }
}

#[test]
fn translated_reciprocals_match_the_reference() {
    // With 65,536 seeds this has every mantissa, under an even and an odd exponent.
    let mut rng = Rng::with_seed(0);
    let count = 256 * seeds(32).end.min(1 << 16) as u32;
    let sweep = (0..count).map(|i| 0x3f00_0000 + i * ((1 << 24) / count));
    let words = Vec::from_iter(sweep.chain((0..8192).map(|_| edgy_word(&mut rng))));
    for function in ["recip", "recipsqrt"] {
        let source = format!(
            "
        mov r0, unif
        mov r1, {}
        mov rb0, 64
    :next
        mov vr_setup, vdr_setup_0(3, 16, 1, vdr_h32(1, 0, 0))
        mov vr_addr, r0
        mov vr_setup, vpm_setup(1, 1, h32(0))
        mov {function}, vpm
        mov vw_setup, vpm_setup(0, 1, h32(0))
        sub.setf r1, r1, 1
        mov vpm, r4
        brr.anynz -, r:next
        mov vw_setup, vdw_setup_0(1, 16, dma_h32(0, 0))
        mov vw_addr, r0
        add r0, r0, rb0
        thrend
        nop
        nop",
            words.len() / 16
        );
        assert_eq!(
            same_everywhere(&source, 1, &words)[0] & !0xfff,
            match function {
                "recip" => 2f32.to_bits(),
                _ => 2f32.sqrt().to_bits() & !0xfff,
            }
        );
    }
}

#[test]
fn random_bytes_do_no_harm() {
    let base = Emulator::builder().step_limit(2000);
    for seed in seeds(150) {
        let code = |data| {
            let mut rng = Rng::with_seed(seed);
            let mut words = Generator::program(seed, data, 60);
            // Pure noise faults at once, so most seeds get a program that is only damaged.
            let len = words.len();
            for _ in 0..[1, 2, 4, 4 * len][seed as usize % 4] {
                let (at, word) = (rng.usize(..len), rng.u64(..));
                match Instruction::decode(word) {
                    Ok(_) if rng.bool() => words[at] = word,
                    _ => words[at] ^= 1 << (word % 64),
                }
            }
            Program::from_words(words)
        };
        let base = base.clone().check_hazards(seed % 16 == 0);
        compare(&base, 1, seed, &code);
    }
}

#[test]
fn a_clone_runs_on_as_its_original_does() {
    let mut emulator = Emulator::builder().seed(5).build().unwrap();
    let data = emulator.upload(&[0x3f80_0000u32; DATA_WORDS]).unwrap();
    let words = Generator::program(3, (data.address(), data.size() as u32), 50);
    let code = emulator.load(&Program::from_words(words)).unwrap();
    (0..3).for_each(|_| emulator.launch(code.address(), data.address()));
    assert_eq!(emulator.advance(500).unwrap(), Progress::Running);

    let mut snapshot = emulator.clone();
    emulator.wait().unwrap();
    assert_eq!(snapshot.progress(), Progress::Running);
    assert!(snapshot.wait().unwrap().instructions > 0);
    assert_eq!(snapshot.take_finished(), emulator.take_finished());
    assert_eq!(snapshot.read::<u32>(&data), emulator.read::<u32>(&data));
    let accumulators = |e: &Emulator| [0, 1, 2, 3].map(|r| e.qpu(2).accumulator(r));
    assert_eq!(accumulators(&snapshot), accumulators(&emulator));
}

#[test]
fn code_that_dma_overwrites_is_decoded_again() {
    // Half-way through, the loop stores `new` over `old`.
    let source = "
        mov r1, 100
        mov r0, 0
        brr ra0, r:old
        mov r2, 50
        mov vw_setup, vdw_setup_0(1, 2, dma_h32(0, 0))
        mov vr_setup, vdr_setup_0(3, 2, 1, vdr_h32(1, 0, 0))
    :new
        add r0, r0, 3
    :old
        add r0, r0, 1
        sub.setf -, r1, r2
        mov vr_addr, ra0
        add.ifz vw_addr, ra0, 8
        sub.setf r1, r1, 1
        brr.anynz -, r:old
        nop
        nop
        nop
        thrend
        nop
        nop";
    let outcome = compare(&Emulator::builder(), 1, 0, &|_| assemble(source).unwrap());
    let r0 = outcome.state.iter().find(|(name, _)| name == "QPU 0 r0");
    assert_eq!(r0.unwrap().1[0], 51 + 3 * 49);
}

#[test]
fn rust_never_sees_the_qpus_rounding() {
    let source = ":again \n fadd r0, r0, 1.0 \n brr -, r:again \n nop \n nop \n nop";
    let mut emulator = Emulator::builder().step_limit(100_000).build().unwrap();
    let code = emulator.load(&assemble(source).unwrap()).unwrap();
    emulator.run(&code, [[]]).unwrap_err();
    let [one, three, least] = std::hint::black_box([1.0, 3.0, f32::MIN_POSITIVE]);
    assert_eq!((one / three).to_bits(), 0x3eaa_aaab);
    assert_ne!((least / three).to_bits(), 0);
}

#[test]
fn hot_loops_stop_at_the_end_of_a_buffer() {
    // One word further each time: lookups in a row and spread out, and stores of a row and a column.
    let setups = [
        "vdw_setup_0(2, 16, dma_h32(0, 0))",
        "vdw_setup_0(16, 1, dma_h32(0, 0))",
    ];
    for (setup, spread) in setups.into_iter().zip([2, 4]) {
        let code = |(data, size): (u32, u32)| {
            let start = data + size - 1000;
            let source = format!(
                "mov r0, {start} \n shl r1, elem_num, {spread} \n mov vw_setup, {setup}
                 mov r3, 60 \n add r1, r1, r3 \n add r1, r1, r3
                 :again \n add t0s, r0, r1 \n ldtmu0 \n xor r2, r2, r4 \n mov vw_addr, r0
                 brr -, r:again \n add r0, r0, 4 \n nop \n nop"
            );
            assemble(&source).unwrap()
        };
        let outcome = compare(&Emulator::builder(), 1, 0, &code);
        assert!(
            outcome
                .fault
                .unwrap()
                .starts_with("DMA store to 0xc1000ffc")
        );
        assert_eq!(outcome.warnings.len(), 1);
    }
}

#[test]
fn the_bits_that_the_disassembler_calls_unused_change_nothing() {
    let (reference, mut changed) = (Emulator::builder().engine(Engine::Reference), 0);
    for seed in seeds(100) {
        let original = |data| Program::from_words(Generator::program(seed, data, 2));
        let plain = |data| {
            let text = dis::disassemble(&original(data));
            let lines = text
                .lines()
                .map(|line| line.split("; unused").next().unwrap());
            Program::from_words(assemble(&Vec::from_iter(lines).join("\n")).unwrap().words())
        };
        changed += u64::from(original((4096, 4096)).words() != plain((4096, 4096)).words());
        assert_eq!(
            run(&reference, 1, seed, &original).state,
            run(&reference, 1, seed, &plain).state,
            "seed {seed}"
        );
    }
    assert!(changed > seeds(100).end / 2);
}
