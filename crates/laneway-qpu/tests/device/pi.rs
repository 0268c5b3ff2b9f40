//! The Pi's board, only ever against stand-ins for a Pi's devices.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use laneway_qpu::board::pi::{self, PiBoard};
use laneway_qpu::board::{Board, Firmware, Sharing, v3d};
use laneway_qpu::exec::Exec;

use super::*;

/// Tells a test that it is the copy that runs against the stand-ins, and which part it plays.
const ROLE: &str = "LANEWAY_TEST_ROLE";

fn copy_of(test: &str, role: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &format!("pi::{test}"), "--nocapture"]);
    command.env(ROLE, role);
    command
}

/// Runs `body` in a copy of the test, whose machine seems to be a Pi 2.
fn on_a_pi(test: &str, body: impl FnOnce(&str)) {
    on_a_pi_with(Firmware::ReportsSharing, test, body);
}

fn on_a_pi_with(firmware: Firmware, test: &str, body: impl FnOnce(&str)) {
    if let Ok(role) = env::var(ROLE) {
        body(&role);
        return println!("played {role}");
    }
    let (mut command, log) = (
        copy_of(test, "main"),
        tempfile::NamedTempFile::new().unwrap(),
    );
    command.stdout(log.reopen().unwrap());
    let exec = Exec::new(emulator()).firmware(firmware);
    assert!(exec.run(command, drop).unwrap().status.success());
    assert_mentions(fs::read_to_string(log).unwrap(), &["played main"]);
}

#[test]
fn tasks_run_and_a_hung_kernel_meets_the_time_limit() {
    on_a_pi("tasks_run_and_a_hung_kernel_meets_the_time_limit", |_| {
        // SAFETY: these kernels store only to their outputs.
        let qpus = unsafe { Qpus::from_board(PiBoard::open().unwrap()) };
        assert_mentions(qpus.name(), &["Raspberry Pi 2"]);
        assert_works(&runtime(&qpus));
        // SAFETY: as above.
        assert_mentions(
            unsafe { qpus.allocate::<u32>(4) }.unwrap_err(),
            &["device memory"],
        );

        let hasty = runtime(&qpus.clone().time_limit(Duration::from_millis(100)));
        let error = run_one(&hasty, kernel(&format!("sacq -, 7{END}"))).unwrap_err();
        assert_mentions(error, &["time limit of 100ms"]);
        assert_works(&runtime(&qpus));
    });
}

#[test]
fn memory_is_freed_however_a_program_ends() {
    const TEST: &str = "memory_is_freed_however_a_program_ends";
    on_a_pi(TEST, |role| {
        // The emulator gives the lowest free address, so a block that was left would show.
        let take_some = || {
            let mut board = PiBoard::open().unwrap();
            board.enable_qpus(true).unwrap();
            let [first, second] = [(); 2].map(|()| board.allocate(4096).unwrap().address());
            assert!(first < second);
            (board, first)
        };
        if let Ok(signal) = role.parse() {
            let _board = take_some();
            // SAFETY: it ends this copy of the test.
            unsafe {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
        let (_, lowest) = take_some();
        for signal in [libc::SIGINT, libc::SIGKILL] {
            let status = copy_of(TEST, &signal.to_string()).status().unwrap();
            assert_eq!(
                std::os::unix::process::ExitStatusExt::signal(&status),
                Some(signal)
            );
            assert_eq!(take_some().1, lowest);
        }
    });
}

#[test]
fn the_doctor_passes_a_sound_board() {
    on_a_pi("the_doctor_passes_a_sound_board", |_| {
        let findings = pi::diagnose(Path::new("/"));
        assert!(findings.iter().all(|f| f.remedy.is_none()), "{findings:?}");
        assert_mentions(format!("{findings:?}"), &["MiB", "power on"]);
    });
}

#[test]
fn the_doctor_says_what_is_lacking() {
    const PI_3: (&str, &str) = (
        "proc/device-tree/compatible",
        "raspberrypi,3-model-b\0brcm,bcm2837\0",
    );
    const PI_4: (&str, &str) = (PI_3.0, "raspberrypi,4-model-b\0brcm,bcm2711\0");
    const KMS: (&str, &str) = ("proc/device-tree/soc/v3d@7ec00000/status", "okay\0");
    for (files, expected) in [
        (&[][..], "not a Raspberry Pi"),
        (&[PI_4], "another GPU"),
        (&[PI_3], "cannot use /dev/vcio"),
        (&[PI_3, ("dev/vcio", "")], "cannot use /dev/vcio"),
        (&[PI_3, KMS], "dtoverlay=vc4-kms-v3d"),
    ] {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_mentions(pi::diagnose(root.path()).pop().unwrap(), &[expected]);
    }
}

#[test]
fn a_board_whose_qpus_cannot_be_enabled_does_not_open() {
    on_a_pi_with(
        Firmware::CutDown,
        "a_board_whose_qpus_cannot_be_enabled_does_not_open",
        |_| {
            assert_mentions(PiBoard::open().unwrap_err(), &["16 MiB", "gpu_mem=128"]);
        },
    );
}

#[test]
fn the_reaper_undoes_every_enable() {
    on_a_pi("the_reaper_undoes_every_enable", |_| {
        for _ in 0..2 {
            let mut board = PiBoard::open().unwrap();
            let answers = [(); 2].map(|()| board.enable_qpus(true).unwrap());
            assert_eq!(answers, [Sharing::NotReported, Sharing::InUse]);
            assert_eq!(board.read_register(v3d::SRQCS).unwrap(), 0);
        }
    });
}

#[test]
fn the_reaper_has_its_own_name_and_none_of_the_programs_data() {
    on_a_pi(
        "the_reaper_has_its_own_name_and_none_of_the_programs_data",
        |_| {
            let data = std::hint::black_box(vec![1u8; 128 << 20]);
            let _board = PiBoard::open().unwrap();
            let parent = format!("PPid:\t{}\n", std::process::id());
            // It takes its name once it has given up the data.
            let reaper = (0..1000).find_map(|_| {
                std::thread::sleep(Duration::from_millis(10));
                let processes = fs::read_dir("/proc").unwrap().flatten();
                let mut all =
                    processes.flat_map(|entry| fs::read_to_string(entry.path().join("status")));
                all.find(|status| status.contains(&parent) && status.contains("Name:\tqpu-reaper"))
            });
            let reaper = reaper.unwrap();
            let resident = reaper
                .lines()
                .find_map(|line| line.strip_prefix("RssAnon:"))
                .unwrap();
            let kib: usize = resident.trim().trim_end_matches(" kB").parse().unwrap();
            assert!(kib << 10 < data.len() / 4, "{kib} KiB");
        },
    );
}
