//! Host programs in C, run against the emulator. They need a C compiler, as linking Rust does.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use laneway_qpu::emu::{Emulator, FaultKind};
use laneway_qpu::exec::{Error, Exec, Notice, Outcome};
use laneway_qpu::{Program, assemble, board};
use tempfile::TempDir;

use crate::samples;

/// Lane 15 of each row of the barrier sample.
const BARRIER: &str = "115 215 315 415 515 615 715 815 915 1015 1115 15 ";
const DEADLOCK: &str = "sacq -, 7 \n thrend \n nop \n nop";

struct Run {
    result: Result<Outcome, Error>,
    notices: Vec<Notice>,
    output: String,
}

impl Run {
    fn of(command: Command) -> Self {
        Self::under(&Exec::new(Emulator::builder()), command)
    }

    fn under(exec: &Exec, mut command: Command) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        command.stdout(File::create(&file).unwrap());
        let mut notices = Vec::new();
        let result = exec.run(command, |notice| notices.push(notice));
        let output = fs::read_to_string(file).unwrap();
        Self {
            result,
            notices,
            output,
        }
    }

    fn status(&self) -> Option<i32> {
        self.result.as_ref().unwrap().status.code()
    }

    fn hang(&self) -> (FaultKind, String) {
        match &self.notices[..] {
            [Notice::Hang(fault)] => (fault.kind(), fault.to_string()),
            notices => panic!("{notices:?}"),
        }
    }
}

struct Host(TempDir);

impl Host {
    fn compile(name: &str, flags: &[&str]) -> Self {
        let host = Self(TempDir::new().unwrap());
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/emu/host/{name}.c"));
        let mut cc = Command::new(std::env::var_os("CC").unwrap_or("cc".into()));
        cc.args(["-O2", "-o"]).arg(host.program()).arg(source);
        cc.args(flags);
        // Inside, the compiler finds `bcm_host.h` and its library.
        assert_eq!(Run::of(cc).status(), Some(0));
        host
    }

    fn program(&self) -> PathBuf {
        self.0.path().join("host")
    }

    fn run(&self, kernel: &Program, arguments: &[&str]) -> Run {
        Run::of(self.command(kernel, arguments))
    }

    fn command(&self, kernel: &Program, arguments: &[&str]) -> Command {
        let path = self.0.path().join("kernel.bin");
        fs::write(&path, kernel.to_bytes()).unwrap();
        let mut command = Command::new(self.program());
        command.arg(path).args(arguments).current_dir(&self.0);
        command
    }

    fn runs_the_barrier(&self, arguments: &[&str]) {
        let run = self.run(&samples::load("11_barrier"), arguments);
        assert_eq!((run.output.as_str(), run.status()), (BARRIER, Some(0)));
        assert!(run.notices.is_empty(), "{:?}", run.notices);
    }
}

fn shell(script: &str) -> Run {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    Run::of(command)
}

#[test]
fn through_the_mailbox() {
    let host = Host::compile("mailbox", &[]);
    host.runs_the_barrier(&[]);

    let run = host.run(&assemble(DEADLOCK).unwrap(), &[]);
    assert_eq!((run.status(), run.hang().0), (Some(3), FaultKind::Deadlock));

    let endless = assemble(":again \n brr -, r:again \n nop \n nop \n nop").unwrap();
    let run = host.run(&endless, &[]);
    assert_eq!(
        (run.status(), run.hang().0),
        (Some(3), FaultKind::StepLimit)
    );

    let stray = "mov vw_setup, vdw_setup_0(1, 16, dma_h32(0, 0)) \n mov vw_addr, 0x1230";
    let run = host.run(&assemble(stray).unwrap(), &[]);
    let Err(Error::Stopped(board::Error::Fault(fault))) = run.result else {
        panic!("{:?}", run.result);
    };
    assert_eq!(fault.kind(), FaultKind::StrayStore { address: 0x1230 });
}

#[test]
fn through_the_registers() {
    let host = Host::compile("registers", &["-ldl"]);
    host.runs_the_barrier(&["poll"]);
    host.runs_the_barrier(&["watch"]);

    let run = host.run(&assemble(DEADLOCK).unwrap(), &["poll"]);
    assert!(matches!(run.result, Err(Error::Hung)), "{:?}", run.result);
    assert_eq!(run.hang().1.matches("waits on semaphore 7").count(), 12);
}

#[test]
fn in_memory_from_vcsm() {
    Host::compile("vcsm", &[]).runs_the_barrier(&[]);
}

