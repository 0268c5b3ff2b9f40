//! Answering the program's requests, and running its QPU code in between.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::mem::{Discriminant, MaybeUninit, discriminant};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use super::folder::Folder;
use super::memory::SharedMemory;
use super::{Error, Exec, Notice, Outcome, protocol};
use crate::board::{self, EmulatedBoard, mailbox, v3d};
use crate::emu::{Fault, FaultKind, Progress};

/// QPUs run when the program waits for them. One that has been silent this long may be watching
/// memory, so they then run unasked. The pause lets it first launch all that belongs together.
const SILENCE: Duration = Duration::from_millis(50);
const INSTRUCTIONS_UNASKED: u64 = 1 << 20;
/// A hang is reported once a launch that would end it has had this long to come.
const REPORT_AFTER: Duration = Duration::from_millis(250);
/// How long the program has to deal with a hang, before it is taken to wait for ever.
const STOP_AFTER: Duration = Duration::from_secs(2);
/// How long Linux waits for the firmware.
const MAILBOX_LIMIT_MS: u32 = 1000;
const V3D_SIZE: u32 = 0x1000;
/// The low word of the system timer, which counts microseconds. The high word follows.
const TIMER: u32 = 0x3004;

/// QPU code that was launched through the registers and cannot end.
struct Hang {
    since: Instant,
    unreported: Option<Fault>,
}

pub(super) struct Server<'a> {
    listener: UnixListener,
    board: EmulatedBoard,
    memory: SharedMemory,
    notify: &'a mut dyn FnMut(Notice),
    hang: Option<Hang>,
    /// The things that are not emulated that the user has been told about, by kind and number.
    told: HashSet<(Discriminant<Notice>, u32)>,
    started: Instant,
    emulating: Duration,
}

impl<'a> Server<'a> {
    pub fn new(
        settings: &Exec,
        folder: &Folder,
        notify: &'a mut dyn FnMut(Notice),
    ) -> Result<Self, Error> {
        let (memory, emulator) =
            SharedMemory::with_emulator(&settings.emulator).map_err(Error::Emulator)?;
        let mut board = EmulatedBoard::new(emulator).firmware(settings.firmware);
        board.firmware.call_limit = settings.mailbox_limit.then_some(MAILBOX_LIMIT_MS);
        Ok(Self {
            listener: UnixListener::bind(folder.socket())?,
            board,
            memory,
            notify,
            hang: None,
            told: HashSet::new(),
            started: Instant::now(),
            emulating: Duration::ZERO,
        })
    }

    pub fn outcome(&self, status: ExitStatus) -> Outcome {
        Outcome {
            status,
            instructions: self.instructions(),
            emulating: self.emulating,
            profile: self.board.emulator.profile(),
        }
    }

    fn instructions(&self) -> u64 {
        self.board.emulator.instructions().iter().sum()
    }

    /// Serves until `end` is readable.
    pub fn serve_until(&mut self, end: impl AsFd) -> Result<(), Error> {
        let mut last_heard = Instant::now();
        loop {
            let patience = match self.board.emulator.progress() {
                _ if self.hang.is_some() => Some(SILENCE),
                Progress::Idle => None,
                _ => Some(SILENCE.saturating_sub(last_heard.elapsed())),
            };
            let [asked, ended] = ready([self.listener.as_fd(), end.as_fd()], patience)?;
            let (before, start) = (self.instructions(), Instant::now());
            let result = if asked {
                self.answer()
            } else if !ended && self.hang.is_none() && last_heard.elapsed() >= SILENCE {
                self.run_unasked()
            } else {
                Ok(())
            };
            if asked {
                last_heard = Instant::now();
            }
            if self.instructions() != before {
                self.emulating += start.elapsed();
            }
            self.report_warnings();
            result?;
            self.watch_hang(ended)?;
            if ended {
                return Ok(());
            }
        }
    }

    fn tell_once(&mut self, notice: Notice, number: u32) {
        if self.told.insert((discriminant(&notice), number)) {
            (self.notify)(notice);
        }
    }

    fn report_warnings(&mut self) {
        for warning in self.board.emulator.take_warnings() {
            (self.notify)(Notice::Warning(warning));
        }
    }

    fn run_unasked(&mut self) -> Result<(), Error> {
        let emulator = &mut self.board.emulator;
        let fault = match emulator.advance(INSTRUCTIONS_UNASKED) {
            Ok(Progress::Stalled) => emulator.deadlock(),
            Ok(_) => return Ok(()),
            Err(fault) => fault,
        };
        self.note_hang(board::Error::Fault(fault))
    }

    fn note_hang(&mut self, error: board::Error) -> Result<(), Error> {
        let unreported = Some(as_hang(error)?);
        let since = Instant::now();
        self.hang.get_or_insert(Hang { since, unreported });
        Ok(())
    }

    fn watch_hang(&mut self, ended: bool) -> Result<(), Error> {
        let Some(hang) = &mut self.hang else {
            return Ok(());
        };
        let was_reset = self.board.emulator.progress() == Progress::Idle;
        let age = hang.since.elapsed();
        if (ended || was_reset || age >= REPORT_AFTER)
            && let Some(fault) = hang.unreported.take()
        {
            (self.notify)(Notice::Hang(fault));
        }
        if was_reset {
            self.hang = None;
        } else if age >= STOP_AFTER && !ended {
            return Err(Error::Hung);
        }
        Ok(())
    }

