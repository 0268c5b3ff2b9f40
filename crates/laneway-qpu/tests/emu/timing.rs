//! The clock model, against counts worked out by hand and against published transfer rates.

use laneway_qpu::assemble;
use laneway_qpu::board::{Board, EmulatedBoard, v3d};
use laneway_qpu::emu::timing::{Model, Profile, Stall};
use laneway_qpu::emu::{Builder, Emulator, Engine};

const END: &str = "\nthrend\nnop\nnop";
const MODEL: Model = Model::PI_2;

fn timed() -> Builder {
    Emulator::builder().timed(MODEL)
}

/// Each copy's uniforms are the address of 2 MiB, and its own number.
fn run_on(builder: Builder, source: &str, qpus: u32) -> Emulator {
    let mut emulator = builder.build().unwrap();
    let program = assemble(&format!("{source}{END}")).unwrap();
    let code = emulator.load(&program).unwrap();
    let data = emulator.allocate(2 << 20).unwrap();
    let uniforms = (0..qpus).map(|qpu| [data.address(), qpu]);
    emulator.run(&code, uniforms).unwrap();
    emulator
}

fn profile(source: &str, qpus: u32) -> Profile {
    run_on(timed(), source, qpus).profile().unwrap()
}

/// `body` in a loop of four more instructions, with the data's address in r0.
fn repeated(times: u32, body: &str) -> String {
    format!(
        "mov r0, unif \n mov r3, {times} \n :again \n {body}
         sub.setf r3, r3, 1 \n brr.anynz -, r:again \n nop \n nop \n nop"
    )
}

/// What one more pass costs once the caches are warm.
fn clocks_per_pass(body: &str, qpus: u32) -> u64 {
    let clocks = |times| profile(&repeated(times, body), qpus).clocks();
    (clocks(192) - clocks(64) + 64) / 128
}

#[test]
fn a_slot_is_four_clocks_on_any_number_of_qpus() {
    for qpus in [1, 12] {
        assert_eq!(
            clocks_per_pass("fadd r1, r1, r2; fmul r2, r2, r2", qpus),
            24
        );
    }
    let alone = profile(&repeated(100, "nop"), 1);
    assert_eq!(alone.total().executions, 2 + 600 + 3);
    assert_eq!(alone.clocks(), alone.total().clocks());
}

#[test]
fn a_loop_larger_than_the_instruction_cache_misses_on_every_line() {
    let misses = |nops: u32| {
        let body = format!(".rep i, {nops} \n nop \n .endr");
        profile(&repeated(10, &body), 1).caches().code.misses
    };
    assert_eq!(misses(502), 64);
    assert_eq!(misses(1014), 10 * 128);
}

#[test]
fn a_lookup_takes_9_slots_from_the_tmu_cache_12_from_l2_and_about_20_from_memory() {
    let slots = |step: &str| {
        let pass = clocks_per_pass(&format!("mov t0s, r0 \n ldtmu0 \n {step}"), 1);
        pass / 4 - 8
    };
    assert_eq!(slots("nop \n nop"), 9);
    // These two lines have one place in the TMU's cache.
    assert_eq!(slots("mov r1, 0x1000 \n xor r0, r0, r1"), 12);
    assert!((18..=24).contains(&slots("mov r1, 64 \n add r0, r0, r1")));
}

#[test]
fn work_between_a_lookup_and_its_load_hides_the_wait() {
    let body = "mov t0s, r0 \n .rep i, 8 \n nop \n .endr \n ldtmu0";
    assert_eq!(clocks_per_pass(body, 1), 4 * 15);
}

#[test]
fn qpus_2_and_3_of_a_slice_swap_tmus_unless_told_not_to() {
    let misses = |first: &str| {
        let source = format!("{first} \n nop \n nop \n nop \n mov t0s, unif \n ldtmu0");
        profile(&source, 4).caches().tmu.misses
    };
    assert_eq!((misses("nop"), misses("mov tmu_noswap, 1")), (2, 1));
}