#[test]
fn a_static_program_is_told_so() {
    let run = Host::compile("mailbox", &["-static"]).run(&Program::default(), &[]);
    let message = run.result.unwrap_err().to_string();
    assert!(message.contains("it is statically linked"), "{message}");
}

#[test]
fn the_right_to_open_physical_memory_is_gone_for_good() {
    const CAP_SYS_RAWIO: u32 = 17;
    // Without the library, and two programs down.
    let status = shell("env -i sh -c 'cat /proc/self/status'").output;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name));
    let permitted = u64::from_str_radix(field("CapPrm:").unwrap().trim(), 16).unwrap();
    assert_eq!(permitted >> CAP_SYS_RAWIO & 1, 0);
    assert_eq!(field("NoNewPrivs:").unwrap().trim(), "1");
}

#[test]
fn the_status_is_passed_on_and_nothing_is_left() {
    let run = shell("test -f /dev/vcio && printf %s $LANEWAY_QPU_FOLDER; exit 42");
    assert_eq!(run.status(), Some(42));
    assert!(run.output.contains("laneway-") && !Path::new(&run.output).exists());
}

#[test]
fn a_signal_handler_can_use_the_mailbox() {
    let host = Host::compile("interrupted", &[]);
    let mut command = Command::new("timeout");
    command.arg("60").arg(host.program());
    assert_eq!(Run::of(command).status(), Some(0));
}

fn habits() -> Host {
    Host::compile("habits", &["-lbcm_host", "-lvcos"])
}

#[test]
fn memory_and_nodes_are_found_as_on_a_pi_1() {
    let host = habits();
    assert_eq!(
        host.run(&Program::default(), &["aliases"]).output,
        "4 2443356"
    );
    let run = host.run(&Program::default(), &["nodes"]);
    assert_eq!((run.output.as_str(), run.status()), ("", Some(0)));
    assert_eq!(
        fs::read_dir(&host.0).unwrap().count(),
        2,
        "only the program and the kernel"
    );
}

#[test]
fn the_last_word_of_an_odd_allocation_is_whole() {
    let kernel = "mov t0s, unif \n mov vw_setup, vpm_setup(1, 1, h32(0)) \n ldtmu0 \n mov vpm, r4
        mov vw_setup, vdw_setup_0(1, 16, dma_h32(0, 0)) \n mov vw_addr, unif \n read vw_wait
        thrend \n nop \n nop";
    let run = habits().run(&assemble(kernel).unwrap(), &["odd size"]);
    assert_eq!(run.output, "3");
    assert!(run.notices.is_empty(), "{:?}", run.notices);
}

#[test]
fn linux_gives_up_on_a_mailbox_call_after_a_second() {
    use laneway_qpu::emu::timing::Model;

    // At 1 MHz, a second is 50,000 passes of five instructions.
    let mut slow = Model::PI_2;
    slow.megahertz = 1;
    let (host, exec) = (habits(), Exec::new(Emulator::builder().timed(slow)));
    for (passes, limit, expected) in [
        (40_000, true, "done"),
        (60_000, true, "timed out"),
        (60_000, false, "done"),
    ] {
        let kernel = format!(
            "mov r0, {passes} \n :a \n sub.setf r0, r0, 1 \n brr.anynz -, r:a \n nop \n nop \n nop \n thrend \n nop \n nop"
        );
        let command = host.command(&assemble(&kernel).unwrap(), &["slow"]);
        let run = Run::under(&exec.clone().mailbox_limit(limit), command);
        assert_eq!(run.output, expected);
        assert_eq!(
            format!("{:?}", run.notices).contains("Linux's limit"),
            expected != "done"
        );
    }
    assert_eq!(
        host.run(&assemble(DEADLOCK).unwrap(), &["slow"]).output,
        "timed out"
    );
}

#[test]
fn what_is_not_emulated_is_named() {
    let run = habits().run(&Program::default(), &["unknown"]);
    assert!(
        matches!(
            run.notices[..],
            [
                Notice::UnknownTag { tag: 0x40001 },
                Notice::UnknownIoctl {
                    request: 0x8008_4a70
                }
            ]
        ),
        "{:?}",
        run.notices
    );
}

#[test]
fn a_death_has_a_cause() {
    let cause = |script| shell(script).result.unwrap().cause_of_death();
    assert_eq!(cause("exit 3"), None);
    assert!(
        cause("ulimit -c 0; kill -BUS $$")
            .unwrap()
            .contains("SIGBUS")
    );
}
