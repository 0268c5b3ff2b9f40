//! The board itself: the mailbox, physical memory and V3D's registers.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::ptr::NonNull;
use std::time::Duration;
use std::{io, thread};

use memmap2::{MmapOptions, MmapRaw};

use super::finding::{Finding, MORE_MEMORY, NO_OVERLAY, no_access};
use super::machine;
use super::model::Model;
use super::reaper::{self, Reaper};
use super::vcio::Vcio;
use crate::board::mailbox::{ANSWERED, IN_USE, tag};
use crate::board::{Board, Error, v3d};
use crate::emu::memory::PHYSICAL;

const REGISTER_BYTES: u32 = 0x1000;
const TRIAL_BYTES: u32 = 1 << 20;
/// Enough for the reaper of a program that has just died to finish.
const LOCK_TRIES: u32 = 100;
const LOCK_PAUSE: Duration = Duration::from_millis(20);

/// The machine that this program runs on. It needs root, and one program at a time can have it.
///
/// The firmware's memory outlives a process. So the board starts a small process of its own, which
/// stops the QPUs and frees what is left once this one has ended, however that comes about. It
/// knows of what is allocated by messages of one tag, as all of [`Board`]'s methods send.
#[derive(Debug)]
pub struct PiBoard {
    model: Model,
    /// The size of each handle's block, and its physical address once it is locked.
    blocks: HashMap<u32, (u32, Option<u32>)>,
    mappings: Vec<MmapRaw>,
    registers: MmapRaw,
    memory: File,
    reaper: Reaper,
    vcio: Vcio,
}

impl PiBoard {
    /// Opens the mailbox and physical memory, with every check that [`diagnose`](super::diagnose) makes.
    ///
    /// # Errors
    /// What the machine lacks, and how to fix that.
    pub fn open() -> Result<Self, Error> {
        let opened = Self::open_in(Path::new("/"), &mut Vec::new());
        opened.map_err(|lack| Error::Io(io::Error::other(lack.to_string())))
    }

    /// Adds each check that it passes to `passed`.
    pub(super) fn open_in(root: &Path, passed: &mut Vec<Finding>) -> Result<Self, Finding> {
        let (vcio, model) = machine::identify(root)?;
        passed.push(Finding::fine("board", &model.name));
        passed.push(machine::check_memory(&vcio)?);
        passed.push(machine::check_owner(root)?);
        let mut board = Self::map_devices(root, vcio, model)?;
        passed.push(Finding::fine("permissions", "/dev/vcio and /dev/mem open"));
        board.try_out()?;
        passed.push(Finding::fine(
            "QPUs",
            "they power on, and GPU memory can be mapped",
        ));
        Ok(board)
    }

    /// After a failure, dropping the board undoes what was done.
    fn try_out(&mut self) -> Result<(), Finding> {
        let no_qpus = |cause: String| Finding::lack("QPUs", cause, NO_OVERLAY);
        let cannot_switch = |error| no_qpus(format!("they cannot be enabled: {error}"));
        self.enable_qpus(true).map_err(cannot_switch)?;
        if !matches!(self.read_register(v3d::IDENT0), Ok(v3d::IDENT0_VALUE)) {
            return Err(no_qpus("V3D's registers do not answer".into()));
        }
        self.enable_qpus(false).map_err(cannot_switch)?;
        let mapped = self.allocate(TRIAL_BYTES).and_then(|block| {
            let pointer = self.map(block.address(), TRIAL_BYTES as usize)?;
            // SAFETY: nothing has used the block or its mapping.
            unsafe {
                self.unmap(pointer, TRIAL_BYTES as usize);
                self.free(block)
            }
        });
        mapped.map_err(|error| match error {
            Error::Io(error) => no_access("/dev/mem", &error),
            error => Finding::lack("gpu_mem", error.to_string(), MORE_MEMORY),
        })
    }

    fn map_devices(root: &Path, vcio: Vcio, model: Model) -> Result<Self, Finding> {
        take_turn(&vcio)?;
        let no_memory = |error| no_access("/dev/mem", &error);
        let mut options = File::options();
        // O_SYNC asks for uncached mappings.
        let options = options.read(true).write(true).custom_flags(libc::O_SYNC);
        let memory = options.open(root.join("dev/mem")).map_err(no_memory)?;
        let registers = map(
            &memory,
            model.peripherals + v3d::OFFSET,
            REGISTER_BYTES as usize,
        )
        .map_err(no_memory)?;
        let status = registers
            .as_mut_ptr()
            .wrapping_add(v3d::SRQCS as usize)
            .cast();
        let no_reaper = |error| {
            let found = format!("cannot start the process that frees GPU memory: {error}");
            Finding::lack("processes", found, "end some other programs")
        };
        Ok(Self {
            // SAFETY: the register is in a mapping that is still there when the reaper is forked.
            reaper: unsafe { Reaper::start(&vcio, status) }.map_err(no_reaper)?,
            model,
            blocks: HashMap::new(),
            mappings: Vec::new(),
            registers,
            memory,
            vcio,
        })
    }