#[test]
fn uniforms_stall_once_in_each_line() {
    let body = ".rep i, 16 \n mov r1, unif \n .endr";
    let source =
        repeated(50, body).replacen(":again", "mov unif_addr, r0 \n nop \n nop \n :again", 1);
    let profile = profile(&source, 1);
    assert_eq!(profile.caches().uniforms.misses, 51);
    let stalled = |(_, counts): &(u32, _)| stalls(counts, Stall::Uniform);
    assert_eq!(profile.instructions().filter(stalled).count(), 2);
}

#[test]
fn a_slice_waits_for_one_line_of_uniforms_at_a_time() {
    // Each QPU reads the first word of lines that are its own.
    let body = "mov unif_addr, r0 \n add r0, r0, rb1 \n nop \n mov r1, unif";
    let own = "mov rb1, 64 \n mov r1, qpu_num \n shl r1, r1, 15 \n add r0, r0, r1 \n :again";
    let source = repeated(200, body).replacen(":again", own, 1);
    let mut model = MODEL;
    model.uniform_miss = 0;
    let clocks = |qpus| {
        run_on(Emulator::builder().timed(model), &source, qpus)
            .clock()
            .unwrap()
    };
    assert!(clocks(4) > 2 * clocks(1), "{} {}", clocks(4), clocks(1));
}

fn stalls(counts: &laneway_qpu::emu::timing::Counts, cause: Stall) -> bool {
    counts.stalled(cause) > 0
}

const LOAD: &str = "mov vr_setup, vdr_setup_0(3, 16, ROWS, vdr_h32(1, 0, 0))";
const STORE: &str = "mov vw_setup, vdw_setup_0(ROWS, 16, dma_h32(0, 0))";

/// 256 transfers of consecutive memory, each awaited, with the loop hidden behind them.
fn transfers(setup: &str, rows: u32) -> String {
    let (setup, port) = (setup.replace("ROWS", &rows.to_string()), &setup[4..6]);
    format!(
        "mov r0, unif \n mov r1, 256 \n mov r2, {rows} * 64 \n {setup}
         :again \n mov {port}_addr, r0 \n sub.setf r1, r1, 1
         brr.anynz -, r:again \n add r0, r0, r2 \n nop \n read {port}_wait"
    )
}

#[test]
fn transfer_rates_are_near_those_published() {
    for (setup, rows, published) in [
        (LOAD, 1, 200e6),
        (LOAD, 16, 690e6),
        (STORE, 1, 300e6),
        (STORE, 128, 1120e6),
    ] {
        let seconds = profile(&transfers(setup, rows), 1).time().as_secs_f64();
        let ratio = f64::from(256 * 64 * rows) / seconds / published;
        assert!((0.9..1.1).contains(&ratio), "{setup}, {rows}: {ratio}");
    }
}

#[test]
fn qpus_queue_for_a_dma_engine() {
    let source = transfers(STORE, 64);
    let (one, four) = (profile(&source, 1), profile(&source, 4));
    assert!(four.clocks() > 3 * one.clocks());
    assert!(four.total().stalled(Stall::DmaStore) > 9 * four.total().clocks() / 10);
}

#[test]
fn the_first_vpm_read_comes_five_slots_after_its_setup() {
    let body = "mov vr_setup, vpm_setup(1, 1, h32(0)) \n mov r1, vpm";
    assert_eq!(clocks_per_pass(body, 1), 4 * (5 + 6));
}

#[test]
fn four_qpus_share_an_sfu() {
    let mut slow = MODEL;
    slow.sfu_vector = 100;
    let source = repeated(100, "mov sfu_recip, r0");
    let clocks = |qpus| run_on(timed().timed(slow), &source, qpus).clock().unwrap() / 1000;
    assert_eq!([1, 4, 12].map(clocks), [10, 40, 40]);
}

