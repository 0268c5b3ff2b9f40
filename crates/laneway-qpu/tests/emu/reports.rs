//! Faults, warnings and hazards, each beside a near miss that must pass.

use laneway_qpu::asm::Assembler;
use laneway_qpu::emu::{Concern, Emulator, Error, Fault, FaultKind, Wait};
use laneway_qpu::isa::Reg;

const STORE: &str = "mov vw_setup, vdw_setup_0(1, 16, dma_h32(0, 0)) | mov vw_addr, r3";
const LOAD: &str = "mov vr_setup, vdr_setup_0(3, 16, 1, vdr_h32(1, 0, 0)) | mov vr_addr, r3";
const WRITE: &str = "mov vw_setup, vpm_setup(0, 1, h32(0)) | mov vpm, 1";
const READ: &str = "mov vr_setup, vpm_setup(1, 1, h32(0)) | mov r0, vpm";
const DATA: u32 = 0xc100_0000;

/// Runs lines parted by `|` from line 2 on, with the address of 128 bytes in r3.
fn run(lines: &str, qpus: usize) -> (Result<(), Fault>, Vec<Concern>) {
    let source = format!("mov r3, unif | {lines} | thrend | nop | nop").replace(" | ", "\n");
    let program = Assembler::new().assemble("k.qasm", &source).unwrap();
    let builder = Emulator::builder().check_hazards(true).step_limit(10_000);
    let mut emulator = builder.build().unwrap();
    assert_eq!(emulator.allocate(128).unwrap().address(), DATA);
    let code = emulator.load(&program).unwrap();
    let result = emulator.run(&code, vec![[DATA]; qpus]).map(drop);
    let concerns = emulator.take_warnings().into_iter().map(|w| w.concern);
    (
        result.map_err(|e| e.fault().unwrap().clone()),
        concerns.collect(),
    )
}

fn fault(lines: &str) -> Fault {
    run(lines, 1).0.unwrap_err()
}

#[track_caller]
fn flags(qpus: usize, wrong: &str, concern: Concern, right: &str) {
    for (lines, expected) in [(wrong, vec![concern]), (right, vec![])] {
        let (result, concerns) = run(lines, qpus);
        result.unwrap();
        assert_eq!(concerns, expected, "{lines}");
    }
}

#[test]
fn a_deadlock_names_each_qpu_its_line_and_what_it_waits_on() {
    let message = run("read mutex | sacq -, 5", 2).0.unwrap_err().to_string();
    let expected = "deadlock: no QPU can go on
  QPU 0 at k.qasm:3 waits on semaphore 5, which is 0
      sacq -, 5
  QPU 1 at k.qasm:2 waits on the mutex, which QPU 0 took
      read mutex";
    assert_eq!(message, expected);

    for (lines, wait) in [
        ("ldtmu1", Wait::LookupResult { tmu: 1 }),
        (
            ".rep i, 9 | mov t0s, r3 | .endr",
            Wait::LookupRoom { tmu: 0 },
        ),
        (
            ".rep i, 16 | srel -, 2 | .endr",
            Wait::SemaphoreFull { number: 2 },
        ),
        (&format!("{READ} | mov r0, vpm"), Wait::VpmRead),
    ] {
        assert_eq!(fault(lines).sites()[0].waiting, Some(wait), "{lines}");
    }
}

#[test]
fn faults_stop_the_run() {
    for (lines, kind) in [
        (":a | brr -, r:a | nop | nop | nop", FaultKind::StepLimit),
        ("bra -, 64 | nop | nop | nop", FaultKind::StrayFetch),
        ("bkpt", FaultKind::Breakpoint),
        (".long 0x100009e7099e7000", FaultKind::Undefined),
        ("mov vw_addr, r3", FaultKind::Undefined),
        ("mov tlbc, r3", FaultKind::Unmodelled),
    ] {
        assert_eq!(fault(lines).kind(), kind, "{lines}");
    }
    let at = |offset| format!("{WRITE} | mov r0, {offset} | add r3, r3, r0 | {STORE}");
    let message = fault(&at(68)).to_string();
    assert!(message.starts_with("DMA store to 0xc1000080, outside any buffer"));
    run(&at(64), 1).0.unwrap();
}

