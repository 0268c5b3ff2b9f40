//! The emulator behind the `Board` interface.

use laneway_qpu::assemble;
use laneway_qpu::board::{Board, EmulatedBoard, Error, mailbox, v3d};
use laneway_qpu::emu::{Emulator, FaultKind};

fn board() -> Box<EmulatedBoard> {
    let emulator = Emulator::builder().memory(1 << 20).build().unwrap();
    let mut board = Box::new(EmulatedBoard::new(emulator));
    board.enable_qpus(true).unwrap();
    board
}

fn write(board: &mut dyn Board, offset: u32, value: u32) {
    // SAFETY: emulated QPUs reach only emulated memory, to which the tests keep no reference.
    unsafe { board.write_register(offset, value) }.unwrap();
}

fn launch(board: &mut dyn Board, line: &str, copies: usize) {
    let code = assemble(&format!("{line}\nthrend\nnop\nnop")).unwrap();
    let code = code.to_bytes();
    let block = board.allocate(code.len() as u32).unwrap();
    let host = board.map(block.address(), code.len()).unwrap();
    // SAFETY: the mapping is that long.
    unsafe { host.as_ptr().copy_from(code.as_ptr(), code.len()) };
    (0..copies).for_each(|_| write(board, v3d::SRQPC, block.address()));
}

#[test]
fn sixteen_programs_queue_behind_twelve() {
    let mut board = board();
    launch(&mut *board, "mov irq, 1", 29);
    let mut status = 0;
    while v3d::completed(status) < 28 {
        status = board.read_register(v3d::SRQCS).unwrap();
    }
    assert_eq!(status, 28 << 16 | 28 << 8 | v3d::SRQCS_OVERFLOW);
    write(&mut *board, v3d::DBQITC, 0xff);
    assert_eq!(board.read_register(v3d::DBQITC).unwrap(), 0xf00);

    let finished = board.emulator().take_finished();
    assert_eq!((finished[12].qpu, finished[12].slots.clone()), (0, 4..8));
}

#[test]
fn a_deadlock_ends_with_a_launch_or_a_reset() {
    let mut board = board();
    launch(&mut *board, "sacq -, 1", 2);
    let Err(Error::Fault(fault)) = board.read_register(v3d::SRQCS) else {
        panic!("no deadlock");
    };
    assert_eq!(
        (fault.kind(), fault.sites().len()),
        (FaultKind::Deadlock, 2)
    );

    launch(&mut *board, "srel -, 1", 1);
    while v3d::completed(board.read_register(v3d::SRQCS).unwrap()) < 2 {}
    board.read_register(v3d::SRQCS).unwrap_err();

    board.enable_qpus(false).unwrap();
    board.enable_qpus(true).unwrap();
    assert_eq!(board.read_register(v3d::SRQCS).unwrap(), 0);
}

#[test]
fn writes_beyond_the_vpm_reservation_are_dropped() {
    let mut board = board();
    write(&mut *board, v3d::VPMBASE, 1);
    let lines = "mov vw_setup, vpm_setup(0, 1, h32(3)) \n mov vpm, 7 \n mov vpm, 7";
    launch(&mut *board, lines, 1);
    board.read_register(v3d::SRQCS).unwrap();
    let emulator = board.emulator();
    assert_eq!([3, 4].map(|row| emulator.vpm_row(row)[0]), [7, 0]);
}

#[test]
fn memory_runs_out_and_comes_back() {
    let mut board = board();
    let block = board.allocate(700_000).unwrap();
    let error = board.allocate(700_000).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { needed: 700_000 }));
    board.map(block.address() + 4, 700_000).unwrap_err();
    // SAFETY: it was never used.
    unsafe { board.free(block) }.unwrap();
    board.allocate(700_000).unwrap();
}

#[test]
fn memory_in_any_alias_can_be_unlocked_by_its_address() {
    let mut board = board();
    for flags in [0, 4, 8, 12] {
        let mut call = |tag, arguments: &[u32]| {
            let mut message = [36, 0, tag, 12, 0, 0, 0, 0, 0];
            message[5..][..arguments.len()].copy_from_slice(arguments);
            // SAFETY: emulated QPUs reach only emulated memory, and none runs.
            unsafe { board.property(&mut message) }.unwrap();
            message[5]
        };
        let handle = call(mailbox::tag::ALLOCATE, &[4096, 4096, flags]);
        let address = call(mailbox::tag::LOCK, &[handle]);
        assert_eq!(call(mailbox::tag::UNLOCK, &[address]), 0, "{address:#x}");
    }
}

#[test]
fn random_messages_are_answered_or_refused() {
    let (mut board, mut rng) = (board(), fastrand::Rng::with_seed(1));
    let mut answered = 0;
    for _ in 0..20_000 {
        let word = |_| match rng.u8(..8) {
            0 | 1 => rng.u32(mailbox::tag::ALLOCATE..=mailbox::tag::ENABLE_QPU),
            2 => rng.u32(..),
            _ => 4 * rng.u32(..6),
        };
        let mut message: [u32; 12] = std::array::from_fn(word);
        message[0] = rng.u32(..56);
        // SAFETY: nothing is mapped.
        _ = unsafe { board.property(&mut message) };
        assert!([mailbox::ANSWERED, mailbox::MALFORMED].contains(&message[1]));
        answered += u32::from(message[4] == mailbox::ANSWERED | 4);
    }
    assert!(answered > 100, "{answered}");
}