#[test]
fn the_mutex_serialises() {
    let body = "read mutex \n .rep i, 19 \n nop \n .endr \n mov mutex, 0";
    let held = 4 * 20 + u64::from(MODEL.lock_latency);
    assert_eq!(clocks_per_pass(body, 6), 6 * held);
    let total = profile(&repeated(9, body), 6).total();
    assert!(total.stalled(Stall::Mutex) > total.clocks() / 2);
}

/// QPU 0 waits while QPU 1 counts down for 1000 passes of five slots.
const HAND_OVER: &str = "mov -, unif \n mov.setf -, unif \n brr.allz -, r:wait
    mov r3, 1000 \n nop \n nop
    :again \n sub.setf r3, r3, 1 \n brr.anynz -, r:again \n nop \n nop \n nop
    mov -, srel(3) \n thrend \n nop \n nop
    :wait \n mov -, sacq(3)";

#[test]
fn a_semaphore_holds_a_qpu_until_the_clock_of_its_release() {
    let mut emulator = run_on(timed(), HAND_OVER, 2);
    let waited = (emulator.profile().unwrap().total()).stalled(Stall::Semaphore);
    assert!((19_800..20_400).contains(&waited), "{waited}");
    let ends: Vec<_> = (emulator.take_finished().into_iter())
        .map(|finished| (finished.qpu, finished.clocks.unwrap().end))
        .collect();
    assert!(ends.iter().all(|&(_, end)| end > 20_000), "{ends:?}");
    assert_eq!(emulator.clock(), ends.iter().map(|&(_, end)| end).max());
}

#[test]
fn a_thirteenth_program_starts_when_a_qpu_is_free() {
    let finished = run_on(timed(), &repeated(50, "nop"), 13).take_finished();
    let clocks = |index: usize| finished[index].clocks.clone().unwrap();
    assert_eq!(finished[12].qpu, finished[0].qpu);
    assert_eq!((clocks(0).start, clocks(12).start), (0, clocks(0).end));
}

#[test]
fn every_engine_counts_the_same() {
    let busy = "shl r1, elem_num, 7 \n add t0s, r0, r1 \n mov unif_addr, r0 \n ldtmu0 \n nop
        .rep i, 70 \n add r2, r2, unif \n .endr
        read mutex \n mov vw_setup, vpm_setup(1, 1, h32(0)) \n mov vpm, r2
        mov vw_setup, vdw_setup_0(1, 16, dma_h32(0, 0)) \n mov vw_addr, r0 \n read vw_wait
        mov mutex, 0 \n mov r1, 520 \n add r0, r0, r1";
    let long = ".rep i, 700 \n add r2, r2, r0 \n .endr";
    let sources = [busy, long, "add r2, r2, r0"].map(|body| (repeated(60, body), 7));
    for (source, qpus) in sources.into_iter().chain([(HAND_OVER.into(), 2)]) {
        let counts = |engine| {
            let profile = run_on(timed().engine(engine), &source, qpus).profile();
            let profile = profile.unwrap();
            let lines: Vec<_> = profile.instructions().collect();
            (profile.clocks(), profile.caches(), lines)
        };
        let expected = counts(Engine::Reference);
        assert_eq!(counts(Engine::Predecoded), expected);
        assert_eq!(counts(Engine::Fast), expected);
    }
}

#[test]
fn an_endless_loop_still_meets_the_step_limit() {
    let mut emulator = timed().step_limit(100_000).build().unwrap();
    let spin = assemble(":a \n brr -, r:a \n nop \n nop \n nop").unwrap();
    let code = emulator.load(&spin).unwrap();
    assert!(emulator.run(&code, [[0]]).is_err());
}