#[test]
fn the_emulator_works_after_a_fault() {
    let mut emulator = Emulator::builder().memory(1 << 16).build().unwrap();
    let mut run = |lines: &str| {
        let program = laneway_qpu::assemble(&format!("{lines}\nthrend\nnop\nnop")).unwrap();
        let code = emulator.load(&program).unwrap();
        let result = emulator.run(&code, [[]]);
        emulator.free(code);
        result
    };
    run("read mutex \n ldtmu0").unwrap_err();
    // This lies where that did, so it also shows that decoded code is not kept.
    run("read mutex \n mov mutex, 0").unwrap();
    let error = emulator.allocate(1 << 17).unwrap_err();
    assert!(matches!(
        error,
        Error::OutOfMemory {
            needed: 131_072,
            ..
        }
    ));
}

#[test]
fn stray_reads_only_warn() {
    let look_up = |offset| format!("mov r0, {offset} | add t0s, r3, r0 | ldtmu0");
    let address = DATA + 128;
    flags(
        1,
        &look_up(128),
        Concern::StrayLookup { address },
        &look_up(127),
    );
    let load = |offset| format!("mov r0, {offset} | add r3, r3, r0 | {LOAD}");
    flags(1, &load(68), Concern::StrayLoad { address }, &load(64));
    assert!(matches!(
        run("read unif", 1).1[..],
        [Concern::StrayUniform { .. }]
    ));
}

#[test]
fn stray_data_stands_out_only_when_it_is_used() {
    // Only lane 15 is past the end.
    let look_up = "shl r0, elem_num, 2 | mov r1, 68 | add r0, r0, r1 | add t0s, r3, r0 | ldtmu0";
    let load =
        format!("mov r1, r3 | mov r0, 68 | add r3, r3, r0 | {LOAD} | read vr_wait | mov r3, r1");
    let store =
        |value: &str| format!("mov vw_setup, vpm_setup(0, 1, h32(0)) | mov vpm, {value} | {STORE}");
    let last_lane = "sub.setf -, elem_num, 15";
    for (lines, is_used) in [
        (format!("{look_up} | {}", store("r4")), true),
        (
            format!("{look_up} | fadd ra0, r4, r4 | mov r1, 0 | {}", store("r1")),
            false,
        ),
        (
            format!(
                "{look_up} | {last_lane} | mov r1, r4 | mov.ifz r1, 0 | {}",
                store("r1")
            ),
            false,
        ),
        (
            format!(
                "{look_up} | {last_lane} | mov r1, r4 | nop | mov r1, r1 >> 1 | mov.ifz r1, 0 | {}",
                store("r1")
            ),
            true,
        ),
        (
            format!(
                "{look_up} | sub r1, 15, elem_num | mul24 r1, r1, r4 | {}",
                store("r1")
            ),
            false,
        ),
        (
            format!("{look_up} | mov.setf -, r4 | brr.anyz -, 0 | nop | nop | nop"),
            true,
        ),
        (format!("{load} | {STORE}"), true),
        (format!("{load} | {READ} | {}", store("r0")), true),
        (format!("{load} | {}", store("1")), false),
        (store("unif"), true),
        (format!("mov r1, unif | {}", store("1")), false),
    ] {
        let (result, concerns) = run(&lines, 1);
        result.unwrap();
        let serious = Vec::from_iter(concerns.iter().filter(|concern| !concern.is_harmless()));
        assert_eq!(
            (concerns.len() - serious.len(), serious.len()),
            (1, is_used.into()),
            "{lines}: {concerns:?}"
        );
        assert!(
            serious
                .iter()
                .all(|concern| matches!(concern, Concern::StrayDataUsed { .. }))
        );
    }
}

#[test]
fn a_stray_store_can_be_allowed() {
    let source =
        format!("mov r3, unif | {WRITE} | {STORE} | thrend | nop | nop").replace(" | ", "\n");
    let mut emulator = Emulator::builder()
        .allow_stray_stores(true)
        .build()
        .unwrap();
    let data = emulator.allocate(4096).unwrap();
    let code = emulator
        .load(&laneway_qpu::assemble(&source).unwrap())
        .unwrap();
    emulator.run(&code, [[DATA + 4088]]).unwrap();
    assert_eq!(emulator.read::<u32>(&data)[1021..], [0, 1, 1]);
    assert_eq!(
        emulator.take_warnings()[0].concern,
        Concern::StrayStore {
            address: DATA + 4096
        }
    );
}

