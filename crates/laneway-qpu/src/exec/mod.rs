//! Running an unmodified Raspberry Pi program against the emulator, on Linux.
//!
//! A small preloaded library gives the program `/dev/vcio`, `/dev/mem`, `/dev/vcsm-cma`,
//! `libbcm_host.so` and V3D's registers. GPU memory is shared with this process, where an
//! [`EmulatedBoard`](crate::board::EmulatedBoard) answers the rest.
//!
//! ```
//! use std::process::Command;
//! use laneway_qpu::{emu::Emulator, exec::Exec};
//!
//! let mut command = Command::new("grep");
//! command.args(["-q", "Raspberry Pi", "/proc/device-tree/model"]);
//! let outcome = Exec::new(Emulator::builder()).run(command, |notice| eprintln!("{notice}"))?;
//! assert!(outcome.status.success());
//! # Ok::<(), laneway_qpu::exec::Error>(())
//! ```

mod binary;
mod child;
mod folder;
mod memory;
mod protocol;
mod server;
mod signals;

use std::ffi::OsString;
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{fmt, io};

use crate::board::{self, Firmware};
use crate::emu::timing::Profile;
use crate::emu::{self, Builder, Fault, Warning};
use child::Child;
use folder::Folder;
use server::Server;

/// Empty if the build script could not make it.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// Runs programs against the emulator.
#[derive(Clone, Debug)]
#[must_use]
pub struct Exec {
    emulator: Builder,
    firmware: Firmware,
    mailbox_limit: bool,
    relay_signals: bool,
}

/// Something to tell the user while the program goes on.
#[derive(Debug)]
#[non_exhaustive]
pub enum Notice {
    /// QPU code did something doubtful.
    Warning(Warning),
    /// QPU code will never end. The program sees what it would on a Pi: a timeout from the mailbox,
    /// or a count that does not rise.
    Hang(Fault),
    /// The program used a peripheral other than V3D and the system timer. It reads as zero.
    Peripheral {
        /// Its offset among the peripherals.
        offset: u32,
    },
    /// The program sent a mailbox tag that is not emulated. It is left unanswered.
    UnknownTag {
        /// Its id.
        tag: u32,
    },
    /// The program asked a Pi's device for an ioctl that is not emulated. It fails with `EINVAL`.
    UnknownIoctl {
        /// Its number.
        request: u32,
    },
    /// The program read a performance counter in a seeded run, in which they all stay at 0.
    CountersStopped,
}

/// How a program ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Its own exit status.
    pub status: ExitStatus,
    /// The QPU instructions that it ran.
    pub instructions: u64,
    /// The host's time spent running them.
    pub emulating: Duration,
    /// Where the clocks went, if the emulator was [timed](Builder::timed) or the program used the
    /// performance counters.
    pub profile: Option<Profile>,
}

impl Outcome {
    /// Why the program died, if a signal killed it.
    pub fn cause_of_death(&self) -> Option<String> {
        use std::os::unix::process::ExitStatusExt;

        const BAD_POINTER: &str =
            "; code for a 32-bit Pi often keeps a pointer in an `int` or `unsigned`";
        let (name, meaning) = match self.status.signal()? {
            libc::SIGSEGV => ("SIGSEGV", format!("it used memory that is not its own{BAD_POINTER}")),
            libc::SIGBUS => ("SIGBUS", "it used a mapping past the end of its buffer or file".into()),
            libc::SIGILL => ("SIGILL", "it ran what is no instruction, as at the end of a C++ function that fails to return a value".into()),
            libc::SIGFPE => ("SIGFPE", "it divided an integer by zero".into()),
            libc::SIGABRT => ("SIGABRT", "it gave up, as after a failed assertion".into()),
            libc::SIGKILL => ("SIGKILL", "another process killed it, or memory ran out".into()),
            libc::SIGINT => ("SIGINT", "it was interrupted".into()),
            libc::SIGTERM => ("SIGTERM", "it was asked to end".into()),
            libc::SIGPIPE => ("SIGPIPE", "nothing was reading its output".into()),
            number => return Some(format!("the program died of signal {number}")),
        };
        Some(format!("the program died of {name}: {meaning}"))
    }
}