    /// A connection that breaks is its own process's loss, and no reason to stop serving.
    fn answer(&mut self) -> Result<(), Error> {
        let (mut stream, _) = self.listener.accept()?;
        let mut request = [0u32; 3];
        if read_words(&mut stream, &mut request).is_err() {
            return Ok(());
        }
        let (word, file) = match request {
            [protocol::PROPERTY, size, _] => return self.property(&mut stream, size),
            [protocol::OPEN_MEMORY, ..] => (0, Some(self.memory.open()?)),
            [protocol::ALLOCATE_DMA_BUF, size, _] => {
                self.memory.collect(&mut self.board.emulator)?;
                let allocated = self.memory.allocate(&mut self.board.emulator, size);
                allocated.map_or((0, None), |(address, file)| (address, Some(file)))
            }
            [protocol::UNKNOWN_IOCTL, request, _] => {
                self.tell_once(Notice::UnknownIoctl { request }, request);
                (0, None)
            }
            [kind, offset, value] => (self.register(kind, offset, value)?, None),
        };
        _ = reply(&stream, word, file);
        Ok(())
    }

    fn property(&mut self, stream: &mut UnixStream, size: u32) -> Result<(), Error> {
        let mut message = vec![0; size.min(protocol::MAX_MESSAGE_BYTES) as usize / 4];
        if read_words(stream, &mut message).is_err() {
            return Ok(());
        }
        let result = self.board.answer(&mut message);
        self.report_warnings();
        if let Err(error) = result {
            (self.notify)(Notice::Hang(as_hang(error)?));
        }
        for tag in mailbox::unanswered(&message) {
            self.tell_once(Notice::UnknownTag { tag }, tag);
        }
        message.push(if self.board.firmware.was_abandoned {
            libc::ETIMEDOUT as u32
        } else {
            0
        });
        _ = stream.write_all(bytemuck::cast_slice(&message));
        Ok(())
    }

    fn register(&mut self, kind: u32, offset: u32, value: u32) -> Result<u32, Error> {
        let register = offset.wrapping_sub(v3d::OFFSET);
        if register >= V3D_SIZE {
            return Ok(self.other_peripheral(kind, offset));
        }
        if kind == protocol::LOAD
            && self.board.emulator.is_seeded()
            && (v3d::pctr(0)..v3d::pctr(v3d::COUNTERS)).contains(&register)
        {
            self.tell_once(Notice::CountersStopped, 0);
        }
        match kind {
            protocol::LOAD if self.hang.is_none() => match self.board.load(register) {
                Ok(word) => return Ok(word),
                Err(error) => self.note_hang(error)?,
            },
            protocol::STORE => {
                self.board.store(register, value).map_err(Error::Stopped)?;
                if register == v3d::SRQPC && self.board.emulator.progress() == Progress::Running {
                    self.hang = None;
                }
            }
            _ => {}
        }
        Ok(self.board.peek(register))
    }

    fn other_peripheral(&mut self, kind: u32, offset: u32) -> u32 {
        if let into @ (0 | 4) = offset.wrapping_sub(TIMER) {
            return (self.started.elapsed().as_micros() >> (8 * into)) as u32;
        }
        if kind != protocol::PEEK {
            self.tell_once(Notice::Peripheral { offset }, offset >> 12);
        }
        0
    }
}

/// A hang is something that a program can see on a Pi, and deal with. Any other error stops it.
fn as_hang(error: board::Error) -> Result<Fault, Error> {
    use FaultKind::{Deadlock, StepLimit};
    match error {
        board::Error::Fault(fault) if matches!(fault.kind(), Deadlock | StepLimit) => Ok(fault),
        error => Err(Error::Stopped(error)),
    }
}

fn ready(fds: [impl AsFd; 2], patience: Option<Duration>) -> io::Result<[bool; 2]> {
    let mut fds = fds.each_ref().map(|fd| PollFd::new(fd, PollFlags::IN));
    let timeout = patience.and_then(|patience| Timespec::try_from(patience).ok());
    rustix::io::retry_on_intr(|| poll(&mut fds, timeout.as_ref()))?;
    Ok(fds.map(|fd| !fd.revents().is_empty()))
}

fn read_words(stream: &mut UnixStream, words: &mut [u32]) -> io::Result<()> {
    stream.read_exact(bytemuck::cast_slice_mut(words))
}

fn reply(stream: &UnixStream, word: u32, file: Option<File>) -> io::Result<()> {
    let fds = file.as_ref().map(File::as_fd);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if fds.is_some() {
        control.push(SendAncillaryMessage::ScmRights(fds.as_slice()));
    }
    let bytes = word.to_ne_bytes();
    sendmsg(
        stream,
        &[IoSlice::new(&bytes)],
        &mut control,
        SendFlags::NOSIGNAL,
    )?;
    Ok(())
}
