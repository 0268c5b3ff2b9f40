//! The driver against each answer that real firmware is reported to give, beside another program.

use laneway_qpu::board::{Board, Firmware, Sharing, v3d};

use super::*;

const WITH_QPUS: [Firmware; 2] = [Firmware::Standard, Firmware::ReportsSharing];

fn board(firmware: Firmware) -> Opaque {
    Opaque::new(EmulatedBoard::new(emulator().build().unwrap()).firmware(firmware))
}

/// The emulator gives the lowest free address, so a block that is still held shows.
fn lowest_free(board: &mut Opaque) -> u32 {
    let block = board.allocate(1 << 20).unwrap();
    let address = block.address();
    // SAFETY: it was never used.
    unsafe { board.free(block) }.unwrap();
    address
}

#[test]
fn another_programs_enable_is_left_in_force() {
    let mut other = board(Firmware::ReportsSharing);
    assert_eq!(other.enable_qpus(true).unwrap(), Sharing::NotReported);
    assert_works(&runtime(&other.qpus()));
    // A reset would have cleared the counts, and an enable left behind would be reported.
    assert_eq!(v3d::completed(other.read_register(v3d::SRQCS).unwrap()), 1);
    assert_eq!(other.enable_qpus(false).unwrap(), Sharing::NotReported);
}

#[test]
fn another_programs_running_code_is_left_alone() {
    let mut other = board(Firmware::ReportsSharing);
    other.enable_qpus(true).unwrap();
    let waits = laneway_qpu::assemble(&format!("sacq -, 1{END}")).unwrap();
    let code = other.inner().emulator().load(&waits).unwrap();
    // SAFETY: the program touches no memory.
    unsafe { other.write_register(v3d::SRQPC, code.address()) }.unwrap();
    let error = run_one(&runtime(&other.qpus()), kernel(END)).unwrap_err();
    assert_mentions(error, &["another program is running"]);
    assert_eq!(v3d::requested(other.read_register(v3d::SRQCS).unwrap()), 1);
    assert_eq!(other.enable_qpus(false).unwrap(), Sharing::NotReported);
}

#[test]
fn memory_is_freed_only_if_a_hung_kernel_has_stopped() {
    for (firmware, is_shared) in WITH_QPUS.into_iter().flat_map(|f| [(f, false), (f, true)]) {
        let mut other = board(firmware);
        let lowest = lowest_free(&mut other);
        if is_shared {
            other.enable_qpus(true).unwrap();
        }
        {
            let qpus = other.qpus();
            let hasty = runtime(&qpus.clone().time_limit(Duration::from_millis(20)));
            run_one(&hasty, kernel(&format!("sacq -, 7{END}"))).unwrap_err();
            match run_one(&runtime(&qpus), kernel(END)) {
                Err(error) if is_shared => assert_mentions(error, &["could not be stopped"]),
                next => assert!(next.is_ok() && !is_shared, "{firmware:?}"),
            }
        }
        assert_eq!(lowest_free(&mut other) != lowest, is_shared, "{firmware:?}");
    }
}

#[test]
fn cut_down_firmware_is_an_error() {
    let error = run_one(&runtime(&board(Firmware::CutDown).qpus()), kernel(END)).unwrap_err();
    assert_mentions(error, &["refused"]);
}