/// Why a program could not be run to its end.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The program cannot be started, or cannot be given the emulator.
    Unservable {
        /// The program, as named.
        program: OsString,
        /// Why not.
        reason: String,
    },
    /// The program was killed where a Pi would have been corrupted, or where the emulator ends.
    Stopped(board::Error),
    /// The program was killed, since it did nothing about a [`Notice::Hang`].
    Hung,
    /// The emulator's settings are wrong.
    Emulator(emu::Error),
    /// The operating system refused something.
    Io(io::Error),
}

impl Exec {
    /// The program's emulator will have these settings, but always 496 MiB of GPU memory.
    pub fn new(emulator: Builder) -> Self {
        Self {
            emulator,
            firmware: Firmware::default(),
            mailbox_limit: true,
            relay_signals: false,
        }
    }

    /// Answers the program's mailbox calls as `firmware` does.
    pub fn firmware(mut self, firmware: Firmware) -> Self {
        self.firmware = firmware;
        self
    }

    /// Whether a mailbox call that would take a Pi more than a second fails with `ETIMEDOUT`, as it
    /// does under today's Linux. That is the default.
    pub fn mailbox_limit(mut self, limit: bool) -> Self {
        self.mailbox_limit = limit;
        self
    }

    /// While a program runs, has this process pass on SIGINT, SIGTERM, SIGHUP and SIGQUIT and not
    /// die of them, so that the program can clean up. Only one run at a time may do so.
    pub fn relay_signals(mut self, relay: bool) -> Self {
        self.relay_signals = relay;
        self
    }

    /// Runs `command` to its end.
    ///
    /// # Errors
    /// If it cannot be served, or had to be killed. Its own failure is in [`Outcome::status`].
    pub fn run(&self, command: Command, mut notify: impl FnMut(Notice)) -> Result<Outcome, Error> {
        let program = command.get_program().to_owned();
        let unservable = |reason: String| Error::Unservable {
            program: program.clone(),
            reason,
        };
        if LIBRARY.is_empty() {
            let reason = "only builds for x86-64 and 64-bit ARM with glibc can serve programs";
            return Err(unservable(reason.into()));
        }
        if let Some(reason) = binary::why_unservable(&command) {
            return Err(unservable(reason));
        }
        let folder = Folder::create(LIBRARY)?;
        let mut server = Server::new(self, &folder, &mut notify)?;
        let relay = self.relay_signals.then(signals::Relay::start);
        let mut child = Child::spawn(command, &folder).map_err(|e| unservable(e.to_string()))?;
        if let Some(relay) = &relay {
            relay.to(child.id());
        }
        let served = server.serve_until(child.ended());
        drop(relay);
        served?;
        Ok(server.outcome(child.wait()?))
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Warning(warning) => warning.fmt(f),
            Self::Hang(fault) => fault.fmt(f),
            Self::Peripheral { offset } => write!(
                f,
                "the peripheral at offset {offset:#x} is not emulated: it reads as 0"
            ),
            Self::UnknownTag { tag } => write!(
                f,
                "mailbox tag {tag:#x} is not emulated: it is left unanswered"
            ),
            Self::UnknownIoctl { request } => {
                write!(f, "ioctl {request:#x} is not emulated: it fails")
            }
            Self::CountersStopped => {
                write!(f, "the performance counters stay at 0 in a run with a seed")
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unservable { program, reason } => {
                write!(f, "cannot run {}: {reason}", program.display())
            }
            Self::Stopped(error) => error.fmt(f),
            Self::Hung => write!(f, "stopped the program, whose QPU code will never end"),
            Self::Emulator(error) => error.fmt(f),
            Self::Io(error) => write!(f, "cannot serve the program: {error}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
