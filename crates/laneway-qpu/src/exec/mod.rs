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
    /// Where the clocks went, if the emulator was [timed](Builder::timed).
    pub profile: Option<Profile>,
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
            relay_signals: false,
        }
    }

    /// Answers the program's mailbox calls as `firmware` does.
    pub fn firmware(mut self, firmware: Firmware) -> Self {
        self.firmware = firmware;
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
        let mut server = Server::new(&self.emulator, self.firmware, &folder, &mut notify)?;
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