#[test]
fn what_has_no_effect_is_no_hazard() {
    for lines in [
        "mov r0, r0; mov r0, r0",
        "mov ra0, 1 | mov -, ra0",
        "mov ra0, 0 | mov.setf -, elem_num | mov.ifz ra0, 1 | mov.ifnz r0, ra0",
        "mov ra0, 0 | mov r0, 1 | mov ra0.16a, r0 | mov r0, ra0.16b",
        "mov ra0, 1 | mov r0, ra0 # allow(1)",
    ] {
        assert_eq!(run(lines, 1).1, [], "{lines}");
    }
}

#[test]
fn uninitialised_state() {
    let register = Concern::UninitialisedRegister(Reg::b(3));
    flags(
        1,
        "mov ra3, 1 | nop | mov r0, rb3",
        register,
        "mov rb3, 1 | nop | mov r0, rb3",
    );
    let accumulator = Concern::UninitialisedAccumulator { number: 1 };
    flags(1, "add r0, r1, r1", accumulator, "xor.setf r0, r1, r1");
    let conditional = "mov.ifz r0, r3";
    let after_setf = format!("mov.setf -, r3 | {conditional}");
    flags(1, conditional, Concern::UninitialisedFlags, &after_setf);
    let row = Concern::UninitialisedVpm { row: 0 };
    flags(1, READ, row, &format!("{WRITE} | {READ}"));
    flags(1, STORE, row, &format!("{LOAD} | read vr_wait | {STORE}"));
}

#[test]
fn reading_too_soon() {
    let (write, read) = ("mov ra0, 1 | mov ra0, 2", "mov r0, ra0");
    let soon = Concern::ReadTooSoon(Reg::a(0));
    flags(
        1,
        &format!("{write} | {read}"),
        soon,
        &format!("{write} | nop | {read}"),
    );
    let sfu = |gap| format!("mov exp, r3 | {gap} | mov r0, r4");
    flags(1, &sfu("nop"), Concern::SfuBusy, &sfu("nop | nop"));
}

#[test]
fn too_many_lookups() {
    let lookups = |n| format!(".rep i, {n} | mov t1s, r3 | .endr");
    flags(
        1,
        &lookups(5),
        Concern::TooManyLookups { tmu: 1 },
        &lookups(4),
    );
}

#[test]
fn vpm_use_during_dma() {
    let during = |store| Concern::VpmDuringDma { row: 0, store };
    let waited = format!("{LOAD} | read vr_wait | {READ}");
    flags(1, &format!("{LOAD} | {READ}"), during(false), &waited);
    let only_read = format!("{WRITE} | {STORE} | {READ} | read vw_wait | {WRITE}");
    flags(
        1,
        &format!("{WRITE} | {STORE} | {WRITE}"),
        during(true),
        &only_read,
    );
}

#[test]
fn races_on_the_vpm() {
    let race = Concern::VpmRace { row: 0, other: 0 };
    let locked = |inside: &str| format!("read mutex | {inside} | mov mutex, 0");
    flags(2, WRITE, race, &locked(WRITE));
    // The store may outlast the lock unless it is waited for inside.
    let store = format!("{WRITE} | {STORE}");
    let late = format!("{} | read vw_wait", locked(&store));
    flags(2, &late, race, &locked(&format!("{store} | read vw_wait")));
    // QPUs may share a row if they keep to their own columns.
    let column = "mov r0, vpm_setup(0, 1, v32(0, 0)) | add vw_setup, r0, qpu_num | mov vpm, 1";
    assert_eq!(run(column, 12).1, []);
}

#[test]
fn stale_memory() {
    let look_up = |offset| {
        let store = format!("{WRITE} | {STORE} | read vw_wait");
        format!("{store} | mov r0, {offset} | add t0s, r3, r0 | ldtmu0")
    };
    let stale = Concern::MaybeStale { address: DATA + 60 };
    flags(1, &look_up(60), stale, &look_up(64));
}

#[test]
fn seeds_shuffle_a_race_and_repeat_it() {
    let source =
        "mov vw_setup, vpm_setup(0, 1, h32(0)) \n mov vpm, qpu_num \n thrend \n nop \n nop";
    let last_writer = |seed| {
        let mut emulator = Emulator::builder().seed(seed).build().unwrap();
        let code = emulator.load(&laneway_qpu::assemble(source).unwrap());
        emulator.run(&code.unwrap(), [[]; 12]).unwrap();
        emulator.vpm_row(0)[0]
    };
    let writers = [1, 2, 3, 4, 5, 6].map(last_writer);
    assert_eq!(writers, [1, 2, 3, 4, 5, 6].map(last_writer));
    assert!(writers.iter().any(|&writer| writer != writers[0]));
}