#[test]
fn the_listing_counts_source_lines_and_macro_calls() {
    let source = "\
.macro fetch
    mov t0s, r0
    ldtmu0
.endm
mov r0, unif
fetch
# Again, from the cache.
fetch
fadd r1, r4, r4; fmul r2, r4, r4";
    let listing = profile(source, 1).listing().to_string();
    let row = |text: &str| {
        let line = listing.lines().rfind(|line| line.ends_with(text));
        line.unwrap().split_whitespace().collect::<Vec<_>>()
    };
    let heading = listing.lines().find(|line| line.starts_with("executions"));
    let heading: Vec<_> = heading.unwrap().split_whitespace().collect();
    assert_eq!(heading[2..7], ["add", "mul", "code", "uniform", "tmu"]);
    assert_eq!(row("ldtmu0")[0], "2");
    assert_eq!(
        row("fetch")[2..],
        ["50%", ".", ".", ".", "32", "+", "8", "fetch"]
    );
    assert_eq!(row("cache.")[0], "7");
    assert_eq!(row("r4, r4")[2..4], ["100%", "100%"]);
}

#[test]
fn code_that_replaces_other_code_is_counted_apart() {
    let mut emulator = timed().build().unwrap();
    for first in ["mov r0, 1", "mov r1, 2"] {
        let code = emulator.load(&assemble(&format!("{first}{END}")).unwrap());
        let code = code.unwrap();
        emulator.run(&code, [[0]]).unwrap();
        emulator.free(code);
    }
    let listing = emulator.profile().unwrap().listing().to_string();
    assert!(listing.contains("mov r0, 1") && listing.contains("mov r1, 2"));
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    let mut model = MODEL;
    let error = model.set("speed", 1).unwrap_err().to_string();
    assert!(error.contains("no `speed`; it has megahertz"), "{error}");
    model.megahertz = 0;
    assert!(timed().timed(model).build().is_err());
    assert!(timed().seed(1).build().is_err());
}

#[test]
fn performance_counters_count_while_they_are_enabled() {
    // The second has to start its timing model for them.
    for builder in [timed(), Emulator::builder()] {
        let mut emulator = builder.build().unwrap();
        let program = assemble(&(repeated(10, "mov t0s, r0 \n ldtmu0") + END)).unwrap();
        let code = emulator.load(&program).unwrap();
        let data = emulator.allocate(64).unwrap();
        let uniforms = emulator.upload(&[data.address()]).unwrap();
        let mut board = EmulatedBoard::new(emulator);
        let write = |board: &mut EmulatedBoard, offset, value| {
            // SAFETY: the program only reads its own buffers.
            unsafe { board.write_register(offset, value) }
        };
        let launch = |board: &mut EmulatedBoard| {
            write(board, v3d::SRQUA, uniforms.address()).unwrap();
            write(board, v3d::SRQPC, code.address()).unwrap();
            board.read_register(v3d::SRQCS).unwrap();
            [0, 1, 2, 3].map(|counter| board.read_register(v3d::pctr(counter)).unwrap())
        };
        // Executing clocks, TMU quads, TMU misses, and executing clocks again.
        for (counter, source) in (0..).zip([16, 24, 25, 16]) {
            write(&mut board, v3d::pctrs(counter), source).unwrap();
        }
        write(&mut board, v3d::PCTRE, v3d::PCTRE_ON | 0b0111).unwrap();
        assert_eq!(launch(&mut board), [4 * 75, 40, 1, 0]);
        write(&mut board, v3d::PCTRC, 0b0010).unwrap();
        assert_eq!(launch(&mut board), [8 * 75, 40, 1, 0]);
        write(&mut board, v3d::PCTRE, 0b1111).unwrap();
        assert_eq!(launch(&mut board), [8 * 75, 40, 1, 0]);
    }
}

#[cfg(feature = "trace")]
#[test]
fn a_trace_has_a_lane_for_each_qpu_and_each_engine() {
    let emulator = run_on(timed().timeline(true), &transfers(STORE, 2), 3);
    let profile = emulator.profile().unwrap();
    let trace = profile.to_trace("stores").unwrap();
    let analysis = trace.analyze();
    let spans: Vec<_> = analysis.lanes().iter().map(|l| l.spans().len()).collect();
    assert_eq!(spans, [1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3 * 256]);
    assert_eq!(analysis.wall().0, 4 * profile.clocks());
}