    /// Records the effect of a tag that the firmware has answered.
    fn note(&mut self, id: u32, argument: u32, reply: u32) {
        match (id, reply) {
            (tag::ALLOCATE, 1..) => {
                self.blocks.insert(reply, (argument, None));
                self.reaper.add(reply);
            }
            (tag::LOCK, 1..) | (tag::UNLOCK, 0) => {
                if let Some((_, address)) = self.blocks.get_mut(&argument) {
                    *address = (id == tag::LOCK).then_some(reply & PHYSICAL);
                }
            }
            (tag::ENABLE_QPU, 0 | IN_USE) => self.reaper.count_enable(argument != 0),
            _ => {}
        }
    }

    fn register(&self, offset: u32) -> Result<*mut u32, Error> {
        if offset >= REGISTER_BYTES || !offset.is_multiple_of(4) {
            let cause = format!("V3D has no register at {offset:#x}");
            return Err(Error::Io(io::Error::other(cause)));
        }
        Ok((self.registers.as_mut_ptr().wrapping_add(offset as usize)).cast())
    }
}

// SAFETY: `map` gives part of a mapping of a locked block, which only `unmap` and dropping remove.
unsafe impl Board for PiBoard {
    fn name(&self) -> &str {
        &self.model.name
    }

    fn memory_flags(&self) -> u32 {
        self.model.memory_flags
    }

    unsafe fn property(&mut self, message: &mut [u32]) -> Result<(), Error> {
        let request = message.get(2).copied().zip(message.get(5).copied());
        match request {
            Some((tag::ALLOCATE, size)) if self.blocks.len() >= reaper::CAPACITY => {
                return Err(Error::OutOfMemory { needed: size });
            }
            // Beforehand, since the firmware may give the same handle to another program.
            Some((tag::FREE, handle)) => {
                self.blocks.remove(&handle);
                self.reaper.remove(handle);
            }
            _ => {}
        }
        // SAFETY: the caller vouches for the message.
        unsafe { self.vcio.send(message) }.map_err(Error::Io)?;
        if let Some((id, argument)) = request.filter(|_| message[4] & ANSWERED != 0) {
            self.note(id, argument, message[5]);
        }
        Ok(())
    }

    fn map(&mut self, address: u32, len: usize) -> Result<NonNull<u8>, Error> {
        let physical = address & PHYSICAL;
        let holds = |&(size, start): &(u32, Option<u32>)| {
            let into = start.and_then(|start| physical.checked_sub(start));
            (into.and_then(|into| size.checked_sub(into))).is_some_and(|room| len <= room as usize)
        };
        if !self.blocks.values().any(holds) {
            return Err(Error::NotAllocated { address });
        }
        let mapping = map(&self.memory, physical, len).map_err(Error::Io)?;
        let pointer = NonNull::new(mapping.as_mut_ptr());
        self.mappings.push(mapping);
        pointer.ok_or(Error::NotAllocated { address })
    }

    unsafe fn unmap(&mut self, pointer: NonNull<u8>, _: usize) {
        (self.mappings).retain(|mapping| mapping.as_mut_ptr() != pointer.as_ptr());
    }

    fn read_register(&mut self, offset: u32) -> Result<u32, Error> {
        // SAFETY: the register is in the mapping.
        let value = unsafe { self.register(offset)?.read_volatile() };
        barrier();
        Ok(value)
    }

    unsafe fn write_register(&mut self, offset: u32, value: u32) -> Result<(), Error> {
        barrier();
        // SAFETY: the register is in the mapping, and the caller vouches for the effect.
        unsafe { self.register(offset)?.write_volatile(value) };
        Ok(())
    }
}

fn map(memory: &File, physical: u32, len: usize) -> io::Result<MmapRaw> {
    (MmapOptions::new().offset(physical.into()).len(len)).map_raw(memory)
}

/// Keeps other laneway programs off the QPUs, until the mailbox is closed.
fn take_turn(vcio: &Vcio) -> Result<(), Finding> {
    for _ in 0..LOCK_TRIES {
        match vcio.file().try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => thread::sleep(LOCK_PAUSE),
            Err(TryLockError::Error(error)) => return Err(no_access("/dev/vcio", &error)),
        }
    }
    Err(Finding::lack(
        "owner",
        "another program is using the QPUs",
        "wait for it to end",
    ))
}

/// Orders accesses to GPU memory with those to registers, which take another path.
fn barrier() {
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    // A fence reaches only the other ARM cores.
    #[cfg(target_arch = "aarch64")]
    // SAFETY: it only waits.
    unsafe {
        std::arch::asm!("dsb sy", options(nostack, preserves_flags));
    }
}
